// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Applying a sampler's taps. */
#include "kernels/simd/sampler.h"

/*
 * Pixel @p in @count units of channels from @c. A unit is a vector of adjacent channels, or one
 * channel with any strides.
 */
#define SAMPLE(name, type, unit, weights, join)                                              \
	static always_inline void name(const struct sampler *s, int p, int64_t c, int count, \
				       int64_t x_step, int64_t y_step)                       \
	{                                                                                    \
		const struct sampler_pixel *pixel = &s->pixel[p];                            \
		const type *x = (const type *)s->x + c * s->x_stride;                        \
		type *y = (type *)s->y + c * s->y_stride + pixel->offset;                    \
		unit total[4];                                                               \
                                                                                             \
		UNROLLED                                                                     \
		for (int k = 0; k < count; k++)                                              \
			total[k] = (type)pixel->start - (unit){ 0 };                         \
		if (unlikely(pixel->resumes)) {                                              \
			UNROLLED                                                             \
			for (int k = 0; k < count; k++)                                      \
				total[k] = *(unit *)(y + k * y_step);                        \
		}                                                                            \
		for (int t = pixel[0].first_tap; t < pixel[1].first_tap; t++) {              \
			UNROLLED                                                             \
			for (int k = 0; k < count; k++) {                                    \
				unit term = s->weight.weights[t] *                           \
					    *(const unit *)(x + s->offset[t] + k * x_step);  \
                                                                                             \
				total[k] = join(term, total[k]);                             \
			}                                                                    \
		}                                                                            \
		UNROLLED                                                                     \
		for (int k = 0; k < count; k++)                                              \
			*(unit *)(y + k * y_step) = total[k];                                \
	}

/* Channels from @c on, a few planes at a time. */
#define SAMPLE_PLANES(name, type, weights, join)                                   \
	SAMPLE(name##_unit, type, type, weights, join)                             \
	static void name(const struct sampler *s, int64_t c)                       \
	{                                                                          \
		for (; c + 4 <= s->channels; c += 4)                               \
			for (int p = 0; p < s->n_pixels; p++)                      \
				name##_unit(s, p, c, 4, s->x_stride, s->y_stride); \
		for (; c + 3 <= s->channels; c += 3)                               \
			for (int p = 0; p < s->n_pixels; p++)                      \
				name##_unit(s, p, c, 3, s->x_stride, s->y_stride); \
		for (; c < s->channels; c++)                                       \
			for (int p = 0; p < s->n_pixels; p++)                      \
				name##_unit(s, p, c, 1, 0, 0);                     \
	}

#define PLUS(a, b) ((a) + (b))

typedef VECTOR_OF(float) floats;

SAMPLE_PLANES(sum_f32, float, f32, PLUS)
SAMPLE_PLANES(max_f32, float, f32, max)
SAMPLE_PLANES(sum_f64, double, f64, PLUS)
SAMPLE_PLANES(max_f64, double, f64, max)
SAMPLE(sum_vectors, float, floats, f32, PLUS)
SAMPLE(max_vectors, float, floats, f32, vf_max)

static always_inline void sample_vectors(const struct sampler *s, int p, int64_t c, int count)
{
	if (s->takes_max)
		max_vectors(s, p, c, count, LANES, LANES);
	else
		sum_vectors(s, p, c, count, LANES, LANES);
}

/* Returns the number of channels that it has done. */
static int64_t sample_channels_last(const struct sampler *s)
{
	int64_t whole = rounddown(s->channels, LANES);

	if (s->x_stride != 1 || s->y_stride != 1)
		return 0;
	for (int p = 0; p < s->n_pixels; p++) {
		int64_t c = 0;

		for (; c + 4 * LANES <= whole; c += 4 * LANES)
			sample_vectors(s, p, c, 4);
		for (; c < whole; c += LANES)
			sample_vectors(s, p, c, 1);
	}
	return whole;
}

void sampler_flush(struct sampler *s)
{
	s->pixel[s->n_pixels].first_tap = s->n_taps;
	if (s->dtype == SLUICE_F32)
		(s->takes_max ? max_f32 : sum_f32)(s, sample_channels_last(s));
	else
		(s->takes_max ? max_f64 : sum_f64)(s, 0);
	s->n_pixels = s->n_taps = 0;
}
