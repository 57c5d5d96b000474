// SPDX-License-Identifier: GPL-2.0-only
/* Sessions: shared weights, variables, limits, streaming and threads. */
#include <fcntl.h>
#include <pthread.h>

#include "graph.h"

#define WIDTH 640
#define LAYER_BYTES (WIDTH * WIDTH * sizeof(float))
#define LAYERS 6

FIXTURE(session)
{
	struct bench bench;
	unsigned short seed[3];
	char path[32];
};

FIXTURE_SETUP(session)
{
	struct sluice_view layer = noise(SLUICE_SHAPE(WIDTH + LAYERS, WIDTH), 0.07f, self->seed);
	int fd = mkstemp(strcpy(self->path, "/tmp/sluice-XXXXXX"));

	ASSERT_EQ(sluice_view_bytes(&layer), write(fd, layer.data, sluice_view_bytes(&layer)));
	close(fd);
	free(layer.data);
	OK(bench_open(&self->bench, TEST_OPTIONS(.threads = 2)));
}

FIXTURE_TEARDOWN(session)
{
	unlink(self->path);
	EXPECT_EQ(0, bench_close(&self->bench)) TH_LOG("%s", sluice_error());
}

/* Products by different ranges of the file; the first takes rows of its matrix, if @looks_up. */
static struct sluice_graph *layers(const char *path, int count, bool looks_up)
{
	struct sluice_graph *graph;
	char x[16] = "x", y[16], w[16];

	sluice_graph_create("layers", &graph);
	add_input(graph, x, looks_up ? SLUICE_I64 : SLUICE_F32);
	for (int i = 0; i < count; i++, strcpy(x, y)) {
		sprintf(y, "y%d", i);
		sprintf(w, "w%d", i);
		sluice_graph_add_file_constant(graph, w, SLUICE_F32, SLUICE_SHAPE(WIDTH, WIDTH),
					       path, i * WIDTH * sizeof(float));
		if (looks_up && !i)
			NODE(graph, y, "Gather", NO_ATTRS, w, x);
		else
			NODE(graph, y, "MatMul", NO_ATTRS, x, w);
	}
	add_output(graph, x);
	return sluice_graph_finish(graph) ? NULL : graph;
}

/* Adds its input to the variable "total", and gives the total as it was. */
static struct sluice_graph *accumulator(int64_t count)
{
	struct sluice_graph *graph;

	sluice_graph_create("accumulator", &graph);
	add_input(graph, "x", SLUICE_F32);
	sluice_graph_add_variable(graph, "total", SLUICE_F32, SLUICE_SHAPE(count));
	NODE(graph, "sum", "Add", NO_ATTRS, "total", "x");
	sluice_graph_add_update(graph, "total", "sum");
	add_output(graph, "total");
	return sluice_graph_finish(graph) ? NULL : graph;
}

TEST_F(session, graphs_share_weights)
{
	struct sluice_graph *two = layers(self->path, 2, false),
			    *three = layers(self->path, 3, false);
	struct sluice_view x = floats(NULL, SLUICE_SHAPE(3, WIDTH));
	struct sluice_session *session = self->bench.session;
	struct sluice_report *report;

	OK(sluice_session_prepare(session, two, &x, NULL));
	EXPECT_EQ(2 * LAYER_BYTES, live_bytes(&self->bench));
	OK(sluice_session_evaluate(session, three, &x, NULL, &report));
	EXPECT_EQ(3 * LAYER_BYTES, report->weight_bytes);
	EXPECT_EQ(2 * LAYER_BYTES, report->shared_bytes);
	EXPECT_EQ(report->limit_bytes - 3 * LAYER_BYTES, report->available_bytes);
	EXPECT_EQ(2 * LAYER_BYTES, live_bytes(&self->bench));
	sluice_report_destroy(report);

	for (x.shape.dim[0] = 1; x.shape.dim[0] < 400; x.shape.dim[0] *= 3)
		OK(sluice_session_prepare(session, three, &x, NULL));
	EXPECT_EQ(3 * LAYER_BYTES, live_bytes(&self->bench));
	sluice_session_forget(session, three);
	EXPECT_EQ(2 * LAYER_BYTES, live_bytes(&self->bench));
	sluice_graph_destroy(two);
	sluice_graph_destroy(three);
}

