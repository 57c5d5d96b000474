// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Nearest, the Resize that blends nothing, on all axes in one pass. Input 1 + a, if given, has for
 * each index of the output's axis a the index of the input's that it copies, as i32.
 */
#include "kernels/simd/index.h"
#include "kernels/simd/permute.h"
#include "tensor/order.h"

#define SHUFFLED (2 * LANES)
/* Bounds the scratch memory. */
#define LONGEST_SHUFFLED 8192

static int nearest_infer(struct sluice_node *node)
{
	const struct sluice_shape *x = &node->in->shape;

	for (int a = 0; a < node->n_inputs - 1; a++) {
		const struct sluice_view *table = &node->in[1 + a];

		if (!sluice_node_has(node, 1 + a))
			continue;
		if (a >= x->rank || !x->dim[a] || table->dtype != SLUICE_I32 ||
		    table->shape.rank != 1)
			return sluice_fail(-EINVAL, "the indices do not suit input %s",
					   sluice_shape_text(x).s);
		node->out->shape.dim[a] = table->shape.dim[0];
	}
	return 0;
}

static int nearest_layout(const struct sluice_node *node, struct sluice_layout *in,
			  struct sluice_layout *out)
{
	in->kind = out->kind = SLUICE_LAYOUT_STRIDED;
	return 0;
}

static void nearest_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			   struct sluice_region *in, struct sluice_region *out)
{
	for (int a = 0; a < node->n_inputs - 1; a++) {
		if (!sluice_node_has(node, 1 + a))
			continue;
		in[0].reach[a].extent = 0;
		in[1 + a].reach[0] = sluice_follow(a);
	}
	cuts->least = 4096;
}

/* SHUFFLED of a row's outputs: each vector is some lanes of the one that starts @x bytes in. */
struct shuffle {
	vi lanes[2];
	int64_t x[2];
};

static int nearest_tile(const struct sluice_node *node, const struct sluice_view *in,
			const struct sluice_view *out, const struct sluice_platform *platform,
			struct sluice_tiling *tiling)
{
	int64_t longest = 0;

	for (int a = 0; a < out->shape.rank; a++)
		longest = max(longest, out->shape.dim[a]);
	tiling->scratch_bytes =
		DIV_ROUND_UP(min(longest, LONGEST_SHUFFLED), SHUFFLED) * sizeof(struct shuffle);
	return 0;
}

/* An axis of the box. Steps are in bytes. */
struct level {
	/* NULL if the axis is not resized. */
	const int32_t *index;
	int64_t count, last, x_step, y_step;
	/* The output's elements at one index fill y_step, and have no gaps. */
	bool is_solid;
};

/* Level 0 is innermost. Its items take in the axes within it that are plain copies. */
struct walk {
	struct level level[SLUICE_MAX_RANK];
	int64_t item_bytes;
	/* If given, they make a row of level 0. The last may overlap the one before. */
	const struct shuffle *shuffles;
};

/* A model could name this operator, with any indices. */
static always_inline int64_t source(const struct level *l, int64_t j)
{
	return l->index ? min((int64_t)(uint32_t)l->index[j], l->last) : j;
}

/* Fills @list, if each vector of outputs comes from one vector of inputs. */
static bool list_shuffles(struct shuffle *list, const struct level *l, int64_t item_bytes)
{
	if (!l->index || item_bytes != 4 || l->x_step != 4 || l->y_step != 4 ||
	    l->last + 1 < LANES || l->count < SHUFFLED || l->count > LONGEST_SHUFFLED)
		return false;
	for (int64_t next = 0; next < l->count; next += SHUFFLED, list++) {
		for (int64_t i = 0, j = min(next, l->count - SHUFFLED); i < 2; i++, j += LANES) {
			int64_t first = min(source(l, j), l->last + 1 - LANES);
			vu lanes = (vu)vf_load(l->index + j) - (uint32_t)first;

			if (vi_bits(lanes >= LANES))
				return false;
			list->lanes[i] = (vi)lanes;
			list->x[i] = 4 * first;
		}
	}
	return true;
}

