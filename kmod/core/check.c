// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Which bytes a run touches, and whether it may. No check takes longer with more slices.
 *
 * A run is accepted only if every order that run.c allows gives the same bytes. So where two
 * accesses overlap and one writes, they must either interleave without meeting, or be ordered by
 * edges and meet only within a slice. The test errs on the side of refusing.
 */
#include "sdma.h"

/* The most overlapping pairs that one check examines. */
#define MAX_PAIRS (1 << 18)

/* The shape of one access. A cell is the place of a slice: a stride of a tensor or a window. */
struct geometry {
	u32 access;
	const struct sluice_side *side;
	u64 origin; /* of cell 0, in the buffer */
	u64 stride, pitch, length, rows;
	u64 extent; /* of a whole slice */
	u64 end; /* after the last slice of the run that this descriptor has */
};

/* An access, for sorting by buffer and start. */
struct entry {
	struct sdma_range range;
	u32 buffer; /* the lowest slot that is bound to it */
	u32 access;
};

struct template_scratch {
	struct sdma_slot slots[SLUICE_MAX_SLOTS];
	struct entry entries[];
};

size_t sdma_scratch_size(u32 nr_descs)
{
	return sizeof(struct template_scratch) + 2 * nr_descs * sizeof(struct entry);
}

/* Put the defaults in; false if the slicing is not valid. */
bool sdma_slicing_complete(struct sluice_slicing *slicing)
{
	slicing->rows = slicing->rows ?: 1;
	slicing->tail = slicing->tail ?: slicing->length;
	slicing->tail_rows = slicing->tail_rows ?: slicing->rows;
	if (!slicing->length)
		slicing->slices = 0;
	return slicing->slices <= SLUICE_MAX_SLICES && slicing->tail <= slicing->length &&
	       slicing->tail_rows <= slicing->rows;
}

/* a * b + c, or U64_MAX if that is too large; no buffer reaches so far. */
static inline u64 saturating(u64 a, u64 b, u64 c)
{
	u64 result;

	if (check_mul_overflow(a, b, &result) || check_add_overflow(result, c, &result))
		return U64_MAX;
	return result;
}

/* The hull of an access, in its buffer; false if the access does not happen in this run. */
static inline bool reach(const struct sdma_run *run, u32 access, struct sdma_range *range)
{
	const struct sluice_slicing *slicing = sdma_slicing(run, sdma_desc_of(access));
	const struct sluice_side *side = sdma_side(run->context, access);
	u64 end = min(run->end, slicing->slices);
	u64 origin, pitch, stride, extent, first, last;

	if (end <= run->first || (!sdma_is_write(access) &&
				  run->context->descs[sdma_desc_of(access)].op == SLUICE_DESC_FILL))
		return false;
	origin = saturating(1, run->slots[side->slot].offset, side->offset);
	if (slicing->slices == 1 && slicing->rows == 1) {
		*range = (struct sdma_range){ origin, saturating(1, origin, slicing->tail) };
		return true;
	}

	pitch = sdma_pitch(side, slicing);
	stride = side->stride ?: saturating(slicing->rows, pitch, 0);
	extent = saturating(slicing->rows - 1, pitch, slicing->length);
	first = sdma_cell(side, run->first);
	last = first + (end - run->first - 1);
	if (side->window && last >= side->window) {
		first = 0;
		last = side->window - 1;
	} else if (end == slicing->slices) {
		/* The tail is shorter, so the slice before it may reach further. */
		u64 tail = saturating(slicing->tail_rows - 1, pitch, slicing->tail);

		if (last > first && extent - tail > stride)
			last--;
		else
			extent = tail;
	}
	range->start = saturating(first, stride, origin);
	range->end = saturating(1, saturating(last, stride, origin), extent);
	return true;
}

static inline bool ranges_meet(const struct sdma_range *a, const struct sdma_range *b)
{
	return a->start < b->end && b->start < a->end;
}

