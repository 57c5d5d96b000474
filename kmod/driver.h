/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The module's objects.
 *
 * An open file is a client, which names buffers, contexts and queues by handle. A launch holds its
 * queue, context and buffers; each of those holds its client; and a client holds its device and the
 * module. So closing never waits: whatever an engine may still write simply stays alive.
 *
 * Lock order: sluice_admin_lock, mmap_lock, sluice_buffer.change_lock, sluice_buffer.lock,
 * sluice_pool.access, sluice_client.lock, sluice_device.config_lock, sluice_device.lock.
 * User memory is never touched under one of ours.
 */
#ifndef SLUICE_DRIVER_H
#define SLUICE_DRIVER_H

#include <linux/fs.h>
#include <linux/idr.h>
#include <linux/kref.h>
#include <linux/miscdevice.h>
#include <linux/netlink.h>
#include <linux/ratelimit.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/sluice_netlink.h>
#include <linux/uaccess.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "compat.h"
#include "core/sdma.h"

#define SLUICE_PAGE_SHIFT 21
#define SLUICE_PAGE_SIZE BIT_ULL(SLUICE_PAGE_SHIFT)

/* For whatever a user sizes: charged to the user's cgroup, and no cause for alarm if it fails. */
#define SLUICE_GFP (GFP_KERNEL_ACCOUNT | __GFP_NOWARN)

#define SLUICE_NR_COUNTERS (sizeof(struct sluice_counters) / sizeof(u64))

/* Tell the administrator why, and yield @err. */
#define sluice_refuse(extack, err, why)      \
	({                                   \
		NL_SET_ERR_MSG(extack, why); \
		err;                         \
	})

struct pci_dev;

/* Makes changes to devices and their channels one at a time. It may be held for long. */
extern struct mutex sluice_admin_lock;
/* Lanes can sleep on their clients' locks, so they are kept from engines and watchdogs. */
extern struct workqueue_struct *sluice_wq, *sluice_client_wq;
extern unsigned int sluice_workers;
extern unsigned int sluice_inline_bytes;
extern unsigned int sluice_stall_ms;
extern bool sluice_terminate;

/* What pulls pieces from the scheduler: a CPU worker or a DMA channel. */
struct sluice_engine {
	struct sluice_device *sdev;
	struct delayed_work work;
	struct list_head idle; /* on one of the device's idle lists, while it wants a kick */
	bool dma;
	bool working; /* may be given pieces */
};

/* What the administrator asks for. */
struct sluice_pool_spec {
	enum sluice_pool_kind kind;
	u32 flags;
	u64 size; /* 0 for all there is */
	int node;
	u64 address;
	const char *source; /* a reserved-memory node or a PCI function; or NULL */
	u32 bar;
};

struct sluice_pool {
	enum sluice_pool_kind kind;
	u32 flags;
	u64 size;
	int node;
	char source[SLUICE_NAME_SIZE];
	/* Read-held to fill or map pages, so that removal can wait for that. */
	struct rw_semaphore access;

	/* A carve-out or a BAR. */
	phys_addr_t start;
	void *base;
	struct ida taken; /* pages */
	const struct pci_dev *pdev; /* only to compare with */
	u32 bar;
};

struct sluice_device {
	struct kref ref;
	u32 id;
	char name[16];
	struct miscdevice misc;
	struct device *dev; /* a reference to that of @misc, once it has been registered */
	struct sluice_pool pool;
	struct ratelimit_state client_events;

	/* The users' lives, and taking channels out. Quotas change under this and @lock. */
	struct mutex config_lock;
	struct xarray users; /* by uid */
	struct xarray channels; /* changes also need sluice_admin_lock */
	u64 quota; /* for a user who has none; 0 for no limit */

	/*
	 * The fields below, all places on these lists, the users' and clients' usage, every queue,
	 * and the run of every queued launch unless it is exclusive.
	 */
	spinlock_t lock;
	bool dead;
	struct list_head ready; /* users that have a launch with a piece ready */
	struct list_head idle_workers, idle_channels;
	unsigned int nr_channels; /* that are working */
	u64 reserved_bytes; /* committed, or about to be */
	struct sluice_counters counters;

