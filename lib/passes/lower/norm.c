// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Normalisations. Where a kernel does the whole job, it is kept. */
#include "passes/terms.h"

struct norm {
	struct sluice_attr axes;
	int64_t axis, stash_type, num_groups, p, size;
	float epsilon, alpha, beta, bias;
};

#define EPSILON(preset) SLUICE_PARAM_FLOAT(struct norm, epsilon, preset)
#define LAST_AXIS SLUICE_PARAM_INT(struct norm, axis, -1)
#define STASH_TYPE SLUICE_PARAM_INT(struct norm, stash_type, SLUICE_F32)

static const struct sluice_param layer_params[] = { LAST_AXIS, STASH_TYPE, EPSILON(1e-5f), {} };
static const struct sluice_param instance_params[] = { EPSILON(1e-5f), {} };
static const struct sluice_param lp_params[] = {
	LAST_AXIS,
	SLUICE_PARAM_INT(struct norm, p, 2),
	{},
};

static const struct sluice_param group_params[] = {
	SLUICE_PARAM_INT(struct norm, num_groups, 0),
	STASH_TYPE,
	EPSILON(1e-5f),
	{},
};

static const struct sluice_param mvn_params[] = {
	SLUICE_PARAM_LIST(struct norm, axes, INTS),
	EPSILON(1e-9f),
	{},
};

static const struct sluice_param lrn_params[] = {
	SLUICE_PARAM_FLOAT(struct norm, alpha, 1e-4f),
	SLUICE_PARAM_FLOAT(struct norm, beta, 0.75f),
	SLUICE_PARAM_FLOAT(struct norm, bias, 1),
	SLUICE_PARAM_INT(struct norm, size, 0),
	{},
};

/* In f32 at least. */
struct moments {
	struct value *mean, *variance;
};

static struct value *square(struct ir *ir, struct value *x)
{
	return emit(ir, "Mul", x, x);
}

/* Over the axes in @mask. @variance, if given, is that within each element of @x. */
static struct moments moments_over(struct ir *ir, struct value *x, struct value *variance,
				   uint32_t mask)
{
	struct value *mean = emit_reduced(ir, "ReduceMean", x, mask);
	struct value *squares = square(ir, emit(ir, "Sub", x, mean));

	squares = variance ? emit(ir, "Add", squares, variance) : squares;
	return (struct moments){ mean, emit_reduced(ir, "ReduceMean", squares, mask) };
}

/* Of each channel of each image: N x C x 1. */
static struct moments plane_moments(struct ir *ir, struct value *x)
{
	const struct sluice_shape *shape = &x->view.shape;
	struct value *out[2];

	x = RESHAPE(ir, x, shape->dim[0], shape->dim[1], shape_span(shape, 2, shape->rank));
	if (x->view.dtype == SLUICE_F64)
		return moments_over(ir, x, NULL, BIT(2));
	lower_call(ir, OWN_DOMAIN, "Moments", &(struct call){ SLUICE_LATEST_OPSET, &x, 1, 2 }, out);
	return (struct moments){ out[0], out[1] };
}

/* Over all axes of @x but axis 1. They stay, with size 1. */
static struct moments channel_moments(struct ir *ir, struct value *x)
{
	struct sluice_shape shape = x->view.shape;
	struct moments m;

	if (shape.rank < 3)
		return moments_over(ir, emit_widened(ir, x), NULL, BIT(0));
	m = plane_moments(ir, x);
	m = shape.dim[0] == 1 ? m : moments_over(ir, m.mean, m.variance, BIT(0));
	return (struct moments){ emit_along(ir, m.mean, shape.rank, 1),
				 emit_along(ir, m.variance, shape.rank, 1) };
}

static struct value *deviation(struct ir *ir, struct value *variance, float epsilon)
{
	return emit(ir, "Sqrt", emit_by(ir, "Add", variance, epsilon));
}

