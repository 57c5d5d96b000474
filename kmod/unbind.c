// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Hearing that a channel's provider is about to unbind. Holding a channel pins its provider's
 * module, but not the provider's binding.
 *
 * A notifier may wait for good on a stuck channel, and the bus's chain cannot change meanwhile. So
 * a bus's channels share one, which comes with the first of them and goes with the last.
 */
#include <linux/notifier.h>

#include "channel.h"

struct sluice_bus {
	struct list_head node; /* under sluice_admin_lock */
	struct notifier_block notifier;
	spinlock_t lock; /* changes to @channels need this and sluice_admin_lock */
	struct list_head channels; /* never empty */
};

static LIST_HEAD(sluice_buses);

/* A channel of @provider that is still claimed, with a reference; or NULL. */
static struct sluice_channel *sluice_bus_claimed(struct sluice_bus *bus, struct device *provider)
{
	struct sluice_channel *channel, *found = NULL;

	spin_lock(&bus->lock);
	list_for_each_entry(channel, &bus->channels, bus_node) {
		if (channel->provider == provider && READ_ONCE(channel->chan)) {
			kref_get(&channel->ref);
			found = channel;
			break;
		}
	}
	spin_unlock(&bus->lock);
	return found;
}

static int sluice_bus_notify(struct notifier_block *notifier, unsigned long action, void *dev)
{
	struct sluice_bus *bus = container_of(notifier, struct sluice_bus, notifier);
	struct sluice_channel *channel;

	while (action == BUS_NOTIFY_UNBIND_DRIVER && (channel = sluice_bus_claimed(bus, dev))) {
		sluice_channel_release(channel);
		sluice_channel_put(channel);
	}
	return NOTIFY_DONE;
}

static struct sluice_bus *sluice_bus_of(struct device *provider)
{
	struct sluice_channel *first;
	struct sluice_bus *bus;
	int err;

	list_for_each_entry(bus, &sluice_buses, node) {
		first = list_first_entry(&bus->channels, struct sluice_channel, bus_node);
		if (first->provider->bus == provider->bus)
			return bus;
	}
	bus = kzalloc(sizeof(*bus), GFP_KERNEL);
	if (!bus)
		return ERR_PTR(-ENOMEM);
	bus->notifier.notifier_call = sluice_bus_notify;
	spin_lock_init(&bus->lock);
	INIT_LIST_HEAD(&bus->channels);
	err = bus_register_notifier(provider->bus, &bus->notifier);
	if (err) {
		kfree(bus);
		return ERR_PTR(err);
	}
	list_add(&bus->node, &sluice_buses);
	return bus;
}

int sluice_unbind_watch(struct sluice_channel *channel)
{
	struct sluice_bus *bus;

	lockdep_assert_held(&sluice_admin_lock);
	if (!channel->provider->bus)
		return 0;
	bus = sluice_bus_of(channel->provider);
	if (IS_ERR(bus))
		return PTR_ERR(bus);
	channel->bus = bus;
	spin_lock(&bus->lock);
	list_add_tail(&channel->bus_node, &bus->channels);
	spin_unlock(&bus->lock);
	return 0;
}

/* @channel has been released; so if it is its bus's last, the notifier waits for nothing. */
void sluice_unbind_unwatch(struct sluice_channel *channel)
{
	struct sluice_bus *bus = channel->bus;

	lockdep_assert_held(&sluice_admin_lock);
	if (!bus)
		return;
	spin_lock(&bus->lock);
	list_del(&channel->bus_node);
	spin_unlock(&bus->lock);
	if (!list_empty(&bus->channels))
		return;
	bus_unregister_notifier(channel->provider->bus, &bus->notifier);
	list_del(&bus->node);
	kfree(bus);
}
