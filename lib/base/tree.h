/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Trees of tsearch() whose keys belong to someone else. */
#ifndef BASE_TREE_H
#define BASE_TREE_H

#include <search.h>
#include <stddef.h>

static inline void tree_keep_key(void *key)
{
}

/* Empties the tree at *@root, and frees none of its keys. */
static inline void tree_clear(void **root)
{
	tdestroy(*root, tree_keep_key);
	*root = NULL;
}

#endif