/* Writes the row @copies times, @pitch apart. */
static always_inline void shuffle_row(const struct walk *w, char *y, const char *x, int copies,
				      int64_t pitch)
{
	const struct shuffle *s = w->shuffles;

	for (int64_t next = 0, count = w->level->count; next < count; next += SHUFFLED, s++) {
		vf left = vf_permute(vf_load(x + s->x[0]), s->lanes[0]);
		vf right = vf_permute(vf_load(x + s->x[1]), s->lanes[1]);
		char *to = y + 4 * min(next, count - SHUFFLED);

		for (int i = 0; i < copies; i++, to += pitch) {
			vf_store(to, left);
			vf_store(to + VECTOR_BYTES, right);
		}
	}
}

/* Level 1, by pairs of equal rows where it has them. */
static void shuffle_rows(const struct walk *w, const struct level l, char *y, const char *x)
{
	for (int64_t j = 0; j < l.count; j++) {
		int64_t row = source(&l, j);

		if (j + 1 < l.count && source(&l, j + 1) == row)
			shuffle_row(w, y + j++ * l.y_step, x + row * l.x_step, 2, l.y_step);
		else
			shuffle_row(w, y + j * l.y_step, x + row * l.x_step, 1, 0);
	}
}

static void take_row(const struct level l, char *y, char *x, int64_t item_bytes)
{
	int64_t offset[INDEX_BATCH];

	for (int64_t j = 0; j < l.count; j += INDEX_BATCH) {
		int64_t count = min(l.count - j, INDEX_BATCH);

		for (int64_t i = 0; i < count; i++)
			offset[i] = source(&l, j + i) * l.x_step;
		items_take(&(struct items){ x, offset, y + j * l.y_step, l.y_step, item_bytes,
					    count });
	}
}

static void copy_level(const struct walk *w, const struct level *l, char *y, char *x)
{
	if (l == &w->level[1] && w->shuffles) {
		shuffle_rows(w, *l, y, x);
		return;
	}
	if (l == w->level) {
		take_row(*l, y, x, w->item_bytes);
		return;
	}
	for (int64_t j = 0; j < l->count; j++, y += l->y_step) {
		if (j && l->is_solid && source(l, j) == source(l, j - 1))
			memcpy(y, y - l->y_step, l->y_step);
		else
			copy_level(w, l - 1, y, x + source(l, j) * l->x_step);
	}
}

static int nearest_run(const struct sluice_op_task *task)
{
	const struct sluice_view *x = task->in, *y = task->out;
	int64_t size = sluice_dtype_size(x->dtype), within = size;
	struct walk w = { { { .count = 1 }, { .count = 1 } }, size };
	struct order order = order_of(y);
	bool is_solid = true;
	int levels = 0;

	for (int i = y->shape.rank - 1; i >= 0; i--) {
		int a = order.axis[i];
		struct level l = {
			.index = sluice_node_has(task->node, 1 + a) ? task->in[1 + a].data : NULL,
			.count = y->shape.dim[a],
			.last = x->shape.dim[a] - 1,
			.x_step = x->stride[a] * size,
			.y_step = y->stride[a] * size,
		};

		if (l.count == 1 && !l.index)
			continue;
		l.is_solid = is_solid &= l.y_step == within;
		if (!levels && !l.index && l.is_solid && l.x_step == within)
			w.item_bytes *= l.count;
		else
			w.level[levels++] = l;
		within *= l.count;
	}
	if (list_shuffles(task->scratch, w.level, w.item_bytes))
		w.shuffles = task->scratch;
	copy_level(&w, &w.level[max(levels - 1, 1)], y->data, x->data);
	return 0;
}

static const struct sluice_op ops[] = { {
	.domain = OWN_DOMAIN,
	.name = "Nearest",
	.min_inputs = 1,
	.max_inputs = 1 + SLUICE_MAX_RANK,
	.infer = nearest_infer,
	.layout = nearest_layout,
	.region = nearest_region,
	.tile = nearest_tile,
	.run = nearest_run,
} };

FAMILY(ops);
