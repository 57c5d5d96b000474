// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Operators that only look at their input's memory in another way. */
#include "kernels/family.h"

static bool reshape_view(struct sluice_node *node, int i, int64_t *offset)
{
	return sluice_view_reshape(node->out, node->in);
}

struct reshape {
	int64_t allowzero;
};

static const struct sluice_param reshape_params[] = {
	SLUICE_PARAM_INT(struct reshape, allowzero, 0),
	{},
};

static int reshape_infer(struct sluice_node *node)
{
	const struct reshape *reshape = node->params;
	const struct sluice_shape *in = &node->in->shape;
	struct sluice_shape *out = &node->out->shape;
	int64_t count = sluice_shape_count(in), known;
	struct int_list sizes;
	int open = -1, err = int_list_read(node, 1, NULL, "shape", &sizes);

	if (err)
		return err;
	out->rank = sizes.count;
	for (int a = 0; a < min(sizes.count, SLUICE_MAX_RANK); a++) {
		out->dim[a] = !sizes.v[a] && !reshape->allowzero && a < in->rank ? in->dim[a] :
										   sizes.v[a];
		if (sizes.v[a] == -1 && open < 0)
			out->dim[open = a] = 1;
	}
	err = sluice_shape_check(out);
	if (err)
		return err;
	known = sluice_shape_count(out);
	if (open >= 0)
		out->dim[open] = known && count % known == 0 ? count / known : -1;
	if (open >= 0 ? out->dim[open] < 0 : known != count)
		return sluice_fail(-EINVAL, "cannot reshape %s to %s", sluice_shape_text(in).s,
				   sluice_shape_text(out).s);
	return 0;
}

struct flatten {
	int64_t axis;
};

static const struct sluice_param flatten_params[] = {
	SLUICE_PARAM_INT(struct flatten, axis, 1),
	{},
};

static int flatten_infer(struct sluice_node *node)
{
	const struct sluice_shape *in = &node->in->shape;
	int64_t axis = ((struct flatten *)node->params)->axis;
	int err = axis == in->rank ? 0 : sluice_axis(&axis, in->rank);

	if (!err)
		node->out->shape = (struct sluice_shape){
			2, { shape_span(in, 0, axis), shape_span(in, axis, in->rank) }
		};
	return err;
}

struct squeeze {
	struct sluice_attr axes;
};

static const struct sluice_param squeeze_params[] = {
	SLUICE_PARAM_LIST(struct squeeze, axes, INTS),
	{},
};

static int squeeze_infer(struct sluice_node *node)
{
	const struct sluice_shape *in = &node->in->shape;
	struct sluice_shape *out = &node->out->shape;
	struct int_list axes;
	uint32_t mask;
	int err = int_list_read(node, 1, node->params, "axes", &axes) ?:
			  int_list_axes(&axes, in->rank, &mask);

	out->rank = 0;
	for (int a = 0; a < in->rank && !err; a++) {
		if (axes.count ? !(mask & BIT(a)) : in->dim[a] != 1)
			out->dim[out->rank++] = in->dim[a];
		else if (in->dim[a] != 1)
			return sluice_fail(-EINVAL, "axis %d of %s is not of size 1", a,
					   sluice_shape_text(in).s);
	}
	return err;
}

static int unsqueeze_infer(struct sluice_node *node)
{
	const struct sluice_shape *in = &node->in->shape;
	struct sluice_shape *out = &node->out->shape;
	struct int_list axes;
	uint32_t mask;
	int err = int_list_read(node, 1, node->params, "axes", &axes) ?:
			  int_list_axes(&axes, in->rank + axes.count, &mask);

	if (err)
		return err;
	out->rank = in->rank + axes.count;
	for (int a = 0, from = 0; a < min(out->rank, SLUICE_MAX_RANK); a++)
		out->dim[a] = mask & BIT(a) ? 1 : in->dim[from++];
	return 0;
}

struct transpose {
	struct sluice_attr perm;
	int8_t from[SLUICE_MAX_RANK];
};

static const struct sluice_param transpose_params[] = {
	SLUICE_PARAM_LIST(struct transpose, perm, INTS),
	{},
};

static int transpose_infer(struct sluice_node *node)
{
	struct transpose *transpose = node->params;
	const struct sluice_shape *in = &node->in->shape;
	struct int_list perm;
	uint32_t mask;
	int err = int_list_read(node, 1, &transpose->perm, "perm", &perm) ?:
			  int_list_axes(&perm, in->rank, &mask);

	if (!err && perm.count && perm.count != in->rank)
		return sluice_fail(-EINVAL, "perm has %d entries for rank %d", perm.count,
				   in->rank);
	for (int a = 0; a < in->rank && !err; a++) {
		transpose->from[a] = (int8_t)(perm.count ? perm.v[a] : in->rank - 1 - a);
		node->out->shape.dim[a] = in->dim[transpose->from[a]];
	}
	return err;
}

