/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Checking and copying lists of attributes. */
#ifndef OP_ATTRS_H
#define OP_ATTRS_H

#include <sluice/op.h>

#include "base/arena.h"

/* A deep copy, but for graphs; or NULL, with a message. */
struct sluice_attr *attrs_copy(struct arena *arena, const struct sluice_attr *attrs, size_t count);

/* Refuses what attrs_copy() could not copy. */
int attrs_check(const struct sluice_attr *attrs, size_t count);

/* Refuses an unknown type, and a shape past the limits. */
int tensor_check(enum sluice_dtype dtype, const struct sluice_shape *shape);

/* The bytes in an element of a list of integers or floats. */
static inline size_t attr_number_size(const struct sluice_attr *attr)
{
	return attr->type == SLUICE_ATTR_INTS ? sizeof(int64_t) : sizeof(float);
}

#endif
