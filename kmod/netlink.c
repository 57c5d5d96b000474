// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The generic netlink family: changes to devices, and events. dump.c answers the questions. */
#include <linux/module.h>
#include <linux/pci.h>

#include "netlink.h"

#define STRING_POLICY                                               \
	{                                                           \
		.type = NLA_NUL_STRING, .len = SLUICE_NAME_SIZE - 1 \
	}
#define DEVICE_POLICY NLA_POLICY_MAX(NLA_U32, SLUICE_MAX_DEVICES - 1)

static const struct nla_policy sluice_create_policy[] = {
	[SLUICE_A_DEVICE] = DEVICE_POLICY,
	[SLUICE_A_POOL] = NLA_POLICY_MAX(NLA_U32, SLUICE_POOL_BAR),
	[SLUICE_A_FLAGS] = { .type = NLA_U32 },
	[SLUICE_A_SIZE] = { .type = NLA_U64 },
	[SLUICE_A_NODE] = NLA_POLICY_MAX(NLA_U32, MAX_NUMNODES - 1),
	[SLUICE_A_ADDRESS] = { .type = NLA_U64 },
	[SLUICE_A_SOURCE] = STRING_POLICY,
	[SLUICE_A_BAR] = NLA_POLICY_MAX(NLA_U32, PCI_STD_NUM_BARS - 1),
	[SLUICE_A_QUOTA] = { .type = NLA_U64 },
};

static const struct nla_policy sluice_destroy_policy[] = {
	[SLUICE_A_DEVICE] = DEVICE_POLICY,
};

static const struct nla_policy sluice_attach_policy[] = {
	[SLUICE_A_DEVICE] = DEVICE_POLICY,
	[SLUICE_A_NAME] = STRING_POLICY,
	[SLUICE_A_MAX_TRANSFER] = NLA_POLICY_MIN(NLA_U64, SLUICE_MIN_TRANSFER),
};

static const struct nla_policy sluice_detach_policy[] = {
	[SLUICE_A_DEVICE] = DEVICE_POLICY,
	[SLUICE_A_NAME] = STRING_POLICY,
};

static const struct nla_policy sluice_quota_policy[] = {
	[SLUICE_A_DEVICE] = DEVICE_POLICY,
	[SLUICE_A_QUOTA] = { .type = NLA_U64 },
	[SLUICE_A_UID] = { .type = NLA_U32 },
};

static u32 sluice_u32(const struct genl_info *info, int type, u32 otherwise)
{
	return info->attrs[type] ? nla_get_u32(info->attrs[type]) : otherwise;
}

static u64 sluice_u64(const struct genl_info *info, int type, u64 otherwise)
{
	return info->attrs[type] ? nla_get_u64(info->attrs[type]) : otherwise;
}

static const char *sluice_string(const struct genl_info *info, int type)
{
	return info->attrs[type] ? nla_data(info->attrs[type]) : NULL;
}

/* Whether the attributes that say where the memory is suit the kind of pool. */
static bool sluice_spec_is_consistent(const struct genl_info *info, u32 kind)
{
	struct nlattr *const *has = info->attrs;

	return (!has[SLUICE_A_NODE] || kind == SLUICE_POOL_SYSTEM) &&
	       (!has[SLUICE_A_SOURCE] || kind != SLUICE_POOL_SYSTEM) &&
	       (!has[SLUICE_A_ADDRESS] ||
		(kind == SLUICE_POOL_CARVEOUT && !has[SLUICE_A_SOURCE])) &&
	       (!has[SLUICE_A_BAR] || kind == SLUICE_POOL_BAR);
}

static int sluice_do_create(struct sluice_device *unused, struct genl_info *info)
{
	struct xa_limit ids = XA_LIMIT(sluice_u32(info, SLUICE_A_DEVICE, 0),
				       sluice_u32(info, SLUICE_A_DEVICE, SLUICE_MAX_DEVICES - 1));
	struct sluice_pool_spec spec = {
		.kind = sluice_u32(info, SLUICE_A_POOL, SLUICE_POOL_SYSTEM),
		.flags = sluice_u32(info, SLUICE_A_FLAGS, 0),
		.size = sluice_u64(info, SLUICE_A_SIZE, 0),
		.node = sluice_u32(info, SLUICE_A_NODE, NUMA_NO_NODE),
		.address = sluice_u64(info, SLUICE_A_ADDRESS, 0),
		.source = sluice_string(info, SLUICE_A_SOURCE),
		.bar = sluice_u32(info, SLUICE_A_BAR, 0),
	};
	struct sluice_device *sdev;
	struct sk_buff *reply;
	int err;

	if (!sluice_spec_is_consistent(info, spec.kind))
		return sluice_refuse(info->extack, -EINVAL, "an attribute is not for this pool");
	reply = genlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL);
	if (!reply)
		return -ENOMEM;
	sdev = sluice_device_create(ids, &spec, sluice_u64(info, SLUICE_A_QUOTA, 0), info->extack);
	err = PTR_ERR_OR_ZERO(sdev);
	if (err)
		goto free_reply;
	err = sluice_put_device(reply, sdev, info->snd_portid, info->snd_seq, 0) ?:
		      sluice_device_publish(sdev);
	if (!err)
		return genlmsg_reply(reply, info);
	sluice_device_remove(sdev);