static struct value *scaled_and_shifted(struct ir *ir, struct value *x, struct value *scale,
					struct value *shift)
{
	struct value *y = emit(ir, "Add", emit(ir, "Mul", emit_widened(ir, x), scale), shift);

	return emit_cast(ir, y, x->view.dtype);
}

struct batch_norm {
	float epsilon, momentum;
	int64_t spatial, training_mode, is_test;
};

static const struct sluice_param batch_norm_params[] = {
	SLUICE_PARAM_FLOAT(struct batch_norm, epsilon, 1e-5f),
	SLUICE_PARAM_FLOAT(struct batch_norm, momentum, 0.9f),
	SLUICE_PARAM_INT(struct batch_norm, spatial, 1),
	SLUICE_PARAM_INT(struct batch_norm, training_mode, 0),
	SLUICE_PARAM_INT(struct batch_norm, is_test, 1),
	{},
};

/* Puts the batch's own mean and variance in place of the @running ones, and gives those updated. */
static void train(struct lower *l, struct value *running[2])
{
	const struct batch_norm *norm = l->node.params;
	struct ir *ir = l->ir;
	struct moments moments = channel_moments(ir, l->in[0]);

	for (int i = 0; i < 2; i++) {
		const struct sluice_view *given = &l->in[3 + i]->view;
		struct value *own = emit_reshape(ir, i ? moments.variance : moments.mean,
						 &running[i]->view.shape);
		struct value *next = emit(ir, "Add", emit_by(ir, "Mul", running[i], norm->momentum),
					  emit_by(ir, "Mul", own, 1 - norm->momentum));

		l->out[1 + i] = emit_cast(ir, emit_reshape(ir, next, &given->shape), given->dtype);
		running[i] = own;
	}
}

static int lower_batch_norm(struct lower *l)
{
	const struct batch_norm *norm = l->node.params;
	const struct sluice_view *x = &l->in[0]->view;
	enum sluice_dtype real = working_type(x->dtype);
	struct sluice_shape channels = { max(x->shape.rank - 1, 1), { 1 } };
	struct value *p[5], *scale, *shift;
	struct ir *ir = l->ir;

	if (norm->training_mode ? l->node.n_outputs > 3 : l->node.n_outputs > 1)
		return sluice_fail(-EOPNOTSUPP,
				   "training is supported only by training_mode, from opset 14");
	for (int a = 1; a < x->shape.rank; a++)
		channels.dim[a - 1] = a == 1 || !norm->spatial ? x->shape.dim[a] : 1;
	for (int i = 1; i < 5; i++)
		p[i] = emit_cast(ir, emit_reshape(ir, l->in[i], &channels), real);
	if (norm->training_mode)
		train(l, &p[3]);
	scale = emit(ir, "Div", p[1], deviation(ir, p[4], norm->epsilon));
	shift = emit(ir, "Sub", p[2], emit(ir, "Mul", p[3], scale));
	l->out[0] = scaled_and_shifted(ir, l->in[0], scale, shift);
	return 0;
}

static bool suits_row_kernel(const struct lower *l, int64_t axis)
{
	const struct sluice_shape *x = &l->in[0]->view.shape;
	bool suits = l->in[0]->view.dtype != SLUICE_F64 &&
		     ((const struct norm *)l->node.params)->stash_type == SLUICE_F32;

	for (int i = 1; i < l->node.n_inputs; i++) {
		const struct sluice_shape *w = &l->in[i]->view.shape;

		suits &= l->in[i]->view.dtype == l->in[0]->view.dtype &&
			 count_of(l->in[i]) == shape_span(x, axis, x->rank) &&
			 shape_span(w, 0, w->rank - (x->rank - axis)) == 1;
	}
	return suits;
}

