// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Imported dma-bufs. An importer may not look at the exporter's pages, so the CPU goes through a
 * vmap, inside begin and end, and a channel through an attachment that it makes at first use.
 * The "physical" address of such a buffer's extent is its offset.
 */
#include <linux/bsearch.h>
#include <linux/dma-buf.h>
#include <linux/hash.h>
#include <linux/module.h>

#include "channel.h"

struct sluice_dmabuf {
	struct dma_buf *dmabuf;
	struct dma_buf_attachment *anchor; /* never mapped; it keeps @map in place */
	struct iosys_map map; /* null if the CPU cannot reach the buffer */
	struct list_head attachments;
};

struct sluice_segment {
	u64 offset, length;
	dma_addr_t address;
};

/* It ends with its buffer or with its channel, whichever goes first. */
struct sluice_attachment {
	struct list_head buffer_node, channel_node;
	struct sluice_channel *channel;
	struct dma_buf_attachment *attach;
	struct sg_table *table; /* NULL if the channel cannot reach the buffer */
	enum dma_data_direction direction;
	struct sluice_segment *segments;
};

/* Both lists of every attachment. */
static DEFINE_MUTEX(sluice_attachments_lock);

/*
 * The CPU's access to a dma-buf, by any client. Exporters maintain the caches of all of it, so one
 * piece's end would undo another's work; and udmabuf's begin leaks if two threads call it at once.
 */
#define ACCESS_LOCK_BITS 6
static struct mutex sluice_access_locks[1 << ACCESS_LOCK_BITS];

void __init sluice_dmabuf_init(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(sluice_access_locks); i++)
		mutex_init(&sluice_access_locks[i]);
}

static enum dma_data_direction sluice_dmabuf_direction(const struct sluice_buffer *buffer)
{
	return buffer->read_only ? DMA_TO_DEVICE : DMA_BIDIRECTIONAL;
}

static void sluice_attachment_unmap(struct sluice_attachment *at)
{
	if (at->table)
		dma_buf_unmap_attachment_unlocked(at->attach, at->table, at->direction);
	if (at->attach)
		dma_buf_detach(at->attach->dmabuf, at->attach);
	at->table = NULL;
	at->attach = NULL;
}

static void sluice_attachment_free(struct sluice_attachment *at)
{
	sluice_attachment_unmap(at);
	list_del(&at->buffer_node);
	list_del(&at->channel_node);
	kvfree(at->segments);
	kfree(at);
}

static bool sluice_attachment_map(struct sluice_attachment *at, struct dma_buf *dmabuf)
{
	struct dma_buf_attachment *attach = dma_buf_attach(dmabuf, at->channel->dma_dev);
	struct scatterlist *sg;
	struct sg_table *table;
	u64 offset = 0;
	int i;

	if (IS_ERR(attach))
		return false;
	at->attach = attach;
	table = dma_buf_map_attachment_unlocked(attach, at->direction);
	if (IS_ERR(table))
		return false;
	at->table = table;
	at->segments =
		kvmalloc_array(table->nents, sizeof(*at->segments), GFP_KERNEL | __GFP_NOWARN);
	if (!at->segments)
		return false;
	for_each_sgtable_dma_sg(table, sg, i) {
		at->segments[i] =
			(struct sluice_segment){ offset, sg_dma_len(sg), sg_dma_address(sg) };
		offset += sg_dma_len(sg);
	}
	return true;
}

static struct sluice_attachment *sluice_attachment_get(struct sluice_channel *channel,
						       struct sluice_buffer *buffer)
{
	struct sluice_attachment *at;

	list_for_each_entry(at, &buffer->dmabuf->attachments, buffer_node)
		if (at->channel == channel)
			return at;
	at = kzalloc(sizeof(*at), GFP_KERNEL | __GFP_NOWARN);
	if (!at)
		return NULL;
	at->channel = channel;
	at->direction = sluice_dmabuf_direction(buffer);
	list_add(&at->buffer_node, &buffer->dmabuf->attachments);
	list_add(&at->channel_node, &channel->attachments);
	if (!sluice_attachment_map(at, buffer->dmabuf->dmabuf))
		sluice_attachment_unmap(at);
	return at;
}

static int sluice_segment_compare(const void *key, const void *element)
{
	const struct sluice_segment *segment = element;
	u64 offset = *(const phys_addr_t *)key;

	return offset < segment->offset ? -1 : offset - segment->offset >= segment->length;
}

