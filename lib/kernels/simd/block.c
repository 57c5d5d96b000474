// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Laying weights out as panels. */
#include "kernels/simd/block.h"
#include "kernels/simd/copy.h"

void pack_panels(float *packed, const struct sluice_view *weights, int axis, int64_t each,
		 struct order order)
{
	const int64_t channels = weights->shape.dim[axis];
	const int64_t floats = sluice_shape_count(&weights->shape) / channels * PANEL;
	struct sluice_view from = view_narrow(*weights, axis, 0, 1, 1), to = from;

	view_set_order(&to, order);
	for (int a = 0; a < to.shape.rank; a++)
		to.stride[a] = a == axis ? 1 : to.stride[a] * PANEL;
	for (int64_t o = 0, n; o < channels; o += n, packed += floats) {
		n = min(min(each - o % each, channels - o), PANEL);
		from = view_narrow(*weights, axis, o, n, 1);
		to.shape = from.shape;
		to.data = n < PANEL ? memset(packed, 0, floats * sizeof(float)) : packed;
		view_copy(&to, &from);
	}
}
