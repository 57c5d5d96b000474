/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Output pixels that are weighted sums of input pixels, the same in every channel. A kernel lists
 * each pixel's taps; the sampler applies them a batch at a time, in the order that suits the
 * tensors' layout. Offsets and strides are in elements, of f32 or f64.
 */
#ifndef KERNELS_SIMD_SAMPLER_H
#define KERNELS_SIMD_SAMPLER_H

#include "kernels/simd/lanes.h"

#define SAMPLER_PIXELS 512
#define SAMPLER_TAPS 2048

struct sampler_pixel {
	int64_t offset;
	/* What its taps are added to, unless it goes on from an earlier batch. */
	float start;
	bool resumes;
	uint16_t first_tap;
};

struct sampler {
	enum sluice_dtype dtype;
	/* Takes the largest weighted tap, not their sum. */
	bool takes_max;
	const void *x;
	void *y;
	int64_t channels, x_stride, y_stride;

	int n_pixels, n_taps;
	struct sampler_pixel pixel[SAMPLER_PIXELS + 1];
	int64_t offset[SAMPLER_TAPS];
	union {
		float f32[SAMPLER_TAPS];
		double f64[SAMPLER_TAPS];
	} weight;
};

/* Axis 1 of @x is its channels, and @y_stride lies between the output's. */
static inline void sampler_init(struct sampler *s, const struct sluice_view *x, void *y,
				int64_t y_stride)
{
	s->dtype = x->dtype;
	s->takes_max = false;
	s->x = x->data;
	s->y = y;
	s->channels = x->shape.dim[1];
	s->x_stride = x->stride[1];
	s->y_stride = y_stride;
	s->n_pixels = s->n_taps = 0;
}

/* Computes the pixels listed so far. */
#define sampler_flush PER_ISA(sampler_flush)
void sampler_flush(struct sampler *s);

static always_inline void sampler_pixel(struct sampler *s, int64_t offset, float start)
{
	if (s->n_pixels == SAMPLER_PIXELS)
		sampler_flush(s);
	s->pixel[s->n_pixels++] = (struct sampler_pixel){ offset, start, false, s->n_taps };
}

/* The place of @count more taps of the latest pixel. */
static always_inline int sampler_reserve(struct sampler *s, int count)
{
	if (unlikely(s->n_taps + count > SAMPLER_TAPS)) {
		int64_t pixel = s->pixel[s->n_pixels - 1].offset;

		sampler_flush(s);
		s->pixel[s->n_pixels++] = (struct sampler_pixel){ pixel, .resumes = true };
	}
	s->n_taps += count;
	return s->n_taps - count;
}

static always_inline void sampler_set(struct sampler *s, int tap, int64_t offset, double weight)
{
	if (s->dtype == SLUICE_F32)
		s->weight.f32[tap] = (float)weight;
	else
		s->weight.f64[tap] = weight;
	s->offset[tap] = offset;
}

/* The taps of a position along one axis. */
struct axis_taps {
	int count;
	int64_t offset[4];
	double weight[4];
};

static always_inline void axis_tap(struct axis_taps *taps, int64_t offset, double weight)
{
	taps->offset[taps->count] = offset;
	taps->weight[taps->count++] = weight;
}

/* Adds every pair of a tap of @rows and one of @columns. */
static always_inline void sampler_grid(struct sampler *s, const struct axis_taps *rows,
				       const struct axis_taps *columns, int64_t base, double weight)
{
	int tap = sampler_reserve(s, rows->count * columns->count);

	if (likely(rows->count == 2 && columns->count == 2)) {
		UNROLLED
		for (int i = 0; i < 4; i++)
			sampler_set(s, tap + i, base + rows->offset[i / 2] + columns->offset[i % 2],
				    weight * rows->weight[i / 2] * columns->weight[i % 2]);
		return;
	}
	for (int i = 0; i < rows->count; i++) {
		for (int j = 0; j < columns->count; j++)
			sampler_set(s, tap++, base + rows->offset[i] + columns->offset[j],
				    weight * rows->weight[i] * columns->weight[j]);
	}
}

#endif
