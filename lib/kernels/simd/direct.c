// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Conv and Dense as sums of products, with no code to generate. Tap k of pixel p is at
 * pixels[p] + taps[k] in the input: the two tables say all there is to say of ranks, strides,
 * dilations and gaps. A box that touches padding is first copied into a frame of zeros.
 */
#include "kernels/filter.h"
#include "kernels/simd/block.h"
#include "kernels/simd/copy.h"

/* That much of a panel stays in the first cache while the pixels go by. */
#define TAPS_AT_ONCE (16 * KiB / (int)sizeof(float[PANEL]))

/* Channels that are read where they lie, each in its plane. More would crowd a set of the cache. */
#define MOST_PLANES 4

_Static_assert(FILTER_PART_CHANNELS % PANEL == 0, "only the last part has a padded panel");

/* Each group has panels of its own. */
static int64_t group_channels(const struct filter *filter)
{
	return filter->out_channels / filter->group;
}

/* The first @channels of the output, with those that fill up their panels. */
static int64_t padded_channels(const struct filter *filter, int64_t channels)
{
	int64_t each = group_channels(filter);

	return channels / each * roundup(each, PANEL) + roundup(channels % each, PANEL);
}

static int64_t packed_bytes(const struct filter *filter, int64_t channels)
{
	return padded_channels(filter, channels) * filter->taps * sizeof(float);
}

static int direct_layout(const struct sluice_node *node, struct sluice_layout *in,
			 struct sluice_layout *out)
{
	const struct filter *filter = node->params;

	in[0].kind = filter_layout(filter, node->in);
	if (filter->in_channels <= MOST_PLANES && node->in->dtype == SLUICE_F32)
		in[0].kind = SLUICE_LAYOUT_STRIDED;
	out->kind = filter_layout(filter, node->out);
	/* Or the output would take after a transposed input, and be staged as well. */
	if (in[0].kind == SLUICE_LAYOUT_DENSE)
		out->kind = SLUICE_LAYOUT_DENSE;
	filter_parts(filter, packed_bytes(filter, filter->part_channels), &in[1]);
	in[1].packed_bytes = packed_bytes(filter, filter->out_channels);
	in[1].packed_format = filter->group;
	return 0;
}

/* A panel is the taps, with input channels innermost, of PANEL output channels. */
static int direct_pack(const struct sluice_node *node, int i, const struct sluice_view *source,
		       void *packed, uint32_t part)
{
	const struct filter *filter = node->params;

	pack_panels(packed, source, filter_weight_axis(filter), group_channels(filter),
		    order_channels_last(source->shape.rank));
	return 0;
}

/* The input of a box of @out, with its padding. */
static struct sluice_view frame_of(const struct filter *filter, const struct sluice_view *in,
				   const struct sluice_shape *out)
{
	struct sluice_view frame = *in;

	for (int i = 0; i < filter->window.rank; i++) {
		const struct window_axis *axis = window_spatial(&filter->window, i);
		int64_t reach = (out->dim[2 + i] - 1) * axis->stride + window_extent(axis);

		frame.shape.dim[2 + i] = max(reach, axis->before + in->shape.dim[2 + i]);
	}
	view_set_order(&frame,
		       in->stride[1] == 1 ? order_channels_last(in->shape.rank) : ROW_MAJOR);
	return frame;
}

static int64_t count_pixels(const struct filter *filter, const struct sluice_shape *out)
{
	return sluice_shape_count(out) / out->dim[filter->channel_axis];
}

/* Scratch memory is the tables; the sums over the taps so far, by panel and pixel; and the frame. */
struct direct_tiling {
	uint64_t sums, frame;
};

static int direct_tile(const struct sluice_node *node, const struct sluice_view *in,
		       const struct sluice_view *out, const struct sluice_platform *platform,
		       struct sluice_tiling *tiling)
{
	const struct filter *filter = node->params;
	const int64_t pixels = count_pixels(filter, &out->shape);
	struct direct_tiling *at = (void *)tiling->data;
	struct sluice_view frame;