TEST_F(session, variables)
{
	struct sluice_graph *graph = accumulator(2), *other = accumulator(3);
	struct sluice_session *session = self->bench.session;
	float in[3] = { 1, 2 }, out[3] = { 9, 9 };
	struct sluice_view x = floats(in, SLUICE_SHAPE(2)), y = floats(out, SLUICE_SHAPE(3));

	REFUSED(-ENOENT, "no variable 'total'", sluice_session_read(session, "total", &y));
	OK(sluice_session_run(session, graph, &x, &y, NULL));
	EXPECT_TRUE(y.shape.dim[0] == 2 && out[0] == 0 && out[1] == 0);
	OK(sluice_session_run(session, graph, &x, &y, NULL));
	OK(sluice_session_read(session, "total", &y));
	EXPECT_TRUE(out[0] == 2 && out[1] == 4);
	OK(sluice_session_assign(session, "total", &x));
	OK(sluice_session_run(session, graph, &x, &y, NULL));
	EXPECT_TRUE(out[0] == 1 && out[1] == 2);

	x = floats(in, SLUICE_SHAPE(1, 2));
	y = floats(NULL, SLUICE_SHAPE(2));
	REFUSED(-EINVAL, "is f32 2, not f32 1x2", sluice_session_run(session, graph, &x, &y, NULL));
	x = floats(in, SLUICE_SHAPE(3));
	REFUSED(-EINVAL, "is f32 2, not f32 3", sluice_session_run(session, other, &x, &y, NULL));
	REFUSED(-EINVAL, "is f32 2, not f32 3", sluice_session_assign(session, "total", &x));
	y = floats(out, SLUICE_SHAPE(2));
	OK(sluice_session_read(session, "total", &y));
	EXPECT_TRUE(out[0] == 2 && out[1] == 4);
	sluice_graph_destroy(graph);
	sluice_graph_destroy(other);
}

TEST_F(session, available_memory)
{
	struct sluice_graph *graph = accumulator(25);
	struct sluice_session *session = self->bench.session;
	struct sluice_view x = floats(NULL, SLUICE_SHAPE(25)),
			   held = noise(SLUICE_SHAPE(9), 1, self->seed);
	struct sluice_platform padded;
	struct sluice_report *r[5];

	OK(sluice_platform_load("ascend910b", &padded));
	OK(sluice_session_assign(session, "held", &held));
	OK(sluice_session_evaluate(session, graph, &x, SLUICE_OPTIONS(.memory_limit = 8 * MiB),
				   &r[0]));
	EXPECT_EQ(8 * MiB - 64 - 128, r[0]->available_bytes);
	OK(sluice_session_evaluate(session, graph, &x,
				   SLUICE_OPTIONS(.memory_limit = 8 * MiB, .variable_reserve = MiB),
				   &r[1]));
	EXPECT_EQ(7 * MiB, r[1]->available_bytes);
	OK(sluice_session_evaluate(
		session, graph, &x,
		SLUICE_OPTIONS(.memory_limit = 8 * MiB, .variable_reserve = 9 * MiB), &r[2]));
	EXPECT_TRUE(!r[2]->available_bytes && r[2]->shortfall_bytes == MiB && !r[2]->fits);
	OK(sluice_evaluate(graph, &x, SLUICE_OPTIONS(.platform = &padded, .memory_limit = 60 * GiB),
			   &r[3]));
	EXPECT_EQ(60 * GiB - 128 - 32, r[3]->available_bytes);
	/* The options of one call do not stay. */
	OK(sluice_session_evaluate(session, graph, &x, NULL, &r[4]));
	EXPECT_TRUE(r[4]->limit_bytes > 8 * MiB &&
		    r[4]->available_bytes == r[4]->limit_bytes - 192);
	REFUSED(-ENOENT, "no variable", sluice_session_read(session, "total", &x));
	for (size_t i = 0; i < ARRAY_SIZE(r); i++)
		sluice_report_destroy(r[i]);
	sluice_graph_destroy(graph);
	free(held.data);
}