free_reply:
	nlmsg_free(reply);
	return err;
}

/*
 * How long a change waits for engines. Generic netlink holds a lock around it, and one that waited
 * for good would in the end stop every family.
 */
static unsigned long sluice_change_timeout(void)
{
	return msecs_to_jiffies(READ_ONCE(sluice_stall_ms)) + HZ;
}

static int sluice_refuse_stuck(struct genl_info *info)
{
	return sluice_refuse(info->extack, -EBUSY,
			     "a channel is stuck, and may still write to memory");
}

static int sluice_do_destroy(struct sluice_device *sdev, struct genl_info *info)
{
	if (sluice_channels_are_stuck(sdev, NULL))
		return sluice_refuse_stuck(info);
	if (!sluice_device_drain(sdev, sluice_change_timeout()))
		return sluice_refuse(
			info->extack, -EBUSY,
			"it is closed, but an engine still holds its memory; try again");
	sluice_device_remove(sdev);
	return 0;
}

static int sluice_do_attach(struct sluice_device *sdev, struct genl_info *info)
{
	if (GENL_REQ_ATTR_CHECK(info, SLUICE_A_NAME))
		return -EINVAL;
	return sluice_channels_attach(sdev, sluice_string(info, SLUICE_A_NAME),
				      sluice_u64(info, SLUICE_A_MAX_TRANSFER, SIZE_MAX),
				      info->extack);
}

static int sluice_do_detach(struct sluice_device *sdev, struct genl_info *info)
{
	const char *name = sluice_string(info, SLUICE_A_NAME);
	int err;

	if (GENL_REQ_ATTR_CHECK(info, SLUICE_A_NAME))
		return -EINVAL;
	if (sluice_channels_are_stuck(sdev, name))
		return sluice_refuse_stuck(info);
	err = sluice_channels_detach(sdev, name, sluice_change_timeout());
	if (err == -ENOENT)
		return sluice_refuse(info->extack, err,
				     "the device has no such channel or provider");
	return err ? sluice_refuse_stuck(info) : 0;
}

static int sluice_do_quota(struct sluice_device *sdev, struct genl_info *info)
{
	kuid_t uid = make_kuid(current_user_ns(), sluice_u32(info, SLUICE_A_UID, -1));

	if (GENL_REQ_ATTR_CHECK(info, SLUICE_A_QUOTA))
		return -EINVAL;
	if (info->attrs[SLUICE_A_UID] && !uid_valid(uid))
		return sluice_refuse(info->extack, -EINVAL, "that is not a user ID");
	return sluice_quota_set(sdev, uid, sluice_u64(info, SLUICE_A_QUOTA, 0));
}

static int (*const sluice_changes[])(struct sluice_device *sdev, struct genl_info *info) = {
	[SLUICE_CMD_DEVICE_CREATE] = sluice_do_create,
	[SLUICE_CMD_DEVICE_DESTROY] = sluice_do_destroy,
	[SLUICE_CMD_CHANNEL_ATTACH] = sluice_do_attach,
	[SLUICE_CMD_CHANNEL_DETACH] = sluice_do_detach,
	[SLUICE_CMD_QUOTA_SET] = sluice_do_quota,
};

/* A BAR's unbinding holds the lock for as long as an engine is stuck, and no mutex has a timeout. */
static bool sluice_admin_trylock(void)
{
	unsigned long end = jiffies + sluice_change_timeout();

	while (!mutex_trylock(&sluice_admin_lock)) {
		if (time_after(jiffies, end) || fatal_signal_pending(current))
			return false;
		schedule_timeout_killable(1);
	}
	return true;
}

