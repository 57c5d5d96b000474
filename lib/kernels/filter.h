/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What every method of Conv and Dense shares. Dense is MatMul by a constant, plus a bias: a
 * pointwise convolution whose channels are the last axis.
 *
 * Large weights are packed in parts, by output channel, and a box never spans two. Cores then
 * share the weights out instead of each reading them all, even when there is one row of input.
 */
#ifndef KERNELS_FILTER_H
#define KERNELS_FILTER_H

#include "kernels/window.h"

#define FILTER_UNDIVIDED_BYTES (256 * KiB)

/* A whole number of register blocks in every kernel, oneDNN's too. */
#define FILTER_PART_CHANNELS 96

/* An operator's parameter struct starts with this. */
struct filter {
	/* Dense has no spatial axes. */
	struct window window;
	int64_t group;

	int channel_axis;
	int64_t in_channels, out_channels, part_channels;
	/* The weights of one output channel. */
	int64_t taps;
};

extern const struct sluice_param filter_params[];

/* The members of struct sluice_op for an input, weights and a bias. */
#define FILTER_OP                                                             \
	.min_inputs = 2, .max_inputs = 3, .types = SLUICE_NARROW_FLOAT_TYPES, \
	.same_type_inputs = ALL_INPUTS

int filter_infer_conv(struct sluice_node *node);
int filter_infer_dense(struct sluice_node *node);

void filter_region(const struct sluice_node *node, struct sluice_cuts *cuts,
		   struct sluice_region *in, struct sluice_region *out);

/* Whether it is over lines or images, and each of at least a vector of channels is a group. */
#define FILTER_LEAST_DEPTHWISE 16
bool filter_is_depthwise(const struct filter *filter);

/* Whether it has no groups, strides or dilations. */
bool filter_is_plain(const struct filter *filter);

/* The weights' axis of output channels. */
static inline int filter_weight_axis(const struct filter *filter)
{
	return !filter->window.rank;
}

/* For a kernel that needs no more of an input or output than its channels side by side. */
enum sluice_layout_kind filter_layout(const struct filter *filter, const struct sluice_view *view);

/* Says that the weights are packed, in parts of @part_bytes. The caller sets the total. */
void filter_parts(const struct filter *filter, uint64_t part_bytes, struct sluice_layout *weights);

#endif
