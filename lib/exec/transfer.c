// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Pinning what is not device memory, launching the copy, and the CPU's part where pinning fails. */
#include "exec/transfer.h"

/* The unit in which engines and workers share a copy out. */
#define SLICE_BYTES (256 * KiB)

int copier_init(struct copier *copier, struct sluice_runtime *runtime)
{
	static const struct sluice_desc copy = { SLUICE_DESC_COPY, .launch_slicing = 1,
						 .dst.slot = 1 };
	int err = sluice_queue_create(runtime->device, &copier->queue);

	copier->runtime = runtime;
	return err ?: sluice_context_create(runtime->device, &copy, 1, NULL, 0, &copier->context);
}

void copier_release(struct copier *copier)
{
	sluice_queue_destroy(copier->queue);
	sluice_context_destroy(copier->context);
}

static bool find_in_memory(const struct copier *copier, const void *data,
			   struct sluice_place *place)
{
	struct sluice_buffer *memory = copier->memory;
	struct sluice_span span;

	if (!memory && !sluice_span_find(copier->runtime->allocator, data, &span))
		memory = span.buffer;
	if (!memory)
		return false;
	*place = sluice_at(memory, (uintptr_t)data - (uintptr_t)sluice_buffer_address(memory));
	return place->offset < sluice_buffer_size(memory);
}

bool copier_reaches(const struct copier *copier, const void *data)
{
	return copier->runtime->target.is_host || !data ||
	       find_in_memory(copier, data, &(struct sluice_place){});
}

static void unpin(struct transfer *transfer)
{
	sluice_buffer_destroy(transfer->pinned[0]);
	sluice_buffer_destroy(transfer->pinned[1]);
	constant_unmap(&transfer->file);
	*transfer = (struct transfer){};
}

/* Leaves the ticket 0 if some memory cannot be pinned. */
static int launch(struct copier *copier, struct transfer *transfer, void *to, const void *from,
		  uint64_t bytes)
{
	const struct sluice_slicing slicing = sluice_slice_evenly(bytes, SLICE_BYTES);
	const void *address[] = { from, to };
	struct sluice_place place[2];
	const struct sluice_launch copy = { copier->context, place, 2, &slicing, 1 };
	int err = 0;

	for (int i = 0; i < 2 && !err; i++) {
		if (find_in_memory(copier, address[i], &place[i]))
			continue;
		err = sluice_buffer_register(copier->runtime->device, address[i], bytes,
					     i ? SLUICE_READ_WRITE : SLUICE_READ_ONLY,
					     &transfer->pinned[i]);
		place[i] = sluice_at(transfer->pinned[i], 0);
	}
	if (err == -ENOMEM || err == -EFAULT) {
		sluice_log(SLUICE_LOG_DEBUG, "the CPU copies %s: %s", sluice_size_text(bytes).s,
			   sluice_error());
		copier->unpinned_bytes += bytes;
		unpin(transfer);
		return 0;
	}
	err = err ?: sluice_queue_launch(copier->queue, &copy, &transfer->ticket);
	if (err)
		unpin(transfer);
	return err;
}

int transfer_start(struct copier *copier, struct transfer *transfer, void *to, const void *from,
		   uint64_t bytes)
{
	int err;

	*transfer = (struct transfer){};
	err = launch(copier, transfer, to, from, bytes);
	if (!err && !transfer->ticket)
		memcpy(to, from, bytes);
	return err;
}

/* Only the kernel reads the mapping, from pinned pages, so a truncated file raises no SIGBUS. */
int transfer_start_reading(struct copier *copier, struct transfer *transfer, void *to,
			   const struct constant *from, uint64_t offset, uint64_t bytes)
{
	int err;

	*transfer = (struct transfer){};
	if (constant_map(from, offset, bytes, &transfer->file)) {
		err = launch(copier, transfer, to, transfer->file.data, bytes);
		if (err || transfer->ticket)
			return err;
	} else {
		copier->unpinned_bytes += bytes;
	}
	return constant_copy(from, to, offset, bytes);
}

int transfer_finish(struct copier *copier, struct transfer *transfer)
{
	const struct constant *source = transfer->file.constant;
	struct constant_reader reader;
	int err;

	if (!transfer->ticket)
		return 0;
	err = sluice_queue_wait(copier->queue, transfer->ticket, SLUICE_FOREVER, NULL);
	if (err)
		sluice_queue_resume(copier->queue);
	unpin(transfer);
	if (err || !source)
		return err;
	reader = constant_open(source);
	return constant_close(&reader);
}

int copier_copy(struct copier *copier, void *to, const void *from, uint64_t bytes)
{
	struct transfer transfer;
	int err;

	if (!bytes)
		return 0;
	if (copier->runtime->target.is_host) {
		memcpy(to, from, bytes);
		return 0;
	}
	err = transfer_start(copier, &transfer, to, from, bytes);
	return err ?: transfer_finish(copier, &transfer);
}
