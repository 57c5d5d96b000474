// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Conv and Dense by oneDNN, which sees each part of the weights as a convolution of its own. */
#include "kernels/convert.h"
#include "kernels/filter.h"
#include "kernels/onednn.h"
#include "tensor/order.h"

#define ROW_BLOCK 16
#define LARGE_ROW_BLOCK 64

enum conv_key {
	KEY_DIRECT,
	/* Each box's input is first copied into a frame of zeros. */
	KEY_FRAMED,
};

struct conv {
	struct filter filter;
	/* Sizes of the input and output are trivial. */
	struct convolution whole;
	bool is_pointwise;
	/* The image is one column, which oneDNN gets as one row, since it works along rows. */
	bool is_turned;
};

struct conv_tiling {
	uint64_t frame_bytes, part_bytes;
};

/* The filter of the part that starts at output channel @first. */
static struct convolution part_filter(const struct conv *conv, int64_t first)
{
	struct convolution part = conv->whole;

	part.out_channels = min(conv->filter.part_channels, part.out_channels - first);
	return part;
}

static void describe_filter(struct conv *conv)
{
	const struct filter *filter = &conv->filter;
	const struct window *window = &filter->window;
	struct convolution *whole = &conv->whole;

	*whole =
		(struct convolution){ 1, filter->group, filter->in_channels, filter->out_channels };
	conv->is_pointwise = true;
	for (int i = 0; i < WINDOW_MAX_RANK; i++) {
		const struct window_axis *axis = &window->axis[i];

		whole->axis[i] = TRIVIAL_WINDOW_AXIS;
		if (i < WINDOW_MAX_RANK - window->rank)
			continue;
		whole->axis[i].kernel = axis->kernel;
		whole->axis[i].stride = axis->stride;
		whole->axis[i].dilation = axis->kernel > 1 ? axis->dilation : 1;
		conv->is_pointwise &= axis->kernel * axis->stride == 1 && axis->in == axis->out;
	}
	conv->is_turned = window->rank > 1 && !memcmp(&window->axis[2], &TRIVIAL_WINDOW_AXIS,
						      sizeof(struct window_axis));
	if (conv->is_turned)
		swap(whole->axis[1], whole->axis[2]);
	whole->has_depth = window->rank == 3 && !conv->is_pointwise;
}

static int conv_infer(struct sluice_node *node)
{
	int err = filter_infer_conv(node);

	if (!err)
		describe_filter(node->params);
	return err;
}

static int dense_infer(struct sluice_node *node)
{
	int err = filter_infer_dense(node);

	if (!err)
		describe_filter(node->params);
	return err;
}

/* oneDNN is first asked here, so not at all about a node that gets another method. */
static int conv_layout(const struct sluice_node *node, struct sluice_layout *in,
		       struct sluice_layout *out)
{
	const struct conv *conv = node->params;
	const int64_t step = conv->filter.part_channels;
	const int64_t full = (conv->filter.out_channels - 1) / step;
	const struct convolution first = part_filter(conv, 0),
				 last = part_filter(conv, full * step);
	uint64_t part_bytes = 0;
	int err = onednn_weight_format(&first, &part_bytes, &in[1].packed_format);

	err = err ?: onednn_weight_format(&last, &in[1].packed_bytes, &in[1].packed_format);
	if (conv->filter.window.rank)
		in[0].kind = out->kind = SLUICE_LAYOUT_CHANNELS_LAST;
	filter_parts(&conv->filter, part_bytes, &in[1]);
	in[1].packed_bytes += full * part_bytes;
	return err;
}

static int conv_pack(const struct sluice_node *node, int i, const struct sluice_view *source,
		     void *packed, uint32_t part)
{
	const struct conv *conv = node->params;
	struct convolution filter = part_filter(conv, part * conv->filter.part_channels);
	int out_axis = filter_weight_axis(&conv->filter), rank = conv->filter.window.rank;
	int64_t stride[2 + WINDOW_MAX_RANK] = { source->stride[out_axis], source->stride[!out_axis],
						1, 1, 1 };

	for (int a = 0; a < rank; a++)
		stride[2 + WINDOW_MAX_RANK - rank + a] = source->stride[2 + a];
	if (conv->is_turned)
		swap(stride[3], stride[4]);
	return onednn_pack(&filter, source->data, stride, packed);
}

