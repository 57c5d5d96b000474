/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A caching allocator of spans over one sparse range, within a hard limit.
 *
 * Pages are committed on demand and cached after a free. Any page that no live span touches can
 * go back to the device, so the cache never makes an allocation fail. Frees are ordered by
 * stream; in allocating and freeing, a NULL stream means the calling thread's own order.
 * Any thread may call these functions at any time, except on an allocator being destroyed.
 */
#ifndef SLUICE_MEMORY_H
#define SLUICE_MEMORY_H

#include <sluice/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Spans begin at, and take up, a multiple of this many bytes. */
#define SLUICE_SPAN_ALIGN 512

struct sluice_allocator;

/* Where an allocation lies. A plain value: the allocator knows the span by its address alone. */
struct sluice_span {
	void *address;
	uint64_t size; /* as requested */
	struct sluice_buffer *buffer; /* NULL over a custom backing */
	uint64_t offset; /* in @buffer, or in the backing's range */
	struct sluice_allocator *allocator;
};

/*
 * A runtime's own streams and events. It passes its stream handles, cast, wherever this header
 * asks for a stream, and keeps each valid until the spans that were used on it have been freed.
 * All but @wait are called with the allocator locked, and must not call it.
 */
struct sluice_event_ops {
	/* Marks the point after @stream's work so far. *@event is 0 if there is no such work. */
	int (*record)(void *user, void *stream, uint64_t *event);
	bool (*passed)(void *user, void *stream, uint64_t event);
	int (*wait)(void *user, void *stream, uint64_t event);
	/* Optional; called once for each event that is not 0. */
	void (*release)(void *user, uint64_t event);
	void *user;
};

/* Zero is the default for each field, and NULL for them all. */
struct sluice_memory_options {
	/* Lowers the limit. So does $SLUICE_MEMORY_LIMIT; the lower of the two holds. */
	uint64_t limit_bytes;
	/* Larger spans are not cached. Overrides $SLUICE_MEMORY_THRESHOLD. */
	uint64_t threshold_bytes;
	/* Poison freed spans and tell AddressSanitizer. So does SLUICE_MEMORY_DEBUG=1. */
	bool debug;
	/* In place of Sluice's streams. It is copied. */
	const struct sluice_event_ops *events;
};

/* What a freed span is filled with in debug mode. */
#define SLUICE_MEMORY_POISON 0xdb

struct sluice_memory_config {
	uint64_t total_bytes; /* the device's */
	uint64_t free_bytes; /* the device's, when this was resolved */
	uint64_t page_bytes;
	uint64_t limit_bytes; /* on committed pages */
	uint64_t threshold_bytes;
	uint64_t range_bytes; /* of addresses */
	bool debug;
};

/**
 * sluice_memory_resolve() - the configuration that sluice_allocator_create() would use, without
 * taking any device memory. A limit above 95% of the device's total is an error.
 */
int sluice_memory_resolve(struct sluice_device *device, const struct sluice_memory_options *options,
			  struct sluice_memory_config *config);

/**
 * sluice_allocator_create() - make an allocator over a buffer of @device, which must outlive it.
 * Until the first free, spans lie back to back from offset 0.
 */
int sluice_allocator_create(struct sluice_device *device,
			    const struct sluice_memory_options *options,
			    struct sluice_allocator **allocator);

/*
 * A runtime's own memory, which the CPU need not be able to touch. Offsets and sizes are whole
 * pages. The functions are called one at a time, and must not call the allocator.
 */
struct sluice_backing {
	uint64_t page_bytes; /* a power of two, at least SLUICE_SPAN_ALIGN */
	int (*query)(void *user, uint64_t *total_bytes, uint64_t *free_bytes);
	/* Sets addresses aside, from an aligned *@base that is not NULL. */
	int (*reserve)(void *user, uint64_t size, void **base);
	/* Gives back the addresses, and the pages that are still committed. */
	void (*unreserve)(void *user, void *base, uint64_t size);
	/* All or nothing. -ENOMEM makes the allocator release what it can and try again. */
	int (*commit)(void *user, uint64_t offset, uint64_t size);
	/* All or nothing, over any run of committed pages. After a failure they stay cached. */
	int (*release)(void *user, uint64_t offset, uint64_t size);
	/* Optional; sets each of these bytes, which need not be whole pages, in debug mode. */
	void (*fill)(void *user, uint64_t offset, uint64_t size, uint8_t value);
	void *user;
};

/** sluice_allocator_create_custom() - make an allocator over @backing, which is copied. */
int sluice_allocator_create_custom(const struct sluice_backing *backing,
				   const struct sluice_memory_options *options,
				   struct sluice_allocator **allocator);

/**
 * sluice_allocator_destroy() - wait for the streams that use the memory of @allocator, which may
 * be NULL, and give it all back. Spans that were never freed are logged as warnings.
 * Return: their number.
 */
uint64_t sluice_allocator_destroy(struct sluice_allocator *allocator);

/** sluice_allocator_config() - the configuration in force; it lasts as long as @allocator. */
const struct sluice_memory_config *sluice_allocator_config(struct sluice_allocator *allocator);

