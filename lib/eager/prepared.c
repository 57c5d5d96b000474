// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* From a call to a node, and from that to views, a launch or a tiling. */
#include "eager/prepared.h"
#include "kernels/convert.h"
#include "launch/context.h"

/* In additions: about as long as waking a stream's thread and being woken by it. */
#define SMALL_WORK 65536

static int keep_elements(struct prepared *p, struct sluice_view *view)
{
	struct sluice_view from = *view;
	void *data = arena_alloc(&p->arena, sluice_view_bytes(&from), 1);

	if (!data)
		return -ENOMEM;
	*view = sluice_view_of(data, from.dtype, &from.shape);
	view_convert(view, &from);
	return 0;
}

static int check_attrs(const struct sluice_call *call)
{
	int err = attrs_check(call->attrs, call->n_attrs);

	for (int i = 0; i < call->n_attrs && !err; i++) {
		if (call->attrs[i].type == SLUICE_ATTR_GRAPH)
			err = sluice_fail(-EOPNOTSUPP,
					  "attribute '%s' must be numbers, strings or a tensor",
					  call->attrs[i].name);
	}
	return err;
}

int call_find_op(const struct sluice_call *call, const struct sluice_op **op)
{
	int err = 0;

	if (!call->op)
		return sluice_fail(-EINVAL, "a call needs the name of an operator");
	*op = sluice_op_named(call->op, call->opset ?: SLUICE_LATEST_OPSET);
	if (!*op)
		return -EOPNOTSUPP;
	if ((unsigned int)call->n_inputs > SLUICE_VARIADIC || call->n_attrs < 0 ||
	    (unsigned int)call->n_outputs > SLUICE_VARIADIC)
		err = sluice_fail(-EINVAL, "a call has 0 to %d inputs, and as many outputs",
				  SLUICE_VARIADIC);
	for (int i = 0; i < call->n_outputs && !err; i++) {
		if (!call->out[i])
			err = sluice_fail(-EINVAL, "output %d is NULL; pass a zeroed tensor", i);
	}
	if (!err && call->n_attrs)
		err = check_attrs(call);
	return err ? fail_context(err, "%s", (*op)->name) : 0;
}

int call_check_value(const struct sluice_call *call, int i)
{
	struct extent extent;
	int err = view_check(&call->in[i]->view, &extent);

	if (!err && extent.high && !call->in[i]->view.data)
		err = sluice_fail(-EINVAL, "it decides a shape, so it needs its elements");
	return err ? fail_context(err, "input %d", i) : 0;
}

static int read_input(struct prepared *p, const struct sluice_call *call, int i)
{
	struct sluice_view *view = &p->node.in[i];
	struct extent extent;
	int err;

	*view = call->in[i]->view;
	if (mask_has_input(p->node.op->value_inputs, i))
		return call_check_value(call, i) ?: keep_elements(p, view);
	view->data = NULL;
	err = view_check(view, &extent);
	if (err)
		return fail_context(err, "input %d", i);
	if (node_reads(&p->node, i)) {
		p->operand[i].extent = extent;
		p->operand[i].misalignment = sluice_dtype_size(view->dtype) - 1;
	}
	if (p->node.op->execute && !context_accepts(&p->node, i, view))
		view_set_order(view, ROW_MAJOR);
	return 0;
}

static int infer(struct prepared *p, const struct sluice_call *call)
{
	struct sluice_attr *attrs = attrs_copy(&p->arena, call->attrs, call->n_attrs);
	struct sluice_node *node = &p->node;
	int err = 0;

	node->in = arena_new(&p->arena, struct sluice_view, node_operands(node));
	node->params = arena_alloc(&p->arena, 1, node->op->params_size);
	if (!attrs || !node->in || !node->params)
		return fail_nomem();
	node->out = node->in + node->n_inputs;
	for (int i = 0; i < node->n_inputs && !err; i++)
		err = call_operand(call, i) ? read_input(p, call, i) : 0;
	return err ?: node_infer(node, attrs, call->n_attrs);
}

