// SPDX-License-Identifier: GPL-2.0-only
/* Custom operators in eager calls: from plugins, and from the program with a tiling of their own. */
#include "eager.h"

static int load_example(const char *name)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/examples/%s", getenv("SLUICE_BUILD") ?: "build", name);
	return sluice_plugin_load(path);
}

TEST_F(eager, a_plugins_operator_takes_any_layout_and_type)
{
	struct sluice_tensor x = NEW(SLUICE_BF16, SLUICE_SHAPE(300, 200)), turned = {}, y = {};

	OK(load_example("plugin.so"));
	OK(load_example("plugin.so"));
	fill_random(&x, -9, 9, self->seed);
	CALL("Transpose", SLUICE_IN(&x), SLUICE_OUT(&turned));
	CALL("example.Scale", SLUICE_IN(&turned), SLUICE_OUT(&y),
	     SLUICE_ATTRS(SLUICE_FLOATS("factor", -4)));
	SYNC();
	for (int64_t i = 0; i < 60000; i++) {
		ASSERT_TRUE(element(&y, i) == -4 * element(&turned, i));
	}
	RELEASE(&x, &turned, &y);
}

TEST_F(eager, a_shape_may_depend_on_the_data)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(2, 2), -1, 2, -3, -4), negated = {}, y = {};
	pthread_t opener;
	sem_t gate;

	OK(load_example("plugin.so"));
	OK(gate_close(&gate, self->rig.stream));
	CALL("example.Scale", SLUICE_IN(&x), SLUICE_OUT(&negated),
	     SLUICE_ATTRS(SLUICE_FLOATS("factor", -1)));
	opener = gate_open_soon(&gate);
	CALL("example.Positives", SLUICE_IN(&negated), SLUICE_OUT(&y));
	pthread_join(opener, NULL);
	EXPECT_ELEMENTS(&y, 1, 3, 4);
	REFUSED(-EINVAL, "depends on data",
		TRY("example.Positives", SLUICE_IN(&x), SLUICE_OUT(&y)));
	RELEASE(&negated, &y);
}

TEST_F(eager, the_example_with_execute_works_on_every_platform)
{
	struct sluice_tensor x = NEW(SLUICE_F32, SLUICE_SHAPE(100001));

	OK(load_example("plugin_execute.so"));
	for (int64_t i = 0; i < 100001; i++)
		set_element(&x, i, i);
	for (size_t p = 0; p < ARRAY_SIZE(platforms); p++) {
		struct sluice_tensor y = {};
		struct rig rig = {};

		OK(rig_open(&rig, platforms[p], 3));
		OK(SLUICE_CALL(rig.eager, "example.Centre", SLUICE_IN(&x), SLUICE_OUT(&y)));
		OK(sluice_stream_sync(rig.stream));
		for (int64_t i = 0; i < 100001; i++) {
			ASSERT_TRUE(element(&y, i) == i - 50000);
		}
		RELEASE(&y);
		OK(rig_close(&rig));
	}
	RELEASE(&x);
}

TEST(what_is_no_plugin_is_refused)
{
	REFUSED(-ENOEXEC, "none.so", load_example("none.so"));
	REFUSED(-ENOEXEC, "lacks sluice_plugin_init", load_example("../libsluice-io.so.0"));
	/* A bare name is a file here, not one of the system's libraries. */
	REFUSED(-ENOEXEC, "./libm.so.6", sluice_plugin_load("libm.so.6"));
	OK(sluice_op_register(&(struct sluice_op){ sizeof(struct sluice_op), "example", "Scale",
						   .run = sluice_op_named("Relu", 20)->run }));
	REFUSED(-EEXIST, "plugin.so: operator Scale is already", load_example("plugin.so"));
}

/* test.Stamp writes, to each element, what its tiling and its attributes told the kernel. */

struct stamp {
	int64_t data_bytes, overrun;
	const char *word;
	struct sluice_attr list, tensor;
};

static const struct sluice_param stamp_params[] = {
	SLUICE_PARAM_INT(struct stamp, data_bytes, 8),
	SLUICE_PARAM_INT(struct stamp, overrun, 0),
	SLUICE_PARAM_STRING(struct stamp, word, ""),
	SLUICE_PARAM_LIST(struct stamp, list, INTS),
	SLUICE_PARAM_LIST(struct stamp, tensor, TENSOR),
	{},
};

static int prepares, tiles;

static int stamp_prepare(const struct sluice_platform *platform, struct sluice_tiling *tiling)
{
	prepares++;
	tiling->key = platform->cores;
	return 0;
}

static int stamp_tile(const struct sluice_node *node, const struct sluice_view *in,
		      const struct sluice_view *out, const struct sluice_platform *platform,
		      struct sluice_tiling *tiling)
{
	const uint64_t data[32] = { sluice_shape_count(&in->shape) };

	tiles++;
	return sluice_tiling_store(tiling, data, ((struct stamp *)node->params)->data_bytes);
}

