// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A convolution in which every channel is a group, so that each lane has a channel to itself. There
 * is too little arithmetic to hide a copy, so windows at the edges just leave out their padding.
 */
#include "kernels/filter.h"
#include "kernels/simd/block.h"
#include "kernels/simd/copy.h"

_Static_assert(FILTER_LEAST_DEPTHWISE >= LANES, "a pixel fills a vector");

static int depthwise_infer(struct sluice_node *node)
{
	int err = filter_infer_conv(node);

	if (!err && !filter_is_depthwise(node->params))
		return sluice_fail(-EINVAL,
				   "it takes images with a group for each of %d channels or more",
				   FILTER_LEAST_DEPTHWISE);
	return err;
}

static int depthwise_layout(const struct sluice_node *node, struct sluice_layout *in,
			    struct sluice_layout *out)
{
	in[0].kind = filter_layout(node->params, node->in);
	out->kind = filter_layout(node->params, node->out);
	in[1].kind = SLUICE_LAYOUT_PACKED;
	in[1].packed_bytes = sluice_shape_count(&node->in[1].shape) * sizeof(float);
	return 0;
}

/* Tap by tap, with the channels side by side. */
static int depthwise_pack(const struct sluice_node *node, int i, const struct sluice_view *source,
			  void *packed, uint32_t part)
{
	struct sluice_view to = *source;

	to.data = packed;
	view_set_order(&to, to.shape.rank == 3 ? (struct order){ { 1, 2, 0 } } :
						 (struct order){ { 1, 2, 3, 0 } });
	view_copy(&to, source);
	return 0;
}

/* The taps of a window that lie in the input, along one axis. */
struct taps {
	int64_t first, count;
	/* In the input, of the first. */
	int64_t position;
};

static struct taps taps_at(const struct window_axis *axis, int64_t window)
{
	const int64_t start = window * axis->stride - axis->before;
	const int64_t first = window_steps(max(-start, 0), axis->dilation);
	const int64_t end =
		min(window_steps(max(axis->in - start, 0), axis->dilation), axis->kernel);

	if (first >= end)
		return (struct taps){};
	return (struct taps){ first, end - first, start + first * axis->dilation };
}

/* Neighbours in a row whose windows have the same taps. Steps are in elements. */
struct pixels {
	const float *in, *weights, *bias;
	float *out;
	int64_t channels, down, across;
	int64_t in_step, out_step, in_down, in_across, weights_down;
	struct sluice_epilogue bounds;
};

static always_inline void make_block(const struct pixels *p, int64_t channel, int rows, int vectors)
{
	const float *line = p->in + channel, *line_weights = p->weights + channel;
	const int64_t step = p->in_step;
	vf sum[ROWS][2];

	FOR_EACH_SUM(r, v, rows, vectors)
		sum[r][v] = p->bias ? vf_load(p->bias + channel + v * LANES) : (vf){};
	for (int64_t y = p->down; y--; line += p->in_down, line_weights += p->weights_down) {
		const float *in = line, *weights = line_weights;

		for (int64_t x = p->across; x--; in += p->in_across, weights += p->channels) {
			FOR_EACH_SUM(r, v, rows, vectors)
				sum[r][v] += vf_load(in + r * step + v * LANES) *
					     vf_load(weights + v * LANES);
		}
	}
	block_bound(sum, p->bounds, rows, vectors);
	FOR_EACH_SUM(r, v, rows, vectors)
		vf_store(p->out + r * p->out_step + channel + v * LANES, sum[r][v]);
}

/* The last vector overlaps the one before. */
static always_inline void make_pixels(const struct pixels *p, int rows)
{
	int64_t channel = 0;

	for (; channel + PANEL <= p->channels; channel += PANEL)
		make_block(p, channel, rows, 2);
	for (; channel < p->channels; channel += LANES)
		make_block(p, min(channel, p->channels - LANES), rows, 1);
}

/* @row has its input, weights and output at the left edge. */
static void make_row(const struct pixels *row, const struct window_axis *axis, int64_t pixel_step)
{
	/* Windows before this one end inside the input. */
	const int64_t inside =
		min(axis->out,
		    (axis->in + axis->before - window_extent(axis) + axis->stride) / axis->stride);
	struct pixels p = *row;

	for (int64_t x = 0, rows; x < axis->out; x += rows, p.out += rows * p.out_step) {
		const struct taps taps = taps_at(axis, x);

		rows = taps.count == axis->kernel ? block_rows(inside - x) : 1;
		p.in = row->in + taps.position * pixel_step;
		p.weights = row->weights + taps.first * p.channels;
		p.across = taps.count;
		WITH_ROWS(rows, make_pixels, &p);
	}
}

static int depthwise_run(const struct sluice_op_task *task)
{
	const struct filter *filter = task->node->params;
	const struct sluice_view *in = task->in, *out = task->out;
	const int last = in->shape.rank - 1;
	struct window_axis box[WINDOW_MAX_RANK];
	struct pixels row = {
		.bias = sluice_node_has(task->node, 2) ? task->in[2].data : NULL,
		.channels = filter->out_channels,
		.out_step = out->stride[last],
		.bounds = task->node->epilogue,
	};

	window_of_box(&filter->window, &out->shape, task->origin, box);
	row.in_step = box[2].stride * in->stride[last];
	row.in_across = box[2].dilation * in->stride[last];
	row.in_down = box[1].dilation * in->stride[2];
	row.weights_down = box[2].kernel * row.channels;
	for (int64_t n = 0; n < out->shape.dim[0]; n++) {
		for (int64_t y = 0; y < box[1].out; y++) {
			const struct taps taps = taps_at(&box[1], y);

			row.in = (const float *)in->data + n * in->stride[0] +
				 taps.position * in->stride[2];
			row.weights =
				(const float *)task->in[1].data + taps.first * row.weights_down;
			row.out = (float *)out->data + n * out->stride[0] + y * out->stride[2];
			row.down = taps.count;
			make_row(&row, &box[2], in->stride[last]);
		}
	}
	return 0;
}

static const struct sluice_op ops[] = { {
	.domain = OWN_DOMAIN,
	.name = "Depthwise",
	FILTER_OP,
	.flags = SLUICE_OP_WIDEN | SLUICE_OP_EPILOGUE,
	PARAMS(filter_params, struct filter),
	.infer = depthwise_infer,
	.layout = depthwise_layout,
	.region = filter_region,
	.pack = depthwise_pack,
	.run = depthwise_run,
} };

FAMILY(ops);