static bool transpose_view(struct sluice_node *node, int i, int64_t *offset)
{
	const struct transpose *transpose = node->params;

	for (int a = 0; a < node->out->shape.rank; a++)
		node->out->stride[a] = node->in->stride[transpose->from[a]];
	return true;
}

struct slice {
	struct sluice_attr starts, ends, axes;
	/* For each axis; a step of 0 leaves it as it is. */
	int64_t first[SLUICE_MAX_RANK], step[SLUICE_MAX_RANK];
};

static const struct sluice_param slice_params[] = {
	SLUICE_PARAM_LIST(struct slice, starts, INTS),
	SLUICE_PARAM_LIST(struct slice, ends, INTS),
	SLUICE_PARAM_LIST(struct slice, axes, INTS),
	{},
};

static void slice_axis(struct sluice_node *node, int64_t axis, int64_t start, int64_t end,
		       int64_t step)
{
	struct slice *slice = node->params;
	int64_t size = node->in->shape.dim[axis], count;

	/* A longer step takes one element all the same, and could overflow a stride. */
	step = clamp(step, -size - 1, size + 1);
	start += start < 0 ? size : 0;
	end += end < 0 ? size : 0;
	start = clamp(start, 0, step > 0 ? size : size - 1);
	end = step > 0 ? clamp(end, 0, size) : clamp(end, -1, size - 1);
	count = DIV_ROUND_UP(max(step > 0 ? end - start : start - end, 0), llabs(step));
	node->out->shape.dim[axis] = count;
	slice->first[axis] = count ? start : 0;
	slice->step[axis] = step;
}

static int slice_infer(struct sluice_node *node)
{
	struct slice *slice = node->params;
	struct int_list starts, ends, axes, steps;
	uint32_t mask;
	int err = int_list_read(node, 1, &slice->starts, "starts", &starts);

	err = err ?: int_list_read(node, 2, &slice->ends, "ends", &ends);
	err = err ?: int_list_read(node, 3, &slice->axes, "axes", &axes);
	err = err ?: int_list_read(node, 4, NULL, "steps", &steps);
	if (err)
		return err;
	for (; !axes.given && axes.count < starts.count; axes.count++)
		axes.v[axes.count] = axes.count;
	if (!starts.given || ends.count != starts.count || axes.count != starts.count ||
	    (steps.given && steps.count != starts.count))
		return sluice_fail(-EINVAL, "starts, ends, axes and steps must be of one length");
	err = int_list_axes(&axes, node->in->shape.rank, &mask);
	for (int k = 0; k < axes.count && !err; k++) {
		if (steps.given && !steps.v[k])
			return sluice_fail(-EINVAL, "a step is 0");
		slice_axis(node, axes.v[k], starts.v[k], ends.v[k], steps.given ? steps.v[k] : 1);
	}
	return err;
}

static bool slice_view(struct sluice_node *node, int i, int64_t *offset)
{
	const struct slice *slice = node->params;

	for (int a = 0; a < node->out->shape.rank; a++) {
		int64_t step = node->out->shape.dim[a] > 1 ? slice->step[a] : 0;

		*offset += slice->first[a] * node->in->stride[a];
		node->out->stride[a] = node->in->stride[a] * (step ?: 1);
	}
	return true;
}

static int expand_infer(struct sluice_node *node)
{
	struct sluice_shape shape;

	return shape_read(node, 1, "shape", &shape) ?:
		       sluice_shape_broadcast(&node->out->shape, &shape);
}

static bool expand_view(struct sluice_node *node, int i, int64_t *offset)
{
	const struct sluice_view *in = node->in;

	for (int a = node->out->shape.rank - 1, from = in->shape.rank - 1; a >= 0; a--, from--)
		node->out->stride[a] = from < 0 || in->shape.dim[from] == 1 ? 0 : in->stride[from];
	return true;
}

struct split {
	struct sluice_attr split;
	int64_t axis, num_outputs;
	/* The first outputs, and their sizes together: views are asked for in order. */
	int64_t counted, start;
};

static const struct sluice_param split_params[] = {
	SLUICE_PARAM_LIST(struct split, split, INTS),
	SLUICE_PARAM_INT(struct split, axis, 0),
	SLUICE_PARAM_INT(struct split, num_outputs, 0),
	{},
};

/* Equal parts, of which the last may be shorter. */
static int split_evenly(struct sluice_node *node, int64_t size)
{
	const struct split *split = node->params;
	int64_t parts = split->num_outputs ?: node->n_outputs, part;

	if (parts < node->n_outputs || (node->opset < 18 && size % parts))
		return sluice_fail(-EINVAL,
				   "cannot split a size of %" PRId64 " into %" PRId64
				   " equal parts for %d outputs",
				   size, parts, node->n_outputs);
	part = DIV_ROUND_UP(size, parts);
	for (int i = 0; i < node->n_outputs; i++)
		node->out[i].shape.dim[split->axis] = clamp(size - i * part, 0, part);
	return 0;
}

