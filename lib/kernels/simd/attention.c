// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The parts of attention that other operators cannot say well: rotation, and the linear recurrence. */
#include "kernels/simd/lanes.h"
#include "tensor/loop.h"

/* Rotate: turns pairs from the start of each row. The rows of cosines and sines broadcast. */
struct rotate {
	int64_t interleaved;
};

static const struct sluice_param rotate_params[] = {
	SLUICE_PARAM_INT(struct rotate, interleaved, 0),
	{},
};

static int rotate_infer(struct sluice_node *node)
{
	const struct sluice_shape *x = &node->in[0].shape, *angles = &node->in[1].shape;
	bool suits = x->rank == 4 && angles->rank == 4 && 2 * angles->dim[3] <= x->dim[3];

	for (int a = 0; a < 3; a++)
		suits &= angles->dim[a] == 1 || angles->dim[a] == x->dim[a];
	if (!suits)
		return sluice_fail(-EINVAL, "cosines of %s do not suit heads of %s",
				   sluice_shape_text(angles).s, sluice_shape_text(x).s);
	return check_shape(&node->in[2], "sin_cache", angles);
}

static int rotate_layout(const struct sluice_node *node, struct sluice_layout *in,
			 struct sluice_layout *out)
{
	for (int i = 0; i < 3; i++) {
		if (node->in[i].stride[3] == 1)
			in[i].kind = SLUICE_LAYOUT_STRIDED;
	}
	return 0;
}

static void rotate_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			  struct sluice_region *in, struct sluice_region *out)
{
	cuts->whole_axes = BIT(3);
}

/* A pair's elements are @apart, and pairs @step. */
static always_inline void rotate_row(float *y, const float *x, const float *cosine,
				     const float *sine, int64_t pairs, int64_t step, int64_t apart)
{
#pragma omp simd
	for (int64_t i = 0; i < pairs; i++) {
		float a = x[i * step], b = x[i * step + apart];

		y[i * step] = cosine[i] * a - sine[i] * b;
		y[i * step + apart] = sine[i] * a + cosine[i] * b;
	}
}

static int rotate_run(const struct sluice_op_task *task)
{
	const struct rotate *p = task->node->params;
	struct sluice_view rows[] = { *task->out, task->in[0], task->in[1], task->in[2] };
	int64_t pairs = rows[2].shape.dim[3], rest = rows[0].shape.dim[3] - 2 * pairs;
	char *data[LOOP_MAX_VIEWS];
	struct loop loop;

	for (int v = 0; v < 4; v++)
		rows[v].shape.rank = 3;
	loop_init(&loop, rows, rows + 1, 3);
	for (int64_t i = 0, lines = loop_planes(&loop) * loop.size[1]; i < lines; i++) {
		loop_plane(&loop, i / loop.size[1], data);
		for (int64_t j = 0; j < loop.size[0]; j++) {
			float *at[4];

			for (int v = 0; v < 4; v++)
				at[v] = (float *)(data[v] + i % loop.size[1] * loop.step[1][v] +
						  j * loop.step[0][v]);
			if (p->interleaved)
				rotate_row(at[0], at[1], at[2], at[3], pairs, 2, 1);
			else
				rotate_row(at[0], at[1], at[2], at[3], pairs, 1, pairs);
			if (rest)
				memcpy(at[0] + 2 * pairs, at[1] + 2 * pairs, rest * sizeof(float));
		}
	}
	return 0;
}

/*
 * LinearSteps. Every operand starts with batch x state heads; then, for queries, keys, values,
 * the state, decay factors and update rates:
 *   time x group x keys, time x keys, time x values, keys x values, time x keys, time.
 * The outputs are time x group x values, the last state, and perhaps each state.
 */
enum {
	QUERY,
	KEY,
	VALUE,
	STATE,
	DECAY,
	RATE,
	LINEAR_INPUTS,
};

static int linear_infer(struct sluice_node *node)
{
	const int64_t *q = node->in[QUERY].shape.dim, values = node->in[VALUE].shape.dim[3];
	const struct {
		const char *name;
		struct sluice_shape shape;
	} inputs[] = {
		[QUERY] = { "query", { 5, { q[0], q[1], q[2], q[3], q[4] } } },
		[KEY] = { "key", { 4, { q[0], q[1], q[2], q[4] } } },
		[VALUE] = { "value", { 4, { q[0], q[1], q[2], values } } },
		[STATE] = { "past_state", { 4, { q[0], q[1], q[4], values } } },
		[DECAY] = { "decay", { 4, { q[0], q[1], q[2], q[4] } } },
		[RATE] = { "beta", { 3, { q[0], q[1], q[2] } } },
	};
	int err = node->n_outputs < 2 ? sluice_fail(-EINVAL, "it needs the state as an output") : 0;

	for (int i = 0; i < node->n_inputs && !err; i++) {
		if (sluice_node_has(node, i))
			err = check_shape(&node->in[i], inputs[i].name, &inputs[i].shape);
	}
	if (err)
		return err;
	node->out[0].shape.dim[4] = values;
	node->out[1].shape = inputs[STATE].shape;
	if (node->n_outputs > 2)
		node->out[2].shape = *SLUICE_SHAPE(q[0], q[1], q[2], q[4], values);
	return 0;
}

