// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Computing a box of IntegerConv or IntegerDense. */
#include "kernels/simd/integer_box.h"
#include "kernels/simd/integer_lanes.h"
#include "kernels/simd/quantize.h"

/* Of widened input rows: they stay in the second-level cache while the panels pass. */
#define BLOCK_BYTES (128 * KiB)

static int64_t block_rows(const struct integer_conv *p)
{
	return TILE_ROWS * clamp(BLOCK_BYTES / TILE_ROWS / (2 * p->depth + 1), 4, 32);
}

/* What turns the sums of a panel's channels into outputs. */
struct finish {
	vu bias[2], w_zero[2];
	vf scale[2];
};

/* A vector of a depthwise filter's channels, followed by its weights. */
struct depthwise {
	vu bias;
	vf scale;
	vi weight[];
};

int integer_tile(const struct sluice_node *node, const struct sluice_view *in,
		 const struct sluice_view *out, const struct sluice_platform *platform,
		 struct sluice_tiling *tiling)
{
	const struct integer_conv *p = node->params;

	if (p->is_depthwise)
		tiling->scratch_bytes = DIV_ROUND_UP(p->group, LANES) * (2 + p->taps) * sizeof(vi) +
					p->taps * sizeof(void *) + p->group;
	else
		tiling->scratch_bytes =
			block_rows(p) * (sizeof(int32_t) + p->depth * sizeof(int16_t));
	return 0;
}

/* One box. */
struct product {
	const struct sluice_op_task *task;
	const struct integer_conv *p;
	struct window_axis axis[WINDOW_MAX_RANK];
	/* Channels of the input, and of the box. */
	int64_t x_pitch, y_pitch, pixels;
	bool is_signed, is_pointwise, requantizes, has_w_zero;
	void *y;
	int16_t x_zero;
	float y_zero, y_low, y_high;
};

/* What packing took off the weights. */
static int weight_centre(const struct sluice_op_task *task)
{
	return task->node->in[INTEGER_W].dtype == SLUICE_U8 ? 128 : 0;
}

/* Input @i's elements for @count channels from @first; its only one, or 0, stands for all. */
static void read_extra(const struct sluice_op_task *task, int i, int64_t first, int count,
		       int32_t *to)
{
	const struct sluice_view *view = &task->in[i];
	bool given = sluice_node_has(task->node, i);
	bool each = given && sluice_shape_count(&view->shape) > 1;
	int own = each ? count : given;

	first *= each;
	*to = 0;
	if (own && sluice_dtype_size(view->dtype) == 4)
		memcpy(to, (const int32_t *)view->data + first, own * sizeof(*to));
	for (int j = 0; j < own && view->dtype == SLUICE_U8; j++)
		to[j] = ((const uint8_t *)view->data)[first + j];
	for (int j = 0; j < own && view->dtype == SLUICE_I8; j++)
		to[j] = (int32_t)((const int8_t *)view->data)[first + j];
	for (int32_t j = own, all = *to; j < PANEL; j++)
		to[j] = all;
}

/* For @count channels from @first. */
static void read_finish(struct finish *f, const struct sluice_op_task *task, int64_t first,
			int count)
{
	int32_t numbers[PANEL];

	read_extra(task, INTEGER_BIAS, first, count, numbers);
	memcpy(f->bias, numbers, sizeof(numbers));
	read_extra(task, INTEGER_SCALE, first, count, numbers);
	memcpy(f->scale, numbers, sizeof(numbers));
	read_extra(task, INTEGER_W_ZERO, first, count, numbers);
	for (int v = 0; v < 2; v++)
		f->w_zero[v] = (vu)vf_load(numbers + v * LANES) - weight_centre(task);
}

/* Makes outputs of @sums, and stores lanes @first to @end; @at is the place of lane 0. */
static always_inline void store_sums(const struct product *b, int64_t at, vu sums, vf scale,
				     int64_t first, int64_t end)
{
	bool whole = first <= 0 && end >= LANES;
	uint8_t bytes[LANES], *y = b->y;

	if (b->requantizes)
		store_bytes(whole ? y + at : bytes,
			    vi_quantized(__builtin_convertvector((vi)sums, vf) * scale, b->y_zero,
					 b->y_low, b->y_high));
	else if (whole)
		vf_store(y + 4 * at, (vf)sums);
	for (int64_t j = max(first, 0); unlikely(!whole) && j < min(end, LANES); j++) {
		if (b->requantizes)
			y[at + j] = bytes[j];
		else
			((uint32_t *)y)[at + j] = sums[j];
	}
}

