// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* AffineGrid, and the GridSample of integers. */
#include "passes/terms.h"

struct grid {
	const char *mode, *padding_mode;
	int64_t align_corners;
};

static const struct sluice_param grid_params[] = {
	SLUICE_PARAM_STRING(struct grid, mode, ""),
	SLUICE_PARAM_STRING(struct grid, padding_mode, ""),
	SLUICE_PARAM_INT(struct grid, align_corners, 0),
	{},
};

static int lower_grid_sample(struct lower *l)
{
	enum sluice_dtype dtype = l->in[0]->view.dtype;
	struct value *y;

	if (sluice_dtype_kind(dtype) == 'f')
		return lower_keep(l);
	y = emit_list(l->ir, "GridSample", l->call->attrs, l->call->n_attrs,
		      LIST_OF(struct value *, emit_real(l->ir, l->in[0]), l->in[1]));
	l->out[0] = emit_cast(l->ir, y, dtype);
	return 0;
}

/* The centres of @size pixels, between -1 and 1. */
static struct value *centres(struct ir *ir, enum sluice_dtype dtype, int64_t size,
			     bool align_corners)
{
	double step = 2 / (double)max(size - align_corners, 1);

	return emit_by(ir, "Add", emit_by(ir, "Mul", emit_iota(ir, dtype, size), step),
		       align_corners ? -1 : step / 2 - 1);
}

/* A line's coordinates are one axis, so that all arithmetic is on long rows. */
static int lower_affine_grid(struct lower *l)
{
	const struct grid *p = l->node.params;
	struct ir *ir = l->ir;
	struct value *theta = emit_widened(ir, l->in[0]), *grid = NULL;
	struct sluice_shape size, line, rows;
	int err = shape_read(&l->node, 1, "size", &size), n;

	if (!err && size.rank != 4 && size.rank != 5)
		return sluice_fail(-EINVAL, "size needs 4 or 5 entries");
	n = err ? 0 : size.rank - 2;
	err = err ?: check_shape(&l->in[0]->view, "theta", SLUICE_SHAPE(size.dim[0], n, n + 1));
	if (err)
		return err;
	line = *SLUICE_SHAPE(size.dim[0], size.dim[n + 1], n);
	rows = *SLUICE_SHAPE(size.dim[0], 1, 1, size.dim[n + 1] * n);
	theta = TRANSPOSE(ir, theta, 0, 2, 1);
	grid = emit_reshape(ir, emit_expand(ir, emit_part(ir, theta, 1, n, n + 1), &line), &rows);
	for (int i = 0; i < n; i++) {
		struct value *at =
			centres(ir, theta->view.dtype, size.dim[n + 1 - i], p->align_corners);
		struct value *term = emit_part(ir, theta, 1, i, i + 1);

		if (i)
			term = emit(ir, "Mul",
				    emit_reshape(ir, emit_expand(ir, term, &line), &rows),
				    emit_along(ir, at, 4, 3 - i));
		else
			term = emit_reshape(ir, emit(ir, "Mul", term, emit_along(ir, at, 3, 1)),
					    &rows);
		grid = emit(ir, "Add", grid, term);
	}
	memmove(&size.dim[1], &size.dim[2], n * sizeof(*size.dim));
	size.dim[n + 1] = n;
	l->out[0] = emit_reshape(ir, emit_cast(ir, grid, l->in[0]->view.dtype), &size);
	return 0;
}

static const struct lowering lowerings[] = {
	{ { TAKES("GridSample", 2, 2, 0), PARAMS(grid_params, struct grid) }, lower_grid_sample },
	{ { TAKES("AffineGrid", 2, 2, SLUICE_FLOAT_TYPES), .value_inputs = BIT(1),
	    PARAMS(grid_params, struct grid) },
	  lower_affine_grid },
};

LOWERINGS(lowerings);
