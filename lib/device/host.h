/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The host device: anonymous memory, and threads that copy. */
#ifndef DEVICE_HOST_H
#define DEVICE_HOST_H

#include <pthread.h>
#include <sys/queue.h>

#include "device/device.h"

#define HOST_PAGE_SIZE (2 * MiB)
#define HOST_MAX_THREADS 64

struct host_device {
	struct sluice_device base;
	uint64_t capacity; /* total_bytes when the device was opened */
	pthread_mutex_t lock; /* everything below, and all that changes in the device's objects */
	struct sluice_usage usage;
	LIST_HEAD(, host_launch) launches; /* all in flight */
	STAILQ_HEAD(, host_launch) ready;
	pthread_cond_t work; /* a launch is ready, or the device is closing */
	unsigned int max_threads, nr_threads, nr_idle;
	pthread_t threads[HOST_MAX_THREADS];
	bool closing;
};

struct host_buffer {
	struct sluice_buffer base;
	unsigned int refs;
	uint64_t committed_bytes;
	uint64_t *committed; /* a bit for each page; NULL if registered */
};

struct host_context {
	struct sluice_context base;
	unsigned int refs;
	void *storage;
	struct sdma_context core;
};

struct host_queue {
	struct sluice_queue base;
	pthread_cond_t ended;
	int eventfd;
	struct sdma_queue core;
};

static inline struct host_device *to_host(struct sluice_device *device)
{
	return container_of(device, struct host_device, base);
}

static inline struct host_buffer *to_host_buffer(struct sluice_buffer *buffer)
{
	return container_of(buffer, struct host_buffer, base);
}

/* host.c: call these with the lock held. */
void host_buffer_put(struct host_buffer *buffer);
bool host_is_committed(const struct host_buffer *buffer, const struct sdma_range *range);

/* host_sdma.c */
void host_sdma_init(struct host_device *host);
void host_sdma_exit(struct host_device *host);
bool host_is_held(struct host_buffer *buffer, uint64_t start, uint64_t end);
int host_context_create(struct sluice_context *base, struct sluice_context_args *args);
void host_context_destroy(struct sluice_context *base);
int host_queue_create(struct sluice_queue *base);
void host_queue_destroy(struct sluice_queue *base);
int host_launch(struct sluice_queue *base, const struct sluice_launch *want,
		struct sluice_launch_args *args);
int host_wait(struct sluice_queue *base, struct sluice_wait_args *args);
int host_set_eventfd(struct sluice_queue *base, int fd);
int host_cancel(struct sluice_queue *base);
int host_resume(struct sluice_queue *base);

/* host_copy.c */
void host_copy(const struct sdma_piece *piece, bool bypass_cache);

#endif
