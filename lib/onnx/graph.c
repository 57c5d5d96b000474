// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* GraphProto and NodeProto: the main graph, and the bodies of If, Loop and Scan. */
#include "onnx/import.h"

/* Larger tensors stay in the file. Smaller ones are mostly shapes, which planning reads anyway. */
#define MAX_COPIED_BYTES 256

#define MAX_DEPTH 64

int import_descend(struct importer *im)
{
	if (++im->depth > MAX_DEPTH)
		return sluice_fail(-E2BIG, "functions and subgraphs nest more than %d deep",
				   MAX_DEPTH);
	return 0;
}

int import_constant(struct importer *im, struct sluice_graph *graph, const char *name,
		    const struct stored_tensor *t)
{
	struct sluice_view value = t->view;
	uint64_t bytes = sluice_view_bytes(&value);
	const char *path = t->external ?: im->source.path;
	autofree void *data = NULL;

	if (t->is_raw && path && bytes > (t->external ? 0 : MAX_COPIED_BYTES))
		return sluice_graph_add_file_constant(graph, name, value.dtype, &value.shape, path,
						      t->raw.offset);
	value.data = data = malloc(bytes ?: 1);
	if (!data)
		return fail_nomem();
	return stored_tensor_read(&im->source, t, data) ?:
		       sluice_graph_add_constant(graph, name, &value);
}

/* A reference to an attribute that the call lacks, and that has no default, is left out. */
static int add_attr(struct importer *im, struct onnx_node *node, struct range message)
{
	struct attr_ref attr = { "", message, node->scope };
	const struct table_entry *target;
	const char *ref = "";

	for_each_field(f, &im->source, message) {
		if (f.tag == onnx_AttributeProto_name_tag)
			attr.name = source_text(&im->source, &node->arena, f.bytes);
		else if (f.tag == onnx_AttributeProto_ref_attr_name_tag)
			ref = source_text(&im->source, &node->arena, f.bytes);
	}
	if (*ref && !node->scope->caller)
		return sluice_fail(-EINVAL, "attribute '%s' is a reference outside any function",
				   attr.name);
	if (*ref) {
		target = table_find(&node->scope->attrs, ref) ?:
				 table_find(&node->scope->default_attrs, ref);
		if (!target)
			return 0;
		attr.message = target->attr->message;
		attr.scope = target->attr->scope;
	}
	return arena_append(&node->arena, &node->attrs, attr);
}

static int parse_node(struct importer *im, struct range message, struct onnx_node *node)
{
	struct source *source = &im->source;
	struct arena *arena = &node->arena;

	node->op = node->domain = node->overload = node->name = "";
	for_each_field(f, source, message) {
		const char *text;

		if (f.tag == onnx_NodeProto_attribute_tag) {
			source_note(source, add_attr(im, node, f.bytes));
			continue;
		}
		if (f.tag == onnx_NodeProto_doc_string_tag || f.tag > NODE_OVERLOAD_TAG)
			continue;
		text = source_text(source, arena, f.bytes);
		switch (f.tag) {
		case onnx_NodeProto_input_tag:
			text = scope_name(im, node->scope, arena, text);
			source_note(source, arena_append(arena, &node->inputs, text));
			break;
		case onnx_NodeProto_output_tag:
			text = scope_name(im, node->scope, arena, text);
			source_note(source, arena_append(arena, &node->outputs, text));
			break;
		case onnx_NodeProto_name_tag:
			node->name = text;
			break;
		case onnx_NodeProto_op_type_tag:
			node->op = text;
			break;
		case onnx_NodeProto_domain_tag:
			node->domain = plain_domain(text);
			break;
		case NODE_OVERLOAD_TAG:
			node->overload = text;
			break;
		}
	}
	if (node->scope->caller && *node->name)
		node->name = join(im, arena, "%s%s", node->scope->prefix, node->name);
	return source->err;
}

static int add_operator(struct importer *im, struct onnx_node *node)
{
	struct sluice_attr *attrs = arena_new(&node->arena, struct sluice_attr, node->attrs.count);
	struct sluice_graph_node added = {
		.op = node->op,
		.inputs = node->inputs.at,
		.n_inputs = node->inputs.count,
		.outputs = node->outputs.at,
		.n_outputs = node->outputs.count,
		.attrs = attrs,
		.n_attrs = node->attrs.count,
		.domain = node->domain,
		.opset = scope_opset(im, node->scope, node->domain),
		.name = !*node->name && node->outputs.count ? node->outputs.at[0] : node->name,
	};
	int err = attrs ? 0 : -ENOMEM;

	if (!added.opset && !*node->domain)
		return sluice_fail(-EINVAL, "the model names no ONNX opset; is it truncated?");
	for (size_t i = 0; i < added.n_attrs && !err; i++)
		err = attr_parse(im, node, &node->attrs.at[i], &attrs[i]);
	return err ?: sluice_graph_add_node(node->graph, &added);
}