static always_inline void widen(const struct product *b, int16_t *to, const uint8_t *from,
				int64_t n)
{
	const uint8_t sign = b->is_signed ? 0x80 : 0;
	const int16_t zero = (int16_t)(b->x_zero + sign);

#pragma omp simd
	for (int64_t i = 0; i < n; i++)
		to[i] = (int16_t)((uint8_t)(from[i] ^ sign) - zero);
}

/* The first input position of the window of output @pixel, and that image's start. */
static always_inline const uint8_t *locate(const struct product *b, int64_t pixel,
					   int64_t corner[3])
{
	for (int i = 2; i >= 0; i--) {
		corner[i] = pixel % b->axis[i].out * b->axis[i].stride - b->axis[i].before;
		pixel /= b->axis[i].out;
	}
	return (const uint8_t *)b->task->in->data +
	       pixel * b->axis[0].in * b->axis[1].in * b->axis[2].in * b->x_pitch;
}

/* The input's line under tap @i, @j of the window at @corner; NULL in the padding. */
static always_inline const uint8_t *line_at(const struct product *b, const uint8_t *image,
					    const int64_t *corner, int64_t i, int64_t j)
{
	uint64_t d = corner[0] + i * b->axis[0].dilation, h = corner[1] + j * b->axis[1].dilation;

	if (d >= b->axis[0].in || h >= b->axis[1].in)
		return NULL;
	return image + (d * b->axis[1].in + h) * b->axis[2].in * b->x_pitch;
}

static void widen_line(const struct product *b, int16_t *to, const uint8_t *line, int64_t left)
{
	const struct window_axis *axis = &b->axis[2];
	int64_t n = b->p->in_channels;

	if (line && n == b->x_pitch && axis->dilation == 1 && left >= 0 &&
	    left + axis->kernel <= axis->in) {
		widen(b, to, line + left * n, axis->kernel * n);
		return;
	}
	for (int64_t k = 0; k < axis->kernel; k++, left += axis->dilation) {
		if (line && left >= 0 && left < axis->in)
			widen(b, to + k * n, line + left * b->x_pitch, n);
		else
			memset(to + k * n, 0, n * sizeof(*to));
	}
}

/* Fills @row with the inputs behind @pixel, less their zero point, and returns their sum. */
static uint32_t widen_window(const struct product *b, int16_t *row, int64_t pixel, int64_t group)
{
	int64_t n = b->p->in_channels, corner[3];
	uint32_t sum = 0;

	if (b->p->depth)
		row[b->p->depth - 1] = 0;
	if (b->is_pointwise) {
		widen(b, row, (const uint8_t *)b->task->in->data + pixel * b->x_pitch + group * n,
		      n);
	} else {
		const uint8_t *image = locate(b, pixel, corner) + group * n;
		int16_t *to = row;

		for (int64_t i = 0; i < b->axis[0].kernel; i++) {
			for (int64_t j = 0; j < b->axis[1].kernel; j++, to += b->axis[2].kernel * n)
				widen_line(b, to, line_at(b, image, corner, i, j), corner[2]);
		}
	}
	for (int64_t k = 0; b->has_w_zero && k < b->p->depth; k++)
		sum += row[k];
	return sum;
}

static always_inline void multiply_tile(vu (*sums)[2], const int16_t *a, const int8_t *panel,
					int64_t depth, int rows)
{
	vu total[TILE_ROWS][2] = {};

#pragma GCC unroll 2
	for (int64_t k = 0; k < depth; k += 2, panel += 2 * PANEL) {
		vs left = load_pairs(panel), right = load_pairs(panel + PANEL);

		UNROLLED
		for (int r = 0; r < rows; r++) {
			vs pair = repeat_pair(a + r * depth + k);

			total[r][0] += multiply_pairs(pair, left);
			total[r][1] += multiply_pairs(pair, right);
		}
	}
	UNROLLED
	for (int r = 0; r < 2 * rows; r++)
		sums[r / 2][r % 2] = total[r / 2][r % 2];
}

