// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Reading an image at positions that another tensor gives: GridSample, and DeformConv's columns. */
#include "kernels/cubic.h"
#include "kernels/simd/sampler.h"
#include "kernels/window.h"

enum grid_mode {
	NEAREST,
	LINEAR,
	CUBIC,
};

enum grid_padding {
	ZEROS,
	BORDER,
	REFLECTION,
};

struct grid_sample {
	const char *mode, *padding_mode;
	int64_t align_corners;
	int interpolation, padding;
};

static const struct sluice_param grid_sample_params[] = {
	SLUICE_PARAM_STRING(struct grid_sample, mode, "linear"),
	SLUICE_PARAM_STRING(struct grid_sample, padding_mode, "zeros"),
	SLUICE_PARAM_INT(struct grid_sample, align_corners, 0),
	{},
};

static int grid_sample_infer(struct sluice_node *node)
{
	const struct sluice_shape *x = &node->in[0].shape, *grid = &node->in[1].shape;
	struct grid_sample *p = node->params;
	/* Before opset 20 they were "bilinear" and "bicubic". */
	const char *mode = p->mode + (strncmp(p->mode, "bi", 2) ? 0 : 2);

	if (x->rank < 3 || grid->rank != x->rank || grid->dim[0] != x->dim[0] ||
	    grid->dim[x->rank - 1] != x->rank - 2 || sluice_dtype_kind(node->in[1].dtype) != 'f')
		return sluice_fail(-EINVAL, "the grid, %s %s, does not suit input %s",
				   sluice_dtype_name(node->in[1].dtype), sluice_shape_text(grid).s,
				   sluice_shape_text(x).s);
	if (x->rank > 5)
		return sluice_fail(-EOPNOTSUPP, "there are more than 3 spatial axes");
	for (int a = 2; a < x->rank; a++)
		node->out->shape.dim[a] = grid->dim[a - 1];
	return pick_word("mode", mode, WORDS("nearest", "linear", "cubic"), &p->interpolation) ?:
		       pick_word("padding_mode", p->padding_mode,
				 WORDS("zeros", "border", "reflection"), &p->padding);
}

/* Any box may read all of an image, which must not be widened anew for each. */
static void image_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			 struct sluice_region *in)
{
	*in = (struct sluice_region){ { sluice_follow(0) } };
	cuts->whole_axes = SLUICE_HALF_TYPES & BIT(node->in->dtype) ? ~BIT(0) : 0;
	cuts->least = 4096;
	cuts->work = 8;
}

static void grid_sample_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			       struct sluice_region *in, struct sluice_region *out)
{
	image_region(node, cuts, in);
	cuts->whole_axes |= BIT(1);
	in[1] = in[0];
	for (int a = 2; a < node->out->shape.rank; a++)
		in[1].reach[a - 1] = sluice_follow(a);
}

struct grid_axis {
	int64_t size, stride;
	/* From the grid's -1 and 1 to indices. */
	double low, high;
};

static double reflect(const struct grid_axis *axis, double x)
{
	double span = axis->high - axis->low;

	if (span <= 0)
		return 0;
	x = fmod(fabs(x - axis->low), 2 * span);
	return axis->low + (x > span ? 2 * span - x : x);
}

static always_inline void padded_tap(struct axis_taps *taps, const struct grid_axis *axis,
				     int padding, int64_t index, double weight)
{
	if (unlikely(index < 0 || index >= axis->size)) {
		if (padding == ZEROS || !axis->size)
			return;
		if (padding == REFLECTION)
			index = (int64_t)reflect(axis, (double)index);
		index = clamp(index, 0, axis->size - 1);
	}
	axis_tap(taps, index * axis->stride, weight);
}

static always_inline void taps_near(struct axis_taps *taps, const struct grid_axis *axis,
				    int interpolation, int padding, double x)
{
	double below;

	taps->count = 0;
	if (interpolation == LINEAR && likely(x >= 0 && x < (double)(axis->size - 1))) {
		int64_t index = (int64_t)x;

		axis_tap(taps, index * axis->stride, 1 - (x - (double)index));
		axis_tap(taps, (index + 1) * axis->stride, x - (double)index);
		return;
	}
	if (interpolation == NEAREST)
		x = rint(x);
	if (unlikely(!(x >= axis->low && x <= axis->high))) {
		if (padding == REFLECTION && isfinite(x))
			x = reflect(axis, x);
		/* Farther out nothing changes. A NaN lands outside too. */
		x = x > -4 ? min(x, (double)axis->size + 4) : -4;
	}
	below = floor(x);
	if (interpolation == NEAREST) {
		padded_tap(taps, axis, padding, (int64_t)rint(x), 1);
	} else if (interpolation == LINEAR) {
		padded_tap(taps, axis, padding, (int64_t)below, 1 - (x - below));
		padded_tap(taps, axis, padding, (int64_t)below + 1, x - below);
	} else {
		for (int i = -1; i < 3; i++)
			padded_tap(taps, axis, padding, (int64_t)below + i,
				   cubic_weight(x - below - i, -0.75));
	}
}

