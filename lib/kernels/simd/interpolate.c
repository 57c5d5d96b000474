// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Interpolate, of which Resize is made: along one axis, each output is a weighted sum of inputs.
 * Inputs 1 and 2 are their indices (i32) and weights, each taps x outputs.
 */
#include "kernels/simd/permute.h"
#include "tensor/loop.h"

/* Rows that share the work of reading a vector of indices. */
#define STRIP 32

struct interpolate {
	int64_t axis;
};

static const struct sluice_param interpolate_params[] = {
	SLUICE_PARAM_INT(struct interpolate, axis, -1),
	{},
};

static int interpolate_infer(struct sluice_node *node)
{
	const struct sluice_shape *table = &node->in[1].shape;
	struct interpolate *p = node->params;
	int err = sluice_axis(&p->axis, node->in->shape.rank);

	if (err)
		return err;
	if (node->in[1].dtype != SLUICE_I32 || table->rank != 2 || !table->dim[0] ||
	    !sluice_shape_equal(table, &node->in[2].shape) || !node->in->shape.dim[p->axis])
		return sluice_fail(-EINVAL, "the indices and weights do not suit input %s",
				   sluice_shape_text(&node->in->shape).s);
	node->out->shape.dim[p->axis] = table->dim[1];
	return 0;
}

static int interpolate_layout(const struct sluice_node *node, struct sluice_layout *in,
			      struct sluice_layout *out)
{
	in->kind = out->kind = SLUICE_LAYOUT_STRIDED;
	return 0;
}

static void interpolate_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			       struct sluice_region *in, struct sluice_region *out)
{
	const struct interpolate *p = node->params;

	in[0].reach[p->axis].extent = 0;
	in[1] = in[2] = (struct sluice_region){};
	cuts->work = node->in[1].shape.dim[0];
	cuts->least = 4096;
}

/* Steps are in elements. */
struct table {
	const int32_t *index;
	const void *weight;
	int64_t taps, pitch;
	/* The box's outputs, and the last input. */
	int64_t count, last;
	int64_t x_step, y_step;
};

/* A model could name this operator, with any indices. */
static always_inline int64_t source(const struct table *t, int64_t tap, int64_t j)
{
	return min((int64_t)(uint32_t)t->index[tap * t->pitch + j], t->last);
}

/* With any strides. */
#define INTERPOLATE_ANY(name, type)                                                        \
	static void name(const struct table *t, type *y, const type *x, int64_t rows,      \
			 int64_t y_row, int64_t x_row)                                     \
	{                                                                                  \
		for (int64_t j = 0; j < t->count; j++) {                                   \
			for (int64_t k = 0; k < t->taps; k++) {                            \
				const type *from = x + source(t, k, j) * t->x_step;        \
				type weight = ((const type *)t->weight)[k * t->pitch + j]; \
				type *to = y + j * t->y_step;                              \
                                                                                           \
				for (int64_t r = 0; r < rows; r++)                         \
					to[r * y_row] = weight * from[r * x_row] +         \
							(k ? to[r * y_row] : (type)-0.0);  \
			}                                                                  \
		}                                                                          \
	}

INTERPOLATE_ANY(interpolate_f32, float)
INTERPOLATE_ANY(interpolate_f64, double)

static always_inline void blend_vectors(const struct table *t, float *y, const float *x, int64_t j,
					int count)
{
	vf total[4];

	UNROLLED
	for (int i = 0; i < count; i++)
		total[i] = -(vf){};
	for (int64_t k = 0; k < t->taps; k++) {
		const float *from = x + source(t, k, j) * t->x_step;
		float weight = ((const float *)t->weight)[k * t->pitch + j];

		UNROLLED
		for (int i = 0; i < count; i++)
			total[i] += weight * vf_load(from + i * LANES);
	}
	UNROLLED
	for (int i = 0; i < count; i++)
		vf_store(y + i * LANES, total[i]);
}

/* Each position along the axis is @n adjacent elements, at least a vector. */
static always_inline void interpolate_runs(const struct table *table, float *y, const float *x,
					   int64_t n, int64_t taps)
{
	struct table t = *table;

	t.taps = taps;

	for (int64_t j = 0; j < t.count; j++, y += t.y_step) {
		int64_t i = 0;

		for (; i + 4 * LANES <= n; i += 4 * LANES)
			blend_vectors(&t, y + i, x + i, j, 4);
		for (; i < n; i += LANES)
			blend_vectors(&t, y + min(i, n - LANES), x + min(i, n - LANES), j, 1);
	}
}

static always_inline bool all_below(vu v, uint32_t limit)
{
	uint32_t most = 0;

	for (int i = 0; i < LANES; i++)
		most |= v[i];
	return most < limit;
}

