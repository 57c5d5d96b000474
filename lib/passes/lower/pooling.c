// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Pooling that other operators define. */
#include "kernels/window.h"
#include "passes/terms.h"

struct pooling {
	struct window window;
	int64_t p;
};

static const struct sluice_param pooling_params[] = {
	WINDOW_PARAMS,
	SLUICE_PARAM_INT(struct window, ceil_mode, 0),
	SLUICE_PARAM_INT(struct pooling, p, 2),
	{},
};

static const struct sluice_param global_params[] = { SLUICE_PARAM_INT(struct pooling, p, 2), {} };

static int lower_global(struct lower *l)
{
	l->out[0] = emit_reduced(l->ir, l->node.op->data, l->in[0], ~0U << 2);
	return 0;
}

static struct value *sum_windows(struct lower *l, struct value *x)
{
	struct sluice_attr attrs[ARRAY_SIZE(pooling_params)];
	size_t count = 0;

	for (size_t i = 0; i < l->call->n_attrs && count < ARRAY_SIZE(attrs); i++) {
		if (strcmp(l->call->attrs[i].name, "p") != 0)
			attrs[count++] = l->call->attrs[i];
	}
	return emit_list(l->ir, "sluice.SumPool", attrs, count, &x, 1);
}

static int lower_lp_pool(struct lower *l)
{
	int64_t p = ((const struct pooling *)l->node.params)->p;
	struct ir *ir = l->ir;
	struct value *x = emit_widened(ir, l->in[0]);

	if (p < 1)
		return sluice_fail(-EINVAL, "p is %" PRId64 "; it must be at least 1", p);
	x = p % 2 ? emit(ir, "Abs", x) : x;
	x = p > 1 ? emit_by(ir, "Pow", x, (double)p) : x;
	x = l->node.op->data ? emit_reduced(ir, l->node.op->data, x, ~0U << 2) : sum_windows(l, x);
	if (p > 1)
		x = p == 2 ? emit(ir, "Sqrt", x) : emit_by(ir, "Pow", x, 1 / (double)p);
	l->out[0] = emit_cast(ir, x, l->in[0]->view.dtype);
	return 0;
}

/* Any number of spatial axes, as no window slides. */
static int unpooled_shape(struct lower *l, struct sluice_shape *shape)
{
	const struct window *w = l->node.params;
	int rank = shape->rank - 2;
	int err = window_check_list(&w->kernel_shape, rank, 1);

	err = err ?: window_check_list(&w->strides, rank, 1);
	err = err ?: window_check_list(&w->pads, 2 * rank, 0);
	if (err || l->in[2])
		return err ?: shape_read(&l->node, 2, "output_shape", shape);
	if (!w->kernel_shape.count)
		return sluice_fail(-EINVAL, "kernel_shape is missing");
	for (int i = 0; i < rank && !err; i++) {
		struct window_axis axis = { w->kernel_shape.ints[i],
					    w->strides.count ? w->strides.ints[i] : 1, 1 };

		err = window_cover(&axis, shape->dim[2 + i]);
		shape->dim[2 + i] =
			axis.in - (w->pads.count ? w->pads.ints[i] + w->pads.ints[rank + i] : 0);
	}
	return err ?: sluice_shape_check(shape);
}

static int lower_unpool(struct lower *l)
{
	const struct sluice_view *x = &l->in[0]->view;
	struct sluice_shape shape = x->shape;
	int err = check_shape(&l->in[1]->view, "I", &x->shape) ?: unpooled_shape(l, &shape);
	int64_t count = count_of(l->in[0]);
	struct ir *ir = l->ir;
	struct value *zeros;

	if (err)
		return err;
	zeros = emit_expand(ir, ir_scalar(ir, x->dtype, 0),
			    SLUICE_SHAPE(sluice_shape_count(&shape)));
	l->out[0] = emit_reshape(ir,
				 emit(ir, "ScatterElements", zeros, RESHAPE(ir, l->in[1], count),
				      RESHAPE(ir, l->in[0], count)),
				 &shape);
	return 0;
}

#define POOLS(name) TAKES(name, 1, 1, SLUICE_FLOAT_TYPES)

static const struct lowering lowerings[] = {
	{ { POOLS("GlobalAveragePool"), .data = "ReduceMean" }, lower_global },
	{ { POOLS("GlobalMaxPool"), .data = "ReduceMax" }, lower_global },
	{ { POOLS("GlobalLpPool"), .since = 2, .data = "ReduceSum",
	    PARAMS(global_params, struct pooling) },
	  lower_lp_pool },
	{ { POOLS("LpPool"), .since = 2, PARAMS(pooling_params, struct pooling) }, lower_lp_pool },
	{ { TAKES("MaxUnpool", 2, 3, SLUICE_FLOAT_TYPES), .value_inputs = BIT(2),
	    PARAMS(pooling_params, struct pooling) },
	  lower_unpool },
};

LOWERINGS(lowerings);
