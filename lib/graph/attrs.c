// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Hashing lists of attributes. */
#include "graph/graph.h"

XXH128_hash_t attrs_hash(XXH128_hash_t hash, const struct sluice_attr *attrs, size_t count)
{
	for (const struct sluice_attr *attr = attrs; attr < attrs + count; attr++) {
		hash = hash_more(hash, attr->name, strlen(attr->name));
		for (size_t i = 0; attr->type == SLUICE_ATTR_STRINGS && i < attr->count; i++)
			hash = hash_more(hash, attr->strings[i], strlen(attr->strings[i]));
		if (attr->type == SLUICE_ATTR_TENSOR)
			hash = hash_more(hash_type(hash, attr->tensor), attr->tensor->data,
					 sluice_view_bytes(attr->tensor));
		else if (attr->type == SLUICE_ATTR_GRAPH)
			hash = hash_more(hash, &attr->values, sizeof(attr->values));
		else if (attr->type != SLUICE_ATTR_STRINGS)
			hash = hash_more(hash, attr->values, attr->count * attr_number_size(attr));
	}
	return hash;
}
