// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Quantisation, in both its forms: operators on integers, and QuantizeLinear and DequantizeLinear
 * around operators on reals. A product of the second form is turned into one of the first.
 */
#include "kernels/integer_conv.h"
#include "kernels/window.h"
#include "passes/terms.h"

struct quantize {
	int64_t axis, block_size, output_dtype, precision, saturate;
};

static const struct sluice_param quantize_params[] = {
	SLUICE_PARAM_INT(struct quantize, axis, 1),
	SLUICE_PARAM_INT(struct quantize, block_size, 0),
	SLUICE_PARAM_INT(struct quantize, output_dtype, 0),
	SLUICE_PARAM_INT(struct quantize, precision, 0),
	SLUICE_PARAM_INT(struct quantize, saturate, 1),
	{},
};

struct conv {
	struct window window;
	int64_t group;
};

static const struct sluice_param conv_params[] = {
	WINDOW_PARAMS,
	SLUICE_PARAM_INT(struct conv, group, 1),
	{},
};

/* Integers, and what they stand for. Only the first is always given. */
struct quantized {
	struct value *x, *scale, *zero;
};

static struct value *as_f32(struct ir *ir, struct value *x)
{
	return x ? emit_cast(ir, x, SLUICE_F32) : ir_scalar(ir, SLUICE_F32, 0);
}

static struct value *converted(struct ir *ir, struct value *x, struct value *scale,
			       struct value *zero, int64_t to)
{
	return emit_with(ir, to == SLUICE_F32 ? "sluice.Dequantize" : "sluice.Quantize",
			 ATTRS(SLUICE_INTS("to", to)), x, as_f32(ir, scale), as_f32(ir, zero));
}

/* What takes the sums of @a times @b to @y's scale. */
static struct value *multiplier(struct ir *ir, struct quantized a, struct quantized b,
				struct quantized y)
{
	return emit(ir, "Div", emit(ir, "Mul", as_f32(ir, a.scale), as_f32(ir, b.scale)),
		    as_f32(ir, y.scale));
}

/* The sums are quantised only if @y has a zero point. */
static struct value *product(struct ir *ir, const char *name, const struct sluice_attr *attrs,
			     size_t n_attrs, struct quantized x, struct quantized w,
			     struct value *bias, struct quantized y)
{
	struct value *in[INTEGER_INPUTS] = {
		x.x, w.x, x.zero, w.zero, bias, y.zero ? multiplier(ir, x, w, y) : NULL, y.zero,
	};

	return emit_list(ir, name, attrs, n_attrs, in, INTEGER_INPUTS);
}

static bool is_single(const struct value *x)
{
	return !x || count_of(x) == 1;
}

/* The operand @x, if it comes from DequantizeLinear with one scale, or one for each of @axis. */
static bool is_dequantized(struct ir *ir, struct value *x, int axis, struct quantized *q)
{
	const struct node *node = x->producer;
	const struct sluice_shape *scale;

	if (!node_is(node, "sluice.Dequantize") || !(BYTE_TYPES & BIT(node->in[0]->view.dtype)))
		return false;
	scale = &node->in[1]->view.shape;
	if (!is_single(node->in[1]) && (axis < 0 || scale->rank != x->view.shape.rank ||
					count_of(node->in[1]) != scale->dim[axis]))
		return false;
	*q = (struct quantized){ node->in[0], node->in[1],
				 emit_cast(ir, node->in[2], node->in[0]->view.dtype) };
	return true;
}

/* @y.x quantised straight from the integers that it is the product of; or NULL. */
static struct value *fused_product(struct ir *ir, struct quantized y)
{
	const struct node *node = y.x->producer;
	bool is_conv = node_is(node, "Conv");
	struct value *bias = NULL;
	struct quantized x, w;

