// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Creating and removing devices.
 *
 * Removal does not wait for programs. It waits only until nothing touches the pool's memory, and
 * gives that back; the structures live on, dead, for as long as a file or an import holds them.
 */
#include <linux/delay.h>
#include <linux/device.h>

#include "launch.h"

#define DRAIN_POLL_MS 5
#define CLIENT_EVENTS_PER_S 10

DEFINE_MUTEX(sluice_admin_lock);
static DEFINE_XARRAY_ALLOC(sluice_devices);

static void sluice_device_free(struct kref *ref)
{
	struct sluice_device *sdev = container_of(ref, struct sluice_device, ref);

	sluice_users_free(sdev);
	put_device(sdev->dev);
	xa_destroy(&sdev->channels);
	ida_destroy(&sdev->pool.taken);
	mutex_destroy(&sdev->config_lock);
	kfree(sdev);
}

void sluice_device_put(struct sluice_device *sdev)
{
	kref_put(&sdev->ref, sluice_device_free);
}

/* The first device from *@id on, with a reference; or NULL. */
struct sluice_device *sluice_device_next(unsigned long *id)
{
	struct sluice_device *sdev;

	xa_lock(&sluice_devices);
	sdev = xa_find(&sluice_devices, id, ULONG_MAX, XA_PRESENT);
	if (sdev)
		kref_get(&sdev->ref);
	xa_unlock(&sluice_devices);
	return sdev;
}

struct sluice_device *sluice_device_find(u32 id)
{
	lockdep_assert_held(&sluice_admin_lock);
	return xa_load(&sluice_devices, id);
}

static struct sluice_device *sluice_device_new(void)
{
	struct sluice_device *sdev =
		kzalloc(struct_size(sdev, workers, sluice_workers), GFP_KERNEL);

	if (!sdev)
		return NULL;
	kref_init(&sdev->ref);
	sdev->misc = (struct miscdevice){
		.minor = MISC_DYNAMIC_MINOR,
		.name = sdev->name,
		.fops = &sluice_fops,
		.groups = sluice_groups,
	};
	ratelimit_state_init(&sdev->client_events, HZ, CLIENT_EVENTS_PER_S);
	ratelimit_set_flags(&sdev->client_events, RATELIMIT_MSG_ON_RELEASE);
	ida_init(&sdev->pool.taken);
	init_rwsem(&sdev->pool.access);
	mutex_init(&sdev->config_lock);
	xa_init(&sdev->users);
	xa_init_flags(&sdev->channels, XA_FLAGS_ALLOC);
	spin_lock_init(&sdev->lock);
	INIT_LIST_HEAD(&sdev->ready);
	INIT_LIST_HEAD(&sdev->idle_workers);
	INIT_LIST_HEAD(&sdev->idle_channels);
	for (unsigned int i = 0; i < sluice_workers; i++) {
		sluice_engine_init(&sdev->workers[i], sdev, sluice_cpu_work, false);
		sluice_engine_set_working(&sdev->workers[i], true);
	}
	return sdev;
}

/* Takes the lowest free number of @ids. The caller then publishes the device, or removes it. */
struct sluice_device *sluice_device_create(struct xa_limit ids, const struct sluice_pool_spec *spec,
					   u64 quota, struct netlink_ext_ack *extack)
{
	struct sluice_device *sdev = sluice_device_new();
	int err;

	lockdep_assert_held(&sluice_admin_lock);
	if (!sdev)
		return ERR_PTR(-ENOMEM);
	sdev->quota = quota;
	err = xa_alloc(&sluice_devices, &sdev->id, NULL, ids, GFP_KERNEL);
	if (err == -EBUSY)
		err = sluice_refuse(extack, -EEXIST, "the device's number is taken");
	if (err)
		goto put_device;
	snprintf(sdev->name, sizeof(sdev->name), "sluice%u", sdev->id);
	err = sluice_pool_open(&sdev->pool, spec, extack);
	if (err)
		goto free_id;
	/* The entry is reserved, so this allocates nothing. */
	xa_store(&sluice_devices, sdev->id, sdev, GFP_NOWAIT);
	return sdev;

free_id:
	xa_erase(&sluice_devices, sdev->id);
put_device:
	sluice_device_put(sdev);
	return ERR_PTR(err);
}

/* Make /dev/sluiceN. */
int sluice_device_publish(struct sluice_device *sdev)
{
	int err = misc_register(&sdev->misc);

	if (!err)
		sdev->dev = get_device(sdev->misc.this_device);
	return err;
}

/* A client of any device may have imported this one's buffers. True if a launch is still at work. */
static bool sluice_device_stop_launches(struct sluice_device *sdev)
{
	struct sluice_client *client;
	bool busy = false;

	for (unsigned long id = 0; (client = sluice_client_next(&id)); id++) {
		busy |= sluice_launches_stop(client, sdev);
		sluice_client_put(client);
	}
	return busy;
}

static void sluice_device_evict_clients(struct sluice_device *sdev)
{
	struct sluice_client *client;

	/* Wait for faults and commits that began while the device was alive. */
	down_write(&sdev->pool.access);
	up_write(&sdev->pool.access);
	for (unsigned long id = 0; (client = sluice_client_next(&id)); id++) {
		if (client->sdev == sdev) {
			/* This also covers a buffer that the program is in the midst of closing. */
			unmap_mapping_range(&client->mapping, 0, 0, 1);
			sluice_client_close_all(client);
		}
		sluice_client_put(client);
	}
}

/* Refuse all further calls, and stop the launches. False if one is at work after @timeout jiffies. */
bool sluice_device_drain(struct sluice_device *sdev, unsigned long timeout)
{
	unsigned long start = jiffies;

	lockdep_assert_held(&sluice_admin_lock);
	if (sdev->dev && !sdev->dead)
		misc_deregister(&sdev->misc);
	spin_lock(&sdev->lock);
	WRITE_ONCE(sdev->dead, true);
	spin_unlock(&sdev->lock);
	while (sluice_device_stop_launches(sdev)) {
		if (jiffies - start > timeout)
			return false;
		msleep(DRAIN_POLL_MS);
	}
	return true;
}

/* Returns once no CPU or engine can reach the pool, however long a stuck engine takes. */
void sluice_device_remove(struct sluice_device *sdev)
{
	sluice_device_drain(sdev, ULONG_MAX);
	sluice_channels_free(sdev);
	for (unsigned int i = 0; i < sluice_workers; i++) {
		sluice_engine_set_working(&sdev->workers[i], false);
		cancel_delayed_work_sync(&sdev->workers[i].work);
	}
	sluice_device_evict_clients(sdev);
	sluice_pool_close(&sdev->pool);

	xa_erase(&sluice_devices, sdev->id);
	sluice_event(sdev, SLUICE_EVENT_DEVICE_REMOVED, NULL, NULL, 0);
	sluice_device_put(sdev);
}

/* Remove each device whose pool is a BAR of @pdev; or every device, if that is NULL. */
void sluice_devices_remove(const struct pci_dev *pdev)
{
	struct sluice_device *sdev;
	unsigned long id;

	xa_for_each(&sluice_devices, id, sdev)
		if (!pdev || sdev->pool.pdev == pdev)
			sluice_device_remove(sdev);
}
