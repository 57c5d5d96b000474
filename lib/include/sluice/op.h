/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Operators. One struct defines an operator, built-in or custom, for eager calls, graphs and
 * evaluation alike.
 *
 * An operator says what it computes and how it may be divided. The executor owns the rest:
 * threads, memory, conversion between layouts, and fusion with other operators. Callbacks come in
 * this order: infer, layout, view or region, tile, then pack and run, or execute. All but the last
 * three see no tensor's elements (but see value_inputs), and may not depend on a clock.
 */
#ifndef SLUICE_OP_H
#define SLUICE_OP_H

#include <sluice/tiling.h>
#include <sluice/view.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_op_context;
struct sluice_graph;

/* Attributes. A single number or string is a list of one. */

enum sluice_attr_type {
	SLUICE_ATTR_INTS = 1,
	SLUICE_ATTR_FLOATS,
	SLUICE_ATTR_STRINGS,
	SLUICE_ATTR_TENSOR,
	SLUICE_ATTR_GRAPH,
};

struct sluice_attr {
	const char *name;
	enum sluice_attr_type type;
	size_t count;
	union {
		const int64_t *ints;
		const float *floats;
		const char *const *strings;
		const struct sluice_view *tensor; /* dense */
		const struct sluice_graph *graph;
		const void *values;
	};
};

/* For C: an attribute that lasts as long as the enclosing block. */
#define SLUICE_LIST_(name_, type_, element, ...)                                              \
	((struct sluice_attr){ .name = name_,                                                 \
			       .type = type_,                                                 \
			       .count = sizeof((element[]){ __VA_ARGS__ }) / sizeof(element), \
			       .values = (element[]){ __VA_ARGS__ } })
#define SLUICE_INTS(name, ...) SLUICE_LIST_(name, SLUICE_ATTR_INTS, int64_t, __VA_ARGS__)
#define SLUICE_FLOATS(name, ...) SLUICE_LIST_(name, SLUICE_ATTR_FLOATS, float, __VA_ARGS__)
#define SLUICE_STRINGS(name, ...) SLUICE_LIST_(name, SLUICE_ATTR_STRINGS, const char *, __VA_ARGS__)

/**
 * struct sluice_param - an attribute that an operator takes, and the member of its parameter struct
 * that receives it. Write these with the macros below, and end the table with {}.
 */
struct sluice_param {
	const char *name;
	enum sluice_attr_type type;
	bool single;
	size_t offset;
	union {
		int64_t integer;
		float real;
		const char *string;
	} preset;
};

