// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Handing out the pieces of a run in an order that its edges and windows allow.
 *
 * Each descriptor starts its slices in order; they may finish in any. One with fewer slices than
 * the run passes through the rest as empty ones, so that order still flows through it.
 * The run has ended when sdma_run_ready() is false and no piece is in flight.
 */
#include "sdma.h"

void sdma_run_start(struct sdma_run *run)
{
	u32 nr_descs = run->context->nr_descs;

	for (u32 d = 0; d < nr_descs; d++)
		run->nodes[d] = (struct sdma_node){
			.slice = run->first,
			.done = run->first,
			.failed = U64_MAX,
			.next = d + 1,
			.candidate = true,
		};
	run->serial = false;
	run->head = 0;
	run->tail = nr_descs - 1;
	run->nodes[run->tail].next = SDMA_NONE;
}

static void push(struct sdma_run *run, u32 desc)
{
	struct sdma_node *node = &run->nodes[desc];

	if (node->candidate)
		return;
	node->candidate = true;
	node->next = SDMA_NONE;
	if (run->head == SDMA_NONE)
		run->head = desc;
	else
		run->nodes[run->tail].next = desc;
	run->tail = desc;
}

static void pop(struct sdma_run *run)
{
	struct sdma_node *node = &run->nodes[run->head];

	node->candidate = false;
	run->head = node->next;
}

static void wake_window(struct sdma_run *run, u32 access)
{
	u32 peer = access;

	if (!sdma_side(run->context, access)->window)
		return;
	do {
		push(run, sdma_desc_of(peer));
		peer = run->context->peers[peer];
	} while (peer != access);
}

/* Note how far a descriptor is complete, and look again at whoever may wait for it. */
static void advance(struct sdma_run *run, u32 desc)
{
	const struct sdma_lists *succs = &run->context->succs;
	struct sdma_node *node = &run->nodes[desc];
	u64 done = node->pieces ? node->pieces->slice : node->slice;

	done = min(done, node->failed);
	if (done == node->done)
		return;
	node->done = done;
	for (u32 i = succs->start[desc]; i < succs->start[desc + 1]; i++)
		push(run, succs->item[i]);
	if (run->context->nr_windowed) {
		wake_window(run, sdma_read(desc));
		wake_window(run, sdma_write(desc));
	}
}

/* Resumes where it last stopped, so a slice costs one pass over the predecessors in all. */
static bool preds_done(struct sdma_run *run, u32 desc)
{
	const struct sdma_lists *preds = &run->context->preds;
	struct sdma_node *node = &run->nodes[desc];

	for (u32 i = preds->start[desc] + node->satisfied; i < preds->start[desc + 1]; i++) {
		if (run->nodes[preds->item[i]].done <= node->slice)
			return false;
		node->satisfied++;
	}
	return true;
}

/* Whether the slice that last had this cell of the window is done with it. */
static bool cell_free(const struct sdma_run *run, u32 access)
{
	u32 window = sdma_side(run->context, access)->window, peer = access;
	u64 slice = run->nodes[sdma_desc_of(access)].slice;

	if (!window)
		return true;
	do {
		if ((sdma_is_write(access) || sdma_is_write(peer)) &&
		    run->nodes[sdma_desc_of(peer)].done + window <= slice)
			return false;
		peer = run->context->peers[peer];
	} while (peer != access);
	return true;
}

/* A descriptor with no slices of its own left keeps up with its predecessors. */
static void pass_through(struct sdma_run *run, u32 desc)
{
	const struct sdma_lists *preds = &run->context->preds;
	struct sdma_node *node = &run->nodes[desc];

	node->slice = run->end;
	for (u32 i = preds->start[desc]; i < preds->start[desc + 1]; i++)
		node->slice = min(node->slice, run->nodes[preds->item[i]].done);
	node->satisfied = 0;
	advance(run, desc);
}

