/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Arithmetic: a run of the cheapest operators on f32, as one. It starts from input 0, and each step
 * combines what it has so far with an input or a number. Every step rounds as its operator would.
 */
#ifndef KERNELS_ARITHMETIC_H
#define KERNELS_ARITHMETIC_H

#include <sluice/op.h>

#define ARITHMETIC_MAX_STEPS 32
#define ARITHMETIC_MAX_INPUTS 3

enum arithmetic_code {
	STEP_ADD,
	STEP_SUBTRACT,
	STEP_SUBTRACT_FROM,
	STEP_MULTIPLY,
	STEP_DIVIDE,
	STEP_DIVIDE_INTO,
	STEP_AT_LEAST,
	STEP_AT_MOST,
	/* These ignore their operand. */
	STEP_ABS,
	STEP_NEGATE,
	ARITHMETIC_CODES,
};

/* In place of an input: the step's number. */
#define ARITHMETIC_NUMBER (-1)

/* The attributes, each with an entry for each step. */
struct arithmetic {
	struct sluice_attr codes, inputs, numbers;
};

#endif