static int stamp_run(const struct sluice_op_task *task)
{
	const struct stamp *stamp = task->node->params;

	*(float *)task->out->data = 1000 * task->tiling->key + task->tiling->data[0] +
				    strlen(stamp->word) +
				    (stamp->list.count ? *stamp->list.ints : 0);
	if (stamp->tensor.count)
		*(float *)task->out->data += sluice_view_real(stamp->tensor.tensor, 0);
	if (task->result)
		task->result->dim[0] += stamp->overrun;
	return 0;
}

static int register_stamp(uint32_t flags)
{
	return sluice_op_register(&(struct sluice_op){
		sizeof(struct sluice_op), "test", "Stamp", .flags = flags, .min_inputs = 1,
		.max_inputs = 1, .params = stamp_params, .params_size = sizeof(struct stamp),
		.prepare = stamp_prepare, .tile = stamp_tile, .run = stamp_run });
}

static void stamp_size(struct __test_metadata *_metadata, FIXTURE_DATA(eager) * self, int64_t n)
{
	static float in[1000], out[1000];
	struct sluice_tensor x = sluice_tensor_of(in, SLUICE_F32, SLUICE_SHAPE(n));
	struct sluice_tensor y = sluice_tensor_of(out, SLUICE_F32, SLUICE_SHAPE(n));

	CALL("test.Stamp", SLUICE_IN(&x), SLUICE_OUT(&y));
	ASSERT_EQ(3000 + n, (int)out[0]);
}

TEST_F(eager, tilings_are_cached_by_shape_within_a_bound)
{
	OK(register_stamp(0));
	/* One shape that keeps coming back stays, however many others pass. */
	for (int n = 1; n <= 1000; n++) {
		stamp_size(_metadata, self, n);
		stamp_size(_metadata, self, 1);
	}
	EXPECT_EQ(1000, tiles);
	for (int n = 1000; n; n--)
		stamp_size(_metadata, self, n);
	EXPECT_GE(tiles, 2000 - 256);
	EXPECT_LT(tiles, 2000 - 200);
	EXPECT_EQ(1, prepares);
}

TEST_F(eager, attributes_without_values_are_refused)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(2), 1, 2), y = {};
	struct sluice_view hollow = sluice_view_of(NULL, SLUICE_F32, SLUICE_SHAPE(2));

	REFUSED(-EINVAL, "attribute 'value': its tensor must",
		SLUICE_CALL(self->rig.eager, "Relu", SLUICE_IN(&x), SLUICE_OUT(&y),
			    SLUICE_ATTRS({ "value", SLUICE_ATTR_TENSOR, 1, .tensor = &hollow })));
	REFUSED(-EINVAL, "attribute 'mode': string 1 is NULL",
		SLUICE_CALL(self->rig.eager, "Relu", SLUICE_IN(&x), SLUICE_OUT(&y),
			    SLUICE_ATTRS(SLUICE_STRINGS("mode", "edge", NULL))));
}

TEST_F(eager, attributes_need_not_outlast_the_call)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(1), 0), y[4] = {};
	struct sluice_tensor value = FLOATS(SLUICE_SHAPE(1), 0);
	char word[] = "abc";
	int64_t number = 10;
	sem_t gate;

	OK(register_stamp(0));
	OK(gate_close(&gate, self->rig.stream));
	for (int i = 0; i < 4; i++) {
		CALL("test.Stamp", SLUICE_IN(&x), SLUICE_OUT(&y[i]),
		     SLUICE_ATTRS(SLUICE_STRINGS("word", word),
				  { "list", SLUICE_ATTR_INTS, 1, .ints = &number },
				  { "tensor", SLUICE_ATTR_TENSOR, 1, .tensor = &value.view }));
		word[1] = '\0';
		number += i == 1 ? 10 : 0;
		set_element(&value, 0, i == 2 ? 100 : 0);
	}
	gate_open(&gate);
	SYNC();
	EXPECT_ELEMENTS(&y[0], 3014);
	EXPECT_ELEMENTS(&y[1], 3012);
	EXPECT_ELEMENTS(&y[2], 3022);
	EXPECT_ELEMENTS(&y[3], 3122);
	RELEASE(&y[0], &y[1], &y[2], &y[3]);
}

TEST_F(eager, an_operator_keeps_within_its_limits)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(1), 0), y = {};

	OK(register_stamp(SLUICE_OP_BOUNDED));
	REFUSED(-E2BIG, "Stamp: its tiling data is 129 bytes",
		TRY("test.Stamp", SLUICE_IN(&x), SLUICE_OUT(&y),
		    SLUICE_ATTRS(SLUICE_INTS("data_bytes", 129))));
	REFUSED(-ERANGE, "Stamp: output 0 is 2, outside its bound of 1",
		TRY("test.Stamp", SLUICE_IN(&x), SLUICE_OUT(&y),
		    SLUICE_ATTRS(SLUICE_INTS("data_bytes", 128), SLUICE_INTS("overrun", 1))));
}

TEST_HARNESS_MAIN
