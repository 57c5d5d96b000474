// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A graph's life: creating, finishing and destroying it. */
#include "base/tree.h"
#include "graph/graph.h"

int sluice_graph_create(const char *name, struct sluice_graph **result)
{
	struct sluice_graph *graph = calloc(1, sizeof(*graph));

	if (!graph)
		return fail_nomem();
	graph->root = graph;
	graph->references = 1;
	graph->name = arena_strdup(&graph->arena, name ?: "graph");
	if (!graph->name) {
		free(graph);
		return -ENOMEM;
	}
	*result = graph;
	return 0;
}

int sluice_graph_create_body(struct sluice_graph *parent, struct sluice_graph **body)
{
	struct sluice_graph *root = parent->root;

	if (parent->is_finished)
		return sluice_fail(-EINVAL, "the graph is finished, and cannot change");
	if (parent->depth >= SLUICE_MAX_NESTING)
		return sluice_fail(-E2BIG, "bodies may nest at most %d deep", SLUICE_MAX_NESTING);
	*body = arena_new(&root->arena, struct sluice_graph, 1);
	if (!*body)
		return -ENOMEM;
	**body = (struct sluice_graph){ root->name, parent, root, parent->depth + 1 };
	return arena_append(&root->arena, &root->bodies, *body);
}

struct sluice_graph *graph_get(const struct sluice_graph *graph)
{
	graph->root->references++;
	return graph->root;
}

void sluice_graph_destroy(struct sluice_graph *graph)
{
	if (!graph || graph->parent || --graph->references)
		return;
	for (size_t i = 0; i < graph->bodies.count; i++)
		tree_clear(&graph->bodies.at[i]->names);
	tree_clear(&graph->names);
	source_files_close(&graph->files);
	arena_release(&graph->arena);
	free(graph);
}

/* A node of constants is made again by each part of the graph that needs it, as late as that is. */
static void find_last_uses(struct sluice_graph *graph)
{
	for (size_t i = 0; i < graph->results.count; i++)
		graph->results.at[i]->last_use = graph->nodes.count;
	for (size_t n = graph->nodes.count; n--;) {
		const struct graph_node *node = &graph->nodes.at[n];
		uint32_t when = n;

		for (int i = 0; node->is_constant && i < node->n_outputs; i++)
			when = node->out[i] ? max(when, node->out[i]->last_use) : when;
		for (int i = 0; i < node->n_uses; i++) {
			if (node->in[i])
				node->in[i]->last_use = max(node->in[i]->last_use, when);
		}
	}
}

int sluice_graph_finish(struct sluice_graph *graph)
{
	uint32_t slot = 0;

	if (graph->is_finished)
		return 0;
	if (graph->err)
		return sluice_fail(graph->err, "%s: an earlier call failed in building it",
				   graph->name);
	for (size_t i = 0; i < graph->updates.count && !graph->err; i++)
		graph->err =
			arena_append(&graph->root->arena, &graph->results, graph->updates.at[i]);
	if (graph->err)
		return graph->err;
	for (enum tensor_kind kind = 0; kind <= TENSOR_RESULT; kind++) {
		for (size_t i = 0; i < graph->tensors.count; i++) {
			if (graph->tensors.at[i]->kind == kind)
				graph->tensors.at[i]->slot = slot++;
		}
	}
	find_last_uses(graph);
	tree_clear(&graph->names);
	graph->is_finished = true;
	return 0;
}

int graph_check_runnable(const struct sluice_graph *graph)
{
	if (graph->parent || !graph->is_finished)
		return sluice_fail(-EINVAL, "%s: %s", graph->name,
				   graph->parent ? "a body runs only as part of its graph" :
						   "call sluice_graph_finish() first");
	return 0;
}

int graph_node_fail(const struct graph_node *node, int err)
{
	return fail_context(err, "%s '%s'", node->op, node->name);
}

const struct sluice_port *sluice_graph_inputs(const struct sluice_graph *graph, size_t *count)
{
	*count = graph->inputs.count;
	return graph->inputs.at;
}

const struct sluice_port *sluice_graph_outputs(const struct sluice_graph *graph, size_t *count)
{
	*count = graph->outputs.count;
	return graph->outputs.at;
}
