// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Applying the rules, in sweeps, and putting known values in place of their nodes. */
#include "passes/rewrite.h"
#include "passes/segment.h"

/* A run computes no value this small that planning can. */
#define LITERAL_ELEMENTS 256

struct value *emit_in_place_of(struct ir *ir, const struct node *node, const struct sluice_op *op,
			       const struct call *call)
{
	struct node *new;

	ir->name = node->name;
	new = ir_add(ir, op, call);
	return new ? new->out[0] : &ir->failed;
}

struct value *emit_again(struct ir *ir, const struct node *node, struct value *const *in,
			 int n_inputs)
{
	return emit_in_place_of(ir, node, node->n.op,
				&(struct call){ node->n.opset, in, n_inputs, 1, node->attrs,
						node->n_attrs });
}

bool read_scalar(struct ir *ir, struct value *value, double *number)
{
	if (sluice_shape_count(&value->view.shape) != 1 || !ir_known(ir, value))
		return false;
	*number = sluice_view_real(&value->view, 0);
	return true;
}

static struct value *rule_literal(struct ir *ir, struct node *node)
{
	struct value *value = node->out[0], *literal;

	if (value->origin == FROM_CONSTANTS ||
	    sluice_shape_count(&value->view.shape) > LITERAL_ELEMENTS || !ir_known(ir, value))
		return NULL;
	literal = ir_literal(ir, value->view.dtype, &value->view.shape, value->view.data);
	literal->origin = value->origin;
	return literal;
}

struct rule {
	/* NULL for any. */
	const char *op;
	rule_fn *apply;
};

/* clang-format off */
static const struct rule folding[] = {
	{ NULL, rule_literal },
	{ "MatMul", rule_dense },
	{ "Add", rule_bias },
	{ "Add", rule_rescale },
	{ "Add", rule_layer_norm_bias },
	{ "Mul", rule_layer_norm },
	{ "Mul", rule_gelu },
	{ "Mul", rule_scale },
	{ "Slice", rule_narrow },
	{},
};

/* These hide operators from the rules above. */
static const struct rule methods[] = {
	{ "Conv", rule_winograd },
	{ "Conv", rule_winograd_line },
	{ "Conv", rule_depthwise },
	{ "Conv", rule_direct_conv },
	{ "sluice.Dense", rule_direct_dense },
	{ NULL, rule_epilogue },
	{ NULL, rule_arithmetic },
	{},
};
/* clang-format on */

static struct value *latest(struct value *value)
{
	return value && value->replacement ? value->replacement : value;
}

static void rewrite_node(struct ir *ir, const struct rule *rule, struct node *node)
{
	struct value *old = node->out[0], *new = NULL;

	for (int i = 0; i < node->n.n_inputs; i++)
		node->in[i] = latest(node->in[i]);
	ir->name = node->name;
	for (; rule->apply && !new && node->n.n_outputs == 1; rule++) {
		if (!rule->op || node_is(node, rule->op))
			new = rule->apply(ir, node);
	}
	ir_append(ir, node);
	if (!new || ir->err)
		return;
	new->name = old->name;
	new->uses += old->uses;
	old->replacement = new;
	old->uses = 1;
	ir_unuse(old);
}

static void sweep(struct ir *ir, const struct rule *rules)
{
	for (struct node *node = ir_take_nodes(ir), *next; node && !ir->err; node = next) {
		next = node->next;
		rewrite_node(ir, rules, node);
	}
	if (ir->err)
		return;
	for (size_t i = 0; i < ir->outputs.count; i++)
		ir->outputs.at[i].value = latest(ir->outputs.at[i].value);
	ir_prune(ir);
}

void pass_rewrite(struct ir *ir)
{
	if (ir->err)
		return;
	ir_prune(ir);
	sweep(ir, folding);
	sweep(ir, methods);
}
