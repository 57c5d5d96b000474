// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Who has used what: users and their quotas, and the counters in ioctl, sysfs and fdinfo. */
#include <linux/device.h>
#include <linux/seq_file.h>
#include <linux/user_namespace.h>

#include "launch.h"

/* All of a user namespace counts as the user who made it, or subordinate IDs would escape quotas. */
kuid_t sluice_payer(const struct cred *cred)
{
	kuid_t uid = cred->uid;

	for (const struct user_namespace *ns = cred->user_ns; ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

static struct sluice_user *sluice_user_find(struct sluice_device *sdev, kuid_t uid)
{
	struct sluice_user *user = xa_load(&sdev->users, __kuid_val(uid));

	if (user)
		return user;
	user = kzalloc(struct_size(user, lanes, sluice_workers), SLUICE_GFP);
	if (!user)
		return NULL;
	user->uid = uid;
	INIT_LIST_HEAD(&user->ready);
	INIT_LIST_HEAD(&user->ready_node);
	for (unsigned int i = 0; i < sluice_workers; i++)
		sluice_lane_init(&user->lanes[i], sdev);
	if (!xa_insert(&sdev->users, __kuid_val(uid), user, SLUICE_GFP))
		return user;
	kfree(user);
	return NULL;
}

struct sluice_user *sluice_user_get(struct sluice_device *sdev, kuid_t uid)
{
	struct sluice_user *user;

	mutex_lock(&sdev->config_lock);
	user = sluice_user_find(sdev, uid);
	if (user)
		user->refs++;
	mutex_unlock(&sdev->config_lock);
	return user;
}

void sluice_user_put(struct sluice_device *sdev, struct sluice_user *user)
{
	mutex_lock(&sdev->config_lock);
	if (!--user->refs && !user->quota)
		kfree(xa_erase(&sdev->users, __kuid_val(user->uid)));
	mutex_unlock(&sdev->config_lock);
}

/* Only those with a quota of their own are left. */
void sluice_users_free(struct sluice_device *sdev)
{
	struct sluice_user *user;
	unsigned long uid;

	xa_for_each(&sdev->users, uid, user)
		kfree(user);
	xa_destroy(&sdev->users);
}

/* For one user, or as the default if @uid is not valid. It takes nothing away that is committed. */
int sluice_quota_set(struct sluice_device *sdev, kuid_t uid, u64 quota)
{
	struct sluice_user *user = uid_valid(uid) ? sluice_user_get(sdev, uid) : NULL;

	if (uid_valid(uid) && !user)
		return -ENOMEM;
	mutex_lock(&sdev->config_lock);
	spin_lock(&sdev->lock);
	*(user ? &user->quota : &sdev->quota) = quota;
	spin_unlock(&sdev->lock);
	mutex_unlock(&sdev->config_lock);
	if (user)
		sluice_user_put(sdev, user);
	return 0;
}

/* Under either of the device's locks. */
u64 sluice_quota_of(const struct sluice_device *sdev, const struct sluice_user *user)
{
	u64 quota = user && user->quota ? user->quota : sdev->quota;

	return quota ?: SLUICE_NO_QUOTA;
}

static u64 sluice_quota_left(const struct sluice_client *client)
{
	u64 quota = sluice_quota_of(client->sdev, client->user);

	return quota - min(quota, client->user->reserved_bytes);
}

/* What the pool could give now. */
u64 sluice_device_room(struct sluice_device *sdev)
{
	return min(sdev->pool.size - READ_ONCE(sdev->reserved_bytes),
		   sluice_pool_available(&sdev->pool));
}

/* Set @bytes aside, before their pages are allocated. */
int sluice_usage_reserve(struct sluice_client *client, u64 bytes)
{
	struct sluice_device *sdev = client->sdev;
	int err = 0;

	spin_lock(&sdev->lock);
	if (bytes > sluice_quota_left(client)) {
		err = -EDQUOT;
	} else if (bytes > sluice_device_room(sdev)) {
		err = -ENOMEM;
	} else {
		client->user->reserved_bytes += bytes;
		WRITE_ONCE(sdev->reserved_bytes, sdev->reserved_bytes + bytes);
	}
	spin_unlock(&sdev->lock);
	return err;
}

static void sluice_counters_account(struct sluice_counters *counters, s64 bytes)
{
	counters->committed_bytes += bytes;
	counters->peak_bytes = max(counters->peak_bytes, counters->committed_bytes);
}

/* The client has @gained committed bytes, or lost them; and it no longer needs @unreserved. */
void sluice_usage_settle(struct sluice_client *client, s64 gained, u64 unreserved)
{
	struct sluice_device *sdev = client->sdev;

	spin_lock(&sdev->lock);
	sluice_counters_account(&client->counters, gained);
	sluice_counters_account(&sdev->counters, gained);
	client->user->reserved_bytes -= unreserved;
	WRITE_ONCE(sdev->reserved_bytes, sdev->reserved_bytes - unreserved);
	spin_unlock(&sdev->lock);
}

/* Count a dma-buf, if there is room. Its mappings grow with it, and are charged to no cgroup. */
bool sluice_usage_import(struct sluice_client *client, u64 bytes)
{
	struct sluice_user *user = client->user;
	bool fits;

	spin_lock(&client->sdev->lock);
	fits = user->nr_dmabufs < SLUICE_MAX_DMABUFS &&
	       user->dmabuf_bytes + bytes <= PFN_PHYS(totalram_pages());
	if (fits) {
		user->nr_dmabufs++;
		user->dmabuf_bytes += bytes;
	}
	spin_unlock(&client->sdev->lock);
	return fits;
}

void sluice_usage_unimport(struct sluice_client *client, u64 bytes)
{
	spin_lock(&client->sdev->lock);
	client->user->nr_dmabufs--;
	client->user->dmabuf_bytes -= bytes;
	spin_unlock(&client->sdev->lock);
}

/* A consistent copy of the device's counters, or of one of its clients'. */
struct sluice_counters sluice_counters_read(struct sluice_device *sdev,
					    const struct sluice_counters *counters)
{
	struct sluice_counters copy;

	spin_lock(&sdev->lock);
	copy = *counters;
	spin_unlock(&sdev->lock);
	return copy;
}

int sluice_device_info(struct sluice_call *call)
{
	struct sluice_client *client = call->client;
	struct sluice_device *sdev = client->sdev;
	struct sluice_info_args *args = &call->args.info;
	u64 total, free;

	spin_lock(&sdev->lock);
	total = min(sdev->pool.size, sluice_quota_of(sdev, client->user));
	free = min(sluice_device_room(sdev), sluice_quota_left(client));
	args->channels = sdev->nr_channels;
	spin_unlock(&sdev->lock);
	args->page_size = SLUICE_PAGE_SIZE;
	args->total_bytes = round_down(total, SLUICE_PAGE_SIZE);
	args->free_bytes = round_down(free, SLUICE_PAGE_SIZE);
	args->pool = sdev->pool.kind;
	return 0;
}

int sluice_device_usage(struct sluice_call *call)
{
	struct sluice_client *client = call->client;
	struct sluice_usage_args *args = &call->args.usage;

	if (args->flags & ~SLUICE_USAGE_RESET_PEAK || args->pad)
		return -EINVAL;
	spin_lock(&client->sdev->lock);
	args->counters = client->counters;
	if (args->flags & SLUICE_USAGE_RESET_PEAK)
		client->counters.peak_bytes = client->counters.committed_bytes;
	spin_unlock(&client->sdev->lock);
	return 0;
}

static struct sluice_device *dev_to_sluice(struct device *dev)
{
	return container_of((struct miscdevice *)dev_get_drvdata(dev), struct sluice_device, misc);
}

static ssize_t sluice_counter_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	uintptr_t offset = (uintptr_t)container_of(attr, struct dev_ext_attribute, attr)->var;
	const u64 *counter = (void *)&dev_to_sluice(dev)->counters + offset;

	return sysfs_emit(buf, "%llu\n", READ_ONCE(*counter));
}

#define SLUICE_COUNTER_ATTR(name)                               \
	static struct dev_ext_attribute dev_attr_##name = {     \
		__ATTR(name, 0444, sluice_counter_show, NULL),  \
		(void *)offsetof(struct sluice_counters, name), \
	}

