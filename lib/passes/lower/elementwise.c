// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Elementwise operators that are chains of others, and the rarer types of those with a kernel. */
#include <math.h>

#include "passes/lower.h"

static int lower_pow(struct lower *l)
{
	enum sluice_dtype base = l->in[0]->view.dtype, exponent = l->in[1]->view.dtype;

	if (SLUICE_FLOAT_TYPES & BIT(base))
		return lower_through(l, base == exponent ? base : working_type(base), ALL_INPUTS);
	return lower_through(l, SLUICE_FLOAT_TYPES & BIT(exponent) ? SLUICE_F64 : SLUICE_I64,
			     ALL_INPUTS);
}

/* The signature's data names the operator that joins two inputs. */
static struct value *chain(struct lower *l, enum sluice_dtype dtype)
{
	struct value *total = emit_cast(l->ir, l->in[0], dtype);

	for (int i = 1; i < l->node.n_inputs; i++)
		total = emit(l->ir, l->node.op->data, total, emit_cast(l->ir, l->in[i], dtype));
	return total;
}

static int lower_extreme(struct lower *l)
{
	if (l->node.n_inputs == 2)
		return lower_keep(l);
	l->out[0] = chain(l, l->in[0]->view.dtype);
	return 0;
}

static int lower_sum(struct lower *l)
{
	enum sluice_dtype dtype = l->in[0]->view.dtype;

	l->out[0] = emit_cast(l->ir, chain(l, l->node.n_inputs > 2 ? working_type(dtype) : dtype),
			      dtype);
	return 0;
}

static int lower_mean(struct lower *l)
{
	enum sluice_dtype dtype = l->in[0]->view.dtype, real = working_type(dtype);
	struct value *count = ir_scalar(l->ir, real, l->node.n_inputs);

	l->out[0] = emit_cast(l->ir, emit(l->ir, "Div", chain(l, real), count), dtype);
	return 0;
}

/* Bounds that are known become attributes, which a product can then apply as its last step. */
static int lower_clip(struct lower *l)
{
	float bound[] = { -INFINITY, INFINITY };

	if (!(SLUICE_NARROW_FLOAT_TYPES & BIT(l->in[0]->view.dtype)))
		return lower_keep(l);
	for (int i = 0; i < 2; i++) {
		struct value *given = l->in[1 + i];

		if (given &&
		    (sluice_shape_count(&given->view.shape) != 1 || !ir_known(l->ir, given)))
			return lower_keep(l);
		if (given)
			bound[i] = (float)sluice_view_real(&given->view, 0);
	}
	lower_call(l->ir, "", "Clip",
		   &(struct call){
			   6, l->in, 1, 1,
			   ATTRS(SLUICE_FLOATS("min", bound[0]), SLUICE_FLOATS("max", bound[1])) },
		   l->out);
	return 0;
}

/* The attributes that are only passed on, or have no effect. */
struct others {
	float alpha, bias, lambd, ratio;
	int64_t seed, saturate;
	const char *approximate, *round_mode;
};

static const struct sluice_param swish_params[] = {
	SLUICE_PARAM_FLOAT(struct others, alpha, 1),
	{},
};

static const struct sluice_param gelu_params[] = {
	SLUICE_PARAM_STRING(struct others, approximate, "none"),
	{},
};

static const struct sluice_param shrink_params[] = {
	SLUICE_PARAM_FLOAT(struct others, bias, 0),
	SLUICE_PARAM_FLOAT(struct others, lambd, 0.5f),
	{},
};

static const struct sluice_param dropout_params[] = {
	SLUICE_PARAM_FLOAT(struct others, ratio, 0.5f),
	SLUICE_PARAM_INT(struct others, seed, 0),
	{},
};

static const struct sluice_param cast_like_params[] = {
	SLUICE_PARAM_INT(struct others, saturate, 1),
	SLUICE_PARAM_STRING(struct others, round_mode, "up"),
	{},
};

