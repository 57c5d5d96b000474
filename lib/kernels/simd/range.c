// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Range. A real element is computed from its index, so no error builds up. */
#include "kernels/simd/simd.h"

struct range {
	/* f16 and bf16 are computed in f64, whatever this says. */
	int64_t stash_type;
	double start, delta;
	uint64_t integer_start, integer_delta;
};

static const struct sluice_param range_params[] = {
	SLUICE_PARAM_INT(struct range, stash_type, SLUICE_F32),
	{},
};

static double count_integers(int64_t start, int64_t limit, int64_t delta)
{
	uint64_t distance = delta > 0 ? (uint64_t)limit - start : (uint64_t)start - limit;
	uint64_t step = delta > 0 ? (uint64_t)delta : -(uint64_t)delta;
	uint64_t count = DIV_ROUND_UP(distance, step);

	return (delta > 0 ? limit > start : limit < start) ? (double)count : 0;
}

static int range_infer(struct sluice_node *node)
{
	const struct sluice_view *in = node->in;
	struct range *range = node->params;
	int err = check_scalar(node, 0, "start");
	double count;

	err = err ?: check_scalar(node, 1, "limit");
	err = err ?: check_scalar(node, 2, "delta");
	if (err)
		return err;
	range->start = sluice_view_real(&in[0], 0);
	range->delta = sluice_view_real(&in[2], 0);
	if (range->delta == 0)
		return sluice_fail(-EINVAL, "delta is 0");
	if (sluice_dtype_kind(in->dtype) == 'f') {
		count = ceil((sluice_view_real(&in[1], 0) - range->start) / range->delta);
	} else {
		range->integer_start = sluice_view_int(&in[0], 0);
		range->integer_delta = sluice_view_int(&in[2], 0);
		count = count_integers(sluice_view_int(&in[0], 0), sluice_view_int(&in[1], 0),
				       sluice_view_int(&in[2], 0));
	}
	if (!(count <= SLUICE_MAX_ELEMENTS))
		return sluice_fail(-EOVERFLOW, "the range has %g elements; the most is 2^48",
				   count);
	node->out->shape = (struct sluice_shape){ 1, { (int64_t)max(count, 0) } };
	return 0;
}

/* Every instruction set converts an int in vectors, but not an int64_t. */
#define CHUNK (1 << 20)

#define FILL_REALS(name, type)                                                           \
	static void name(void *out, const struct range *range, int64_t first, int count) \
	{                                                                                \
		const double start = range->start, delta = range->delta;                 \
                                                                                         \
		for (int i = 0; i < count; i++)                                          \
			((type *)out)[i] = (type)(start + ((double)first + i) * delta);  \
	}
FILL_REALS(fill_f32, float)
FILL_REALS(fill_f64, double)

#define FILL_INTEGERS(name, type)                                                        \
	static void name(void *out, const struct range *range, int64_t first, int count) \
	{                                                                                \
		type next = range->integer_start + first * range->integer_delta;         \
		const type delta = range->integer_delta;                                 \
                                                                                         \
		for (int i = 0; i < count; i++, next += delta)                           \
			((type *)out)[i] = next;                                         \
	}
FILL_INTEGERS(fill_i16, uint16_t)
FILL_INTEGERS(fill_i32, uint32_t)
FILL_INTEGERS(fill_i64, uint64_t)

static int range_run(const struct sluice_op_task *task)
{
	static typeof(fill_f32) *const fills[SLUICE_DTYPE_END] = {
		[SLUICE_F32] = fill_f32, [SLUICE_F64] = fill_f64, [SLUICE_I16] = fill_i16,
		[SLUICE_I32] = fill_i32, [SLUICE_I64] = fill_i64,
	};
	const struct sluice_view *out = task->out;

	for (int64_t i = 0; i < out->shape.dim[0]; i += CHUNK)
		fills[out->dtype]((char *)out->data + i * sluice_dtype_size(out->dtype),
				  task->node->params, task->origin[0] + i,
				  (int)min(out->shape.dim[0] - i, CHUNK));
	return 0;
}

static const struct sluice_op ops[] = { {
	.name = "Range",
	.flags = SLUICE_OP_WIDEN,
	.min_inputs = 3,
	.max_inputs = 3,
	.types = SLUICE_FLOAT_TYPES | (SLUICE_SIGNED_TYPES & ~SLUICE_TYPE(I8)),
	.same_type_inputs = ALL_INPUTS,
	.value_inputs = ALL_INPUTS,
	PARAMS(range_params, struct range),
	.infer = range_infer,
	.region = sluice_region_elementwise,
	.run = range_run,
} };

FAMILY(ops);