/* clang-format off */
/* The member has the attribute's name. It is an int64_t, a float or a const char *. */
#define SLUICE_PARAM_INT(type, member, preset) \
	{ #member, SLUICE_ATTR_INTS, true, offsetof(type, member), { .integer = (preset) } }
#define SLUICE_PARAM_FLOAT(type, member, preset) \
	{ #member, SLUICE_ATTR_FLOATS, true, offsetof(type, member), { .real = (preset) } }
#define SLUICE_PARAM_STRING(type, member, preset) \
	{ #member, SLUICE_ATTR_STRINGS, true, offsetof(type, member), { .string = (preset) } }
/* The member is a struct sluice_attr of @kind (INTS, TENSOR, ...); all zero when not given. */
#define SLUICE_PARAM_LIST(type, member, kind) \
	{ #member, SLUICE_ATTR_##kind, false, offsetof(type, member), { 0 } }
/* clang-format on */

/** struct sluice_epilogue - a last step: keep each element of output 0 within [@low, @high]. */
struct sluice_epilogue {
	float low, high;
};

/**
 * struct sluice_node - one use of an operator
 * @op: the operator
 * @opset: the version of its domain that the caller wrote for
 * @n_inputs: up to the last one that is given
 * @n_outputs: up to the last one that is wanted
 * @in: the whole inputs. Strides are known from layout on, and data only for value_inputs, in infer
 * @out: the whole outputs; infer sets their types and shapes
 * @params: params_size bytes, holding the attributes; infer may add to them
 * @epilogue: for an operator with SLUICE_OP_EPILOGUE; infinite where there is no bound
 */
struct sluice_node {
	const struct sluice_op *op;
	int opset;
	int n_inputs;
	int n_outputs;
	struct sluice_view *in;
	struct sluice_view *out;
	void *params;
	struct sluice_epilogue epilogue;
};

/** sluice_node_has() - whether optional input @i is given. */
static inline bool sluice_node_has(const struct sluice_node *node, int i)
{
	return i < node->n_inputs && node->in[i].dtype != SLUICE_NO_DTYPE;
}

/**
 * struct sluice_layout - how run wants to see an input or output. Where a tensor, or a slice of
 * it, is laid out otherwise, the executor converts it on the way.
 * @kind: the arrangement of elements
 * @widen: if it is f16 or bf16, run sees it as f32
 * @packed_parts: calls that pack takes; they may run side by side
 * @packed_axis: the axis of the input that is divided among several parts
 * @packed_step: the indices on that axis in each part but the last
 * @packed_output_axis: where cuts have a step on this axis, box k along it reads only part k
 * @packed_part_bytes: from the start of one part to the next
 * @packed_bytes: the size of the packed form
 * @packed_format: with the operator's name, identifies the packed form of a given tensor
 */
struct sluice_layout {
	enum sluice_layout_kind kind;
	bool widen;
	uint32_t packed_parts;
	int packed_axis, packed_output_axis;
	int64_t packed_step;
	uint64_t packed_part_bytes;
	uint64_t packed_bytes;
	uint64_t packed_format;
};

/**
 * struct sluice_reach - what a box of output 0 touches along one axis of another operand. Index i
 * on output axis @axis reaches @extent indices from i * @stride + @offset, as far as they exist.
 * An @extent of 0 means the whole axis, whatever the box.
 */
struct sluice_reach {
	int axis;
	int64_t stride, offset, extent;
};

/** sluice_follow() - the reach of an axis that goes with output axis @axis, index for index. */
static inline struct sluice_reach sluice_follow(int axis)
{
	struct sluice_reach reach = { axis, 1, 0, 1 };

	return reach;
}

/** struct sluice_region - the box of an operand that goes with a box of output 0. */
struct sluice_region {
	struct sluice_reach reach[SLUICE_MAX_RANK];
};

/**
 * struct sluice_cuts - the boxes that output 0 may be cut into
 * @whole_axes: bit i: never cut axis i
 * @step: if not 0, always cut this axis, at each multiple of the step and nowhere else
 * @grain: if not 0, boxes are best a multiple of this along the axis
 * @least: elements below which a box is computed less efficiently
 * @work: the cost of an output element, in additions
 * @products: for a product, the multiplications in an output element; for profiles
 */
struct sluice_cuts {
	uint32_t whole_axes;
	int64_t step[SLUICE_MAX_RANK];
	int64_t grain[SLUICE_MAX_RANK];
	int64_t least;
	int64_t work;
	int64_t products;
};

#define SLUICE_MAX_WORKSPACES 4
#define SLUICE_TILING_DATA_BYTES 128

/**
 * struct sluice_tiling - what tile decides. It starts as zeros, with one block.
 * @key: picks the kernel
 * @block_dim: calls that run takes; they may run side by side
 * @tile_bytes: the local buffer bytes of one tile, for reports
 * @scratch_bytes: memory that each call of run gets for itself
 * @workspace_bytes: the workspaces that execute will ask for
 * @argument_bytes: the arguments that execute will copy to the device
 * @split: the blocks' ranges, for an operator that uses a sluice_split_*() helper
 * @data: anything else that the kernel needs, without pointers
 */
struct sluice_tiling {
	uint32_t key;
	uint32_t block_dim;
	uint64_t tile_bytes;
	uint64_t scratch_bytes;
	uint64_t workspace_bytes[SLUICE_MAX_WORKSPACES];
	uint64_t argument_bytes;
	struct sluice_split split;
	uint64_t data[SLUICE_TILING_DATA_BYTES / 8];
};

/**
 * struct sluice_op_task - one call of run: one box, on one thread
 * @node: the operator's parameters, and the shapes of its whole operands
 * @tiling: made for the largest box
 * @in: the region of each input; index 0 is the region's first element
 * @out: the same for each output
 * @origin: where the box starts in the whole of output 0
 * @block: below the tiling's block_dim
 * @cold: output 0 is too large for the caches, so non-temporal stores pay; the executor fences them
 * @scratch: the tiling's scratch_bytes, aligned to 64
 * @result: for an operator with SLUICE_OP_BOUNDED, the outputs' true shapes, which run sets
 */
struct sluice_op_task {
	const struct sluice_node *node;
	const struct sluice_tiling *tiling;
	const struct sluice_view *in;
	const struct sluice_view *out;
	int64_t origin[SLUICE_MAX_RANK];
	uint32_t block;
	bool cold;
	void *scratch;
	struct sluice_shape *result;
};

/* Masks of types. */
#define SLUICE_TYPE(name) (1U << SLUICE_##name)
#define SLUICE_HALF_TYPES (SLUICE_TYPE(F16) | SLUICE_TYPE(BF16))
#define SLUICE_NARROW_FLOAT_TYPES (SLUICE_HALF_TYPES | SLUICE_TYPE(F32))
#define SLUICE_FLOAT_TYPES (SLUICE_NARROW_FLOAT_TYPES | SLUICE_TYPE(F64))
#define SLUICE_SIGNED_TYPES \
	(SLUICE_TYPE(I8) | SLUICE_TYPE(I16) | SLUICE_TYPE(I32) | SLUICE_TYPE(I64))
#define SLUICE_UNSIGNED_TYPES \
	(SLUICE_TYPE(U8) | SLUICE_TYPE(U16) | SLUICE_TYPE(U32) | SLUICE_TYPE(U64))
#define SLUICE_NUMBER_TYPES (SLUICE_FLOAT_TYPES | SLUICE_SIGNED_TYPES | SLUICE_UNSIGNED_TYPES)

/* Layouts start as SLUICE_LAYOUT_STRIDED, not SLUICE_LAYOUT_DENSE. */
#define SLUICE_OP_STRIDED (1U << 0)
/* Layouts start with widen set. */
#define SLUICE_OP_WIDEN (1U << 1)
/* Though it has a region, tile splits the work among cores when the operator runs alone. */
#define SLUICE_OP_SPLITS (1U << 2)
/* run applies the node's epilogue. */
#define SLUICE_OP_EPILOGUE (1U << 3)
/* Output shapes depend on the data: infer gives upper bounds, and the outputs are filled densely. */
#define SLUICE_OP_BOUNDED (1U << 4)

/* The most inputs, or outputs, of a node; as max_inputs, "any number". */
#define SLUICE_VARIADIC 65535

/**
 * struct sluice_op - an operator's definition. It needs a name, and one of view, run and execute.
 * In each mask of inputs, bit i stands for input i, and bit 31 for all later ones too.
 */
struct sluice_op {
	/* sizeof(struct sluice_op). Members past it are taken as zero. */
	size_t size;
	/* NULL or "" for ONNX's own. */
	const char *domain;
	const char *name;
	/* The lowest opset that this is right for. The latest definition that a model allows is used. */
	int since;
	uint32_t flags;

	/* The first min_inputs are required. With SLUICE_VARIADIC, none may be absent. */
	int min_inputs, max_inputs;
	/* 0 means 1. */
	int max_outputs;
	/* Mask of the types that input 0 may have; 0 means any. */
	uint32_t types;
	/* Inputs that must have input 0's type. */
	uint32_t same_type_inputs;
	/* Inputs whose elements infer reads, densely. It keeps what it needs: run does not see them. */
	uint32_t value_inputs;
	/* Inputs of which only the type and shape matter. */
	uint32_t shape_inputs;
	/* Inputs that output 0 may overwrite, when they are laid out alike. */
	uint32_t in_place_inputs;

	/* The attributes that it takes; any other is refused. */
	const struct sluice_param *params;
	size_t params_size;
	/* For callbacks that several operators share. */
	const void *data;

	/* Checks the node, and sets the outputs' types and shapes. Each starts as input 0's. */
	int (*infer)(struct sluice_node *node);

	/* Changes the layouts that the flags preset. */
	int (*layout)(const struct sluice_node *node, struct sluice_layout *in,
		      struct sluice_layout *out);

	/*
	 * For an operator whose outputs are views of input 0: sets the strides of output @i, and its
	 * @offset in elements. It may return false, unless the input is dense; the input is then copied.
	 */
	bool (*view)(struct sluice_node *node, int i, int64_t *offset);

	/*
	 * Says how the operator may be sliced; without this it is not. Regions start as broadcasting
	 * has them, and @cuts allows any box: sluice_region_elementwise() leaves both so.
	 */
	void (*region)(const struct sluice_node *node, struct sluice_cuts *cuts,
		       struct sluice_region *in, struct sluice_region *out);

	/*
	 * Plans the work for operands as run will see them, @in and @out. When those are slices,
	 * they are the largest ones, and @platform has one core.
	 */
	int (*tile)(const struct sluice_node *node, const struct sluice_view *in,
		    const struct sluice_view *out, const struct sluice_platform *platform,
		    struct sluice_tiling *tiling);

	/* Writes one @part of input @i at @packed. @source is that part's, with any positive strides. */
	int (*pack)(const struct sluice_node *node, int i, const struct sluice_view *source,
		    void *packed, uint32_t part);

	/* Computes one box. It is not called when every output is empty. */
	int (*run)(const struct sluice_op_task *task);

	/* Instead of run: allocates and launches for itself. See <sluice/context.h>. */
	int (*execute)(struct sluice_op_context *context);

	/* True, with @epilogue set, if this node does nothing to input 0 that an epilogue cannot. */
	bool (*as_epilogue)(const struct sluice_node *node, struct sluice_epilogue *epilogue);

	/* Presets what depends only on the platform. The result is kept, and tile starts from it. */
	int (*prepare)(const struct sluice_platform *platform, struct sluice_tiling *tiling);
};

/* The opset that selects each operator's latest definition. */
#define SLUICE_LATEST_OPSET INT32_MAX

/** sluice_op_register() - add an operator. @op is copied; what it points to must stay. */
int sluice_op_register(const struct sluice_op *op);

/**
 * sluice_plugin_load() - load the shared object at @path, which is not searched for, and call its
 * sluice_plugin_init(). Loading it again does nothing.
 */
int sluice_plugin_load(const char *path);

/** sluice_plugin_init() - what a plugin defines: it registers the plugin's operators. */
__attribute__((visibility("default"))) int sluice_plugin_init(void);

/** sluice_tiling_store() - copy @size bytes to the tiling's data; -E2BIG if they do not fit. */
int sluice_tiling_store(struct sluice_tiling *tiling, const void *data, size_t size);

/** sluice_op_find() - the definition for @opset; or NULL, with a message. */
const struct sluice_op *sluice_op_find(const char *domain, const char *name, int opset);

/** sluice_op_named() - sluice_op_find() for "Add", or for a domain, a dot and a name. */
const struct sluice_op *sluice_op_named(const char *name, int opset);

/** sluice_op_each() - call @fn for each definition, in order of domain, name and opset. */
void sluice_op_each(void (*fn)(const struct sluice_op *op, void *user), void *user);

/** sluice_infer_broadcast() - an infer callback: output 0 has all inputs' broadcast shape. */
int sluice_infer_broadcast(struct sluice_node *node);

/** sluice_region_elementwise() - a region callback for operators that work element by element. */
void sluice_region_elementwise(const struct sluice_node *node, struct sluice_cuts *cuts,
			       struct sluice_region *in, struct sluice_region *out);

/** sluice_axis() - check *@axis against @rank, and count a negative one from the end. */
int sluice_axis(int64_t *axis, int rank);

/** sluice_isa() - the kernels' instruction set: "baseline", "avx2", "avx512" or "neon". */
const char *sluice_isa(void);

#ifdef __cplusplus
}
#endif

#endif
