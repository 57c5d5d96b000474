// SPDX-License-Identifier: GPL-2.0-only
/* The context of execute, in eager calls and under a plan. It links the library's objects. */
#include "eager.h"
#include "launch/context.h"

/* test.Probe's execute is whatever the test puts here. */
static int (*behaviour)(struct sluice_op_context *context);

static int probe_execute(struct sluice_op_context *context)
{
	return behaviour(context);
}

#define REGISTER(...)                                                                         \
	OK(sluice_op_register(&(struct sluice_op){ sizeof(struct sluice_op), "test", "Probe", \
						   .min_inputs = 1, .execute = probe_execute, \
						   __VA_ARGS__ }))

#define PROBE(fn, ...) (behaviour = (fn), TRY("test.Probe", __VA_ARGS__))

static _Alignas(512) char planned_memory[3 * 512];

/* Runs the operator on @x as a plan would, with room for two workspaces and for arguments. */
static int run_planned(struct rig *rig, int (*fn)(struct sluice_op_context *context),
		       struct sluice_tensor *x, struct execution_output *out)
{
	const struct sluice_tiling tiling = { .workspace_bytes = { 100, 512 },
					      .argument_bytes = 64 };
	struct sluice_view inferred = x->view;
	struct sluice_node node = {
		sluice_op_named("test.Probe", 1), 1, 1, 1, &x->view, &inferred
	};

	if (context_planned_bytes(&tiling) != sizeof(planned_memory))
		return sluice_fail(-EDOM, "the planned size is wrong");
	behaviour = fn;
	return context_execute(&(struct execution){ rig->runtime, NULL, &node, &tiling, &x->view,
						    out, true, planned_memory });
}

#define PLANNED(fn, x, out) run_planned(&self->rig, fn, x, out)

struct accumulate {
	float *to;
	const float *from;
};

static int accumulate(const void *arguments, uint32_t block)
{
	const struct accumulate *a = arguments;

	a->to[block] = (a->from ? a->to[block] + a->from[block] : 0);
	return a->to[block] < 0 ? sluice_fail(-EDOM, "element %u is negative", block) : 0;
}

/* The arguments are gone when this returns. A NULL @from clears. */
static int launch_accumulate(struct sluice_op_context *context, void *to, const void *from)
{
	int64_t count = sluice_shape_count(&sluice_op_input(context, 0)->shape);
	struct accumulate a = { to, from };
	const void *copy;
	int err = sluice_op_arguments(context, &a, sizeof(a), &copy);

	explicit_bzero(&a, sizeof(a));
	return err ?: sluice_op_launch(context, accumulate, copy, count);
}

/* The sum of the inputs that are present, each by way of a workspace of its own. */
static int sum_inputs(struct sluice_op_context *context)
{
	struct sluice_view y;
	int err = sluice_op_output(context, 0, NULL, &y);

	err = err ?: launch_accumulate(context, y.data, NULL);
	for (int i = 0; i <= sluice_op_node(context)->n_inputs && !err; i++) {
		const struct sluice_view *x = sluice_op_input(context, i);
		void *space;

		if (!x)
			continue;
		err = sluice_op_workspace(context, sluice_view_bytes(x), &space);
		if (!err && (uintptr_t)space % 512)
			return sluice_fail(-EFAULT, "a workspace is not aligned");
		err = err ?: launch_accumulate(context, space, NULL);
		err = err ?: launch_accumulate(context, space, x->data);
		err = err ?: launch_accumulate(context, y.data, space);
	}
	return err;
}

