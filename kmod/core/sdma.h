/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * SDMA logic, compiled into both the module and the library's host device.
 *
 * A context is a checked graph of descriptors. A run is one launch of it, which hands out pieces of
 * slices as they become ready. A queue orders runs and remembers how they ended. Nothing here
 * allocates, locks, touches a buffer or calls back: the caller supplies storage and exclusion.
 */
#ifndef SLUICE_CORE_SDMA_H
#define SLUICE_CORE_SDMA_H

#include <linux/sluice.h>

#include "shim.h"

#define SDMA_NONE 0xffff

/* An "access" numbers one side of one descriptor. */
static inline u32 sdma_read(u32 desc)
{
	return 2 * desc;
}

static inline u32 sdma_write(u32 desc)
{
	return 2 * desc + 1;
}

static inline u32 sdma_desc_of(u32 access)
{
	return access / 2;
}

static inline bool sdma_is_write(u32 access)
{
	return access & 1;
}

/* The bytes from @start to before @end. */
struct sdma_range {
	u64 start, end;
};

/* What a run touches through one slot. */
struct sdma_use {
	struct sdma_range hull; /* its end is 0 if the slot is unused */
	bool written;
};

/* Lists of descriptors: that of descriptor d is item[start[d]] up to item[start[d + 1]]. */
struct sdma_lists {
	u16 *start, *item;
};

struct sdma_context {
	u32 nr_descs, nr_edges, nr_slots, nr_slicings, nr_windowed;
	struct sluice_desc *descs;
	struct sluice_edge *edges;
	struct sdma_lists preds, succs;
	u64 *ancestors; /* a row of bits for each descriptor, if there are edges */
	u16 *peers; /* for each access with a window, the next in a ring of those sharing it */
	u16 *order; /* the descriptors, each after its predecessors */
	bool plain; /* one packed copy from slot 0 to slot 1, of the launch's slicing */

	/* A whole run over separate buffers, if no descriptor takes its slicing from the launch. */
	u64 slices, bytes;
	struct sdma_use uses[SLUICE_MAX_SLOTS];
};

/* The caller sets all but @use. Slots have the same @buffer only if they are in the same one. */
struct sdma_slot {
	void *buffer;
	u64 offset, size;
	bool read_only;
	struct sdma_use use;
};

/* Whole rows of a slice, or part of one row. Offsets count from the start of the buffers. */
struct sdma_piece {
	struct sdma_piece *next; /* of this descriptor's pieces in flight */
	u32 desc;
	u8 value;
	u64 slice;
	void *src_buffer, *dst_buffer; /* a fill has no source */
	u64 src, dst, src_pitch, dst_pitch;
	u64 length, rows;
};

/* A descriptor's progress in one run. */
struct sdma_node {
	u64 slice, row, column; /* where its next piece starts */
	u64 done; /* every slice before this one is complete */
	u64 failed; /* the lowest slice that has failed, or U64_MAX */
	struct sdma_piece *pieces; /* in flight, oldest first */
	u16 satisfied; /* how many predecessors are known to be past @slice */
	u16 next; /* among the candidates */
	bool candidate;
};

struct sdma_run {
	const struct sdma_context *context;
	struct sdma_slot *slots;
	struct sluice_slicing *slicings;
	struct sdma_node *nodes;
	u64 first, end; /* the slices to run */
	u64 bytes; /* to write, or U64_MAX if more */
	u32 in_flight; /* pieces */
	u16 head, tail; /* the candidates: descriptors that may have a piece ready */
	bool stopped;
	bool serial; /* it is not started, and gives its pieces through sdma_run_next() */
	bool exclusive; /* one thread has it, without the queue's lock, so it cannot be cancelled */
	struct sluice_result result;
};

struct sdma_queue {
	u64 submitted, ended; /* tickets */
	struct sluice_result fault; /* what has halted the queue, if its status is not 0 */
	struct sdma_run *runs[SLUICE_QUEUE_DEPTH];
	struct sluice_result results[SLUICE_QUEUE_DEPTH];
};

/* context.c */
int sdma_refuse(struct sluice_refusal *refusal, enum sluice_reason reason, u32 index, u32 other);
int sdma_context_size(size_t nr_descs, size_t nr_edges, size_t *size,
		      struct sluice_refusal *refusal);
void sdma_context_init(struct sdma_context *context, u32 nr_descs, u32 nr_edges, void *storage);
int sdma_context_check(struct sdma_context *context, void *scratch, struct sluice_refusal *refusal);

/* check.c */
size_t sdma_scratch_size(u32 nr_descs);
bool sdma_slicing_complete(struct sluice_slicing *slicing);
int sdma_check_template(struct sdma_context *context, void *scratch,
			struct sluice_refusal *refusal);
int sdma_check_launch(const struct sdma_context *context, const struct sluice_launch_args *args,
		      struct sluice_refusal *refusal);
int sdma_check_bounds(struct sdma_run *run, u64 first, u64 count, struct sluice_refusal *refusal);
bool sdma_may_overlap(const struct sdma_run *run);
int sdma_check_overlap(const struct sdma_run *run, void *scratch, struct sluice_refusal *refusal);
bool sdma_next_reach(const struct sdma_run *run, u32 slot, u32 *access, struct sdma_range *range);
bool sdma_run_touches(const struct sdma_run *run, const void *buffer, u64 start, u64 end);

/* run.c */
void sdma_run_start(struct sdma_run *run);
bool sdma_run_ready(struct sdma_run *run);
u32 sdma_run_take(struct sdma_run *run, struct sdma_piece *pieces, u32 count, u64 bytes);
void sdma_run_move(struct sdma_run *run, struct sdma_piece *from, struct sdma_piece *to);
void sdma_run_finish(struct sdma_run *run, struct sdma_piece *piece, int status);
void sdma_run_stop(struct sdma_run *run, int status);