SLUICE_COUNTER_ATTR(committed_bytes);
SLUICE_COUNTER_ATTR(peak_bytes);
SLUICE_COUNTER_ATTR(ioctl_launches);
SLUICE_COUNTER_ATTR(uring_launches);
SLUICE_COUNTER_ATTR(engine_bytes);
SLUICE_COUNTER_ATTR(cpu_bytes);

static ssize_t channels_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(dev_to_sluice(dev)->nr_channels));
}
static DEVICE_ATTR_RO(channels);

/* The counters come first, in the order of their structure. */
static struct attribute *sluice_attrs[] = {
	&dev_attr_committed_bytes.attr.attr,
	&dev_attr_peak_bytes.attr.attr,
	&dev_attr_ioctl_launches.attr.attr,
	&dev_attr_uring_launches.attr.attr,
	&dev_attr_engine_bytes.attr.attr,
	&dev_attr_cpu_bytes.attr.attr,
	&dev_attr_channels.attr,
	NULL,
};

static const struct attribute_group sluice_group = { .attrs = sluice_attrs };
const struct attribute_group *sluice_groups[] = { &sluice_group, NULL };

void sluice_show_fdinfo(struct seq_file *seq, struct file *file)
{
	struct sluice_client *client = file->private_data;
	struct sluice_counters counters = sluice_counters_read(client->sdev, &client->counters);
	const u64 *values = (const u64 *)&counters;

	seq_printf(seq, "sluice_device:\t%u\nsluice_client:\t%u\n", client->sdev->id, client->id);
	for (unsigned int i = 0; i < SLUICE_NR_COUNTERS; i++)
		seq_printf(seq, "sluice_%s:\t%llu\n", sluice_attrs[i]->name, values[i]);
}
