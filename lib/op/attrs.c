// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What eager calls and graphs both do with the attributes that they are given. */
#include "op/attrs.h"

int tensor_check(enum sluice_dtype dtype, const struct sluice_shape *shape)
{
	if (!sluice_dtype_size(dtype))
		return sluice_fail(-EOPNOTSUPP, "type %d is not supported", dtype);
	return sluice_shape_check(shape);
}

static int tensor_attr_check(const struct sluice_view *tensor)
{
	int err = tensor_check(tensor->dtype, &tensor->shape);

	if (!err && sluice_view_bytes(tensor) && (!tensor->data || !sluice_view_is_dense(tensor)))
		return sluice_fail(-EINVAL, "its tensor must be dense, and have its elements");
	return err;
}

static int attr_check(const struct sluice_attr *attr)
{
	bool is_list = attr->type < SLUICE_ATTR_TENSOR;

	if (attr->type < SLUICE_ATTR_INTS || attr->type > SLUICE_ATTR_GRAPH)
		return sluice_fail(-EINVAL, "its type is unknown");
	if (attr->count > INT32_MAX || (!attr->values && (attr->count || !is_list)))
		return sluice_fail(-EINVAL, "it has no value");
	for (size_t i = 0; attr->type == SLUICE_ATTR_STRINGS && i < attr->count; i++) {
		if (!attr->strings[i])
			return sluice_fail(-EINVAL, "string %zu is NULL", i);
	}
	return attr->type == SLUICE_ATTR_TENSOR ? tensor_attr_check(attr->tensor) : 0;
}

int attrs_check(const struct sluice_attr *attrs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		int err = attrs[i].name ? attr_check(&attrs[i]) :
					  sluice_fail(-EINVAL, "it has no name");

		if (err)
			return fail_context(err, "attribute '%s'", attrs[i].name ?: "");
	}
	return 0;
}

static const void *copy_strings(struct arena *arena, const struct sluice_attr *attr)
{
	char **strings = arena_new(arena, char *, attr->count);

	for (size_t i = 0; strings && i < attr->count; i++) {
		strings[i] = arena_strdup(arena, attr->strings[i]);
		if (!strings[i])
			return NULL;
	}
	return strings;
}

static const void *copy_tensor(struct arena *arena, const struct sluice_view *tensor)
{
	void *data = arena_copy(arena, tensor->data, sluice_view_bytes(tensor), 1);
	struct sluice_view copy = sluice_view_of(data, tensor->dtype, &tensor->shape);

	return data ? arena_copy(arena, &copy, 1, sizeof(copy)) : NULL;
}

struct sluice_attr *attrs_copy(struct arena *arena, const struct sluice_attr *attrs, size_t count)
{
	struct sluice_attr *copies = arena_copy(arena, attrs, count, sizeof(*attrs));

	for (size_t i = 0; copies && i < count; i++) {
		struct sluice_attr *attr = &copies[i];

		attr->name = arena_strdup(arena, attr->name);
		if (attr->type == SLUICE_ATTR_STRINGS)
			attr->values = copy_strings(arena, attr);
		else if (attr->type == SLUICE_ATTR_TENSOR)
			attr->values = copy_tensor(arena, attr->tensor);
		else if (attr->type != SLUICE_ATTR_GRAPH)
			attr->values = arena_copy(arena, attr->values, attr->count,
						  attr_number_size(attr));
		if (!attr->name || !attr->values)
			return NULL;
	}
	return copies;
}
