/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The interface of /dev/sluiceN. docs/abi.md explains it.
 *
 * Rules:
 * - Fields have fixed widths and natural alignment; 32-bit and 64-bit programs share one layout.
 * - Padding must be zero, and unknown flags are refused.
 * - An ioctl's number carries the size of its argument, which may only grow at its end. The kernel
 *   accepts a longer one whose extra bytes are zero. Zero always means the default.
 * - The elements of arrays never change size; they grow into their padding.
 * - Each open file is a client with its own handles. Handle 0 is never valid.
 * - No physical or DMA address crosses this interface.
 */
#ifndef _UAPI_LINUX_SLUICE_H
#define _UAPI_LINUX_SLUICE_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define SLUICE_MAX_BUFFER_SIZE (1ULL << 44)
#define SLUICE_MAX_HANDLES 65535 /* for each client */
#define SLUICE_MAX_QUEUES 256 /* for each client */
#define SLUICE_MAX_DMABUFS 1024 /* that one user has imported into one device */
#define SLUICE_QUEUE_DEPTH 256 /* launches in flight on one queue */
#define SLUICE_MAX_DESCS 4096
#define SLUICE_MAX_EDGES 16384
#define SLUICE_MAX_SLOTS 64
#define SLUICE_MAX_SLICINGS 64
#define SLUICE_MAX_WINDOWED 256 /* sides of a context that have a window */
#define SLUICE_MAX_SLICES (1ULL << 48)
#define SLUICE_DEFAULT_TIMEOUT_MS 60000
#define SLUICE_MAX_TIMEOUT_MS 600000

/**
 * struct sluice_slicing - how much a descriptor moves, and in what slices
 * @slices: the total number of slices
 * @length: bytes in each row of a slice; 0 makes the descriptor do nothing
 * @tail: bytes in each row of the last slice, at most @length; 0 for @length
 * @rows: rows in a slice; 0 for 1
 * @tail_rows: rows in the last slice, at most @rows; 0 for @rows
 */
struct sluice_slicing {
	__aligned_u64 slices;
	__aligned_u64 length;
	__aligned_u64 tail;
	__aligned_u64 rows;
	__aligned_u64 tail_rows;
};

/**
 * struct sluice_side - where a descriptor reads or writes
 * @offset: of slice 0, from the slot's binding
 * @stride: from one slice to the next; 0 for rows * @pitch
 * @pitch: from one row to the next; 0 for the slicing's length
 * @window: 0 puts slice i at i * @stride; any other value, at (i % @window) * @stride
 * @slot: the index of a binding of the launch
 * @pad: zero
 */
struct sluice_side {
	__aligned_u64 offset;
	__aligned_u64 stride;
	__aligned_u64 pitch;
	__u32 window;
	__u16 slot;
	__u16 pad;
};

enum sluice_desc_op {
	SLUICE_DESC_COPY,
	SLUICE_DESC_FILL,
};

/**
 * struct sluice_desc - one node of a context
 * @op: an &enum sluice_desc_op
 * @value: the byte that a fill writes; zero in a copy
 * @launch_slicing: n > 0 takes the nth slicing of each launch, and @slicing must be zero
 * @pad: zero
 * @slicing: the descriptor's own slicing
 * @src: the source; zero in a fill
 * @dst: the destination
 */
struct sluice_desc {
	__u8 op;
	__u8 value;
	__u16 launch_slicing;
	__u32 pad;
	struct sluice_slicing slicing;
	struct sluice_side src;
	struct sluice_side dst;
};

/**
 * struct sluice_edge - slice i of one descriptor waits for slice i of another
 * @from: the index of the descriptor that goes first
 * @to: the index of the one that waits
 */
struct sluice_edge {
	__u32 from;
	__u32 to;
};

