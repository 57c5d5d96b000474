// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Moving pieces with a dmaengine channel.
 *
 * One work item does everything, since a driver's prep may sleep, or return with a lock that submit
 * drops. A callback only marks its transfer, in any order, perhaps before submit has returned.
 *
 * Each transfer is mapped for exactly its own bytes and unmapped before its piece counts as done.
 * That is what hands memory between CPU and engine on a machine that is not coherent or bounces.
 */
#include <linux/dma-direct.h>
#include <linux/dma-map-ops.h>
#include <linux/iommu.h>

#include "channel.h"

/* Take no more work than this, so that other channels get some and other clients get a turn. */
#define CHANNEL_BYTES (2 * SLUICE_TURN_BYTES)
/* Below this, two mappings and an interrupt cost far more than copying. */
#define MIN_TRANSFER 256

static void sluice_dma_callback(void *param, const struct dmaengine_result *result)
{
	struct sluice_transfer *transfer = param;
	struct sluice_channel *channel = transfer->channel;
	unsigned long flags;

	/* The lock keeps the channel from draining, and being freed, before the kick. */
	spin_lock_irqsave(&channel->lock, flags);
	transfer->status = result && result->result != DMA_TRANS_NOERROR ? -EIO : 0;
	sluice_engine_kick(&channel->engine);
	spin_unlock_irqrestore(&channel->lock, flags);
}

static bool sluice_has_no_pages(const struct sluice_buffer *buffer)
{
	return buffer->home && buffer->home->pool.kind != SLUICE_POOL_SYSTEM;
}

/* Without an IOMMU, dma_map_resource() hands the engine the CPU's address, whatever its bus. */
static bool sluice_dma_addresses(struct device *dev, phys_addr_t first, phys_addr_t last)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);

	if (domain && iommu_is_dma_domain(domain))
		return true;
	return last <= min_not_zero(dma_get_mask(dev), dev->bus_dma_limit) &&
	       phys_to_dma(dev, first) == first && phys_to_dma(dev, last) == last;
}

/* Memory with no struct page is neither bounced nor kept coherent for us. */
static bool sluice_dma_reaches(struct device *dev, const struct sluice_pool *pool)
{
	if (!sluice_dma_addresses(dev, pool->start, pool->start + pool->size - 1))
		return false;
	if (pool->kind == SLUICE_POOL_BAR)
		return pool->flags & SLUICE_POOL_PEER_DMA;
	return pool->flags & SLUICE_POOL_UNCACHED || dev_is_dma_coherent(dev);
}

/* sluice_buffer_extent(), with the address to map. False if only the CPU can reach the buffer. */
static bool sluice_dma_locate(struct sluice_channel *channel, struct sluice_buffer *buffer,
			      u64 offset, size_t limit, struct sluice_extent *extent)
{
	sluice_buffer_extent(buffer, offset, limit, extent);
	if (buffer->dmabuf)
		return sluice_dmabuf_locate(channel, buffer, extent);
	return !sluice_has_no_pages(buffer) ||
	       sluice_dma_reaches(channel->dma_dev, &buffer->home->pool);
}

static bool sluice_side_map(struct device *dev, const struct sluice_buffer *buffer,
			    phys_addr_t phys, size_t length, enum dma_data_direction direction,
			    dma_addr_t *address)
{
	if (buffer->dmabuf) {
		*address = phys;
		return true;
	}
	if (sluice_has_no_pages(buffer))
		*address = dma_map_resource(dev, phys, length, direction, 0);
	else
		*address = dma_map_page_attrs(dev, pfn_to_page(PHYS_PFN(phys)),
					      offset_in_page(phys), length, direction,
					      DMA_ATTR_NO_WARN);
	return !dma_mapping_error(dev, *address);
}

static void sluice_side_unmap(struct device *dev, const struct sluice_buffer *buffer,
			      dma_addr_t address, size_t length, enum dma_data_direction direction)
{
	if (sluice_has_no_pages(buffer))
		dma_unmap_resource(dev, address, length, direction, 0);
	else if (!buffer->dmabuf)
		dma_unmap_page(dev, address, length, direction);
}