/* The problem that the output box of @shape at @origin is. */
static struct convolution box_problem(const struct sluice_node *node,
				      const struct sluice_shape *shape, const int64_t *origin)
{
	const struct conv *conv = node->params;
	struct convolution box = part_filter(conv, origin[conv->filter.channel_axis]);

	box.has_bias = sluice_node_has(node, 2);
	if (conv->is_pointwise) {
		box.axis[2].in = box.axis[2].out =
			sluice_shape_count(shape) / shape->dim[conv->filter.channel_axis];
		return box;
	}
	box.batch = shape->dim[0];
	window_of_box(&conv->filter.window, shape, origin, box.axis);
	if (conv->is_turned)
		swap(box.axis[1], box.axis[2]);
	for (int i = 0; i < WINDOW_MAX_RANK; i++)
		box.axis[i].dilation = conv->whole.axis[i].dilation;
	return box;
}

/*
 * Takes the next call's problem from @box; false if nothing is left. oneDNN generates code for each
 * number of rows, and a Dense meets every number as its input grows: so it takes large blocks of
 * rows, then small ones and then the rest, and needs few kernels.
 */
static bool take_call(const struct conv *conv, struct convolution *box, struct convolution *call)
{
	int64_t rows = box->axis[2].out;

	*call = *box;
	if (!conv->filter.window.rank && rows > ROW_BLOCK)
		call->axis[2].in = call->axis[2].out =
			rounddown(rows, rows < LARGE_ROW_BLOCK ? ROW_BLOCK : LARGE_ROW_BLOCK);
	box->axis[2].in = box->axis[2].out = rows - call->axis[2].out;
	return rows;
}

/* Makes @box's padding part of its input, and returns that input. */
static struct sluice_view frame_problem(struct convolution *box)
{
	struct sluice_shape shape = { 5, { box->batch, 0, 0, 0, box->in_channels } };

	for (int i = 0; i < WINDOW_MAX_RANK; i++) {
		struct window_axis *axis = &box->axis[i];

		shape.dim[1 + i] = axis->in += axis->before + axis->after;
		axis->before = axis->after = 0;
	}
	return sluice_shape_check(&shape) ? (struct sluice_view){} :
					    sluice_view_of(NULL, SLUICE_F32, &shape);
}

/* Boxes this far from both ends of an axis touch no padding, unless the input is framed. */
#define EDGE_BOXES 3

struct survey {
	const struct sluice_node *node;
	const struct sluice_shape *largest;
	bool framed, all_fast;
	uint64_t frame_bytes, scratch_bytes;
	struct sluice_shape shape;
	int64_t origin[SLUICE_MAX_RANK];
};

static int survey_box(struct survey *survey)
{
	struct convolution box = box_problem(survey->node, &survey->shape, survey->origin);
	struct convolution call;
	uint64_t bytes = 0;
	bool is_fast = true;
	int err = 0;

	if (survey->framed) {
		struct sluice_view frame = frame_problem(&box);

		if (!frame.dtype)
			return fail_context(-EOVERFLOW, "the padded input");
		survey->frame_bytes =
			max(survey->frame_bytes, roundup(sluice_view_bytes(&frame), 64));
	}
	while (!err && take_call(survey->node->params, &box, &call)) {
		err = onednn_query(&call, &bytes, &is_fast);
		survey->scratch_bytes = max(survey->scratch_bytes, bytes);
		survey->all_fast &= is_fast;
	}
	return err;
}

/* Asks oneDNN about every distinct box, over the axes from @axis on. */
static int survey_boxes(struct survey *survey, int axis)
{
	const struct conv *conv = survey->node->params;
	int64_t whole, size, boxes, edge;
	int err = 0;

	if (axis == survey->shape.rank)
		return survey_box(survey);
	whole = survey->node->out->shape.dim[axis];
	size = survey->largest->dim[axis];
	boxes = DIV_ROUND_UP(whole, size);
	edge = axis >= 2 && !conv->is_pointwise ? EDGE_BOXES : 0;
	for (int64_t b = 0; b < boxes && !err;
	     b = b == edge ? max(b + 1, boxes - 1 - edge) : b + 1) {
		survey->origin[axis] = b * size;
		survey->shape.dim[axis] = min(size, whole - b * size);
		err = survey_boxes(survey, axis + 1);
	}
	return err;
}

