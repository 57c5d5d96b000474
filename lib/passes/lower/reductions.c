// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Reductions that take several steps, and operators that are made of reductions. */
#include "kernels/reduction.h"
#include "passes/terms.h"

/* Threads share out a reduction's outputs. A long one that has few goes in parts first. */
#define LONG_REDUCTION (1 << 18)
#define FEWEST_PARTS 8
#define SHORTEST_PART 512

/* The operator @name on @x, with the attributes and axes of the node at hand. */
static struct value *reduce_alike(struct lower *l, const char *name, struct value *x)
{
	return emit_list(l->ir, name, l->call->attrs, l->call->n_attrs,
			 (struct value *[]){ x, l->in[1] }, l->node.n_inputs);
}

static int sum_terms(struct lower *l, struct value *terms)
{
	l->out[0] = reduce_alike(l, "ReduceSum", terms);
	return 0;
}

static int sum_magnitudes(struct lower *l)
{
	return sum_terms(l, emit(l->ir, "Abs", l->in[0]));
}

static int sum_squares(struct lower *l)
{
	return sum_terms(l, emit(l->ir, "Mul", l->in[0], l->in[0]));
}

/* A Reduce operator's data. */
struct stages {
	/* It is @second, on what @first makes of each part of the input. */
	const char *first, *second;
	int (*on_integers)(struct lower *l);
};

/*
 * The equal parts to cut *@axis into, which is reduced; 1 for none. They depend on the shape alone,
 * so the result is the same on any number of threads.
 */
static int64_t choose_parts(const struct sluice_node *node, int *axis)
{
	const struct reduction *reduction = node->params;
	const struct sluice_shape *x = &node->in->shape;
	int64_t boxes = sluice_shape_count(&node->out->shape) /
			(reduction->mask & BIT(0) ? FEWEST_COLUMNS : 1);

	if (sluice_shape_count(x) < LONG_REDUCTION || reduction->count < SHORTEST_PART ||
	    boxes >= FEWEST_PARTS || x->rank == SLUICE_MAX_RANK)
		return 1;
	for (*axis = 0; *axis < x->rank; ++*axis) {
		int64_t size = reduction->mask & BIT(*axis) ? x->dim[*axis] : 0;

		if (size >= FEWEST_PARTS && reduction->count / size >= SHORTEST_PART)
			return size;
		for (int64_t parts = min(size, 4 * FEWEST_PARTS); parts >= FEWEST_PARTS; parts--) {
			if (size % parts == 0)
				return parts;
		}
	}
	return 1;
}

static int lower_reduction(struct lower *l)
{
	const struct reduction *reduction = l->node.params;
	const struct stages *stages = l->node.op->data;
	const struct sluice_view *x = &l->in[0]->view;
	struct sluice_shape cut = x->shape;
	int axis, err = reduction_read_axes(&l->node);
	struct ir *ir = l->ir;
	uint32_t mask;
	struct value *y;
	int64_t parts;

	if (err || sluice_dtype_kind(x->dtype) != 'f')
		return err ?: stages->on_integers(l);
	reduction_set_shape(&l->node);
	parts = choose_parts(&l->node, &axis);
	if (parts == 1)
		return lower_keep(l);
	memmove(&cut.dim[axis + 1], &cut.dim[axis], (cut.rank++ - axis) * sizeof(*cut.dim));
	cut.dim[axis] = parts;
	cut.dim[axis + 1] /= parts;
	mask = reduction->mask % BIT(axis) | reduction->mask >> axis << (axis + 1);
	y = emit_reduced(ir, stages->first, emit_reshape(ir, emit_widened(ir, l->in[0]), &cut),
			 mask);
	y = emit_reduced(ir, stages->second, y, BIT(axis));
	l->out[0] = emit_reshape(ir, emit_cast(ir, y, x->dtype), &l->node.out->shape);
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

#define REDUCTION(name, types_, ...)                                        \
	.data = (&(const struct stages){ __VA_ARGS__ }), .types = (types_), \
	REDUCTION_SIGNATURE(name)
#define ALIKE(name, types, on_integers) REDUCTION(name, types, name, name, on_integers)
#define SOFTMAX(name, table) \
	SIGNATURE(name, 1, 1), .types = SLUICE_FLOAT_TYPES, PARAMS(table, struct along)

static const struct lowering lowerings[] = {
	{ { ALIKE("ReduceSum", WORD_TYPES, lower_keep) }, lower_reduction },
	{ { ALIKE("ReduceProd", WORD_TYPES, lower_keep) }, lower_reduction },
	{ { ALIKE("ReduceMax", ORDERED_TYPES, lower_keep) }, lower_reduction },
	{ { ALIKE("ReduceMin", ORDERED_TYPES, lower_keep) }, lower_reduction },
	{ { ALIKE("ReduceMean", WORD_TYPES, lower_integers_as_reals) }, lower_reduction },
	{ { ALIKE("ReduceL1", WORD_TYPES, sum_magnitudes) }, lower_reduction },
	{ { ALIKE("ReduceL2", WORD_TYPES, lower_integers_as_reals) }, lower_reduction },
	{ { REDUCTION("ReduceSumSquare", WORD_TYPES, "ReduceSumSquare", "ReduceSum", sum_squares) },
	  lower_reduction },
	{ { REDUCTION("ReduceLogSum", WORD_TYPES, "ReduceSum", "ReduceLogSum",
		      lower_integers_as_reals) },
	  lower_reduction },
	{ { REDUCTION_SIGNATURE("ReduceLogSumExp"), .types = WORD_TYPES }, lower_log_sum_exp },
	{ { SOFTMAX("Softmax", flattening_params) }, lower_softmax },
	{ { SOFTMAX("Softmax", along_params), .since = 13 }, lower_softmax },
	{ { SOFTMAX("LogSoftmax", flattening_params), .data = "log" }, lower_softmax },
	{ { SOFTMAX("LogSoftmax", along_params), .data = "log", .since = 13 }, lower_softmax },
	{ { SOFTMAX("Hardmax", flattening_params) }, lower_hardmax },
	{ { SOFTMAX("Hardmax", along_params), .since = 13 }, lower_hardmax },
};

LOWERINGS(lowerings);
