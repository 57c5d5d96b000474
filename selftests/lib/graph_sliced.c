// SPDX-License-Identifier: GPL-2.0-only
/* Seeded random graphs give the same results sliced as whole. A tiny cache makes many slices. */
#include "graph.h"

#define NODES 10

struct tensor {
	char name[16];
	struct sluice_shape shape;
};

struct maker {
	struct sluice_graph *graph;
	unsigned short seed[3];
	struct tensor tensor[NODES + 1];
	int count, names;
};

static int64_t below(struct maker *m, int64_t limit)
{
	return nrand48(m->seed) % limit;
}

/* Valid for the next few calls. */
static const char *fresh(struct maker *m)
{
	static char names[8][16];
	char *name = names[m->names % 8];

	sprintf(name, "c%d", m->names++);
	return name;
}

static const char *weights(struct maker *m, const struct sluice_shape *shape, float scale)
{
	const char *name = fresh(m);

	add_noise(m->graph, name, shape, scale, m->seed);
	return name;
}

static const char *ints(struct maker *m, const int64_t *values, int count)
{
	const char *name = fresh(m);

	add_ints(m->graph, name, values, count);
	return name;
}

/* An earlier tensor with @x's shape, but perhaps on @axis; at worst, @x itself. */
static const struct tensor *partner(struct maker *m, const struct tensor *x, int axis)
{
	for (int tries = 0; tries < 8; tries++) {
		const struct tensor *other = &m->tensor[below(m, m->count)];
		struct sluice_shape shape = other->shape;

		if (axis >= 0)
			shape.dim[axis] = x->shape.dim[axis];
		if (other != x && sluice_shape_equal(&shape, &x->shape))
			return other;
	}
	return x;
}

static void convolve(struct maker *m, const struct tensor *x, struct tensor *y)
{
	int64_t k = 1 + 2 * below(m, 3), stride = below(m, 4) ? 1 : 2, channels = x->shape.dim[1];
	int64_t groups = below(m, 3) ? 1 : channels, each = channels / groups;

	if (groups == 1 && below(m, 2))
		y->shape.dim[1] = 4 + below(m, 20);
	for (int a = 2; a < 4; a++)
		y->shape.dim[a] = DIV_ROUND_UP(x->shape.dim[a], stride);
	NODE(m->graph, y->name, "Conv",
	     ATTRS(SLUICE_INTS("pads", k / 2, k / 2, k / 2, k / 2), SLUICE_INTS("group", groups),
		   SLUICE_INTS("strides", stride, stride)),
	     x->name,
	     weights(m, SLUICE_SHAPE(y->shape.dim[1], each, k, k), 1.5f / k / sqrtf(each)));
}

static void pool(struct maker *m, const struct tensor *x, struct tensor *y)
{
	NODE(m->graph, y->name, "MaxPool",
	     ATTRS(SLUICE_INTS("kernel_shape", 3, 3), SLUICE_INTS("pads", 1, 1, 1, 1)), x->name);
}

static void map_one(struct maker *m, const struct tensor *x, struct tensor *y)
{
	static const char *const ops[] = { "Relu", "Tanh", "Identity", "Softmax" };

	NODE(m->graph, y->name, ops[below(m, ARRAY_SIZE(ops))], NO_ATTRS, x->name);
}

static void map_two(struct maker *m, const struct tensor *x, struct tensor *y)
{
	const char *other = below(m, 3) ? partner(m, x, -1)->name :
					  weights(m, SLUICE_SHAPE(x->shape.dim[1], 1, 1), 1);

	NODE(m->graph, y->name, below(m, 3) ? "Add" : "Mul", NO_ATTRS, x->name, other);
}

static void concatenate(struct maker *m, const struct tensor *x, struct tensor *y)
{
	int axis = below(m, 2) ? 1 : (int)below(m, 4);
	const struct tensor *other = partner(m, x, axis);

	y->shape.dim[axis] += other->shape.dim[axis];
	NODE(m->graph, y->name, "Concat", ATTRS(SLUICE_INTS("axis", axis)), other->name, x->name);
}

static void transpose(struct maker *m, const struct tensor *x, struct tensor *y)
{
	int64_t perm[4] = { 0, 1, 2, 3 }, a = 1 + below(m, 2);

	swap(perm[a], perm[3]);
	swap(y->shape.dim[a], y->shape.dim[3]);
	NODE(m->graph, y->name, "Transpose",
	     ATTRS(SLUICE_INTS("perm", perm[0], perm[1], perm[2], perm[3])), x->name);
}

