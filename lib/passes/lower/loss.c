// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which takes LogSoftmax first. */
#include "passes/terms.h"

enum {
	NONE,
	SUM,
	MEAN
};

struct loss {
	const char *reduction;
	struct sluice_attr ignore_index;
};

static const struct sluice_param loss_params[] = {
	SLUICE_PARAM_STRING(struct loss, reduction, "mean"),
	SLUICE_PARAM_LIST(struct loss, ignore_index, INTS),
	{},
};

static int check_operands(const struct lower *l)
{
	struct sluice_shape shape = l->in[0]->view.shape;
	int64_t classes = shape.dim[1];
	int err;

	if (shape.rank < 2 || sluice_dtype_kind(l->in[1]->view.dtype) != 'i')
		return sluice_fail(-EINVAL, "it needs an axis of classes, and integer targets");
	memmove(&shape.dim[1], &shape.dim[2], (--shape.rank - 1) * sizeof(*shape.dim));
	err = check_shape(&l->in[1]->view, "the target", &shape);
	if (!err && l->in[2])
		err = check_shape(&l->in[2]->view, "the weight", SLUICE_SHAPE(classes));
	return err;
}

static struct value *total(struct ir *ir, const char *name, struct value *x)
{
	return emit_with(ir, name, ATTRS(SLUICE_INTS("keepdims", 0)), x);
}

static int lower_loss(struct lower *l)
{
	const struct loss *p = l->node.params;
	enum sluice_dtype dtype = l->in[0]->view.dtype;
	struct ir *ir = l->ir;
	struct value *x = l->in[0], *target = emit_cast(ir, l->in[1], SLUICE_I64);
	struct value *ignored = NULL, *weight = NULL, *loss, *zero;
	int reduction, err;

	err = pick_word("reduction", p->reduction, WORDS("none", "sum", "mean"), &reduction);
	err = err ?: check_operands(l);
	if (err)
		return err;
	if (l->node.op->max_outputs) {
		x = emit_with(ir, "LogSoftmax", ATTRS(SLUICE_INTS("axis", 1)), emit_widened(ir, x));
		l->out[1] = emit_cast(ir, x, dtype);
	}
	if (p->ignore_index.count) {
		ignored = emit(ir, "Equal", target, IR_INTS(ir, p->ignore_index.ints[0]));
		target = emit(ir, "Where", ignored, IR_INTS(ir, 0), target);
	}
	loss = emit_with(ir, "GatherElements", ATTRS(SLUICE_INTS("axis", 1)), x,
			 emit(ir, "Unsqueeze", target, IR_INTS(ir, 1)));
	loss = emit(ir, "Neg", emit_widened(ir, emit_reshape(ir, loss, &target->view.shape)));
	zero = ir_scalar(ir, loss->view.dtype, 0);
	if (l->in[2]) {
		weight = emit(ir, "Gather", emit_widened(ir, l->in[2]), target);
		loss = emit(ir, "Mul", loss, weight);
	}
	if (ignored) {
		weight = emit(ir, "Where", ignored, zero,
			      weight ?: ir_scalar(ir, loss->view.dtype, 1));
		loss = emit(ir, "Where", ignored, zero, loss);
	}
	if (reduction != NONE)
		loss = total(ir, reduction == MEAN && !weight ? "ReduceMean" : "ReduceSum", loss);
	if (reduction == MEAN && weight)
		loss = emit(ir, "Div", loss, total(ir, "ReduceSum", weight));
	l->out[0] = emit_cast(ir, loss, dtype);
	return 0;
}

#define LOSS(name)                                                         \
	TAKES(name, 2, 3, SLUICE_FLOAT_TYPES), .same_type_inputs = BIT(2), \
					       PARAMS(loss_params, struct loss)

static const struct lowering lowerings[] = {
	{ { LOSS("NegativeLogLikelihoodLoss") }, lower_loss },
	{ { LOSS("SoftmaxCrossEntropyLoss"), .max_outputs = 2 }, lower_loss },
};

LOWERINGS(lowerings);