	struct sluice_engine workers[];
};

/*
 * One thread's worth of a user's launches, to run serially or to retire; under the device's lock.
 * Its work is pending only while it has a launch, which keeps the user alive.
 */
struct sluice_lane {
	struct sluice_device *sdev;
	struct work_struct work;
	struct list_head launches;
};

/* All of one user's clients of one device. It lasts while it has a client or a quota. */
struct sluice_user {
	kuid_t uid;
	unsigned int refs;
	u64 quota; /* 0 for the device's */
	u64 reserved_bytes;
	unsigned int nr_dmabufs;
	u64 dmabuf_bytes;
	struct list_head ready; /* clients */
	struct list_head ready_node;
	struct sluice_lane lanes[]; /* sluice_workers of them */
};

struct sluice_client {
	struct kref ref;
	struct sluice_device *sdev;
	struct sluice_user *user;
	u32 id;
	struct pid *pid; /* of the opener */
	char comm[TASK_COMM_LEN];
	struct address_space mapping; /* its own, so that revoking touches no other client */
	struct xarray handles;
	struct sluice_object *recent[32]; /* a cache of @handles, under its lock */
	u32 next_handle;
	atomic_t nr_queues;

	struct mutex lock; /* @launches, and taking pages out of a buffer */
	struct list_head launches; /* that hold memory */

	struct list_head ready; /* launches with a piece ready */
	struct list_head ready_node;
	struct sluice_counters counters;
};

struct sluice_object;

struct sluice_object_type {
	void (*close)(struct sluice_object *object); /* optional: its handle has gone */
	void (*free)(struct sluice_object *object);
};

struct sluice_object {
	struct kref ref;
	u32 handle;
	const struct sluice_object_type *type;
	struct sluice_client *client;
};

union sluice_args {
	struct sluice_info_args info;
	struct sluice_usage_args usage;
	struct sluice_handle_args handle;
	struct sluice_buffer_args buffer;
	struct sluice_register_args memory;
	struct sluice_import_args import;
	struct sluice_range_args range;
	struct sluice_context_args context;
	struct sluice_eventfd_args eventfd;
	struct sluice_wait_args wait;
};

/* One ioctl. An object that it creates becomes visible only once the caller has the handle. */
struct sluice_call {
	struct sluice_client *client;
	struct sluice_object *created;
	union sluice_args args; /* a copy, which goes back to the caller */
};

/*
 * Up to SLUICE_PAGE_SIZE of a buffer: chunks of physical memory, each 1 << @shift long; or, if
 * there are none, one range that has no struct page.
 */
struct sluice_page {
	struct list_head node; /* with @index, while it is in no buffer */
	unsigned long index;
	atomic_t loans; /* to other buffers; rises only under its own buffer's change_lock */
	void *cpu;
	phys_addr_t phys;
	unsigned int shift, nr_chunks;
	struct page *chunks[];
};

struct sluice_buffer;

/* Where a buffer's pages come from. */
struct sluice_backing {
	bool pooled; /* it can be committed, released and mapped, and it counts as usage */
	void (*drop_page)(struct sluice_buffer *buffer, struct sluice_page *page);
	void (*free)(struct sluice_buffer *buffer); /* optional */
};

struct sluice_buffer {
	struct sluice_object object;
	const struct sluice_backing *backing;
	u64 size;
	unsigned int skew; /* where offset 0 lies in the first page */
	bool read_only;
	bool iomem;
	bool awkward; /* it may be slow, fail or vanish, so only engines move it */
	struct sluice_device *home; /* whose pool has the pages, if any does */
	struct user_struct *payer; /* of pinned memory, unless it is exempt */
	struct sluice_buffer *lender; /* of a loan */
	struct sluice_dmabuf *dmabuf;

	/* Changes to @pages and @nr_missing. It is held while pages are zeroed. */
	struct mutex change_lock;
	struct mutex lock; /* faults, taking pages out, and @closed */
	struct xarray pages;
	/* The first of @pages, with no walk; stale where one is missing. */
	struct sluice_page *low[16];
	unsigned long nr_missing; /* pages that are not committed */
	bool closed;
};