/* LayerNormalization, and RMSNormalization, which takes no mean off. */
static int lower_layer(struct lower *l)
{
	const struct sluice_shape *shape = &l->in[0]->view.shape;
	struct norm *p = l->node.params;
	struct ir *ir = l->ir;
	struct value *x, *mean, *inverse;
	int err = sluice_axis(&p->axis, shape->rank);
	bool centres = l->node.op->max_inputs > 2;

	err = err ?: check_broadcasts(l->in[1], "the scale", shape);
	err = err ?: check_broadcasts(centres ? l->in[2] : NULL, "the bias", shape);
	if (err || suits_row_kernel(l, p->axis))
		return err ?: lower_keep(l);
	x = emit_widened(ir, l->in[0]);
	mean = emit_reduced(ir, "ReduceMean", x, ~0U << p->axis);
	x = centres ? emit(ir, "Sub", x, mean) : x;
	inverse = emit_reduced(ir, "ReduceMean", square(ir, x), ~0U << p->axis);
	inverse = emit(ir, "Reciprocal", deviation(ir, inverse, p->epsilon));
	x = emit(ir, "Mul", emit(ir, "Mul", x, inverse), emit_cast(ir, l->in[1], x->view.dtype));
	if (centres && l->in[2])
		x = emit(ir, "Add", x, emit_cast(ir, l->in[2], x->view.dtype));
	l->out[0] = emit_cast(ir, x, l->in[1]->view.dtype);
	for (int i = 1; i < l->node.n_outputs; i++)
		l->out[i] = emit_cast(ir, i == 1 ? mean : inverse, p->stash_type);
	return 0;
}

/* @groups of channels share statistics. The scale and bias have @weights elements. */
static int normalise_groups(struct lower *l, int64_t groups, int64_t weights)
{
	const struct norm *p = l->node.params;
	struct sluice_shape shape = l->in[0]->view.shape, grouped;
	struct value *x = l->in[0], *w[3], *scale, *shift;
	struct ir *ir = l->ir;
	struct moments m;
	int err = check_shape(&l->in[1]->view, "the scale", SLUICE_SHAPE(weights)) ?:
			  check_shape(&l->in[2]->view, "the bias", SLUICE_SHAPE(weights));

	l->out[0] = x;
	if (err || !count_of(x))
		return err;
	if (shape.rank < 2 || groups < 1 || shape.dim[1] % groups)
		return sluice_fail(-EINVAL, "input %s cannot be split into %" PRId64 " groups",
				   sluice_shape_text(&shape).s, groups);
	grouped = *SLUICE_SHAPE(shape.dim[0], groups, shape.dim[1] / groups);
	m = plane_moments(ir, x);
	if (groups < shape.dim[1])
		m = moments_over(ir, emit_reshape(ir, m.mean, &grouped),
				 emit_reshape(ir, m.variance, &grouped), BIT(2));
	for (int i = 1; i < 3; i++)
		w[i] = emit_widened(ir, RESHAPE(ir, l->in[i], groups, weights / groups));
	scale = emit(ir, "Div", w[1], deviation(ir, m.variance, p->epsilon));
	shift = emit(ir, "Sub", w[2], emit(ir, "Mul", m.mean, scale));
	for (int a = 2; a < shape.rank; a++)
		shape.dim[a] = 1;
	scale = emit_reshape(ir, emit_expand(ir, scale, &grouped), &shape);
	shift = emit_reshape(ir, emit_expand(ir, shift, &grouped), &shape);
	l->out[0] = scaled_and_shifted(ir, x, scale, shift);
	return 0;
}

static int lower_instance(struct lower *l)
{
	return normalise_groups(l, l->in[0]->view.shape.dim[1], l->in[0]->view.shape.dim[1]);
}

static int lower_group(struct lower *l)
{
	int64_t groups = ((const struct norm *)l->node.params)->num_groups;

	return normalise_groups(l, groups,
				l->node.opset < 21 ? groups : l->in[0]->view.shape.dim[1]);
}