/* Does as many of @rows as fill a tile, and returns their number. */
static __attribute__((noinline)) int multiply_rows(vu (*sums)[2], const int16_t *a,
						   const int8_t *panel, int64_t depth, int64_t rows)
{
	if (rows >= TILE_ROWS) {
		multiply_tile(sums, a, panel, depth, TILE_ROWS);
		return TILE_ROWS;
	}
	if (rows >= 2) {
		multiply_tile(sums, a, panel, depth, 2);
		return 2;
	}
	multiply_tile(sums, a, panel, depth, 1);
	return 1;
}

/* The widened @rows from @pixel on, times one panel. */
static void multiply_panel(const struct product *box, int64_t pixel, int64_t rows, int64_t group,
			   int64_t panel)
{
	const struct product b = *box;
	const struct integer_conv *p = b.p;
	const uint32_t *row_sums = b.task->scratch;
	const int16_t *a = (const int16_t *)(row_sums + block_rows(p));
	const int8_t *weights = (const int8_t *)b.task->in[INTEGER_W].data +
				(group * p->panels + panel) * PANEL * p->depth;
	int64_t channel = group * p->out_channels + panel * PANEL;
	int64_t column = channel - b.task->origin[p->channel_axis];
	int64_t end = min(min(PANEL, p->out_channels - panel * PANEL), b.y_pitch - column);
	struct finish f;

	if (max(-column, 0) >= end)
		return;
	read_finish(&f, b.task, channel, (int)end);
	for (int64_t r = 0; r < rows;) {
		vu tile[TILE_ROWS][2];
		int done = multiply_rows(tile, a + r * p->depth, weights, p->depth, rows - r);

		for (int i = 0; i < done; i++, r++) {
			UNROLLED
			for (int v = 0; v < 2; v++)
				store_sums(&b, (pixel + r) * b.y_pitch + column + v * LANES,
					   tile[i][v] + f.bias[v] - f.w_zero[v] * row_sums[r],
					   f.scale[v], -column - v * LANES, end - v * LANES);
		}
	}
}

static void multiply_box(const struct product *b)
{
	const struct integer_conv *p = b->p;
	uint32_t *row_sums = b->task->scratch;
	int64_t block = block_rows(p);

	for (int64_t pixel = 0; pixel < b->pixels; pixel += block) {
		int64_t rows = min(block, b->pixels - pixel);

		for (int64_t group = 0; group < p->group; group++) {
			for (int64_t r = 0; r < rows; r++)
				row_sums[r] = widen_window(
					b, (int16_t *)(row_sums + block) + r * p->depth, pixel + r,
					group);
			for (int64_t panel = 0; panel < p->panels; panel++)
				multiply_panel(b, pixel, rows, group, panel);
		}
	}
}

/* The last vector of channels overlaps the one before. Returns the end of what it has filled. */
static void *widen_depthwise(const struct product *b)
{
	const int8_t *weights = b->task->in[INTEGER_W].data;
	struct depthwise *d = b->task->scratch;
	struct finish f;

	for (int64_t next = 0; next < b->y_pitch;
	     next += LANES, d = (void *)&d->weight[b->p->taps]) {
		int64_t c = min(next, b->y_pitch - LANES);

		read_finish(&f, b->task, c, LANES);
		d->bias = f.bias[0];
		d->scale = f.scale[0];
		for (int64_t t = 0; t < b->p->taps; t++) {
			vi weight =
				load_bytes(weights + t * b->y_pitch + c, true) - (vi)f.w_zero[0];

			d->bias -= (vu)(weight * b->x_zero);
			/* As a pair whose second half is 0. */
			d->weight[t] = weight & 0xffff;
		}
	}
	return d;
}

static always_inline void depthwise_pixel(const struct product *b,
					  const uint8_t *const *restrict inputs, int64_t pixel,
					  int64_t taps, bool is_signed)
{
	const struct depthwise *d = b->task->scratch;

	for (int64_t next = 0; next < b->y_pitch;
	     next += LANES, d = (const void *)&d->weight[taps]) {
		int64_t c = min(next, b->y_pitch - LANES);
		vu sum = d->bias;

#pragma GCC unroll 9
		for (int64_t t = 0; t < taps; t++)
			sum += multiply_pairs((vs)load_bytes(inputs[t] + c, is_signed),
					      (vs)d->weight[t]);
		store_sums(b, pixel * b->y_pitch + c, sum, d->scale, 0, LANES);
	}
}

