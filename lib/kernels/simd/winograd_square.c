// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Winograd's method for 3x3 filters: 36 multiplications for 4x4 outputs, not 144. */
#include "kernels/simd/winograd.h"

/* The points are 0, +-A, +-B and infinity. These round less than the usual 1 and 2. */
#define A 0.625f
#define B 1.5f

static int shape_tile(const struct window *window, int64_t tile[WINDOW_MAX_RANK])
{
	if (window->rank != 2 || window->axis[1].kernel != 3 || window->axis[2].kernel != 3)
		return sluice_fail(-EINVAL, "it takes 3x3 filters");
	tile[0] = tile[1] = 4;
	return 0;
}

static always_inline void transform_data(const vf d[6], vf r[6])
{
	vf even_a = d[4] - B * B * d[2], odd_a = d[3] - B * B * d[1];
	vf even_b = d[4] - A * A * d[2], odd_b = d[3] - A * A * d[1];

	r[0] = even_a - A * A * (d[2] - B * B * d[0]);
	r[1] = even_a + A * odd_a;
	r[2] = even_a - A * odd_a;
	r[3] = even_b + B * odd_b;
	r[4] = even_b - B * odd_b;
	r[5] = d[5] - B * B * d[3] - A * A * odd_a;
}

/* The filter's value at point @i. The divisors that belong here are in transform_sums(). */
static always_inline vf filter_at(int i, vf g0, vf g1, vf g2)
{
	const float x = i < 3 ? A : B;

	if (i == 0 || i == 5)
		return i ? g2 : g0;
	return (g0 + x * x * g2) + (i % 2 ? x : -x) * g1;
}

static always_inline void transform_sums(const vf m[6], vf y[4])
{
	const float a = 1 / (2 * A * A * (A * A - B * B)), b = 1 / (2 * B * B * (B * B - A * A));
	vf even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];

	y[0] = 1 / (A * A * B * B) * m[0] + a * even_a + b * even_b;
	y[1] = a * A * odd_a + b * B * odd_b;
	y[2] = a * A * A * even_a + b * B * B * even_b;
	y[3] = m[5] + a * A * A * A * odd_a + b * B * B * B * odd_b;
}

/* The rows and columns of a tile that exist. */
struct extent {
	int top, bottom, left, right;
};

/* @n channels of the tile at @offset of @in. If @is_whole, they fill a vector and it all exists. */
static always_inline void transform_tile(const struct sluice_view *in, int64_t offset,
					 struct extent e, int64_t n, bool is_whole, float *to,
					 int64_t plane)
{
	const int64_t down = in->stride[2], across = in->stride[3];
	const float *data = in->data;
	vf half[6][6], d[6], r[6];

	for (int y = 0; y < 6; y++) {
#pragma GCC unroll 6
		for (int x = 0; x < 6; x++) {
			if (is_whole || (y >= e.top && y < e.bottom && x >= e.left && x < e.right))
				d[x] = vf_gather(data + (offset + y * down + x * across), 1,
						 is_whole ? LANES : n, 0);
			else
				d[x] = (vf){};
		}
		transform_data(d, r);
#pragma GCC unroll 6
		for (int x = 0; x < 6; x++)
			half[x][y] = r[x];
	}
	for (int x = 0; x < 6; x++) {
		transform_data(half[x], r);
#pragma GCC unroll 6
		for (int y = 0; y < 6; y++)
			vf_store(to + (6 * y + x) * plane, r[y]);
	}
}

static void transform_channels(const struct sluice_view *in, int64_t offset, struct extent e,
			       float *to, int64_t plane)
{
	const bool is_whole = e.bottom - e.top == 6 && e.right - e.left == 6;
	const int64_t channels = in->shape.dim[1];
	int64_t c = 0;

	for (; is_whole && c + LANES <= channels; c += LANES)
		transform_tile(in, offset + c, e, LANES, true, to + c, plane);
	for (; c < channels; c += LANES)
		transform_tile(in, offset + c, e, channels - c, false, to + c, plane);
}

static int within_tile(int64_t position)
{
	return (int)clamp(position, 0, 6);
}