/* queue.c */
int sdma_queue_push(struct sdma_queue *queue, struct sdma_run *run, struct sluice_refusal *refusal);
void sdma_queue_pop(struct sdma_queue *queue);
void sdma_queue_cancel(struct sdma_queue *queue, u64 first_ticket);
int sdma_queue_resume(struct sdma_queue *queue);
void sdma_queue_result(const struct sdma_queue *queue, u64 ticket, struct sluice_result *result);

/* The run whose turn it is, or NULL. */
static inline struct sdma_run *sdma_queue_head(const struct sdma_queue *queue)
{
	if (queue->ended == queue->submitted)
		return NULL;
	return queue->runs[(queue->ended + 1) % SLUICE_QUEUE_DEPTH];
}

static inline const struct sluice_side *sdma_side(const struct sdma_context *context, u32 access)
{
	const struct sluice_desc *desc = &context->descs[sdma_desc_of(access)];

	return sdma_is_write(access) ? &desc->dst : &desc->src;
}

static inline const struct sluice_slicing *sdma_slicing(const struct sdma_run *run, u32 index)
{
	const struct sluice_desc *desc = &run->context->descs[index];

	return desc->launch_slicing ? &run->slicings[desc->launch_slicing - 1] : &desc->slicing;
}

static inline u64 sdma_pitch(const struct sluice_side *side, const struct sluice_slicing *slicing)
{
	return side->pitch ?: slicing->length;
}

static inline u64 sdma_stride(const struct sluice_side *side, const struct sluice_slicing *slicing)
{
	return side->stride ?: slicing->rows * sdma_pitch(side, slicing);
}

/* How many strides from the side's offset a slice lies. */
static inline u64 sdma_cell(const struct sluice_side *side, u64 slice)
{
	return side->window ? slice % side->window : slice;
}

/* Where a slice starts, in its buffer. */
static inline u64 sdma_locate(const struct sdma_run *run, const struct sluice_side *side,
			      const struct sluice_slicing *slicing, u64 slice)
{
	u64 origin = run->slots[side->slot].offset + side->offset;

	return slice ? origin + sdma_cell(side, slice) * sdma_stride(side, slicing) : origin;
}

/* Make @piece the whole of a slice that the descriptor has. */
static inline void sdma_slice(const struct sdma_run *run, u32 index, u64 slice,
			      struct sdma_piece *piece)
{
	const struct sluice_desc *desc = &run->context->descs[index];
	const struct sluice_slicing *slicing = sdma_slicing(run, index);
	bool last = slice + 1 == slicing->slices;

	piece->desc = index;
	piece->value = desc->value;
	piece->slice = slice;
	piece->src_buffer = desc->op == SLUICE_DESC_COPY ? run->slots[desc->src.slot].buffer : NULL;
	piece->dst_buffer = run->slots[desc->dst.slot].buffer;
	piece->src = sdma_locate(run, &desc->src, slicing, slice);
	piece->dst = sdma_locate(run, &desc->dst, slicing, slice);
	piece->src_pitch = sdma_pitch(&desc->src, slicing);
	piece->dst_pitch = sdma_pitch(&desc->dst, slicing);
	piece->length = last ? slicing->tail : slicing->length;
	piece->rows = last ? slicing->tail_rows : slicing->rows;
}

/* What a row counts as in a turn: a short one takes time all the same. */
static inline u64 sdma_row_cost(u64 length)
{
	return length > 256 ? length : 256;
}

static inline size_t sdma_run_size(const struct sdma_context *context)
{
	return context->nr_slots * sizeof(struct sdma_slot) +
	       context->nr_slicings * sizeof(struct sluice_slicing) +
	       context->nr_descs * sizeof(struct sdma_node);
}

/* The caller then fills in slots[] and slicings[], and has them checked. */
static inline void sdma_run_init(struct sdma_run *run, const struct sdma_context *context,
				 void *storage)
{
	run->context = context;
	run->slots = storage;
	run->slicings = (void *)(run->slots + context->nr_slots);
	run->nodes = (void *)(run->slicings + context->nr_slicings);
	run->in_flight = 0;
	run->stopped = false;
	run->serial = true;
	run->exclusive = false;
	run->result = (struct sluice_result){};
}

/* Whether a checked run is too short to be worth sharing out: it writes at most @bytes. */
static inline bool sdma_run_is_brief(const struct sdma_run *run, u64 bytes)
{
	return run->bytes <= bytes && (run->end - run->first) * run->context->nr_descs <= 1 << 16;
}

/* How far a serial run has got. It starts as zeros. */
struct sdma_cursor {
	u64 slices;
	u32 descs;
};

/* The next slice of a serial run. Each must be done before the next, so nothing ever waits. */
static inline bool sdma_run_next(const struct sdma_run *run, struct sdma_cursor *cursor,
				 struct sdma_piece *piece)
{
	while (run->first + cursor->slices < run->end) {
		u32 desc = run->context->order[cursor->descs];
		u64 slice = run->first + cursor->slices;

		if (++cursor->descs == run->context->nr_descs) {
			cursor->descs = 0;
			cursor->slices++;
		}
		if (slice < sdma_slicing(run, desc)->slices) {
			sdma_slice(run, desc, slice, piece);
			return true;
		}
	}
	return false;
}

/* The 64-bit words in a row of ancestors. */
static inline u32 sdma_row_words(u32 nr_descs)
{
	return DIV_ROUND_UP(nr_descs, 64);
}

#endif
