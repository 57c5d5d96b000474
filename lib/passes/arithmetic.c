// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The rule that joins a run of the cheapest operators into one Arithmetic. */
#include <math.h>

#include "kernels/arithmetic.h"
#include "passes/rewrite.h"
#include "passes/terms.h"

/* By the side that the run comes in on. */
static const struct {
	const char *op;
	enum arithmetic_code code[2];
	/* The step would drop a NaN in its operand. */
	bool needs_number;
} plain_steps[] = {
	{ "Add", { STEP_ADD, STEP_ADD } },
	{ "Mul", { STEP_MULTIPLY, STEP_MULTIPLY } },
	{ "Sub", { STEP_SUBTRACT, STEP_SUBTRACT_FROM } },
	{ "Div", { STEP_DIVIDE, STEP_DIVIDE_INTO } },
	{ "Max", { STEP_AT_LEAST, STEP_AT_LEAST }, true },
	{ "Min", { STEP_AT_MOST, STEP_AT_MOST }, true },
	{ "Abs", { STEP_ABS } },
	{ "Neg", { STEP_NEGATE } },
};

struct run {
	int n_inputs, steps;
	struct value *in[ARITHMETIC_MAX_INPUTS];
	int64_t codes[ARITHMETIC_MAX_STEPS], inputs[ARITHMETIC_MAX_STEPS];
	float numbers[ARITHMETIC_MAX_STEPS];
};

/* With @operand, or if that is NULL with @number. Each of these is false if it cannot be done. */
static bool add_step(struct run *run, int64_t code, struct value *operand, float number)
{
	int i = 0;

	while (operand && i < run->n_inputs && run->in[i] != operand)
		i++;
	if (run->steps == ARITHMETIC_MAX_STEPS || i == ARITHMETIC_MAX_INPUTS)
		return false;
	if (operand && i == run->n_inputs)
		run->in[run->n_inputs++] = operand;
	run->codes[run->steps] = code;
	run->inputs[run->steps] = operand ? i : ARITHMETIC_NUMBER;
	run->numbers[run->steps++] = number;
	return true;
}

static bool add_bounds(struct run *run, struct sluice_epilogue bounds)
{
	return (bounds.low == -INFINITY || add_step(run, STEP_AT_LEAST, NULL, bounds.low)) &&
	       (bounds.high == INFINITY || add_step(run, STEP_AT_MOST, NULL, bounds.high));
}

static bool add_earlier_run(struct run *run, const struct node *node)
{
	const struct arithmetic *a = node->n.params;
	bool fits = true;

	for (size_t s = 0; fits && s < a->codes.count; s++) {
		int64_t i = a->inputs.ints[s];

		fits = add_step(run, a->codes.ints[s], i == ARITHMETIC_NUMBER ? NULL : node->in[i],
				a->numbers.floats[s]);
	}
	return fits;
}

/* Adds what @node does to its input @side, which must be as large as its output. */
static bool add_node(struct ir *ir, struct run *run, const struct node *node, int side)
{
	struct sluice_epilogue bounds;
	double number = 0;

	if (side >= node->n.n_inputs || !node->in[side] ||
	    node->in[side]->view.dtype != SLUICE_F32 ||
	    !sluice_shape_equal(&node->in[side]->view.shape, &node->out[0]->view.shape))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(plain_steps); i++) {
		struct value *other = node->n.n_inputs == 2 ? node->in[!side] : NULL;

		if (!node_is(node, plain_steps[i].op))
			continue;
		if (other && read_scalar(ir, other, &number) && !isnan(number))
			other = NULL;
		if (plain_steps[i].needs_number && (other || node->n.n_inputs != 2))
			return false;
		return add_step(run, plain_steps[i].code[side], other, (float)number);
	}
	if (side)
		return false;
	if (node->n.op->as_epilogue && node->n.op->as_epilogue(&node->n, &bounds))
		return add_bounds(run, bounds);
	return node_is(node, "sluice.Arithmetic") && add_earlier_run(run, node);
}

/* Starts @run with the node that makes @value, if nothing else needs that. */
static bool start_run(struct ir *ir, struct run *run, const struct value *value)
{
	const struct node *node = value && value->uses == 1 ? value->producer : NULL;

	for (int side = 0; node && value->origin == FROM_INPUTS && side < min(node->n.n_inputs, 2);
	     side++) {
		*run = (struct run){ 1, 0, { node->in[side] } };
		if (add_node(ir, run, node, side))
			return true;
	}
	return false;
}

struct value *rule_arithmetic(struct ir *ir, struct node *node)
{
	struct run run;

	for (int side = 0; side < min(node->n.n_inputs, 2); side++) {
		if (!start_run(ir, &run, node->in[side]) || !add_node(ir, &run, node, side))
			continue;
		return emit_list(
			ir, "sluice.Arithmetic",
			ATTRS(ints_attr("codes", run.steps, run.codes),
			      ints_attr("inputs", run.steps, run.inputs),
			      { "numbers", SLUICE_ATTR_FLOATS, run.steps, .floats = run.numbers }),
			run.in, run.n_inputs);
	}
	return NULL;
}
