// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A backing for the allocator that only counts. */
#include "base/base.h"
#include "counter.h"

#define DEVICE_BYTES (1ULL << 44)
#define PAGE_BYTES (2 * MiB)

static int query(void *user, uint64_t *total_bytes, uint64_t *free_bytes)
{
	*total_bytes = *free_bytes = DEVICE_BYTES;
	return 0;
}

static int reserve(void *user, uint64_t size, void **base)
{
	*base = (void *)PAGE_BYTES;
	return 0;
}

static void unreserve(void *user, void *base, uint64_t size)
{
}

static int commit(void *user, uint64_t offset, uint64_t size)
{
	struct page_counter *counter = user;

	counter->bytes += size;
	counter->peak_bytes = max(counter->peak_bytes, counter->bytes);
	return 0;
}

static int release(void *user, uint64_t offset, uint64_t size)
{
	struct page_counter *counter = user;

	counter->bytes -= size;
	return 0;
}

int counting_allocator_create(struct page_counter *counter, uint64_t limit_bytes,
			      struct sluice_allocator **allocator)
{
	struct sluice_memory_options limit = { .limit_bytes = limit_bytes };
	struct sluice_backing backing = {
		.page_bytes = PAGE_BYTES,
		.query = query,
		.reserve = reserve,
		.unreserve = unreserve,
		.commit = commit,
		.release = release,
		.user = counter,
	};

	return sluice_allocator_create_custom(&backing, &limit, allocator);
}
