/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Lowerings: operators that are defined by others. Each file of them in lower/ ends with
 * LOWERINGS(). A lowering comes before a registered operator of the same name.
 *
 * A lowering sees its inputs' types and shapes, and may ask for their elements with ir_need(). It
 * may give the output of an operator with SLUICE_OP_BOUNDED, but cannot compute with one.
 */
#ifndef PASSES_LOWER_H
#define PASSES_LOWER_H

#include "graph/ir.h"
#include "kernels/family.h"

struct lower {
	struct ir *ir;
	/*
	 * The node, checked against the signature and with its params filled in. It suits
	 * sluice_node_has(), and int_list_read() for the signature's value_inputs.
	 */
	struct sluice_node node;
	/* At least max_inputs long, unless variadic; an absent one is NULL. */
	struct value **in;
	/* At least max_outputs long, unless variadic. Set the first node.n_outputs. */
	struct value **out;
	const struct call *call;
};

struct lowering {
	/* Only the members up to data are used. */
	struct sluice_op signature;
	/* Fails as any function does. It need not look at failures that stick in the IR. */
	int (*lower)(struct lower *l);
};

struct lowerings {
	const struct lowering *at;
	size_t count;
};

#define LOWERINGS(table)                                                              \
	static const struct lowerings these_lowerings = { table, ARRAY_SIZE(table) }; \
	static const struct lowerings *const listed_lowerings                         \
		__attribute__((used, section("lowering_tables"))) = &these_lowerings

/* The members that every signature needs. */
#define SIGNATURE(name_, least, most) .name = name_, .min_inputs = least, .max_inputs = most

/* The lowering for @opset, or NULL. */
const struct lowering *lowering_find(const char *domain, const char *name, int opset);

/* Calls @fn for each lowering's signature. */
void lowering_each(void (*fn)(const struct sluice_op *signature, void *user), void *user);

/* Applies an operator, lowered or registered, and sets @call->n_outputs values at @out. */
void lower_call(struct ir *ir, const char *domain, const char *name, const struct call *call,
		struct value **out);

/* Adds the registered operator of the lowering's own name, just as it was called. */
int lower_keep(struct lower *l);

/* The same, with the inputs in the mask cast to @dtype, and output 0 cast back. Return at once. */
int lower_through(struct lower *l, enum sluice_dtype dtype, uint32_t inputs);

/* A lowering for an operator whose kernel takes only floats: an integer input 0 goes through f64. */
int lower_integers_as_reals(struct lower *l);

/* Output 0 of the latest ONNX operator @name, or of our own if @name is "sluice.NAME". */
struct value *emit_list(struct ir *ir, const char *name, const struct sluice_attr *attrs,
			size_t n_attrs, struct value *const *in, size_t n_inputs);

#define LIST_OF(type, ...) (type[]){ __VA_ARGS__ }, ARRAY_SIZE(((type[]){ __VA_ARGS__ }))
#define ATTRS(...) LIST_OF(struct sluice_attr, __VA_ARGS__)

/* emit(ir, "Add", a, b), and emit_with(ir, "Softmax", ATTRS(SLUICE_INTS("axis", 1)), x). */
#define emit(ir, name, ...) emit_list(ir, name, NULL, 0, LIST_OF(struct value *, __VA_ARGS__))
#define emit_with(ir, name, attrs, ...) \
	emit_list(ir, name, attrs, LIST_OF(struct value *, __VA_ARGS__))

struct value *emit_reshape(struct ir *ir, struct value *x, const struct sluice_shape *shape);
struct value *emit_transpose(struct ir *ir, struct value *x, const int64_t *perm);
struct value *emit_cast(struct ir *ir, struct value *x, enum sluice_dtype dtype);

static inline struct value *emit_expand(struct ir *ir, struct value *x,
					const struct sluice_shape *shape)
{
	return emit(ir, "Expand", x, ir_ints(ir, shape->rank, shape->dim));
}

/* @x in f32, or in f64 if f32 cannot hold all its values. */
struct value *emit_real(struct ir *ir, struct value *x);

/* Each element's index on @axis, as i64 that broadcasts to @shape. */
struct value *emit_positions(struct ir *ir, const struct sluice_shape *shape, int64_t axis);

/* The type for steps on the way to a result of @dtype. */
static inline enum sluice_dtype working_type(enum sluice_dtype dtype)
{
	return SLUICE_HALF_TYPES & BIT(dtype) ? SLUICE_F32 : dtype;
}

#endif