/* Find the first access through @slot from *@access on, and its hull. */
bool sdma_next_reach(const struct sdma_run *run, u32 slot, u32 *access, struct sdma_range *range)
{
	for (; *access < 2 * run->context->nr_descs; ++*access)
		if (sdma_side(run->context, *access)->slot == slot && reach(run, *access, range))
			return true;
	return false;
}

/* Whether the hull of any access meets a range of @buffer. */
bool sdma_run_touches(const struct sdma_run *run, const void *buffer, u64 start, u64 end)
{
	struct sdma_range range = { start, end }, hull;

	for (u32 i = 0; i < run->context->nr_slots; i++) {
		if (run->slots[i].buffer != buffer || !ranges_meet(&run->slots[i].use.hull, &range))
			continue;
		for (u32 access = 0; sdma_next_reach(run, i, &access, &hull); access++)
			if (ranges_meet(&hull, &range))
				return true;
	}
	return false;
}

static u64 total_slices(const struct sdma_run *run)
{
	u64 slices = 0;

	for (u32 d = 0; d < run->context->nr_descs; d++)
		slices = max(slices, sdma_slicing(run, d)->slices);
	return slices;
}

static u64 add_bytes(const struct sdma_run *run, const struct sluice_slicing *slicing, u64 bytes)
{
	u64 end = min(run->end, slicing->slices);

	if (end == slicing->slices) {
		bytes = saturating(slicing->tail_rows, slicing->tail, bytes);
		end--;
	}
	return saturating(end - run->first, saturating(slicing->rows, slicing->length, 0), bytes);
}

/* Find what the run does through each slot, and how much it writes. */
static int measure(struct sdma_run *run, struct sluice_refusal *refusal)
{
	const struct sdma_context *context = run->context;

	run->bytes = 0;
	for (u32 i = 0; i < context->nr_slots; i++)
		run->slots[i].use = (struct sdma_use){ .hull = { U64_MAX, 0 } };
	for (u32 access = 0; access < 2 * context->nr_descs; access++) {
		u32 slot = sdma_side(context, access)->slot, desc = sdma_desc_of(access);
		struct sdma_use *use = &run->slots[slot].use;
		struct sdma_range range;

		if (!reach(run, access, &range))
			continue;
		if (range.end > SLUICE_MAX_BUFFER_SIZE)
			return sdma_refuse(refusal, SLUICE_REASON_OVERFLOW, desc, slot);
		use->hull.start = min(use->hull.start, range.start);
		use->hull.end = max(use->hull.end, range.end);
		if (sdma_is_write(access)) {
			use->written = true;
			run->bytes = add_bytes(run, sdma_slicing(run, desc), run->bytes);
		}
	}
	return 0;
}

/* Whether the checks made when the context was created cover the accesses within each slot. */
static bool is_template(const struct sdma_run *run)
{
	return !run->context->nr_slicings && !run->first && run->end == run->context->slices;
}

/* What can be said of a launch before its arrays are read. */
int sdma_check_launch(const struct sdma_context *context, const struct sluice_launch_args *args,
		      struct sluice_refusal *refusal)
{
	if (args->flags & ~SLUICE_LAUNCH_NO_CPU)
		return sdma_refuse(refusal, SLUICE_REASON_RESERVED, 0, 0);
	if (args->timeout_ms > SLUICE_MAX_TIMEOUT_MS)
		return sdma_refuse(refusal, SLUICE_REASON_LIMIT, 0, 0);
	if (args->nr_bindings != context->nr_slots || args->nr_slicings != context->nr_slicings)
		return sdma_refuse(refusal, SLUICE_REASON_BINDINGS, context->nr_slots,
				   context->nr_slicings);
	return 0;
}

static int choose_slices(struct sdma_run *run, u64 first, u64 count, struct sluice_refusal *refusal)
{
	const struct sdma_context *context = run->context;
	u64 slices = context->slices;

	if (context->nr_slicings) {
		for (u32 d = 0; d < context->nr_descs; d++) {
			u32 n = context->descs[d].launch_slicing;

			if (n && !sdma_slicing_complete(&run->slicings[n - 1]))
				return sdma_refuse(refusal, SLUICE_REASON_SLICING, d, 0);
		}
		slices = total_slices(run);
	}
	if (first > slices || count > slices - first)
		return sdma_refuse(refusal, SLUICE_REASON_SLICES, 0, 0);
	run->first = first;
	run->end = count ? first + count : slices;
	return 0;
}