	at->frame = at->sums = roundup((filter->taps + 2 * pixels) * sizeof(int64_t), CACHE_LINE);
	if (filter->taps > TAPS_AT_ONCE)
		at->frame +=
			pixels * padded_channels(filter, filter->part_channels) * sizeof(float);
	tiling->scratch_bytes = at->frame;
	if (!window_is_padded(&filter->window))
		return 0;
	frame = frame_of(filter, in, &out->shape);
	if (sluice_shape_check(&frame.shape))
		return fail_context(-EOVERFLOW, "the padded input");
	tiling->scratch_bytes += sluice_view_bytes(&frame);
	return 0;
}

static void zero_part(struct sluice_view view, int axis, int64_t from, int64_t to)
{
	static const float zero;

	view = view_narrow(view, axis, from, to - from, 1);
	if (from < to)
		view_copy(&view, &(struct sluice_view){ (void *)&zero, SLUICE_F32 });
}

/* The box's input, framed at @room if any of its windows reaches past it. */
static struct sluice_view padded_input(const struct sluice_op_task *task, void *room)
{
	const struct filter *filter = task->node->params;
	struct window_axis box[WINDOW_MAX_RANK],
		*spatial = box + WINDOW_MAX_RANK - filter->window.rank;
	bool is_framed = false;
	struct sluice_view frame, inside;

	window_of_box(&filter->window, &task->out->shape, task->origin, box);
	for (int i = 0; i < filter->window.rank; i++)
		is_framed |= spatial[i].before || spatial[i].after;
	if (!is_framed)
		return *task->in;
	frame = frame_of(filter, task->in, &task->out->shape);
	frame.data = room;
	inside = frame;
	for (int a = 2; a < frame.shape.rank; a++) {
		int64_t before = spatial[a - 2].before, size = task->in->shape.dim[a];

		zero_part(inside, a, 0, before);
		zero_part(inside, a, before + size, frame.shape.dim[a]);
		inside = view_narrow(inside, a, before, size, 1);
	}
	view_copy(&inside, task->in);
	return frame;
}

/* Follows @count offsets, from 0, with copies of them, @stride apart, and returns the new count. */
static int64_t repeat(int64_t *offsets, int64_t count, int64_t times, int64_t stride)
{
	for (int64_t t = 1; count == 1 && t < times; t++)
		offsets[t] = t * stride;
	for (int64_t t = 1; count > 1 && t < times; t++) {
#pragma omp simd
		for (int64_t i = 0; i < count; i++)
			offsets[t * count + i] = offsets[i] + t * stride;
	}
	return count * times;
}

/* Some taps of one panel, for some pixels. */
struct pass {
	vf bias[2];
	struct sluice_epilogue bounds;
	const float *in, *panel, *coming;
	int64_t *taps, *in_pixels, *out_pixels;
	int64_t depth, pixels;
	float *out, *sums;
	bool is_first, is_last;
	/* The channels after the panel's are written later, so whole vectors may go over them. */
	int64_t channels, room;
};

static void fill_tables(const struct filter *filter, const struct sluice_view *in,
			const struct sluice_view *out, const struct pass *p)
{
	int64_t taps, pixels = 1;

	p->taps[0] = p->in_pixels[0] = p->out_pixels[0] = 0;
	taps = repeat(p->taps, 1, filter->in_channels / filter->group,
		      in->stride[filter->channel_axis]);
	for (int a = out->shape.rank - 1; a >= 0; a--) {
		struct window_axis axis = TRIVIAL_WINDOW_AXIS;

		if (a == filter->channel_axis)
			continue;
		if (filter->window.rank && a >= 2)
			axis = *window_spatial(&filter->window, a - 2);
		taps = repeat(p->taps, taps, axis.kernel, axis.dilation * in->stride[a]);
		repeat(p->in_pixels, pixels, out->shape.dim[a], axis.stride * in->stride[a]);
		pixels = repeat(p->out_pixels, pixels, out->shape.dim[a], out->stride[a]);
	}
}

