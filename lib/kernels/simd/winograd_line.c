// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Winograd's method for filters that lie along one axis: 8 multiplications for 6 outputs of 3 taps,
 * 4 outputs of 5, or 2 outputs of 7.
 */
#include "kernels/simd/lanes.h"
#include "kernels/simd/winograd.h"

/* The points are 0, each of these and its negative, and infinity. */
static const float pairs[3] = { 0.5f, 1, 2 };

#define POINTS 8
#define MOST_TAPS 7

#define FOR_EACH_PAIR(q) UNROLLED for (int q = 0; q < 3; q++)

/* The square of the point that is @after pair @q, going round. */
static always_inline float square(int q, int after)
{
	return pairs[(q + after) % 3] * pairs[(q + after) % 3];
}

static int shape_tile(const struct window *window, int64_t tile[WINDOW_MAX_RANK])
{
	int axis = window_line(window);
	int64_t taps = axis < 0 ? 0 : window_spatial(window, axis)->kernel;

	if (!taps || taps > MOST_TAPS)
		return sluice_fail(-EINVAL, "it takes filters of at most %d taps, along one axis",
				   MOST_TAPS);
	for (int i = 0; i < window->rank; i++)
		tile[i] = i == axis ? POINTS + 1 - taps : 1;
	return 0;
}

/* A box, as lines along the filter's axis. */
struct lines {
	int axis;
	struct window_axis window;
	int64_t count, tile;
};

static struct lines lines_of(const struct sluice_op_task *task)
{
	const struct window *window = &((const struct filter *)task->node->params)->window;
	const struct sluice_shape *out = &task->out->shape;
	struct window_axis box[WINDOW_MAX_RANK];
	struct lines lines = { 2 + window_line(window) };

	window_of_box(window, out, task->origin, box);
	lines.window = box[WINDOW_MAX_RANK - out->rank + lines.axis];
	lines.count = sluice_shape_count(out) / out->dim[1] / out->dim[lines.axis];
	lines.tile = POINTS + 1 - lines.window.kernel;
	return lines;
}

/* Where line @index starts in @view, which is the box's input or output. */
static float *line_start(const struct sluice_op_task *task, const struct lines *lines,
			 const struct sluice_view *view, int64_t index)
{
	const struct sluice_shape *out = &task->out->shape;
	float *start = view->data;

	for (int a = out->rank - 1; a >= 0; a--) {
		if (a == 1 || a == lines->axis)
			continue;
		start += index % out->dim[a] * view->stride[a];
		index /= out->dim[a];
	}
	return start;
}

/* A point's row of the transform is the polynomial that vanishes at all the other finite ones. */
static always_inline void transform_data(const vf d[POINTS], float *to, int64_t plane)
{
	const float s1 = square(0, 0) + square(0, 1) + square(0, 2);
	const float s3 = square(0, 0) * square(0, 1) * square(0, 2);
	const float s2 = s3 / square(0, 0) + s3 / square(0, 1) + s3 / square(0, 2);

	vf_store(to, d[6] - s1 * d[4] + s2 * d[2] - s3 * d[0]);
	FOR_EACH_PAIR(q) {
		const float sum = square(q, 1) + square(q, 2),
			    product = square(q, 1) * square(q, 2);
		const vf even = d[6] - sum * d[4] + product * d[2];
		const vf odd = d[5] - sum * d[3] + product * d[1];

		vf_store(to + (1 + 2 * q) * plane, even + pairs[q] * odd);
		vf_store(to + (2 + 2 * q) * plane, even - pairs[q] * odd);
	}
	vf_store(to + 7 * plane, d[7] - s1 * d[5] + s2 * d[3] - s3 * d[1]);
}

static void transform_input(const struct sluice_op_task *task, const struct winograd_work *work)
{
	const struct lines lines = lines_of(task);
	const struct window_axis *axis = &lines.window;
	const int64_t channels = task->in->shape.dim[1], step = task->in->stride[lines.axis];
	float *to = work->in;

	for (int64_t line = 0; line < lines.count; line++) {
		const float *from = line_start(task, &lines, task->in, line);

		for (int64_t x = -axis->before; x < axis->out - axis->before; x += lines.tile) {
			for (int64_t c = 0; c < channels; c += LANES) {
				vf d[POINTS] = {};

				UNROLLED for (int i = 0; i < POINTS; i++)
				{
					if (x + i >= 0 && x + i < axis->in)
						d[i] = vf_gather(from + (x + i) * step + c, 1,
								 channels - c, 0);
				}
				transform_data(d, to + c, work->in_plane);
			}
			to += work->depth;
		}
	}
}