/* The commonest run, one row from slot 0 to slot 1, in few steps. False if this is not it. */
static bool measure_plain(struct sdma_run *run, u64 first, u64 count)
{
	struct sdma_slot *src = &run->slots[0], *dst = &run->slots[1];
	struct sluice_slicing *slicing = run->slicings;
	u64 length = slicing->length;

	if (slicing->slices != 1 || !length ||
	    (slicing->tail | slicing->rows | slicing->tail_rows | first | count) ||
	    (length | src->offset | dst->offset) >= SLUICE_MAX_BUFFER_SIZE / 2)
		return false;
	*slicing = (struct sluice_slicing){ 1, length, length, 1, 1 };
	src->use = (struct sdma_use){ { src->offset, src->offset + length }, false };
	dst->use = (struct sdma_use){ { dst->offset, dst->offset + length }, true };
	run->first = 0;
	run->end = 1;
	run->bytes = length;
	return true;
}

static void measure_template(struct sdma_run *run)
{
	run->bytes = run->context->bytes;
	for (u32 i = 0; i < run->context->nr_slots; i++) {
		struct sdma_slot *slot = &run->slots[i];

		slot->use = run->context->uses[i];
		if (!slot->use.hull.end)
			continue;
		slot->use.hull.start += slot->offset;
		slot->use.hull.end = saturating(1, slot->use.hull.end, slot->offset);
	}
}

static int measure_launch(struct sdma_run *run, u64 first, u64 count,
			  struct sluice_refusal *refusal)
{
	int err;

	if (run->context->plain && measure_plain(run, first, count))
		return 0;
	err = choose_slices(run, first, count, refusal);
	if (err)
		return err;
	if (!is_template(run))
		return measure(run, refusal);
	measure_template(run);
	return 0;
}

/* Once the slots and slicings are filled in: is every access inside a buffer that allows it? */
int sdma_check_bounds(struct sdma_run *run, u64 first, u64 count, struct sluice_refusal *refusal)
{
	int err = measure_launch(run, first, count, refusal);

	if (err)
		return err;
	for (u32 i = 0; i < run->context->nr_slots; i++) {
		const struct sdma_slot *slot = &run->slots[i];

		if (slot->use.hull.end > slot->size)
			return sdma_refuse(refusal, SLUICE_REASON_BOUNDS, i, 0);
		if (slot->use.written && slot->read_only)
			return sdma_refuse(refusal, SLUICE_REASON_READ_ONLY, i, 0);
	}
	return 0;
}

/* From here on, measure() has passed: whatever the run really touches lies below 2^44. */
static void get_geometry(const struct sdma_run *run, u32 access, struct geometry *g)
{
	const struct sluice_slicing *slicing = sdma_slicing(run, sdma_desc_of(access));

	g->access = access;
	g->side = sdma_side(run->context, access);
	g->origin = run->slots[g->side->slot].offset + g->side->offset;
	g->pitch = sdma_pitch(g->side, slicing);
	g->stride = g->side->stride ?: saturating(slicing->rows, g->pitch, 0);
	g->end = min(run->end, slicing->slices);
	g->length = run->first + 1 == slicing->slices ? slicing->tail : slicing->length;
	g->rows = run->first + 1 == slicing->slices ? slicing->tail_rows : slicing->rows;
	g->extent = (g->rows - 1) * g->pitch + g->length;
}

/*
 * For accesses with one stride and window: do they meet, if at all, only in the same cell? They do
 * if both together fit in a stride; or if cells are blocks of columns, and all fit in a pitch.
 *
 *   |aaa bbb   |aaa bbb   |          row 0:  |aa bb |aa bb |aa bb |      |
 *   <-extent>                        row 1:  |aa bb |aa bb |aa bb |      |
 *   <-stride-->                              <width>
 *                                            <-----------pitch----------->
 */
