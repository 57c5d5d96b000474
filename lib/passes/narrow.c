// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The rule that moves a Slice up past the nodes that work only for it, so that they compute no more
 * than it keeps. A classifier, say, takes one token of its last layer.
 */
#include "passes/rewrite.h"
#include "passes/terms.h"

#define MOST_NODES 32
#define MOST_INPUTS 3

/* Given part of their inputs, these give that part of their output, wherever it lies. */
static const char *const narrowable[] = {
	"Add",
	"Cast",
	"Div",
	"Gelu",
	"LayerNormalization",
	"MatMul",
	"Mul",
	"RMSNormalization",
	"Relu",
	"Sigmoid",
	"Softmax",
	"Sub",
	"Tanh",
	"Where",
	"sluice.Dense",
};

struct narrowing {
	const struct node *node;
	/* For each input, the axis that goes with the narrowed one of the output; or -1. */
	int follows[MOST_INPUTS];
	struct value *result;
};

/* Each node comes after all that read it. */
struct cone {
	int64_t begin, end;
	int count;
	struct narrowing at[MOST_NODES];
};

/* If the Slice @node keeps a short run along one axis, and all of the others: that axis; or -1. */
static int sliced_axis(const struct node *node, struct cone *cone)
{
	struct sluice_view in = sluice_view_of(NULL, node->n.in->dtype, &node->n.in->shape);
	struct sluice_view out = node->n.out[0];
	struct sluice_node dense = node->n;
	int64_t offset = 0;
	int axis = -1;

	dense.in = &in;
	dense.out = &out;
	if (!node->out[0]->bytes || !dense.op->view(&dense, 0, &offset))
		return -1;
	for (int a = 0; a < in.shape.rank; a++) {
		bool is_cut = out.shape.dim[a] < in.shape.dim[a];

		if (out.stride[a] != in.stride[a] || (is_cut && axis >= 0))
			return -1;
		axis = is_cut ? a : axis;
	}
	if (axis < 0 || 2 * out.shape.dim[axis] > in.shape.dim[axis])
		return -1;
	cone->begin = offset / in.stride[axis];
	cone->end = cone->begin + out.shape.dim[axis];
	return axis;
}

static bool is_narrowable(const struct node *node)
{
	for (size_t i = 0; node && i < ARRAY_SIZE(narrowable); i++) {
		if (node_is(node, narrowable[i]))
			return node->n.n_outputs == 1 && node->n.n_inputs <= MOST_INPUTS;
	}
	return false;
}

/* Adds the node that makes @value, if it can make just a part along @axis. */
static void grow_cone(struct cone *cone, const struct value *value, int axis)
{
	const struct node *node = value->producer;
	struct sluice_region regions[MOST_INPUTS + 1];
	struct narrowing narrowing = { node };
	struct sluice_cuts cuts;

	if (cone->count == MOST_NODES || is_fixed(value) || !is_narrowable(node))
		return;
	node_regions(&node->n, &cuts, regions);
	if (cuts.whole_axes & BIT(axis) || cuts.step[axis])
		return;
	for (int i = 0; i < node->n.n_inputs; i++) {
		bool is_sliced = node_reads(&node->n, i) && !(i && node->n.op->pack);

		narrowing.follows[i] = -1;
		for (int a = 0; is_sliced && a < node->n.in[i].shape.rank; a++) {
			if (regions[i].reach[a].extent && regions[i].reach[a].axis == axis)
				narrowing.follows[i] = a;
		}
	}
	cone->at[cone->count++] = narrowing;
}

static struct narrowing *find_maker(struct cone *cone, const struct value *value)
{
	for (int n = 0; n < cone->count; n++) {
		if (cone->at[n].node == value->producer)
			return &cone->at[n];
	}
	return NULL;
}

/* Whether every use of @value is in the cone, and needs the same part of it. */
static bool is_only_for(const struct cone *cone, const struct value *value, int axis)
{
	uint32_t uses = 0;

	for (const struct narrowing *n = cone->at; n < cone->at + cone->count; n++) {
		for (int i = 0; i < n->node->n.n_inputs; i++)
			uses += n->node->in[i] == value && n->follows[i] == axis;
	}
	return uses == value->uses;
}

static struct value *emit_narrowed(struct ir *ir, struct cone *cone, const struct narrowing *n)
{
	const struct node *node = n->node;
	struct value *in[MOST_INPUTS];

	for (int i = 0; i < node->n.n_inputs; i++) {
		const struct narrowing *maker;

		in[i] = node->in[i];
		if (n->follows[i] < 0)
			continue;
		maker = find_maker(cone, in[i]);
		in[i] = maker ? maker->result :
				emit_part(ir, in[i], n->follows[i], cone->begin, cone->end);
	}
	return emit_again(ir, node, in, node->n.n_inputs);
}

struct value *rule_narrow(struct ir *ir, struct node *node)
{
	struct cone cone = {};
	int axis = node->in[0]->uses == 1 ? sliced_axis(node, &cone) : -1;

	if (axis >= 0)
		grow_cone(&cone, node->in[0], axis);
	for (const struct narrowing *n = cone.at; n < cone.at + cone.count; n++) {
		for (int i = 0; i < n->node->n.n_inputs; i++) {
			const struct value *value = n->node->in[i];

			if (n->follows[i] >= 0 && !find_maker(&cone, value) &&
			    is_only_for(&cone, value, n->follows[i]))
				grow_cone(&cone, value, n->follows[i]);
		}
	}
	for (int n = cone.count; n--;)
		cone.at[n].result = emit_narrowed(ir, &cone, &cone.at[n]);
	return cone.at->result;
}
