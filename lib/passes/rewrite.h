/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Rewrites. A rule looks back from a node, and yields a new value for its one output, or NULL. It
 * emits nodes only once it is sure; those that it makes needless die of themselves.
 */
#ifndef PASSES_REWRITE_H
#define PASSES_REWRITE_H

#include "passes/lower.h"

typedef struct value *rule_fn(struct ir *ir, struct node *node);

rule_fn rule_dense, rule_bias, rule_scale, rule_rescale, rule_epilogue;
rule_fn rule_layer_norm, rule_layer_norm_bias, rule_gelu;
rule_fn rule_winograd, rule_winograd_line, rule_depthwise, rule_direct_conv, rule_direct_dense;
rule_fn rule_arithmetic, rule_narrow;

/* Output 0 of a new node that takes over @node's name. */
struct value *emit_in_place_of(struct ir *ir, const struct node *node, const struct sluice_op *op,
			       const struct call *call);

/* Output 0 of a node like @node, on other inputs. */
struct value *emit_again(struct ir *ir, const struct node *node, struct value *const *in,
			 int n_inputs);

/* The node that makes @value, if its operator is @name and @value has @uses. */
static inline struct node *made_by(const struct value *value, const char *name, uint32_t uses)
{
	return value->uses == uses && node_is(value->producer, name) ? value->producer : NULL;
}

/* Whether @value is one number, which planning can know. */
bool read_scalar(struct ir *ir, struct value *value, double *number);

/* Whether @value is the same in every run. */
static inline bool is_fixed(const struct value *value)
{
	return value->origin != FROM_INPUTS;
}

#endif
