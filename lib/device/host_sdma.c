// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Launches on the host device. A small one on an idle queue runs in its caller. The others take
 * turns, a batch of pieces at a time, on threads that are started as they are needed.
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "device/host.h"

#define INLINE_BYTES (64 * KiB)
#define BATCH_BYTES MiB
#define BATCH_PIECES 16
/* A launch that writes this much would only push everything else out of the cache. */
#define BYPASS_BYTES (16 * MiB)

struct host_launch {
	LIST_ENTRY(host_launch) node;
	STAILQ_ENTRY(host_launch) ready_node;
	bool listed; /* as ready */
	struct host_queue *queue;
	struct host_context *context;
	uint64_t timeout_ns, deadline_ns;
	struct sdma_run run;
	uint64_t storage[];
};

static struct host_queue *to_host_queue(struct sluice_queue *queue)
{
	return container_of(queue, struct host_queue, base);
}

int host_context_create(struct sluice_context *base, struct sluice_context_args *args)
{
	struct host_context *context = container_of(base, struct host_context, base);
	struct sdma_context *core = &context->core;
	autofree void *scratch = NULL;
	size_t size;
	int err = sdma_context_size(args->nr_descs, args->nr_edges, &size, &args->refusal);

	if (err)
		return err;
	scratch = malloc(sdma_scratch_size(args->nr_descs));
	context->storage = scratch ? calloc(1, size) : NULL;
	if (!context->storage)
		return fail_nomem();
	context->refs = 1;
	sdma_context_init(core, args->nr_descs, args->nr_edges, context->storage);
	memcpy(core->descs, u64_to_pointer(args->descs), args->nr_descs * sizeof(*core->descs));
	if (args->nr_edges)
		memcpy(core->edges, u64_to_pointer(args->edges),
		       args->nr_edges * sizeof(*core->edges));
	err = sdma_context_check(core, scratch, &args->refusal);
	if (err)
		free(context->storage);
	return err;
}

static void context_put(struct host_context *context)
{
	if (--context->refs)
		return;
	free(context->storage);
	free(context);
}

void host_context_destroy(struct sluice_context *base)
{
	struct host_device *host = to_host(base->device);

	pthread_mutex_lock(&host->lock);
	context_put(container_of(base, struct host_context, base));
	pthread_mutex_unlock(&host->lock);
}

bool host_is_held(struct host_buffer *buffer, uint64_t start, uint64_t end)
{
	const struct host_launch *launch;

	LIST_FOREACH(launch, &to_host(buffer->base.device)->launches, node)
		if (sdma_run_touches(&launch->run, buffer, start, end))
			return true;
	return false;
}

static void hold(struct host_device *host, struct host_launch *launch)
{
	launch->context->refs++;
	for (u32 i = 0; i < launch->context->core.nr_slots; i++)
		((struct host_buffer *)launch->run.slots[i].buffer)->refs++;
	LIST_INSERT_HEAD(&host->launches, launch, node);
}

static void let_go(struct host_launch *launch)
{
	LIST_REMOVE(launch, node);
	for (u32 i = 0; i < launch->context->core.nr_slots; i++)
		host_buffer_put(launch->run.slots[i].buffer);
	context_put(launch->context);
	free(launch);
}

static void *copy_thread(void *arg);

static int start_thread(struct host_device *host)
{
	int err = thread_start(&host->threads[host->nr_threads], "sluice-copy", copy_thread, host);

	host->nr_threads += !err;
	return err;
}

static void list_ready(struct host_device *host, struct host_launch *launch)
{
	if (launch->listed)
		return;
	launch->listed = true;
	STAILQ_INSERT_TAIL(&host->ready, launch, ready_node);
}

static void wake_thread(struct host_device *host)
{
	if (host->nr_idle)
		pthread_cond_signal(&host->work);
	else if (host->nr_threads < host->max_threads)
		start_thread(host); /* If that fails, the threads that exist will do. */
}

static void start(struct host_device *host, struct host_launch *launch)
{
	launch->deadline_ns = monotonic_ns() + launch->timeout_ns;
	list_ready(host, launch);
}

/* End the head of a queue, and start the next launch. */
static void retire(struct host_device *host, struct host_launch *launch)
{
	struct host_queue *queue = launch->queue;
	struct sdma_run *next;

	host->usage.cpu_bytes += launch->run.result.cpu_bytes;
	sdma_queue_pop(&queue->core);
	let_go(launch);
	pthread_cond_broadcast(&queue->ended);
	if (queue->eventfd >= 0)
		eventfd_write(queue->eventfd, 1);
	next = sdma_queue_head(&queue->core);
	if (next)
		start(host, container_of(next, struct host_launch, run));
}

static void copy_pieces(const struct sdma_run *run, const struct sdma_piece *pieces, u32 count)
{
	for (u32 i = 0; i < count; i++)
		host_copy(&pieces[i], run->bytes >= BYPASS_BYTES && !run->context->nr_windowed);
}