	if (!is_conv && !(node_is(node, "MatMul") && node->in[1]->view.shape.rank == 2))
		return NULL;
	if (!is_single(y.scale) || !(BYTE_TYPES & BIT(y.zero->view.dtype)) ||
	    !is_dequantized(ir, node->in[0], -1, &x) ||
	    !is_dequantized(ir, node->in[1], !is_conv, &w))
		return NULL;
	if (node->n.n_inputs > 2) {
		const struct node *from = node->in[2]->producer;

		if (!node_is(from, "sluice.Dequantize") || from->in[0]->view.dtype != SLUICE_I32)
			return NULL;
		bias = emit(ir, "Mul", x.scale, RESHAPE(ir, w.scale, count_of(w.scale)));
		bias = emit_cast(ir, emit(ir, "Round", emit(ir, "Div", node->in[2], bias)),
				 SLUICE_I32);
	}
	return product(ir, is_conv ? "sluice.IntegerConv" : "sluice.IntegerDense", node->attrs,
		       node->n_attrs, x, w, bias, y);
}

/* A scale or zero point, as one for each block. */
static struct value *spread_blocks(struct ir *ir, const struct quantize *p, struct value *each,
				   const struct sluice_shape *x)
{
	struct sluice_shape blocks = *x;
	struct value *block;

	blocks.dim[p->axis] = DIV_ROUND_UP(x->dim[p->axis], p->block_size);
	if (!ir->err)
		ir_fail(ir, check_shape(&each->view, "a blocked scale or zero point", &blocks));
	block = emit(ir, "Div", emit_iota(ir, SLUICE_I64, x->dim[p->axis]),
		     IR_INTS(ir, p->block_size));
	return emit_with(ir, "Gather", ATTRS(SLUICE_INTS("axis", p->axis)), each, block);
}

/* Input @i, a scale or zero point, in a shape that broadcasts to input 0. NULL stays NULL. */
static struct value *spread(struct lower *l, int i)
{
	const struct sluice_shape *x = &l->in[0]->view.shape;
	struct quantize *p = l->node.params;
	struct ir *ir = l->ir;

	if (!l->in[i] || ir->err)
		return l->in[i];
	if (is_single(l->in[i]))
		return emit_reshape(ir, l->in[i], &(struct sluice_shape){});
	ir_fail(ir, sluice_axis(&p->axis, x->rank));
	if (ir->err)
		return l->in[i];
	if (p->block_size > 0)
		return spread_blocks(ir, p, l->in[i], x);
	ir_fail(ir, check_shape(&l->in[i]->view, i == 1 ? "the scale" : "the zero point",
				SLUICE_SHAPE(x->dim[p->axis])));
	return emit_along(ir, l->in[i], x->rank, (int)p->axis);
}

static int check_zero(const struct lower *l)
{
	if (l->in[2] && !is_single(l->in[2]) && is_single(l->in[1]))
		return sluice_fail(-EINVAL, "one scale takes one zero point");
	return 0;
}

static int lower_quantize(struct lower *l)
{
	const struct quantize *p = l->node.params;
	int64_t to = l->in[2] ? l->in[2]->view.dtype : p->output_dtype ?: SLUICE_U8;
	int64_t precision = p->precision ?: l->in[1]->view.dtype;
	struct quantized y = { l->in[0], spread(l, 1), spread(l, 2) };
	struct ir *ir = l->ir;

	if (to != SLUICE_U8 && to != SLUICE_I8 && to != SLUICE_U16 && to != SLUICE_I16)
		return sluice_fail(-EOPNOTSUPP,
				   "quantising to type %" PRId64
				   " is not supported; use 8-bit or 16-bit integers",
				   to);
	y.zero = y.zero ?: ir_scalar(ir, to, 0);
	if (precision == SLUICE_F16 || precision == SLUICE_BF16) {
		y.x = emit(ir, "Div", emit_cast(ir, y.x, precision),
			   emit_cast(ir, y.scale, precision));
		y.scale = ir_scalar(ir, SLUICE_F32, 1);
	}
	l->out[0] = fused_product(ir, y) ?: converted(ir, as_f32(ir, y.x), y.scale, y.zero, to);
	return check_zero(l);
}

