// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Sliding-window geometry. */
#include "kernels/window.h"

/* Keeps every product of sizes far from overflow. */
#define MAX_VALUE (1 << 20)

int window_check_list(const struct sluice_attr *list, int count, int64_t least)
{
	if (list->count && list->count != count)
		return sluice_fail(-EINVAL, "%s has %zu entries, not %d", list->name, list->count,
				   count);
	for (size_t i = 0; i < list->count; i++) {
		if (list->ints[i] < least || list->ints[i] > MAX_VALUE)
			return sluice_fail(-EINVAL,
					   "%s has %" PRId64 "; the range is %" PRId64 " to %d",
					   list->name, list->ints[i], least, MAX_VALUE);
	}
	return 0;
}

static int64_t list_at(const struct sluice_attr *list, int i, int64_t preset)
{
	return list->count ? list->ints[i] : preset;
}

static int size_axis(const struct window *window, struct window_axis *axis)
{
	bool upper = !strcmp(window->auto_pad, "SAME_UPPER");
	int64_t room;

	if (upper || !strcmp(window->auto_pad, "SAME_LOWER")) {
		axis->out = DIV_ROUND_UP(axis->in, axis->stride);
		room = max((axis->out - 1) * axis->stride + window_extent(axis) - axis->in, 0);
		axis->before = upper ? room / 2 : room - room / 2;
		axis->after = room - axis->before;
		return 0;
	}
	if (!strcmp(window->auto_pad, "VALID"))
		axis->before = axis->after = 0;
	else if (*window->auto_pad && strcmp(window->auto_pad, "NOTSET") != 0)
		return sluice_fail(-EINVAL, "auto_pad is '%s', which ONNX does not define",
				   window->auto_pad);

	room = axis->before + axis->in + axis->after - window_extent(axis);
	room += window->ceil_mode ? axis->stride - 1 : 0;
	if (room < 0)
		return sluice_fail(-EINVAL,
				   "a window of %" PRId64 " does not fit a padded size of %" PRId64,
				   window_extent(axis), axis->before + axis->in + axis->after);
	axis->out = room / axis->stride + 1;
	/* Rounding up adds no window that starts past the input. */
	if (window->ceil_mode && (axis->out - 1) * axis->stride >= axis->before + axis->in)
		axis->out--;
	return 0;
}

int window_read(struct window *window, int rank, const int64_t *kernel)
{
	int err;

	if (rank < 1 || rank > WINDOW_MAX_RANK)
		return sluice_fail(-EOPNOTSUPP, "there are %d spatial axes; the range is 1 to %d",
				   rank, WINDOW_MAX_RANK);
	if (!kernel && !window->kernel_shape.count)
		return sluice_fail(-EINVAL, "kernel_shape is missing");
	err = window_check_list(&window->kernel_shape, rank, 1);
	err = err ?: window_check_list(&window->strides, rank, 1);
	err = err ?: window_check_list(&window->dilations, rank, 1);
	err = err ?: window_check_list(&window->pads, 2 * rank, 0);
	if (err)
		return err;

	window->rank = rank;
	for (int i = 0; i < WINDOW_MAX_RANK; i++)
		window->axis[i] = TRIVIAL_WINDOW_AXIS;
	for (int i = 0; i < rank; i++) {
		struct window_axis *axis = window_spatial(window, i);

		*axis = (struct window_axis){
			.kernel = kernel ? kernel[i] : window->kernel_shape.ints[i],
			.stride = list_at(&window->strides, i, 1),
			.dilation = list_at(&window->dilations, i, 1),
			.before = list_at(&window->pads, i, 0),
			.after = list_at(&window->pads, rank + i, 0),
		};
		if (axis->kernel < 1 || axis->kernel > MAX_VALUE ||
		    axis->kernel != list_at(&window->kernel_shape, i, axis->kernel))
			return sluice_fail(-EINVAL,
					   "the weights' size %" PRId64
					   " is out of range, or differs from kernel_shape",
					   axis->kernel);
	}
	return 0;
}

int window_slide(struct window *window, const int64_t *in, int64_t *out)
{
	int err = 0;

	for (int i = 0; i < window->rank && !err; i++) {
		struct window_axis *axis = window_spatial(window, i);

		axis->in = in[i];
		err = size_axis(window, axis);
		out[i] = axis->out;
	}
	return err;
}

int window_infer(struct sluice_node *node, struct window *window, const int64_t *kernel)
{
	int err = window_read(window, node->in->shape.rank - 2, kernel);

	return err ?: window_slide(window, &node->in->shape.dim[2], &node->out->shape.dim[2]);
}

int window_cover(struct window_axis *axis, int64_t windows)
{
	if (windows > INT32_MAX)
		return sluice_fail(-EOVERFLOW, "the size %" PRId64 " is too large to enlarge",
				   windows);
	axis->out = windows;
	axis->in = (windows - 1) * axis->stride + window_extent(axis);
	return 0;
}

int window_check_filter(const struct sluice_shape *x, const struct sluice_shape *w, int64_t groups)
{
	if (x->rank < 3 || w->rank != x->rank || groups < 1 || x->dim[1] % groups ||
	    x->dim[1] / groups != w->dim[1] || w->dim[0] % groups)
		return sluice_fail(-EINVAL, "weights %s in %" PRId64 " groups do not suit input %s",
				   sluice_shape_text(w).s, groups, sluice_shape_text(x).s);
	return 0;
}

bool window_is_padded(const struct window *window)
{
	for (int i = 0; i < window->rank; i++) {
		if (window_spatial(window, i)->before || window_spatial(window, i)->after)
			return true;
	}
	return false;
}

int window_line(const struct window *window)
{
	int line = -1;

	for (int i = 0; i < window->rank; i++) {
		const struct window_axis *axis = window_spatial(window, i);

		if (axis->kernel == 1 && axis->stride == 1 && axis->in == axis->out)
			continue;
		if (line >= 0)
			return -1;
		line = i;
	}
	return line;
}

void window_region(const struct window *window, struct sluice_region *in)
{
	for (int i = 0; i < window->rank; i++) {
		const struct window_axis *axis = window_spatial(window, i);

		in->reach[2 + i] = (struct sluice_reach){ 2 + i, axis->stride, -axis->before,
							  window_extent(axis) };
	}
}

void window_of_box(const struct window *window, const struct sluice_shape *shape,
		   const int64_t *origin, struct window_axis box[WINDOW_MAX_RANK])
{
	memcpy(box, window->axis, sizeof(window->axis));
	for (int i = 0; i < window->rank; i++) {
		struct window_axis *axis = &box[WINDOW_MAX_RANK - window->rank + i];
		int64_t first = origin[2 + i] * axis->stride - axis->before;
		int64_t needed = (shape->dim[2 + i] - 1) * axis->stride + window_extent(axis);

		/* An axis that is not cut is seen whole, even if no window reaches its end. */
		if (shape->dim[2 + i] < axis->out)
			axis->in = clamp(first + needed, 0, axis->in) - clamp(first, 0, axis->in);
		axis->out = shape->dim[2 + i];
		axis->before = clamp(-first, 0, needed);
		axis->after = max(needed - axis->before - axis->in, 0);
	}
}
