/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The sliding window of convolution and pooling, over tensors of shape N x C x spatial axes. */
#ifndef KERNELS_WINDOW_H
#define KERNELS_WINDOW_H

#include "kernels/family.h"

#define WINDOW_MAX_RANK 3

struct window_axis {
	int64_t kernel, stride, dilation;
	/* Padding. */
	int64_t before, after;
	int64_t in, out;
};

/* An operator's parameter struct starts with this. */
struct window {
	struct sluice_attr kernel_shape, strides, dilations, pads;
	const char *auto_pad;
	int64_t ceil_mode;

	int rank;
	/* Innermost last; with fewer spatial axes, the first ones are trivial. */
	struct window_axis axis[WINDOW_MAX_RANK];
};

#define WINDOW_PARAMS                                              \
	SLUICE_PARAM_LIST(struct window, kernel_shape, INTS),      \
		SLUICE_PARAM_LIST(struct window, strides, INTS),   \
		SLUICE_PARAM_LIST(struct window, dilations, INTS), \
		SLUICE_PARAM_LIST(struct window, pads, INTS),      \
		SLUICE_PARAM_STRING(struct window, auto_pad, "NOTSET")

#define TRIVIAL_WINDOW_AXIS ((struct window_axis){ 1, 1, 1, 0, 0, 1, 1 })

/* The input positions from a window's first to its last. */
static inline int64_t window_extent(const struct window_axis *axis)
{
	return (axis->kernel - 1) * axis->dilation + 1;
}

/* @n, at least 0, over a stride or a dilation, rounded up. Those are nearly always 1 or 2. */
static inline int64_t window_steps(int64_t n, int64_t step)
{
	return likely(step <= 2) ? (n + step - 1) >> (step - 1) : DIV_ROUND_UP(n, step);
}

/* Spatial axis @i of the tensor. */
#define window_spatial(window, i) (&(window)->axis[WINDOW_MAX_RANK - (window)->rank + (i)])

bool window_is_padded(const struct window *window);

/* The spatial axis that the window lies along, if it does nothing to any other; else -1. */
int window_line(const struct window *window);

/* Refuses a @list that is given but is not @count sizes of at least @least. */
int window_check_list(const struct sluice_attr *list, int count, int64_t least);

/* Sets the axes from the attributes, all but their sizes and automatic padding. */
int window_read(struct window *window, int rank, const int64_t *kernel);

/* Completes the axes for the spatial sizes @in, and gives the number of windows along each. */
int window_slide(struct window *window, const int64_t *in, int64_t *out);

/* Does both for input 0, and sets output 0's spatial sizes. @kernel may be NULL. */
int window_infer(struct sluice_node *node, struct window *window, const int64_t *kernel);

/* Sets @axis for @windows of them, over just the input that they cover, ignoring its padding. */
int window_cover(struct window_axis *axis, int64_t windows);

/* Refuses weights @w that cannot convolve @x in @groups. */
int window_check_filter(const struct sluice_shape *x, const struct sluice_shape *w, int64_t groups);

/* Sets the spatial axes of input 0's region. */
void window_region(const struct window *window, struct sluice_region *in);

/*
 * The window of the output box of @shape at @origin, as a problem of its own: over the box's region
 * of the input, and padded only at the tensor's edges.
 */
void window_of_box(const struct window *window, const struct sluice_shape *shape,
		   const int64_t *origin, struct window_axis box[WINDOW_MAX_RANK]);

#endif