/* The signature's data names the gate's activation. */
static int lower_gated(struct lower *l)
{
	const struct sluice_view *a = &l->in[0]->view, *b = &l->in[1]->view;
	struct value *gate = emit_cast(l->ir, l->in[0], working_type(a->dtype));
	struct value *linear = emit_cast(l->ir, l->in[1], working_type(a->dtype));

	if (!sluice_shape_equal(&a->shape, &b->shape))
		return sluice_fail(-EINVAL, "A is %s, but B is %s", sluice_shape_text(&a->shape).s,
				   sluice_shape_text(&b->shape).s);
	gate = emit_list(l->ir, l->node.op->data, l->call->attrs, l->call->n_attrs, &gate, 1);
	l->out[0] = emit_cast(l->ir, emit(l->ir, "Mul", gate, linear), a->dtype);
	return 0;
}

static bool is_nonzero(struct lower *l, int i, bool preset)
{
	return l->in[i] ? ir_need(l->ir, l->in[i]) && sluice_view_real(&l->in[i]->view, 0) != 0 :
			  preset;
}

static int lower_dropout(struct lower *l)
{
	const struct sluice_view *x = &l->in[0]->view;
	int err = check_scalar(&l->node, 1, "ratio") ?: check_scalar(&l->node, 2, "training_mode");

	if (err)
		return err;
	if (is_nonzero(l, 2, false) && is_nonzero(l, 1, true))
		return sluice_fail(
			-EOPNOTSUPP,
			"dropping elements at random is not supported; export the model for inference");
	l->out[0] = l->in[0];
	if (l->node.n_outputs > 1)
		l->out[1] = emit_expand(
			l->ir, ir_scalar(l->ir, l->node.opset < 10 ? x->dtype : SLUICE_BOOL, 1),
			&x->shape);
	return 0;
}

static int lower_cast_like(struct lower *l)
{
	l->out[0] = emit_cast(l->ir, l->in[0], l->in[1]->view.dtype);
	return 0;
}

#define VARIADIC(name_, types_, join)                                                            \
	SIGNATURE(name_, 1, SLUICE_VARIADIC), .types = (types_), .same_type_inputs = ALL_INPUTS, \
					      .data = join
#define GATED(name_, table, activation)                                                      \
	SIGNATURE(name_, 2, 2), .types = SLUICE_FLOAT_TYPES, .same_type_inputs = ALL_INPUTS, \
				PARAMS(table, struct others), .data = activation

static const struct lowering lowerings[] = {
	{ { SIGNATURE("Erf", 1, 1), .types = SLUICE_NUMBER_TYPES }, lower_integers_as_reals },
	{ { SIGNATURE("Shrink", 1, 1), .types = SLUICE_NUMBER_TYPES,
	    PARAMS(shrink_params, struct others) },
	  lower_integers_as_reals },
	{ { SIGNATURE("Pow", 2, 2), .types = SLUICE_NUMBER_TYPES }, lower_pow },
	{ { VARIADIC("Max", SLUICE_NUMBER_TYPES, "Max") }, lower_extreme },
	{ { VARIADIC("Min", SLUICE_NUMBER_TYPES, "Min") }, lower_extreme },
	{ { VARIADIC("Sum", SLUICE_NUMBER_TYPES, "Add") }, lower_sum },
	{ { VARIADIC("Mean", SLUICE_FLOAT_TYPES, "Add") }, lower_mean },
	{ { SIGNATURE("Clip", 1, 3), .since = 11, .types = SLUICE_NUMBER_TYPES,
	    .same_type_inputs = ALL_INPUTS },
	  lower_clip },
	{ { GATED("SwiGLU", swish_params, "Swish") }, lower_gated },
	{ { GATED("GeGLU", gelu_params, "Gelu") }, lower_gated },
	{ { SIGNATURE("Dropout", 1, 3), .since = 7, .max_outputs = 2, .types = SLUICE_FLOAT_TYPES,
	    PARAMS(dropout_params, struct others) },
	  lower_dropout },
	{ { SIGNATURE("CastLike", 2, 2), PARAMS(cast_like_params, struct others) },
	  lower_cast_like },
};

LOWERINGS(lowerings);
