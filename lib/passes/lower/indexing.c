// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The cases of indexing operators that others serve better than their kernels do. */
#include "passes/terms.h"

#define NO_AXIS INT64_MIN

struct indexing {
	int64_t axis;
	const char *reduction;
};

static const struct sluice_param gather_params[] = {
	SLUICE_PARAM_INT(struct indexing, axis, 0),
	{},
};

/* One known index into an activation is a view. */
static int lower_gather(struct lower *l)
{
	int64_t axis = ((struct indexing *)l->node.params)->axis, size, at;
	struct value *x = l->in[0], *index = l->in[1];
	int err = sluice_axis(&axis, x->view.shape.rank);

	if (err || x->origin != FROM_INPUTS || x->foldable == FOLDS_ALWAYS ||
	    index->view.shape.rank || sluice_dtype_kind(index->view.dtype) != 'i' ||
	    !ir_known(l->ir, index))
		return err ?: lower_keep(l);
	size = x->view.shape.dim[axis];
	at = sluice_view_int(&index->view, 0);
	if (at < -size || at >= size)
		return lower_keep(l);
	at += at < 0 ? size : 0;
	l->out[0] =
		emit(l->ir, "Squeeze", emit_part(l->ir, x, axis, at, at + 1), IR_INTS(l->ir, axis));
	return 0;
}

static const struct sluice_param elements_params[] = {
	SLUICE_PARAM_INT(struct indexing, axis, 0),
	SLUICE_PARAM_STRING(struct indexing, reduction, "none"),
	{},
};

static const struct sluice_param parts_params[] = {
	SLUICE_PARAM_STRING(struct indexing, reduction, "none"),
	{},
};

static struct value *scatter_add(struct lower *l, struct value *data, struct value *updates)
{
	const struct sluice_attr attrs[] = {
		SLUICE_STRINGS("reduction", "add"),
		SLUICE_INTS("axis", ((struct indexing *)l->node.params)->axis),
	};

	return emit_list(l->ir, l->node.op->name, attrs, l->node.op->params == parts_params ? 1 : 2,
			 LIST_OF(struct value *, data, l->in[1], updates));
}

/* A mean is the sum over the count; that of integers is rounded down. */
static int lower_scatter(struct lower *l)
{
	const struct sluice_view *data = &l->in[0]->view;
	enum sluice_dtype real = SLUICE_NARROW_FLOAT_TYPES & BIT(data->dtype) ? SLUICE_F32 :
										SLUICE_F64;
	struct ir *ir = l->ir;
	struct value *one, *mean;

	if (strcmp(((struct indexing *)l->node.params)->reduction, "mean") != 0)
		return lower_keep(l);
	one = ir_scalar(ir, real, 1);
	mean = emit(ir, "Div",
		    scatter_add(l, emit_cast(ir, l->in[0], real), emit_cast(ir, l->in[2], real)),
		    scatter_add(l, emit_expand(ir, one, &data->shape),
				emit_expand(ir, one, &l->in[2]->view.shape)));
	if (sluice_dtype_kind(data->dtype) != 'f')
		mean = emit(ir, "Floor", mean);
	l->out[0] = emit_cast(ir, mean, data->dtype);
	return 0;
}

static const struct sluice_param compress_params[] = {
	SLUICE_PARAM_INT(struct indexing, axis, NO_AXIS),
	{},
};

/* No kernel runs for an empty output, yet the condition still decides its shape. */
static int lower_compress(struct lower *l)
{
	int64_t axis = ((struct indexing *)l->node.params)->axis, count = 0;
	const struct sluice_view *condition = &l->in[1]->view;
	int err = lower_keep(l);

	if (err || axis == NO_AXIS || l->in[0]->bytes || !ir_need(l->ir, l->in[1]))
		return err;
	err = sluice_axis(&axis, l->in[0]->view.shape.rank);
	for (int64_t i = 0; !err && i < l->out[0]->view.shape.dim[axis]; i++)
		count += !!sluice_view_int(condition, i);
	l->out[0] = emit_part(l->ir, l->in[0], axis, 0, count);
	return err;
}

#define SCATTER(name, table) \
	SIGNATURE(name, 3, 3), .same_type_inputs = BIT(2), PARAMS(table, struct indexing)

static const struct lowering lowerings[] = {
	{ { SIGNATURE("Gather", 2, 2), PARAMS(gather_params, struct indexing) }, lower_gather },
	{ { SCATTER("ScatterElements", elements_params) }, lower_scatter },
	{ { SCATTER("ScatterND", parts_params) }, lower_scatter },
	{ { SIGNATURE("Compress", 2, 2), PARAMS(compress_params, struct indexing) },
	  lower_compress },
};

LOWERINGS(lowerings);