static bool cells_apart(const struct geometry *a, const struct geometry *b)
{
	u64 origin = min(a->origin, b->origin), cells = max(a->end, b->end);
	u64 extent = max(a->origin + a->extent, b->origin + b->extent) - origin;
	u64 width = max(a->origin + a->length, b->origin + b->length) - origin;

	if (a->side->window && cells > a->side->window)
		cells = a->side->window;
	if (cells == 1 || extent <= a->stride)
		return true;
	return a->pitch == b->pitch && width <= a->stride &&
	       saturating(cells - 1, a->stride, width) <= a->pitch;
}

static bool writes_itself(const struct sdma_run *run, u32 access)
{
	struct geometry g;

	get_geometry(run, access, &g);
	return (g.rows > 1 && g.pitch < g.length) ||
	       (g.end > run->first + 1 && !cells_apart(&g, &g));
}

static u64 gcd64(u64 a, u64 b)
{
	while (b) {
		u64 rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

/* The rows of an access all start a multiple of this apart; 0 if it has just one. */
static u64 period(const struct sdma_run *run, const struct geometry *g)
{
	bool moves = g->end > run->first + 1 && g->side->window != 1;

	return gcd64(moves ? g->stride : 0, g->rows > 1 ? g->pitch : 0);
}

static bool precedes(const struct sdma_context *context, u32 access, u32 later)
{
	u32 a = sdma_desc_of(access), b = sdma_desc_of(later);

	return context->nr_edges &&
	       context->ancestors[b * sdma_row_words(context->nr_descs) + a / 64] >> (a % 64) & 1;
}

/*
 * Does @b always come after @a where they meet? An edge orders only slices of the same number, and
 * a window only those of the same cell, so slice i of one must meet no other cell of the other.
 *
 *   a:  | 0 | 1 | 2 |          a:  | 0 | 1 | 2 |
 *   b:  | 0 | 1 | 2 |  yes     b:    | 0 | 1 | 2 |  no: b's 0 does not wait for a's 1
 */
static bool ordered(const struct sdma_run *run, const struct geometry *a, const struct geometry *b)
{
	u32 window = a->side->window;

	if (!precedes(run->context, a->access, b->access))
		return false;
	if (a->end == run->first + 1)
		return true;
	if (window != b->side->window || (window != 1 && a->stride != b->stride))
		return false;
	/* Only accesses through one slot wait for each other when a window wraps. */
	if (window && a->side->slot != b->side->slot && run->end - run->first > window)
		return false;
	return cells_apart(a, b);
}

/*
 * Their hulls overlap, @first starts no later, and at least one of them writes. If all rows of both
 * start whole steps apart, and b's fit between a's, they never meet.
 *
 *   |aaa   bbbb  |aaa   bbbb  |
 *   <phase>
 *   <----step---->
 */
static bool conflict(const struct sdma_run *run, const struct entry *first,
		     const struct entry *second)
{
	struct geometry a, b;
	u64 step;

	get_geometry(run, first->access, &a);
	get_geometry(run, second->access, &b);
	step = gcd64(period(run, &a), period(run, &b));
	if (step) {
		u64 phase = (second->range.start - first->range.start) % step;

		if (phase >= a.length && step - phase >= b.length)
			return false;
	}
	return !ordered(run, &a, &b) && !ordered(run, &b, &a);
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->buffer != b->buffer)
		return a->buffer < b->buffer ? -1 : 1;
	if (a->range.start != b->range.start)
		return a->range.start < b->range.start ? -1 : 1;
	return (int)a->access - (int)b->access;
}

struct list {
	struct entry *entries;
	u32 count;
};

/* Check each of @from against those of @to that sort after it and start inside it. */
static int sweep(const struct sdma_run *run, const struct list *from, const struct list *to,
		 u32 *pairs, struct sluice_refusal *refusal)
{
	const struct entry *after = to->entries, *end = to->entries + to->count;

	for (const struct entry *a = from->entries; a < from->entries + from->count; a++) {
		while (after < end && compare_entries(after, a) <= 0)
			after++;
		for (const struct entry *b = after; b < end; b++) {
			if (b->buffer != a->buffer || b->range.start >= a->range.end)
				break;
			if (++*pairs > MAX_PAIRS)
				return sdma_refuse(refusal, SLUICE_REASON_INTRICATE, 0, 0);
			if (conflict(run, a, b))
				return sdma_refuse(refusal, SLUICE_REASON_OVERLAP,
						   sdma_desc_of(a->access),
						   sdma_desc_of(b->access));
			if (*pairs % 256 == 0)
				sdma_relax();
		}
	}
	return 0;
}

/* @scratch has sdma_scratch_size() bytes. */
int sdma_check_overlap(const struct sdma_run *run, void *scratch, struct sluice_refusal *refusal)
{
	const struct sdma_context *context = run->context;
	struct list reads = { scratch }, writes = { reads.entries + context->nr_descs };
	u8 buffers[SLUICE_MAX_SLOTS];
	u64 written = 0;
	u32 pairs = 0;
	int err;

	for (u32 i = 0; i < context->nr_slots; i++) {
		buffers[i] = 0;
		while (run->slots[buffers[i]].buffer != run->slots[i].buffer)
			buffers[i]++;
		written |= (u64)run->slots[i].use.written << buffers[i];
	}
	for (u32 access = 0; access < 2 * context->nr_descs; access++) {
		struct list *list = sdma_is_write(access) ? &writes : &reads;
		struct entry *entry = &list->entries[list->count];

		entry->buffer = buffers[sdma_side(context, access)->slot];
		entry->access = access;
		if (!(written >> entry->buffer & 1) || !reach(run, access, &entry->range))
			continue;
		if (sdma_is_write(access) && writes_itself(run, access))
			return sdma_refuse(refusal, SLUICE_REASON_OVERLAP, sdma_desc_of(access),
					   sdma_desc_of(access));
		list->count++;
	}
	sdma_sort(reads.entries, reads.count, compare_entries);
	sdma_sort(writes.entries, writes.count, compare_entries);
	err = sweep(run, &writes, &writes, &pairs, refusal) ?:
		      sweep(run, &writes, &reads, &pairs, refusal);
	return err ?: sweep(run, &reads, &writes, &pairs, refusal);
}

/* False if sdma_check_overlap() is sure to pass, as it is for most launches. */
bool sdma_may_overlap(const struct sdma_run *run)
{
	const struct sdma_context *context = run->context;
	const struct sdma_slot *end = run->slots + context->nr_slots;
	const struct sluice_desc *desc = context->descs;

	if (context->plain && run->slots[0].buffer != run->slots[1].buffer)
		return false;
	for (const struct sdma_slot *a = run->slots; a < end; a++)
		for (const struct sdma_slot *b = a + 1; b < end; b++)
			if (a->buffer == b->buffer && (a->use.written || b->use.written) &&
			    ranges_meet(&a->use.hull, &b->use.hull))
				return true;
	if (is_template(run))
		return false;
	/* One descriptor between two slots, whose destination is packed. */
	return context->nr_descs > 1 || desc->dst.stride || desc->dst.pitch ||
	       (desc->op == SLUICE_DESC_COPY && desc->src.slot == desc->dst.slot);
}

/* Check a whole run as if each slot were a buffer of its own, and keep the outcome. */
int sdma_check_template(struct sdma_context *context, void *scratch, struct sluice_refusal *refusal)
{
	struct template_scratch *space = scratch;
	struct sdma_run run = { .context = context, .slots = space->slots };
	int err;

	for (u32 i = 0; i < context->nr_slots; i++)
		run.slots[i] = (struct sdma_slot){ .buffer = &run.slots[i] };
	run.end = total_slices(&run);
	err = measure(&run, refusal) ?: sdma_check_overlap(&run, space->entries, refusal);
	if (err)
		return err;
	context->slices = run.end;
	context->bytes = run.bytes;
	for (u32 i = 0; i < context->nr_slots; i++)
		context->uses[i] = run.slots[i].use;
	return 0;
}