static void grid_axes(struct grid_axis axis[3], const struct sluice_view *x, bool align_corners)
{
	for (int i = 0; i < 3; i++) {
		int64_t size = spatial_size(&x->shape, i);
		double margin = align_corners ? 0 : 0.5;

		axis[i] = (struct grid_axis){ size, spatial_entry(x->stride, x->shape.rank, i),
					      -margin, (double)size - 1 + margin };
	}
}

/* Computed in the grid's own precision, as that decides which neighbour is the nearest. */
static always_inline double grid_position(const struct sluice_view *grid, int64_t at,
					  const struct grid_axis *axis)
{
	double span = axis->high - axis->low;

	if (grid->dtype == SLUICE_F32)
		return (float)((((const float *)grid->data)[at] + 1) * span) / 2 + axis->low;
	return (((const double *)grid->data)[at] + 1) * span / 2 + axis->low;
}

static const struct axis_taps lone_tap = { 1, { 0 }, { 1 } };

static int grid_sample_layout(const struct sluice_node *node, struct sluice_layout *in,
			      struct sluice_layout *out)
{
	in->kind = SLUICE_LAYOUT_STRIDED;
	if (node->in->stride[1] == 1)
		out->kind = SLUICE_LAYOUT_CHANNELS_LAST;
	return 0;
}

static int grid_sample_run(const struct sluice_op_task *task)
{
	const struct grid_sample *p = task->node->params;
	const struct sluice_view *x = &task->in[0], *y = task->out;
	int rank = x->shape.rank - 2;
	int64_t pixels = shape_span(&y->shape, 2, y->shape.rank), channels = y->shape.dim[1];
	bool is_planar = task->node->in->stride[1] != 1;
	struct axis_taps taps[3] = { lone_tap, lone_tap, lone_tap };
	struct grid_axis axis[3];
	struct sampler s;

	grid_axes(axis, x, p->align_corners);
	sampler_init(&s, x, y->data, is_planar ? pixels : 1);
	for (int64_t n = 0, at = 0; n < y->shape.dim[0]; n++) {
		for (int64_t i = 0; i < pixels; i++) {
			for (int a = 2; a > 2 - rank; a--)
				taps_near(&taps[a], &axis[a], p->interpolation, p->padding,
					  grid_position(&task->in[1], at++, &axis[a]));
			sampler_pixel(&s, n * channels * pixels + i * (is_planar ? 1 : channels),
				      0);
			for (int d = 0; d < taps[0].count; d++)
				sampler_grid(&s, &taps[1], &taps[2],
					     n * x->stride[0] + taps[0].offset[d],
					     taps[0].weight[d]);
		}
	}
	sampler_flush(&s);
	return 0;
}

/* Inputs: the image, offsets and perhaps a mask. Output: N x windows... x taps x C. */
struct deform {
	struct window window;
	int64_t offset_group;
	int64_t taps;
};

static const struct sluice_param deform_params[] = {
	WINDOW_PARAMS,
	SLUICE_PARAM_INT(struct deform, offset_group, 1),
	{},
};

static int deform_infer(struct sluice_node *node)
{
	const struct sluice_shape *x = &node->in->shape;
	struct sluice_shape *out = &node->out->shape, wanted;
	struct deform *p = node->params;
	int err = window_infer(node, &p->window, NULL);

	if (err)
		return err;
	p->taps = p->window.axis[0].kernel * p->window.axis[1].kernel * p->window.axis[2].kernel;
	if (p->offset_group < 1 || x->dim[1] % p->offset_group ||
	    p->taps > SLUICE_MAX_ELEMENTS / p->offset_group)
		return sluice_fail(-EINVAL, "offset_group %" PRId64 " does not suit input %s",
				   p->offset_group, sluice_shape_text(x).s);
	wanted = *out;
	for (int i = 1; i < node->n_inputs; i++) {
		wanted.dim[1] = p->offset_group * p->taps * (i == 1 ? p->window.rank : 1);
		if (!sluice_shape_equal(&node->in[i].shape, &wanted))
			return sluice_fail(-EINVAL, "the %s is %s, not %s",
					   i == 1 ? "offset" : "mask",
					   sluice_shape_text(&node->in[i].shape).s,
					   sluice_shape_text(&wanted).s);
	}
	memmove(&out->dim[1], &out->dim[2], p->window.rank * sizeof(*out->dim));
	out->dim[out->rank - 1] = p->taps;
	out->dim[out->rank++] = x->dim[1];
	return 0;
}

