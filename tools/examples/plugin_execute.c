// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* example.Centre, y = x - mean(x): an operator that makes two launches, with a workspace between. */
#include <sluice/context.h>

struct centre {
	struct sluice_split split;
	const float *x;
	float *y;
	double *sums;
};

static int centre_tile(const struct sluice_node *node, const struct sluice_view *in,
		       const struct sluice_view *out, const struct sluice_platform *platform,
		       struct sluice_tiling *tiling)
{
	int err = sluice_split_broadcast(platform, in, 1, out, &tiling->split);

	tiling->block_dim = tiling->split.blocks;
	tiling->tile_bytes = tiling->split.tile * sizeof(float);
	tiling->workspace_bytes[0] = tiling->block_dim * sizeof(double);
	tiling->argument_bytes = sizeof(struct centre);
	return err;
}

static int add_up(const void *arguments, uint32_t block)
{
	const struct centre *c = arguments;
	int64_t end = sluice_split_begin(&c->split, block + 1);
	double sum = 0;

	for (int64_t i = sluice_split_begin(&c->split, block); i < end; i++)
		sum += c->x[i];
	c->sums[block] = sum;
	return 0;
}

static int subtract(const void *arguments, uint32_t block)
{
	const struct centre *c = arguments;
	int64_t end = sluice_split_begin(&c->split, block + 1);
	double mean = 0;

	for (uint32_t b = 0; b < c->split.blocks; b++)
		mean += c->sums[b] / (double)c->split.count;
	for (int64_t i = sluice_split_begin(&c->split, block); i < end; i++)
		c->y[i] = c->x[i] - (float)mean;
	return 0;
}

static int centre_execute(struct sluice_op_context *context)
{
	const struct sluice_tiling *tiling = sluice_op_tiling(context);
	const void *arguments;
	struct sluice_view y;
	struct centre c;
	void *sums;
	int err = sluice_op_output(context, 0, NULL, &y);

	err = err ?: sluice_op_workspace(context, tiling->workspace_bytes[0], &sums);
	if (err)
		return err;
	c = (struct centre){ tiling->split, sluice_op_input(context, 0)->data, y.data, sums };
	err = sluice_op_arguments(context, &c, sizeof(c), &arguments);
	err = err ?: sluice_op_launch(context, add_up, arguments, tiling->block_dim);
	return err ?: sluice_op_launch(context, subtract, arguments, tiling->block_dim);
}

int sluice_plugin_init(void)
{
	return sluice_op_register(&(struct sluice_op){
		.size = sizeof(struct sluice_op),
		.domain = "example",
		.name = "Centre",
		.min_inputs = 1,
		.max_inputs = 1,
		.types = SLUICE_TYPE(F32),
		.tile = centre_tile,
		.execute = centre_execute,
	});
}
