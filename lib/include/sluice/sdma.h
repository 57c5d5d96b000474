/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Copies between buffers: queues, one-call copies, and contexts that are checked once and launched
 * many times. docs/sdma.md explains the model; <linux/sluice.h> defines descriptors and results.
 *
 * Launches on a queue run in order, and queues run side by side. Each launch gets a ticket, counted
 * from 1. A launch that fails halts its queue: those behind it are cancelled, and new ones refused,
 * until sluice_queue_resume(). So a wait for the last ticket misses no failure.
 */
#ifndef SLUICE_SDMA_H
#define SLUICE_SDMA_H

#include <sluice/device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct io_uring_sqe;
struct sluice_context;
struct sluice_queue;

/* Somewhere in a buffer. */
struct sluice_place {
	struct sluice_buffer *buffer;
	uint64_t offset;
};

/** sluice_at() - the place @offset bytes into @buffer. */
static inline struct sluice_place sluice_at(struct sluice_buffer *buffer, uint64_t offset)
{
	struct sluice_place place = { buffer, offset };

	return place;
}

/** sluice_queue_create() - make an empty queue. Threads may share it. */
int sluice_queue_create(struct sluice_device *device, struct sluice_queue **queue);

/** sluice_queue_destroy() - cancel what is in flight, wait for it, and free. NULL is ignored. */
void sluice_queue_destroy(struct sluice_queue *queue);

/**
 * sluice_copy() - start a copy of @size bytes between ranges that do not overlap.
 *
 * Here and below, @ticket may be NULL. A small launch on an idle queue is done before the call
 * returns; one on a queue with SLUICE_QUEUE_DEPTH in flight first waits for room.
 */
int sluice_copy(struct sluice_queue *queue, struct sluice_place dst, struct sluice_place src,
		uint64_t size, uint64_t *ticket);

/** sluice_fill() - start setting @size bytes to @value. */
int sluice_fill(struct sluice_queue *queue, struct sluice_place dst, uint8_t value, uint64_t size,
		uint64_t *ticket);

struct sluice_transfer {
	struct sluice_place dst, src;
	uint64_t size;
};

/**
 * sluice_copy_batch() - start @count independent copies; none may write what another touches.
 *
 * They take one launch for each SLUICE_MAX_DESCS copies or SLUICE_MAX_SLOTS buffers. @ticket is
 * that of the last launch made, also if a later one was refused.
 */
int sluice_copy_batch(struct sluice_queue *queue, const struct sluice_transfer *transfers,
		      size_t count, uint64_t *ticket);

#define SLUICE_LATEST 0 /* as a ticket: the last launch so far, if there is one */
#define SLUICE_FOREVER (-1) /* as a timeout */

/**
 * sluice_queue_wait() - wait until the launch @ticket, and so each before it, has ended.
 *
 * Returns its status (see struct sluice_result), or -ETIME if it is still in flight after
 * @timeout_ns; 0 only polls. A ticket may be waited for many times. @result may be NULL.
 */
int sluice_queue_wait(struct sluice_queue *queue, uint64_t ticket, int64_t timeout_ns,
		      struct sluice_result *result);

/** sluice_queue_finish() - wait for every launch so far. */
int sluice_queue_finish(struct sluice_queue *queue);

/**
 * sluice_queue_set_eventfd() - add 1 to the eventfd @fd for each launch that ends, for poll() and
 * event loops. -1 stops that. The queue keeps its own reference.
 */
int sluice_queue_set_eventfd(struct sluice_queue *queue, int fd);

/**
 * sluice_queue_cancel() - cut short every launch in flight, without waiting. Each then ends with
 * -ECANCELED, unless it was too far along.
 */
int sluice_queue_cancel(struct sluice_queue *queue);

/** sluice_queue_resume() - wait until the queue is empty, and forget the failure that halted it. */
int sluice_queue_resume(struct sluice_queue *queue);

/** sluice_context_create() - check a graph of descriptors, and keep a copy for launching. */
int sluice_context_create(struct sluice_device *device, const struct sluice_desc *descs,
			  size_t nr_descs, const struct sluice_edge *edges, size_t nr_edges,
			  struct sluice_context **context);

/** sluice_context_destroy() - give up a context; its launches go on. NULL is ignored. */
void sluice_context_destroy(struct sluice_context *context);

/**
 * sluice_slice_evenly() - the slicing of @size bytes into slices of @length, with what is left
 * over as the tail. A @length of 0 makes one slice.
 */
struct sluice_slicing sluice_slice_evenly(uint64_t size, uint64_t length);

/* Zero is the default for each field after the bindings. */
struct sluice_launch {
	struct sluice_context *context;
	const struct sluice_place *bindings; /* one for each slot, up to the context's highest */
	unsigned int nr_bindings;
	const struct sluice_slicing *slicings; /* for descriptors with a launch_slicing */
	unsigned int nr_slicings;
	uint64_t first, count; /* the slices to run; a count of 0 runs to the end */
	unsigned int flags; /* SLUICE_LAUNCH_NO_CPU */
	unsigned int timeout_ms; /* from its start; SLUICE_DEFAULT_TIMEOUT_MS by default */
};

/** sluice_queue_launch() - check @launch and queue it. Nothing that it points to is kept. */
int sluice_queue_launch(struct sluice_queue *queue, const struct sluice_launch *launch,
			uint64_t *ticket);

/* A launch on the caller's own ring. args.reply.ticket is its ticket; the rest is private. */
struct sluice_request {
	struct sluice_launch_args args;
	struct sluice_queue *queue;
	struct sluice_binding bindings[SLUICE_MAX_SLOTS];
};

/**
 * sluice_queue_prepare() - fill in @sqe, of the caller's io_uring, to make @launch.
 *
 * The SQE's user_data is @request, and is the caller's to change. @request and the launch's
 * slicings must last until the CQE, which comes when the launch has ended. As with any SQEs, only a
 * link orders two of them; on Linux 6.10 to 6.13, set IOSQE_ASYNC on one that follows a link, or it
 * may fail with -ESTALE. The host device fails with -EOPNOTSUPP.
 */
int sluice_queue_prepare(struct sluice_queue *queue, const struct sluice_launch *launch,
			 struct sluice_request *request, struct io_uring_sqe *sqe);

/** sluice_request_status() - return a CQE's result @res, with a message if it is a failure. */
int sluice_request_status(const struct sluice_request *request, int res);

#ifdef __cplusplus
}
#endif

#endif
