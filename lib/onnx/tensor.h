/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* TensorProto, and the types of tensors. */
#ifndef ONNX_TENSOR_H
#define ONNX_TENSOR_H

#include <sluice/graph.h>

#include "onnx/wire.h"

/* A tensor whose elements have not been read. */
struct stored_tensor {
	struct range message;
	const char *name;
	/* Without data. */
	struct sluice_view view;
	/* If the elements lie ready in one piece, where; in the source unless @external is set. */
	bool is_raw;
	struct range raw;
	const char *external;
};

/* Checks all that it can without reading elements. Strings are put in @arena. */
int stored_tensor_parse(struct source *source, struct arena *arena, struct range message,
			struct stored_tensor *tensor);

int stored_tensor_read(struct source *source, const struct stored_tensor *tensor, void *to);

/* Reads a ValueInfoProto, but for its name. */
int port_parse(struct source *source, struct arena *arena, struct range message,
	       struct sluice_port *port);

#endif
