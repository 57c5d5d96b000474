// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Between reals and small integers. Scales and zero points are f32, and broadcast. */
#include "kernels/simd/lanes.h"
#include "kernels/simd/map.h"
#include "kernels/simd/quantize.h"

#define QUANTIZE(dtype, type, low, high) \
	MAP3(quantize_##dtype, type, float, float, float, quantized(a / b, c, low, high))
QUANTIZE(U8, uint8_t, 0, UINT8_MAX)
QUANTIZE(I8, int8_t, INT8_MIN, INT8_MAX)
QUANTIZE(U16, uint16_t, 0, UINT16_MAX)
QUANTIZE(I16, int16_t, INT16_MIN, INT16_MAX)

#define DEQUANTIZE(dtype, type) \
	MAP3(dequantize_##dtype, float, type, float, float, ((float)a - c) * b)
DEQUANTIZE(U8, uint8_t)
DEQUANTIZE(I8, int8_t)
DEQUANTIZE(U16, uint16_t)
DEQUANTIZE(I16, int16_t)
DEQUANTIZE(I32, int32_t)

#define SMALL_KERNELS(name) \
	KERNEL(name, U8, , ) KERNEL(name, I8, , ) KERNEL(name, U16, , ) KERNEL(name, I16, , )

static map_kernel *const quantizers[SLUICE_DTYPE_END] = { SMALL_KERNELS(quantize) };
static map_kernel *const dequantizers[SLUICE_DTYPE_END] = { [SLUICE_I32] = dequantize_I32,
							    SMALL_KERNELS(dequantize) };

struct quantize {
	int64_t to;
};

static const struct sluice_param quantize_params[] = {
	SLUICE_PARAM_INT(struct quantize, to, SLUICE_F32),
	{},
};

static map_kernel *kernel_for(int64_t from, int64_t to)
{
	if (from == SLUICE_F32 && to >= 0 && to < SLUICE_DTYPE_END)
		return quantizers[to];
	return to == SLUICE_F32 ? dequantizers[from] : NULL;
}

static int quantize_infer(struct sluice_node *node)
{
	const struct quantize *p = node->params;

	if (!kernel_for(node->in->dtype, p->to) || node->in[1].dtype != SLUICE_F32 ||
	    node->in[2].dtype != SLUICE_F32)
		return sluice_fail(-EOPNOTSUPP,
				   "converting %s to type %" PRId64 " is not supported",
				   sluice_dtype_name(node->in->dtype), p->to);
	node->out->dtype = p->to;
	return sluice_infer_broadcast(node);
}

static int quantize_run(const struct sluice_op_task *task)
{
	return map_task(task, kernel_for(task->in->dtype, task->out->dtype), 3);
}

/* QuantizeRange: the scale and the zero point, in f32, with which u8 covers the input and 0. */
static int range_infer(struct sluice_node *node)
{
	for (int i = 0; i < node->n_outputs; i++)
		node->out[i].shape.rank = 0;
	return 0;
}

static int range_layout(const struct sluice_node *node, struct sluice_layout *in,
			struct sluice_layout *out)
{
	if (node->in->shape.rank > 2 && node->in->stride[1] == 1)
		in->kind = SLUICE_LAYOUT_CHANNELS_LAST;
	return 0;
}

static int range_run(const struct sluice_op_task *task)
{
	int64_t n = sluice_shape_count(&task->in->shape), i = 0;
	const float *x = task->in->data;
	vf low[4] = {}, high[4] = {};
	float below = 0, above = 0, scale;

	for (; i + 4 * LANES <= n; i += 4 * LANES) {
		UNROLLED
		for (int k = 0; k < 4; k++) {
			low[k] = vf_min(vf_load(x + i + k * LANES), low[k]);
			high[k] = vf_max(vf_load(x + i + k * LANES), high[k]);
		}
	}
	for (; i < n; i++) {
		below = max(-x[i], below);
		above = max(x[i], above);
	}
	UNROLLED
	for (int k = 0; k < 4; k++) {
		below = vf_largest(vf_max(-low[k], vf_splat(below)));
		above = vf_largest(vf_max(high[k], vf_splat(above)));
	}
	scale = above + below == 0 ? 1 : (above + below) / UINT8_MAX;
	*(float *)task->out[0].data = scale;
	if (task->node->n_outputs > 1)
		*(float *)task->out[1].data = (float)quantized(below / scale, 0, 0, UINT8_MAX);
	return 0;
}

#define CONVERSION(name_)                                                                          \
	.domain = OWN_DOMAIN, .name = name_, .flags = MAP_FLAGS, .min_inputs = 3, .max_inputs = 3, \
	PARAMS(quantize_params, struct quantize), .infer = quantize_infer,                         \
	.region = sluice_region_elementwise, .tile = map_tile, .run = quantize_run

static const struct sluice_op ops[] = {
	{ CONVERSION("Quantize") },
	{ CONVERSION("Dequantize") },
	{
		.domain = OWN_DOMAIN,
		.name = "QuantizeRange",
		.min_inputs = 1,
		.max_inputs = 1,
		.max_outputs = 2,
		.types = SLUICE_TYPE(F32),
		.infer = range_infer,
		.layout = range_layout,
		.run = range_run,
	},
};

FAMILY(ops);