/* The comments say what &sluice_refusal.index and .other hold. */
enum sluice_reason {
	SLUICE_REASON_NONE,
	SLUICE_REASON_LIMIT, /* a count or a timeout is past its limit */
	SLUICE_REASON_RESERVED, /* padding or unknown flags in the arguments or a binding */
	SLUICE_REASON_DESC, /* descriptor: an unknown op, or a field that must be zero */
	SLUICE_REASON_SLOT, /* descriptor, slot */
	SLUICE_REASON_SLICING, /* descriptor */
	SLUICE_REASON_EDGE, /* edge */
	SLUICE_REASON_CYCLE, /* a descriptor on or behind the cycle */
	SLUICE_REASON_HANDLE, /* handle */
	SLUICE_REASON_BINDINGS, /* slots and slicings that the context wants */
	SLUICE_REASON_SLICES, /* the range of slices is outside the total */
	SLUICE_REASON_OVERFLOW, /* descriptor, slot */
	SLUICE_REASON_BOUNDS, /* slot */
	SLUICE_REASON_READ_ONLY, /* slot */
	SLUICE_REASON_UNCOMMITTED, /* descriptor, slot */
	SLUICE_REASON_OVERLAP, /* two descriptors, or the same one twice */
	SLUICE_REASON_INTRICATE, /* too many pairs of ranges interleave to check them all */
	SLUICE_REASON_NO_CHANNEL,
	SLUICE_REASON_FULL, /* the low and high halves of the last ticket that has ended */
	SLUICE_REASON_HALTED,
};

/**
 * struct sluice_refusal - why a context or a launch was refused
 * @reason: an &enum sluice_reason
 * @index: see there
 * @other: see there
 * @pad: zero
 */
struct sluice_refusal {
	__u32 reason;
	__u32 index;
	__u32 other;
	__u32 pad;
};

/**
 * struct sluice_result - how a launch ended
 * @ticket: the launch's number on its queue, from 1
 * @status: 0, or a negative errno: -EIO (an engine failed), -ETIMEDOUT, -ECANCELED, -ENODEV
 *          (a device was removed), or -EOPNOTSUPP (no engine could do it, and the CPU may not)
 * @desc: the descriptor that failed or was cut short
 * @slice: and its slice
 * @engine_bytes: written by DMA channels
 * @cpu_bytes: written by the CPU
 */
struct sluice_result {
	__aligned_u64 ticket;
	__s32 status;
	__u32 desc;
	__aligned_u64 slice;
	__aligned_u64 engine_bytes;
	__aligned_u64 cpu_bytes;
};

enum sluice_pool_kind {
	SLUICE_POOL_SYSTEM, /* the kernel's own pages, perhaps of one NUMA node */
	SLUICE_POOL_CARVEOUT, /* memory that the kernel leaves alone */
	SLUICE_POOL_BAR, /* memory behind a PCI BAR */
};

/**
 * struct sluice_info_args - %SLUICE_IOC_INFO; all fields are outputs
 * @page_size: the unit of commit and release
 * @total_bytes: the size of the device's pool, or the user's quota if that is less
 * @free_bytes: what could be committed now
 * @channels: working DMA channels
 * @pool: an &enum sluice_pool_kind
 */
struct sluice_info_args {
	__aligned_u64 page_size;
	__aligned_u64 total_bytes;
	__aligned_u64 free_bytes;
	__u32 channels;
	__u32 pool;
};

/**
 * struct sluice_counters - what a client, or a whole device, has used
 * @committed_bytes: pages of the pool
 * @peak_bytes: the most committed at once
 * @ioctl_launches: accepted through ioctl
 * @uring_launches: accepted through io_uring
 * @engine_bytes: written by DMA channels, for launches that have ended
 * @cpu_bytes: written by the CPU, likewise
 */
struct sluice_counters {
	__aligned_u64 committed_bytes;
	__aligned_u64 peak_bytes;
	__aligned_u64 ioctl_launches;
	__aligned_u64 uring_launches;
	__aligned_u64 engine_bytes;
	__aligned_u64 cpu_bytes;
};

#define SLUICE_USAGE_RESET_PEAK (1U << 0)

/**
 * struct sluice_usage_args - %SLUICE_IOC_USAGE
 * @flags: %SLUICE_USAGE_RESET_PEAK lowers the client's peak after reading it
 * @pad: zero
 * @counters: out: this client's
 */
struct sluice_usage_args {
	__u32 flags;
	__u32 pad;
	struct sluice_counters counters;
};

/**
 * struct sluice_buffer_args - %SLUICE_IOC_BUFFER_CREATE
 * @size: a multiple of the page size
 * @flags: zero
 * @handle: out
 * @mmap_offset: out: maps the buffer from its start, with MAP_SHARED
 */
struct sluice_buffer_args {
	__aligned_u64 size;
	__u32 flags;
	__u32 handle;
	__aligned_u64 mmap_offset;
};

#define SLUICE_REGISTER_WRITE (1U << 0)