static int split_as_listed(struct sluice_node *node, const struct sluice_view *sizes, int64_t size)
{
	const struct split *split = node->params;
	int64_t count = sluice_shape_count(&sizes->shape), left = size;

	if (sluice_dtype_kind(sizes->dtype) != 'i' || count < node->n_outputs)
		return sluice_fail(-EINVAL, "split must be a list of %d integers", node->n_outputs);
	for (int64_t i = 0; i < count && left >= 0; i++) {
		int64_t part = sluice_view_int(sizes, i);

		left = part < 0 ? -1 : left - part;
		if (i < node->n_outputs)
			node->out[i].shape.dim[split->axis] = part;
	}
	if (left)
		return sluice_fail(-EINVAL, "the sizes in split do not add up to %" PRId64, size);
	return 0;
}

static int split_infer(struct sluice_node *node)
{
	struct split *split = node->params;
	struct sluice_view sizes = { (void *)split->split.ints,
				     SLUICE_I64,
				     { 1, { (int64_t)split->split.count } } };
	int err = sluice_axis(&split->axis, node->in->shape.rank);

	if (err)
		return err;
	if (sluice_node_has(node, 1))
		sizes = node->in[1];
	if (!sluice_shape_count(&sizes.shape))
		return split_evenly(node, node->in->shape.dim[split->axis]);
	return split_as_listed(node, &sizes, node->in->shape.dim[split->axis]);
}

static bool split_view(struct sluice_node *node, int i, int64_t *offset)
{
	struct split *split = node->params;

	if (i < split->counted)
		split->counted = split->start = 0;
	for (; split->counted < i; split->counted++)
		split->start += node->out[split->counted].shape.dim[split->axis];
	if (node->out[i].shape.dim[split->axis])
		*offset += split->start * node->in->stride[split->axis];
	memcpy(node->out[i].stride, node->in->stride, sizeof(node->in->stride));
	return true;
}

/* A matrix of the given shape, with one of a list's elements on each diagonal, lowest first. */
static int diagonals_infer(struct sluice_node *node)
{
	struct sluice_shape *out = &node->out->shape;
	int err = shape_read(node, 1, "shape", out);

	if (!err &&
	    (out->rank != 2 ||
	     !sluice_shape_equal(&node->in->shape, SLUICE_SHAPE(out->dim[0] + out->dim[1]))))
		return sluice_fail(-EINVAL,
				   "it takes an element for each row and column of a matrix");
	return err;
}

static bool diagonals_view(struct sluice_node *node, int i, int64_t *offset)
{
	node->out->stride[0] = -node->in->stride[0];
	node->out->stride[1] = node->in->stride[0];
	*offset = max(node->out->shape.dim[0] - 1, 0) * node->in->stride[0];
	return true;
}

#define VIEW(name_, inputs) \
	.name = name_, .min_inputs = 1, .max_inputs = inputs, .value_inputs = ~BIT(0)

static const struct sluice_op ops[] = {
	{ VIEW("Identity", 1), .view = reshape_view },
	{ .name = "Reshape",
	  .since = 5,
	  .min_inputs = 2,
	  .max_inputs = 2,
	  .value_inputs = BIT(1),
	  PARAMS(reshape_params, struct reshape),
	  .infer = reshape_infer,
	  .view = reshape_view },
	{ VIEW("Flatten", 1), PARAMS(flatten_params, struct flatten), .infer = flatten_infer,
	  .view = reshape_view },
	{ VIEW("Squeeze", 2), PARAMS(squeeze_params, struct squeeze), .infer = squeeze_infer,
	  .view = reshape_view },
	{ VIEW("Unsqueeze", 2), PARAMS(squeeze_params, struct squeeze), .infer = unsqueeze_infer,
	  .view = reshape_view },
	{ VIEW("Transpose", 1), PARAMS(transpose_params, struct transpose),
	  .infer = transpose_infer, .view = transpose_view },
	{ VIEW("Slice", 5), PARAMS(slice_params, struct slice), .infer = slice_infer,
	  .view = slice_view },
	{ .name = "Expand",
	  .min_inputs = 2,
	  .max_inputs = 2,
	  .value_inputs = BIT(1),
	  .infer = expand_infer,
	  .view = expand_view },
	{ VIEW("Diagonals", 2), .domain = OWN_DOMAIN, .infer = diagonals_infer,
	  .view = diagonals_view },
	{ VIEW("Split", 2), .since = 2, .max_outputs = SLUICE_VARIADIC,
	  PARAMS(split_params, struct split), .infer = split_infer, .view = split_view },
};

FAMILY(ops);