static void finish_pieces(struct sdma_run *run, struct sdma_piece *pieces, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		run->result.cpu_bytes += pieces[i].length * pieces[i].rows;
		sdma_run_finish(run, &pieces[i], 0);
	}
}

/* Give the first ready launch its turn. Drops the lock while it copies. */
static void serve(struct host_device *host)
{
	struct host_launch *launch = STAILQ_FIRST(&host->ready);
	struct sdma_piece pieces[BATCH_PIECES];
	struct sdma_run *run = &launch->run;
	u32 count;

	STAILQ_REMOVE_HEAD(&host->ready, ready_node);
	launch->listed = false;
	if (monotonic_ns() > launch->deadline_ns)
		sdma_run_stop(run, -ETIMEDOUT);
	count = sdma_run_take(run, pieces, BATCH_PIECES, BATCH_BYTES);
	if (count) {
		if (sdma_run_ready(run))
			list_ready(host, launch);
		if (!STAILQ_EMPTY(&host->ready))
			wake_thread(host);
		pthread_mutex_unlock(&host->lock);
		copy_pieces(run, pieces, count);
		pthread_mutex_lock(&host->lock);
		finish_pieces(run, pieces, count);
	}
	if (sdma_run_ready(run))
		list_ready(host, launch);
	else if (!run->in_flight && !launch->listed)
		retire(host, launch);
}

static void *copy_thread(void *arg)
{
	struct host_device *host = arg;

	pthread_mutex_lock(&host->lock);
	while (!host->closing) {
		if (!STAILQ_EMPTY(&host->ready)) {
			serve(host);
			continue;
		}
		host->nr_idle++;
		pthread_cond_wait(&host->work, &host->lock);
		host->nr_idle--;
	}
	pthread_mutex_unlock(&host->lock);
	return NULL;
}

/* Drops the lock while it copies. */
static void run_inline(struct host_device *host, struct host_launch *launch)
{
	struct sdma_run *run = &launch->run;
	struct sdma_cursor cursor = {};
	struct sdma_piece piece;

	run->exclusive = true;
	pthread_mutex_unlock(&host->lock);
	while (sdma_run_next(run, &cursor, &piece))
		host_copy(&piece, false);
	run->result.cpu_bytes = run->bytes;
	pthread_mutex_lock(&host->lock);
	retire(host, launch);
}

static int check(struct sdma_run *run, const struct sluice_launch *want,
		 struct sluice_refusal *refusal)
{
	autofree void *scratch = NULL;
	int err;

	for (unsigned int i = 0; i < want->nr_bindings; i++) {
		struct sluice_buffer *buffer = want->bindings[i].buffer;

		run->slots[i].buffer = to_host_buffer(buffer);
		run->slots[i].offset = want->bindings[i].offset;
		run->slots[i].size = buffer->size;
		run->slots[i].read_only = buffer->read_only;
	}
	for (unsigned int i = 0; i < want->nr_slicings; i++)
		run->slicings[i] = want->slicings[i];
	err = sdma_check_bounds(run, want->first, want->count, refusal);
	if (err || !sdma_may_overlap(run))
		return err;
	scratch = malloc(sdma_scratch_size(run->context->nr_descs));
	return scratch ? sdma_check_overlap(run, scratch, refusal) : fail_nomem();
}

static int check_committed(const struct sdma_run *run, struct sluice_refusal *refusal)
{
	for (u32 i = 0; i < run->context->nr_slots; i++) {
		const struct sdma_slot *slot = &run->slots[i];
		struct sdma_range range;

		if (host_is_committed(slot->buffer, &slot->use.hull))
			continue;
		for (u32 access = 0; sdma_next_reach(run, i, &access, &range); access++)
			if (!host_is_committed(slot->buffer, &range))
				return sdma_refuse(refusal, SLUICE_REASON_UNCOMMITTED,
						   sdma_desc_of(access), i);
	}
	return 0;
}

/* With the lock held. On success, the launch belongs to its queue. */
static int submit(struct host_device *host, struct host_launch *launch,
		  struct sluice_launch_reply *reply)
{
	struct sdma_queue *queue = &launch->queue->core;
	struct sdma_run *run = &launch->run;
	bool head = !sdma_queue_head(queue), at_once = head && sdma_run_is_brief(run, INLINE_BYTES);
	int err = check_committed(run, &reply->refusal);

	if (err)
		return err;
	if (!at_once && !host->nr_threads) {
		err = start_thread(host);
		if (err)
			return err;
	}
	if (!at_once)
		sdma_run_start(run);
	err = sdma_queue_push(queue, run, &reply->refusal);
	if (err)
		return err;
	reply->ticket = run->result.ticket;
	host->usage.ioctl_launches++;
	hold(host, launch);
	if (at_once)
		run_inline(host, launch);
	else if (head)
		start(host, launch);
	if (!STAILQ_EMPTY(&host->ready))
		pthread_cond_signal(&host->work);
	return 0;
}