static void linear_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			  struct sluice_region *in, struct sluice_region *out)
{
	const struct sluice_region heads = { { sluice_follow(0), sluice_follow(1) } };

	for (int i = 0; i < node->n_inputs; i++)
		in[i] = heads;
	for (int i = 0; i < node->n_outputs; i++)
		out[i] = heads;
	cuts->whole_axes = ~0U << 2;
	cuts->work = node->in->shape.dim[4];
	cuts->least = 1;
}

/* One token of one head. */
struct token {
	const float *in[LINEAR_INPUTS];
	float *y, *state;
	int64_t group, keys, values;
};

/* @count vectors of the state's columns from @c, of which the last has @n. */
static always_inline void step_columns(const struct token *t, int64_t c, int count, int64_t n)
{
	const float *key = t->in[KEY], *decay = t->in[DECAY];
	float *state = t->state + c;
	vf change[4] = {}, read[4];

	for (int64_t i = 0; t->in[RATE] && i < t->keys; i++) {
		UNROLLED for (int v = 0; v < count; v++) change[v] -=
			key[i] * decay[i] * vf_gather(state + i * t->values + v * LANES, 1, n, 0);
	}
	UNROLLED for (int v = 0; v < count; v++)
		change[v] = (vf_gather(t->in[VALUE] + c + v * LANES, 1, n, 0) + change[v]) *
			    (t->in[RATE] ? *t->in[RATE] : 1);
	for (int64_t g = 0; g < t->group; g++) {
		memset(read, 0, sizeof(read));
		for (int64_t i = 0; i < t->keys; i++) {
			UNROLLED for (int v = 0; v < count; v++)
			{
				float *at = state + i * t->values + v * LANES;
				vf cell = vf_gather(at, 1, n, 0);

				if (!g) {
					cell = decay[i] * cell + key[i] * change[v];
					vf_scatter(at, 1, n, cell);
				}
				read[v] += t->in[QUERY][g * t->keys + i] * cell;
			}
		}
		UNROLLED for (int v = 0; v < count; v++)
			vf_scatter(t->y + g * t->values + c + v * LANES, 1, n, read[v]);
	}
}

static void step_token(const struct token *t)
{
	int64_t c = 0;

	for (; c + 4 * LANES <= t->values; c += 4 * LANES)
		step_columns(t, c, 4, LANES);
	for (; c < t->values; c += LANES)
		step_columns(t, c, 1, t->values - c);
}

static int linear_run(const struct sluice_op_task *task)
{
	const int64_t *q = task->in->shape.dim;
	struct token t = { .group = q[3], .keys = q[4], .values = task->out->shape.dim[4] };
	int64_t area = t.keys * t.values;

	if (area)
		memcpy(task->out[1].data, task->in[STATE].data, sluice_view_bytes(&task->out[1]));
	for (int64_t i = 0; i < q[0] * q[1] * q[2]; i++) {
		for (int k = 0; k < RATE; k++)
			t.in[k] = (const float *)task->in[k].data +
				  i * shape_span(&task->in[k].shape, 3, task->in[k].shape.rank);
		if (sluice_node_has(task->node, RATE))
			t.in[RATE] = (const float *)task->in[RATE].data + i;
		t.y = (float *)task->out[0].data + i * t.group * t.values;
		t.state = (float *)task->out[1].data + i / q[2] * area;
		step_token(&t);
		if (task->node->n_outputs > 2 && area)
			memcpy((float *)task->out[2].data + i * area, t.state,
			       area * sizeof(float));
	}
	return 0;
}

static const struct sluice_op ops[] = {
	{
		.domain = OWN_DOMAIN,
		.name = "Rotate",
		.flags = SLUICE_OP_WIDEN,
		.min_inputs = 3,
		.max_inputs = 3,
		.types = SLUICE_NARROW_FLOAT_TYPES,
		.same_type_inputs = ALL_INPUTS,
		PARAMS(rotate_params, struct rotate),
		.infer = rotate_infer,
		.layout = rotate_layout,
		.region = rotate_region,
		.run = rotate_run,
	},
	{
		.domain = OWN_DOMAIN,
		.name = "LinearSteps",
		.min_inputs = RATE,
		.max_inputs = LINEAR_INPUTS,
		.max_outputs = 3,
		.types = SLUICE_TYPE(F32),
		.same_type_inputs = ALL_INPUTS,
		.infer = linear_infer,
		.region = linear_region,
		.run = linear_run,
	},
};

FAMILY(ops);