static bool laid_out_alike(const struct sluice_view *a, const struct sluice_view *b)
{
	bool alike = sluice_shape_equal(&a->shape, &b->shape) &&
		     sluice_dtype_size(a->dtype) == sluice_dtype_size(b->dtype);

	for (int i = 0; alike && i < a->shape.rank; i++)
		alike = a->shape.dim[i] == 1 || a->stride[i] == b->stride[i];
	return alike;
}

/* Whether, going outward in memory, each axis steps over all of those inside it. */
static bool elements_are_distinct(const struct sluice_view *view)
{
	struct order order = order_of(view);
	int64_t inside = 0;

	for (int i = view->shape.rank - 1; i >= 0; i--) {
		int64_t size = view->shape.dim[order.axis[i]];

		if (size <= 1)
			continue;
		if (llabs(view->stride[order.axis[i]]) <= inside)
			return false;
		inside += (size - 1) * llabs(view->stride[order.axis[i]]);
	}
	return true;
}

static int accept_output(struct prepared *p, int i, const struct sluice_view *given)
{
	struct prepared_operand *operand = &p->operand[p->node.n_inputs + i];
	const struct sluice_view *wanted = &p->node.out[i];
	int err = view_check(given, &operand->extent);

	if (err)
		return fail_context(err, "output %d", i);
	if (p->node.op->flags & SLUICE_OP_BOUNDED)
		return sluice_fail(-EINVAL,
				   "output %d's shape depends on data; pass a zeroed tensor", i);
	if (given->dtype != wanted->dtype || !sluice_shape_equal(&given->shape, &wanted->shape))
		return sluice_fail(-EINVAL, "output %d is %s %s, but was given as %s %s", i,
				   sluice_dtype_name(wanted->dtype),
				   sluice_shape_text(&wanted->shape).s,
				   sluice_dtype_name(given->dtype),
				   sluice_shape_text(&given->shape).s);
	if (operand->extent.high && !elements_are_distinct(given))
		return sluice_fail(-EINVAL, "the elements of output %d overlap each other", i);
	if (p->node.op->execute && !sluice_view_is_dense(given))
		return sluice_fail(-EINVAL, "output %d must be row-major", i);
	operand->given = true;
	operand->misalignment = sluice_dtype_size(given->dtype) - 1;
	memcpy(p->node.out[i].stride, given->stride, sizeof(given->stride));
	return 0;
}

static int arrange_outputs(struct prepared *p, const struct sluice_call *call,
			   struct sluice_layout *layouts)
{
	struct sluice_node *node = &p->node;
	int err = node_layouts(node, layouts);

	if (!err && node->op->run && !(node->op->flags & SLUICE_OP_BOUNDED))
		node_arrange_outputs(node, layouts);
	for (int i = 0; i < node->n_outputs && !err; i++)
		err = call->out[i]->view.dtype ? accept_output(p, i, &call->out[i]->view) : 0;
	for (int i = 0; i < node->n_inputs && !err; i++)
		p->operand[i].in_place = mask_has_input(node->op->in_place_inputs, i) &&
					 call_operand(call, i) &&
					 laid_out_alike(&call->in[i]->view, node->out);
	return err;
}

static void prepare_views(struct prepared *p)
{
	struct sluice_node *node = &p->node;

	for (int i = 0; i < node->n_outputs && !p->needs_dense_input; i++) {
		int64_t offset = 0;

		p->needs_dense_input = !node->op->view(node, i, &offset);
		p->operand[node->n_inputs + i].offset = offset * sluice_dtype_size(node->in->dtype);
	}
}

static int launch_alone(struct prepared *p, const struct sluice_node *node,
			const struct sluice_platform *platform, struct launch **launch)
{
	int err = launch_create(&(struct group){ 1, { node } }, platform, launch);

	if (!err)
		p->scratch_bytes = max(p->scratch_bytes, launch_scratch_bytes(*launch));
	return err;
}

