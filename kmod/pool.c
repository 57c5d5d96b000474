// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Pools: where a device's pages come from. System memory is taken from the page allocator as it is
 * needed. A carve-out or a BAR is one range with no struct page, which the pool maps and divides.
 */
#include <linux/io.h>

#include "driver.h"

/* A page is one chunk if it can be; on a fragmented machine, it is made of smaller ones. */
static const unsigned int sluice_chunk_shifts[] = { SLUICE_PAGE_SHIFT, PAGE_SHIFT + 3, PAGE_SHIFT };

static void sluice_system_free(struct sluice_page *page)
{
	for (unsigned int i = 0; i < page->nr_chunks; i++)
		__free_pages(page->chunks[i], page->shift - PAGE_SHIFT);
	kfree(page);
}

static struct page *sluice_chunk_alloc(int node, unsigned int order)
{
	/* Running out is the caller's ENOMEM, not a task for the OOM killer. */
	gfp_t gfp = GFP_USER | __GFP_ACCOUNT | __GFP_ZERO | __GFP_NOWARN | __GFP_COMP |
		    (order ? __GFP_NORETRY : __GFP_RETRY_MAYFAIL);

	if (node == NUMA_NO_NODE)
		return alloc_pages(gfp, order);
	return alloc_pages_node(node, gfp | __GFP_THISNODE, order);
}

static struct sluice_page *sluice_system_try(int node, unsigned int shift)
{
	unsigned int nr_chunks = SLUICE_PAGE_SIZE >> shift;
	struct sluice_page *page = kzalloc(struct_size(page, chunks, nr_chunks), SLUICE_GFP);

	if (!page)
		return NULL;
	page->shift = shift;
	for (; page->nr_chunks < nr_chunks; page->nr_chunks++) {
		struct page *chunk = sluice_chunk_alloc(node, shift - PAGE_SHIFT);

		if (!chunk) {
			sluice_system_free(page);
			return NULL;
		}
		page->chunks[page->nr_chunks] = chunk;
	}
	return page;
}

static struct sluice_page *sluice_system_alloc(const struct sluice_pool *pool)
{
	struct sluice_page *page = NULL;

	for (unsigned int i = 0; !page && i < ARRAY_SIZE(sluice_chunk_shifts); i++)
		page = sluice_system_try(pool->node, sluice_chunk_shifts[i]);
	return page;
}

/* Our pages cannot move, so a node's movable zone is of no use. */
static u64 sluice_node_bytes(int node, bool available)
{
	struct zone *zones = NODE_DATA(node)->node_zones;
	u64 pages = 0;

	for (struct zone *zone = zones; zone <= &zones[ZONE_NORMAL]; zone++) {
		if (available)
			pages += zone_page_state(zone, NR_FREE_PAGES) +
				 zone_page_state(zone, NR_ZONE_INACTIVE_FILE) +
				 zone_page_state(zone, NR_ZONE_ACTIVE_FILE);
		else
			pages += zone_managed_pages(zone);
	}
	return pages << PAGE_SHIFT;
}

static int sluice_system_open(struct sluice_pool *pool, const struct sluice_pool_spec *spec,
			      struct netlink_ext_ack *extack)
{
	if (pool->node == NUMA_NO_NODE)
		return sluice_pool_fit(pool, (u64)totalram_pages() << PAGE_SHIFT, extack);
	if (pool->node >= nr_node_ids || !node_online(pool->node))
		return sluice_refuse(extack, -ENOENT, "there is no such NUMA node");
	if (!sluice_node_bytes(pool->node, false))
		return sluice_refuse(extack, -ENOMEM,
				     "the node has no memory, or only movable: use online_kernel");
	return sluice_pool_fit(pool, sluice_node_bytes(pool->node, false), extack);
}

/* What the machine could supply, if the pool's own size were no limit. */
u64 sluice_pool_available(const struct sluice_pool *pool)
{
	if (pool->kind != SLUICE_POOL_SYSTEM)
		return U64_MAX;
	if (pool->node != NUMA_NO_NODE)
		return sluice_node_bytes(pool->node, true);
	return (u64)si_mem_available() << PAGE_SHIFT;
}

/* Pages are zeroed here, not as they are freed: firmware or a past life may have filled them. */
static struct sluice_page *sluice_range_alloc(struct sluice_pool *pool)
{
	struct sluice_page *page = kzalloc(sizeof(*page), SLUICE_GFP);
	int n;