static bool sluice_dma_map(struct sluice_transfer *transfer, phys_addr_t dst, phys_addr_t src)
{
	const struct sdma_piece *piece = &transfer->job->piece;
	struct device *dev = transfer->channel->dma_dev;
	size_t length = transfer->length;

	if (!sluice_side_map(dev, piece->src_buffer, src, length, DMA_TO_DEVICE, &transfer->src))
		return false;
	if (sluice_side_map(dev, piece->dst_buffer, dst, length, DMA_FROM_DEVICE, &transfer->dst))
		return true;
	sluice_side_unmap(dev, piece->src_buffer, transfer->src, length, DMA_TO_DEVICE);
	return false;
}

static void sluice_dma_unmap(const struct sluice_transfer *transfer)
{
	const struct sdma_piece *piece = &transfer->job->piece;
	struct device *dev = transfer->channel->dma_dev;

	sluice_side_unmap(dev, piece->dst_buffer, transfer->dst, transfer->length, DMA_FROM_DEVICE);
	sluice_side_unmap(dev, piece->src_buffer, transfer->src, transfer->length, DMA_TO_DEVICE);
}

/* False if the transfer could not be mapped, or the driver would not have it; it never says why. */
static bool sluice_dma_submit(struct sluice_channel *channel, struct sluice_job *job,
			      phys_addr_t dst, phys_addr_t src, size_t length)
{
	struct dma_async_tx_descriptor *tx;
	struct sluice_transfer *transfer;

	transfer = list_first_entry_or_null(&channel->free_transfers, struct sluice_transfer, node);
	if (!transfer)
		return false;
	transfer->job = job;
	transfer->length = length;
	if (!sluice_dma_map(transfer, dst, src))
		return false;
	transfer->started = jiffies;
	transfer->status = -EINPROGRESS;

	tx = dmaengine_prep_dma_memcpy(channel->chan, transfer->dst, transfer->src, length,
				       DMA_PREP_INTERRUPT | DMA_CTRL_ACK);
	if (tx) {
		tx->callback_result = sluice_dma_callback;
		tx->callback_param = transfer;
	}
	if (!tx || dma_submit_error(dmaengine_submit(tx))) {
		sluice_dma_unmap(transfer);
		return false;
	}
	dma_async_issue_pending(channel->chan);
	list_move_tail(&transfer->node, &channel->transfers);
	job->nr_transfers++;
	return true;
}

static bool sluice_job_is_issued(const struct sluice_job *job)
{
	return job->outcome.status || job->row == job->piece.rows;
}

static void sluice_job_rewind(struct sluice_channel *channel, struct sluice_job *job)
{
	job->row = 0;
	job->column = 0;
	job->limit = channel->max_transfer;
	job->outcome = (struct sluice_outcome){ .status = job->outcome.status };
}

static bool sluice_dma_is_usable(const struct sluice_channel *channel)
{
	return !channel->stalled && channel->resets < SLUICE_MAX_RESETS &&
	       !READ_ONCE(channel->leaving);
}

/* The next contiguous part of a job, and who is to move it. */
struct sluice_part {
	struct sdma_piece piece;
	bool by_engine;
	phys_addr_t dst, src; /* if so */
};

/* The engine never writes part of a cache line that the CPU could dirty. */
static void sluice_part_align(struct sluice_channel *channel, const struct sluice_job *job,
			      struct sluice_part *part)
{
	size_t align = 1UL << channel->chan->device->copy_align;
	size_t unit = max_t(size_t, align, dma_get_cache_alignment());
	size_t head = -part->dst & (unit - 1), length = part->piece.length;

	if (job->limit < unit || (part->src ^ part->dst) & (align - 1) ||
	    (length < head + MIN_TRANSFER && !job->launch->no_cpu))
		return;
	if (head) {
		part->piece.length = min(length, head);
	} else if (length >= unit) {
		part->piece.length = round_down(min(length, job->limit), unit);
		part->by_engine = true;
	}
}

static void sluice_job_next_part(struct sluice_channel *channel, const struct sluice_job *job,
				 struct sluice_part *part)
{
	struct sdma_piece *piece = &part->piece;
	struct sluice_extent src, dst;