/**
 * sluice_alloc() - allocate @size bytes, whose contents are undefined.
 * @stream: the span may be one that earlier work on this stream still uses, so only work that is
 *	ordered after that may touch it. With NULL, anyone may at once.
 *
 * Size 0 gives a span with a NULL address, which needs no freeing. At the limit this waits for
 * pending frees and for @stream, whose tasks may free more.
 * Return: -ENOMEM, with the figures in the message, if that and the cache do not make room.
 */
int sluice_alloc(struct sluice_allocator *allocator, uint64_t size, struct sluice_stream *stream,
		 struct sluice_span *span);

/**
 * sluice_free() - free the span at @address, which may be NULL, without waiting.
 *
 * The memory is reused once @stream, the stream that it was allocated on and those that were
 * recorded as using it have finished the work given to them so far. If only one of them has any,
 * that stream may reuse it at once. A task that calls this must itself be done with the span.
 * Only if the host lacks the memory to note all that does it wait for those streams.
 * Return: -EINVAL, changing nothing, if no live span begins at @address.
 */
int sluice_free(struct sluice_allocator *allocator, void *address, struct sluice_stream *stream);

/** sluice_span_find() - the live span that begins at @address, in constant time, or -EINVAL. */
int sluice_span_find(struct sluice_allocator *allocator, const void *address,
		     struct sluice_span *span);

/**
 * sluice_span_use() - record that work on @stream uses @span, at any time before its free.
 * The library does this itself for the work that it launches.
 */
int sluice_span_use(const struct sluice_span *span, struct sluice_stream *stream);

/** sluice_span_of() - all of @buffer as a span of no allocator, for the calls below. */
struct sluice_span sluice_span_of(struct sluice_buffer *buffer);

/**
 * sluice_span_copy() - sluice_stream_copy() between parts of spans. Like the two calls below, it
 * records that @stream uses them, so they may be freed as soon as it returns.
 * Return: -ERANGE if the bytes do not lie in the spans; -EINVAL if @stream is NULL.
 */
int sluice_span_copy(struct sluice_stream *stream, const struct sluice_span *dst,
		     uint64_t dst_offset, const struct sluice_span *src, uint64_t src_offset,
		     uint64_t size);

/** sluice_span_fill() - sluice_stream_fill() on part of a span. */
int sluice_span_fill(struct sluice_stream *stream, const struct sluice_span *dst, uint64_t offset,
		     uint8_t value, uint64_t size);

/**
 * sluice_span_submit() - sluice_stream_submit() with slot i bound to @spans[i]. @launch's bindings
 * give only offsets in those spans, and may be NULL. The context must keep within the spans.
 */
int sluice_span_submit(struct sluice_stream *stream, const struct sluice_launch *launch,
		       const struct sluice_span *spans);

/**
 * sluice_allocator_trim() - wait for pending frees, then give cached pages back to the device
 * until at most @keep_bytes of them are left.
 */
int sluice_allocator_trim(struct sluice_allocator *allocator, uint64_t keep_bytes);

#define SLUICE_MEMORY_HISTOGRAM 48

/* Spans count at their aligned size. */
struct sluice_memory_stats {
	uint64_t live_bytes;
	uint64_t pending_bytes; /* freed, but a stream has yet to pass the free */
	uint64_t cached_bytes; /* committed pages that neither of those touches */
	uint64_t committed_bytes; /* all the pages taken from the device */
	uint64_t stranded_bytes; /* free, in pages that a live or pending span touches */
	uint64_t pinning_bytes; /* live, in those partly used pages */
	uint64_t peak_live_bytes;
	uint64_t peak_committed_bytes;
	uint64_t live_spans;
	uint64_t allocations;
	uint64_t frees;
	uint64_t failures;
	uint64_t commits; /* calls to the device */
	uint64_t releases;
	/* Allocations so far: entry i counts sizes from 512 << i up to, but not, twice that. */
	uint64_t histogram[SLUICE_MEMORY_HISTOGRAM];
};

/** sluice_allocator_stats() - fill in @stats. It takes time in proportion to the spans. */
void sluice_allocator_stats(struct sluice_allocator *allocator, struct sluice_memory_stats *stats);

/**
 * sluice_allocator_check() - verify all of the allocator's records against each other.
 * Return: -EUCLEAN, naming the broken invariant, if the program has overwritten them.
 */
int sluice_allocator_check(struct sluice_allocator *allocator);

/* A window buffer: @slots slices in one span, through which any number of slices pass in turn. */
struct sluice_window {
	struct sluice_span span;
	uint64_t slice_bytes;
	uint64_t stride; /* from slot to slot: @slice_bytes, aligned */
	uint64_t slots;
};

/** sluice_window_alloc() - allocate a window as sluice_alloc() does. Free its span's address. */
int sluice_window_alloc(struct sluice_allocator *allocator, uint64_t slice_bytes, uint64_t slots,
			struct sluice_stream *stream, struct sluice_window *window);

/** sluice_window_offset() - where @slice lies in the window's span: in slot @slice % slots. */
static inline uint64_t sluice_window_offset(const struct sluice_window *window, uint64_t slice)
{
	return slice % window->slots * window->stride;
}

/** sluice_window_slice() - the address of @slice. */
static inline void *sluice_window_slice(const struct sluice_window *window, uint64_t slice)
{
	return (char *)window->span.address + sluice_window_offset(window, slice);
}

#ifdef __cplusplus
}
#endif

#endif