static always_inline void add_term(float *y, vf weight, vf x, bool is_first)
{
	vf_store(y, is_first ? weight * x : vf_load(y) + weight * x);
}

/* Tap @k of a vector of outputs from @j, in rows along which the axis is contiguous. */
static always_inline void permute_tap(const struct table *t, float *y, const float *x, int64_t k,
				      int64_t j, int64_t rows, int64_t y_row, int64_t x_row)
{
	vf weight = vf_load((const float *)t->weight + k * t->pitch + j);
	int64_t base = min(source(t, k, j), t->last + 1 - LANES);
	vu index = (vu)vf_load(t->index + k * t->pitch + j) - (uint32_t)base;
	int64_t at[LANES];

	if (all_below(index, LANES)) {
#pragma GCC unroll 4
		for (int64_t r = 0; r < rows; r++)
			add_term(y + r * y_row, weight,
				 vf_permute(vf_load(x + r * x_row + base), (vi)index), !k);
		return;
	}
	for (int i = 0; i < LANES; i++)
		at[i] = source(t, k, j + i);
	for (int64_t r = 0; r < rows; r++) {
		vf v;

		UNROLLED
		for (int i = 0; i < LANES; i++)
			v[i] = x[r * x_row + at[i]];
		add_term(y + r * y_row, weight, v, !k);
	}
}

/* The axis is contiguous, and at least a vector long on both sides. */
static void interpolate_strip(const struct table *table, float *y, const float *x, int64_t rows,
			      int64_t y_row, int64_t x_row)
{
	const struct table t = *table;

	for (int64_t next = 0; next < t.count; next += LANES) {
		int64_t j = min(next, t.count - LANES);

		permute_tap(&t, y + j, x, 0, j, rows, y_row, x_row);
		for (int64_t k = 1; k < t.taps; k++)
			permute_tap(&t, y + j, x, k, j, rows, y_row, x_row);
	}
}

static void interpolate_rows(const struct table *t, int size, char *y, const char *x, int64_t rows,
			     int64_t y_row, int64_t x_row)
{
	bool along = t->x_step == 1 && t->y_step == 1 && min(t->count, t->last + 1) >= LANES;

	if (size == 4 && rows >= LANES && x_row == 1 && y_row == 1) {
		/* The usual count of taps gets a loop of its own. */
		if (t->taps == 2)
			interpolate_runs(t, (float *)y, (const float *)x, rows, 2);
		else
			interpolate_runs(t, (float *)y, (const float *)x, rows, t->taps);
		return;
	}
	for (int64_t r = 0; r < rows; r += STRIP) {
		const void *from = x + r * x_row * size;
		void *to = y + r * y_row * size;
		int64_t strip = min(STRIP, rows - r);

		if (size == 8)
			interpolate_f64(t, to, from, strip, y_row, x_row);
		else if (along)
			interpolate_strip(t, to, from, strip, y_row, x_row);
		else
			interpolate_f32(t, to, from, strip, y_row, x_row);
	}
}

static int interpolate_run(const struct sluice_op_task *task)
{
	int64_t axis = ((const struct interpolate *)task->node->params)->axis;
	struct sluice_view x = *task->in, y = *task->out;
	int size = sluice_dtype_size(x.dtype);
	const struct table table = {
		.index = (const int32_t *)task->in[1].data + task->origin[axis],
		.weight = (const char *)task->in[2].data + task->origin[axis] * size,
		.taps = task->in[1].shape.dim[0],
		.pitch = task->in[1].shape.dim[1],
		.count = y.shape.dim[axis],
		.last = x.shape.dim[axis] - 1,
		.x_step = x.stride[axis],
		.y_step = y.stride[axis],
	};
	char *data[LOOP_MAX_VIEWS];
	struct loop loop;

	x.shape.dim[axis] = y.shape.dim[axis] = 1;
	loop_init(&loop, &y, &x, 1);
	for (int64_t p = 0, planes = loop_planes(&loop); p < planes; p++) {
		loop_plane(&loop, p, data);
		for (int64_t r = 0; r < loop.size[1]; r++)
			interpolate_rows(&table, size, data[0] + r * loop.step[1][0],
					 data[1] + r * loop.step[1][1], loop.size[0],
					 loop.step[0][0] / size, loop.step[0][1] / size);
	}
	return 0;
}

static const struct sluice_op ops[] = { {
	.domain = OWN_DOMAIN,
	.name = "Interpolate",
	.min_inputs = 3,
	.max_inputs = 3,
	.types = SLUICE_TYPE(F32) | SLUICE_TYPE(F64),
	.same_type_inputs = BIT(2),
	PARAMS(interpolate_params, struct interpolate),
	.infer = interpolate_infer,
	.layout = interpolate_layout,
	.region = interpolate_region,
	.run = interpolate_run,
} };

FAMILY(ops);
