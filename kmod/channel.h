/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A dmaengine channel. Unless a field says otherwise, only the channel's work item touches it. */
#ifndef SLUICE_CHANNEL_H
#define SLUICE_CHANNEL_H

#include <linux/dmaengine.h>

#include "launch.h"

#define SLUICE_CHANNEL_DEPTH 32
/* A channel that this many resets in a row have not mended is given no more work. */
#define SLUICE_MAX_RESETS 2

/* A piece that the channel has taken. */
struct sluice_job {
	struct list_head node;
	struct sluice_launch *launch;
	struct sdma_piece piece;
	u64 row, column; /* what is issued so far */
	size_t limit; /* the longest transfer to try; 0 once the engine has refused them all */
	unsigned int nr_transfers;
	struct sluice_outcome outcome;
};

/* A contiguous part of a job, mapped and submitted. */
struct sluice_transfer {
	struct list_head node;
	struct sluice_channel *channel;
	struct sluice_job *job;
	dma_addr_t src, dst;
	size_t length;
	unsigned long started; /* jiffies */
	int status; /* -EINPROGRESS until the callback; under the channel's lock */
};

struct sluice_channel {
	struct sluice_engine engine;
	u32 id;
	char name[SLUICE_NAME_SIZE];
	struct dma_chan *chan; /* NULL once released; set under @detach_lock */
	struct device *dma_dev;
	size_t max_transfer;
	struct list_head attachments; /* see dmabuf.c */
	atomic64_t bytes, done, errors, stalls;

	struct device *provider;
	struct sluice_bus *bus; /* the provider's, once it is watched */
	struct list_head bus_node;
	struct kref ref; /* the device's, and an unbinding's */
	struct device *class_dev; /* the channel's own, which can go while its provider stays */
	struct completion forgotten; /* by @class_dev */
	struct mutex detach_lock; /* one detach at a time, and the second waits for the first */
	bool leaving; /* set by the detacher */
	struct completion drained;

	spinlock_t lock; /* between callbacks and the work item */
	bool stalled; /* a transfer is stuck, and the channel has not been terminated */
	unsigned int resets; /* since a transfer last finished */
	size_t bytes_taken; /* by @jobs */
	struct list_head jobs, free_jobs;
	struct list_head transfers, free_transfers; /* oldest first */
	struct sluice_job job_storage[SLUICE_CHANNEL_DEPTH];
	struct sluice_transfer transfer_storage[SLUICE_CHANNEL_DEPTH];
};

/* channel.c */
struct dma_chan *sluice_request_memcpy(dma_filter_fn filter, void *data);
enum sluice_channel_state sluice_channel_state(const struct sluice_channel *channel);
void sluice_channel_release(struct sluice_channel *channel);
void sluice_channel_put(struct sluice_channel *channel);

/* unbind.c */
int sluice_unbind_watch(struct sluice_channel *channel);
void sluice_unbind_unwatch(struct sluice_channel *channel);

/* dmabuf.c */
bool sluice_dmabuf_locate(struct sluice_channel *channel, struct sluice_buffer *buffer,
			  struct sluice_extent *extent);
void sluice_dmabufs_detach(struct sluice_channel *channel);

/* dma.c */
void sluice_dma_init(struct sluice_channel *channel, struct sluice_device *sdev);

#endif
