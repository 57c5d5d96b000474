// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A model's own functions. Each call is replaced by the function's nodes, under new names. */
#include "onnx/import.h"

/* A few lines of functions that call each other can stand for any number of nodes. */
#define MAX_EXPANDED_ITEMS 1000000
#define MAX_EXPANDED_BYTES (512 * MiB)

static const char *function_key(struct importer *im, struct arena *arena, const char *domain,
				const char *name, const char *overload)
{
	return join(im, arena, "%s\n%s\n%s", plain_domain(domain), name, overload);
}

int function_add(struct importer *im, struct range message)
{
	struct source *source = &im->source;
	struct arena *arena = &im->arena;
	const char *domain = field_text(source, arena, message, onnx_FunctionProto_domain_tag);
	const char *name = field_text(source, arena, message, onnx_FunctionProto_name_tag);
	const char *overload = field_text(source, arena, message, FUNCTION_OVERLOAD_TAG);

	return table_add(arena, &im->functions, function_key(im, arena, domain, name, overload),
			 .range = message);
}

const struct range *function_find(struct importer *im, struct onnx_node *node)
{
	const struct table_entry *entry;

	if (!im->functions.entries.count)
		return NULL;
	entry = table_find(&im->functions,
			   function_key(im, &node->arena, node->domain, node->op, node->overload));
	return entry ? &entry->range : NULL;
}

static int add_default(struct importer *im, struct scope *scope, struct arena *arena,
		       struct range message)
{
	struct attr_ref *attr = arena_new(arena, struct attr_ref, 1);

	if (!attr)
		return -ENOMEM;
	attr->name = field_text(&im->source, arena, message, onnx_AttributeProto_name_tag);
	attr->message = message;
	attr->scope = scope;
	return table_add(arena, &scope->default_attrs, attr->name, .attr = attr);
}

/* Binds inputs and attributes, and lists the formal @outputs. */
static int bind_arguments(struct importer *im, struct onnx_node *call, struct scope *scope,
			  struct table *outputs)
{
	struct source *source = &im->source;
	struct arena *arena = &call->arena;
	size_t i = 0;

	for_each_field(f, source, scope->function) {
		int err = 0;

		switch (f.tag) {
		case onnx_FunctionProto_input_tag:
			err = table_add(arena, &scope->tensors, source_text(source, arena, f.bytes),
					.text = i < call->inputs.count ? call->inputs.at[i] : "");
			i++;
			break;
		case onnx_FunctionProto_output_tag:
			err = table_add(arena, outputs, source_text(source, arena, f.bytes));
			break;
		case onnx_FunctionProto_opset_import_tag:
			err = scope_add_opset(im, scope, arena, f.bytes);
			break;
		case FUNCTION_DEFAULTS_TAG:
			err = add_default(im, scope, arena, f.bytes);
			break;
		}
		source_note(source, err);
	}
	if (source->err)
		return source->err;
	if (call->inputs.count > i || call->outputs.count > outputs->entries.count)
		return sluice_fail(-EINVAL, "function %s has only %zu inputs and %zu outputs",
				   call->op, i, outputs->entries.count);
	for (const struct attr_ref *a = call->attrs.at; a < call->attrs.at + call->attrs.count; a++)
		source_note(source, table_add(arena, &scope->attrs, a->name, .attr = a));
	table_sort(&scope->tensors);
	table_sort(&scope->attrs);
	table_sort(&scope->default_attrs);
	table_sort(&scope->opsets);
	return source->err;
}

/* A result may be an input, or be given twice, so each gets the caller's name by an Identity. */
static int pass_results(struct importer *im, struct onnx_node *call, const struct scope *scope,
			const struct table *outputs)
{
	for (size_t i = 0; i < min(call->outputs.count, outputs->entries.count); i++) {
		const char *result =
			scope_name(im, scope, &call->arena, outputs->entries.at[i].key);
		struct sluice_graph_node node = {
			"Identity", &result, 1, &call->outputs.at[i], 1, .name = call->name,
		};

		if (*call->outputs.at[i] && !im->source.err)
			source_note(&im->source, sluice_graph_add_node(call->graph, &node));
	}
	return im->source.err;
}

static int check_call(struct importer *im, const struct onnx_node *call, struct range function)
{
	for (const struct scope *s = call->scope; s->caller; s = s->caller) {
		if (s->function.offset == function.offset)
			return sluice_fail(-EINVAL, "function %s calls itself", call->op);
	}
	return 0;
}

int function_count(struct importer *im, uint64_t items)
{
	im->expanded_items += im->open_calls ? items : 0;
	if (im->expanded_items <= MAX_EXPANDED_ITEMS && im->expanded_bytes <= MAX_EXPANDED_BYTES)
		return 0;
	return sluice_fail(-E2BIG, "functions expand to more than %d nodes and tensors, or %s",
			   MAX_EXPANDED_ITEMS, sluice_size_text(MAX_EXPANDED_BYTES).s);
}

static int expand(struct importer *im, struct onnx_node *call, struct scope *scope)
{
	struct source *source = &im->source;
	uint64_t counted = source->bytes_read;
	struct table outputs = {};

	source_note(source, bind_arguments(im, call, scope, &outputs));
	for_each_field(f, source, scope->function) {
		if (f.tag != onnx_FunctionProto_node_tag)
			continue;
		im->expanded_bytes += source->bytes_read - counted;
		counted = source->bytes_read;
		source_note(source, import_node(im, scope, f.bytes, call->graph));
	}
	im->expanded_bytes += source->bytes_read - counted;
	return source->err ?: pass_results(im, call, scope, &outputs);
}

int function_inline(struct importer *im, struct onnx_node *call, struct range function)
{
	struct scope scope = { .caller = call->scope, .function = function };
	uint64_t bytes_read = im->source.bytes_read;
	int err = import_descend(im) ?: check_call(im, call, function);

	scope.prefix = join(im, &call->arena, "%.100s#%" PRIu64 "/", call->op, ++im->calls);
	im->open_calls++;
	err = err ?: expand(im, call, &scope);
	im->open_calls--;
	/* The levels above must not count these bytes again. */
	im->source.bytes_read = bytes_read;
	im->depth--;
	return err;
}