static void point_at_window(const struct product *b, const uint8_t **inputs, const uint8_t *padding,
			    const uint8_t *image, const int64_t *corner)
{
	const struct window_axis *axis = b->axis;

	for (int64_t i = 0; i < axis[0].kernel; i++) {
		for (int64_t j = 0; j < axis[1].kernel; j++) {
			const uint8_t *line = line_at(b, image, corner, i, j);
			uint64_t at = corner[2];

			for (int64_t k = 0; k < axis[2].kernel; k++, at += axis[2].dilation)
				*inputs++ = line && at < axis[2].in ? line + at * b->x_pitch :
								      padding;
		}
	}
}

static void depthwise_box(const struct product *box)
{
	const struct product b = *box;
	const struct window_axis *axis = &b.axis[2];
	const uint8_t **inputs = widen_depthwise(box);
	const uint8_t *padding = memset(inputs + b.p->taps, b.x_zero, b.x_pitch);
	int64_t corner[3], taps = b.p->taps;

	for (int64_t pixel = 0; pixel < b.pixels;) {
		const uint8_t *image = locate(&b, pixel, corner);

		for (int64_t w = 0; w < axis->out; w++, pixel++, corner[2] += axis->stride) {
			bool slides = w && corner[2] >= axis->stride &&
				      corner[2] + window_extent(axis) <= axis->in;

			if (!slides)
				point_at_window(box, inputs, padding, image, corner);
			for (int64_t t = 0; slides && t < taps; t++)
				inputs[t] += inputs[t] == padding ? 0 : axis->stride * b.x_pitch;
			if (b.is_signed)
				depthwise_pixel(&b, inputs, pixel, taps, true);
			else if (taps == 9)
				depthwise_pixel(&b, inputs, pixel, 9, false);
			else
				depthwise_pixel(&b, inputs, pixel, taps, false);
		}
	}
}

static bool weights_are_off_centre(const struct sluice_op_task *task)
{
	const struct sluice_view *zero = &task->in[INTEGER_W_ZERO];
	bool differs = false;

	if (!sluice_node_has(task->node, INTEGER_W_ZERO))
		return weight_centre(task);
	for (int64_t c = sluice_shape_count(&zero->shape); c--;)
		differs |= ((const uint8_t *)zero->data)[c] != weight_centre(task);
	return differs;
}

int integer_run(const struct sluice_op_task *task)
{
	const struct integer_conv *p = task->node->params;
	const struct sluice_view *y = task->out;
	int32_t zero[PANEL];
	struct product b = {
		.task = task,
		.p = p,
		.x_pitch = p->group * p->in_channels,
		.y_pitch = y->shape.dim[p->channel_axis],
		.pixels = sluice_shape_count(&y->shape) / y->shape.dim[p->channel_axis],
		.is_signed = task->in->dtype == SLUICE_I8,
		.is_pointwise = true,
		.requantizes = y->dtype != SLUICE_I32,
		.y = y->data,
		.has_w_zero = weights_are_off_centre(task),
		.y_low = y->dtype == SLUICE_I8 ? INT8_MIN : 0,
		.y_high = y->dtype == SLUICE_I8 ? INT8_MAX : UINT8_MAX,
	};

	window_of_box(&p->window, &y->shape, task->origin, b.axis);
	for (int i = 0; p->window.rank && i < WINDOW_MAX_RANK; i++)
		b.is_pointwise &= b.axis[i].kernel * b.axis[i].stride == 1 &&
				  b.axis[i].in == b.axis[i].out;
	read_extra(task, INTEGER_X_ZERO, 0, 1, zero);
	b.x_zero = (int16_t)*zero;
	read_extra(task, INTEGER_Y_ZERO, 0, 1, zero);
	b.y_zero = (float)*zero;
	(p->is_depthwise ? depthwise_box : multiply_box)(&b);
	return 0;
}