static int deform_layout(const struct sluice_node *node, struct sluice_layout *in,
			 struct sluice_layout *out)
{
	out->kind = SLUICE_LAYOUT_DENSE;
	return 0;
}

static void deform_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			  struct sluice_region *in, struct sluice_region *out)
{
	image_region(node, cuts, in);
	cuts->whole_axes |= ~0U << (node->out->shape.rank - 2);
	for (int i = 1; i < node->n_inputs; i++) {
		in[i] = in[0];
		for (int a = 2; a < node->in->shape.rank; a++)
			in[i].reach[a] = sluice_follow(a - 1);
	}
}

/* Where @view has channel 0 of the window at @at, which counts from the box's corner. */
static int64_t window_offset(const struct sluice_view *view, int64_t n, const int64_t at[3])
{
	int64_t offset = n * view->stride[0];

	for (int i = 0; i < 3; i++)
		offset += at[i] * spatial_entry(view->stride, view->shape.rank, i);
	return offset;
}

/* The taps of one window, for one group of channels. They start @y into the output. */
static void deform_window(const struct sluice_op_task *task, struct sampler *s,
			  const struct grid_axis *image, int64_t n, const int64_t at[3],
			  int64_t group, int64_t y)
{
	const struct deform *p = task->node->params;
	const struct sluice_view *x = task->in, *offsets = x + 1, *mask = x + 2;
	struct axis_taps taps[3] = { lone_tap, lone_tap, lone_tap };
	int64_t base = n * x->stride[0] + group * s->channels * x->stride[1];
	int64_t next = window_offset(offsets, n, at) +
		       group * p->taps * p->window.rank * offsets->stride[1];
	int64_t tap[3] = {}, corner[3] = {};
	int first = 3 - p->window.rank;

	for (int i = first; i < 3; i++)
		corner[i] = (task->origin[1 + i - first] + at[i]) * p->window.axis[i].stride -
			    p->window.axis[i].before;

	for (int64_t t = 0; t < p->taps; t++) {
		double weight = 1;

		if (task->node->n_inputs > 2)
			weight = real_at(mask, window_offset(mask, n, at) +
						       (group * p->taps + t) * mask->stride[1]);

		for (int i = first; i < 3; i++, next += offsets->stride[1])
			taps_near(&taps[i], &image[i], LINEAR, ZEROS,
				  (double)(corner[i] + tap[i] * p->window.axis[i].dilation) +
					  real_at(offsets, next));
		sampler_pixel(s, y + t * x->shape.dim[1] + group * s->channels, 0);
		for (int d = 0; d < taps[0].count; d++)
			sampler_grid(s, &taps[1], &taps[2], base + taps[0].offset[d],
				     weight * taps[0].weight[d]);
		for (int i = 2; i >= 0 && ++tap[i] == p->window.axis[i].kernel; i--)
			tap[i] = 0;
	}
}

static int deform_run(const struct sluice_op_task *task)
{
	const struct deform *p = task->node->params;
	const struct sluice_shape *box = &task->in[1].shape;
	int64_t rows = spatial_size(box, 1), columns = spatial_size(box, 2);
	int64_t windows = shape_span(box, 2, box->rank);
	struct grid_axis image[3];
	struct sampler s;

	grid_axes(image, task->in, true);
	sampler_init(&s, task->in, task->out->data, 1);
	s.channels /= p->offset_group;
	for (int64_t i = 0; i < box->dim[0] * windows; i++) {
		int64_t at[3] = { i % windows / columns / rows, i / columns % rows, i % columns };

		for (int64_t group = 0; group < p->offset_group; group++)
			deform_window(task, &s, image, i / windows, at, group,
				      i * p->taps * task->in->shape.dim[1]);
	}
	sampler_flush(&s);
	return 0;
}

static const struct sluice_op ops[] = {
	{
		.name = "GridSample",
		.flags = SLUICE_OP_WIDEN,
		.min_inputs = 2,
		.max_inputs = 2,
		.types = SLUICE_FLOAT_TYPES,
		PARAMS(grid_sample_params, struct grid_sample),
		.infer = grid_sample_infer,
		.layout = grid_sample_layout,
		.region = grid_sample_region,
		.run = grid_sample_run,
	},
	{
		.domain = OWN_DOMAIN,
		.name = "DeformColumns",
		.flags = SLUICE_OP_WIDEN | SLUICE_OP_STRIDED,
		.min_inputs = 2,
		.max_inputs = 3,
		.types = SLUICE_FLOAT_TYPES,
		.same_type_inputs = ALL_INPUTS,
		PARAMS(deform_params, struct deform),
		.infer = deform_infer,
		.layout = deform_layout,
		.region = deform_region,
		.run = deform_run,
	},
};

FAMILY(ops);