/* At each limit from the lowest, the results are the same and the peak is as evaluated. */
TEST_F(session, limits)
{
	struct sluice_graph *graph = layers(self->path, LAYERS, true);
	int64_t rows[] = { 3, -1, 0, 77, 3 };
	float whole[5 * WIDTH], out[5 * WIDTH];
	struct sluice_view x = sluice_view_of(rows, SLUICE_I64, SLUICE_SHAPE(5));
	struct sluice_view wanted = floats(whole, SLUICE_SHAPE(5, WIDTH));
	struct sluice_view y = floats(out, &wanted.shape);
	struct sluice_report *unlimited, *report;

	OK(sluice_session_run(self->bench.session, graph, &x, &wanted, NULL));
	OK(sluice_evaluate(graph, &x, TEST_OPTIONS(.threads = 2), &unlimited));
	EXPECT_LT(unlimited->minimum_bytes, unlimited->weight_bytes / 2);
	for (uint64_t limit = unlimited->minimum_bytes - 2 * MiB; limit <= unlimited->device_bytes;
	     limit += 2 * MiB) {
		const struct sluice_options *options =
			TEST_OPTIONS(.threads = 2, .memory_limit = limit + 1);
		struct bench bench;

		OK(bench_open(&bench, options));
		OK(sluice_evaluate(graph, &x, options, &report));
		EXPECT_EQ(limit >= unlimited->minimum_bytes, report->fits);
		EXPECT_EQ(limit < unlimited->device_bytes, report->streamed_bytes != 0);
		if (report->fits) {
			OK(sluice_session_run(bench.session, graph, &x, &y, NULL));
			EXPECT_TRUE(are_close(&y, &wanted));
			/* On the driver, streamed matrices come by SDMA. */
			if (report->streams_by_sdma && limit == unlimited->minimum_bytes)
				EXPECT_GE(sdma_bytes(&bench), (LAYERS - 1) * LAYER_BYTES);
		} else {
			REFUSED(-ENOMEM, "lowest limit",
				sluice_session_run(bench.session, graph, &x, &y, NULL));
		}
		EXPECT_EQ(report->fits ? report->device_bytes : 0, usage_of(&bench).peak_bytes);
		sluice_report_destroy(report);
		OK(bench_close(&bench));
	}
	sluice_report_destroy(unlimited);
	sluice_graph_destroy(graph);
}

TEST_F(session, a_streamed_file_may_vanish)
{
	struct sluice_graph *graph = layers(self->path, LAYERS, true);
	int64_t row = WIDTH;
	float out[WIDTH];
	struct sluice_view x = sluice_view_of(&row, SLUICE_I64, SLUICE_SHAPE(1));
	struct sluice_view y = floats(out, SLUICE_SHAPE(1, WIDTH));
	struct bench bench;

	OK(bench_open(&bench, TEST_OPTIONS(.memory_limit = 6 * MiB)));
	REFUSED(-ERANGE, "index 640 is out of range",
		sluice_session_run(bench.session, graph, &x, &y, NULL));
	row = 0;
	OK(sluice_session_run(bench.session, graph, &x, &y, NULL));
	ASSERT_EQ(0, truncate(self->path, 100000));
	REFUSED(-ESTALE, "truncated", sluice_session_run(bench.session, graph, &x, &y, NULL));
	REFUSED(-ESTALE, "truncated", sluice_session_run(self->bench.session, graph, &x, &y, NULL));
	EXPECT_EQ(0, live_bytes(&self->bench));
	OK(bench_close(&bench));
	sluice_graph_destroy(graph);
}

