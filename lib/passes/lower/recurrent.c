// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* RNN, GRU and LSTM: one product for the whole sequence, then a kernel that takes the steps. */
#include "kernels/recurrent.h"
#include "passes/terms.h"

enum {
	X,
	W,
	R,
	B,
	LENGTHS,
	INITIAL_H,
	INITIAL_C,
	PEEPHOLES
};

struct cell {
	const char *steps;
	int gates;
};

static const struct sluice_param recurrent_params[] = { RECURRENT_PARAMS, {} };

static int check_operands(const struct lower *l)
{
	const struct sluice_shape *x = &l->in[X]->view.shape, *r = &l->in[R]->view.shape;
	const struct recurrent *p = l->node.params;
	const struct cell *cell = l->node.op->data;
	int64_t gates = cell->gates * r->dim[2];
	int err;

	if (x->rank != 3 || r->rank != 3 || (p->hidden_size >= 0 && p->hidden_size != r->dim[2]))
		return sluice_fail(-EINVAL,
				   "X, %s, and R, %s, need rank 3 and must suit hidden_size",
				   sluice_shape_text(x).s, sluice_shape_text(r).s);
	for (int i = INITIAL_H; i <= INITIAL_C && i < l->node.n_inputs; i++) {
		if (l->in[i] && l->in[i]->view.shape.rank != 3)
			return sluice_fail(-EINVAL, "an initial state needs rank 3");
	}
	err = check_shape(&l->in[W]->view, "W", SLUICE_SHAPE(r->dim[0], gates, x->dim[2]));
	if (!err && l->in[B])
		err = check_shape(&l->in[B]->view, "B", SLUICE_SHAPE(r->dim[0], 2 * gates));
	return err;
}

/* The sum of W's and R's biases, but for one that GRU needs apart, which goes to @extra. */
static struct value *joint_bias(struct lower *l, struct value **extra)
{
	const struct recurrent *p = l->node.params;
	const struct cell *cell = l->node.op->data;
	const int64_t *r = l->in[R]->view.shape.dim, gates = cell->gates * r[2];
	struct ir *ir = l->ir;
	struct value *all = emit_widened(ir, l->in[B]), *own = emit_part(ir, all, 1, 0, gates);
	struct value *sum = emit(ir, "Add", own, emit_part(ir, all, 1, gates, 2 * gates));

	if (cell->gates == 3 && p->linear_before_reset) {
		*extra = emit_part(ir, all, 1, 5 * r[2], 6 * r[2]);
		sum = emit_joined(ir, emit_part(ir, sum, 1, 0, 2 * r[2]),
				  emit_part(ir, own, 1, 2 * r[2], gates), 1);
	}
	return RESHAPE(ir, sum, r[0] * gates);
}

static int lower_recurrent(struct lower *l)
{
	const int64_t *x = l->in[X]->view.shape.dim, *w = l->in[W]->view.shape.dim;
	const struct recurrent *p = l->node.params;
	const struct cell *cell = l->node.op->data;
	struct value *in[STEPS_INPUTS] = {}, *products;
	struct call call = *l->call;
	struct ir *ir = l->ir;
	int batch_first = !!p->layout, err = check_operands(l);

	if (err)
		return err;
	products =
		emit(ir, "Transpose", RESHAPE(ir, emit_widened(ir, l->in[W]), w[0] * w[1], w[2]));
	products = emit(ir, "MatMul", emit_widened(ir, l->in[X]), products);
	if (l->in[B])
		products = emit(ir, "Add", products, joint_bias(l, &in[STEPS_EXTRA]));
	products = RESHAPE(ir, products, x[0], x[1], w[0], w[1]);
	in[STEPS_PRODUCTS] = emit_moved(ir, products, !batch_first, 2);
	in[STEPS_R] = emit_widened(ir, l->in[R]);
	in[STEPS_LENGTHS] = l->in[LENGTHS];
	for (int i = INITIAL_H; i < l->node.n_inputs; i++) {
		struct value *given = emit_widened(ir, l->in[i]);

		if (given)
			in[STEPS_H + i - INITIAL_H] =
				i < PEEPHOLES ? emit_moved(ir, given, batch_first, 0) : given;
	}
	call.in = in;
	call.n_inputs = STEPS_INPUTS;
	lower_call(ir, OWN_DOMAIN, cell->steps, &call, l->out);
	for (int i = 0; i < call.n_outputs; i++)
		l->out[i] = emit_cast(ir, emit_moved(ir, l->out[i], batch_first * (i ? 1 : 2), 0),
				      l->in[X]->view.dtype);
	return 0;
}

static const struct cell rnn = { "RNNSteps", 1 };
static const struct cell gru = { "GRUSteps", 3 };
static const struct cell lstm = { "LSTMSteps", 4 };

#define RECURRENT(name, inputs)                                                               \
	.same_type_inputs = ~BIT(LENGTHS), TAKES(name, 3, inputs, SLUICE_NARROW_FLOAT_TYPES), \
	PARAMS(recurrent_params, struct recurrent)

static const struct lowering lowerings[] = {
	{ { RECURRENT("RNN", 6), .max_outputs = 2, .data = &rnn }, lower_recurrent },
	{ { RECURRENT("GRU", 6), .max_outputs = 2, .data = &gru }, lower_recurrent },
	{ { RECURRENT("LSTM", 8), .max_outputs = 3, .data = &lstm }, lower_recurrent },
};

LOWERINGS(lowerings);