/* Turn the extent's offset into the channel's DMA address, perhaps shortening it; or return false. */
bool sluice_dmabuf_locate(struct sluice_channel *channel, struct sluice_buffer *buffer,
			  struct sluice_extent *extent)
{
	const struct sluice_segment *segment = NULL;
	struct sluice_attachment *at;

	/* Such a device may bounce, and a mapping that lasts would be a stale copy. */
	if (dma_max_mapping_size(channel->dma_dev) != SIZE_MAX)
		return false;
	mutex_lock(&sluice_attachments_lock);
	at = sluice_attachment_get(channel, buffer);
	mutex_unlock(&sluice_attachments_lock);
	if (at && at->table)
		segment = bsearch(&extent->phys, at->segments, at->table->nents, sizeof(*segment),
				  sluice_segment_compare);
	if (!segment)
		return false;
	extent->length =
		min_t(u64, extent->length, segment->offset + segment->length - extent->phys);
	extent->phys += segment->address - segment->offset;
	return true;
}

void sluice_dmabufs_detach(struct sluice_channel *channel)
{
	struct sluice_attachment *at, *next;

	mutex_lock(&sluice_attachments_lock);
	list_for_each_entry_safe(at, next, &channel->attachments, channel_node)
		sluice_attachment_free(at);
	mutex_unlock(&sluice_attachments_lock);
}

/* These two take any buffer, or NULL. Exporters keep the first direction, so it never varies. */
static int sluice_dmabuf_begin(struct sluice_buffer *buffer)
{
	if (!buffer || !buffer->dmabuf)
		return 0;
	if (iosys_map_is_null(&buffer->dmabuf->map))
		return -EOPNOTSUPP;
	return dma_buf_begin_cpu_access(buffer->dmabuf->dmabuf, DMA_BIDIRECTIONAL) ? -EIO : 0;
}

static void sluice_dmabuf_end(struct sluice_buffer *buffer)
{
	if (buffer && buffer->dmabuf)
		dma_buf_end_cpu_access(buffer->dmabuf->dmabuf, DMA_BIDIRECTIONAL);
}

/* The lock of @buffer, or of @other if only that is a dma-buf. */
static struct mutex *sluice_access_lock(const struct sluice_buffer *buffer,
					const struct sluice_buffer *other)
{
	const struct sluice_dmabuf *import = buffer && buffer->dmabuf ? buffer->dmabuf :
									other->dmabuf;

	return &sluice_access_locks[hash_ptr(import->dmabuf, ACCESS_LOCK_BITS)];
}

/* Call @move, with the CPU allowed at the one or two dma-bufs of @piece. */
int sluice_dmabuf_access(const struct sdma_piece *piece,
			 void (*move)(const struct sdma_piece *piece))
{
	struct sluice_buffer *dst = piece->dst_buffer, *src = piece->src_buffer;
	struct mutex *first = sluice_access_lock(dst, src), *second = sluice_access_lock(src, dst);
	int err;

	if (first > second)
		swap(first, second);
	mutex_lock(first);
	if (second != first)
		mutex_lock_nested(second, SINGLE_DEPTH_NESTING);
	err = sluice_dmabuf_begin(dst);
	if (err)
		goto unlock;
	err = sluice_dmabuf_begin(src);
	if (!err) {
		move(piece);
		sluice_dmabuf_end(src);
	}
	sluice_dmabuf_end(dst);
unlock:
	if (second != first)
		mutex_unlock(second);
	mutex_unlock(first);
	return err;
}

/* Linux 6.11 and 6.12 map each small page of a udmabuf's huge page to its first, so show no tail. */
static bool sluice_vmap_is_aliased(const struct dma_buf *dmabuf, const struct iosys_map *map)
{
	bool has_head = false;

	if (strcmp(dmabuf->exp_name, "udmabuf"))
		return false;
	for (size_t at = 0; at < dmabuf->size; at += PAGE_SIZE) {
		struct page *page = vmalloc_to_page(map->vaddr + at);

		if (PageTail(page))
			return false;
		has_head |= PageHead(page);
	}
	return has_head;
}

static void sluice_dmabuf_vunmap(struct sluice_dmabuf *import)
{
	if (iosys_map_is_set(&import->map))
		dma_buf_vunmap_unlocked(import->dmabuf, &import->map);
	if (import->anchor)
		dma_buf_detach(import->dmabuf, import->anchor);
	iosys_map_clear(&import->map);
	import->anchor = NULL;
}

/*
 * A vmap does not keep a GPU's buffer from being evicted. An attachment does, unless the exporter
 * has a pin operation: then only mapping it for DMA would, and the CPU must do without.
 */
