// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Rules that give a Conv or a Dense a kernel of our own, where that does better than oneDNN's. */
#include "kernels/filter.h"
#include "passes/rewrite.h"

/* With fewer channels or pixels, Winograd's transforms cost what its products save. */
#define SQUARE_LEAST_CHANNELS 8
#define SQUARE_LEAST_SIDE 7
#define LINE_LEAST_CHANNELS 32
#define LINE_LEAST_LENGTH 12
#define LINE_LEAST_PIXELS 64

/* With more, a framed box would be mostly zeros. */
#define MOST_PADDING 8

/* With fewer output channels in a group, a vector would be mostly idle. */
#define LEAST_GROUP_CHANNELS 4

static struct value *by_method(struct ir *ir, const struct node *node, const char *name)
{
	return emit_in_place_of(ir, node, sluice_op_find(OWN_DOMAIN, name, 1),
				&(struct call){ 1, node->in, node->n.n_inputs, 1, node->attrs,
						node->n_attrs });
}

struct value *rule_winograd(struct ir *ir, struct node *node)
{
	const struct filter *filter = node->n.params;

	if (filter->window.rank != 2 || !filter_is_plain(filter) ||
	    min(filter->in_channels, filter->out_channels) < SQUARE_LEAST_CHANNELS)
		return NULL;
	for (int i = 0; i < 2; i++) {
		const struct window_axis *axis = window_spatial(&filter->window, i);

		if (axis->kernel != 3 || axis->out < SQUARE_LEAST_SIDE)
			return NULL;
	}
	return by_method(ir, node, "Winograd");
}

struct value *rule_winograd_line(struct ir *ir, struct node *node)
{
	const struct filter *filter = node->n.params;
	const int line = window_line(&filter->window);
	const struct window_axis *axis = window_spatial(&filter->window, max(line, 0));

	if (line < 0 || !filter_is_plain(filter) || axis->kernel < 3 || axis->kernel > 7 ||
	    axis->out < LINE_LEAST_LENGTH ||
	    min(filter->in_channels, filter->out_channels) < LINE_LEAST_CHANNELS ||
	    sluice_shape_count(&node->n.out->shape) < LINE_LEAST_PIXELS * filter->out_channels)
		return NULL;
	return by_method(ir, node, "WinogradLine");
}

struct value *rule_depthwise(struct ir *ir, struct node *node)
{
	return filter_is_depthwise(node->n.params) ? by_method(ir, node, "Depthwise") : NULL;
}

struct value *rule_direct_conv(struct ir *ir, struct node *node)
{
	const struct filter *filter = node->n.params;

	if (filter->group > 1 && filter->out_channels < LEAST_GROUP_CHANNELS * filter->group)
		return NULL;
	for (int i = 0; i < filter->window.rank; i++) {
		const struct window_axis *axis = window_spatial(&filter->window, i);

		if (max(axis->before, axis->after) > MOST_PADDING)
			return NULL;
	}
	return by_method(ir, node, "DirectConv");
}

/* Generating code for a small product takes oneDNN as long as hundreds of runs. */
struct value *rule_direct_dense(struct ir *ir, struct node *node)
{
	if (node->in[1]->bytes > FILTER_UNDIVIDED_BYTES)
		return NULL;
	return by_method(ir, node, "DirectDense");
}
