// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Several steps on elements that stay in registers, so that memory is read and written once. */
#include "kernels/arithmetic.h"
#include "kernels/simd/elementwise.h"
#include "kernels/simd/lanes.h"

#define BUNDLE_VECTORS (BUNDLE / LANES)

/* Enough that choosing a step costs less than taking it. */
#define MOST_VECTORS 8

_Static_assert(ARITHMETIC_MAX_INPUTS <= MAP_MAX_INPUTS, "map_task() feeds every input");

static const struct sluice_param arithmetic_params[] = {
	SLUICE_PARAM_LIST(struct arithmetic, codes, INTS),
	SLUICE_PARAM_LIST(struct arithmetic, inputs, INTS),
	SLUICE_PARAM_LIST(struct arithmetic, numbers, FLOATS),
	{},
};

static int arithmetic_infer(struct sluice_node *node)
{
	const struct arithmetic *a = node->params;
	bool is_valid = a->inputs.count == a->codes.count && a->numbers.count == a->codes.count;

	for (size_t s = 0; is_valid && s < a->codes.count; s++)
		is_valid = (uint64_t)a->codes.ints[s] < ARITHMETIC_CODES &&
			   a->inputs.ints[s] >= ARITHMETIC_NUMBER &&
			   a->inputs.ints[s] < node->n_inputs;
	for (int i = 0; i < node->n_inputs; i++)
		is_valid &= sluice_node_has(node, i);
	if (!is_valid)
		return sluice_fail(-EINVAL, "each step needs a code, an input and a number");
	return sluice_infer_broadcast(node);
}

/* Bundles @step bytes apart from @data; or if it @is_number, that. */
struct operand {
	const char *data;
	int64_t step;
	float number;
	bool is_number;
};

static always_inline vf operand_at(struct operand b, int v)
{
	if (b.is_number)
		return vf_splat(b.number);
	return vf_load(b.data + v / BUNDLE_VECTORS * b.step + v % BUNDLE_VECTORS * sizeof(vf));
}

static always_inline struct operand input_at(const struct map_inputs *in, int64_t i, int64_t bundle)
{
	return (struct operand){ in->data[i] + bundle * in->step[i], in->step[i] };
}

#define FOR_EACH_VECTOR(v, count) UNROLLED for (int v = 0; v < (count); v++)

static always_inline void take_step(vf *x, int count, int64_t code, struct operand b)
{
	switch (code) {
	case STEP_ADD:
		FOR_EACH_VECTOR(v, count)
			x[v] += operand_at(b, v);
		return;
	case STEP_SUBTRACT:
		FOR_EACH_VECTOR(v, count)
			x[v] -= operand_at(b, v);
		return;
	case STEP_SUBTRACT_FROM:
		FOR_EACH_VECTOR(v, count)
			x[v] = operand_at(b, v) - x[v];
		return;
	case STEP_MULTIPLY:
		FOR_EACH_VECTOR(v, count)
			x[v] *= operand_at(b, v);
		return;
	case STEP_DIVIDE:
		FOR_EACH_VECTOR(v, count)
			x[v] /= operand_at(b, v);
		return;
	case STEP_DIVIDE_INTO:
		FOR_EACH_VECTOR(v, count)
			x[v] = operand_at(b, v) / x[v];
		return;
	case STEP_AT_LEAST:
		FOR_EACH_VECTOR(v, count)
			x[v] = vf_max(operand_at(b, v), x[v]);
		return;
	case STEP_AT_MOST:
		FOR_EACH_VECTOR(v, count)
			x[v] = vf_min(operand_at(b, v), x[v]);
		return;
	case STEP_ABS:
		FOR_EACH_VECTOR(v, count)
			x[v] = vf_abs(x[v]);
		return;
	case STEP_NEGATE:
		FOR_EACH_VECTOR(v, count)
			x[v] = -x[v];
		return;
	default:
		__builtin_unreachable();
	}
}

/* @count vectors, from the start of @bundle. */
static always_inline void take_steps(float *out, const struct map_inputs *in, int64_t bundle,
				     int count)
{
	const struct arithmetic *a = in->params;
	const int64_t *codes = a->codes.ints, *inputs = a->inputs.ints;
	vf x[MOST_VECTORS];

	FOR_EACH_VECTOR(v, count)
		x[v] = operand_at(input_at(in, 0, bundle), v);
	for (size_t s = 0, steps = a->codes.count; s < steps; s++) {
		if (inputs[s] == ARITHMETIC_NUMBER)
			take_step(x, count, codes[s],
				  (struct operand){ .number = a->numbers.floats[s],
						    .is_number = true });
		else
			take_step(x, count, codes[s], input_at(in, inputs[s], bundle));
	}
	FOR_EACH_VECTOR(v, count)
		vf_store(out + bundle * BUNDLE + v * LANES, x[v]);
}

static void arithmetic_kernel(void *out, const struct map_inputs *in, int64_t bundles)
{
	const int64_t at_once = MOST_VECTORS / BUNDLE_VECTORS;
	int64_t bundle = 0;

	for (; bundle + at_once <= bundles; bundle += at_once)
		take_steps(out, in, bundle, MOST_VECTORS);
	for (; at_once > 1 && bundle < bundles; bundle++)
		take_steps(out, in, bundle, BUNDLE_VECTORS);
}

static void arithmetic_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			      struct sluice_region *in, struct sluice_region *out)
{
	cuts->work = 1 + ((const struct arithmetic *)node->params)->codes.count / 2;
}

static int arithmetic_run(const struct sluice_op_task *task)
{
	return map_task(task, arithmetic_kernel, task->node->n_inputs);
}

static const struct sluice_op ops[] = { {
	.domain = OWN_DOMAIN,
	.name = "Arithmetic",
	.flags = MAP_FLAGS,
	.min_inputs = 1,
	.max_inputs = ARITHMETIC_MAX_INPUTS,
	.types = SLUICE_TYPE(F32),
	.same_type_inputs = ALL_INPUTS,
	.in_place_inputs = ALL_INPUTS,
	PARAMS(arithmetic_params, struct arithmetic),
	.infer = arithmetic_infer,
	.region = arithmetic_region,
	.tile = map_tile,
	.run = arithmetic_run,
} };

FAMILY(ops);