int host_launch(struct sluice_queue *base, const struct sluice_launch *want,
		struct sluice_launch_args *args)
{
	struct host_context *context = container_of(want->context, struct host_context, base);
	struct sluice_refusal *refusal = &args->reply.refusal;
	struct host_device *host = to_host(base->device);
	struct host_launch *launch;
	int err = sdma_check_launch(&context->core, args, refusal);

	if (err)
		return err;
	if (args->flags & SLUICE_LAUNCH_NO_CPU)
		return sdma_refuse(refusal, SLUICE_REASON_NO_CHANNEL, 0, 0);
	launch = malloc(sizeof(*launch) + sdma_run_size(&context->core));
	if (!launch)
		return fail_nomem();
	launch->listed = false;
	launch->queue = to_host_queue(base);
	launch->context = context;
	launch->timeout_ns = (args->timeout_ms ?: SLUICE_DEFAULT_TIMEOUT_MS) * 1000000LL;
	sdma_run_init(&launch->run, &context->core, launch->storage);
	err = check(&launch->run, want, refusal);
	if (!err) {
		pthread_mutex_lock(&host->lock);
		err = submit(host, launch, &args->reply);
		pthread_mutex_unlock(&host->lock);
	}
	if (err)
		free(launch);
	return err;
}

int host_wait(struct sluice_queue *base, struct sluice_wait_args *args)
{
	struct timespec deadline = { args->deadline_ns / 1000000000,
				     args->deadline_ns % 1000000000 };
	struct host_queue *queue = to_host_queue(base);
	pthread_mutex_t *lock = &to_host(base->device)->lock;
	uint64_t ticket;
	int err;

	pthread_mutex_lock(lock);
	ticket = args->ticket ?: queue->core.submitted;
	err = ticket > queue->core.submitted ? -EINVAL : 0;
	while (!err && queue->core.ended < ticket) {
		if (args->deadline_ns < 0)
			pthread_cond_wait(&queue->ended, lock);
		else if (!args->deadline_ns ||
			 pthread_cond_timedwait(&queue->ended, lock, &deadline))
			err = -ETIME;
	}
	if (!err) {
		sdma_queue_result(&queue->core, ticket, &args->result);
		args->fault = queue->core.fault;
	}
	pthread_mutex_unlock(lock);
	return err;
}

int host_set_eventfd(struct sluice_queue *base, int fd)
{
	struct host_queue *queue = to_host_queue(base);
	struct host_device *host = to_host(base->device);
	int copy = fd == -1 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (fd != -1 && copy < 0)
		return fail_errno("cannot use %d as an eventfd", fd);
	pthread_mutex_lock(&host->lock);
	if (queue->eventfd >= 0)
		close(queue->eventfd);
	queue->eventfd = copy;
	pthread_mutex_unlock(&host->lock);
	return 0;
}

/* A launch that has started is either listed or being copied, so a thread will notice. */
int host_cancel(struct sluice_queue *base)
{
	struct host_device *host = to_host(base->device);

	pthread_mutex_lock(&host->lock);
	sdma_queue_cancel(&to_host_queue(base)->core, 0);
	pthread_mutex_unlock(&host->lock);
	return 0;
}

int host_resume(struct sluice_queue *base)
{
	struct host_device *host = to_host(base->device);
	int err;

	pthread_mutex_lock(&host->lock);
	err = sdma_queue_resume(&to_host_queue(base)->core);
	pthread_mutex_unlock(&host->lock);
	return err;
}

int host_queue_create(struct sluice_queue *base)
{
	struct host_queue *queue = to_host_queue(base);
	pthread_condattr_t attr;

	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(&queue->ended, &attr);
	pthread_condattr_destroy(&attr);
	queue->eventfd = -1;
	return 0;
}

void host_queue_destroy(struct sluice_queue *base)
{
	host_set_eventfd(base, -1);
	pthread_cond_destroy(&to_host_queue(base)->ended);
}

void host_sdma_init(struct host_device *host)
{
	unsigned int threads = host->base.options.copy_threads;
	cpu_set_t cpus;

	if (!threads)
		threads = sched_getaffinity(0, sizeof(cpus), &cpus) ? 4 : min(CPU_COUNT(&cpus), 4);
	host->max_threads = min(threads, HOST_MAX_THREADS);
	STAILQ_INIT(&host->ready);
	pthread_cond_init(&host->work, NULL);
}

void host_sdma_exit(struct host_device *host)
{
	pthread_mutex_lock(&host->lock);
	host->closing = true;
	pthread_cond_broadcast(&host->work);
	pthread_mutex_unlock(&host->lock);
	for (unsigned int i = 0; i < host->nr_threads; i++)
		pthread_join(host->threads[i], NULL);
	pthread_cond_destroy(&host->work);
}