static int lower_dequantize(struct lower *l)
{
	const struct quantize *p = l->node.params;
	int64_t to = p->output_dtype ?: l->in[1]->view.dtype;
	struct value *y = converted(l->ir, l->in[0], spread(l, 1), spread(l, 2), SLUICE_F32);

	l->out[0] = to == SLUICE_F32 ? y :
				       emit_with(l->ir, "Cast", ATTRS(SLUICE_INTS("to", to)), y);
	return check_zero(l);
}

static int lower_dynamic(struct lower *l)
{
	struct value *range[2];

	lower_call(l->ir, OWN_DOMAIN, "QuantizeRange",
		   &(struct call){ SLUICE_LATEST_OPSET, l->in, 1, 2 }, range);
	l->out[0] = converted(l->ir, l->in[0], range[0], range[1], SLUICE_U8);
	l->out[1] = range[0];
	l->out[2] = emit_cast(l->ir, range[1], SLUICE_U8);
	return 0;
}

/* Each pair of matrices is a group of a pointwise convolution. */
static struct value *batched_sums(struct ir *ir, struct quantized a, struct quantized b)
{
	struct sluice_shape as = a.x->view.shape, bs = b.x->view.shape, batch = as, y;
	int64_t m = as.dim[as.rank - 2], k = as.dim[as.rank - 1], n = bs.dim[bs.rank - 1], groups;

	batch.rank -= 2;
	bs.rank -= 2;
	if (bs.dim[bs.rank] != k || sluice_shape_broadcast(&batch, &bs))
		return ir_fail(ir, sluice_fail(-EINVAL, "cannot multiply %s by %s",
					       sluice_shape_text(&as).s,
					       sluice_shape_text(&b.x->view.shape).s));
	y = as = bs = batch;
	y.rank = as.rank = bs.rank += 2;
	y.dim[batch.rank] = as.dim[batch.rank] = m;
	as.dim[batch.rank + 1] = bs.dim[batch.rank] = k;
	y.dim[batch.rank + 1] = bs.dim[batch.rank + 1] = n;
	a.x = emit_expand(ir, a.x, &as);
	b.x = emit_expand(ir, b.x, &bs);
	ir_fail(ir, ir->err ?: sluice_shape_check(&y));
	if (ir->err || !sluice_shape_count(&y))
		return emit_expand(ir, ir_scalar(ir, SLUICE_I32, 0), &y);
	groups = sluice_shape_count(&batch);
	a.x = RESHAPE(ir, emit_moved(ir, RESHAPE(ir, a.x, groups, m, k), 1, 2), 1, groups * k, m);
	b.x = RESHAPE(ir, emit_moved(ir, RESHAPE(ir, b.x, groups, k, n), 1, 2), groups * n, k, 1);
	bs.dim[batch.rank] = 1;
	if (!is_single(b.zero))
		b.zero = emit_expand(ir, b.zero, &bs);
	a.x = product(ir, "sluice.IntegerConv", ATTRS(SLUICE_INTS("group", groups)), a, b, NULL,
		      (struct quantized){});
	return emit_reshape(ir, emit_moved(ir, RESHAPE(ir, a.x, groups, n, m), 1, 2), &y);
}

/* A scale or zero point of the left matrix: a list has one for each row. */
static struct value *by_rows(struct ir *ir, struct value *x)
{
	return !is_single(x) && x->view.shape.rank == 1 ? emit_along(ir, x, 2, 0) : x;
}

/* The sums of matrices, of rank 2 or more. */
static struct value *matrix_sums(struct ir *ir, struct quantized a, struct quantized b)
{
	int64_t k = a.x->view.shape.dim[a.x->view.shape.rank - 1];
	struct value *ones;

	if (is_single(a.zero) && b.x->view.shape.rank == 2)
		return product(ir, "sluice.IntegerDense", NULL, 0, a, b, NULL,
			       (struct quantized){});
	if (is_single(a.zero))
		return batched_sums(ir, a, b);
	/* Each row's zero point takes off that many times the columns' sums. */
	ones = emit_expand(ir, ir_scalar(ir, SLUICE_U8, 1), SLUICE_SHAPE(1, k));
	if (ir->err)
		return ones;
	return emit(ir, "Sub", matrix_sums(ir, (struct quantized){ a.x }, b),
		    emit(ir, "Mul", emit_cast(ir, by_rows(ir, a.zero), SLUICE_I32),
			 matrix_sums(ir, (struct quantized){ ones }, b)));
}

