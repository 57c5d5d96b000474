// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Operators that move elements of any type without changing them. */
#include "kernels/convert.h"
#include "kernels/family.h"

static int copy_run(const struct sluice_op_task *task)
{
	view_convert(task->out, task->in);
	return 0;
}

struct along {
	int64_t axis;
};

static const struct sluice_param along_params[] = {
	SLUICE_PARAM_INT(struct along, axis, 0),
	{},
};

static int concat_infer(struct sluice_node *node)
{
	struct along *concat = node->params;
	struct sluice_shape *out = &node->out->shape;
	int err = sluice_axis(&concat->axis, out->rank);

	for (int i = 1; i < node->n_inputs && !err; i++) {
		struct sluice_shape other = node->in[i].shape;

		other.dim[concat->axis] = out->dim[concat->axis];
		if (!sluice_shape_equal(&other, out))
			return sluice_fail(-EINVAL, "shapes %s and %s differ off axis %" PRId64,
					   sluice_shape_text(&node->in->shape).s,
					   sluice_shape_text(&node->in[i].shape).s, concat->axis);
		out->dim[concat->axis] += node->in[i].shape.dim[concat->axis];
		err = sluice_shape_check(out);
	}
	return err;
}

static void concat_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			  struct sluice_region *in, struct sluice_region *out)
{
	int axis = (int)((const struct along *)node->params)->axis;
	int64_t start = 0;

	for (int i = 0; i < node->n_inputs; i++) {
		in[i].reach[axis] = (struct sluice_reach){ axis, 1, -start, 1 };
		start += node->in[i].shape.dim[axis];
	}
}

static int concat_run(const struct sluice_op_task *task)
{
	int64_t axis = ((const struct along *)task->node->params)->axis;
	struct sluice_view part = *task->out;
	int64_t step = part.stride[axis] * sluice_dtype_size(part.dtype);

	for (int i = 0; i < task->node->n_inputs; i++) {
		part.shape.dim[axis] = task->in[i].shape.dim[axis];
		view_convert(&part, &task->in[i]);
		part.data = (char *)part.data + part.shape.dim[axis] * step;
	}
	return 0;
}

static void copy_view(struct sluice_view to, struct sluice_view from)
{
	view_convert(&to, &from);
}

#define CACHE_MODES WORDS("linear", "circular")

struct cache {
	int64_t axis;
	const char *mode;
	int is_circular;
};

static const struct sluice_param cache_params[] = {
	SLUICE_PARAM_INT(struct cache, axis, -2),
	SLUICE_PARAM_STRING(struct cache, mode, "linear"),
	{},
};

static int cache_infer(struct sluice_node *node)
{
	const struct sluice_shape *past = &node->in[0].shape;
	struct sluice_shape grown = node->in[1].shape;
	struct cache *cache = node->params;
	int err = sluice_axis(&cache->axis, past->rank);

	err = err ?: pick_word("mode", cache->mode, CACHE_MODES, &cache->is_circular);
	if (err)
		return err;
	if (!cache->axis)
		return sluice_fail(-EINVAL, "axis is 0, which is the batch");
	grown.dim[cache->axis] = max(grown.dim[cache->axis], past->dim[cache->axis]);
	if (!sluice_shape_equal(&grown, past))
		return sluice_fail(-EINVAL, "an update of %s does not fit a cache of %s",
				   sluice_shape_text(&node->in[1].shape).s,
				   sluice_shape_text(past).s);
	if (sluice_node_has(node, 2) &&
	    (node->in[2].dtype != SLUICE_I64 ||
	     !sluice_shape_equal(&node->in[2].shape, SLUICE_SHAPE(past->dim[0]))))
		return sluice_fail(-EINVAL, "write_indices must have an i64 for each of the batch");
	return 0;
}

static void cache_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			 struct sluice_region *in, struct sluice_region *out)
{
	if (sluice_node_has(node, 2))
		in[2].reach[0] = sluice_follow(0);
	/* Cutting later axes would break its runs of memory. */
	cuts->whole_axes = ~0U << ((const struct cache *)node->params)->axis;
}

static int cache_run(const struct sluice_op_task *task)
{
	const struct cache *cache = task->node->params;
	int64_t axis = cache->axis, room = task->out->shape.dim[axis];
	int64_t n = task->in[1].shape.dim[axis];

	if (task->out->data != task->in->data)
		view_convert(task->out, task->in);
	for (int64_t b = 0; b < task->out->shape.dim[0]; b++) {
		struct sluice_view from = view_narrow(task->in[1], 0, b, 1, 1);
		struct sluice_view to = view_narrow(*task->out, 0, b, 1, 1);
		int64_t at = 0, fits;

		if (sluice_node_has(task->node, 2))
			at = ((const int64_t *)task->in[2].data)[b * task->in[2].stride[0]];
		if (at < 0 || (!cache->is_circular && at > room - n))
			return sluice_fail(-ERANGE,
					   "%" PRId64 " steps from index %" PRId64
					   " do not fit a cache of %" PRId64,
					   n, at, room);
		at %= room;
		fits = min(n, room - at);
		copy_view(view_narrow(to, axis, at, fits, 1), view_narrow(from, axis, 0, fits, 1));
		copy_view(view_narrow(to, axis, 0, n - fits, 1),
			  view_narrow(from, axis, fits, n - fits, 1));
	}
	return 0;
}