static always_inline void start_block(vf sum[ROWS][2], const struct pass *p, int64_t first,
				      int rows, int vectors)
{
	const float *from = p->is_first ? (const float *)p->bias : p->sums + first * PANEL;
	const int64_t step = p->is_first ? 0 : PANEL;

	FOR_EACH_SUM(r, v, rows, vectors)
		sum[r][v] = vf_load(from + r * step + v * LANES);
}

/* The last channels of a pixel, where they do not fill their vectors. */
static __attribute__((noinline)) void store_ragged(const struct pass *p, int64_t first,
						   const vf sum[ROWS][2], int rows)
{
	const int64_t *pixels = p->out_pixels + first, channels = p->channels;
	float *out = p->out;

	/* A piece for each bit of their number costs less than a call of memcpy() for each pixel. */
#pragma GCC unroll 5
	for (int piece = LANES; piece; piece /= 2) {
		const int64_t done = channels & -2 * piece;

		for (int r = 0; channels & piece && r < rows; r++)
			memcpy(out + pixels[r] + done, (const float *)sum[r] + done,
			       piece * sizeof(float));
	}
}

static always_inline void finish_block(vf sum[ROWS][2], const struct pass *p, int64_t first,
				       int rows, int vectors)
{
	const bool is_ragged = p->room < vectors * LANES;
	const int64_t *pixels = p->out_pixels + first;
	float *out = p->out;
	vf ragged[ROWS][2];

	if (!p->is_last) {
		FOR_EACH_SUM(r, v, rows, vectors)
			vf_store(p->sums + (first + r) * PANEL + v * LANES, sum[r][v]);
		return;
	}
	block_bound(sum, p->bounds, rows, vectors);
	if (likely(!is_ragged)) {
		FOR_EACH_SUM(r, v, rows, vectors)
			vf_store(out + pixels[r] + v * LANES, sum[r][v]);
		return;
	}
	FOR_EACH_SUM(r, v, rows, vectors)
		ragged[r][v] = sum[r][v];
	store_ragged(p, first, ragged, rows);
}

static always_inline void find_rows(const float *row[ROWS], const struct pass *p, int64_t first,
				    int rows)
{
#pragma GCC unroll 12
	for (int r = 0; r < rows; r++) {
		row[r] = p->in + p->in_pixels[first + r];
		/* Or the compiler would add the two offsets anew at each tap. */
		__asm__("" : "+r"(row[r]));
	}
}

static always_inline void make_block(const struct pass *p, int64_t first, const float *coming,
				     int vectors, int rows)
{
	const float *row[ROWS];
	vf sum[ROWS][2];

	find_rows(row, p, first, rows);
	start_block(sum, p, first, rows, vectors);
	block_accumulate(sum, row, p->taps, p->panel, p->depth, coming, true, rows, vectors);
	finish_block(sum, p, first, rows, vectors);
}

static __attribute__((noinline)) void make_pass(const struct pass *p)
{
	const float *coming = p->coming;

	for (int64_t first = 0, rows, block = 1; first < p->pixels; first += rows, block++) {
		rows = block_rows(p->pixels - first);
		if (p->channels > LANES)
			WITH_ROWS(rows, make_block, p, first, coming, 2);
		else
			WITH_ROWS(rows, make_block, p, first, coming, 1);
		coming += block < BLOCKS_PER_FETCH ? p->depth / BLOCKS_PER_FETCH * PANEL : 0;
	}
}

/* What a box's passes share. */
struct box {
	const struct filter *filter;
	const float *in, *weights, *bias;
	float *out, *sums;
	/* Of the output: in all, and in a group. */
	int64_t channels, each;
	/* In the input, from a group to the next. */
	int64_t group_step;
};

