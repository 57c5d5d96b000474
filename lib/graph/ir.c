// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Making values and nodes, and keeping count of their uses. */
#include "graph/graph.h"
#include "graph/ir.h"
#include "kernels/convert.h"
#include "kernels/family.h"

/* A node of a few bytes can ask for a large table. */
#define MAX_LITERAL_BYTES (512 * MiB)

void ir_init(struct ir *ir)
{
	static const uint64_t zero;

	*ir = (struct ir){ .last = &ir->first, .name = "" };
	ir->failed.view = (struct sluice_view){ (void *)&zero, SLUICE_F32 };
	ir->failed.origin = FROM_INPUTS;
}

void ir_release(struct ir *ir)
{
	arena_release(&ir->arena);
}

struct value *ir_fail(struct ir *ir, int err)
{
	ir->err = ir->err ?: err;
	return &ir->failed;
}

void *ir_alloc(struct ir *ir, size_t count, size_t size)
{
	void *memory = ir->err ? NULL : arena_alloc(&ir->arena, count, size);

	if (!memory)
		ir_fail(ir, -ENOMEM);
	return memory;
}

static void value_init(struct ir *ir, struct value *value)
{
	value->name = ir->name;
	value->id = ir->n_values++;
	value->base = value;
}

struct value *ir_value(struct ir *ir, enum sluice_dtype dtype, const struct sluice_shape *shape)
{
	int err = ir->err ?: tensor_check(dtype, shape);
	struct value *value = err ? NULL : ir_alloc(ir, 1, sizeof(*value));

	if (!value)
		return ir_fail(ir, err);
	value_init(ir, value);
	value->view = sluice_view_of(NULL, dtype, shape);
	value->bytes = sluice_view_bytes(&value->view);
	return value;
}

struct value *ir_literal(struct ir *ir, enum sluice_dtype dtype, const struct sluice_shape *shape,
			 const void *data)
{
	struct value *value = ir_value(ir, dtype, shape);
	void *copy;

	ir->literal_bytes += value->bytes;
	if (!ir->err && ir->literal_bytes > MAX_LITERAL_BYTES)
		ir_fail(ir, sluice_fail(-E2BIG, "the graph needs over %s of tables",
					sluice_size_text(MAX_LITERAL_BYTES).s));
	copy = ir_alloc(ir, value->bytes, 1);
	if (!copy)
		return &ir->failed;
	value->view.data = value->bytes ? memcpy(copy, data, value->bytes) : copy;
	return value;
}

struct value *ir_ints(struct ir *ir, int64_t count, const int64_t *ints)
{
	return ir_literal(ir, SLUICE_I64, &(struct sluice_shape){ 1, { count } }, ints);
}

struct value *ir_scalar(struct ir *ir, enum sluice_dtype dtype, double number)
{
	const struct sluice_shape scalar = {};
	float narrow = (float)number;
	/* Little-endian, so its first bytes are any narrower integer. */
	uint64_t bits = dtype == SLUICE_BOOL && number != 0;

	if (dtype == SLUICE_F64)
		return ir_literal(ir, dtype, &scalar, &number);
	if (sluice_dtype_kind(dtype) == 'f')
		view_convert(&(struct sluice_view){ &bits, dtype },
			     &(struct sluice_view){ &narrow, SLUICE_F32 });
	else if (dtype == SLUICE_U64 && number >= 0x1p63)
		bits = number >= 0x1p64 ? UINT64_MAX : (uint64_t)number;
	else if (dtype != SLUICE_BOOL)
		bits = number >= 0x1p63 ? INT64_MAX :
		       number > -0x1p63 ? (int64_t)number :
					  INT64_MIN;
	return ir_literal(ir, dtype, &scalar, &bits);
}

struct value *ir_input(struct ir *ir, uint32_t slot, const struct sluice_view *view)
{
	struct value *value = ir_value(ir, view->dtype, &view->shape);
	struct ir_input *input = ir_alloc(ir, 1, sizeof(*input));

	if (!input || arena_append(&ir->arena, &ir->inputs, input))
		return ir_fail(ir, -ENOMEM);
	*input = (struct ir_input){ slot, value, view->data };
	value->input = input;
	value->origin = FROM_INPUTS;
	value->foldable = foldable_leaf(view, true);
	return value;
}

struct node *ir_node(struct ir *ir, const struct sluice_op *op, const struct call *call)
{
	int n_inputs = call->n_inputs, n_outputs = call->n_outputs;
	struct sluice_view *views;
	struct value **operands, *results;
	struct node *node;
	void *params;

