// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Sparse buffers.
 *
 * Engines read a buffer's page table with no lock. That is safe because a launch joins its client's
 * list before it checks that its pages are there, and no page that a listed launch spans is removed.
 */
#include <linux/sched/signal.h>

#include "launch.h"

static void sluice_buffer_close(struct sluice_object *object)
{
	struct sluice_buffer *buffer = container_of(object, struct sluice_buffer, object);

	if (!buffer->backing->pooled)
		return;
	mutex_lock(&buffer->lock);
	buffer->closed = true;
	sluice_mmap_revoke(buffer, 0, buffer->size);
	mutex_unlock(&buffer->lock);
}

static void sluice_buffer_refund(struct sluice_buffer *buffer, unsigned long nr_pages)
{
	u64 bytes = nr_pages * SLUICE_PAGE_SIZE;

	sluice_usage_settle(buffer->object.client, -(s64)bytes, bytes);
}

static void sluice_buffer_free(struct sluice_object *object)
{
	struct sluice_buffer *buffer = container_of(object, struct sluice_buffer, object);
	struct sluice_page *page;
	unsigned long index;

	xa_for_each(&buffer->pages, index, page) {
		buffer->backing->drop_page(buffer, page);
		cond_resched();
	}
	xa_destroy(&buffer->pages);
	if (buffer->backing->pooled)
		sluice_buffer_refund(buffer,
				     (buffer->size >> SLUICE_PAGE_SHIFT) - buffer->nr_missing);
	if (buffer->backing->free)
		buffer->backing->free(buffer);
	mutex_destroy(&buffer->change_lock);
	mutex_destroy(&buffer->lock);
	kfree(buffer);
}

const struct sluice_object_type sluice_buffer_type = {
	.close = sluice_buffer_close,
	.free = sluice_buffer_free,
};

struct sluice_buffer *sluice_buffer_new(struct sluice_client *client,
					const struct sluice_backing *backing, u64 size)
{
	struct sluice_buffer *buffer = kzalloc(sizeof(*buffer), SLUICE_GFP);

	if (!buffer)
		return NULL;
	sluice_object_init(&buffer->object, client, &sluice_buffer_type);
	buffer->backing = backing;
	buffer->size = size;
	buffer->nr_missing = backing->pooled ? size >> SLUICE_PAGE_SHIFT : 0;
	mutex_init(&buffer->change_lock);
	mutex_init(&buffer->lock);
	xa_init_flags(&buffer->pages, XA_FLAGS_ACCOUNT);
	return buffer;
}

void sluice_buffer_set_home(struct sluice_buffer *buffer, struct sluice_device *home)
{
	buffer->home = home;
	buffer->iomem = home->pool.kind == SLUICE_POOL_BAR;
	buffer->awkward = buffer->iomem || home->pool.flags & SLUICE_POOL_UNCACHED;
}

int sluice_buffer_create(struct sluice_call *call)
{
	struct sluice_buffer_args *args = &call->args.buffer;
	struct sluice_buffer *buffer;
	int err;

	if (args->flags || !args->size || args->size > SLUICE_MAX_BUFFER_SIZE ||
	    !IS_ALIGNED(args->size, SLUICE_PAGE_SIZE))
		return -EINVAL;
	buffer = sluice_buffer_new(call->client, &sluice_pool_backing, args->size);
	if (!buffer)
		return -ENOMEM;
	sluice_buffer_set_home(buffer, call->client->sdev);
	err = sluice_handle_reserve(call, &buffer->object, &args->handle);
	if (!err)
		args->mmap_offset = sluice_mmap_offset(args->handle);
	return err;
}

int sluice_buffer_store(struct sluice_buffer *buffer, unsigned long index, struct sluice_page *page,
			gfp_t gfp)
{
	if (index < ARRAY_SIZE(buffer->low))
		buffer->low[index] = page;
	return xa_err(xa_store(&buffer->pages, index, page, gfp));
}