static void transform_input(const struct sluice_op_task *task, const struct winograd_work *work)
{
	const struct filter *filter = task->node->params;
	const struct sluice_view *in = task->in;
	struct window_axis box[WINDOW_MAX_RANK], *axis = box + 1;
	float *to = work->in;

	window_of_box(&filter->window, &task->out->shape, task->origin, box);
	for (int64_t n = 0; n < in->shape.dim[0]; n++) {
		for (int64_t y = -axis[0].before; y < axis[0].out - axis[0].before; y += 4) {
			for (int64_t x = -axis[1].before; x < axis[1].out - axis[1].before;
			     x += 4) {
				struct extent e = { within_tile(-y), within_tile(axis[0].in - y),
						    within_tile(-x), within_tile(axis[1].in - x) };

				transform_channels(in,
						   n * in->stride[0] + y * in->stride[2] +
							   x * in->stride[3],
						   e, to, work->in_plane);
				to += work->depth;
			}
		}
	}
}

static always_inline void transform_filter_row(int row, const float *taps, int64_t depth, float *to)
{
	for (int64_t c = 0; c < depth; c++, taps += 9 * PANEL, to += PANEL) {
#pragma GCC unroll 2
		for (int k = 0; k < PANEL; k += LANES) {
			vf g[3];

#pragma GCC unroll 3
			for (int x = 0; x < 3; x++)
				g[x] = filter_at(row, vf_load(taps + x * PANEL + k),
						 vf_load(taps + (3 + x) * PANEL + k),
						 vf_load(taps + (6 + x) * PANEL + k));
#pragma GCC unroll 6
			for (int x = 0; x < 6; x++)
				vf_store(to + x * FILTERS_PLANE + k,
					 filter_at(x, g[0], g[1], g[2]));
		}
	}
}

/* Between them, the 36 products fetch the taps that come next. */
static void multiply(const struct filter *filter, const struct winograd_work *work,
		     const float *taps, int64_t first, int64_t depth)
{
	const float *coming = taps + depth * 9 * PANEL;

#pragma GCC unroll 6
	for (int y = 0; y < 6; y++) {
		transform_filter_row(y, taps, depth, work->filters);
		for (int x = 0; x < 6; x++, coming += depth * PANEL / BLOCKS_PER_FETCH)
			winograd_multiply(work, 6 * y + x, work->filters + x * FILTERS_PLANE, first,
					  depth, coming);
	}
}

/* What the tiles of one vector of output channels share. */
struct finish {
	vf bias;
	struct sluice_epilogue bounds;
	int64_t channels, plane, down, across;
};

static always_inline void finish_tile(const struct finish *f, const float *sums, float *out,
				      int64_t rows, int64_t columns, int64_t channels)
{
	vf half[4][6], m[6], r[4];

	for (int x = 0; x < 6; x++) {
#pragma GCC unroll 6
		for (int y = 0; y < 6; y++)
			m[y] = vf_load(sums + (6 * y + x) * f->plane);
		transform_sums(m, r);
#pragma GCC unroll 4
		for (int y = 0; y < 4; y++)
			half[y][x] = r[y];
	}
	for (int y = 0; y < rows; y++) {
		transform_sums(half[y], r);
#pragma GCC unroll 4
		for (int x = 0; x < 4; x++) {
			if (x < columns)
				vf_scatter(out + y * f->down + x * f->across, 1, channels,
					   vf_clamp(r[x] + f->bias, f->bounds.low, f->bounds.high));
		}
	}
}

static void finish_panel(const struct sluice_op_task *task, const struct winograd_work *work,
			 int64_t first)
{
	const struct sluice_view *out = task->out;
	const int64_t *size = out->shape.dim, across = DIV_ROUND_UP(size[3], 4),
		      down = DIV_ROUND_UP(size[2], 4);
	const float *sums = work->sums;
	struct finish f[2];
	int vectors = 0;

	for (int64_t c = first; c < min(first + PANEL, size[1]); c += LANES)
		f[vectors++] = (struct finish){
			winograd_bias(task, c), task->node->epilogue, size[1] - c,
			work->sums_plane,	out->stride[2],	      out->stride[3]
		};
	for (int64_t row = 0; row < size[0] * down; row++) {
		int64_t y = row % down * 4, rows = min(size[2] - y, 4);
		float *to = (float *)out->data + row / down * out->stride[0] + y * out->stride[2] +
			    first;

		for (int64_t x = 0; x < 4 * across; x += 4, sums += PANEL) {
			for (int v = 0; v < vectors; v++) {
				float *tile = to + x * out->stride[3] + v * LANES;

				if (rows == 4 && x + 4 <= size[3] && f[v].channels >= LANES)
					finish_tile(&f[v], sums + v * LANES, tile, 4, 4, LANES);
				else
					finish_tile(&f[v], sums + v * LANES, tile, rows,
						    size[3] - x, f[v].channels);
			}
		}
	}
}

const struct winograd_method winograd_square = { 36, shape_tile, transform_input, multiply,
						 finish_panel };
