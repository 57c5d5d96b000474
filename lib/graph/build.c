// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Adding to a graph. */
#include <search.h>

#include "graph/graph.h"

#define ARENA(graph) (&(graph)->root->arena)

static bool is_blank(const char *name)
{
	return !name || !*name;
}

static int check_open(const struct sluice_graph *graph)
{
	if (graph->is_finished)
		return sluice_fail(-EINVAL, "the graph is finished, and cannot change");
	return 0;
}

/* A failed call may have done part of its work, so the graph can never be finished. */
static int note(struct sluice_graph *graph, int err)
{
	if (err && !graph->is_finished && !graph->err)
		graph->err = err;
	return err;
}

static int define(struct sluice_graph *graph, const char *name, enum tensor_kind kind,
		  struct graph_tensor **result)
{
	struct graph_tensor *tensor = arena_new(ARENA(graph), struct graph_tensor, 1), **found;

	if (is_blank(name))
		return sluice_fail(-EINVAL, "a tensor has no name");
	if (!tensor || !(tensor->name = arena_strdup(ARENA(graph), name)))
		return -ENOMEM;
	found = tsearch(tensor, &graph->names, compare_names);
	if (!found)
		return fail_nomem();
	if (*found != tensor)
		return sluice_fail(-EEXIST, "tensor '%s' is defined twice", name);
	tensor->kind = kind;
	tensor->is_constant = kind == TENSOR_CONSTANT;
	*result = tensor;
	return arena_append(ARENA(graph), &graph->tensors, tensor);
}

/* A name from an enclosing graph becomes a capture in each graph on the way, or their constant. */
static int resolve(struct sluice_graph *graph, const char *name, struct graph_tensor **tensor)
{
	struct graph_tensor **found = tfind(&name, &graph->names, compare_names), *outer;
	int err;

	if (found) {
		*tensor = *found;
		return 0;
	}
	if (!graph->parent)
		return sluice_fail(-ENOENT, "tensor '%s' is used before anything defines it", name);
	err = resolve(graph->parent, name, &outer);
	if (err)
		return err;
	err = define(graph, name, outer->kind == TENSOR_CONSTANT ? TENSOR_CONSTANT : TENSOR_CAPTURE,
		     tensor);
	if (err)
		return err;
	if (outer->kind == TENSOR_CONSTANT) {
		(*tensor)->constant = outer->constant;
		return 0;
	}
	(*tensor)->outer = outer;
	return arena_append(ARENA(graph), &graph->captures, *tensor);
}

static int copy_port(struct sluice_graph *graph, struct sluice_port *port, const char *name)
{
	if (port->shape.rank < SLUICE_UNKNOWN || port->shape.rank > SLUICE_MAX_RANK)
		return sluice_fail(-EOPNOTSUPP, "'%s' has rank %d; the highest is %d", name,
				   port->shape.rank, SLUICE_MAX_RANK);
	if (port->dtype && !sluice_dtype_size(port->dtype))
		return sluice_fail(-EOPNOTSUPP, "'%s' has the unsupported type %d", name,
				   port->dtype);
	port->name = name;
	for (int a = 0; a < SLUICE_MAX_RANK; a++) {
		if (a >= port->shape.rank || is_blank(port->dim_name[a]))
			port->dim_name[a] = NULL;
		else if (!(port->dim_name[a] = arena_strdup(ARENA(graph), port->dim_name[a])))
			return -ENOMEM;
	}
	return 0;
}

int sluice_graph_add_input(struct sluice_graph *graph, const struct sluice_port *port)
{
	struct sluice_port copy = *port;
	struct graph_tensor *tensor;
	int err = check_open(graph) ?: define(graph, port->name, TENSOR_INPUT, &tensor);

	if (!err)
		err = copy_port(graph, &copy, tensor->name) ?:
			      arena_append(ARENA(graph), &graph->inputs, copy);
	return note(graph, err);
}

int sluice_graph_add_output(struct sluice_graph *graph, const struct sluice_port *port)
{
	struct sluice_port copy = *port;
	struct graph_tensor *tensor;
	int err = check_open(graph) ?: resolve(graph, port->name ?: "", &tensor);

	if (!err)
		err = copy_port(graph, &copy, tensor->name) ?:
			      arena_append(ARENA(graph), &graph->outputs, copy);
	return note(graph, err ?: arena_append(ARENA(graph), &graph->results, tensor));
}