/* The filter's value at each point. The divisors that belong here are in finish_tile(). */
static always_inline void transform_filter(const float *taps, int64_t count, float *to)
{
	vf g[MOST_TAPS];

	UNROLLED for (int i = 0; i < MOST_TAPS; i++) g[i] = i < count ? vf_load(taps + i * PANEL) :
									(vf){};
	vf_store(to, g[0]);
	FOR_EACH_PAIR(q) {
		const float s = square(q, 0);
		const vf even = g[0] + s * (g[2] + s * (g[4] + s * g[6]));
		const vf odd = g[1] + s * (g[3] + s * g[5]);

		vf_store(to + (1 + 2 * q) * FILTERS_PLANE, even + pairs[q] * odd);
		vf_store(to + (2 + 2 * q) * FILTERS_PLANE, even - pairs[q] * odd);
	}
	vf_store(to + 7 * FILTERS_PLANE, vf_load(taps + (count - 1) * PANEL));
}

static void multiply(const struct filter *filter, const struct winograd_work *work,
		     const float *taps, int64_t first, int64_t depth)
{
	const int64_t count = filter->taps / filter->in_channels;

	for (int64_t c = 0; c < depth; c++, taps += count * PANEL) {
		transform_filter(taps, count, work->filters + c * PANEL);
		transform_filter(taps + LANES, count, work->filters + c * PANEL + LANES);
	}
	for (int point = 0; point < POINTS; point++)
		winograd_multiply(work, point, work->filters + point * FILTERS_PLANE, first, depth,
				  taps + point * depth * PANEL / BLOCKS_PER_FETCH);
}

/* What the tiles of one vector of output channels share. */
struct finish {
	vf bias;
	struct sluice_epilogue bounds;
	int64_t channels, plane, step, tile;
};

/* The first @count outputs of a tile. */
static always_inline void finish_tile(const struct finish *f, const float *sums, float *out,
				      int64_t count)
{
	/* For each pair, its term in the next output, and in the one after. */
	vf next[3], later[3];
	vf y = f->bias - vf_load(sums) * (1 / (square(0, 0) * square(0, 1) * square(0, 2)));

	FOR_EACH_PAIR(q) {
		const float s = square(q, 0);
		const float weight = 1 / (2 * s * (s - square(q, 1)) * (s - square(q, 2)));
		const vf plus = vf_load(sums + (1 + 2 * q) * f->plane);
		const vf minus = vf_load(sums + (2 + 2 * q) * f->plane);

		next[q] = (plus + minus) * weight;
		later[q] = (plus - minus) * (weight * pairs[q]);
	}
	for (int64_t i = 0; i < count; i++, y = f->bias) {
		y += next[0] + next[1] + next[2];
		if (i == f->tile - 1)
			y += vf_load(sums + 7 * f->plane);
		vf_scatter(out + i * f->step, 1, f->channels,
			   vf_clamp(y, f->bounds.low, f->bounds.high));
		FOR_EACH_PAIR(q) {
			next[q] *= square(q, 0);
			swap(next[q], later[q]);
		}
	}
}

static void finish_panel(const struct sluice_op_task *task, const struct winograd_work *work,
			 int64_t first)
{
	const struct lines lines = lines_of(task);
	const int64_t channels = task->out->shape.dim[1], size = lines.window.out;

	for (int64_t c = first; c < min(first + PANEL, channels); c += LANES) {
		const struct finish f = {
			winograd_bias(task, c), task->node->epilogue,	       channels - c,
			work->sums_plane,	task->out->stride[lines.axis], lines.tile
		};
		const float *sums = work->sums + (c - first);

		for (int64_t line = 0; line < lines.count; line++) {
			float *out = line_start(task, &lines, task->out, line) + c;

			for (int64_t x = 0; x < size; x += lines.tile, sums += PANEL)
				finish_tile(&f, sums, out + x * f.step, min(size - x, lines.tile));
		}
	}
}

const struct winograd_method winograd_line = { POINTS, shape_tile, transform_input, multiply,
					       finish_panel };
