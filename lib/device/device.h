/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What a back end provides. It embeds each of these objects at the start of its own; the front
 * (device.c, buffer.c, queue.c) allocates them zeroed and checks the arguments that it can.
 */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include <sluice/sdma.h>

#include "base/base.h"
#include "core/sdma.h"

struct sluice_device {
	const struct device_ops *ops;
	struct sluice_device_options options;
	char *name;
	uint64_t page_size;
	struct sluice_context *copy; /* for sluice_copy() */
};

struct sluice_buffer {
	struct sluice_device *device;
	char *address;
	uint64_t size;
	bool registered; /* or imported: the pages are not its own */
	bool read_only;
};

struct sluice_context {
	struct sluice_device *device;
};

struct sluice_queue {
	struct sluice_device *device;
};

struct device_ops {
	size_t device_size, buffer_size, context_size, queue_size;

	int (*open)(struct sluice_device *device);
	void (*close)(struct sluice_device *device);
	int (*query)(struct sluice_device *device, struct sluice_device_info *info);
	int (*usage)(struct sluice_device *device, struct sluice_usage *usage, bool reset_peak);

	/* The buffer's address range is reserved, or is the caller's if it is registered. */
	int (*buffer_create)(struct sluice_buffer *buffer);
	/* Optional: @lender's pages if there is one, else the dma-buf @fd. It sets the size. */
	int (*buffer_import)(struct sluice_buffer *buffer, struct sluice_buffer *lender,
			     uint64_t offset, int fd);
	/* Calls buffer_free(), now or when the last launch lets go. */
	void (*buffer_destroy)(struct sluice_buffer *buffer);
	int (*commit)(struct sluice_buffer *buffer, uint64_t offset, uint64_t size);
	int (*release)(struct sluice_buffer *buffer, uint64_t offset, uint64_t size);

	/* This and launch() set either a reason in the refusal or the thread's message. */
	int (*context_create)(struct sluice_context *context, struct sluice_context_args *args);
	/* Calls free(), now or when the last launch lets go. */
	void (*context_destroy)(struct sluice_context *context);

	int (*queue_create)(struct sluice_queue *queue);
	void (*queue_destroy)(struct sluice_queue *queue); /* which is empty */
	/* The back end fills in the handles and bindings of @args, if it needs them. */
	int (*launch)(struct sluice_queue *queue, const struct sluice_launch *launch,
		      struct sluice_launch_args *args);
	/* Optional: a ticket that is known, without asking, to have ended well. */
	uint64_t (*succeeded)(struct sluice_queue *queue);
	int (*wait)(struct sluice_queue *queue, struct sluice_wait_args *args);
	int (*set_eventfd)(struct sluice_queue *queue, int fd);
	int (*cancel)(struct sluice_queue *queue);
	int (*resume)(struct sluice_queue *queue);
	/* Optional. */
	void (*prepare)(const struct sluice_launch *launch, struct sluice_request *request,
			struct io_uring_sqe *sqe);
};

static inline void *u64_to_pointer(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

extern const struct device_ops host_ops, driver_ops;

/* buffer.c */
void buffer_free(struct sluice_buffer *buffer);

/* copy.c */
int copy_context_create(struct sluice_device *device);

/* explain.c: these set the thread's message. */
void explain_refusal(const struct sluice_refusal *refusal);
void explain_failure(const struct sluice_result *result, const struct sluice_result *fault);

/* host_memory.c */
int host_memory(uint64_t *total, uint64_t *available);

#endif
