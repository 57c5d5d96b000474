// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Claiming the channels that the administrator names, and letting go when their provider unbinds. */
#include <linux/dma-mapping.h>

#include "channel.h"

/* False if the engine still holds memory after @timeout jiffies; it then stays in service. */
static bool sluice_channel_drain(struct sluice_channel *channel, unsigned long timeout)
{
	lockdep_assert_held(&channel->detach_lock);
	WRITE_ONCE(channel->leaving, true);
	reinit_completion(&channel->drained);
	sluice_engine_kick(&channel->engine);
	if (wait_for_completion_timeout(&channel->drained, timeout))
		return true;
	WRITE_ONCE(channel->leaving, false);
	sluice_engine_kick(&channel->engine);
	return false;
}

/* If another holds the lock, that is the provider's unbinding, which may wait for good. */
static bool sluice_channel_try_drain(struct sluice_channel *channel, unsigned long timeout)
{
	bool drained;

	if (!mutex_trylock(&channel->detach_lock))
		return false;
	drained = !channel->chan || sluice_channel_drain(channel, timeout);
	mutex_unlock(&channel->detach_lock);
	return drained;
}

/* Returns once the engine holds no memory, however long a stuck one takes: nothing else is safe. */
void sluice_channel_release(struct sluice_channel *channel)
{
	mutex_lock(&channel->detach_lock);
	if (channel->chan) {
		sluice_channel_drain(channel, MAX_SCHEDULE_TIMEOUT);
		cancel_delayed_work_sync(&channel->engine.work);
		sluice_dmabufs_detach(channel);
		dma_release_channel(channel->chan);
		WRITE_ONCE(channel->chan, NULL);
		sluice_event(channel->engine.sdev, SLUICE_EVENT_CHANNEL_REMOVED, NULL,
			     channel->name, 0);
	}
	mutex_unlock(&channel->detach_lock);
}

/* idxd frees a channel when its work queue is disabled, and unbinds nothing that we can see. */
static void sluice_channel_forget(struct device *class_dev, void *res)
{
	struct sluice_channel *channel = *(struct sluice_channel **)res;

	sluice_channel_release(channel);
	complete(&channel->forgotten);
}

static int sluice_channel_is(struct device *class_dev, void *res, void *channel)
{
	return *(struct sluice_channel **)res == channel;
}

static int sluice_channel_watch(struct sluice_channel *channel)
{
	struct sluice_channel **res = devres_alloc(sluice_channel_forget, sizeof(*res), GFP_KERNEL);

	if (!res)
		return -ENOMEM;
	*res = channel;
	channel->class_dev = get_device(&channel->chan->dev->device);
	devres_add(channel->class_dev, res);
	return sluice_unbind_watch(channel);
}

static void sluice_channel_unwatch(struct sluice_channel *channel)
{
	sluice_unbind_unwatch(channel);
	if (!channel->class_dev)
		return;
	/* This finds nothing if the class device is being deleted, but the action then runs there. */
	devres_release(channel->class_dev, sluice_channel_forget, sluice_channel_is, channel);
	wait_for_completion(&channel->forgotten);
	put_device(channel->class_dev);
}

enum sluice_channel_state sluice_channel_state(const struct sluice_channel *channel)
{
	if (!READ_ONCE(channel->chan))
		return SLUICE_CHANNEL_GONE;
	if (READ_ONCE(channel->resets) >= SLUICE_MAX_RESETS)
		return SLUICE_CHANNEL_FAILED;
	return READ_ONCE(channel->stalled) ? SLUICE_CHANNEL_STUCK : SLUICE_CHANNEL_WORKING;
}

static struct sluice_channel *sluice_channel_new(struct sluice_device *sdev, struct dma_chan *chan,
						 size_t max_transfer)
{
	struct sluice_channel *channel = kvzalloc(sizeof(*channel), GFP_KERNEL);

	if (!channel)
		return NULL;
	channel->chan = chan;
	strscpy(channel->name, dma_chan_name(chan), sizeof(channel->name));
	channel->dma_dev = dmaengine_get_dma_device(chan);
	channel->max_transfer = min3(max_transfer, dma_max_mapping_size(channel->dma_dev),
				     (size_t)SLUICE_TURN_BYTES);
	channel->provider = get_device(chan->device->dev);
	kref_init(&channel->ref);
	mutex_init(&channel->detach_lock);
	init_completion(&channel->drained);
	init_completion(&channel->forgotten);
	INIT_LIST_HEAD(&channel->attachments);
	sluice_dma_init(channel, sdev);
	return channel;
}

