/* SPDX-License-Identifier: GPL-2.0-only */
/* Reaching the module without the library, and reading its state from sysfs. */
#ifndef SELFTESTS_KMOD_H
#define SELFTESTS_KMOD_H

#include <fcntl.h>
#include <liburing/compat.h>
#include <liburing/io_uring.h>
#include <linux/udmabuf.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "../lib/sdma.h"

#define COUNTERS "/sys/class/misc/sluice0/"

/* Wait up to 20 s for something that the kernel does in its own time. */
#define EVENTUALLY(condition)                                         \
	({                                                            \
		int64_t deadline_ = now_ns() + 20000 * MS;            \
		bool met_;                                            \
		while (!(met_ = (condition)) && now_ns() < deadline_) \
			usleep(2000);                                 \
		met_;                                                 \
	})

static inline int64_t read_number(const char *path)
{
	FILE *file = fopen(path, "r");
	int64_t value = -1;

	if (file && fscanf(file, "%" SCNd64, &value) != 1)
		value = -1;
	if (file)
		fclose(file);
	return value;
}

static inline bool write_text(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY), written;
	va_list args;

	va_start(args, format);
	written = vdprintf(fd, format, args);
	va_end(args);
	close(fd);
	return written > 0;
}

/* Whether this is Linux 6, before 6.@minor. */
static inline bool linux_is_before(int minor)
{
	struct utsname kernel;

	return !uname(&kernel) && !strncmp(kernel.release, "6.", 2) &&
	       atoi(kernel.release + 2) < minor;
}

/* No client is left, nor any page of one. */
static inline bool all_gone(void)
{
	return EVENTUALLY(read_number("/sys/module/sluice/refcnt") == 0) &&
	       read_number(COUNTERS "committed_bytes") == 0;
}

static inline int call(int fd, unsigned long request, void *args)
{
	return ioctl(fd, request, args) ? -errno : 0;
}

static inline int call_handle(int fd, unsigned long request, uint32_t handle)
{
	return call(fd, request, &(struct sluice_handle_args){ .handle = handle });
}

/* A client that can copy from the first page of its buffer to the second. */
struct raw {
	int fd;
	struct sluice_buffer_args buffer;
	struct sluice_binding bindings[2];
	struct sluice_launch_args launch;
};

static inline int raw_range(struct raw *raw, unsigned long request, uint64_t offset, uint64_t size)
{
	return call(raw->fd, request,
		    &(struct sluice_range_args){ raw->buffer.handle, 0, offset, size });
}

static inline int raw_open(struct raw *raw, struct sluice_desc desc)
{
	struct sluice_context_args context = { .descs = (uintptr_t)&desc, .nr_descs = 1 };
	struct sluice_handle_args queue = {};
	int err;

	*raw = (struct raw){ .fd = open("/dev/sluice0", O_RDWR), .buffer.size = 2 * PAGE };
	if (raw->fd < 0)
		return -errno;
	err = call(raw->fd, SLUICE_IOC_BUFFER_CREATE, &raw->buffer);
	err = err ?: raw_range(raw, SLUICE_IOC_BUFFER_COMMIT, 0, 2 * PAGE);
	err = err ?: call(raw->fd, SLUICE_IOC_CONTEXT_CREATE, &context);
	err = err ?: call(raw->fd, SLUICE_IOC_QUEUE_CREATE, &queue);
	raw->bindings[0] = (struct sluice_binding){ .handle = raw->buffer.handle };
	raw->bindings[1] = (struct sluice_binding){ .handle = raw->buffer.handle, .offset = PAGE };
	raw->launch = (struct sluice_launch_args){
		.queue = queue.handle,
		.context = context.handle,
		.bindings = (uintptr_t)raw->bindings,
		.nr_bindings = 2,
	};
	return err;
}

static inline int raw_launch(struct raw *raw)
{
	return call(raw->fd, SLUICE_IOC_LAUNCH, &raw->launch);
}

static inline void prep_launch(struct io_uring_sqe *sqe, int fd, const void *args, uint32_t flags)
{
	struct sluice_uring_cmd payload = { (uintptr_t)args, sizeof(struct sluice_launch_args),
					    flags };

	*sqe = (struct io_uring_sqe){ IORING_OP_URING_CMD, .fd = fd,
				      .cmd_op = SLUICE_URING_LAUNCH };
	memcpy((char *)sqe + offsetof(struct io_uring_sqe, cmd), &payload, sizeof(payload));
}

static inline int raw_wait(struct raw *raw)
{
	struct sluice_wait_args args = { .queue = raw->launch.queue, .deadline_ns = -1 };

	return call(raw->fd, SLUICE_IOC_QUEUE_WAIT, &args) ?: args.result.status;
}

static inline uint8_t *raw_map(struct raw *raw, size_t size, int flags)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, flags, raw->fd, raw->buffer.mmap_offset);
}

/* A dma-buf of part of @size bytes, all of which are mapped at *@bytes; or -1. */
static inline int udmabuf_part(uint64_t size, uint64_t offset, uint64_t length, uint8_t **bytes)
{
	struct udmabuf_create args = { memfd_create("dma-buf", MFD_ALLOW_SEALING), 0, offset,
				       length };
	int device = open("/dev/udmabuf", O_RDWR), fd = -1;

	if (!ftruncate(args.memfd, size) && !fcntl(args.memfd, F_ADD_SEALS, F_SEAL_SHRINK))
		fd = ioctl(device, UDMABUF_CREATE, &args);
	if (fd >= 0)
		*bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, args.memfd, 0);
	close(device);
	close(args.memfd);
	return fd;
}

static inline int udmabuf_new(uint64_t size, uint8_t **bytes)
{
	return udmabuf_part(size, 0, size, bytes);
}

/* The exit status of a child; or 128 plus the signal that killed it. */
static inline int reap(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) != child)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Evaluate @expression in a child process. */
#define IN_CHILD(expression)               \
	({                                 \
		pid_t child_ = fork();     \
		if (!child_)               \
			_exit(expression); \
		reap(child_);              \
	})

#endif
