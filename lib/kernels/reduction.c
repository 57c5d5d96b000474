// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The attributes and shapes that all reductions share. */
#include "kernels/reduction.h"

const struct sluice_param reduction_params[] = {
	SLUICE_PARAM_LIST(struct reduction, axes, INTS),
	SLUICE_PARAM_INT(struct reduction, keepdims, 1),
	SLUICE_PARAM_INT(struct reduction, noop_with_empty_axes, 0),
	{},
};

int reduction_read_axes(const struct sluice_node *node)
{
	struct reduction *reduction = node->params;
	struct int_list axes;
	int err = int_list_read(node, 1, &reduction->axes, "axes", &axes) ?:
			  int_list_axes(&axes, node->in->shape.rank, &reduction->mask);

	if (!err && !axes.count && !reduction->noop_with_empty_axes)
		reduction->mask = ~0U;
	return err;
}

void reduction_set_shape(struct sluice_node *node)
{
	struct reduction *reduction = node->params;
	const struct sluice_shape *in = &node->in->shape;
	struct sluice_shape *out = &node->out->shape;

	reduction->count = 1;
	out->rank = 0;
	for (int a = 0; a < in->rank; a++) {
		bool reduced = reduction->mask & BIT(a);

		if (reduced)
			reduction->count *= in->dim[a];
		if (!reduced || reduction->keepdims)
			out->dim[out->rank++] = reduced ? 1 : in->dim[a];
	}
}

void reduction_region(const struct sluice_node *node, struct sluice_cuts *cuts,
		      struct sluice_region *in, struct sluice_region *out)
{
	const struct reduction *reduction = node->params;

	for (int a = 0, kept = 0; a < node->in->shape.rank; a++) {
		bool reduced = reduction->mask & BIT(a);

		in->reach[a] = reduced ? (struct sluice_reach){} : sluice_follow(kept);
		kept += !reduced || reduction->keepdims;
	}
	cuts->work = reduction->count;
	cuts->least = clamp(1024 / max(reduction->count, 1), 1, 64);
	for (int a = 0; a < node->in->shape.rank; a++) {
		if (!(reduction->mask & BIT(a)) && node->in->shape.dim[a] > 1 &&
		    node->in->stride[a] == 1)
			cuts->least = FEWEST_COLUMNS;
	}
}

struct sluice_view reduction_totals(const struct sluice_op_task *task)
{
	const struct reduction *reduction = task->node->params;
	struct sluice_view totals = { task->out->data, task->out->dtype, task->in->shape };

	for (int a = 0, kept = 0; a < totals.shape.rank; a++) {
		bool reduced = reduction->mask & BIT(a);

		if (reduced)
			totals.shape.dim[a] = 1;
		else
			totals.stride[a] = task->out->stride[kept];
		kept += !reduced || reduction->keepdims;
	}
	return totals;
}