/**
 * struct sluice_register_args - %SLUICE_IOC_BUFFER_REGISTER
 * @address: of the caller's memory, at any alignment
 * @size: in bytes
 * @flags: %SLUICE_REGISTER_WRITE allows launches to write it
 * @handle: out
 */
struct sluice_register_args {
	__aligned_u64 address;
	__aligned_u64 size;
	__u32 flags;
	__u32 handle;
};

/**
 * struct sluice_import_args - %SLUICE_IOC_BUFFER_IMPORT
 * @fd: a dma-buf; or, with @source, an open Sluice device
 * @source: the handle, in @fd, of a buffer that is to lend its pages; 0 for a dma-buf
 * @offset: of the pages to borrow, which must be whole and committed; 0 for a dma-buf
 * @size: likewise; out: the size of the new buffer
 * @flags: %SLUICE_REGISTER_WRITE allows launches to write it
 * @handle: out
 */
struct sluice_import_args {
	__s32 fd;
	__u32 source;
	__aligned_u64 offset;
	__aligned_u64 size;
	__u32 flags;
	__u32 handle;
};

/**
 * struct sluice_range_args - %SLUICE_IOC_BUFFER_COMMIT and %SLUICE_IOC_BUFFER_RELEASE
 * @handle: of the buffer
 * @flags: zero
 * @offset: a multiple of the page size
 * @size: likewise
 */
struct sluice_range_args {
	__u32 handle;
	__u32 flags;
	__aligned_u64 offset;
	__aligned_u64 size;
};

/**
 * struct sluice_context_args - %SLUICE_IOC_CONTEXT_CREATE
 * @descs: points to @nr_descs of &struct sluice_desc
 * @edges: points to @nr_edges of &struct sluice_edge
 * @nr_descs: at least 1
 * @nr_edges: may be 0
 * @flags: zero
 * @handle: out
 * @refusal: out
 */
struct sluice_context_args {
	__aligned_u64 descs;
	__aligned_u64 edges;
	__u32 nr_descs;
	__u32 nr_edges;
	__u32 flags;
	__u32 handle;
	struct sluice_refusal refusal;
};

/**
 * struct sluice_handle_args - the calls that need no more than a handle
 * @handle: in; out for %SLUICE_IOC_QUEUE_CREATE
 * @flags: zero
 */
struct sluice_handle_args {
	__u32 handle;
	__u32 flags;
};

/**
 * struct sluice_eventfd_args - %SLUICE_IOC_QUEUE_EVENTFD
 * @queue: a handle
 * @fd: an eventfd that gains 1 for each launch that ends, or -1 for none
 */
struct sluice_eventfd_args {
	__u32 queue;
	__s32 fd;
};

/**
 * struct sluice_binding - what a slot stands for in one launch
 * @handle: of a buffer
 * @pad: zero
 * @offset: into the buffer
 */
struct sluice_binding {
	__u32 handle;
	__u32 pad;
	__aligned_u64 offset;
};

/* Fail rather than let the CPU move a byte. */
#define SLUICE_LAUNCH_NO_CPU (1U << 0)

/**
 * struct sluice_launch_reply - what the kernel says at once about a launch
 * @ticket: the launch's number on its queue; 0 if it was refused
 * @succeeded: this ticket, if the launch has already ended well; else 0
 * @refusal: why it was refused
 */
struct sluice_launch_reply {
	__aligned_u64 ticket;
	__aligned_u64 succeeded;
	struct sluice_refusal refusal;
};

/**
 * struct sluice_launch_args - %SLUICE_IOC_LAUNCH and %SLUICE_URING_LAUNCH
 * @queue: a handle
 * @context: a handle
 * @flags: %SLUICE_LAUNCH_NO_CPU
 * @timeout_ms: counted from when the launch reaches the head of its queue
 * @first: the first slice to run
 * @count: slices to run; 0 for all from @first on
 * @bindings: points to @nr_bindings of &struct sluice_binding, one for each slot
 * @slicings: points to @nr_slicings of &struct sluice_slicing
 * @nr_bindings: the context's highest slot, plus 1
 * @nr_slicings: the context's highest &sluice_desc.launch_slicing
 * @reply: out
 */