/* Takes @p through the panel whose first channel is @first, and leaves it at the next. */
static void pass_panel(const struct box *box, struct pass *p, int64_t first, int64_t tap)
{
	const float *next = p->panel + box->filter->taps * PANEL;

	p->out = box->out + first;
	p->room = box->channels - first;
	p->coming = next;
	/* After the last panel come the first one's next taps, or the next part. */
	if (p->channels == p->room)
		p->coming = p->is_last ? next - tap * PANEL :
					 box->weights + (tap + p->depth) * PANEL;
	for (int v = 0; p->is_first && box->bias && v * LANES < p->channels; v++)
		p->bias[v] = vf_gather(box->bias + first + v * LANES, 1, p->room - v * LANES, 0);
	make_pass(p);
	p->panel = next;
	p->sums += p->pixels * PANEL;
}

/* Takes @p, which has its pixels and depth, through the box's panels from tap @tap on. */
static void pass_panels(const struct box *box, struct pass *p, int64_t tap)
{
	p->in = box->in;
	p->sums = box->sums;
	p->panel = box->weights + tap * PANEL;
	for (int64_t group = 0; group < box->channels;
	     group += box->each, p->in += box->group_step) {
		const int64_t end = min(group + box->each, box->channels);

		for (int64_t first = group; first < end; first += PANEL) {
			p->channels = min(end - first, PANEL);
			pass_panel(box, p, first, tap);
		}
	}
}

static void pass_pixels(const struct box *box, struct pass p)
{
	const int64_t taps = box->filter->taps;
	const int64_t depth =
		p.pixels > ROWS ? DIV_ROUND_UP(taps, DIV_ROUND_UP(taps, TAPS_AT_ONCE)) : taps;

	for (int64_t tap = 0; tap < taps; tap += depth, p.taps += depth) {
		p.depth = min(depth, taps - tap);
		p.is_first = !tap;
		p.is_last = tap + depth >= taps;
		pass_panels(box, &p, tap);
	}
}

/* Where the weights are so few that they stay near, so can the output while it is made. */
static int64_t pixels_at_once(const struct filter *filter, int64_t channels)
{
	return packed_bytes(filter, channels) <= 64 * KiB ? 8 * ROWS : INT64_MAX;
}

static int direct_run(const struct sluice_op_task *task)
{
	const struct filter *filter = task->node->params;
	const struct direct_tiling *at = (const void *)task->tiling->data;
	const struct sluice_view in = padded_input(task, (char *)task->scratch + at->frame);
	const int axis = filter->channel_axis;
	const struct box box = {
		.filter = filter,
		.in = in.data,
		.weights = (const float *)task->in[1].data + task->origin[axis] * filter->taps,
		.bias = sluice_node_has(task->node, 2) ? task->in[2].data : NULL,
		.out = task->out->data,
		.sums = (float *)((char *)task->scratch + at->sums),
		.channels = task->out->shape.dim[axis],
		.each = group_channels(filter),
		.group_step = filter->in_channels / filter->group * in.stride[axis],
	};
	const int64_t at_once = pixels_at_once(filter, box.channels);
	struct pass p = { .bounds = task->node->epilogue, .taps = task->scratch };
	int64_t left = count_pixels(filter, &task->out->shape);

	p.in_pixels = p.taps + filter->taps;
	p.out_pixels = p.in_pixels + left;
	fill_tables(filter, &in, task->out, &p);
	for (; left; left -= p.pixels, p.in_pixels += p.pixels, p.out_pixels += p.pixels) {
		p.pixels = left / 2 >= at_once ? at_once : left;
		pass_pixels(&box, p);
	}
	return 0;
}

#define DIRECT(name_)                                                                         \
	.domain = OWN_DOMAIN, .name = name_, FILTER_OP, .params_size = sizeof(struct filter), \
	.flags = SLUICE_OP_WIDEN | SLUICE_OP_EPILOGUE, .layout = direct_layout,               \
	.region = filter_region, .tile = direct_tile, .pack = direct_pack, .run = direct_run

static const struct sluice_op ops[] = {
	{ DIRECT("DirectConv"), .params = filter_params, .infer = filter_infer_conv },
	{ DIRECT("DirectDense"), .infer = filter_infer_dense },
};

FAMILY(ops);