static int sluice_dmabuf_vmap(struct sluice_dmabuf *import, struct device *dev)
{
	struct dma_buf *dmabuf = import->dmabuf;
	struct dma_buf_attachment *anchor;
	int err;

	if (dmabuf->ops->pin)
		return -EOPNOTSUPP;
	anchor = dma_buf_attach(dmabuf, dev);
	if (IS_ERR(anchor))
		return PTR_ERR(anchor);
	import->anchor = anchor;
	err = dma_buf_vmap_unlocked(dmabuf, &import->map);
	if (!err && sluice_vmap_is_aliased(dmabuf, &import->map))
		err = -EOPNOTSUPP;
	if (err)
		sluice_dmabuf_vunmap(import);
	return err;
}

static void sluice_dmabuf_drop_page(struct sluice_buffer *buffer, struct sluice_page *page)
{
	kfree(page);
}

static void sluice_dmabuf_free(struct sluice_buffer *buffer)
{
	struct sluice_dmabuf *import = buffer->dmabuf;
	struct sluice_attachment *at, *next;

	if (!import)
		return;
	mutex_lock(&sluice_attachments_lock);
	list_for_each_entry_safe(at, next, &import->attachments, buffer_node)
		sluice_attachment_free(at);
	mutex_unlock(&sluice_attachments_lock);
	sluice_dmabuf_vunmap(import);
	dma_buf_put(import->dmabuf);
	sluice_usage_unimport(buffer->object.client, buffer->size);
	kfree(import);
}

static const struct sluice_backing sluice_dmabuf_backing = {
	.drop_page = sluice_dmabuf_drop_page,
	.free = sluice_dmabuf_free,
};

static int sluice_dmabuf_fill(struct sluice_buffer *buffer)
{
	const struct iosys_map *map = &buffer->dmabuf->map;
	void *cpu = map->is_iomem ? (void __force *)map->vaddr_iomem : map->vaddr;

	buffer->iomem = map->is_iomem;
	buffer->awkward = true;
	for (u64 offset = 0; offset < buffer->size; offset += SLUICE_PAGE_SIZE) {
		struct sluice_page *page = kzalloc(sizeof(*page), SLUICE_GFP);

		if (!page)
			return -ENOMEM;
		page->cpu = cpu + offset;
		page->phys = offset;
		if (sluice_buffer_store(buffer, offset >> SLUICE_PAGE_SHIFT, page, SLUICE_GFP)) {
			kfree(page);
			return -ENOMEM;
		}
		cond_resched();
	}
	return 0;
}

static int sluice_dmabuf_adopt(struct sluice_buffer *buffer, struct dma_buf *dmabuf, u32 flags)
{
	struct sluice_client *client = buffer->object.client;
	fmode_t mode = FMODE_READ | (flags & SLUICE_REGISTER_WRITE ? FMODE_WRITE : 0);
	struct sluice_dmabuf *import;

	if (mode & ~dmabuf->file->f_mode)
		return -EACCES;
	if (dmabuf->size > SLUICE_MAX_BUFFER_SIZE)
		return -E2BIG;
	if (!sluice_usage_import(client, buffer->size))
		return -EMFILE;
	import = kzalloc(sizeof(*import), SLUICE_GFP);
	if (!import) {
		sluice_usage_unimport(client, buffer->size);
		return -ENOMEM;
	}
	get_dma_buf(dmabuf);
	import->dmabuf = dmabuf;
	INIT_LIST_HEAD(&import->attachments);
	buffer->dmabuf = import;
	if (sluice_dmabuf_vmap(import, client->sdev->misc.this_device) == -ENOMEM)
		return -ENOMEM;
	return sluice_dmabuf_fill(buffer);
}

struct sluice_buffer *sluice_dmabuf_new(struct sluice_client *client,
					const struct sluice_import_args *args)
{
	struct dma_buf *dmabuf = dma_buf_get(args->fd);
	struct sluice_buffer *buffer;
	int err;

	if (IS_ERR(dmabuf))
		return ERR_CAST(dmabuf);
	buffer = sluice_buffer_new(client, &sluice_dmabuf_backing, dmabuf->size);
	err = buffer ? sluice_dmabuf_adopt(buffer, dmabuf, args->flags) : -ENOMEM;
	dma_buf_put(dmabuf);
	if (!err)
		return buffer;
	if (buffer)
		sluice_object_put(&buffer->object);
	return ERR_PTR(err);
}

SLUICE_IMPORT_DMA_BUF;
