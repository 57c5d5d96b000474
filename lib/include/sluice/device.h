/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Devices and their buffers.
 *
 * The device "host" lives in the process; "/dev/sluiceN" is the driver. They behave alike. Every
 * function may be called from any thread. A child of fork() opens a device of its own.
 */
#ifndef SLUICE_DEVICE_H
#define SLUICE_DEVICE_H

#include <linux/sluice.h>

#include <sluice/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The largest buffer: 16 TiB. */
#define SLUICE_BUFFER_MAX SLUICE_MAX_BUFFER_SIZE

struct sluice_device;
struct sluice_buffer;

/* Zero is the default for each field. */
struct sluice_device_options {
	unsigned int copy_threads; /* host: the most threads that copy; default: up to 4 */
	bool no_io_uring; /* driver: launch by ioctl even where io_uring works */
};

struct sluice_device_info {
	uint64_t page_size; /* the unit of commit and release; a power of two */
	uint64_t total_bytes; /* the pool or quota; for RAM, within the cgroup's limit */
	uint64_t free_bytes; /* what could be committed now */
	unsigned int channels; /* working DMA channels; with none, the CPU copies */
	bool is_host;
	enum sluice_pool_kind pool; /* the CPU should not compute in a SLUICE_POOL_BAR */
};

/* What one open device has used. On the driver, the kernel counts. */
struct sluice_usage {
	uint64_t committed_bytes; /* whole pages; registered memory does not count */
	uint64_t peak_bytes; /* the most committed at once */
	uint64_t ioctl_launches; /* on the host device, every launch */
	uint64_t uring_launches;
	uint64_t engine_bytes; /* written by DMA channels */
	uint64_t cpu_bytes; /* written by the CPU on behalf of launches */
};

/**
 * sluice_device_open() - open "host" (also if @name is NULL) or the device file @name.
 * @options may be NULL. A device that cannot be opened is an error, never a switch to another.
 */
int sluice_device_open(const char *name, const struct sluice_device_options *options,
		       struct sluice_device **device);

/** sluice_device_close() - close @device, after everything made from it. NULL is ignored. */
void sluice_device_close(struct sluice_device *device);

/** sluice_device_name() - "host", or the path that was opened. */
const char *sluice_device_name(const struct sluice_device *device);

/** sluice_device_query() - the device's page size, and its total and free memory now. */
int sluice_device_query(struct sluice_device *device, struct sluice_device_info *info);

/** sluice_device_usage() - the counters since the device was opened. */
int sluice_device_usage(struct sluice_device *device, struct sluice_usage *usage);

/** sluice_device_reset_peak() - lower peak_bytes to what is committed now. */
int sluice_device_reset_peak(struct sluice_device *device);

/**
 * sluice_buffer_create() - reserve and map @size bytes, rounded up to whole pages, and commit
 * none. The cost does not depend on @size. Touching a page that is not committed is a fault.
 */
int sluice_buffer_create(struct sluice_device *device, uint64_t size,
			 struct sluice_buffer **buffer);

/** sluice_buffer_alloc() - create a buffer and commit all of it. */
int sluice_buffer_alloc(struct sluice_device *device, uint64_t size, struct sluice_buffer **buffer);

enum sluice_access {
	SLUICE_READ_ONLY, /* a source of copies */
	SLUICE_READ_WRITE, /* a source or a destination */
};

/**
 * sluice_buffer_register() - make a buffer of the caller's own memory, at any alignment.
 *
 * Offset 0 is @address. Keep the memory mapped until the buffer is destroyed and its launches
 * have ended. The driver pins it: -ENOMEM means that RLIMIT_MEMLOCK is too low, and -EFAULT that
 * this memory cannot be pinned (a device's buffer, or a writable shared mapping of a file).
 */
int sluice_buffer_register(struct sluice_device *device, const void *address, uint64_t size,
			   enum sluice_access access, struct sluice_buffer **buffer);

/**
 * sluice_buffer_borrow() - make a buffer of @device from committed, whole pages of @lender, which
 * may be another device's, so that one launch can use both.
 *
 * The pages stay the lender's, and share its address. Keep them committed, and @lender alive, until
 * this buffer is destroyed and its launches have ended; between two drivers, releasing is -EBUSY.
 */
int sluice_buffer_borrow(struct sluice_device *device, struct sluice_buffer *lender,
			 uint64_t offset, uint64_t size, enum sluice_access access,
			 struct sluice_buffer **buffer);

/**
 * sluice_buffer_import() - make a buffer of the whole dma-buf @fd, which may then be closed.
 *
 * It has no address. Launches neither wait for the dma-buf's fences nor add any: poll() @fd first.
 * The host device fails with -EOPNOTSUPP.
 */
int sluice_buffer_import(struct sluice_device *device, int fd, enum sluice_access access,
			 struct sluice_buffer **buffer);

/**
 * sluice_buffer_destroy() - give up a buffer and its address. Launches in flight keep its pages,
 * which count as committed until they end. NULL is ignored.
 */
void sluice_buffer_destroy(struct sluice_buffer *buffer);

/** sluice_buffer_address() - where offset 0 is mapped; aligned to a page unless registered. */
void *sluice_buffer_address(const struct sluice_buffer *buffer);

/** sluice_buffer_size() - the buffer's length in bytes. */
uint64_t sluice_buffer_size(const struct sluice_buffer *buffer);

/**
 * sluice_buffer_commit() - back a range of whole pages with zeroed memory. Pages that are
 * committed already keep their contents. On failure (-ENOMEM, also over a quota), nothing has changed.
 */
int sluice_buffer_commit(struct sluice_buffer *buffer, uint64_t offset, uint64_t size);

/**
 * sluice_buffer_release() - give back the committed pages in a range of whole pages.
 * Fails with -EBUSY, and releases none, while a launch uses part of the range.
 */
int sluice_buffer_release(struct sluice_buffer *buffer, uint64_t offset, uint64_t size);

#ifdef __cplusplus
}
#endif

#endif