	while (n_inputs && !call->in[n_inputs - 1])
		n_inputs--;
	if (!ir->err && ir->n_nodes++ >= IR_MAX_NODES)
		ir_fail(ir,
			sluice_fail(-E2BIG, "the graph expands to over %d nodes", IR_MAX_NODES));
	node = ir_alloc(ir, 1, sizeof(*node));
	views = ir_alloc(ir, n_inputs + n_outputs, sizeof(*views));
	operands = ir_alloc(ir, n_inputs + n_outputs, sizeof(struct value *));
	results = ir_alloc(ir, n_outputs, sizeof(*results));
	params = ir_alloc(ir, 1, op->params_size);
	if (!params)
		return NULL;
	*node = (struct node){
		.n = { op, call->opset, n_inputs, n_outputs, views, views + n_inputs, params },
		.in = operands,
		.out = operands + n_inputs,
		.attrs = call->n_attrs ? attrs_copy(&ir->arena, call->attrs, call->n_attrs) : NULL,
		.n_attrs = call->n_attrs,
		.name = ir->name,
	};
	if (call->n_attrs && !node->attrs) {
		ir_fail(ir, -ENOMEM);
		return NULL;
	}
	for (int i = 0; i < n_inputs; i++) {
		node->in[i] = call->in[i];
		if (node->in[i])
			views[i] = node->in[i]->view;
	}
	for (int i = 0; i < n_outputs; i++) {
		node->out[i] = &results[i];
		value_init(ir, node->out[i]);
		node->out[i]->producer = node;
	}
	return node;
}

void ir_append(struct ir *ir, struct node *node)
{
	node->next = NULL;
	*ir->last = node;
	ir->last = &node->next;
}

struct node *ir_take_nodes(struct ir *ir)
{
	struct node *first = ir->first;

	ir->first = NULL;
	ir->last = &ir->first;
	return first;
}

struct node *ir_add(struct ir *ir, const struct sluice_op *op, const struct call *call)
{
	struct node *node = ir_node(ir, op, call);
	enum origin origin = FROM_LITERALS;

	for (int i = 0; node && i < node->n.n_inputs && !ir->err; i++) {
		if (!node->in[i])
			continue;
		origin = max(origin, node->in[i]->origin);
		if (node->in[i]->is_bounded)
			ir_fail(ir, IR_BLOCKED);
		else if (mask_has_input(op->value_inputs, i) && ir_need(ir, node->in[i]))
			node->n.in[i].data = node->in[i]->view.data;
	}
	if (!node || ir->err || (ir->err = node_infer(&node->n, node->attrs, node->n_attrs)))
		return NULL;
	for (int i = 0; i < node->n.n_inputs; i++) {
		node->n.in[i].data = NULL;
		if (node_reads(&node->n, i))
			node->in[i]->uses++;
	}
	for (int i = 0; i < node->n.n_outputs; i++) {
		node->out[i]->view = node->n.out[i];
		node->out[i]->bytes = sluice_view_bytes(&node->n.out[i]);
		/* An operator that launches its own work may do anything, so it is never hoisted. */
		node->out[i]->origin = op->execute ? FROM_INPUTS : origin;
	}
	ir_append(ir, node);
	fold_new_node(ir, node);
	return ir->err ? NULL : node;
}

static bool is_unused(const struct node *node)
{
	for (int i = 0; i < node->n.n_outputs; i++) {
		if (node->out[i]->uses && node->out[i]->producer == node)
			return false;
	}
	return !node->is_dead;
}

/* Not by recursion: a dead chain may be as long as the graph. */
static void kill_if_unused(struct node *node)
{
	if (!node || !is_unused(node))
		return;
	node->is_dead = true;
	for (node->pending = NULL; node; node = node->pending) {
		for (int i = 0; i < node->n.n_inputs; i++) {
			struct node *producer;

			if (!node_reads(&node->n, i) || --node->in[i]->uses)
				continue;
			producer = node->in[i]->producer;
			if (!producer || !is_unused(producer))
				continue;
			producer->is_dead = true;
			producer->pending = node->pending;
			node->pending = producer;
		}
	}
}

void ir_unuse(struct value *value)
{
	value->uses--;
	kill_if_unused(value->producer);
}

void ir_prune(struct ir *ir)
{
	ir_for_each_node(node, ir)
		kill_if_unused(node);
	for (struct node *node = ir_take_nodes(ir), *next; node; node = next) {
		next = node->next;
		if (!node->is_dead)
			ir_append(ir, node);
	}
}

bool node_is(const struct node *node, const char *name)
{
	const struct sluice_op *op = node ? node->n.op : NULL;
	const char *dot = op && *op->domain ? strchr(name, '.') : NULL;

	if (dot)
		return !strcmp(op->name, dot + 1) && !strcmp(op->domain, OWN_DOMAIN);
	return op && !*op->domain && !strcmp(op->name, name);
}
