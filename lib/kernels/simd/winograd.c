// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The operators for Winograd's method, and the products between its transforms. */
#include "kernels/simd/winograd.h"

/* Tiles over which transforming the filters is worth it. */
#define LEAST_TILES 56

struct winograd {
	struct filter filter;
	int64_t tile[WINDOW_MAX_RANK];
};

static const struct winograd_method *method_of(const struct sluice_node *node)
{
	return node->op->data;
}

static int winograd_infer(struct sluice_node *node)
{
	struct winograd *conv = node->params;
	struct filter *filter = &conv->filter;
	int err = filter_infer_conv(node);

	if (err)
		return err;
	if (!filter_is_plain(filter))
		return sluice_fail(-EINVAL, "the group, strides and dilations must be 1");
	filter->part_channels = filter->out_channels;
	if (filter->out_channels >= 96)
		filter->part_channels = DIV_ROUND_UP(filter->out_channels,
						     2 * DIV_ROUND_UP(filter->out_channels, 256));
	filter->part_channels = roundup(filter->part_channels, PANEL);
	return method_of(node)->shape_tile(&filter->window, conv->tile);
}

static int winograd_layout(const struct sluice_node *node, struct sluice_layout *in,
			   struct sluice_layout *out)
{
	const struct filter *filter = node->params;

	in[0].kind = filter_layout(filter, node->in);
	out->kind = filter_layout(filter, node->out);
	filter_parts(filter, filter->part_channels * filter->taps * sizeof(float), &in[1]);
	in[1].packed_bytes = roundup(filter->out_channels, PANEL) * filter->taps * sizeof(float);
	return 0;
}

static int winograd_pack(const struct sluice_node *node, int i, const struct sluice_view *source,
			 void *packed, uint32_t part)
{
	pack_panels(packed, source, 0, source->shape.dim[0], ROW_MAJOR);
	return 0;
}

static int64_t count_tiles(const struct winograd *conv, const struct sluice_shape *out)
{
	int64_t tiles = out->dim[0];

	for (int a = 2; a < out->rank; a++)
		tiles *= DIV_ROUND_UP(out->dim[a], conv->tile[a - 2]);
	return tiles;
}

static void winograd_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			    struct sluice_region *in, struct sluice_region *out)
{
	const struct winograd *conv = node->params;
	int64_t pixels = 1;

	filter_region(node, cuts, in, out);
	/* Only with few tiles do cores share out the filters. */
	if (count_tiles(conv, &node->out->shape) >= 2 * LEAST_TILES) {
		cuts->step[1] = 0;
		cuts->whole_axes = BIT(1);
	}
	for (int i = 0; i < conv->filter.window.rank; i++)
		pixels *= cuts->grain[2 + i] = conv->tile[i];
	cuts->work = 1 + conv->filter.in_channels;
	cuts->least = LEAST_TILES * pixels * (cuts->step[1] ?: conv->filter.out_channels);
}

/* Planes are a line longer than they need be, so that they do not share cache sets. */
static struct winograd_work size_work(const struct winograd *conv, const struct sluice_shape *out)
{
	struct winograd_work work = { count_tiles(conv, out),
				      roundup(conv->filter.in_channels, LANES) };

	work.in_plane = roundup(work.tiles * work.depth, 32) + 16;
	work.sums_plane = roundup(work.tiles * PANEL, 32) + 16;
	return work;
}

static int winograd_tile(const struct sluice_node *node, const struct sluice_view *in,
			 const struct sluice_view *out, const struct sluice_platform *platform,
			 struct sluice_tiling *tiling)
{
	const struct winograd_work work = size_work(node->params, &out->shape);

	tiling->scratch_bytes =
		sizeof(float[FILTERS_PLANES][FILTERS_PLANE]) +
		sizeof(float) * method_of(node)->points * (work.in_plane + work.sums_plane);
	return 0;
}

struct product {
	const float *left, *panel, *coming;
	int64_t stride, depth;
	float *sums;
	bool adds;
};

static always_inline void multiply_block(const struct product *p, int64_t first, int rows)
{
	float *sums = p->sums + first * PANEL;
	const float *row[ROWS];
	vf sum[ROWS][2];

	FOR_EACH_SUM(r, v, rows, 2) {
		row[r] = p->left + (first + r) * p->stride;
		sum[r][v] = p->adds ? vf_load(sums + r * PANEL + v * LANES) : (vf){};
	}
	block_accumulate(sum, row, NULL, p->panel, p->depth, p->coming, false, rows, 2);
	FOR_EACH_SUM(r, v, rows, 2)
		vf_store(sums + r * PANEL + v * LANES, sum[r][v]);
}

void winograd_multiply(const struct winograd_work *work, int point, const float *filters,
		       int64_t first, int64_t depth, const float *coming)
{
	const struct product p = {
		.left = work->in + point * work->in_plane + first,
		.panel = filters,
		.coming = coming,
		.stride = work->depth,
		.depth = depth,
		.sums = work->sums + point * work->sums_plane,
		.adds = first,
	};

	for (int64_t t = 0, rows, tiles = work->tiles; t < tiles; t += rows) {
		rows = block_rows(tiles - t);
		WITH_ROWS(rows, multiply_block, &p, t);
	}
}

static int winograd_run(const struct sluice_op_task *task)
{
	const struct winograd_method *method = method_of(task->node);
	const struct filter *filter = task->node->params;
	const int64_t channels = filter->in_channels, area = filter->taps / channels;
	struct winograd_work work = size_work(task->node->params, &task->out->shape);
	const float *panel = (const float *)task->in[1].data + task->origin[1] * filter->taps;

	work.in = task->scratch;
	work.sums = work.in + method->points * work.in_plane;
	work.filters = work.sums + method->points * work.sums_plane;
	method->transform_input(task, &work);
	for (int64_t o = 0; o < task->out->shape.dim[1];
	     o += PANEL, panel += filter->taps * PANEL) {
		for (int64_t c = 0; c < channels; c += CHANNELS_AT_ONCE)
			method->multiply(filter, &work, panel + c * area * PANEL, c,
					 min(channels - c, CHANNELS_AT_ONCE));
		method->finish_panel(task, &work, o);
	}
	return 0;
}

#define WINOGRAD(name_, method)                                                                \
	.domain = OWN_DOMAIN, .name = name_, FILTER_OP,                                        \
	.flags = SLUICE_OP_WIDEN | SLUICE_OP_EPILOGUE, PARAMS(filter_params, struct winograd), \
	.data = &(method), .infer = winograd_infer, .layout = winograd_layout,                 \
	.region = winograd_region, .tile = winograd_tile, .pack = winograd_pack,               \
	.run = winograd_run

static const struct sluice_op ops[] = {
	{ WINOGRAD("Winograd", winograd_square) },
	{ WINOGRAD("WinogradLine", winograd_line) },
};

FAMILY(ops);