/* The chunk that holds @offset, whose page must stay committed. Returns how far in that is. */
size_t sluice_buffer_chunk(struct sluice_buffer *buffer, u64 offset, struct sluice_extent *extent)
{
	u64 at = buffer->skew + offset;
	unsigned long index = at >> SLUICE_PAGE_SHIFT;
	const struct sluice_page *page;
	struct page *chunk;

	page = index < ARRAY_SIZE(buffer->low) ? buffer->low[index] :
						 xa_load(&buffer->pages, index);
	if (!page->nr_chunks) {
		*extent = (struct sluice_extent){ page->cpu, page->phys, SLUICE_PAGE_SIZE };
		return at % SLUICE_PAGE_SIZE;
	}
	chunk = page->chunks[(at % SLUICE_PAGE_SIZE) >> page->shift];
	extent->cpu = page_address(chunk);
	extent->phys = PFN_PHYS(page_to_pfn(chunk));
	extent->length = 1UL << page->shift;
	return at & (extent->length - 1);
}

/* As much as is contiguous at @offset, up to @limit and within its page. */
void sluice_buffer_extent(struct sluice_buffer *buffer, u64 offset, size_t limit,
			  struct sluice_extent *extent)
{
	size_t skip = sluice_buffer_chunk(buffer, offset, extent);
	struct sluice_extent next;

	limit = min_t(u64, limit, SLUICE_PAGE_SIZE - (buffer->skew + offset) % SLUICE_PAGE_SIZE);
	extent->cpu += skip;
	extent->phys += skip;
	extent->length -= skip;
	while (extent->length < limit) {
		sluice_buffer_chunk(buffer, offset + extent->length, &next);
		if (next.phys != extent->phys + extent->length)
			break;
		extent->length += next.length;
	}
	extent->length = min(extent->length, limit);
}

bool sluice_buffer_has_pages(struct sluice_buffer *buffer, const struct sdma_range *range)
{
	if (!range->end)
		return true;
	for (u64 i = range->start >> SLUICE_PAGE_SHIFT; i << SLUICE_PAGE_SHIFT < range->end; i++)
		if (!xa_load(&buffer->pages, i))
			return false;
	smp_rmb(); /* Each page went into @low before the table. */
	return true;
}

/* Allocate what is missing from @first to @last onto @list, and reserve its places in the table. */
static int sluice_buffer_gather(struct sluice_buffer *buffer, unsigned long first,
				unsigned long last, struct list_head *list)
{
	for (unsigned long index = first; index <= last; index++) {
		struct sluice_page *page;

		if (xa_load(&buffer->pages, index))
			continue;
		if (fatal_signal_pending(current))
			return -EINTR;
		page = sluice_pool_alloc(buffer->home);
		if (IS_ERR(page))
			return PTR_ERR(page);
		page->index = index;
		list_add_tail(&page->node, list);
		if (xa_reserve(&buffer->pages, index, SLUICE_GFP))
			return -ENOMEM;
		cond_resched();
	}
	return 0;
}

static void sluice_buffer_discard(struct sluice_buffer *buffer, struct list_head *list)
{
	struct sluice_page *page, *next;

	list_for_each_entry_safe(page, next, list, node) {
		xa_release(&buffer->pages, page->index);
		buffer->backing->drop_page(buffer, page);
		cond_resched();
	}
}

/* A launch may use a page as soon as it is in the table, so none goes in until all can. */
static int sluice_buffer_fill(struct sluice_buffer *buffer, unsigned long first, unsigned long last,
			      unsigned long count)
{
	struct sluice_client *client = buffer->object.client;
	u64 bytes = count * SLUICE_PAGE_SIZE;
	struct sluice_page *page;
	LIST_HEAD(list);
	int err = sluice_usage_reserve(client, bytes);

	if (err)
		return err;
	err = sluice_buffer_gather(buffer, first, last, &list);
	if (err) {
		sluice_buffer_discard(buffer, &list);
		sluice_usage_settle(client, 0, bytes);
		return err;
	}
	list_for_each_entry(page, &list, node)
		sluice_buffer_store(buffer, page->index, page, GFP_NOWAIT);
	/* Pairs with sluice_buffer_is_committed(). */
	smp_store_release(&buffer->nr_missing, buffer->nr_missing - count);
	sluice_usage_settle(client, bytes, 0);
	return 0;
}

