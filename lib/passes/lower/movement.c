// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Operators that move elements in a regular pattern, which views can say. */
#include "passes/lower.h"

/* Merging the others leaves room for this many tiled axes, each beside its count. */
#define TILED_AT_ONCE ((SLUICE_MAX_RANK - 1) / 2)

/* Tiles the last few axes that have yet to be, and sets their @repeats to 1. */
static struct value *tile_some(struct ir *ir, struct value *x, int64_t *repeats)
{
	struct sluice_shape from = { 1, { 1 } }, to, tiled = x->view.shape;
	int first = tiled.rank;

	for (int count = 0; first && count < TILED_AT_ONCE;)
		count += repeats[--first] != 1;
	to = from;
	for (int a = 0; a < tiled.rank; a++) {
		if (a >= first && repeats[a] != 1) {
			from.dim[from.rank++] = 1;
			to.dim[to.rank++] = repeats[a];
			from.dim[from.rank++] = to.dim[to.rank++] = 1;
		}
		from.dim[from.rank - 1] = to.dim[to.rank - 1] *= tiled.dim[a];
		if (a >= first) {
			tiled.dim[a] *= repeats[a];
			repeats[a] = 1;
		}
	}
	return emit_reshape(ir, emit_expand(ir, emit_reshape(ir, x, &from), &to), &tiled);
}

static int lower_tile(struct lower *l)
{
	struct sluice_shape repeats, tiled = l->in[0]->view.shape;
	int err = shape_read(&l->node, 1, "repeats", &repeats);
	bool broadcasts = true;

	if (err)
		return err;
	if (repeats.rank != tiled.rank)
		return sluice_fail(-EINVAL, "repeats has %d entries for rank %d", repeats.rank,
				   tiled.rank);
	for (int a = 0; a < tiled.rank; a++) {
		broadcasts &= repeats.dim[a] == 1 || tiled.dim[a] == 1;
		if (check_mul_overflow(tiled.dim[a], repeats.dim[a], &tiled.dim[a]))
			tiled.dim[a] = INT64_MAX;
	}
	err = sluice_shape_check(&tiled);
	l->out[0] = broadcasts && !err ? emit_expand(l->ir, l->in[0], &tiled) : l->in[0];
	while (!err && !l->ir->err && !sluice_shape_equal(&l->out[0]->view.shape, &tiled))
		l->out[0] = tile_some(l->ir, l->out[0], repeats.dim);
	return err;
}

struct blocks {
	int64_t blocksize;
	const char *mode;
	/* The channel is the slowest part of the depth, not the fastest. */
	int channel_first;
};

static const struct sluice_param blocks_params[] = {
	SLUICE_PARAM_INT(struct blocks, blocksize, 0),
	SLUICE_PARAM_STRING(struct blocks, mode, "DCR"),
	{},
};

static int check_blocks(struct lower *l, bool to_space)
{
	const struct sluice_shape *x = &l->in[0]->view.shape;
	struct blocks *blocks = l->node.params;
	int64_t b = blocks->blocksize;

	if (x->rank != 4 || b < 1 || b > INT16_MAX ||
	    (to_space ? x->dim[1] % (b * b) : x->dim[2] % b || x->dim[3] % b) ||
	    max(x->dim[1], max(x->dim[2], x->dim[3])) > INT64_MAX / (b * b))
		return sluice_fail(-EINVAL, "%s is not an image in blocks of %" PRId64,
				   sluice_shape_text(x).s, b);
	return pick_word("mode", blocks->mode, WORDS("DCR", "CRD"), &blocks->channel_first);
}

static int lower_depth_to_space(struct lower *l)
{
	static const int64_t perms[2][6] = { { 0, 3, 4, 1, 5, 2 }, { 0, 1, 4, 2, 5, 3 } };
	const struct blocks *blocks = l->node.params;
	const int64_t *d = l->in[0]->view.shape.dim;
	int64_t b = blocks->blocksize, c;
	int err = check_blocks(l, true);
	struct value *x;

	if (err)
		return err;
	c = d[1] / (b * b);
	x = emit_reshape(l->ir, l->in[0],
			 blocks->channel_first ? SLUICE_SHAPE(d[0], c, b, b, d[2], d[3]) :
						 SLUICE_SHAPE(d[0], b, b, c, d[2], d[3]));
	l->out[0] = emit_reshape(l->ir, emit_transpose(l->ir, x, perms[blocks->channel_first]),
				 SLUICE_SHAPE(d[0], c, d[2] * b, d[3] * b));
	return 0;
}

static int lower_space_to_depth(struct lower *l)
{
	static const int64_t perms[2][6] = { { 0, 3, 5, 1, 2, 4 }, { 0, 1, 3, 5, 2, 4 } };
	const struct blocks *blocks = l->node.params;
	const int64_t *d = l->in[0]->view.shape.dim;
	int64_t b = blocks->blocksize;
	int err = check_blocks(l, false);
	struct value *x;

	if (err)
		return err;
	x = emit_reshape(l->ir, l->in[0], SLUICE_SHAPE(d[0], d[1], d[2] / b, b, d[3] / b, b));
	l->out[0] = emit_reshape(l->ir, emit_transpose(l->ir, x, perms[blocks->channel_first]),
				 SLUICE_SHAPE(d[0], d[1] * b * b, d[2] / b, d[3] / b));
	return 0;
}

static const struct sluice_param crop_params[] = {
	{ "axes", SLUICE_ATTR_INTS },
	{},
};

static int lower_center_crop_pad(struct lower *l)
{
	const struct sluice_shape *in = &l->in[0]->view.shape;
	int64_t pads[2 * SLUICE_MAX_RANK] = {};
	struct sluice_shape sizes;
	struct int_list axes;
	uint32_t mask;
	int err = shape_read(&l->node, 1, "shape", &sizes);

	err = err ?: int_list_read(&l->node, 2, l->node.params, "axes", &axes);
	err = err ?: int_list_axes(&axes, in->rank, &mask);
	if (err)
		return err;
	if (sizes.rank != (axes.given ? axes.count : in->rank))
		return sluice_fail(-EINVAL, "shape must have an entry for each axis");
	for (int k = 0; k < sizes.rank; k++) {
		int64_t axis = axes.given ? axes.v[k] : k, growth = sizes.dim[k] - in->dim[axis];

		pads[axis] = growth / 2;
		pads[in->rank + axis] = growth - growth / 2;
	}
	l->out[0] = emit(l->ir, "Pad", l->in[0], ir_ints(l->ir, 2 * in->rank, pads));
	return 0;
}

static const struct lowering lowerings[] = {
	{ { SIGNATURE("Tile", 2, 2), .since = 6, .value_inputs = BIT(1) }, lower_tile },
	{ { SIGNATURE("DepthToSpace", 1, 1), PARAMS(blocks_params, struct blocks) },
	  lower_depth_to_space },
	{ { SIGNATURE("SpaceToDepth", 1, 1), PARAMS(blocks_params, struct blocks) },
	  lower_space_to_depth },
	{ { SIGNATURE("CenterCropPad", 2, 2), .value_inputs = BIT(1),
	    PARAMS(crop_params, struct sluice_attr) },
	  lower_center_crop_pad },
};

LOWERINGS(lowerings);
