// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* ModelProto: from a file to a checked graph. */
#include <sluice/onnx.h>

#include "onnx/import.h"

/* Every writer begins with the IR version, or at least with one of the model's own fields. */
static bool begins_as_model(struct source *source)
{
	static const uint8_t keys[] = {
		onnx_ModelProto_ir_version_tag << 3 | PB_WT_VARINT,
		onnx_ModelProto_producer_name_tag << 3 | PB_WT_STRING,
		onnx_ModelProto_graph_tag << 3 | PB_WT_STRING,
		onnx_ModelProto_opset_import_tag << 3 | PB_WT_STRING,
	};
	uint8_t first = 0;

	source_read(source, (struct range){ 0, 1 }, &first);
	return memchr(keys, first, sizeof(keys));
}

static int parse_model(struct importer *im, struct range *graph)
{
	struct source *source = &im->source;
	struct range whole = { 0, source->size };
	int64_t ir_version = 0;

	if (!begins_as_model(source))
		return source->err ?: sluice_fail(-EINVAL, "not an ONNX model");
	for_each_field(f, source, whole) {
		if (f.tag == onnx_ModelProto_ir_version_tag)
			ir_version = f.number;
		else if (f.tag == onnx_ModelProto_graph_tag)
			*graph = f.bytes;
	}
	if (!source->err && !graph->size)
		return sluice_fail(-EINVAL,
				   "not an ONNX model, or a truncated one: it has no graph");
	for_each_field(f, source, whole) {
		if (f.tag == onnx_ModelProto_opset_import_tag)
			source_note(source, scope_add_opset(im, &im->model, &im->arena, f.bytes));
		else if (f.tag == onnx_ModelProto_functions_tag)
			source_note(source, function_add(im, f.bytes));
	}
	/* Opsets came with version 3. */
	if (!im->model.opsets.entries.count && ir_version > 0 && ir_version < 3)
		source_note(source, table_add(&im->arena, &im->model.opsets, "", .opset = 1));
	table_sort(&im->model.opsets);
	table_sort(&im->functions);
	return source->err;
}

static int build(struct importer *im, struct range message, const char *name,
		 struct sluice_graph **graph)
{
	im->source.err = 0;
	im->calls = im->expanded_items = im->expanded_bytes = im->external_bytes = 0;
	return sluice_graph_create(name, graph) ?: import_graph(im, &im->model, message, *graph);
}

static int import_model(struct importer *im, const char *name, struct sluice_graph **graph)
{
	struct range message = {};
	int err = parse_model(im, &message);

	if (err) {
		source_explain(&im->source, "model");
		return err;
	}
	err = build(im, message, name, graph);
	if (err != -ENOENT)
		return err;
	/* A name was not yet defined. Few files are out of order, so only they pay for sorting. */
	sluice_graph_destroy(*graph);
	*graph = NULL;
	im->sorts = true;
	return build(im, message, name, graph);
}

/* @err is from opening the source. */
static int load(struct importer *im, int err, const char *name, struct sluice_graph **result)
{
	struct sluice_graph *graph = NULL;

	err = err ?: import_model(im, name, &graph);
	source_close(&im->source);
	arena_release(&im->arena);
	err = err ?: sluice_graph_check(graph);
	if (!err) {
		*result = graph;
		return 0;
	}
	sluice_graph_destroy(graph);
	/* The graph's own messages begin with its name already. */
	return strncmp(sluice_error(), name, strlen(name)) ? fail_context(err, "%s", name) : err;
}

int sluice_graph_load(const char *path, struct sluice_graph **graph)
{
	struct importer im = {};

	return load(&im, source_open(&im.source, path, "model"), path, graph);
}

int sluice_graph_load_bytes(const void *bytes, size_t size, const char *folder,
			    struct sluice_graph **graph)
{
	struct importer im = {};

	return load(&im, source_open_bytes(&im.source, bytes, size, folder), "model", graph);
}