/* The later half of an axis, or the earlier half backwards. */
static void cut(struct maker *m, const struct tensor *x, struct tensor *y)
{
	int64_t axis = below(m, 4), step = below(m, 2) ? 1 : -1, start = x->shape.dim[axis] / 2;

	y->shape.dim[axis] = step > 0 ? x->shape.dim[axis] - start : start + 1;
	NODE(m->graph, y->name, "Slice", NO_ATTRS, x->name, ints(m, &start, 1),
	     ints(m, &(int64_t){ step * 9999 }, 1), ints(m, &axis, 1), ints(m, &step, 1));
}

static void reshape(struct maker *m, const struct tensor *x, struct tensor *y)
{
	swap(y->shape.dim[2], y->shape.dim[3]);
	NODE(m->graph, y->name, "Reshape", NO_ATTRS, x->name, ints(m, y->shape.dim, 4));
}

static void multiply(struct maker *m, const struct tensor *x, struct tensor *y)
{
	int64_t k = x->shape.dim[3];

	y->shape.dim[3] = 8 + below(m, 30);
	NODE(m->graph, y->name, "MatMul", NO_ATTRS, x->name,
	     weights(m, SLUICE_SHAPE(k, y->shape.dim[3]), 1.5f / sqrtf(k)));
}

static int make_graph(struct maker *m)
{
	static void (*const kinds[])(struct maker *, const struct tensor *, struct tensor *) = {
		convolve, convolve,    convolve,  pool, map_one, map_one,  map_two,
		map_two,  concatenate, transpose, cut,	reshape, multiply,
	};

	m->tensor[0] = (struct tensor){ "x", *SLUICE_SHAPE(1 + below(m, 3), 3 + below(m, 14),
							   20 + below(m, 30), 9 + below(m, 20)) };
	sluice_graph_create("random", &m->graph);
	add_input(m->graph, "x", SLUICE_F32);
	for (m->count = 1; m->count <= NODES; m->count++) {
		const struct tensor *x =
			&m->tensor[below(m, 5) ? m->count - 1 : below(m, m->count)];
		struct tensor *y = &m->tensor[m->count];

		sprintf(y->name, "t%d", m->count);
		y->shape = x->shape;
		kinds[below(m, ARRAY_SIZE(kinds))](m, x, y);
	}
	add_output(m->graph, m->tensor[NODES].name);
	add_output(m->graph, m->tensor[below(m, NODES + 1)].name);
	return sluice_graph_finish(m->graph);
}

TEST(sliced_agrees_with_whole)
{
	const struct sluice_options *options[] = {
		TEST_OPTIONS(.threads = 1, .slice_bytes = SLUICE_NO_SLICING),
		TEST_OPTIONS(.threads = 2, .slice_bytes = 4 * KiB, .platform = &tiny_chip),
		TEST_OPTIONS(.threads = 1, .slice_bytes = 40 * KiB, .platform = &tiny_chip),
		TEST_OPTIONS(.threads = 2),
	};
	const char *usual = getenv("SLUICE_TEST_DEVICE") ? "4" : "150";
	int graphs = atoi(getenv("SLUICE_TEST_GRAPHS") ?: usual);
	struct bench bench[ARRAY_SIZE(options)];
	int windows = 0;

	for (size_t b = 0; b < ARRAY_SIZE(bench); b++)
		OK(bench_open(&bench[b], options[b]));
	for (int g = 0; g < graphs; g++) {
		struct maker m = { .seed = { 7, g } };
		struct sluice_view x, y[ARRAY_SIZE(bench)][2] = {};

		OK(make_graph(&m));
		x = noise(&m.tensor[0].shape, 1, m.seed);
		for (size_t b = 0; b < ARRAY_SIZE(bench); b++) {
			OK(sluice_session_run(bench[b].session, m.graph, &x, y[b], NULL));
			ASSERT_TRUE(are_close(&y[b][0], &y[0][0]) && are_close(&y[b][1], &y[0][1]))
			TH_LOG("graph %d, options %zu", g, b);
			sluice_session_forget(bench[b].session, m.graph);
		}
		for (size_t i = 0; i < 2 * ARRAY_SIZE(bench); i++)
			OK(sluice_free(sluice_runtime_allocator(bench[i / 2].runtime),
				       y[i / 2][i % 2].data, NULL));
		windows += count_windows(&bench[1], m.graph, &x);
		sluice_graph_destroy(m.graph);
		free(x.data);
	}
	EXPECT_GT(windows, graphs);
	for (size_t b = 0; b < ARRAY_SIZE(bench); b++)
		OK(bench_close(&bench[b]));
}

TEST_HARNESS_MAIN
