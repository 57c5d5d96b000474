// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Applying an operator to values: by its lowering if it has one, else as a node. */
#include "passes/lower.h"

extern const struct lowerings *const __start_lowering_tables[], *const __stop_lowering_tables[];

/* Open addressing, by name. */
static const struct lowering *table[1024];

static size_t first_probe(const char *name)
{
	return XXH3_64bits(name, strlen(name)) % ARRAY_SIZE(table);
}

static __attribute__((constructor)) void index_lowerings(void)
{
	for (const struct lowerings *const *l = __start_lowering_tables; l < __stop_lowering_tables;
	     l++) {
		for (size_t i = 0; i < (*l)->count; i++) {
			size_t at = first_probe((*l)->at[i].signature.name);

			while (table[at])
				at = (at + 1) % ARRAY_SIZE(table);
			table[at] = &(*l)->at[i];
		}
	}
}

const struct lowering *lowering_find(const char *domain, const char *name, int opset)
{
	const struct lowering *best = NULL;

	for (size_t at = first_probe(name); table[at]; at = (at + 1) % ARRAY_SIZE(table)) {
		const struct sluice_op *op = &table[at]->signature;

		if (!strcmp(op->name, name) && !strcmp(op->domain ?: "", domain ?: "") &&
		    op->since <= opset && (!best || op->since > best->signature.since))
			best = table[at];
	}
	return best;
}

void lowering_each(void (*fn)(const struct sluice_op *signature, void *user), void *user)
{
	for (size_t at = 0; at < ARRAY_SIZE(table); at++) {
		if (table[at])
			fn(&table[at]->signature, user);
	}
}

static void add_registered(struct ir *ir, const char *domain, const char *name,
			   const struct call *call, struct value **out)
{
	const struct sluice_op *op = ir->err ? NULL : sluice_op_find(domain, name, call->opset);
	struct node *node = op ? ir_add(ir, op, call) : NULL;

	for (int i = 0; i < call->n_outputs; i++)
		out[i] = node ? node->out[i] : ir_fail(ir, -EOPNOTSUPP);
}

int lower_keep(struct lower *l)
{
	add_registered(l->ir, l->node.op->domain, l->node.op->name, l->call, l->out);
	return l->ir->err;
}

int lower_through(struct lower *l, enum sluice_dtype dtype, uint32_t inputs)
{
	struct call call = *l->call;
	enum sluice_dtype original = l->in[0]->view.dtype;

	call.in = l->in;
	for (int i = 0; i < l->node.n_inputs; i++) {
		if (inputs & BIT(i))
			l->in[i] = emit_cast(l->ir, l->in[i], dtype);
	}
	l->call = &call;
	lower_keep(l);
	l->call = NULL;
	l->out[0] = emit_cast(l->ir, l->out[0], original);
	return 0;
}

int lower_integers_as_reals(struct lower *l)
{
	if (SLUICE_FLOAT_TYPES & BIT(l->in[0]->view.dtype))
		return lower_keep(l);
	return lower_through(l, SLUICE_F64, BIT(0));
}

static int padded_count(int given, int most)
{
	return most == SLUICE_VARIADIC ? given : max(given, most);
}

static int apply_lowering(struct ir *ir, const struct lowering *lowering, const struct call *call,
			  struct value **out)
{
	const struct sluice_op *op = &lowering->signature;
	int n_in = padded_count(call->n_inputs, op->max_inputs), err;
	int n_out = padded_count(call->n_outputs, op->max_outputs);
	autofree struct sluice_view *views = calloc(n_in + n_out + 1, sizeof(*views));
	autofree struct value **values = calloc(n_in + n_out + 1, sizeof(struct value *));
	autofree void *params = calloc(1, op->params_size + 1);
	struct lower l = { ir, { op, call->opset, 0, call->n_outputs, views, NULL, params } };

	if (!views || !values || !params)
		return fail_nomem();
	l.node.out = views + n_in;
	l.in = values;
	l.out = values + n_in;
	l.call = call;
	for (int i = 0; i < call->n_inputs; i++) {
		l.in[i] = call->in[i];
		if (!l.in[i])
			continue;
		if (l.in[i]->is_bounded)
			return IR_BLOCKED;
		if (mask_has_input(op->value_inputs, i) && !ir_need(ir, l.in[i]))
			return ir->err;
		views[i] = l.in[i]->view;
		l.node.n_inputs = i + 1;
	}
	err = node_check(&l.node, call->attrs, call->n_attrs) ?: lowering->lower(&l);
	for (int i = 0; i < call->n_outputs && !err && !ir->err; i++) {
		out[i] = l.out[i];
		if (!out[i])
			return sluice_fail(-EOPNOTSUPP, "output %d is not supported", i);
	}
	return err;
}

void lower_call(struct ir *ir, const char *domain, const char *name, const struct call *call,
		struct value **out)
{
	const struct lowering *lowering = ir->err ? NULL : lowering_find(domain, name, call->opset);

	if (!lowering) {
		add_registered(ir, domain, name, call, out);
		return;
	}
	ir_fail(ir, apply_lowering(ir, lowering, call, out));
	for (int i = 0; ir->err && i < call->n_outputs; i++)
		out[i] = &ir->failed;
}

struct value *emit_list(struct ir *ir, const char *name, const struct sluice_attr *attrs,
			size_t n_attrs, struct value *const *in, size_t n_inputs)
{
	const struct call call = { SLUICE_LATEST_OPSET, in, (int)n_inputs, 1, attrs, n_attrs };
	const char *dot = strchr(name, '.');
	struct value *out = &ir->failed;

	lower_call(ir, dot ? OWN_DOMAIN : "", dot ? dot + 1 : name, &call, &out);
	return out;
}

struct value *emit_reshape(struct ir *ir, struct value *x, const struct sluice_shape *shape)
{
	if (sluice_shape_equal(&x->view.shape, shape))
		return x;
	return emit_with(ir, "Reshape", ATTRS(SLUICE_INTS("allowzero", 1)), x,
			 ir_ints(ir, shape->rank, shape->dim));
}

struct value *emit_transpose(struct ir *ir, struct value *x, const int64_t *perm)
{
	const struct sluice_attr attr = { "perm", SLUICE_ATTR_INTS, x->view.shape.rank,
					  .ints = perm };

	return emit_list(ir, "Transpose", &attr, 1, &x, 1);
}

struct value *emit_cast(struct ir *ir, struct value *x, enum sluice_dtype dtype)
{
	return x->view.dtype == dtype ? x :
					emit_with(ir, "Cast", ATTRS(SLUICE_INTS("to", dtype)), x);
}

struct value *emit_positions(struct ir *ir, const struct sluice_shape *shape, int64_t axis)
{
	struct sluice_shape column = { shape->rank - (int)axis };

	if (ir->err)
		return &ir->failed;
	for (int a = 0; a < column.rank; a++)
		column.dim[a] = a ? 1 : shape->dim[axis];
	return emit_reshape(ir,
			    emit(ir, "Range", ir_scalar(ir, SLUICE_I64, 0),
				 ir_scalar(ir, SLUICE_I64, (double)shape->dim[axis]),
				 ir_scalar(ir, SLUICE_I64, 1)),
			    &column);
}

struct value *emit_real(struct ir *ir, struct value *x)
{
	if (sluice_dtype_kind(x->view.dtype) == 'f')
		return emit_cast(ir, x, working_type(x->view.dtype));
	return emit_cast(ir, x, sluice_dtype_size(x->view.dtype) < 4 ? SLUICE_F32 : SLUICE_F64);
}
