/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Convolution by Winograd's method. A tile of the input and a filter are each turned into their
 * values at a few points; for each point, the sum over input channels is then a matrix product; and
 * the sums at all the points give a tile of the output.
 *
 * Transformed filters are larger, and making them in cache costs no more than reading them from
 * memory. So the packed weights are only rearranged, and each box transforms them a few channels at
 * a time, between products that are too small to hand to a library.
 */
#ifndef KERNELS_SIMD_WINOGRAD_H
#define KERNELS_SIMD_WINOGRAD_H

#include "kernels/filter.h"
#include "kernels/simd/block.h"

/* Input channels whose transformed filters are in cache at once. */
#define CHANNELS_AT_ONCE 128

/* The floats of those at one point, and a row more so that planes do not share cache sets. */
#define FILTERS_PLANE ((CHANNELS_AT_ONCE + 1) * PANEL)

/* The most points whose filters a method transforms together. */
#define FILTERS_PLANES 8

/* Where a box's work lies in its scratch memory. Each point has a plane of the first two. */
struct winograd_work {
	int64_t tiles, depth;
	/* Transformed input, tiles by depth. */
	float *in;
	int64_t in_plane;
	/* Products for one panel, tiles by PANEL. */
	float *sums;
	int64_t sums_plane;
	/* Transformed filters: FILTERS_PLANES of them. */
	float *filters;
};

/* An operator's data. */
struct winograd_method {
	int points;
	/* Refuses a window that the method is not for. Gives the size of a tile of the output. */
	int (*shape_tile)(const struct window *window, int64_t tile[WINDOW_MAX_RANK]);
	void (*transform_input)(const struct sluice_op_task *task,
				const struct winograd_work *work);
	/* With the @taps of input channels @first up to @first + @depth, for one panel. */
	void (*multiply)(const struct filter *filter, const struct winograd_work *work,
			 const float *taps, int64_t first, int64_t depth);
	/* The panel of the box's output channels from @first. */
	void (*finish_panel)(const struct sluice_op_task *task, const struct winograd_work *work,
			     int64_t first);
};

#define winograd_square PER_ISA(winograd_square)
#define winograd_line PER_ISA(winograd_line)
extern const struct winograd_method winograd_square, winograd_line;

/* Adds to the sums at @point those over @depth input channels from @first, and fetches @coming. */
#define winograd_multiply PER_ISA(winograd_multiply)
void winograd_multiply(const struct winograd_work *work, int point, const float *filters,
		       int64_t first, int64_t depth, const float *coming);

/* The bias of a vector of the box's output channels from @first. */
static inline vf winograd_bias(const struct sluice_op_task *task, int64_t first)
{
	if (!sluice_node_has(task->node, 2))
		return (vf){};
	return vf_gather((const float *)task->in[2].data + first, 1,
			 task->out->shape.dim[1] - first, 0);
}

#endif