	if (!page)
		return NULL;
	n = ida_alloc_max(&pool->taken, (pool->size >> SLUICE_PAGE_SHIFT) - 1, SLUICE_GFP);
	if (n < 0) {
		kfree(page);
		return NULL;
	}
	page->phys = pool->start + n * SLUICE_PAGE_SIZE;
	page->cpu = pool->base + n * SLUICE_PAGE_SIZE;
	if (pool->kind == SLUICE_POOL_BAR)
		memset_io(sluice_iomem(page->cpu), 0, SLUICE_PAGE_SIZE);
	else
		memset(page->cpu, 0, SLUICE_PAGE_SIZE);
	/* Combined and posted writes must land before another CPU or an engine can reach the page. */
	wmb();
	if (pool->kind == SLUICE_POOL_BAR)
		readb(sluice_iomem(page->cpu));
	return page;
}

/* A zeroed page. */
struct sluice_page *sluice_pool_alloc(struct sluice_device *sdev)
{
	struct sluice_pool *pool = &sdev->pool;
	struct sluice_page *page;

	if (!sluice_pool_enter(sdev))
		return ERR_PTR(-ENODEV);
	page = pool->kind == SLUICE_POOL_SYSTEM ? sluice_system_alloc(pool) :
						  sluice_range_alloc(pool);
	sluice_pool_exit(sdev);
	return page ?: ERR_PTR(-ENOMEM);
}

/* This touches no memory of the pool, which may have gone. */
static void sluice_pool_drop_page(struct sluice_buffer *buffer, struct sluice_page *page)
{
	struct sluice_pool *pool = &buffer->home->pool;

	if (pool->kind == SLUICE_POOL_SYSTEM) {
		sluice_system_free(page);
		return;
	}
	ida_free(&pool->taken, (page->phys - pool->start) >> SLUICE_PAGE_SHIFT);
	kfree(page);
}

const struct sluice_backing sluice_pool_backing = {
	.pooled = true,
	.drop_page = sluice_pool_drop_page,
};

/* Programs must map the memory as the kernel does. */
pgprot_t sluice_pool_prot(const struct sluice_pool *pool, pgprot_t prot)
{
	bool uncached = pool->flags & SLUICE_POOL_UNCACHED, bar = pool->kind == SLUICE_POOL_BAR;

	if (bar && uncached)
		return pgprot_noncached(prot);
	return bar || uncached ? pgprot_writecombine(prot) : prot;
}

/* Settle the pool's size, now that its memory is known to be @capacity long. */
int sluice_pool_fit(struct sluice_pool *pool, u64 capacity, struct netlink_ext_ack *extack)
{
	if (pool->size > capacity)
		return sluice_refuse(extack, -ENOSPC, "the size is more than the memory has");
	pool->size = min(round_down(pool->size ?: capacity, SLUICE_PAGE_SIZE),
			 (u64)INT_MAX << SLUICE_PAGE_SHIFT);
	if (!pool->size)
		return sluice_refuse(extack, -EINVAL, "a pool needs at least one page of 2 MiB");
	return 0;
}

static const struct {
	u32 flags;
	int (*open)(struct sluice_pool *pool, const struct sluice_pool_spec *spec,
		    struct netlink_ext_ack *extack);
	void (*close)(struct sluice_pool *pool);
} sluice_pool_kinds[] = {
	[SLUICE_POOL_SYSTEM] = { 0, sluice_system_open },
	[SLUICE_POOL_CARVEOUT] = { SLUICE_POOL_UNCACHED, sluice_carveout_open,
				   sluice_carveout_close },
	[SLUICE_POOL_BAR] = { SLUICE_POOL_UNCACHED | SLUICE_POOL_PEER_DMA, sluice_bar_open,
			      sluice_bar_close },
};

int sluice_pool_open(struct sluice_pool *pool, const struct sluice_pool_spec *spec,
		     struct netlink_ext_ack *extack)
{
	if (spec->flags & ~sluice_pool_kinds[spec->kind].flags)
		return sluice_refuse(extack, -EINVAL, "this kind of pool does not take that flag");
	pool->kind = spec->kind;
	pool->flags = spec->flags;
	pool->node = spec->node;
	pool->size = spec->size;
	strscpy(pool->source, spec->source ?: "", sizeof(pool->source));
	return sluice_pool_kinds[pool->kind].open(pool, spec, extack);
}

void sluice_pool_close(struct sluice_pool *pool)
{
	if (sluice_pool_kinds[pool->kind].close)
		sluice_pool_kinds[pool->kind].close(pool);
}
