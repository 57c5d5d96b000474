// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Fourier transforms, their windows, and mel filters. */
#include <math.h>

#include "passes/terms.h"

struct signal {
	int64_t axis, inverse, onesided, periodic, output_datatype;
	float alpha, beta;
};

#define DFT_PARAMS(axis_)                                                                          \
	SLUICE_PARAM_INT(struct signal, axis, axis_), SLUICE_PARAM_INT(struct signal, inverse, 0), \
		SLUICE_PARAM_INT(struct signal, onesided, 0)
#define OUTPUT_TYPE SLUICE_PARAM_INT(struct signal, output_datatype, SLUICE_F32)
#define PERIODIC SLUICE_PARAM_INT(struct signal, periodic, 1)

static const struct sluice_param dft_17_params[] = { DFT_PARAMS(1), {} };
static const struct sluice_param dft_params[] = { DFT_PARAMS(-2), {} };
static const struct sluice_param stft_params[] = {
	SLUICE_PARAM_INT(struct signal, onesided, 1),
	{},
};
static const struct sluice_param mel_params[] = { OUTPUT_TYPE, {} };

#define WINDOW_PARAMS(alpha_, beta_)                                             \
	OUTPUT_TYPE, PERIODIC, SLUICE_PARAM_FLOAT(struct signal, alpha, alpha_), \
		SLUICE_PARAM_FLOAT(struct signal, beta, beta_)

static const struct sluice_param hann_params[] = { WINDOW_PARAMS(0.5f, 0.5f), {} };
static const struct sluice_param hamming_17_params[] = {
	WINDOW_PARAMS(25.0f / 46, 21.0f / 46),
	{},
};
static const struct sluice_param hamming_params[] = { WINDOW_PARAMS(0.54f, 0.46f), {} };
static const struct sluice_param blackman_params[] = { WINDOW_PARAMS(0.42f, 0.5f), {} };

static struct value *transformed(struct ir *ir, const struct signal *p, struct value *x,
				 int64_t length)
{
	return emit_with(ir, "sluice.Fourier",
			 ATTRS(SLUICE_INTS("length", length), SLUICE_INTS("inverse", p->inverse),
			       SLUICE_INTS("onesided", p->onesided)),
			 x, emit(ir, "sluice.FourierTables", IR_INTS(ir, length)));
}

static int lower_dft(struct lower *l)
{
	const struct sluice_shape *shape = &l->in[0]->view.shape;
	struct signal *p = l->node.params;
	int err = scalar_int(&l->node, 2, "axis", &p->axis) ?: sluice_axis(&p->axis, shape->rank);
	int last = shape->rank - 2;
	struct value *x;
	int64_t length;

	if (err || p->axis > last)
		return err ?: sluice_fail(-EINVAL, "the last axis holds real and imaginary parts");
	length = p->inverse && p->onesided ? 2 * (shape->dim[p->axis] - 1) : shape->dim[p->axis];
	err = scalar_int(&l->node, 1, "dft_length", &length);
	if (err)
		return err;
	x = transformed(l->ir, p, emit_moved(l->ir, l->in[0], (int)p->axis, last), length);
	l->out[0] = emit_moved(l->ir, x, last, (int)p->axis);
	return 0;
}

static int lower_stft(struct lower *l)
{
	struct value *x = l->in[0], *window = l->in[2];
	int64_t step, length = window ? count_of(window) : x->view.shape.dim[1];
	struct ir *ir = l->ir;
	int err = scalar_int(&l->node, 1, "frame_step", &step) ?:
			  scalar_int(&l->node, 3, "frame_length", &length);

	if (!err && window)
		err = check_shape(&window->view, "window", SLUICE_SHAPE(length));
	if (err)
		return err;
	if (x->view.shape.rank == 2)
		x = emit(ir, "Unsqueeze", x, IR_INTS(ir, 2));
	x = emit_with(ir, "sluice.Frames",
		      ATTRS(SLUICE_INTS("length", length), SLUICE_INTS("step", step)),
		      emit_widened(ir, x));
	if (window)
		x = emit(ir, "Mul", x, emit_along(ir, emit_widened(ir, window), 2, 0));
	l->out[0] = emit_cast(ir, transformed(ir, l->node.params, x, length), l->in[0]->view.dtype);
	return 0;
}

static struct value *as_output(struct lower *l, struct value *x)
{
	const struct signal *p = l->node.params;

	return emit_with(l->ir, "Cast", ATTRS(SLUICE_INTS("to", p->output_datatype)), x);
}

/* alpha - beta cos x, and for Blackman's the operator's data times cos 2x. */
static int lower_window(struct lower *l)
{
	const struct signal *p = l->node.params;
	const double *second = l->node.op->data;
	struct ir *ir = l->ir;
	struct value *angle, *y;
	int64_t size;
	int err = scalar_int(&l->node, 0, "size", &size);

	if (err || size < 0)
		return err ?: sluice_fail(-EINVAL, "size is below 0");
	angle = emit_by(ir, "Mul",
			emit_iota(ir, p->output_datatype == SLUICE_F64 ? SLUICE_F64 : SLUICE_F32,
				  size),
			2 * M_PI / (double)(size - !p->periodic));
	y = emit_by(ir, "Mul", emit(ir, "Cos", angle), -p->beta);
	if (second)
		y = emit(ir, "Add", y,
			 emit_by(ir, "Mul", emit(ir, "Cos", emit_by(ir, "Mul", angle, 2)),
				 *second));
	l->out[0] = as_output(l, emit_by(ir, "Add", y, p->alpha));
	return 0;
}

static int lower_mel(struct lower *l)
{
	l->out[0] = as_output(l, emit_list(l->ir, "sluice.MelFilters", NULL, 0, l->in, 5));
	return 0;
}

#define DFT(inputs, table)                                                    \
	TAKES("DFT", 1, inputs, SLUICE_FLOAT_TYPES), .value_inputs = ~BIT(0), \
						     PARAMS(table, struct signal)
#define WINDOW(name, table) \
	TAKES(name, 1, 1, 0), .value_inputs = BIT(0), PARAMS(table, struct signal)

static const struct lowering lowerings[] = {
	{ { DFT(2, dft_17_params) }, lower_dft },
	{ { DFT(3, dft_params), .since = 20 }, lower_dft },
	{ { TAKES("STFT", 2, 4, SLUICE_FLOAT_TYPES), .value_inputs = BIT(1) | BIT(3),
	    .same_type_inputs = BIT(2), PARAMS(stft_params, struct signal) },
	  lower_stft },
	{ { WINDOW("HannWindow", hann_params) }, lower_window },
	{ { WINDOW("HammingWindow", hamming_17_params) }, lower_window },
	{ { WINDOW("HammingWindow", hamming_params), .since = 29 }, lower_window },
	{ { WINDOW("BlackmanWindow", blackman_params), .data = &(const double){ 0.08 } },
	  lower_window },
	{ { TAKES("MelWeightMatrix", 5, 5, 0), PARAMS(mel_params, struct signal) }, lower_mel },
};

LOWERINGS(lowerings);