	*part = (struct sluice_part){ .piece = job->piece };
	piece->src += job->row * piece->src_pitch + job->column;
	piece->dst += job->row * piece->dst_pitch + job->column;
	piece->length -= job->column;
	piece->rows = job->column ? 1 : piece->rows - job->row;
	if (!piece->src_buffer || (piece->length < MIN_TRANSFER && !job->launch->no_cpu) ||
	    !sluice_dma_locate(channel, piece->dst_buffer, piece->dst, piece->length, &dst) ||
	    !sluice_dma_locate(channel, piece->src_buffer, piece->src, dst.length, &src))
		return;
	piece->length = src.length;
	piece->rows = 1;
	part->dst = dst.phys;
	part->src = src.phys;
	sluice_part_align(channel, job, part);
}

static void sluice_job_advance(struct sluice_job *job, const struct sdma_piece *part)
{
	job->column += part->length;
	if (job->column == job->piece.length) {
		job->column = 0;
		job->row += part->rows;
	}
}

/* False if the engine may be full, and the job must wait for a transfer to finish. */
static bool sluice_job_submit(struct sluice_channel *channel, struct sluice_job *job,
			      const struct sluice_part *part)
{
	size_t length = part->piece.length;

	if (sluice_dma_submit(channel, job, part->dst, part->src, length)) {
		sluice_job_advance(job, &part->piece);
		return true;
	}
	if (!list_empty(&channel->transfers))
		return false;
	/* It cannot be full, so this was too long, or the channel is dead. */
	job->limit = length > MIN_TRANSFER ? rounddown_pow_of_two(length - 1) : 0;
	return true;
}

/* False if @job can go no further for now. */
static bool sluice_job_step(struct sluice_channel *channel, struct sluice_job *job)
{
	struct sluice_part part;

	sluice_job_next_part(channel, job, &part);
	if (part.by_engine)
		return sluice_job_submit(channel, job, &part);
	sluice_cpu_move(job->launch, &part.piece, &job->outcome);
	sluice_job_advance(job, &part.piece);
	return true;
}

static struct sluice_job *sluice_job_take(struct sluice_channel *channel)
{
	struct sluice_job *job;

	job = list_first_entry_or_null(&channel->free_jobs, struct sluice_job, node);
	if (!job || channel->bytes_taken >= CHANNEL_BYTES ||
	    !sluice_sched_take(&channel->engine, &job->launch, &job->piece, 1))
		return NULL;
	list_move_tail(&job->node, &channel->jobs);
	channel->bytes_taken += sdma_row_cost(job->piece.length) * job->piece.rows;
	job->outcome.status = 0;
	sluice_job_rewind(channel, job);
	return job;
}

/* @job has no transfer. What is not all issued is done again, from its start, by another engine. */
static void sluice_job_end(struct sluice_channel *channel, struct sluice_job *job)
{
	channel->bytes_taken -= sdma_row_cost(job->piece.length) * job->piece.rows;
	if (sluice_job_is_issued(job))
		sluice_sched_finish(job->launch, &job->piece, 1, &job->outcome);
	else
		sluice_sched_give_back(job->launch, &job->piece);
	list_move(&job->node, &channel->free_jobs);
}

/* Do one thing. False if there is nothing to do until the next kick. */
static bool sluice_dma_step(struct sluice_channel *channel)
{
	struct sluice_job *job, *next = NULL;

	list_for_each_entry(job, &channel->jobs, node) {
		/* The launch already has its status, so this one goes unseen. */
		if (!sluice_job_is_issued(job) && READ_ONCE(job->launch->run.stopped))
			job->outcome.status = -ECANCELED;
		if (!sluice_job_is_issued(job) && channel->engine.working) {
			next = next ?: job;
		} else if (!job->nr_transfers) {
			sluice_job_end(channel, job);
			return true;
		}
	}
	next = next ?: sluice_job_take(channel);
	return next && sluice_job_step(channel, next);
}

static void sluice_transfer_end(struct sluice_channel *channel, struct sluice_transfer *transfer)
{
	sluice_dma_unmap(transfer);
	transfer->job->nr_transfers--;
	list_move(&transfer->node, &channel->free_transfers);
}

