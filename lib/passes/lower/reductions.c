// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Operators that are made of reductions, and reductions of integers that go through reals. */
#include "kernels/reduction.h"
#include "passes/terms.h"

/* The operator @name on @x, with the attributes and axes of the node at hand. */
static struct value *reduce_alike(struct lower *l, const char *name, struct value *x)
{
	return emit_list(l->ir, name, l->call->attrs, l->call->n_attrs,
			 (struct value *[]){ x, l->in[1] }, l->node.n_inputs);
}

static int lower_sum_of_terms(struct lower *l)
{
	bool squares = l->node.op->data;
	struct value *x = l->in[0];

	if (SLUICE_FLOAT_TYPES & BIT(x->view.dtype))
		return lower_keep(l);
	l->out[0] = reduce_alike(l, "ReduceSum",
				 squares ? emit(l->ir, "Mul", x, x) : emit(l->ir, "Abs", x));
	return 0;
}

/* The largest element is taken out first, unless it is infinite, so that nothing overflows. */
static int lower_log_sum_exp(struct lower *l)
{
	const struct reduction *reduction = l->node.params;
	enum sluice_dtype dtype = l->in[0]->view.dtype;
	enum sluice_dtype real = SLUICE_NARROW_FLOAT_TYPES & BIT(dtype) ? SLUICE_F32 : SLUICE_F64;
	int err = reduction_read_axes(&l->node);
	struct value *x, *most, *y;
	struct ir *ir = l->ir;

	if (err)
		return err;
	reduction_set_shape(&l->node);
	x = emit_cast(ir, l->in[0], real);
	most = emit_reduced(ir, "ReduceMax", x, reduction->mask);
	most = emit(ir, "Where", emit(ir, "IsInf", most), ir_scalar(ir, real, 0), most);
	y = emit_reduced(ir, "ReduceLogSum", emit(ir, "Exp", emit(ir, "Sub", x, most)),
			 reduction->mask);
	l->out[0] = emit_reshape(ir, emit_cast(ir, emit(ir, "Add", y, most), dtype),
				 &l->node.out->shape);
	return 0;
}

struct along {
	int64_t axis;
};

static const struct sluice_param flattening_params[] = {
	SLUICE_PARAM_INT(struct along, axis, 1),
	{},
};

static const struct sluice_param along_params[] = {
	SLUICE_PARAM_INT(struct along, axis, -1),
	{},
};

/* Before opset 13, Softmax and its kin run over the axis and all later ones together. */
static bool flattens(const struct lower *l)
{
	return l->node.op->since < 13;
}

/* The kernels serve types up to f32. */
static int lower_softmax(struct lower *l)
{
	int64_t axis = ((struct along *)l->node.params)->axis;
	bool is_log = l->node.op->data;
	struct value *x = l->in[0], *e;
	struct ir *ir = l->ir;
	uint32_t mask;
	int err = sluice_axis(&axis, x->view.shape.rank);

	if (err || x->view.dtype != SLUICE_F64)
		return err ?: lower_keep(l);
	mask = flattens(l) ? ~0U << axis : BIT(axis);
	x = emit(ir, "Sub", x, emit_reduced(ir, "ReduceMax", x, mask));
	e = emit(ir, "Exp", x);
	l->out[0] = is_log ? emit(ir, "Sub", x, emit_reduced(ir, "ReduceLogSum", e, mask)) :
			     emit(ir, "Div", e, emit_reduced(ir, "ReduceSum", e, mask));
	return 0;
}

static int lower_hardmax(struct lower *l)
{
	int64_t axis = ((struct along *)l->node.params)->axis;
	const struct sluice_view *in = &l->in[0]->view;
	struct value *x = l->in[0], *hit;
	struct ir *ir = l->ir;
	int err = sluice_axis(&axis, in->shape.rank);

	l->out[0] = x;
	if (err || !sluice_shape_count(&in->shape))
		return err;
	if (flattens(l)) {
		x = emit_with(ir, "Flatten", ATTRS(SLUICE_INTS("axis", axis)), x);
		axis = 1;
	}
	hit = emit_with(ir, "ArgMax", ATTRS(SLUICE_INTS("axis", axis)), x);
	x = emit_with(ir, "ScatterElements", ATTRS(SLUICE_INTS("axis", axis)),
		      emit_expand(ir, ir_scalar(ir, in->dtype, 0), &x->view.shape), hit,
		      emit_expand(ir, ir_scalar(ir, in->dtype, 1), &hit->view.shape));
	l->out[0] = emit_reshape(ir, x, &in->shape);
	return 0;
}

#define REDUCTION(name) REDUCTION_SIGNATURE(name), .types = WORD_TYPES

#define SOFTMAX(name, table) \
	SIGNATURE(name, 1, 1), .types = SLUICE_FLOAT_TYPES, PARAMS(table, struct along)

static const struct lowering lowerings[] = {
	{ { REDUCTION("ReduceMean") }, lower_integers_as_reals },
	{ { REDUCTION("ReduceL2") }, lower_integers_as_reals },
	{ { REDUCTION("ReduceLogSum") }, lower_integers_as_reals },
	{ { REDUCTION("ReduceL1") }, lower_sum_of_terms },
	{ { REDUCTION("ReduceSumSquare"), .data = "squares" }, lower_sum_of_terms },
	{ { REDUCTION("ReduceLogSumExp") }, lower_log_sum_exp },
	{ { SOFTMAX("Softmax", flattening_params) }, lower_softmax },
	{ { SOFTMAX("Softmax", along_params), .since = 13 }, lower_softmax },
	{ { SOFTMAX("LogSoftmax", flattening_params), .data = "log" }, lower_softmax },
	{ { SOFTMAX("LogSoftmax", along_params), .data = "log", .since = 13 }, lower_softmax },
	{ { SOFTMAX("Hardmax", flattening_params) }, lower_hardmax },
	{ { SOFTMAX("Hardmax", along_params), .since = 13 }, lower_hardmax },
};

LOWERINGS(lowerings);
