// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What every operator would otherwise check or preset for itself. */
#include <math.h>
#include <stdio.h>

#include "base/base.h"
#include "op/node.h"

struct sluice_text types_text(uint32_t mask)
{
	struct sluice_text text = {};
	int n = 0;

	for (int dtype = 0; dtype < SLUICE_DTYPE_END; dtype++) {
		if (mask & BIT(dtype) && sluice_dtype_size(dtype))
			n += snprintf(text.s + n, sizeof(text.s) - n, "%s%s", n ? ", " : "",
				      sluice_dtype_name(dtype));
	}
	return text;
}

static int check_signature(const struct sluice_node *node)
{
	const struct sluice_op *op = node->op;
	int required = op->max_inputs == SLUICE_VARIADIC ? max(node->n_inputs, op->min_inputs) :
							   op->min_inputs;

	if (node->n_inputs > op->max_inputs)
		return sluice_fail(-EINVAL, "has %d inputs; it takes at most %d", node->n_inputs,
				   op->max_inputs);
	if (node->n_outputs < 1 || node->n_outputs > (op->max_outputs ?: 1))
		return sluice_fail(-EINVAL, "has %d outputs; it gives 1 to %d", node->n_outputs,
				   op->max_outputs ?: 1);
	for (int i = 0; i < required; i++) {
		if (!sluice_node_has(node, i))
			return sluice_fail(-EINVAL, "input %d is missing", i);
	}
	if (op->types && node->n_inputs && !(op->types & BIT(node->in[0].dtype)))
		return sluice_fail(-EOPNOTSUPP, "type %s is not supported; it takes %s",
				   sluice_dtype_name(node->in[0].dtype), types_text(op->types).s);
	for (int i = 1; i < node->n_inputs; i++) {
		if (mask_has_input(op->same_type_inputs, i) && sluice_node_has(node, i) &&
		    node->in[i].dtype != node->in[0].dtype)
			return sluice_fail(-EINVAL, "input %d is %s, but input 0 is %s", i,
					   sluice_dtype_name(node->in[i].dtype),
					   sluice_dtype_name(node->in[0].dtype));
	}
	return 0;
}

int node_check(struct sluice_node *node, const struct sluice_attr *attrs, size_t n_attrs)
{
	int err = check_signature(node);

	return err ?: params_parse(node->op->params, attrs, n_attrs, node->params);
}

int node_infer(struct sluice_node *node, const struct sluice_attr *attrs, size_t n_attrs)
{
	int err = node_check(node, attrs, n_attrs);

	if (err)
		return err;
	node->epilogue = (struct sluice_epilogue){ -INFINITY, INFINITY };
	for (int i = 0; i < node->n_outputs && node->n_inputs; i++) {
		node->out[i].dtype = node->in[0].dtype;
		node->out[i].shape = node->in[0].shape;
	}
	err = node->op->infer ? node->op->infer(node) : 0;
	for (int i = 0; i < node->n_outputs && !err; i++) {
		if (!sluice_dtype_size(node->out[i].dtype))
			return sluice_fail(-EOPNOTSUPP, "output %d has the unsupported type %d", i,
					   node->out[i].dtype);
		err = sluice_shape_check(&node->out[i].shape);
		if (!err)
			view_set_order(&node->out[i], ROW_MAJOR);
	}
	return err;
}

int node_check_result(const struct sluice_node *node, int i, const struct sluice_shape *shape)
{
	const struct sluice_shape *bound = &node->out[i].shape;
	bool within = shape->rank == bound->rank;

	for (int a = 0; within && a < bound->rank; a++)
		within = shape->dim[a] >= 0 && shape->dim[a] <= bound->dim[a];
	if (!within)
		return sluice_fail(-ERANGE, "output %d is %s, outside its bound of %s", i,
				   sluice_shape_text(shape).s, sluice_shape_text(bound).s);
	return 0;
}

int node_layouts(const struct sluice_node *node, struct sluice_layout *layouts)
{
	const struct sluice_op *op = node->op;

	for (int i = 0; i < node_operands(node); i++)
		layouts[i] = (struct sluice_layout){
			.kind = op->flags & SLUICE_OP_STRIDED ? SLUICE_LAYOUT_STRIDED :
								SLUICE_LAYOUT_DENSE,
			.widen = op->flags & SLUICE_OP_WIDEN,
		};
	return op->layout ? op->layout(node, layouts, layouts + node->n_inputs) : 0;
}

struct order layout_order(const struct sluice_layout *layout, const struct sluice_view *view)
{
	if (layout->kind == SLUICE_LAYOUT_CHANNELS_LAST)
		return order_channels_last(view->shape.rank);
	return layout->kind == SLUICE_LAYOUT_DENSE ? ROW_MAJOR : order_of(view);
}

enum sluice_dtype layout_dtype(const struct sluice_layout *layout, enum sluice_dtype dtype)
{
	return layout->widen && SLUICE_HALF_TYPES & BIT(dtype) ? SLUICE_F32 : dtype;
}

/* Whether @view has an opinion on the order of each of @shape's axes that matters. */
static bool orders_axes(const struct sluice_view *view, const struct sluice_shape *shape)
{
	bool all = view->shape.rank == shape->rank;

	for (int i = 0; all && i < shape->rank; i++)
		all = shape->dim[i] == 1 || (view->shape.dim[i] > 1 && view->stride[i]);
	return all;
}

void node_arrange_outputs(struct sluice_node *node, const struct sluice_layout *layouts)
{
	for (int i = 0; i < node->n_outputs; i++) {
		struct sluice_view *out = &node->out[i];
		const struct sluice_view *model = out;

		/* Where any strides will do, an input's order keeps both sides sequential. */
		view_set_order(out, ROW_MAJOR);
		for (int j = 0; j < node->n_inputs && model == out; j++) {
			if (node_reads(node, j) && orders_axes(&node->in[j], &out->shape))
				model = &node->in[j];
		}
		view_set_order(out, layout_order(&layouts[node->n_inputs + i], model));
	}
}

void node_regions(const struct sluice_node *node, struct sluice_cuts *cuts,
		  struct sluice_region *regions)
{
	const struct sluice_shape *out = &node->out[0].shape;

	*cuts = (struct sluice_cuts){ .least = 1024, .work = 1 };
	memset(regions, 0, node_operands(node) * sizeof(*regions));
	if (!node->op->region || node->op->flags & SLUICE_OP_BOUNDED) {
		cuts->whole_axes = ~0U;
		return;
	}
	for (int i = 0; i < node_operands(node); i++) {
		const struct sluice_shape *shape = &node_operand(node, i)->shape;

		for (int a = shape->rank - 1, b = out->rank - 1; a >= 0 && b >= 0; a--, b--) {
			if (shape->dim[a] == out->dim[b])
				regions[i].reach[a] = sluice_follow(b);
		}
	}
	node->op->region(node, cuts, regions, regions + node->n_inputs);
}

int sluice_infer_broadcast(struct sluice_node *node)
{
	int err = 0;

	for (int i = 1; i < node->n_inputs && !err; i++)
		err = sluice_shape_broadcast(&node->out[0].shape, &node->in[i].shape);
	return err;
}

void sluice_region_elementwise(const struct sluice_node *node, struct sluice_cuts *cuts,
			       struct sluice_region *in, struct sluice_region *out)
{
}

int sluice_axis(int64_t *axis, int rank)
{
	if (*axis < -rank || *axis >= rank)
		return sluice_fail(-EINVAL, "axis %" PRId64 " is out of range for rank %d", *axis,
				   rank);
	*axis += *axis < 0 ? rank : 0;
	return 0;
}
