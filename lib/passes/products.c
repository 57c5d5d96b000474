// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Rules that fold what follows a product into it: scales, shifts and bounds; and into each other. */
#include <math.h>

#include "passes/rewrite.h"

struct value *rule_dense(struct ir *ir, struct node *node)
{
	const struct sluice_view *w = &node->in[1]->view;

	if (!is_fixed(node->in[1]) || w->shape.rank != 2 || !sluice_shape_count(&w->shape) ||
	    !(SLUICE_NARROW_FLOAT_TYPES & BIT(w->dtype)))
		return NULL;
	return emit(ir, "sluice.Dense", node->in[0], node->in[1]);
}

static bool has_epilogue(const struct node *node)
{
	return node->n.epilogue.low != -INFINITY || node->n.epilogue.high != INFINITY;
}

/* A node that applies a fixed number for each channel to a product that nothing else uses. */
struct channelwise {
	struct node *product;
	struct value *numbers, *bias;
	struct sluice_shape channels;
	bool is_dense;
};

static bool match_channelwise(const struct node *node, int side, struct channelwise *m)
{
	const struct sluice_shape *out = &node->in[side]->view.shape, *numbers;
	int axis;

	m->product = made_by(node->in[side], "sluice.Dense", 1);
	m->is_dense = m->product;
	m->product = m->product ?: made_by(node->in[side], "Conv", 1);
	m->numbers = node->in[!side];
	numbers = &m->numbers->view.shape;
	if (!m->product || !is_fixed(m->numbers) ||
	    !sluice_shape_equal(out, &node->out[0]->view.shape))
		return false;
	axis = m->is_dense ? out->rank - 1 : 1;
	for (int a = 0; a < numbers->rank; a++) {
		if (numbers->dim[a] != 1 && a + out->rank - numbers->rank != axis)
			return false;
	}
	m->bias = m->product->n.n_inputs > 2 ? m->product->in[2] : NULL;
	m->channels = (struct sluice_shape){ 1, { out->dim[axis] } };
	return !m->bias || is_fixed(m->bias);
}

static bool match_either_side(const struct node *node, struct channelwise *m)
{
	return match_channelwise(node, 0, m) || match_channelwise(node, 1, m);
}

static struct value *flat_numbers(struct ir *ir, const struct channelwise *m)
{
	return emit_reshape(
		ir, m->numbers,
		&(struct sluice_shape){ 1, { sluice_shape_count(&m->numbers->view.shape) } });
}

struct value *rule_bias(struct ir *ir, struct node *node)
{
	struct channelwise m;
	struct value *bias;

	if (!match_either_side(node, &m) ||
	    (!m.bias && sluice_shape_count(&m.numbers->view.shape) != m.channels.dim[0]))
		return NULL;
	bias = flat_numbers(ir, &m);
	bias = m.bias ? emit(ir, "Add", m.bias, bias) : bias;
	return emit_again(ir, m.product,
			  LIST_OF(struct value *, m.product->in[0], m.product->in[1], bias));
}

struct value *rule_scale(struct ir *ir, struct node *node)
{
	struct sluice_shape column = { 0, { 1, 1, 1, 1, 1 } };
	struct value *scale, *weights;
	struct channelwise m;
	double number;

	/* Scaled f16 weights would be rounded again. */
	if (node->in[0]->view.dtype != SLUICE_F32 || !match_either_side(node, &m) ||
	    !is_fixed(m.product->in[1]))
		return NULL;
	/* A sum of infinite terms would be NaN. */
	if (read_scalar(ir, m.numbers, &number) && !isfinite(number))
		return NULL;
	scale = flat_numbers(ir, &m);
	weights = m.product->in[1];
	column.rank = m.is_dense ? 1 : weights->view.shape.rank;
	column.dim[0] = scale->view.shape.dim[0];
	weights = emit(ir, "Mul", weights, emit_reshape(ir, scale, &column));
	return emit_again(ir, m.product,
			  LIST_OF(struct value *, m.product->in[0], weights,
				  m.bias ? emit(ir, "Mul", m.bias, scale) : NULL));
}

struct value *rule_epilogue(struct ir *ir, struct node *node)
{
	struct node *producer = node->n.op->as_epilogue ? node->in[0]->producer : NULL;
	struct sluice_epilogue epilogue;
	struct value *bounded;

	if (!producer || !(producer->n.op->flags & SLUICE_OP_EPILOGUE) || node->in[0]->uses != 1 ||
	    producer->n.n_outputs != 1 || has_epilogue(producer) ||
	    !node->n.op->as_epilogue(&node->n, &epilogue))
		return NULL;
	bounded = emit_again(ir, producer, producer->in, producer->n.n_inputs);
	if (!ir->err)
		bounded->producer->n.epilogue = epilogue;
	return bounded;
}

/* If @node has a fixed operand with a number for each of several channels: the other operand. */
static struct value *beside_numbers(const struct node *node, struct value **numbers)
{
	for (int side = 0; node && side < 2; side++) {
		const struct sluice_view *x = &node->in[side]->view;
		int64_t count = sluice_shape_count(&node->in[!side]->view.shape);

		*numbers = node->in[!side];
		if (is_fixed(*numbers) && !is_fixed(node->in[side]) && x->dtype == SLUICE_F32 &&
		    count > 1 && sluice_shape_equal(&x->shape, &node->out[0]->view.shape))
			return node->in[side];
	}
	return NULL;
}

/* Whether neither grows by broadcasting to the other. */
static bool are_alike(const struct value *a, const struct value *b)
{
	struct sluice_shape both = a->view.shape;

	return !sluice_shape_broadcast(&both, &b->view.shape) &&
	       sluice_shape_count(&both) == sluice_shape_count(&a->view.shape) &&
	       sluice_shape_count(&both) == sluice_shape_count(&b->view.shape);
}

/* (x a + b) c + d, as when a normalisation has a scaling layer after it, is x (a c) + (b c + d). */
struct value *rule_rescale(struct ir *ir, struct node *node)
{
	static const char *const ops[] = { "Mul", "Add", "Mul" };
	struct value *numbers[4], *x = beside_numbers(node, &numbers[3]), *scale, *shift;

	for (int i = 2; x && i >= 0; i--) {
		x = beside_numbers(made_by(x, ops[i], 1), &numbers[i]);
		if (x && !are_alike(numbers[i], numbers[3]))
			return NULL;
	}
	if (!x)
		return NULL;
	scale = emit(ir, "Mul", numbers[0], numbers[2]);
	shift = emit(ir, "Add", emit(ir, "Mul", numbers[1], numbers[2]), numbers[3]);
	return emit(ir, "Add", emit(ir, "Mul", x, scale), shift);
}
