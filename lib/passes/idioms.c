// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Rules that find one operator where exporters have spelt it out in several. */
#include <math.h>

#include "passes/rewrite.h"

/* Exporters round these constants to the tensor's type, or to a few digits. */
static bool is_about(struct ir *ir, struct value *value, double wanted)
{
	double tolerance = SLUICE_HALF_TYPES & BIT(value->view.dtype) ? 4e-3 : 1e-6, number;

	return read_scalar(ir, value, &number) && fabs(number - wanted) <= tolerance * wanted;
}

/* If @value is made only for this, by the commutative @op with @number: the other operand. */
static struct value *beside(struct ir *ir, struct value *value, const char *op, double number)
{
	struct node *node = made_by(value, op, 1);

	for (int side = 0; node && side < 2; side++) {
		if (is_about(ir, node->in[side], number))
			return node->in[!side];
	}
	return NULL;
}

static bool is_like(const struct value *a, const struct value *b)
{
	return SLUICE_NARROW_FLOAT_TYPES & BIT(a->view.dtype) &&
	       sluice_shape_equal(&a->view.shape, &b->view.shape);
}

/* If @value is the mean along the last axis of a tensor: that tensor. */
static struct value *mean_of(struct value *value)
{
	struct node *mean = made_by(value, "ReduceMean", 1);
	struct sluice_shape shape;

	if (!mean || !mean->in[0]->view.shape.rank)
		return NULL;
	shape = mean->in[0]->view.shape;
	shape.dim[shape.rank - 1] = 1;
	return sluice_shape_equal(&shape, &value->view.shape) ? mean->in[0] : NULL;
}

static struct value *root_of_square(struct ir *ir, struct value *value)
{
	struct node *power = made_by(value, "Pow", 1), *product = made_by(value, "Mul", 1);

	if (product && product->in[0] == product->in[1])
		return product->in[0];
	return power && is_about(ir, power->in[1], 2) ? power->in[0] : NULL;
}

/* If @value is x - mean(x): x. */
static struct value *uncentred(struct value *value)
{
	struct node *sub = value->producer;

	return node_is(sub, "Sub") && mean_of(sub->in[1]) == sub->in[0] ? sub->in[0] : NULL;
}

/* If @value is (x - mean) / sqrt(mean((x - mean)^2) + epsilon): x. */
static struct value *unnormalised(struct ir *ir, struct value *value, double *epsilon)
{
	struct node *div = made_by(value, "Div", 1);
	struct node *root = div ? made_by(div->in[1], "Sqrt", 1) : NULL;
	struct node *sum = root ? made_by(root->in[0], "Add", 1) : NULL;
	struct value *square = sum ? mean_of(sum->in[0]) : NULL;
	struct value *x = square ? uncentred(div->in[0]) : NULL;

	if (!x || root_of_square(ir, square) != div->in[0])
		return NULL;
	return read_scalar(ir, sum->in[1], epsilon) ? x : NULL;
}

static bool spans_last_axis(const struct value *numbers, const struct value *x)
{
	const struct sluice_shape *shape = &numbers->view.shape;

	return shape->rank == 1 && shape->dim[0] == x->view.shape.dim[x->view.shape.rank - 1];
}

struct value *rule_layer_norm(struct ir *ir, struct node *node)
{
	for (int side = 0; side < 2; side++) {
		double epsilon;
		struct value *x = unnormalised(ir, node->in[side], &epsilon);

		if (x && is_like(x, node->out[0]) && spans_last_axis(node->in[!side], x))
			return emit_with(ir, "LayerNormalization",
					 ATTRS(SLUICE_FLOATS("epsilon", (float)epsilon)), x,
					 node->in[!side]);
	}
	return NULL;
}

struct value *rule_layer_norm_bias(struct ir *ir, struct node *node)
{
	for (int side = 0; side < 2; side++) {
		struct node *norm = made_by(node->in[side], "LayerNormalization", 1);

		if (norm && norm->n.n_inputs == 2 && norm->n.n_outputs == 1 &&
		    spans_last_axis(node->in[!side], norm->in[0]) &&
		    sluice_shape_equal(&norm->in[1]->view.shape, &node->in[!side]->view.shape))
			return emit_list(ir, "LayerNormalization", norm->attrs, norm->n_attrs,
					 LIST_OF(struct value *, norm->in[0], norm->in[1],
						 node->in[!side]));
	}
	return NULL;
}

/* If @value is 1 + erf(x / sqrt(2)): x. */
static struct value *erf_gate_of(struct ir *ir, struct value *value)
{
	struct value *term = beside(ir, value, "Add", 1);
	struct node *erf = term ? made_by(term, "Erf", 1) : NULL;
	struct node *div = erf ? made_by(erf->in[0], "Div", 1) : NULL;

	if (div)
		return is_about(ir, div->in[1], M_SQRT2) ? div->in[0] : NULL;
	return erf ? beside(ir, erf->in[0], "Mul", M_SQRT1_2) : NULL;
}

/* The product of 0.5, x and the gate, in any order and grouping. */
struct value *rule_gelu(struct ir *ir, struct node *node)
{
	for (int side = 0; side < 2; side++) {
		struct node *inner = made_by(node->in[side], "Mul", 1);

		for (int k = 0; inner && k < 6; k++) {
			struct value *factor[] = { inner->in[0], inner->in[1], node->in[!side] };
			struct value *gate = factor[k / 2], *x = factor[(k / 2 + 1 + k % 2) % 3];

			if (is_like(x, node->out[0]) && erf_gate_of(ir, gate) == x &&
			    is_about(ir, factor[(k / 2 + 2 - k % 2) % 3], 0.5))
				return emit(ir, "Gelu", x);
		}
	}
	return NULL;
}