/* oneDNN's kernels want every window to touch the input. */
static bool padding_is_wide(const struct conv *conv, const struct sluice_shape *box)
{
	for (int i = 0; i < conv->filter.window.rank; i++) {
		const struct window_axis *axis = window_spatial(&conv->filter.window, i);
		int64_t padding = max(axis->before, axis->after);

		if (!axis->in || padding >= window_extent(axis) ||
		    padding > EDGE_BOXES * box->dim[2 + i] * axis->stride)
			return true;
	}
	return false;
}

static int conv_tile(const struct sluice_node *node, const struct sluice_view *in,
		     const struct sluice_view *out, const struct sluice_platform *platform,
		     struct sluice_tiling *tiling)
{
	const struct conv *conv = node->params;
	struct survey survey = { node, &out->shape, padding_is_wide(conv, &out->shape), true,
				 .shape = out->shape };
	const struct convolution first = part_filter(conv, 0);
	struct conv_tiling *data = (void *)tiling->data;
	uint64_t format;
	int err = onednn_weight_format(&first, &data->part_bytes, &format);

	err = err ?: survey_boxes(&survey, 0);
	if (!err && !survey.all_fast && !survey.framed && !conv->is_pointwise) {
		survey.framed = true;
		err = survey_boxes(&survey, 0);
	}
	tiling->key = survey.framed ? KEY_FRAMED : KEY_DIRECT;
	tiling->scratch_bytes = survey.frame_bytes + survey.scratch_bytes;
	data->frame_bytes = survey.frame_bytes;
	return err;
}

static void fill_frame(struct convolution *box, const void *in, float *room)
{
	struct convolution bare = *box;
	struct sluice_view frame = frame_problem(box), inside = frame, source;

	memset(room, 0, sluice_view_bytes(&frame));
	for (int i = 0; i < WINDOW_MAX_RANK; i++) {
		inside.shape.dim[1 + i] = bare.axis[i].in;
		room += bare.axis[i].before * inside.stride[1 + i];
	}
	inside.data = room;
	source = sluice_view_of((void *)in, SLUICE_F32, &inside.shape);
	view_convert(&inside, &source);
}

static int conv_run(const struct sluice_op_task *task)
{
	const struct conv *conv = task->node->params;
	const struct conv_tiling *tiling = (const void *)task->tiling->data;
	struct convolution box = box_problem(task->node, &task->out->shape, task->origin);
	int64_t part = task->origin[conv->filter.channel_axis] / conv->filter.part_channels;
	const char *packed = (const char *)task->in[1].data + part * tiling->part_bytes;
	const float *in = task->in[0].data;
	float *out = task->out->data;
	struct convolution call;
	int err = 0;

	if (task->tiling->key == KEY_FRAMED) {
		fill_frame(&box, in, task->scratch);
		in = task->scratch;
	}
	while (!err && take_call(conv, &box, &call)) {
		err = onednn_convolve(&call, in, packed, box.has_bias ? task->in[2].data : NULL,
				      out, (char *)task->scratch + tiling->frame_bytes);
		in += call.axis[2].in * call.in_channels;
		out += call.axis[2].out * call.out_channels;
	}
	return err;
}

#define PRODUCT                                                                               \
	.flags = SLUICE_OP_WIDEN, FILTER_OP, .params_size = sizeof(struct conv),              \
	.layout = conv_layout, .region = filter_region, .tile = conv_tile, .pack = conv_pack, \
	.run = conv_run

static const struct sluice_op ops[] = {
	{ .name = "Conv", PRODUCT, .params = filter_params, .infer = conv_infer },
	{ .domain = OWN_DOMAIN, .name = "Dense", PRODUCT, .infer = dense_infer },
};

FAMILY(ops);