static int lower_mvn(struct lower *l)
{
	struct norm *p = l->node.params;
	int rank = l->in[0]->view.shape.rank;
	struct int_list axes = { true, 3, { 0, 2, 3 } };
	struct ir *ir = l->ir;
	struct value *x = emit_widened(ir, l->in[0]);
	struct moments m;
	uint32_t mask;
	int err = p->axes.type ? int_list_read(&l->node, 1, &p->axes, "axes", &axes) : 0;

	err = err ?: int_list_axes(&axes, rank, &mask);
	if (err)
		return err;
	m = rank > 2 && mask == BIT(rank) - 1 - BIT(1) ? channel_moments(ir, l->in[0]) :
							 moments_over(ir, x, NULL, mask ?: ~0U);
	x = emit(ir, "Div", emit(ir, "Sub", x, m.mean),
		 emit_by(ir, "Add", emit(ir, "Sqrt", m.variance), p->epsilon));
	l->out[0] = emit_cast(ir, x, l->in[0]->view.dtype);
	return 0;
}

static int lower_lp(struct lower *l)
{
	struct norm *p = l->node.params;
	struct ir *ir = l->ir;
	struct value *x = emit_widened(ir, l->in[0]), *norm;
	int err = sluice_axis(&p->axis, l->in[0]->view.shape.rank);

	if (err || (p->p != 1 && p->p != 2))
		return err ?: sluice_fail(-EINVAL, "p is %" PRId64 "; it must be 1 or 2", p->p);
	norm = emit_reduced(ir, p->p == 1 ? "ReduceL1" : "ReduceL2", x, BIT(p->axis));
	norm = emit(ir, "Where", emit_by(ir, "Equal", norm, 0), ir_scalar(ir, x->view.dtype, 1),
		    norm);
	l->out[0] = emit_cast(ir, emit(ir, "Div", x, norm), l->in[0]->view.dtype);
	return 0;
}

static int lower_lrn(struct lower *l)
{
	const struct sluice_shape *shape = &l->in[0]->view.shape;
	const struct norm *p = l->node.params;
	struct value *x = l->in[0], *sums;
	struct ir *ir = l->ir;

	if (x->view.dtype != SLUICE_F64 || p->size < 1)
		return lower_keep(l);
	sums = RESHAPE(ir, square(ir, x), shape->dim[0], 1, shape->dim[1],
		       shape_span(shape, 2, shape->rank));
	sums = emit_with(ir, "sluice.SumPool",
			 ATTRS(SLUICE_INTS("kernel_shape", p->size, 1),
			       SLUICE_INTS("pads", (p->size - 1) / 2, 0, p->size / 2, 0)),
			 sums);
	sums = emit_by(ir, "Mul", emit_reshape(ir, sums, shape), p->alpha / (double)p->size);
	l->out[0] =
		emit(ir, "Div", x, emit_by(ir, "Pow", emit_by(ir, "Add", sums, p->bias), p->beta));
	return 0;
}

#define NORM(name, least, most, table) \
	TAKES(name, least, most, SLUICE_FLOAT_TYPES), PARAMS(table, struct norm)

static const struct lowering lowerings[] = {
	{ { TAKES("BatchNormalization", 5, 5, SLUICE_FLOAT_TYPES), .since = 6, .max_outputs = 5,
	    PARAMS(batch_norm_params, struct batch_norm) },
	  lower_batch_norm },
	{ { NORM("LayerNormalization", 2, 3, layer_params), .max_outputs = 3,
	    .same_type_inputs = ALL_INPUTS },
	  lower_layer },
	{ { NORM("RMSNormalization", 2, 2, layer_params) }, lower_layer },
	{ { NORM("InstanceNormalization", 3, 3, instance_params), .same_type_inputs = ALL_INPUTS },
	  lower_instance },
	{ { NORM("GroupNormalization", 3, 3, group_params), .same_type_inputs = ALL_INPUTS },
	  lower_group },
	{ { NORM("MeanVarianceNormalization", 1, 1, mvn_params) }, lower_mvn },
	{ { NORM("LpNormalization", 1, 1, lp_params) }, lower_lp },
	{ { NORM("LRN", 1, 1, lrn_params) }, lower_lrn },
};

LOWERINGS(lowerings);