TEST_F(eager, work_is_queued_with_its_workspaces_and_arguments)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(2, 2), 1, 2, 3, 4), turned = {}, y = {};
	sem_t gate;

	REGISTER(.max_inputs = SLUICE_VARIADIC);
	CALL("Transpose", SLUICE_IN(&x), SLUICE_OUT(&turned));
	OK(gate_close(&gate, self->rig.stream));
	OK(PROBE(sum_inputs, SLUICE_IN(&x, &x, &x, &x, &x, &x, &turned), SLUICE_OUT(&y)));
	EXPECT_EQ(0, (uintptr_t)y.view.data % 512);
	EXPECT_GT(stats_of(self->rig.allocator).pending_bytes, 0);
	gate_open(&gate);
	SYNC();
	EXPECT_ELEMENTS(&y, 7, 15, 20, 28);
	OK(sluice_allocator_trim(self->rig.allocator, 0));
	EXPECT_EQ(0, stats_of(self->rig.allocator).pending_bytes);
	EXPECT_EQ(1, stats_of(self->rig.allocator).live_spans);
	RELEASE(&y);
}

TEST_F(eager, optional_inputs_and_a_given_output)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(2), 1, 2), y = FLOATS(SLUICE_SHAPE(2), 9, 9);

	REGISTER(.max_inputs = 4);
	OK(PROBE(sum_inputs, SLUICE_IN(&x, NULL, &x, NULL), SLUICE_OUT(&y)));
	SYNC();
	EXPECT_ELEMENTS(&y, 2, 4);

	set_element(&x, 1, -1);
	OK(PROBE(sum_inputs, SLUICE_IN(&x), SLUICE_OUT(&y)));
	REFUSED(-EDOM, "Probe: element 1 is negative", sluice_stream_sync(self->rig.stream));
}

static int double_in_place(struct sluice_op_context *context)
{
	struct sluice_view y;
	int err = sluice_op_output_refer(context, 0, 0, &y);

	return err ?: launch_accumulate(context, y.data, y.data);
}

static int refer_to_second(struct sluice_op_context *context)
{
	return sluice_op_output_refer(context, 0, 1, &(struct sluice_view){});
}

static int make_output(struct sluice_op_context *context)
{
	return sluice_op_output(context, 0, NULL, &(struct sluice_view){});
}

TEST_F(eager, an_output_refers_to_the_input_that_is_declared)
{
	struct sluice_tensor x = NEW(SLUICE_F32, SLUICE_SHAPE(1)), y = {};
	struct sluice_tensor other = FLOATS(SLUICE_SHAPE(1), 0);
	struct execution_output out = { other.view.data, 4 };

	REGISTER(.max_inputs = 2, .in_place_inputs = BIT(0));
	REFUSED(-EPERM, "Probe: output 0 and input 1 are not declared in place",
		PROBE(refer_to_second, SLUICE_IN(&x, &other), SLUICE_OUT(&y)));
	REFUSED(-EPERM, "cannot be allocated", PROBE(make_output, SLUICE_IN(&x), SLUICE_OUT(&y)));

	set_element(&x, 0, 3);
	OK(PROBE(double_in_place, SLUICE_IN(&x), SLUICE_OUT(&y)));
	EXPECT_EQ(x.view.data, y.view.data);
	RELEASE(&x);
	SYNC();
	EXPECT_EQ(1, stats_of(self->rig.allocator).live_spans);
	EXPECT_ELEMENTS(&y, 6);

	/* A plan that needs the input afterwards gives the output another address. */
	OK(PLANNED(double_in_place, &y, &out));
	EXPECT_ELEMENTS(&other, 12);
	EXPECT_ELEMENTS(&y, 6);
	OK(PLANNED(double_in_place, &other, &out));
	EXPECT_ELEMENTS(&other, 24);
	RELEASE(&y);
}

static int make_nothing(struct sluice_op_context *context)
{
	return 0;
}

static int make_twice(struct sluice_op_context *context)
{
	return make_output(context) ?: make_output(context);
}

/* The output's length is the input's first element. */
static int make_by_data(struct sluice_op_context *context)
{
	const float *x = sluice_op_input(context, 0)->data;

	return sluice_op_wait(context) ?:
		       sluice_op_output(context, 0, SLUICE_SHAPE(*x), &(struct sluice_view){});
}