static int define_constant(struct sluice_graph *graph, const char *name, enum sluice_dtype dtype,
			   const struct sluice_shape *shape, struct constant **constant)
{
	struct graph_tensor *tensor;
	int err = check_open(graph) ?: define(graph, name, TENSOR_CONSTANT, &tensor);

	if (err)
		return err;
	err = tensor_check(dtype, shape);
	if (err)
		return fail_context(err, "constant '%s'", name);
	tensor->constant = *constant = arena_new(ARENA(graph), struct constant, 1);
	if (!*constant)
		return -ENOMEM;
	(*constant)->view = sluice_view_of(NULL, dtype, shape);
	(*constant)->hash = hash_type((XXH128_hash_t){}, &(*constant)->view);
	return 0;
}

int sluice_graph_add_constant(struct sluice_graph *graph, const char *name,
			      const struct sluice_view *value)
{
	struct constant *constant;
	int err = define_constant(graph, name, value->dtype, &value->shape, &constant);
	uint64_t bytes = err ? 0 : sluice_view_bytes(value);

	if (bytes && (!value->data || !sluice_view_is_dense(value)))
		err = sluice_fail(-EINVAL, "constant '%s' needs dense data", name);
	if (err)
		return note(graph, err);
	constant->view.data = arena_copy(ARENA(graph), value->data, bytes, 1);
	constant->hash = hash_more(constant->hash, value->data, bytes);
	return note(graph, constant->view.data ? 0 : -ENOMEM);
}

int sluice_graph_add_file_constant(struct sluice_graph *graph, const char *name,
				   enum sluice_dtype dtype, const struct sluice_shape *shape,
				   const char *path, uint64_t offset)
{
	struct constant *constant;
	uint64_t bytes, length;
	int err = define_constant(graph, name, dtype, shape, &constant);

	err = err ?: source_files_open(&graph->root->files, ARENA(graph), path, &constant->file);
	if (err)
		return note(graph, err);
	bytes = sluice_view_bytes(&constant->view);
	length = constant->file->bytes;
	if (offset > length || bytes > length - offset)
		return note(graph, sluice_fail(-ERANGE,
					       "%s is truncated: it has %" PRIu64
					       " bytes, and '%s' takes %" PRIu64 " from %" PRIu64,
					       path, length, name, bytes, offset));
	constant->offset = offset;
	constant->hash = hash_more(hash_more(constant->hash, &offset, sizeof(offset)),
				   &constant->file->version, sizeof(XXH128_hash_t));
	return 0;
}

int sluice_graph_add_variable(struct sluice_graph *graph, const char *name, enum sluice_dtype dtype,
			      const struct sluice_shape *shape)
{
	struct graph_tensor *tensor;
	struct sluice_view type;
	int err = check_open(graph) ?: tensor_check(dtype, shape);

	if (!err && graph->parent)
		err = sluice_fail(-EINVAL, "add variables to the outermost graph, not to a body");
	err = err ?: define(graph, name, TENSOR_VARIABLE, &tensor);
	if (err)
		return note(graph, err);
	type = sluice_view_of(NULL, dtype, shape);
	tensor->variable = arena_copy(ARENA(graph), &type, 1, sizeof(type));
	if (!tensor->variable)
		return note(graph, -ENOMEM);
	return note(graph, arena_append(ARENA(graph), &graph->variables, tensor));
}

int sluice_graph_add_update(struct sluice_graph *graph, const char *variable, const char *value)
{
	struct graph_tensor *to, *from;
	int err = check_open(graph);

	err = err ?: resolve(graph, variable, &to);
	err = err ?: resolve(graph, value, &from);
	if (!err && to->kind != TENSOR_VARIABLE)
		err = sluice_fail(-EINVAL, "'%s' is not a variable of this graph", variable);
	for (size_t i = 0; !err && i < graph->updated.count; i++) {
		if (graph->updated.at[i] == to)
			err = sluice_fail(-EEXIST, "variable '%s' is updated twice", variable);
	}
	if (!err)
		err = arena_append(ARENA(graph), &graph->updated, to) ?:
			      arena_append(ARENA(graph), &graph->updates, from);
	return note(graph, err);
}

