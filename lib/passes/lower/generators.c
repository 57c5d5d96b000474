// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Operators that make a tensor from a shape, or from the positions in it. */
#include "passes/terms.h"

struct generator {
	struct sluice_attr value;
	int64_t axis, dtype, k;
};

static const struct sluice_param constant_params[] = {
	SLUICE_PARAM_LIST(struct generator, value, TENSOR),
	{},
};

static int lower_constant_of_shape(struct lower *l)
{
	const struct sluice_view *value = ((struct generator *)l->node.params)->value.tensor;
	struct sluice_shape shape;
	int err = shape_read(&l->node, 0, "the shape", &shape);

	if (err)
		return err;
	if (value && sluice_shape_count(&value->shape) != 1)
		return sluice_fail(-EINVAL, "value is %s; it must have one element",
				   sluice_shape_text(&value->shape).s);
	l->out[0] = emit_expand(l->ir,
				value ? ir_literal(l->ir, value->dtype, &(struct sluice_shape){},
						   value->data) :
					ir_scalar(l->ir, SLUICE_F32, 0),
				&shape);
	return 0;
}

static int lower_size(struct lower *l)
{
	l->out[0] = ir_scalar(l->ir, SLUICE_I64, (double)sluice_shape_count(&l->in[0]->view.shape));
	return 0;
}

static const struct sluice_param eye_params[] = {
	SLUICE_PARAM_INT(struct generator, dtype, SLUICE_NO_DTYPE),
	SLUICE_PARAM_INT(struct generator, k, 0),
	{},
};

static int lower_eye_like(struct lower *l)
{
	const struct generator *eye = l->node.params;
	const struct sluice_view *x = &l->in[0]->view;
	int64_t rows = x->shape.dim[0], columns = x->shape.dim[1];
	struct ir *ir = l->ir;
	struct value *list;

	if (x->shape.rank != 2)
		return sluice_fail(-EINVAL, "it takes a matrix, not %s",
				   sluice_shape_text(&x->shape).s);
	list = emit(ir, "Range", IR_INTS(ir, 1 - rows), IR_INTS(ir, columns + 1), IR_INTS(ir, 1));
	list = emit_with(ir, "Cast", ATTRS(SLUICE_INTS("to", eye->dtype ?: x->dtype)),
			 emit(ir, "Equal", list, IR_INTS(ir, eye->k)));
	l->out[0] = emit(ir, "sluice.Diagonals", list, IR_INTS(ir, rows, columns));
	return 0;
}

static const struct sluice_param one_hot_params[] = {
	SLUICE_PARAM_INT(struct generator, axis, -1),
	{},
};

static int lower_one_hot(struct lower *l)
{
	int64_t axis = ((struct generator *)l->node.params)->axis;
	struct ir *ir = l->ir;
	struct value *index, *values, *choice[2];
	struct sluice_shape shape;
	double depth;
	int err = check_scalar(&l->node, 1, "depth") ?:
			  sluice_axis(&axis, l->in[0]->view.shape.rank + 1);

	if (err)
		return err;
	depth = sluice_view_real(&l->in[1]->view, 0);
	if (!(depth >= 0 && depth <= SLUICE_MAX_ELEMENTS))
		return sluice_fail(-EINVAL, "depth is %g; it must be from 0 to 2^48", depth);
	if (sluice_shape_count(&l->in[2]->view.shape) != 2)
		return sluice_fail(-EINVAL, "values is %s; it must have two elements",
				   sluice_shape_text(&l->in[2]->view.shape).s);
	values = emit_reshape(ir, l->in[2], SLUICE_SHAPE(2));
	for (int i = 0; i < 2; i++)
		choice[i] = emit_part(ir, values, 0, i, i + 1);
	index = emit(ir, "Unsqueeze", emit_cast(ir, l->in[0], SLUICE_I64), IR_INTS(ir, axis));
	if (l->node.opset >= 11)
		index = emit(ir, "Where", emit(ir, "Less", index, IR_INTS(ir, 0)),
			     emit(ir, "Add", index, IR_INTS(ir, (int64_t)depth)), index);
	if (ir->err)
		return ir->err;
	shape = index->view.shape;
	shape.dim[axis] = (int64_t)depth;
	l->out[0] = emit(ir, "Where", emit(ir, "Equal", index, emit_positions(ir, &shape, axis)),
			 choice[1], choice[0]);
	return 0;
}

static const struct lowering lowerings[] = {
	{ { SIGNATURE("ConstantOfShape", 1, 1), .value_inputs = BIT(0),
	    PARAMS(constant_params, struct generator) },
	  lower_constant_of_shape },
	{ { SIGNATURE("Size", 1, 1) }, lower_size },
	{ { SIGNATURE("EyeLike", 1, 1), PARAMS(eye_params, struct generator) }, lower_eye_like },
	{ { SIGNATURE("OneHot", 3, 3), .types = SLUICE_NUMBER_TYPES, .value_inputs = BIT(1),
	    PARAMS(one_hot_params, struct generator) },
	  lower_one_hot },
};

LOWERINGS(lowerings);
