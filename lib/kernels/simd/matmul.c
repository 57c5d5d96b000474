// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* MatMul of two tensors that both vary. Graphs turn a product with a constant into Dense. */
#include "kernels/onednn.h"
#include "kernels/simd/gemm.h"

/* The axes that are not batch axes: a vector has one, a matrix two. */
static int matrix_axes(const struct sluice_view *view)
{
	return min(view->shape.rank, 2);
}

static int matmul_infer(struct sluice_node *node)
{
	const struct sluice_shape *a = &node->in[0].shape, *b = &node->in[1].shape;
	struct sluice_shape *out = &node->out->shape, b_batch = *b;

	out->rank -= matrix_axes(&node->in[0]);
	b_batch.rank -= matrix_axes(&node->in[1]);
	if (!a->rank || !b->rank || a->dim[a->rank - 1] != b->dim[b_batch.rank] ||
	    sluice_shape_broadcast(out, &b_batch))
		return sluice_fail(-EINVAL, "cannot multiply %s by %s", sluice_shape_text(a).s,
				   sluice_shape_text(b).s);
	if (a->rank > 1)
		out->dim[out->rank++] = a->dim[a->rank - 2];
	if (b->rank > 1)
		out->dim[out->rank++] = b->dim[b->rank - 1];
	return 0;
}

/* Whether BLAS can read the matrices in @view where they lie, by rows or by columns. */
static bool is_blas_matrix(const struct sluice_view *view)
{
	const int64_t *dim = &view->shape.dim[view->shape.rank - 1];
	const int64_t *stride = &view->stride[view->shape.rank - 1];

	return view->shape.rank > 1 && dim[0] > 1 && dim[-1] > 1 &&
	       ((stride[0] == 1 && stride[-1] >= dim[0]) ||
		(stride[-1] == 1 && stride[0] >= dim[-1]));
}

static int matmul_layout(const struct sluice_node *node, struct sluice_layout *in,
			 struct sluice_layout *out)
{
	for (int i = 0; i < 2; i++) {
		if (is_blas_matrix(&node->in[i]))
			in[i].kind = SLUICE_LAYOUT_STRIDED;
	}
	return 0;
}

static int batch_rank(const struct sluice_node *node)
{
	return node->out->shape.rank - (node->in[0].shape.rank > 1) - (node->in[1].shape.rank > 1);
}

static void matmul_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			  struct sluice_region *in, struct sluice_region *out)
{
	const struct sluice_shape *a = &node->in[0].shape, *b = &node->in[1].shape;
	const struct sluice_shape *c = &node->out->shape;
	int batch = batch_rank(node);

	memset(in, 0, 2 * sizeof(*in));
	for (int i = 0; i < 2; i++) {
		const struct sluice_shape *shape = &node->in[i].shape;

		for (int from = shape->rank - 3, to = batch - 1; from >= 0; from--, to--) {
			if (shape->dim[from] == c->dim[to])
				in[i].reach[from] = sluice_follow(to);
		}
	}
	if (a->rank > 1)
		in[0].reach[a->rank - 2] = sluice_follow(batch);
	if (b->rank > 1)
		in[1].reach[b->rank - 1] = sluice_follow(c->rank - 1);
	/* With few rows, cores share out the right matrix instead of each reading it all. */
	if (!batch && c->rank == 2 && c->dim[0] <= 128 && c->dim[1] >= 4 * c->dim[0])
		cuts->whole_axes = BIT(0);
	cuts->products = a->dim[a->rank - 1];
	cuts->work = 1 + cuts->products / 4;
	/* Each box repacks the right matrix, which takes as long as several rows' products. */
	cuts->least = max(min(shape_span(c, batch, c->rank), 128 * b->dim[b->rank - 1]), 2048);
}

/* The matrix of @view for the output's batch number @index. A vector is a row of one. */
static struct strided_matrix matrix_at(const struct sluice_view *view,
				       const struct sluice_shape *out, int batch, int64_t index)
{
	int last = view->shape.rank - 1;
	struct strided_matrix matrix = { view->data, last ? view->stride[last - 1] : 1,
					 view->stride[last] };

	for (int from = last - 2, to = batch - 1; from >= 0; from--, to--) {
		if (view->shape.dim[from] > 1)
			matrix.data = (const char *)matrix.data +
				      index % out->dim[to] * view->stride[from] *
					      sluice_dtype_size(view->dtype);
		index /= out->dim[to];
	}
	return matrix;
}