/* Whether sdma_run_take() would give a piece. */
bool sdma_run_ready(struct sdma_run *run)
{
	while (!run->stopped && run->head != SDMA_NONE) {
		u32 desc = run->head;
		const struct sdma_node *node = &run->nodes[desc];
		bool free = node->slice < run->end && node->failed == U64_MAX &&
			    preds_done(run, desc);
		bool empty = node->slice >= sdma_slicing(run, desc)->slices;

		if (free && !empty &&
		    (!run->context->nr_windowed ||
		     (cell_free(run, sdma_read(desc)) && cell_free(run, sdma_write(desc)))))
			return true;
		pop(run);
		if (free && empty)
			pass_through(run, desc);
	}
	return false;
}

/* What points to @piece among those in flight; for NULL, the end of the list. */
static struct sdma_piece **link_in(struct sdma_node *node, const struct sdma_piece *piece)
{
	struct sdma_piece **link = &node->pieces;

	while (*link != piece)
		link = &(*link)->next;
	return link;
}

/* Cut at most @bytes from the first candidate, which then goes to the back. */
static void take_piece(struct sdma_run *run, struct sdma_piece *piece, u64 bytes)
{
	u32 index = run->head;
	struct sdma_node *node = &run->nodes[index];
	u64 length, rows;

	sdma_slice(run, index, node->slice, piece);
	length = piece->length;
	rows = piece->rows;
	piece->next = NULL;
	piece->src += node->row * piece->src_pitch + node->column;
	piece->dst += node->row * piece->dst_pitch + node->column;
	piece->length = min(length - node->column, bytes);
	piece->rows = min(rows - node->row, bytes / sdma_row_cost(length)) ?: 1;
	if (node->column)
		piece->rows = 1;
	*link_in(node, NULL) = piece;
	run->in_flight++;

	node->column += piece->length;
	if (node->column == length) {
		node->column = 0;
		node->row += piece->rows;
	}
	if (node->row == rows) {
		node->row = 0;
		node->slice++;
		node->satisfied = 0;
	}
	pop(run);
	if (node->slice < run->end)
		push(run, index);
}

/*
 * Take up to @count ready pieces of at most @bytes each, and stop once they add up to @bytes.
 * Each stays where it is until it has been given to sdma_run_move() or sdma_run_finish().
 */
u32 sdma_run_take(struct sdma_run *run, struct sdma_piece *pieces, u32 count, u64 bytes)
{
	u64 total = 0;
	u32 taken;

	for (taken = 0; taken < count && total < bytes && sdma_run_ready(run); taken++) {
		take_piece(run, &pieces[taken], bytes);
		total += sdma_row_cost(pieces[taken].length) * pieces[taken].rows;
	}
	return taken;
}

/* Keep a piece that is in flight somewhere else. */
void sdma_run_move(struct sdma_run *run, struct sdma_piece *from, struct sdma_piece *to)
{
	*to = *from;
	*link_in(&run->nodes[from->desc], from) = to;
}

static void blame(struct sdma_run *run, int status, u32 desc, u64 slice)
{
	if (run->result.status)
		return;
	run->result.status = status;
	run->result.desc = desc;
	run->result.slice = slice;
}

/* A failure ends its descriptor, and whatever waits for that slice; the others go on. */
void sdma_run_finish(struct sdma_run *run, struct sdma_piece *piece, int status)
{
	struct sdma_node *node = &run->nodes[piece->desc];

	*link_in(node, piece) = piece->next;
	run->in_flight--;
	if (status) {
		node->failed = min(node->failed, piece->slice);
		blame(run, status, piece->desc, piece->slice);
	}
	advance(run, piece->desc);
}

/* Hand out no more pieces, and blame the descriptor that is furthest behind. */
void sdma_run_stop(struct sdma_run *run, int status)
{
	const struct sdma_node *nodes = run->nodes;
	u32 worst = 0;

	if (run->stopped)
		return;
	for (u32 d = 1; run->in_flight && d < run->context->nr_descs; d++)
		if (nodes[d].pieces && (!nodes[worst].pieces || nodes[d].done < nodes[worst].done))
			worst = d;
	run->stopped = true;
	blame(run, status, worst, run->serial ? run->first : nodes[worst].done);
}