/* Physically contiguous bytes of a buffer. */
struct sluice_extent {
	void *cpu;
	phys_addr_t phys;
	size_t length;
};

/* bar.c */
extern struct pci_driver sluice_pci_driver;
int sluice_bar_open(struct sluice_pool *pool, const struct sluice_pool_spec *spec,
		    struct netlink_ext_ack *extack);
void sluice_bar_close(struct sluice_pool *pool);

/* buffer.c */
extern const struct sluice_object_type sluice_buffer_type;
struct sluice_buffer *sluice_buffer_new(struct sluice_client *client,
					const struct sluice_backing *backing, u64 size);
void sluice_buffer_set_home(struct sluice_buffer *buffer, struct sluice_device *home);
bool sluice_buffer_has_range(const struct sluice_buffer *buffer, u64 offset, u64 size);
int sluice_buffer_store(struct sluice_buffer *buffer, unsigned long index, struct sluice_page *page,
			gfp_t gfp);
size_t sluice_buffer_chunk(struct sluice_buffer *buffer, u64 offset, struct sluice_extent *extent);
void sluice_buffer_extent(struct sluice_buffer *buffer, u64 offset, size_t limit,
			  struct sluice_extent *extent);
bool sluice_buffer_has_pages(struct sluice_buffer *buffer, const struct sdma_range *range);
int sluice_buffer_create(struct sluice_call *call);
int sluice_buffer_commit(struct sluice_call *call);
int sluice_buffer_release(struct sluice_call *call);

/* carveout.c */
int sluice_carveout_open(struct sluice_pool *pool, const struct sluice_pool_spec *spec,
			 struct netlink_ext_ack *extack);
void sluice_carveout_close(struct sluice_pool *pool);

/* channel.c */
int sluice_channels_attach(struct sluice_device *sdev, const char *name, size_t max_transfer,
			   struct netlink_ext_ack *extack);
int sluice_channels_detach(struct sluice_device *sdev, const char *name, unsigned long timeout);
void sluice_channels_free(struct sluice_device *sdev);
bool sluice_channels_are_stuck(struct sluice_device *sdev, const char *name);

/* client.c */
extern const struct file_operations sluice_fops;
struct sluice_client *sluice_client_next(unsigned long *id);
void sluice_client_put(struct sluice_client *client);
void sluice_client_close_all(struct sluice_client *client);
void sluice_object_init(struct sluice_object *object, struct sluice_client *client,
			const struct sluice_object_type *type);
void sluice_object_free(struct kref *ref);
int sluice_handle_reserve(struct sluice_call *call, struct sluice_object *object, u32 *handle);
void sluice_handle_publish(struct sluice_object *object);
void sluice_handle_abort(struct sluice_object *object);
int sluice_handle_close(struct sluice_client *client, u32 handle);

/* device.c */
struct sluice_device *sluice_device_create(struct xa_limit ids, const struct sluice_pool_spec *spec,
					   u64 quota, struct netlink_ext_ack *extack);
int sluice_device_publish(struct sluice_device *sdev);
bool sluice_device_drain(struct sluice_device *sdev, unsigned long timeout);
void sluice_device_remove(struct sluice_device *sdev);
void sluice_devices_remove(const struct pci_dev *pdev);
struct sluice_device *sluice_device_find(u32 id);
struct sluice_device *sluice_device_next(unsigned long *id);
void sluice_device_put(struct sluice_device *sdev);

/* dmabuf.c */
struct sluice_buffer *sluice_dmabuf_new(struct sluice_client *client,
					const struct sluice_import_args *args);
void sluice_dmabuf_init(void);
int sluice_dmabuf_access(const struct sdma_piece *piece,
			 void (*move)(const struct sdma_piece *piece));

/* import.c */
int sluice_buffer_import(struct sluice_call *call);

/* ioctl.c */
long sluice_ioctl(struct file *file, unsigned int cmd, unsigned long arg);

/* mmap.c */
u64 sluice_mmap_offset(u32 handle);
int sluice_mmap(struct file *file, struct vm_area_struct *vma);
void sluice_mmap_revoke(struct sluice_buffer *buffer, u64 offset, u64 size);

