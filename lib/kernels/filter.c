// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The shapes, parts and regions of Conv and Dense, whatever their method. */
#include "kernels/filter.h"

/* Pixels over which reading a part from memory is worth it. */
#define LEAST_PIXELS 128

const struct sluice_param filter_params[] = {
	WINDOW_PARAMS,
	SLUICE_PARAM_INT(struct filter, group, 1),
	{},
};

static int infer_channels(struct sluice_node *node, int channel_axis)
{
	const struct sluice_shape *w = &node->in[1].shape;
	struct filter *filter = node->params;
	int64_t channels = w->dim[filter_weight_axis(filter)], count = sluice_shape_count(w);

	if (!count)
		return sluice_fail(-EOPNOTSUPP, "the weights are empty");
	if (channels > INT32_MAX)
		return sluice_fail(-E2BIG,
				   "%" PRId64 " output channels are too many; the most is %d",
				   channels, INT32_MAX);
	if (sluice_node_has(node, 2) &&
	    !sluice_shape_equal(&node->in[2].shape, SLUICE_SHAPE(channels)))
		return sluice_fail(-EINVAL, "the bias is %s, for %" PRId64 " output channels",
				   sluice_shape_text(&node->in[2].shape).s, channels);
	filter->channel_axis = channel_axis;
	filter->in_channels = node->in->shape.dim[channel_axis];
	filter->out_channels = filter->part_channels = channels;
	filter->taps = count / channels;
	if (filter->group == 1 && count * sizeof(float) > FILTER_UNDIVIDED_BYTES)
		filter->part_channels = min(FILTER_PART_CHANNELS, channels);
	node->out->shape.dim[channel_axis] = channels;
	return 0;
}

int filter_infer_conv(struct sluice_node *node)
{
	const struct sluice_shape *w = &node->in[1].shape;
	struct filter *filter = node->params;
	int err = window_check_filter(&node->in->shape, w, filter->group);

	err = err ?: window_infer(node, &filter->window, &w->dim[2]);
	return err ?: infer_channels(node, 1);
}

int filter_infer_dense(struct sluice_node *node)
{
	const struct sluice_shape *x = &node->in[0].shape, *w = &node->in[1].shape;

	if (!x->rank || w->rank != 2 || x->dim[x->rank - 1] != w->dim[0])
		return sluice_fail(-EINVAL, "cannot multiply %s by %s", sluice_shape_text(x).s,
				   sluice_shape_text(w).s);
	((struct filter *)node->params)->group = 1;
	return infer_channels(node, x->rank - 1);
}

bool filter_is_depthwise(const struct filter *filter)
{
	return filter->window.rank <= 2 && filter->group >= FILTER_LEAST_DEPTHWISE &&
	       filter->group == filter->in_channels && filter->group == filter->out_channels;
}

bool filter_is_plain(const struct filter *filter)
{
	for (int i = 0; i < filter->window.rank; i++) {
		const struct window_axis *axis = window_spatial(&filter->window, i);

		if (axis->stride != 1 || axis->dilation != 1)
			return false;
	}
	return filter->group == 1;
}

void filter_region(const struct sluice_node *node, struct sluice_cuts *cuts,
		   struct sluice_region *in, struct sluice_region *out)
{
	const struct filter *filter = node->params;

	in[0].reach[filter->channel_axis].extent = 0;
	window_region(&filter->window, in);
	if (sluice_node_has(node, 2))
		in[2].reach[0] = sluice_follow(filter->channel_axis);
	if (filter->part_channels < filter->out_channels)
		cuts->step[filter->channel_axis] = filter->part_channels;
	else
		cuts->whole_axes = BIT(filter->channel_axis);
	cuts->work = 1 + filter->taps / 4;
	cuts->products = filter->taps;
	/* Setting a box up costs about as much as 4,096 of the cheapest outputs. */
	cuts->least = max(LEAST_PIXELS * filter->part_channels, 4096);
}

enum sluice_layout_kind filter_layout(const struct filter *filter, const struct sluice_view *view)
{
	if (view->dtype == SLUICE_F32 && view->stride[filter->channel_axis] == 1 &&
	    view->shape.dim[filter->channel_axis] > 1)
		return SLUICE_LAYOUT_STRIDED;
	return filter->window.rank ? SLUICE_LAYOUT_CHANNELS_LAST : SLUICE_LAYOUT_DENSE;
}

void filter_parts(const struct filter *filter, uint64_t part_bytes, struct sluice_layout *weights)
{
	weights->kind = SLUICE_LAYOUT_PACKED;
	weights->packed_parts = DIV_ROUND_UP(filter->out_channels, filter->part_channels);
	weights->packed_axis = filter_weight_axis(filter);
	weights->packed_output_axis = filter->channel_axis;
	weights->packed_step = filter->part_channels;
	weights->packed_part_bytes = part_bytes;
}