static void sluice_channel_destroy(struct kref *ref)
{
	struct sluice_channel *channel = container_of(ref, struct sluice_channel, ref);

	put_device(channel->provider);
	mutex_destroy(&channel->detach_lock);
	kvfree(channel);
}

void sluice_channel_put(struct sluice_channel *channel)
{
	kref_put(&channel->ref, sluice_channel_destroy);
}

static void sluice_channel_free(struct sluice_channel *channel)
{
	struct sluice_device *sdev = channel->engine.sdev;

	sluice_channel_release(channel);
	sluice_channel_unwatch(channel);
	mutex_lock(&sdev->config_lock);
	xa_cmpxchg(&sdev->channels, channel->id, channel, NULL, 0);
	mutex_unlock(&sdev->config_lock);
	sluice_channel_put(channel);
}

/* Takes over @chan, also on failure. */
static int sluice_channel_add(struct sluice_device *sdev, struct dma_chan *chan,
			      size_t max_transfer)
{
	struct sluice_channel *channel = sluice_channel_new(sdev, chan, max_transfer);
	int err;

	if (!channel) {
		dma_release_channel(chan);
		return -ENOMEM;
	}
	sluice_engine_set_working(&channel->engine, true);
	err = xa_alloc(&sdev->channels, &channel->id, channel, xa_limit_31b, GFP_KERNEL);
	err = err ?: sluice_channel_watch(channel);
	if (err)
		sluice_channel_free(channel);
	return err;
}

struct dma_chan *sluice_request_memcpy(dma_filter_fn filter, void *data)
{
	dma_cap_mask_t mask;

	dma_cap_zero(mask);
	dma_cap_set(DMA_MEMCPY, mask);
	return dma_request_channel(mask, filter, data);
}

static bool sluice_name_matches(const char *name, const char *channel,
				const struct device *provider)
{
	return !name || !strcmp(name, channel) || !strcmp(name, dev_name(provider));
}

static bool sluice_channel_filter(struct dma_chan *chan, void *name)
{
	return sluice_name_matches(name, dma_chan_name(chan), chan->device->dev);
}

/* Claim the channel called @name, or every free one of the provider called so. */
int sluice_channels_attach(struct sluice_device *sdev, const char *name, size_t max_transfer,
			   struct netlink_ext_ack *extack)
{
	struct sluice_channel *channel;
	struct dma_chan *chan;
	bool found = false;
	unsigned long id;

	lockdep_assert_held(&sluice_admin_lock);
	/* A provider that has been bound again has the same names. */
	xa_for_each(&sdev->channels, id, channel)
		if (sluice_channel_state(channel) == SLUICE_CHANNEL_GONE)
			sluice_channel_free(channel);
	while ((chan = sluice_request_memcpy(sluice_channel_filter, (void *)name))) {
		int err = sluice_channel_add(sdev, chan, max_transfer);

		if (err)
			return err;
		found = true;
	}
	return found ? 0 :
		       sluice_refuse(extack, -ENOENT,
				     "no free memcpy channel or provider is called so");
}

/* @name is a channel's or a provider's. Each has @timeout jiffies to finish its transfers. */
int sluice_channels_detach(struct sluice_device *sdev, const char *name, unsigned long timeout)
{
	struct sluice_channel *channel;
	int err = -ENOENT;
	unsigned long id;

	lockdep_assert_held(&sluice_admin_lock);
	xa_for_each(&sdev->channels, id, channel) {
		if (!sluice_name_matches(name, channel->name, channel->provider))
			continue;
		if (!sluice_channel_try_drain(channel, timeout))
			return -EBUSY;
		sluice_channel_free(channel);
		err = 0;
	}
	return err;
}

void sluice_channels_free(struct sluice_device *sdev)
{
	struct sluice_channel *channel;
	unsigned long id;

	lockdep_assert_held(&sluice_admin_lock);
	xa_for_each(&sdev->channels, id, channel)
		sluice_channel_free(channel);
}

/* Whether any is, of those called @name; or of all, if that is NULL. */
bool sluice_channels_are_stuck(struct sluice_device *sdev, const char *name)
{
	struct sluice_channel *channel;
	unsigned long id;

	lockdep_assert_held(&sluice_admin_lock);
	xa_for_each(&sdev->channels, id, channel)
		if (sluice_name_matches(name, channel->name, channel->provider) &&
		    sluice_channel_state(channel) == SLUICE_CHANNEL_STUCK)
			return true;
	return false;
}
