/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A prepared call: all that does not depend on addresses. It is read-only once it is made. */
#ifndef EAGER_PREPARED_H
#define EAGER_PREPARED_H

#include <stdatomic.h>

#include <sluice/eager.h>

#include "launch/launch.h"
#include "launch/pack.h"
#include "op/attrs.h"
#include "tensor/tensor.h"

struct prepared_operand {
	/* The memory that the caller provides and the operator touches. */
	struct extent extent;
	/* Address bits that must be clear. */
	uintptr_t misalignment;
	/* An output that the caller provides. */
	bool given;
	/* An input that may be the very memory of output 0. */
	bool in_place;
	/* In bytes: of a view from its input, or of a packed input in the scratch memory. */
	int64_t offset;
	struct launch *pack;
};

struct prepared {
	atomic_uint references;
	struct sluice_node node;
	/* Copies that the node points to. */
	struct arena arena;

	/* For run. The scratch memory starts with that of the launches; packed inputs follow. */
	struct launch *launch;
	uint64_t scratch_bytes;
	bool packs;
	/* Quicker done than handed to another thread. */
	bool small;
	/* For view: the input's strides do not allow it. */
	bool needs_dense_input;
	/* For execute. */
	struct sluice_tiling tiling;

	struct prepared_operand operand[];
};

/* Input or output @i of @call, numbered as a node's operands are; NULL if it is absent or new. */
static inline const struct sluice_tensor *call_operand(const struct sluice_call *call, int i)
{
	const struct sluice_tensor *tensor = i < call->n_inputs ? call->in[i] :
								  call->out[i - call->n_inputs];

	return tensor && tensor->view.dtype ? tensor : NULL;
}

/* Finds the operator, and checks the counts. */
int call_find_op(const struct sluice_call *call, const struct sluice_op **op);

/* Refuses value input @i unless its elements can be read. */
int call_check_value(const struct sluice_call *call, int i);

/* The value inputs' elements must be ready. A failure's message names the operator. */
int prepared_create(const struct sluice_op *op, const struct sluice_call *call,
		    const struct sluice_platform *platform, struct prepared **prepared);

static inline struct prepared *prepared_get(struct prepared *prepared)
{
	prepared->references++;
	return prepared;
}

/* NULL is ignored. */
void prepared_put(struct prepared *prepared);

#endif
