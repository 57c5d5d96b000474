/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The attributes and shapes that all reductions share. */
#ifndef KERNELS_REDUCTION_H
#define KERNELS_REDUCTION_H

#include "kernels/family.h"

/* In a box, where the innermost axis stays: with fewer, it reads memory in short pieces. */
#define FEWEST_COLUMNS 1024

/* Of ReduceMax and ReduceMin. */
#define ORDERED_TYPES (WORD_TYPES | SLUICE_TYPE(I8) | SLUICE_TYPE(U8) | SLUICE_TYPE(BOOL))

struct reduction {
	struct sluice_attr axes;
	int64_t keepdims, noop_with_empty_axes;
	/* For ArgMax and ArgMin. */
	int64_t axis, select_last_index;
	/* The axes that are reduced. */
	uint32_t mask;
	/* The elements behind each one of the output. */
	int64_t count;
};

extern const struct sluice_param reduction_params[];

/* The members of struct sluice_op that describe a Reduce operator's inputs and attributes. */
#define REDUCTION_SIGNATURE(name_)                                               \
	.name = name_, .min_inputs = 1, .max_inputs = 2, .value_inputs = BIT(1), \
	PARAMS(reduction_params, struct reduction)

/* Sets the mask of a Reduce operator from its axes. */
int reduction_read_axes(const struct sluice_node *node);

/* Sets the count and the output's shape from the mask. */
void reduction_set_shape(struct sluice_node *node);

void reduction_region(const struct sluice_node *node, struct sluice_cuts *cuts,
		      struct sluice_region *in, struct sluice_region *out);

/* The task's output, with the reduced axes kept. */
struct sluice_view reduction_totals(const struct sluice_op_task *task);

#endif
