/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the parts of the importer share. It builds through the public API alone. */
#ifndef ONNX_IMPORT_H
#define ONNX_IMPORT_H

#include "onnx/tensor.h"

/* Fields that are newer than Debian's onnx.proto. */
#define NODE_OVERLOAD_TAG 8
#define FUNCTION_DEFAULTS_TAG 11
#define FUNCTION_OVERLOAD_TAG 13

struct scope;

/* A node's attribute. If it came by reference, this is the one referred to, under a new name. */
struct attr_ref {
	const char *name;
	struct range message;
	/* Where it was written, for the names in a graph. */
	const struct scope *scope;
};

struct table_entry {
	const char *key;
	union {
		const char *text;
		int opset;
		size_t index;
		struct range range;
		const struct attr_ref *attr;
	};
};

/* Filled, then sorted, then searched. */
struct table {
	ARRAY(struct table_entry) entries;
};

#define table_add(arena, table, ...) \
	arena_append(arena, &(table)->entries, (struct table_entry){ __VA_ARGS__ })
void table_sort(struct table *table);
const struct table_entry *table_find(const struct table *table, const char *key);

/* What names mean: in the model itself, or in one call of a function. */
struct scope {
	/* NULL for the model. */
	const struct scope *caller;
	struct range function;
	/* Makes the function's own names unique. */
	const char *prefix;
	/* Formal inputs and outputs, and the caller's tensors that they stand for. */
	struct table tensors;
	struct table attrs, default_attrs;
	struct table opsets;
};

struct importer {
	struct source source;
	struct arena arena;
	struct scope model;
	struct table functions;
	/* Do not trust the order of nodes. */
	bool sorts;
	/* Of calls and subgraphs together. */
	unsigned int depth;
	/* The calls that are being expanded, and what all calls have come to so far. */
	unsigned int open_calls;
	uint64_t calls, expanded_items, expanded_bytes;
	/* What attributes have read from other files. */
	uint64_t external_bytes;
};

/* A NodeProto, with its tensors' names as the graph has them. */
struct onnx_node {
	struct sluice_graph *graph;
	const struct scope *scope;
	/* Lasts until the node has been added. */
	struct arena arena;
	const char *op, *domain, *overload, *name;
	ARRAY(const char *) inputs, outputs;
	ARRAY(struct attr_ref) attrs;
};

/* graph.c */
int import_graph(struct importer *im, const struct scope *scope, struct range message,
		 struct sluice_graph *graph);
int import_node(struct importer *im, const struct scope *scope, struct range message,
		struct sluice_graph *graph);
int import_constant(struct importer *im, struct sluice_graph *graph, const char *name,
		    const struct stored_tensor *tensor);
/* Goes one level deeper. The caller lowers im->depth again, even after a failure. */
int import_descend(struct importer *im);

/* order.c */
int import_nodes_sorted(struct importer *im, const struct scope *scope, struct range message,
			struct sluice_graph *graph);

/* attribute.c */
int attr_parse(struct importer *im, struct onnx_node *node, const struct attr_ref *ref,
	       struct sluice_attr *attr);
int import_constant_node(struct importer *im, struct onnx_node *node);

/* scope.c. Strings are put in @arena, and are "" after a failure, which sticks in the source. */
const char *join(struct importer *im, struct arena *arena, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
const char *plain_domain(const char *domain);
const char *scope_name(struct importer *im, const struct scope *scope, struct arena *arena,
		       const char *name);
/* Adds an OperatorSetIdProto. */
int scope_add_opset(struct importer *im, struct scope *scope, struct arena *arena,
		    struct range message);
/* 0 if the model names none. */
int scope_opset(const struct importer *im, const struct scope *scope, const char *domain);

/* function.c */
int function_add(struct importer *im, struct range message);
/* The model's own definition of the node's operator, or NULL. */
const struct range *function_find(struct importer *im, struct onnx_node *node);
/* Counts nodes and tensors that a call makes, in subgraphs too, and refuses too many. */
int function_count(struct importer *im, uint64_t items);
int function_inline(struct importer *im, struct onnx_node *call, struct range function);

#endif