/* oneDNN reads a right matrix of moderate size where it lies, and rows this far apart crowd the cache. */
static bool is_crowded(struct strided_matrix b, int64_t m)
{
	return m >= 8 && b.column_stride == 1 && !(b.row_stride * sizeof(float) % (2 * KiB));
}

/* So such a matrix is copied a block at a time, into rows that are an odd number of lines apart. */
#define BLOCK_DEPTH 256
#define BLOCK_COLUMNS 192
#define BLOCK_PITCH (BLOCK_COLUMNS + 16)

static int multiply_by_blocks(struct matrix c, struct matrix a, struct matrix b, int64_t m,
			      int64_t n, int64_t k, float *room)
{
	const struct matrix block = { room, BLOCK_PITCH, 1 };
	int err = 0;

	for (int64_t j = 0; j < n; j += BLOCK_COLUMNS) {
		for (int64_t i = 0; i < k && !err; i += BLOCK_DEPTH) {
			const int64_t columns = min(n - j, BLOCK_COLUMNS),
				      depth = min(k - i, BLOCK_DEPTH);

			for (int64_t r = 0; r < depth; r++)
				memcpy(room + r * BLOCK_PITCH, matrix_from(b, i + r, j).data,
				       columns * sizeof(float));
			err = onednn_multiply(matrix_from(c, 0, j), matrix_from(a, 0, i), block, m,
					      columns, depth, i);
		}
	}
	return err;
}

static struct matrix floats_of(struct strided_matrix matrix)
{
	return (struct matrix){ (float *)matrix.data, matrix.row_stride, matrix.column_stride };
}

static int multiply(const struct sluice_op_task *task, void *c, struct strided_matrix a,
		    struct strided_matrix b, int64_t m, int64_t n, int64_t k)
{
	const struct matrix out = { c, n, 1 };

	if (task->in->dtype != SLUICE_F32) {
		gemm_wide(task->in->dtype, c, a, b, m, n, k);
		return 0;
	}
	if (task->tiling->scratch_bytes && is_crowded(b, m))
		return multiply_by_blocks(out, floats_of(a), floats_of(b), m, n, k, task->scratch);
	return onednn_multiply(out, floats_of(a), floats_of(b), m, n, k, false);
}

static int matmul_tile(const struct sluice_node *node, const struct sluice_view *in,
		       const struct sluice_view *out, const struct sluice_platform *platform,
		       struct sluice_tiling *tiling)
{
	const int batch = batch_rank(node);
	const int64_t k = in->shape.dim[in->shape.rank - 1];

	if (in->dtype == SLUICE_F32 && min(in[0].shape.rank, in[1].shape.rank) > 1 &&
	    is_crowded(matrix_at(&in[1], &out->shape, batch, 0), out->shape.dim[batch]))
		tiling->scratch_bytes = min(k, BLOCK_DEPTH) * sizeof(float[BLOCK_PITCH]);
	return 0;
}

static int matmul_run(const struct sluice_op_task *task)
{
	const struct sluice_view *a = &task->in[0], *b = &task->in[1];
	const struct sluice_shape *out = &task->out->shape;
	int batch = batch_rank(task->node), err = 0;
	int64_t m = a->shape.rank > 1 ? out->dim[batch] : 1, k = a->shape.dim[a->shape.rank - 1];
	int64_t n = b->shape.rank > 1 ? out->dim[out->rank - 1] : 1;
	char *c = task->out->data;

	if (!k)
		memset(c, 0, sluice_view_bytes(task->out));
	for (int64_t i = 0, count = shape_span(out, 0, batch); k && i < count && !err; i++)
		err = multiply(task, c + i * m * n * sluice_dtype_size(a->dtype),
			       matrix_at(a, out, batch, i), matrix_at(b, out, batch, i), m, n, k);
	return err;
}

static const struct sluice_op ops[] = { {
	.name = "MatMul",
	.flags = SLUICE_OP_WIDEN,
	.min_inputs = 2,
	.max_inputs = 2,
	.types = SLUICE_FLOAT_TYPES | SLUICE_TYPE(I32) | SLUICE_TYPE(U32) | SLUICE_TYPE(I64) |
		 SLUICE_TYPE(U64),
	.same_type_inputs = ALL_INPUTS,
	.infer = matmul_infer,
	.layout = matmul_layout,
	.region = matmul_region,
	.tile = matmul_tile,
	.run = matmul_run,
} };

FAMILY(ops);
