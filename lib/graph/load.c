// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Reading constants, as operators, so that it is planned, sliced and threaded like other work. */
#include "graph/ir.h"
#include "kernels/family.h"
#include "kernels/indices.h"

/* Shorter reads are mostly the cost of the system call. */
#define SHORTEST_READ (4 * KiB)

static const struct constant *constant_of(const struct sluice_node *node)
{
	return *(const struct constant *const *)node->params;
}

static void load_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			struct sluice_region *in, struct sluice_region *out)
{
	const struct sluice_shape *shape = &node->out->shape;
	int64_t run = SHORTEST_READ / sluice_dtype_size(node->out->dtype);

	cuts->work = 2;
	cuts->least = 16 * run;
	/* In another order than the file's, a box takes a read for each of the file's rows. */
	if (!sluice_view_is_dense(node->out))
		cuts->least = shape_span(shape, 0, shape->rank - 1) * run / 4;
}

static int load_run(const struct sluice_op_task *task)
{
	const struct sluice_view *whole = &constant_of(task->node)->view, *box = task->out;
	struct constant_reader reader = constant_open(constant_of(task->node));
	int size = sluice_dtype_size(box->dtype), axis = max(box->shape.rank - 1, 0);
	int64_t run, first = 0;

	/* From this axis on, the box is one piece of the file. */
	while (axis && box->shape.dim[axis] == whole->shape.dim[axis])
		axis--;
	run = shape_span(&box->shape, axis, box->shape.rank) * size;
	for (int a = 0; a < box->shape.rank; a++)
		first += task->origin[a] * whole->stride[a];
	for (int64_t i = 0, runs = shape_span(&box->shape, 0, axis); i < runs; i++) {
		int64_t at = first, rest = i;

		for (int a = axis - 1; a >= 0; rest /= box->shape.dim[a--])
			at += rest % box->shape.dim[a] * whole->stride[a];
		constant_read(&reader, (char *)box->data + i * run, at * size, run);
	}
	return constant_close(&reader);
}

static const struct sluice_op load_op = {
	.domain = OWN_DOMAIN,
	.name = "Load",
	.params_size = sizeof(struct constant *),
	.region = load_region,
	.run = load_run,
};

struct value *ir_constant(struct ir *ir, const struct constant *constant)
{
	struct node *node = ir_node(ir, &load_op, &(struct call){ .n_outputs = 1 });
	struct value *value;

	if (!node)
		return &ir->failed;
	*(const struct constant **)node->n.params = constant;
	value = node->out[0];
	node->n.out[0] = value->view = constant->view;
	value->bytes = sluice_view_bytes(&value->view);
	value->origin = FROM_CONSTANTS;
	value->foldable = foldable_leaf(&value->view, false);
	ir_append(ir, node);
	return value;
}

const struct constant *value_constant(const struct value *value)
{
	const struct node *node = value->producer;

	return node && node->n.op == &load_op ? constant_of(&node->n) : NULL;
}

static void load_rows_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			     struct sluice_region *in, struct sluice_region *out)
{
	memset(in, 0, sizeof(*in));
	for (int a = 0; a < node->in->shape.rank; a++)
		in->reach[a] = sluice_follow(a);
	cuts->whole_axes = ~0U << node->in->shape.rank;
	cuts->work = 4;
}

static int load_rows_run(const struct sluice_op_task *task)
{
	const struct sluice_view *table = &constant_of(task->node)->view;
	struct constant_reader reader = constant_open(constant_of(task->node));
	int64_t rows = table->shape.dim[0], count = sluice_shape_count(&task->in->shape);
	int64_t bytes = table->stride[0] * sluice_dtype_size(table->dtype);

	for (int64_t i = 0; i < count && !reader.err; i++) {
		int64_t row = sluice_view_int(task->in, i);

		reader.err = check_index(row, rows);
		if (!reader.err)
			constant_read(&reader, (char *)task->out->data + i * bytes,
				      (row < 0 ? row + rows : row) * bytes, bytes);
	}
	return constant_close(&reader);
}

static const struct sluice_op load_rows_op = {
	.domain = OWN_DOMAIN,
	.name = "LoadRows",
	.params_size = sizeof(struct constant *),
	.region = load_rows_region,
	.run = load_rows_run,
};

struct node *ir_load_rows(struct ir *ir, const struct node *gather)
{
	struct node *node = ir_node(ir, &load_rows_op, &(struct call){ 0, gather->in + 1, 1, 1 });

	if (!node)
		return NULL;
	*(const struct constant **)node->n.params = value_constant(gather->in[0]);
	node->name = gather->name;
	node->n.out[0] = gather->n.out[0];
	node->out[0] = gather->out[0];
	return node;
}
