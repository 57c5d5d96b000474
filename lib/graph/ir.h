/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The IR: part of a graph, made over for one set of input shapes. Every node is a registered
 * operator, and every value has its type and shape from the moment that it is made.
 *
 * The first failure sticks in the IR. Later calls do nothing, and yield a scalar that stands for
 * any value, so that a run of them needs one check at its end.
 */
#ifndef GRAPH_IR_H
#define GRAPH_IR_H

#include "graph/constant.h"
#include "op/node.h"

/* Bounds what lowering and inlining can make of a graph. */
#define IR_MAX_NODES (1 << 23)

/* The failure of a call that needs what only running the nodes so far can tell. */
#define IR_BLOCKED (-EAGAIN)

/* What a value is made from. That of a node's outputs is the highest of its inputs'. */
enum origin {
	FROM_LITERALS,
	/* A weight: the same for every shape and run. */
	FROM_CONSTANTS,
	FROM_INPUTS,
};

/* What it takes to know a value's elements without a run; likewise the highest. */
enum foldable {
	FOLDS_ALWAYS,
	/* The elements of inputs that look like shapes or flags. */
	FOLDS_WITH_SHAPES,
	FOLDS_WITH_INPUTS,
	FOLDS_NEVER,
};

struct value {
	/* Data is set once the elements are known, and is dense. */
	struct sluice_view view;
	const char *name;
	/* NULL for an input or a literal. */
	struct node *producer;
	/* For an input. */
	struct ir_input *input;
	uint32_t id;
	/* By nodes that read it, and as an output. */
	uint32_t uses;
	enum origin origin;
	enum foldable foldable;
	/* The shape is only an upper bound. */
	bool is_bounded;
	/* In an evaluation: it comes from such a shape, so its own and its elements are bounds. */
	bool is_loose;
	/* Set by a rewrite, for the nodes after it. */
	struct value *replacement;

	/* From the layout pass on: it lies @offset bytes into @base, which takes @bytes. */
	struct value *base;
	int64_t offset;
	uint64_t bytes;
	/* For a base: it is an output's memory. */
	bool is_output;
	/* For a weight: names the way that it is made. */
	XXH128_hash_t recipe;
};

struct node {
	struct sluice_node n;
	/* An absent input is NULL. The outputs follow the inputs, so in[] has every operand. */
	struct value **in, **out;
	const struct sluice_attr *attrs;
	size_t n_attrs;
	const char *name;
	struct node *next;
	bool is_dead;
	/* Links the nodes that a pass has yet to visit. */
	struct node *pending;
	/* Computes the same from the file, should input 0 be a weight that is not resident. */
	struct node *streaming;
};

/* A tensor that the IR is given. */
struct ir_input {
	uint32_t slot;
	struct value *value;
	/* The caller's elements, or NULL; only while the IR is being made. */
	const void *data;
	/* If the IR holds only for certain elements, a copy of them. */
	const void *key;
	/* It was cut short for want of the elements, so it is not for a caller who has them. */
	bool was_wanted;
	/* As the frame had it. */
	bool is_loose;
};

/* A tensor that it gives. */
struct ir_output {
	uint32_t slot;
	struct value *value;
	/* Its elements, if they are known. */
	const void *known;
	/* A run may give it a smaller shape. */
	bool is_loose;
};

struct ir {
	struct arena arena;
	int err;
	struct node *first, **last;
	uint32_t n_nodes, n_values;
	ARRAY(struct ir_input *) inputs;
	ARRAY(struct ir_output) outputs;
	/* New nodes and values take it. */
	const char *name;
	/* The most that ir_need() may ask of the inputs. */
	enum foldable patience;
	uint64_t folded_bytes, literal_bytes;
	struct value failed;
};

#define ir_for_each_node(node, ir) for (struct node *node = (ir)->first; node; node = node->next)

/* Notes the failure @err, if it is the first, and yields the value that stands for any. */
struct value *ir_fail(struct ir *ir, int err);

/* Zeroed memory that lasts as long as the IR; or NULL, after ir_fail(). */
void *ir_alloc(struct ir *ir, size_t count, size_t size);

/* A value that no node makes. */
struct value *ir_value(struct ir *ir, enum sluice_dtype dtype, const struct sluice_shape *shape);

/* A value with a copy of the dense elements at @data. It stays in host memory, so keep it small. */
struct value *ir_literal(struct ir *ir, enum sluice_dtype dtype, const struct sluice_shape *shape,
			 const void *data);

/* A literal list of i64, and a literal scalar of any type. */
struct value *ir_ints(struct ir *ir, int64_t count, const int64_t *ints);
struct value *ir_scalar(struct ir *ir, enum sluice_dtype dtype, double number);
#define IR_INTS(ir, ...) \
	ir_ints(ir, ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ })), (int64_t[]){ __VA_ARGS__ })

/* The value of @constant. The node that makes it is Load. */
struct value *ir_constant(struct ir *ir, const struct constant *constant);

/* For a node whose input 0 is a matrix straight from Load, and which gathers its rows: a twin. */
struct node *ir_load_rows(struct ir *ir, const struct node *gather);

/* The constant that @value is, or NULL. */
const struct constant *value_constant(const struct value *value);

/* The tensor at @slot of a frame. */
struct value *ir_input(struct ir *ir, uint32_t slot, const struct sluice_view *view);

/* An operator's operands and attributes. */
struct call {
	int opset;
	struct value *const *in;
	int n_inputs, n_outputs;
	const struct sluice_attr *attrs;
	size_t n_attrs;
};

/* Adds a node at the end, and infers its outputs; or yields NULL. It keeps nothing of @call. */
struct node *ir_add(struct ir *ir, const struct sluice_op *op, const struct call *call);

/* A node with its inputs set and its outputs blank, which is in no list yet; or NULL. */
struct node *ir_node(struct ir *ir, const struct sluice_op *op, const struct call *call);

void ir_append(struct ir *ir, struct node *node);

/* Empties the list of nodes and yields it, for a pass to append those that it keeps. */
struct node *ir_take_nodes(struct ir *ir);

/* Gives up one use of @value. Nodes that nothing needs any more are marked dead. */
void ir_unuse(struct value *value);

/* Takes out every node that no output needs. */
void ir_prune(struct ir *ir);

/* Whether @node's operator is @name, as emit() takes it. */
bool node_is(const struct node *node, const char *name);

/* Sets the foldable of @node's outputs; if it is bounded, tries to learn their true shapes. */
void fold_new_node(struct ir *ir, struct node *node);

/* The same for an input or a constant, by its size. */
enum foldable foldable_leaf(const struct sluice_view *view, bool is_input);

/*
 * Computes @value's elements into its view. If they cannot be known without a run, this fails with
 * IR_BLOCKED; the graph is then run up to the node at hand, which is tried again.
 */
bool ir_need(struct ir *ir, struct value *value);

/* The same, if that is cheap and holds whatever the inputs' elements; else just false. */
bool ir_known(struct ir *ir, struct value *value);

void ir_init(struct ir *ir);
void ir_release(struct ir *ir);

#endif