static int prepare_packs(struct prepared *p, const struct sluice_layout *layouts,
			 const struct sluice_platform *platform)
{
	int err = 0;

	for (int i = 0; i < p->node.n_inputs && !err; i++) {
		struct packing *packing;

		if (layouts[i].kind != SLUICE_LAYOUT_PACKED || !node_reads(&p->node, i))
			continue;
		packing = arena_new(&p->arena, struct packing, 1);
		if (!packing)
			return fail_nomem();
		packing_init(packing, &p->node, i, &layouts[i]);
		err = launch_alone(p, &packing->node, platform, &p->operand[i].pack);
		p->packs = true;
	}
	for (int i = 0; i < p->node.n_inputs && !err; i++) {
		if (!p->operand[i].pack)
			continue;
		p->operand[i].offset = (int64_t)roundup(p->scratch_bytes, SLUICE_SPAN_ALIGN);
		p->scratch_bytes = p->operand[i].offset + layouts[i].packed_bytes;
	}
	return err;
}

static int prepare_launch(struct prepared *p, const struct sluice_layout *layouts,
			  const struct sluice_platform *platform)
{
	const struct sluice_node *node = &p->node;
	autofree struct sluice_region *regions = calloc(node_operands(node), sizeof(*regions));
	struct sluice_cuts cuts;
	double work;
	int err;

	if (!regions)
		return fail_nomem();
	node_regions(node, &cuts, regions);
	work = (double)sluice_shape_count(&node->out->shape) * (double)cuts.work;
	for (int i = 0; i < node->n_inputs; i++)
		work += node_reads(node, i) ? (double)sluice_shape_count(&node->in[i].shape) : 0;
	p->small = work <= SMALL_WORK;
	err = launch_alone(p, node, platform, &p->launch);
	return err || !p->launch->slices ? err : prepare_packs(p, layouts, platform);
}

static int prepare(struct prepared *p, const struct sluice_call *call,
		   const struct sluice_platform *platform)
{
	struct sluice_node *node = &p->node;
	autofree struct sluice_layout *layouts = calloc(node_operands(node) + 1, sizeof(*layouts));
	int err = layouts ? infer(p, call) : fail_nomem();

	err = err ?: arrange_outputs(p, call, layouts);
	if (err)
		return fail_context(err, "%s", node->op->name);
	if (node->op->run)
		return prepare_launch(p, layouts, platform);
	if (node->op->execute)
		return node_tile(node, node->in, node->out, platform, &p->tiling);
	prepare_views(p);
	if (p->needs_dense_input && sluice_view_is_dense(node->in))
		return sluice_fail(-EINVAL, "%s: its view refuses a dense input", node->op->name);
	return 0;
}

int prepared_create(const struct sluice_op *op, const struct sluice_call *call,
		    const struct sluice_platform *platform, struct prepared **prepared)
{
	struct prepared *p =
		calloc(1, sizeof(*p) + (call->n_inputs + call->n_outputs) * sizeof(*p->operand));
	int err;

	if (!p)
		return fail_nomem();
	p->references = 1;
	p->node = (struct sluice_node){ op, call->opset ?: SLUICE_LATEST_OPSET, call->n_inputs,
					call->n_outputs };
	while (p->node.n_inputs && !call_operand(call, p->node.n_inputs - 1))
		p->node.n_inputs--;
	err = prepare(p, call, platform);
	if (err)
		prepared_put(p);
	else
		*prepared = p;
	return err;
}

void prepared_put(struct prepared *p)
{
	if (!p || --p->references)
		return;
	for (int i = 0; i < p->node.n_inputs; i++)
		free(p->operand[i].pack);
	free(p->launch);
	arena_release(&p->arena);
	free(p);
}