/* What every change has in common: privilege, the lock, and finding the device. */
static int sluice_change(struct sk_buff *skb, struct genl_info *info)
{
	bool creating = info->genlhdr->cmd == SLUICE_CMD_DEVICE_CREATE;
	struct sluice_device *sdev;
	int err;

	if (!netlink_capable(skb, CAP_SYS_ADMIN))
		return sluice_refuse(info->extack, -EPERM, "changes need CAP_SYS_ADMIN");
	if (!creating && GENL_REQ_ATTR_CHECK(info, SLUICE_A_DEVICE))
		return -EINVAL;
	if (!sluice_admin_trylock())
		return sluice_refuse(
			info->extack, -EBUSY,
			"an earlier change or an unbinding still waits for a stuck channel");
	sdev = sluice_device_find(sluice_u32(info, SLUICE_A_DEVICE, 0));
	if (sdev || creating)
		err = sluice_changes[info->genlhdr->cmd](sdev, info);
	else
		err = sluice_refuse(info->extack, -ENODEV, "there is no such device");
	mutex_unlock(&sluice_admin_lock);
	return err;
}

#define SLUICE_CHANGE(name, rules)                                                \
	{                                                                         \
		.cmd = SLUICE_CMD_##name, .doit = sluice_change, .policy = rules, \
		.maxattr = ARRAY_SIZE(rules) - 1                                  \
	}

static const struct genl_ops sluice_ops[] = {
	{ .cmd = SLUICE_CMD_DEVICE_GET, .dumpit = sluice_dump_devices },
	{ .cmd = SLUICE_CMD_CHANNEL_GET, .dumpit = sluice_dump_channels },
	{ .cmd = SLUICE_CMD_USER_GET, .dumpit = sluice_dump_users },
	{ .cmd = SLUICE_CMD_CLIENT_GET, .dumpit = sluice_dump_clients },
	SLUICE_CHANGE(DEVICE_CREATE, sluice_create_policy),
	SLUICE_CHANGE(DEVICE_DESTROY, sluice_destroy_policy),
	SLUICE_CHANGE(CHANNEL_ATTACH, sluice_attach_policy),
	SLUICE_CHANGE(CHANNEL_DETACH, sluice_detach_policy),
	SLUICE_CHANGE(QUOTA_SET, sluice_quota_policy),
};

/* Events name clients, so listening is privileged too. */
static const struct genl_multicast_group sluice_events_group = {
	.name = SLUICE_GENL_EVENTS,
	.flags = GENL_MCAST_CAP_NET_ADMIN,
};

struct genl_family sluice_family __ro_after_init = {
	.name = SLUICE_GENL_NAME,
	.version = SLUICE_GENL_VERSION,
	.module = THIS_MODULE,
	.parallel_ops = true,
	.ops = sluice_ops,
	.n_ops = ARRAY_SIZE(sluice_ops),
	.mcgrps = &sluice_events_group,
	.n_mcgrps = 1,
};

/* Removing the devices, as the module unloads, comes after the family has gone. */
static DECLARE_RWSEM(sluice_family_lock);
static bool sluice_family_is_up;

static void sluice_event_send(const struct sluice_device *sdev, enum sluice_event_kind kind,
			      const struct sluice_client *client, const char *channel, u64 bytes)
{
	struct sk_buff *skb = genlmsg_new(SZ_256, GFP_KERNEL | __GFP_NOWARN);
	void *header = skb ? genlmsg_put(skb, 0, 0, &sluice_family, 0, SLUICE_CMD_EVENT) : NULL;

	if (!header || nla_put_u32(skb, SLUICE_A_EVENT, kind) ||
	    nla_put_u32(skb, SLUICE_A_DEVICE, sdev->id) ||
	    (client && sluice_put_identity(skb, client, &init_user_ns, &init_pid_ns)) ||
	    (channel && nla_put_string(skb, SLUICE_A_NAME, channel)) ||
	    (bytes && nla_put_u64_64bit(skb, SLUICE_A_SIZE, bytes, SLUICE_A_PAD))) {
		nlmsg_free(skb);
		return;
	}
	genlmsg_end(skb, header);
	genlmsg_multicast(&sluice_family, skb, 0, 0, GFP_KERNEL);
}

/* It is about a client, a channel or neither. May sleep. */
void sluice_event(struct sluice_device *sdev, enum sluice_event_kind kind,
		  const struct sluice_client *client, const char *channel, u64 bytes)
{
	/* Any user can cause these at will, and must not crowd the hardware's out. */
	if (client && !__ratelimit(&sdev->client_events))
		return;
	down_read(&sluice_family_lock);
	if (sluice_family_is_up && genl_has_listeners(&sluice_family, &init_net, 0))
		sluice_event_send(sdev, kind, client, channel, bytes);
	up_read(&sluice_family_lock);
}

static void sluice_family_set_up(bool up)
{
	down_write(&sluice_family_lock);
	sluice_family_is_up = up;
	up_write(&sluice_family_lock);
}

int __init sluice_netlink_init(void)
{
	int err = genl_register_family(&sluice_family);

	sluice_family_set_up(!err);
	return err;
}

void sluice_netlink_exit(void)
{
	sluice_family_set_up(false);
	genl_unregister_family(&sluice_family);
}