static int sluice_buffer_add(struct sluice_buffer *buffer, unsigned long first, unsigned long last)
{
	unsigned long missing = last - first + 1, index;
	struct sluice_page *page;
	int err;

	xa_for_each_range(&buffer->pages, index, page, first, last)
		missing--;
	err = missing ? sluice_buffer_fill(buffer, first, last, missing) : 0;
	if (err == -ENOMEM || err == -EDQUOT)
		sluice_event(buffer->home,
			     err == -ENOMEM ? SLUICE_EVENT_NO_MEMORY : SLUICE_EVENT_OVER_QUOTA,
			     buffer->object.client, NULL, missing * SLUICE_PAGE_SIZE);
	return err;
}

static int sluice_buffer_remove(struct sluice_buffer *buffer, unsigned long first,
				unsigned long last)
{
	u64 start = first * SLUICE_PAGE_SIZE, end = (last + 1) * SLUICE_PAGE_SIZE;
	struct sluice_client *client = buffer->object.client;
	unsigned long count = 0, index;
	struct sluice_page *page;
	LIST_HEAD(list);

	xa_for_each_range(&buffer->pages, index, page, first, last)
		if (atomic_read_acquire(&page->loans))
			return -EBUSY;
	mutex_lock(&buffer->lock);
	mutex_lock(&client->lock);
	if (sluice_launches_hold(buffer, start, end)) {
		mutex_unlock(&client->lock);
		mutex_unlock(&buffer->lock);
		return -EBUSY;
	}
	xa_for_each_range(&buffer->pages, index, page, first, last) {
		xa_erase(&buffer->pages, index);
		list_add_tail(&page->node, &list);
		count++;
	}
	WRITE_ONCE(buffer->nr_missing, buffer->nr_missing + count);
	mutex_unlock(&client->lock);
	sluice_mmap_revoke(buffer, start, end - start);
	mutex_unlock(&buffer->lock);

	sluice_buffer_discard(buffer, &list);
	sluice_buffer_refund(buffer, count);
	return 0;
}

/* Whether these are whole pages of a buffer that has its own. */
bool sluice_buffer_has_range(const struct sluice_buffer *buffer, u64 offset, u64 size)
{
	return buffer->backing->pooled && size && IS_ALIGNED(offset | size, SLUICE_PAGE_SIZE) &&
	       offset <= buffer->size && size <= buffer->size - offset;
}

static int sluice_buffer_change(struct sluice_client *client, const struct sluice_range_args *args,
				int (*change)(struct sluice_buffer *, unsigned long, unsigned long))
{
	struct sluice_buffer *buffer;
	int err;

	if (args->flags)
		return -EINVAL;
	buffer = sluice_object_get(client, args->handle, &sluice_buffer_type);
	if (!buffer)
		return -ENOENT;
	err = -EINVAL;
	if (!sluice_buffer_has_range(buffer, args->offset, args->size))
		goto put_buffer;
	err = mutex_lock_killable(&buffer->change_lock);
	if (err)
		goto put_buffer;
	err = change(buffer, args->offset >> SLUICE_PAGE_SHIFT,
		     (args->offset + args->size - 1) >> SLUICE_PAGE_SHIFT);
	mutex_unlock(&buffer->change_lock);
put_buffer:
	sluice_object_put(&buffer->object);
	return err;
}

int sluice_buffer_commit(struct sluice_call *call)
{
	return sluice_buffer_change(call->client, &call->args.range, sluice_buffer_add);
}

int sluice_buffer_release(struct sluice_call *call)
{
	return sluice_buffer_change(call->client, &call->args.range, sluice_buffer_remove);
}