struct sluice_launch_args {
	__u32 queue;
	__u32 context;
	__u32 flags;
	__u32 timeout_ms;
	__aligned_u64 first;
	__aligned_u64 count;
	__aligned_u64 bindings;
	__aligned_u64 slicings;
	__u32 nr_bindings;
	__u32 nr_slicings;
	struct sluice_launch_reply reply;
};

/* Post the CQE as soon as the launch is accepted, as the ioctl returns, and not when it ends. */
#define SLUICE_URING_NO_WAIT (1U << 0)

/**
 * struct sluice_uring_cmd - the payload of IORING_OP_URING_CMD, in the SQE's cmd
 * @args: points to a &struct sluice_launch_args. It and its arrays must last until the CQE.
 * @size: of that structure, which may grow as an ioctl's argument does
 * @flags: %SLUICE_URING_NO_WAIT
 */
struct sluice_uring_cmd {
	__aligned_u64 args;
	__u32 size;
	__u32 flags;
};

/* The low byte of the SQE's cmd_op is the command. */
#define SLUICE_URING_OP_MASK 0xffU
#define SLUICE_URING_LAUNCH 1U

/*
 * The rest of cmd_op is zero, or this check of &sluice_uring_cmd.args. A command whose payload does
 * not match its check fails with ESTALE. docs/abi.md says which kernels can let that happen.
 */
#define SLUICE_URING_CHECK(args) ((__u32)((__u64)(args) >> 3 ^ (__u64)(args) >> 26) << 9 | 0x100)

/**
 * struct sluice_wait_args - %SLUICE_IOC_QUEUE_WAIT, which fails with ETIME at the deadline
 * @queue: a handle
 * @flags: zero
 * @ticket: of the launch to wait for; 0 for the latest
 * @deadline_ns: on CLOCK_MONOTONIC; 0 does not wait, and a negative value waits for ever
 * @result: out. It is forgotten, and reads as zeros, once %SLUICE_QUEUE_DEPTH later launches have
 *          ended. After a failure, that can only happen once the queue has been resumed.
 * @fault: out: the failure that has halted the queue, or zeros
 */
struct sluice_wait_args {
	__u32 queue;
	__u32 flags;
	__aligned_u64 ticket;
	__s64 deadline_ns;
	struct sluice_result result;
	struct sluice_result fault;
};

#define SLUICE_IOC_TYPE 0xbb

#define SLUICE_IOC_INFO _IOR(SLUICE_IOC_TYPE, 0, struct sluice_info_args)
#define SLUICE_IOC_USAGE _IOWR(SLUICE_IOC_TYPE, 1, struct sluice_usage_args)
#define SLUICE_IOC_CLOSE _IOW(SLUICE_IOC_TYPE, 2, struct sluice_handle_args)
#define SLUICE_IOC_BUFFER_CREATE _IOWR(SLUICE_IOC_TYPE, 3, struct sluice_buffer_args)
#define SLUICE_IOC_BUFFER_REGISTER _IOWR(SLUICE_IOC_TYPE, 4, struct sluice_register_args)
#define SLUICE_IOC_BUFFER_COMMIT _IOW(SLUICE_IOC_TYPE, 5, struct sluice_range_args)
#define SLUICE_IOC_BUFFER_RELEASE _IOW(SLUICE_IOC_TYPE, 6, struct sluice_range_args)
#define SLUICE_IOC_CONTEXT_CREATE _IOWR(SLUICE_IOC_TYPE, 7, struct sluice_context_args)
#define SLUICE_IOC_QUEUE_CREATE _IOWR(SLUICE_IOC_TYPE, 8, struct sluice_handle_args)
#define SLUICE_IOC_QUEUE_EVENTFD _IOW(SLUICE_IOC_TYPE, 9, struct sluice_eventfd_args)
#define SLUICE_IOC_QUEUE_WAIT _IOWR(SLUICE_IOC_TYPE, 10, struct sluice_wait_args)
#define SLUICE_IOC_QUEUE_CANCEL _IOW(SLUICE_IOC_TYPE, 11, struct sluice_handle_args)
#define SLUICE_IOC_QUEUE_RESUME _IOW(SLUICE_IOC_TYPE, 12, struct sluice_handle_args)
#define SLUICE_IOC_LAUNCH _IOWR(SLUICE_IOC_TYPE, 13, struct sluice_launch_args)
#define SLUICE_IOC_BUFFER_IMPORT _IOWR(SLUICE_IOC_TYPE, 14, struct sluice_import_args)

#endif
