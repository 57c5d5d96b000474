/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A graph as it was built: names resolved, and nothing known of shapes. */
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include <stdatomic.h>

#include <sluice/graph.h>

#include "graph/constant.h"
#include "op/attrs.h"

/* Slots are given out in this order. */
enum tensor_kind {
	TENSOR_INPUT,
	TENSOR_VARIABLE,
	/* A tensor of the enclosing graph. */
	TENSOR_CAPTURE,
	TENSOR_CONSTANT,
	TENSOR_RESULT,
};

struct graph_tensor {
	/* First, so that a pointer to a name can stand for a tensor in a search. */
	const char *name;
	enum tensor_kind kind;
	/* Its place in a frame: the array of the graph's tensors during a run. */
	uint32_t slot;
	/* The last node that may need it; the number of nodes, for a result of the graph. */
	uint32_t last_use;
	/* Made from constants alone. */
	bool is_constant;
	/* An If, Loop or Scan uses it, and may need it in the frame. */
	bool is_captured;
	union {
		const struct constant *constant;
		struct graph_tensor *outer;
		const struct sluice_view *variable;
	};
};

struct graph_node {
	const char *op, *domain, *name;
	int opset;
	/* After the inputs, up to n_uses, come the tensors that its bodies capture. */
	int n_inputs, n_uses, n_outputs;
	/* NULL where absent or not wanted. */
	struct graph_tensor **in, **out;
	const struct sluice_attr *attrs;
	size_t n_attrs;
	bool is_constant;
};

typedef ARRAY(struct graph_tensor *) tensor_list;

struct sluice_graph {
	const char *name;
	struct sluice_graph *parent, *root;
	int depth;
	bool is_finished;
	/* The first failure in building it. */
	int err;
	/* A tree of tsearch(), until it is finished. */
	void *names;

	tensor_list tensors, variables, captures;
	ARRAY(struct graph_node) nodes;
	ARRAY(struct sluice_port) inputs, outputs;
	/* The outputs, and then a value for each of updated. */
	tensor_list results;
	tensor_list updated, updates;

	/* The root holds these for all its bodies. */
	atomic_int references;
	struct arena arena;
	struct source_files files;
	ARRAY(struct sluice_graph *) bodies;
};

/* A frame starts with this many tensors that the graph is given. */
static inline size_t graph_given(const struct sluice_graph *graph)
{
	return graph->inputs.count + graph->variables.count + graph->captures.count;
}

/* Whether @node is ONNX's operator @op. */
static inline bool graph_node_is(const struct graph_node *node, const char *op)
{
	return !*node->domain && !strcmp(node->op, op);
}

/* Keeps @graph and its root until sluice_graph_destroy() of the result. */
struct sluice_graph *graph_get(const struct sluice_graph *graph);

/* Fails unless @graph is finished and is no body. */
int graph_check_runnable(const struct sluice_graph *graph);

/* Puts the node's name before the message, and yields @err. */
int graph_node_fail(const struct graph_node *node, int err);

XXH128_hash_t attrs_hash(XXH128_hash_t hash, const struct sluice_attr *attrs, size_t count);

#endif
