/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* An allocator that takes no memory, for sluice replay and for the allocator's benchmark. */
#ifndef CLI_COUNTER_H
#define CLI_COUNTER_H

#include <sluice/memory.h>

struct page_counter {
	uint64_t bytes, peak_bytes;
};

/* Its device only counts its pages in @counter, and its addresses lead nowhere. */
int counting_allocator_create(struct page_counter *counter, uint64_t limit_bytes,
			      struct sluice_allocator **allocator);

#endif