/* netlink.c */
int sluice_netlink_init(void);
void sluice_netlink_exit(void);
void sluice_event(struct sluice_device *sdev, enum sluice_event_kind kind,
		  const struct sluice_client *client, const char *channel, u64 bytes);

/* pin.c */
int sluice_buffer_register(struct sluice_call *call);

/* pool.c */
extern const struct sluice_backing sluice_pool_backing;
int sluice_pool_open(struct sluice_pool *pool, const struct sluice_pool_spec *spec,
		     struct netlink_ext_ack *extack);
void sluice_pool_close(struct sluice_pool *pool);
int sluice_pool_fit(struct sluice_pool *pool, u64 capacity, struct netlink_ext_ack *extack);
struct sluice_page *sluice_pool_alloc(struct sluice_device *sdev);
u64 sluice_pool_available(const struct sluice_pool *pool);
pgprot_t sluice_pool_prot(const struct sluice_pool *pool, pgprot_t prot);

/* usage.c */
extern const struct attribute_group *sluice_groups[];
kuid_t sluice_payer(const struct cred *cred);
struct sluice_user *sluice_user_get(struct sluice_device *sdev, kuid_t uid);
void sluice_user_put(struct sluice_device *sdev, struct sluice_user *user);
void sluice_users_free(struct sluice_device *sdev);
int sluice_quota_set(struct sluice_device *sdev, kuid_t uid, u64 quota);
u64 sluice_quota_of(const struct sluice_device *sdev, const struct sluice_user *user);
u64 sluice_device_room(struct sluice_device *sdev);
int sluice_usage_reserve(struct sluice_client *client, u64 bytes);
void sluice_usage_settle(struct sluice_client *client, s64 gained, u64 unreserved);
bool sluice_usage_import(struct sluice_client *client, u64 bytes);
void sluice_usage_unimport(struct sluice_client *client, u64 bytes);
struct sluice_counters sluice_counters_read(struct sluice_device *sdev,
					    const struct sluice_counters *counters);
int sluice_device_info(struct sluice_call *call);
int sluice_device_usage(struct sluice_call *call);
void sluice_show_fdinfo(struct seq_file *seq, struct file *file);

/* False if the device has been removed. Otherwise its pool stays until sluice_pool_exit(). */
static inline bool sluice_pool_enter(struct sluice_device *sdev)
{
	down_read(&sdev->pool.access);
	if (!READ_ONCE(sdev->dead))
		return true;
	up_read(&sdev->pool.access);
	return false;
}

static inline void sluice_pool_exit(struct sluice_device *sdev)
{
	up_read(&sdev->pool.access);
}

/* Pages hold one kind of pointer; their buffer says whether it is to I/O memory. */
static inline void __iomem *sluice_iomem(void *address)
{
	return (void __force __iomem *)address;
}

/* The answer stays true for a range that a listed launch spans. */
static inline bool sluice_buffer_is_committed(struct sluice_buffer *buffer,
					      const struct sdma_range *range)
{
	/* Pairs with sluice_buffer_fill(): with none missing, every page is in the table. */
	return !smp_load_acquire(&buffer->nr_missing) || sluice_buffer_has_pages(buffer, range);
}

/* A launch looks up four handles or more, and the tree's walks would be a tenth of a small one. */
static inline struct sluice_object **sluice_recent(struct sluice_client *client, u32 handle)
{
	return &client->recent[handle % ARRAY_SIZE(client->recent)];
}

/* The structure that starts with the object, with a reference; or NULL. */
static __always_inline void *sluice_object_get(struct sluice_client *client, u32 handle,
					       const struct sluice_object_type *type)
{
	struct sluice_object **recent = sluice_recent(client, handle), *object;

	xa_lock(&client->handles);
	if (unlikely(!*recent || (*recent)->handle != handle))
		*recent = xa_load(&client->handles, handle);
	object = *recent;
	if (object && object->type == type)
		kref_get(&object->ref);
	else
		object = NULL;
	xa_unlock(&client->handles);
	return object;
}

/* May sleep. */
static inline void sluice_object_put(struct sluice_object *object)
{
	kref_put(&object->ref, sluice_object_free);
}

#endif