static int integer_matmul(struct lower *l, struct quantized a, struct quantized b,
			  struct quantized y)
{
	int a_rank = a.x->view.shape.rank, b_rank = b.x->view.shape.rank;
	struct ir *ir = l->ir;
	struct value *sums;

	if (b_rank == 2 && is_single(a.zero) && is_single(a.scale) && is_single(y.scale) &&
	    is_single(y.zero)) {
		l->out[0] = product(ir, "sluice.IntegerDense", NULL, 0, a, b, NULL, y);
		return 0;
	}
	if (!a_rank || !b_rank)
		return sluice_fail(-EINVAL, "it cannot multiply scalars");
	a.x = a_rank == 1 ? emit_along(ir, a.x, 2, 1) : a.x;
	b.x = b_rank == 1 ? emit_along(ir, b.x, 2, 0) : b.x;
	if (ir->err)
		return 0;
	sums = matrix_sums(ir, a, b);
	if (y.zero) {
		a.scale = by_rows(ir, a.scale);
		sums = emit(ir, "Mul", as_f32(ir, sums), multiplier(ir, a, b, y));
		sums = converted(ir, sums, ir_scalar(ir, SLUICE_F32, 1), y.zero,
				 y.zero->view.dtype);
	}
	sums = a_rank == 1 ? emit(ir, "Squeeze", sums, IR_INTS(ir, -2)) : sums;
	l->out[0] = b_rank == 1 ? emit(ir, "Squeeze", sums, IR_INTS(ir, -1)) : sums;
	return 0;
}

/* The four operators on integers. Those with scales have eight inputs or more. */
static int lower_product(struct lower *l)
{
	struct quantized x = { l->in[0], NULL, l->in[2] }, w = { l->in[1], NULL, l->in[3] }, y = {};
	const struct sluice_op *op = l->node.op;

	if (op->min_inputs > 2) {
		x = (struct quantized){ l->in[0], l->in[1], l->in[2] };
		w = (struct quantized){ l->in[3], l->in[4], l->in[5] };
		y = (struct quantized){ NULL, l->in[6], l->in[7] };
	}
	if (!op->params)
		return integer_matmul(l, x, w, y);
	l->out[0] = product(l->ir, "sluice.IntegerConv", l->call->attrs, l->call->n_attrs, x, w,
			    l->node.n_inputs > 8 ? l->in[8] : NULL, y);
	return 0;
}

#define SMALL_INTEGERS (BYTE_TYPES | SLUICE_TYPE(I16) | SLUICE_TYPE(U16) | SLUICE_TYPE(I32))

static const struct lowering lowerings[] = {
	{ { TAKES("QuantizeLinear", 2, 3, SLUICE_NARROW_FLOAT_TYPES | SLUICE_TYPE(I32)),
	    PARAMS(quantize_params, struct quantize) },
	  lower_quantize },
	{ { TAKES("DequantizeLinear", 2, 3, SMALL_INTEGERS), .same_type_inputs = BIT(2),
	    PARAMS(quantize_params, struct quantize) },
	  lower_dequantize },
	{ { TAKES("DynamicQuantizeLinear", 1, 1, SLUICE_TYPE(F32)), .max_outputs = 3 },
	  lower_dynamic },
	{ { TAKES("MatMulInteger", 2, 4, BYTE_TYPES) }, lower_product },
	{ { TAKES("QLinearMatMul", 8, 8, BYTE_TYPES) }, lower_product },
	{ { TAKES("ConvInteger", 2, 4, BYTE_TYPES), PARAMS(conv_params, struct conv) },
	  lower_product },
	{ { TAKES("QLinearConv", 8, 9, BYTE_TYPES), PARAMS(conv_params, struct conv) },
	  lower_product },
};

LOWERINGS(lowerings);
