// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Conversion between types. f16 and bf16 convert only to and from f32; the executor does the rest. */
#include "kernels/simd/copy.h"
#include "kernels/simd/map.h"
#include "tensor/half.h"

/* The preprocessor cannot nest EACH_NUMBER() in itself. */
/* clang-format off */
#define EACH_TARGET(X, from, from_type) \
	X(from, from_type, F32, float) X(from, from_type, F64, double) \
	X(from, from_type, I8, int8_t) X(from, from_type, U8, uint8_t) \
	X(from, from_type, I16, int16_t) X(from, from_type, U16, uint16_t) \
	X(from, from_type, I32, int32_t) X(from, from_type, U32, uint32_t) \
	X(from, from_type, I64, int64_t) X(from, from_type, U64, uint64_t)
/* clang-format on */

#define IS_REAL(type) ((type)0.5 != 0)
#define IS_U64(type) (sizeof(type) == 8 && (type)-1 > 0)

/* C leaves a real that is out of an integer's range undefined. Here it is as x86 has it. */
#define IS_WITHIN(a, limit) \
	(sizeof(a) == 4 ? fabsf((float)(a)) < (limit) : fabs((double)(a)) < (limit))
#define TRUNCATE(a, bits) \
	(IS_WITHIN(a, -(float)INT##bits##_MIN) ? (int##bits##_t)(a) : INT##bits##_MIN)
#define TO_INTEGER(type, a)                                                                \
	(sizeof(type) < 4 || (sizeof(type) == 4 && (type)-1 < 1) ? (type)TRUNCATE(a, 32) : \
	 IS_U64(type) && (a) >= 0x1p63f && (a) < 0x1p64f	 ? (type)(a) :             \
								   (type)TRUNCATE(a, 64))

#define CAST(from, from_type, to, to_type)           \
	MAP1(cast_##from##_##to, to_type, from_type, \
	     IS_REAL(from_type) && !IS_REAL(to_type) ? TO_INTEGER(to_type, a) : (to_type)a)
#define CASTS_FROM(unused, from, type, wide) \
	EACH_TARGET(CAST, from, type) MAP1(cast_##from##_BOOL, uint8_t, type, a != 0)
EACH_NUMBER(CASTS_FROM, )

#define CAST_ENTRY(from, from_type, to, to_type) [SLUICE_##to] = cast_##from##_##to,
#define CAST_ROW(unused, from, type, wide) \
	[SLUICE_##from] = { EACH_TARGET(CAST_ENTRY, from, type)[SLUICE_BOOL] = cast_##from##_BOOL },

static map_kernel *const casts[SLUICE_DTYPE_END][SLUICE_DTYPE_END] = { EACH_NUMBER(CAST_ROW, ) };

MAP1(widen_bf16, float, uint16_t, f32_from_bf16(a))
MAP1(narrow_bf16, uint16_t, float, f32_to_bf16(a))

#ifdef vf_load_f16
static void widen_f16(void *out, const struct map_inputs *in, int64_t bundles)
{
	const char *data = in->data[0];

	for (int64_t i = 0, step = in->step[0]; i < bundles; i++, data += step) {
		for (int j = 0; j < BUNDLE; j += LANES)
			vf_store((float *)out + i * BUNDLE + j, vf_load_f16(data + 2 * j));
	}
}

static void narrow_f16(void *out, const struct map_inputs *in, int64_t bundles)
{
	const char *data = in->data[0];

	for (int64_t i = 0, step = in->step[0]; i < bundles; i++, data += step) {
		for (int j = 0; j < BUNDLE; j += LANES)
			vf_store_f16((uint16_t *)out + i * BUNDLE + j, vf_load(data + 4 * j));
	}
}
#else
MAP1(widen_f16, float, uint16_t, f32_from_f16(a))
MAP1(narrow_f16, uint16_t, float, f32_to_f16(a))
#endif

map_kernel *cast_kernel(enum sluice_dtype to, enum sluice_dtype from)
{
	if (SLUICE_HALF_TYPES & BIT(from))
		return from == SLUICE_F16 ? widen_f16 : widen_bf16;
	if (SLUICE_HALF_TYPES & BIT(to))
		return to == SLUICE_F16 ? narrow_f16 : narrow_bf16;
	return casts[from == SLUICE_BOOL ? SLUICE_U8 : from][to];
}

void PER_ISA(view_convert)(const struct sluice_view *to, const struct sluice_view *from);
void PER_ISA(view_convert)(const struct sluice_view *to, const struct sluice_view *from)
{
	if (to->dtype == from->dtype)
		view_copy(to, from);
	else
		map_views(cast_kernel(to->dtype, from->dtype), NULL, to, from, 1, 0,
			  sluice_shape_count(&to->shape));
}

struct cast {
	/* The last two concern only 8-bit floats. */
	int64_t to, saturate;
	const char *round_mode;
};

static const struct sluice_param cast_params[] = {
	SLUICE_PARAM_INT(struct cast, to, SLUICE_NO_DTYPE),
	SLUICE_PARAM_INT(struct cast, saturate, 1),
	SLUICE_PARAM_STRING(struct cast, round_mode, "up"),
	{},
};

static int cast_infer(struct sluice_node *node)
{
	const struct cast *cast = node->params;

	node->out->dtype = clamp(cast->to, 0, INT16_MAX);
	return 0;
}

static int cast_layout(const struct sluice_node *node, struct sluice_layout *in,
		       struct sluice_layout *out)
{
	in->widen = node->out->dtype != SLUICE_F32;
	out->widen = node->in->dtype != SLUICE_F32;
	return 0;
}

static int cast_run(const struct sluice_op_task *task)
{
	return map_task(task, cast_kernel(task->out->dtype, task->in->dtype), 1);
}

static int bit_cast_infer(struct sluice_node *node)
{
	int size;

	cast_infer(node);
	size = sluice_dtype_size(node->out->dtype);
	if (size && size != sluice_dtype_size(node->in->dtype))
		return sluice_fail(-EINVAL, "%s and %s differ in width",
				   sluice_dtype_name(node->in->dtype),
				   sluice_dtype_name(node->out->dtype));
	return 0;
}

static int bit_cast_run(const struct sluice_op_task *task)
{
	view_copy(task->out, task->in);
	return 0;
}

static const struct sluice_op ops[] = {
	{
		.name = "BitCast",
		.flags = SLUICE_OP_STRIDED,
		.min_inputs = 1,
		.max_inputs = 1,
		PARAMS(cast_params, struct cast),
		.infer = bit_cast_infer,
		.region = sluice_region_elementwise,
		.run = bit_cast_run,
	},
	{
		.name = "Cast",
		.flags = MAP_FLAGS,
		.min_inputs = 1,
		.max_inputs = 1,
		.in_place_inputs = ALL_INPUTS,
		PARAMS(cast_params, struct cast),
		.infer = cast_infer,
		.layout = cast_layout,
		.region = sluice_region_elementwise,
		.tile = map_tile,
		.run = cast_run,
	},
};

FAMILY(ops);
