// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Finding a segment's weights, each recipe once. */
#include "plan/plan.h"

static int by_recipe(const void *a, const void *b)
{
	const struct value *x = ((const struct weight *)a)->value;
	const struct value *y = ((const struct weight *)b)->value;

	return XXH128_cmp(&x->recipe, &y->recipe) ?: (x->id > y->id) - (x->id < y->id);
}

static int by_worth(const void *a, const void *b)
{
	const struct weight *x = a, *y = b;

	if (x->is_table != y->is_table)
		return x->is_table - y->is_table;
	if (x->value->bytes != y->value->bytes)
		return x->value->bytes > y->value->bytes ? -1 : 1;
	return (x->value->id > y->value->id) - (x->value->id < y->value->id);
}

/* Lists each base that a run reads as a weight, and numbers them from 1 in @of_value. */
static uint32_t list_bases(const struct ir *ir, struct weight *all, uint32_t *of_value)
{
	uint32_t count = 0;

	ir_for_each_node(node, ir) {
		if (node->out[0]->origin != FROM_INPUTS || node->n.op->view)
			continue;
		for (int i = 0; i < node->n.n_inputs; i++) {
			const struct value *base = node_reads(&node->n, i) ? node->in[i]->base :
									     NULL;
			struct weight *weight;

			if (!base || base->origin != FROM_CONSTANTS || !base->producer)
				continue;
			if (!of_value[base->id]) {
				all[count] = (struct weight){ base, true };
				of_value[base->id] = ++count;
			}
			weight = &all[of_value[base->id] - 1];
			weight->is_table &= node->streaming && !i;
			weight->read_bytes += node->out[0]->bytes;
		}
	}
	return count;
}

int weights_find(struct weights *weights, struct ir *ir)
{
	autofree struct weight *all = calloc(ir->n_values + 1, sizeof(*all));
	uint32_t *of_value = ir_alloc(ir, ir->n_values, sizeof(*of_value)), count, distinct = 0;

	if (!all || !of_value)
		return fail_nomem();
	count = list_bases(ir, all, of_value);
	qsort(all, count, sizeof(*all), by_recipe);
	weights->at = ir_alloc(ir, count, sizeof(*weights->at));
	if (!weights->at)
		return ir->err;
	for (uint32_t i = 0; i < count; i++) {
		if (!i || !XXH128_isEqual(all[i].value->recipe, all[i - 1].value->recipe))
			weights->at[distinct++] = all[i];
	}
	qsort(weights->at, distinct, sizeof(*weights->at), by_worth);
	for (uint32_t i = 0; i < distinct; i++)
		of_value[weights->at[i].value->id] = i + 1;
	for (uint32_t i = 1; i < count; i++) {
		if (XXH128_isEqual(all[i].value->recipe, all[i - 1].value->recipe))
			of_value[all[i].value->id] = of_value[all[i - 1].value->id];
	}
	weights->count = distinct;
	weights->of_value = of_value;
	return 0;
}