static int count_named(const char *const *names, size_t count)
{
	while (count && is_blank(names[count - 1]))
		count--;
	return (int)count;
}

/* Fills in the tensors that @node uses, its bodies' captures included. */
static int resolve_uses(struct sluice_graph *graph, struct graph_node *node,
			const char *const *inputs)
{
	tensor_list uses = {};
	bool has_body = false;
	int err = 0;

	node->is_constant = true;
	for (int i = 0; i < node->n_inputs && !err; i++) {
		struct graph_tensor *tensor = NULL;

		err = is_blank(inputs[i]) ? 0 : resolve(graph, inputs[i], &tensor);
		node->is_constant &= !tensor || tensor->is_constant;
		err = err ?: arena_append(ARENA(graph), &uses, tensor);
	}
	for (size_t a = 0; a < node->n_attrs && !err; a++) {
		const struct sluice_graph *body = node->attrs[a].graph;

		if (node->attrs[a].type != SLUICE_ATTR_GRAPH)
			continue;
		if (body->parent != graph || !body->is_finished)
			return sluice_fail(-EINVAL, "'%s' is not a finished body of this graph",
					   node->attrs[a].name);
		has_body = true;
		for (size_t i = 0; i < body->captures.count && !err; i++)
			err = arena_append(ARENA(graph), &uses, body->captures.at[i]->outer);
	}
	for (size_t i = 0; has_body && i < uses.count; i++) {
		if (uses.at[i])
			uses.at[i]->is_captured = true;
	}
	node->is_constant &= !has_body;
	node->in = uses.at;
	node->n_uses = (int)uses.count;
	return err;
}

static int add_node(struct sluice_graph *graph, const struct sluice_graph_node *spec)
{
	bool is_standard = is_blank(spec->domain) || !strcmp(spec->domain, "ai.onnx");
	struct graph_node node = {
		.op = arena_strdup(ARENA(graph), spec->op),
		.domain = is_standard ? "" : arena_strdup(ARENA(graph), spec->domain),
		.name = is_blank(spec->name) ? "" : arena_strdup(ARENA(graph), spec->name),
		.opset = spec->opset ?: SLUICE_LATEST_OPSET,
		.n_inputs = count_named(spec->inputs, spec->n_inputs),
		.n_outputs = count_named(spec->outputs, spec->n_outputs),
		.out = arena_new(ARENA(graph), struct graph_tensor *, spec->n_outputs),
		.attrs = attrs_copy(ARENA(graph), spec->attrs, spec->n_attrs),
		.n_attrs = spec->n_attrs,
	};
	int err;

	if (!node.op || !node.domain || !node.name || !node.out || !node.attrs)
		return -ENOMEM;
	err = resolve_uses(graph, &node, spec->inputs);
	for (int i = 0; i < node.n_outputs && !err; i++) {
		if (is_blank(spec->outputs[i]))
			continue;
		err = define(graph, spec->outputs[i], TENSOR_RESULT, &node.out[i]);
		if (err)
			return err;
		node.out[i]->is_constant = node.is_constant;
		node.out[i]->last_use = graph->nodes.count;
		node.name = *node.name ? node.name : node.out[i]->name;
	}
	return err ?: arena_append(ARENA(graph), &graph->nodes, node);
}

int sluice_graph_add_node(struct sluice_graph *graph, const struct sluice_graph_node *node)
{
	int err = check_open(graph);

	if (!err && is_blank(node->op))
		err = sluice_fail(-EINVAL, "a node names no operator");
	if (!err && graph->nodes.count >= SLUICE_MAX_NODES)
		err = sluice_fail(-E2BIG, "a graph may have at most %d nodes", SLUICE_MAX_NODES);
	if (!err && max(node->n_inputs, node->n_outputs) > SLUICE_VARIADIC)
		err = sluice_fail(-E2BIG, "a node may have at most %d inputs, and as many outputs",
				  SLUICE_VARIADIC);
	if (err)
		return note(graph, err);
	err = attrs_check(node->attrs, node->n_attrs) ?: add_node(graph, node);
	if (err)
		graph_node_fail(&(struct graph_node){ node->op, .name = node->name ?: "" }, err);
	return note(graph, err);
}