static void sluice_dma_reap(struct sluice_channel *channel)
{
	struct sluice_transfer *transfer, *next;
	LIST_HEAD(done);

	spin_lock_irq(&channel->lock);
	list_for_each_entry_safe(transfer, next, &channel->transfers, node)
		if (transfer->status != -EINPROGRESS)
			list_move_tail(&transfer->node, &done);
	spin_unlock_irq(&channel->lock);

	list_for_each_entry_safe(transfer, next, &done, node) {
		if (transfer->status) {
			transfer->job->outcome.status = transfer->status;
			atomic64_inc(&channel->errors);
			sluice_event(channel->engine.sdev, SLUICE_EVENT_ENGINE_ERROR, NULL,
				     channel->name, transfer->length);
		} else {
			transfer->job->outcome.engine_bytes += transfer->length;
			atomic64_add(transfer->length, &channel->bytes);
			atomic64_inc(&channel->done);
			WRITE_ONCE(channel->resets, 0);
		}
		sluice_transfer_end(channel, transfer);
	}
}

/* Jiffies until the oldest transfer counts as stuck. */
static long sluice_dma_patience(struct sluice_channel *channel)
{
	const struct sluice_transfer *oldest;

	oldest = list_first_entry_or_null(&channel->transfers, struct sluice_transfer, node);
	if (!oldest || channel->stalled)
		return LONG_MAX;
	return oldest->started + msecs_to_jiffies(READ_ONCE(sluice_stall_ms)) + 1 - jiffies;
}

/*
 * Success from terminate does not prove that an engine has stopped: zynqmp_dma only masks its
 * interrupts. Without synchronize, a callback could also come after its transfer has been reused.
 */
static bool sluice_dma_terminate(struct dma_chan *chan)
{
	return READ_ONCE(sluice_terminate) && chan->device->device_synchronize &&
	       !dmaengine_terminate_sync(chan);
}

/*
 * Terminating drops every client's transfers, so all jobs start again; a copy can be repeated.
 * Otherwise nothing has stopped, and each transfer keeps its mapping until its callback.
 */
static void sluice_dma_recover(struct sluice_channel *channel)
{
	struct sluice_transfer *transfer, *next;
	struct sluice_job *job;

	WRITE_ONCE(channel->stalled, !sluice_dma_terminate(channel->chan));
	atomic64_inc(&channel->stalls);
	sluice_event(channel->engine.sdev, SLUICE_EVENT_ENGINE_STALL, NULL, channel->name, 0);
	dev_warn_ratelimited(channel->provider, "%s: %s is stuck; %s\n", channel->engine.sdev->name,
			     channel->name,
			     channel->stalled ? "leaving it until it answers" : "terminated it");
	if (channel->stalled)
		return;
	WRITE_ONCE(channel->resets, channel->resets + 1);
	list_for_each_entry_safe(transfer, next, &channel->transfers, node)
		sluice_transfer_end(channel, transfer);
	list_for_each_entry(job, &channel->jobs, node)
		sluice_job_rewind(channel, job);
}

static void sluice_dma_work(struct work_struct *work)
{
	struct sluice_channel *channel = container_of(work, typeof(*channel), engine.work.work);
	struct sluice_engine *engine = &channel->engine;
	bool leaving;
	long patience;

	do {
		cond_resched();
		sluice_dma_reap(channel);
		if (list_empty(&channel->transfers))
			WRITE_ONCE(channel->stalled, false);
		if (sluice_dma_patience(channel) <= 0)
			sluice_dma_recover(channel);
		leaving = READ_ONCE(channel->leaving);
		if (engine->working != sluice_dma_is_usable(channel))
			sluice_engine_set_working(engine, !engine->working);
	} while (sluice_dma_step(channel));

	patience = sluice_dma_patience(channel);
	if (patience != LONG_MAX)
		queue_delayed_work(sluice_wq, &engine->work, max(patience, 1L));
	else if (leaving && !engine->working && list_empty(&channel->jobs))
		complete(&channel->drained);
}

void sluice_dma_init(struct sluice_channel *channel, struct sluice_device *sdev)
{
	sluice_engine_init(&channel->engine, sdev, sluice_dma_work, true);
	spin_lock_init(&channel->lock);
	INIT_LIST_HEAD(&channel->jobs);
	INIT_LIST_HEAD(&channel->free_jobs);
	INIT_LIST_HEAD(&channel->transfers);
	INIT_LIST_HEAD(&channel->free_transfers);
	for (unsigned int i = 0; i < SLUICE_CHANNEL_DEPTH; i++) {
		channel->transfer_storage[i].channel = channel;
		list_add(&channel->transfer_storage[i].node, &channel->free_transfers);
		list_add(&channel->job_storage[i].node, &channel->free_jobs);
	}
}