struct triangle {
	int64_t upper;
};

static const struct sluice_param triangle_params[] = {
	SLUICE_PARAM_INT(struct triangle, upper, 1),
	{},
};

static int triangle_infer(struct sluice_node *node)
{
	if (node->in->shape.rank < 2)
		return sluice_fail(-EINVAL, "it takes matrices, not %s",
				   sluice_shape_text(&node->in->shape).s);
	return check_scalar(node, 1, "k");
}

static void triangle_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			    struct sluice_region *in, struct sluice_region *out)
{
	cuts->whole_axes = BIT(node->in->shape.rank - 1);
}

static int triangle_run(const struct sluice_op_task *task)
{
	const struct sluice_shape *shape = &task->in->shape;
	int64_t rows = shape->dim[shape->rank - 2], columns = shape->dim[shape->rank - 1], k = 0;
	int64_t size = sluice_dtype_size(task->in->dtype), bytes = columns * size;
	bool upper = ((const struct triangle *)task->node->params)->upper;
	const char *x = task->in->data;
	char *y = task->out->data;

	if (sluice_node_has(task->node, 1))
		k = sluice_view_int(&task->in[1], 0);
	k = clamp(k, -2 * SLUICE_MAX_ELEMENTS, 2 * SLUICE_MAX_ELEMENTS) +
	    task->origin[shape->rank - 2] + !upper;
	for (int64_t matrices = shape_span(shape, 0, shape->rank - 2); matrices; matrices--) {
		for (int64_t r = 0; r < rows; r++, x += bytes, y += bytes) {
			int64_t left = clamp(r + k, 0, columns) * size;

			if (upper)
				memcpy((char *)memset(y, 0, left) + left, x + left, bytes - left);
			else
				memset((char *)memcpy(y, x, left) + left, 0, bytes - left);
		}
	}
	return 0;
}

struct shape_of {
	int64_t start, end;
};

static const struct sluice_param shape_params[] = {
	SLUICE_PARAM_INT(struct shape_of, start, 0),
	SLUICE_PARAM_INT(struct shape_of, end, SLUICE_MAX_RANK),
	{},
};

static int shape_infer(struct sluice_node *node)
{
	struct shape_of *shape = node->params;
	int rank = node->in->shape.rank;

	shape->start = clamp(shape->start + (shape->start < 0 ? rank : 0), 0, rank);
	shape->end = clamp(shape->end + (shape->end < 0 ? rank : 0), shape->start, rank);
	node->out->dtype = SLUICE_I64;
	node->out->shape = (struct sluice_shape){ 1, { shape->end - shape->start } };
	return 0;
}

static int shape_run(const struct sluice_op_task *task)
{
	const struct shape_of *shape = task->node->params;

	memcpy(task->out->data, &task->node->in->shape.dim[shape->start],
	       sluice_view_bytes(task->out));
	return 0;
}

#define COPY(name_)                                                                       \
	.domain = OWN_DOMAIN, .name = name_, .flags = SLUICE_OP_STRIDED, .min_inputs = 1, \
	.max_inputs = 1, .region = sluice_region_elementwise, .run = copy_run

static const struct sluice_op ops[] = {
	/* Neither is ever a view. A graph may fuse Copy with its neighbours. */
	{ COPY("Copy") },
	{ COPY("MemcpyAsync") },
	{
		.name = "Concat",
		.since = 4,
		.flags = SLUICE_OP_STRIDED,
		.min_inputs = 1,
		.max_inputs = SLUICE_VARIADIC,
		.same_type_inputs = ALL_INPUTS,
		PARAMS(along_params, struct along),
		.infer = concat_infer,
		.region = concat_region,
		.run = concat_run,
	},
	{
		.name = "TensorScatter",
		.flags = SLUICE_OP_STRIDED,
		.min_inputs = 2,
		.max_inputs = 3,
		.same_type_inputs = BIT(1),
		.in_place_inputs = BIT(0),
		PARAMS(cache_params, struct cache),
		.infer = cache_infer,
		.region = cache_region,
		.run = cache_run,
	},
	{
		.name = "Trilu",
		.min_inputs = 1,
		.max_inputs = 2,
		PARAMS(triangle_params, struct triangle),
		.infer = triangle_infer,
		.region = triangle_region,
		.run = triangle_run,
	},
	{
		.name = "Shape",
		.min_inputs = 1,
		.max_inputs = 1,
		.shape_inputs = BIT(0),
		PARAMS(shape_params, struct shape_of),
		.infer = shape_infer,
		.run = shape_run,
	},
};

FAMILY(ops);
