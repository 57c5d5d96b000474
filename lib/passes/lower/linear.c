// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Gemm and GroupedMatMul, by MatMul. Later rewrites fold their scales and shifts into it. */
#include "passes/terms.h"

struct gemm {
	float alpha, beta;
	int64_t transA, transB, broadcast;
};

static const struct sluice_param gemm_params[] = {
	SLUICE_PARAM_FLOAT(struct gemm, alpha, 1),   SLUICE_PARAM_FLOAT(struct gemm, beta, 1),
	SLUICE_PARAM_INT(struct gemm, transA, 0),    SLUICE_PARAM_INT(struct gemm, transB, 0),
	SLUICE_PARAM_INT(struct gemm, broadcast, 0), {},
};

static struct value *scaled(struct ir *ir, struct value *x, float factor)
{
	enum sluice_dtype dtype = x->view.dtype;
	enum sluice_dtype real = sluice_dtype_kind(dtype) == 'f' ? dtype : SLUICE_F64;

	if (factor == 1)
		return x;
	return emit_cast(ir, emit_by(ir, "Mul", emit_cast(ir, x, real), factor), dtype);
}

static int lower_gemm(struct lower *l)
{
	const struct gemm *gemm = l->node.params;
	struct value *a = l->in[0], *b = l->in[1], *c = l->in[2], *y;
	int rank = a->view.shape.rank;
	struct ir *ir = l->ir;

	if (!rank || b->view.shape.rank != 2 || (rank != 2 && l->node.opset < 29))
		return sluice_fail(-EINVAL, "it takes two matrices, not %s and %s",
				   sluice_shape_text(&a->view.shape).s,
				   sluice_shape_text(&b->view.shape).s);
	a = gemm->transA && rank > 1 ? emit_moved(ir, a, rank - 1, rank - 2) : a;
	b = gemm->transB ? emit(ir, "Transpose", b) : b;
	l->out[0] = y = scaled(ir, emit(ir, "MatMul", a, b), gemm->alpha);
	if (!c || gemm->beta == 0)
		return 0;
	l->out[0] = emit(ir, "Add", y, scaled(ir, c, gemm->beta));
	return ir->err ?: check_broadcasts(c, "C", &y->view.shape);
}

struct grouped_matmul {
	int64_t transB;
};

static const struct sluice_param grouped_params[] = {
	SLUICE_PARAM_INT(struct grouped_matmul, transB, 0),
	{},
};

static int lower_grouped_matmul(struct lower *l)
{
	const struct grouped_matmul *p = l->node.params;
	const struct sluice_shape *x = &l->in[0]->view.shape, *w = &l->in[1]->view.shape;
	struct ir *ir = l->ir;
	struct value *y;

	if (x->rank != 2 || w->rank != 3 || l->in[2]->view.shape.rank != 2 ||
	    l->in[2]->view.shape.dim[0] != x->dim[0])
		return sluice_fail(-EINVAL,
				   "it needs a matrix, a stack of them, and indices for each row");
	y = emit(ir, "Gather", l->in[1], l->in[2]);
	if (p->transB)
		y = emit(ir, "MatMul", y, RESHAPE(ir, l->in[0], x->dim[0], 1, x->dim[1], 1));
	else
		y = emit(ir, "MatMul", RESHAPE(ir, l->in[0], x->dim[0], 1, 1, x->dim[1]), y);
	y = emit(ir, "Squeeze", y, IR_INTS(ir, p->transB ? 3 : 2));
	l->out[0] = y;
	if (!l->in[3])
		return 0;
	l->out[0] = emit(ir, "Add", y, emit(ir, "Gather", l->in[3], l->in[2]));
	return check_shape(&l->in[3]->view, "bias",
			   SLUICE_SHAPE(w->dim[0], w->dim[p->transB ? 1 : 2]));
}

static const struct lowering lowerings[] = {
	{ { TAKES("Gemm", 2, 3, 0), .same_type_inputs = ALL_INPUTS,
	    PARAMS(gemm_params, struct gemm) },
	  lower_gemm },
	{ { TAKES("GroupedMatMul", 3, 4, SLUICE_FLOAT_TYPES),
	    PARAMS(grouped_params, struct grouped_matmul) },
	  lower_grouped_matmul },
};

LOWERINGS(lowerings);
