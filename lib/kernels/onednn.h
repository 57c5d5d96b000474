/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * All that Sluice asks of oneDNN. Each call works on the calling thread alone, in f32.
 * Its own Relu and Clip are not used: they turn a NaN into the bound.
 */
#ifndef KERNELS_ONEDNN_H
#define KERNELS_ONEDNN_H

#include "kernels/window.h"

/* Channels last, with no gaps. It is a cache key, so it has no padding between members. */
struct convolution {
	int64_t batch, groups, in_channels, out_channels;
	struct window_axis axis[WINDOW_MAX_RANK];
	/* Without it, axis[0] is trivial. */
	int32_t has_depth;
	int32_t has_bias;
};

/* The packed weights' size and identity. They do not depend on sizes of the input or output. */
int onednn_weight_format(const struct convolution *conv, uint64_t *bytes, uint64_t *format);

/* @stride is by output channel, input channel, and each axis; all are positive. */
int onednn_pack(const struct convolution *conv, const float *weights,
		const int64_t stride[2 + WINDOW_MAX_RANK], void *packed);

/* @is_fast is false if oneDNN would fall back to its reference code. This generates no code. */
int onednn_query(const struct convolution *conv, uint64_t *scratch_bytes, bool *is_fast);

int onednn_convolve(const struct convolution *conv, const float *in, const void *packed,
		    const float *bias, float *out, void *scratch);

/* One of the two strides is 1, and the other spans the matrix. */
struct matrix {
	float *data;
	int64_t row_stride, column_stride;
};

static inline struct matrix matrix_from(struct matrix matrix, int64_t row, int64_t column)
{
	matrix.data += row * matrix.row_stride + column * matrix.column_stride;
	return matrix;
}

/* @c, by rows, becomes @a (@m by @k) times @b (@k by @n); or if it @adds, gains that. */
int onednn_multiply(struct matrix c, struct matrix a, struct matrix b, int64_t m, int64_t n,
		    int64_t k, bool adds);

#endif