static int add_node(struct importer *im, struct onnx_node *node)
{
	const struct range *function = function_find(im, node);

	if (im->source.err)
		return im->source.err;
	if (function)
		return function_inline(im, node, *function);
	if (!*node->domain && !strcmp(node->op, "Constant"))
		return import_constant_node(im, node);
	return add_operator(im, node);
}

int import_node(struct importer *im, const struct scope *scope, struct range message,
		struct sluice_graph *graph)
{
	struct onnx_node node = { graph, scope };
	int err = parse_node(im, message, &node);

	err = err ?: function_count(im, 1 + node.outputs.count) ?: add_node(im, &node);
	arena_release(&node.arena);
	return err;
}

struct graph_import {
	struct importer *im;
	const struct scope *scope;
	struct sluice_graph *graph;
	struct arena arena;
	struct table initializers;
	/* By tag: from the first field of that kind to the last. The file may have them in any order. */
	struct range fields[onnx_GraphProto_output_tag + 1];
};

static int add_initializer(struct graph_import *g, struct range message)
{
	struct stored_tensor tensor;
	int err = stored_tensor_parse(&g->im->source, &g->arena, message, &tensor);
	const char *name = scope_name(g->im, g->scope, &g->arena, tensor.name);

	err = err ?: function_count(g->im, 1);
	err = err ?: import_constant(g->im, g->graph, name, &tensor);
	if (err)
		return fail_context(err, "initializer '%s'", tensor.name);
	return table_add(&g->arena, &g->initializers, tensor.name);
}

static int add_port(struct graph_import *g, struct range message, bool is_input)
{
	struct source *source = &g->im->source;
	const char *name = field_text(source, &g->arena, message, onnx_ValueInfoProto_name_tag);
	struct sluice_port port;
	int err;

	if (is_input && table_find(&g->initializers, name))
		return 0;
	err = function_count(g->im, 1) ?: port_parse(source, &g->arena, message, &port);
	if (err)
		return fail_context(err, "%s '%s'", is_input ? "input" : "output", name);
	port.name = scope_name(g->im, g->scope, &g->arena, name);
	return (is_input ? sluice_graph_add_input : sluice_graph_add_output)(g->graph, &port);
}

/* Adds the initializers and finds the rest. Too many nodes are refused before they take memory. */
static void survey(struct graph_import *g, struct range message)
{
	struct source *source = &g->im->source;
	uint64_t start = message.offset, nodes = 0;

	for_each_field(f, source, message) {
		uint64_t end = f.bytes.offset + f.bytes.size;
		int err = 0;

		if (f.tag < ARRAY_SIZE(g->fields)) {
			struct range *range = &g->fields[f.tag];

			range->offset = range->size ? range->offset : start;
			range->size = end - range->offset;
		}
		if (f.tag == onnx_GraphProto_initializer_tag)
			err = add_initializer(g, f.bytes);
		else if (f.tag == onnx_GraphProto_sparse_initializer_tag)
			err = sluice_fail(-EOPNOTSUPP, "sparse tensors are not supported");
		else if (f.tag == onnx_GraphProto_node_tag && ++nodes > SLUICE_MAX_NODES)
			err = sluice_fail(-E2BIG, "a graph may have at most %d nodes",
					  SLUICE_MAX_NODES);
		source_note(source, err);
		start = end;
	}
	table_sort(&g->initializers);
}

static void add_each(struct graph_import *g, uint32_t tag)
{
	struct source *source = &g->im->source;

	for_each_field(f, source, g->fields[tag]) {
		if (f.tag == tag && tag == onnx_GraphProto_node_tag)
			source_note(source, import_node(g->im, g->scope, f.bytes, g->graph));
		else if (f.tag == tag)
			source_note(source, add_port(g, f.bytes, tag == onnx_GraphProto_input_tag));
	}
}

int import_graph(struct importer *im, const struct scope *scope, struct range message,
		 struct sluice_graph *graph)
{
	struct graph_import g = { im, scope, graph };

	survey(&g, message);
	add_each(&g, onnx_GraphProto_input_tag);
	if (im->sorts)
		import_nodes_sorted(im, scope, g.fields[onnx_GraphProto_node_tag], graph);
	else
		add_each(&g, onnx_GraphProto_node_tag);
	add_each(&g, onnx_GraphProto_output_tag);
	arena_release(&g.arena);
	return im->source.err ?: sluice_graph_finish(graph);
}