/* Each shape keeps other weights resident, so the session has to make room again and again. */
TEST_F(session, shapes_change_under_a_limit)
{
	struct sluice_graph *graph = layers(self->path, LAYERS, false);
	struct sluice_view x = noise(SLUICE_SHAPE(400, WIDTH), 1, self->seed);
	struct sluice_view wanted = noise(&x.shape, 0, self->seed),
			   y = noise(&x.shape, 0, self->seed);
	struct bench bench;

	OK(bench_open(&bench, TEST_OPTIONS(.memory_limit = 10 * MiB)));
	for (int i = 0; i < (getenv("SLUICE_TEST_DEVICE") ? 2 : 12); i++) {
		x.shape.dim[0] = wanted.shape.dim[0] = y.shape.dim[0] = 1 + i * 157 % 400;
		OK(sluice_session_run(self->bench.session, graph, &x, &wanted, NULL));
		OK(sluice_session_run(bench.session, graph, &x, &y, NULL));
		EXPECT_TRUE(are_close(&y, &wanted));
	}
	OK(bench_close(&bench));
	sluice_graph_destroy(graph);
	free(x.data);
	free(y.data);
	free(wanted.data);
}

TEST_F(session, a_new_variable_takes_room_from_plans)
{
	struct sluice_graph *graph = layers(self->path, 1, true);
	struct sluice_view big = noise(SLUICE_SHAPE(11 * MiB / 8), 0, self->seed), y = {};
	int64_t rows[500] = {};
	struct sluice_view x = sluice_view_of(rows, SLUICE_I64, SLUICE_SHAPE(ARRAY_SIZE(rows)));
	struct bench bench;

	OK(bench_open(&bench, TEST_OPTIONS(.memory_limit = 8 * MiB)));
	OK(sluice_session_prepare(bench.session, graph, &x, NULL));
	OK(sluice_session_assign(bench.session, "big", &big));
	EXPECT_EQ(LAYER_BYTES + sluice_view_bytes(&big), live_bytes(&bench));
	OK(sluice_session_run(bench.session, graph, &x, &y, NULL));
	sluice_free(sluice_runtime_allocator(bench.runtime), y.data, NULL);
	OK(bench_close(&bench));
	sluice_graph_destroy(graph);
	free(big.data);
}

struct worker {
	struct sluice_session *session;
	struct sluice_graph *graph, *counter;
	const struct sluice_view *x, *wanted;
	int64_t rows;
	bool is_right;
};

static void *work(void *arg)
{
	struct worker *w = arg;
	float out[4 * WIDTH], one = 1, count;

	w->is_right = true;
	for (int i = 0; i < 5; i++) {
		struct sluice_view x =
			floats(w->x->data, SLUICE_SHAPE(1 + (w->rows + i) % 4, WIDTH));
		struct sluice_view y = floats(out, &x.shape),
				   wanted = floats(w->wanted->data, &x.shape);
		struct sluice_view step = floats(&one, SLUICE_SHAPE(1)),
				   was = floats(&count, &step.shape);
		struct sluice_report *report = NULL;

		w->is_right &= !sluice_session_run(w->session, w->graph, &x, &y, NULL) &&
			       are_close(&y, &wanted) &&
			       !sluice_session_run(w->session, w->counter, &step, &was, NULL) &&
			       !sluice_evaluate(w->graph, &x, NULL, &report);
		sluice_report_destroy(report);
	}
	return NULL;
}

TEST_F(session, threads)
{
	struct sluice_graph *graph = layers(self->path, 2, false), *counter = accumulator(1);
	struct sluice_view x = noise(SLUICE_SHAPE(4, WIDTH), 1, self->seed);
	struct sluice_view wanted = noise(&x.shape, 0, self->seed),
			   total = floats(x.data, SLUICE_SHAPE(1));
	struct worker workers[4];
	pthread_t threads[4];

	OK(sluice_session_run(self->bench.session, graph, &x, &wanted, NULL));
	for (int t = 0; t < 4; t++) {
		workers[t] = (struct worker){ self->bench.session, graph, counter, &x, &wanted, t };
		ASSERT_EQ(0, pthread_create(&threads[t], NULL, work, &workers[t]));
	}
	for (int t = 0; t < 4; t++) {
		pthread_join(threads[t], NULL);
		EXPECT_TRUE(workers[t].is_right);
	}
	OK(sluice_session_read(self->bench.session, "total", &total));
	EXPECT_TRUE(*(float *)total.data == 20);
	sluice_graph_destroy(graph);
	sluice_graph_destroy(counter);
	free(x.data);
	free(wanted.data);
}