TEST_F(eager, misuse_of_outputs_is_refused)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(2), 1, 2), y = {};

	REGISTER(.max_inputs = 1);
	REFUSED(-EPERM, "not declared in place",
		PROBE(double_in_place, SLUICE_IN(&x), SLUICE_OUT(&y)));
	REFUSED(-EINVAL, "Probe: did not make output 0",
		PROBE(make_nothing, SLUICE_IN(&x), SLUICE_OUT(&y)));
	REFUSED(-EEXIST, "output 0 twice", PROBE(make_twice, SLUICE_IN(&x), SLUICE_OUT(&y)));
	REFUSED(-EINVAL, "as 1, but infer said 2",
		PROBE(make_by_data, SLUICE_IN(&x), SLUICE_OUT(&y)));
	REFUSED(-ENOSPC, "Probe: output 0 needs 8 bytes, but was given 7",
		PLANNED(make_output, &x, (&(struct execution_output){ (float[2]){}, 7 })));
}

TEST_F(eager, execute_may_read_the_data_for_a_shape)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(3), 1, 0, 0), y = {};
	struct execution_output out = { (float[3]){}, 12 };
	pthread_t opener;
	sem_t gate;

	REGISTER(.max_inputs = 1, .flags = SLUICE_OP_BOUNDED);
	OK(gate_close(&gate, self->rig.stream));
	CALL("Add", SLUICE_IN(&x, &x), SLUICE_OUT(&x));
	opener = gate_open_soon(&gate);
	OK(PROBE(make_by_data, SLUICE_IN(&x), SLUICE_OUT(&y)));
	pthread_join(opener, NULL);
	EXPECT_EQ(8, y.storage->bytes);
	RELEASE(&y);

	OK(PLANNED(make_by_data, &x, &out));
	EXPECT_EQ(out.data, out.tensor.view.data);
	EXPECT_EQ(2, out.tensor.view.shape.dim[0]);
	set_element(&x, 0, 4);
	REFUSED(-ERANGE, "outside its bound", PLANNED(make_by_data, &x, &out));
}

static uint64_t asked[3];
static void *given[3];

static int ask(struct sluice_op_context *context)
{
	int err = sluice_op_workspace(context, asked[0], &given[0]);
	const char arguments[65] = { 42 };

	err = err ?: sluice_op_workspace(context, asked[1], &given[1]);
	err = err ?: sluice_op_arguments(context, arguments, asked[2], (const void **)&given[2]);
	return err ?: make_output(context);
}

#define ASK(...) \
	(memcpy(asked, (uint64_t[3]){ __VA_ARGS__ }, sizeof(asked)), PLANNED(ask, &x, &out))

TEST_F(eager, a_plan_gives_only_what_was_declared)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(1), 1);
	struct execution_output out = { (float[1]){}, 4 };

	REGISTER(.max_inputs = 1);
	OK(ASK(512, 100, 64));
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(planned_memory + 512 * i, given[i]);
	}
	EXPECT_EQ(42, planned_memory[1024]);
	EXPECT_EQ(0, stats_of(self->rig.allocator).allocations);
	REFUSED(-ENOSPC, "Probe: asks for 101 bytes of workspace", ASK(512, 101));
	REFUSED(-ENOSPC, "Probe: asks for 1 bytes of workspace", ASK(513, 1));
	REFUSED(-ENOSPC, "bytes of workspace", ASK(UINT64_MAX));
	REFUSED(-ENOSPC, "Probe: asks for 65 bytes of arguments", ASK(0, 0, 65));
}

static int set_slowly(void *y, int status)
{
	usleep(10000);
	*(float *)y = 5;
	return 0;
}

static int use_the_stream(struct sluice_op_context *context)
{
	struct sluice_view y;
	int err = sluice_op_output(context, 0, NULL, &y);

	err = err ?: sluice_stream_launch(sluice_op_stream(context), set_slowly, y.data);
	return err ?: launch_accumulate(context, y.data, y.data);
}

TEST_F(eager, there_is_always_a_stream)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(1), 1), y = FLOATS(SLUICE_SHAPE(1), 0);

	REGISTER(.max_inputs = 1);
	OK(PLANNED(use_the_stream, &x, (&(struct execution_output){ y.view.data, 4 })));
	EXPECT_ELEMENTS(&y, 10);
}

TEST_HARNESS_MAIN
