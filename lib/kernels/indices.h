/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Indices that come from a tensor. A negative one counts from the end of its axis. */
#ifndef KERNELS_INDICES_H
#define KERNELS_INDICES_H

#include "base/base.h"

static inline int check_index(int64_t index, int64_t size)
{
	if (index >= -size && index < size)
		return 0;
	return sluice_fail(-ERANGE, "index %" PRId64 " is out of range for a size of %" PRId64,
			   index, size);
}

#endif