static bool after_a_while(void *calls)
{
	return ++*(int *)calls > 20;
}

TEST_F(session, an_endless_loop_can_be_interrupted)
{
	struct sluice_graph *graph, *body;
	float value = 1;
	int calls = 0;
	struct sluice_run_options options = { sizeof(options), after_a_while, .user = &calls };
	struct sluice_view x = floats(&value, SLUICE_SHAPE(1)), y = {};
	struct sluice_report *report;

	OK(sluice_graph_create("endless", &graph));
	add_input(graph, "x", SLUICE_F32);
	OK(sluice_graph_create_body(graph, &body));
	add_input(body, "turn", SLUICE_I64);
	add_input(body, "goes_on", SLUICE_BOOL);
	add_input(body, "list", SLUICE_F32);
	NODE(body, "longer", "Concat", ATTRS(SLUICE_INTS("axis", 0)), "list", "x");
	add_output(body, "goes_on");
	add_output(body, "longer");
	OK(sluice_graph_finish(body));
	NODE(graph, "y", "Loop", ATTRS({ "body", SLUICE_ATTR_GRAPH, 1, .graph = body }), "", "",
	     "x");
	add_output(graph, "y");
	OK(sluice_graph_finish(graph));

	REFUSED(-EINTR, "interrupted",
		sluice_session_run(self->bench.session, graph, &x, &y, &options));
	EXPECT_EQ(0, live_bytes(&self->bench));
	OK(sluice_evaluate(graph, &x, NULL, &report));
	EXPECT_EQ(SLUICE_NO_BOUND, report->certainty);
	EXPECT_STREQ("y", report->uncertain_at);
	sluice_report_destroy(report);
	sluice_graph_destroy(graph);
}

TEST_F(session, building_and_binding_are_checked)
{
	struct sluice_graph *graph = layers(self->path, 1, false), *bad;
	struct sluice_view x = noise(SLUICE_SHAPE(2, WIDTH), 1, self->seed);
	struct sluice_view y = floats(x.data, SLUICE_SHAPE(WIDTH));
	struct sluice_session *session = self->bench.session;

	REFUSED(-EINVAL, "the memory given for it is f32 640",
		sluice_session_run(session, graph, &x, &y, NULL));
	REFUSED(-EINVAL, "finished", NODE(graph, "z", "Relu", NO_ATTRS, "x"));
	x.shape.dim[1] = 7;
	REFUSED(-EINVAL, "input 'x' has gaps", sluice_session_run(session, graph, &x, &y, NULL));
	x.stride[0] = 7;
	REFUSED(-EINVAL, "MatMul 'y0': cannot multiply 2x7",
		sluice_session_run(session, graph, &x, &y, NULL));

	OK(sluice_graph_create("bad", &bad));
	add_input(bad, "x", SLUICE_F32);
	REFUSED(-EINVAL, "sluice_graph_finish()", sluice_session_run(session, bad, &x, &y, NULL));
	REFUSED(-ENOENT, "'w' is used before", NODE(bad, "y", "Relu", NO_ATTRS, "w"));
	REFUSED(-EEXIST, "'x' is defined twice", NODE(bad, "x", "Relu", NO_ATTRS, "x"));
	REFUSED(-ERANGE, "truncated",
		sluice_graph_add_file_constant(bad, "w", SLUICE_F32, SLUICE_SHAPE(2), self->path,
					       UINT64_MAX - 3));
	REFUSED(-ENOENT, "an earlier call failed", sluice_graph_finish(bad));
	sluice_graph_destroy(bad);
	sluice_graph_destroy(graph);
	free(x.data);
}

TEST_HARNESS_MAIN
