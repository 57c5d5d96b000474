// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Netlink dumps. Each goes by number, so it can resume after any message with no lock held. */
#include <net/sock.h>

#include "channel.h"
#include "netlink.h"

struct sluice_dump {
	unsigned long device, item;
};

static struct sluice_dump *sluice_dump(struct netlink_callback *cb)
{
	BUILD_BUG_ON(sizeof(struct sluice_dump) > sizeof(cb->ctx));
	return (struct sluice_dump *)cb->ctx;
}

static void *sluice_message_begin(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &sluice_family,
			   NLM_F_MULTI, cmd);
}

static int sluice_message_end(struct sk_buff *skb, void *header, bool overflowed)
{
	if (overflowed) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

/* A full buffer is no failure: the dump goes on in the next. */
static int sluice_dump_status(const struct sk_buff *skb, int err)
{
	return err == -EMSGSIZE && skb->len ? skb->len : err;
}

static int sluice_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, SLUICE_A_PAD);
}

static int sluice_put_counters(struct sk_buff *skb, struct sluice_device *sdev,
			       const struct sluice_counters *live)
{
	struct sluice_counters counters = sluice_counters_read(sdev, live);
	const u64 *values = (const u64 *)&counters;
	int err = 0;

	for (unsigned int i = 0; !err && i < SLUICE_NR_COUNTERS; i++)
		err = sluice_put_u64(skb, SLUICE_A_COMMITTED_BYTES + i, values[i]);
	return err;
}

/* As with a capability, both the socket's opener and its present user must qualify. */
static bool sluice_may_see(struct netlink_callback *cb, const struct sluice_user *user)
{
	const struct cred *opener = NETLINK_CB(cb->skb).sk->sk_socket->file->f_cred;

	if (uid_eq(user->uid, sluice_payer(opener)) &&
	    uid_eq(user->uid, sluice_payer(current_cred())))
		return true;
	return netlink_capable(cb->skb, CAP_SYS_ADMIN);
}

static int sluice_each_device(struct sk_buff *skb, struct netlink_callback *cb,
			      int (*put)(struct sk_buff *skb, struct netlink_callback *cb,
					 struct sluice_device *sdev))
{
	struct sluice_dump *dump = sluice_dump(cb);
	struct sluice_device *sdev;

	for (unsigned long id = dump->device; (sdev = sluice_device_next(&id)); id++) {
		int err;

		/* Not the device where the dump stopped, which may have gone. */
		if (id != dump->device)
			*dump = (struct sluice_dump){ .device = id };
		mutex_lock(&sdev->config_lock);
		err = put(skb, cb, sdev);
		mutex_unlock(&sdev->config_lock);
		sluice_device_put(sdev);
		if (err)
			return err;
	}
	return 0;
}

static bool sluice_put_pool(struct sk_buff *skb, const struct sluice_pool *pool)
{
	return nla_put_u32(skb, SLUICE_A_POOL, pool->kind) ||
	       nla_put_u32(skb, SLUICE_A_FLAGS, pool->flags) ||
	       sluice_put_u64(skb, SLUICE_A_SIZE, pool->size) ||
	       (pool->node != NUMA_NO_NODE && nla_put_u32(skb, SLUICE_A_NODE, pool->node)) ||
	       (*pool->source && nla_put_string(skb, SLUICE_A_SOURCE, pool->source)) ||
	       (pool->kind == SLUICE_POOL_BAR && nla_put_u32(skb, SLUICE_A_BAR, pool->bar));
}

/* Under sluice_admin_lock or the device's config_lock. */
int sluice_put_device(struct sk_buff *skb, struct sluice_device *sdev, u32 port, u32 seq, int flags)
{
	void *header = genlmsg_put(skb, port, seq, &sluice_family, flags, SLUICE_CMD_DEVICE_GET);
	u64 room = round_down(sluice_device_room(sdev), SLUICE_PAGE_SIZE);
	bool overflowed = !header || nla_put_u32(skb, SLUICE_A_DEVICE, sdev->id) ||
			  sluice_put_pool(skb, &sdev->pool) ||
			  sluice_put_u64(skb, SLUICE_A_FREE_BYTES, room) ||
			  sluice_put_u64(skb, SLUICE_A_QUOTA, sluice_quota_of(sdev, NULL)) ||
			  nla_put_u32(skb, SLUICE_A_CHANNELS, READ_ONCE(sdev->nr_channels)) ||
			  sluice_put_counters(skb, sdev, &sdev->counters);

	return sluice_message_end(skb, header, overflowed);
}

static int sluice_dump_device(struct sk_buff *skb, struct netlink_callback *cb,
			      struct sluice_device *sdev)
{
	return sluice_put_device(skb, sdev, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
				 NLM_F_MULTI);
}

int sluice_dump_devices(struct sk_buff *skb, struct netlink_callback *cb)
{
	return sluice_dump_status(skb, sluice_each_device(skb, cb, sluice_dump_device));
}

static bool sluice_put_channel(struct sk_buff *skb, const char *name, const struct device *provider,
			       enum sluice_channel_state state)
{
	return nla_put_string(skb, SLUICE_A_NAME, name) ||
	       nla_put_string(skb, SLUICE_A_SOURCE, dev_name(provider)) ||
	       nla_put_u32(skb, SLUICE_A_STATE, state);
}

static int sluice_dump_claimed(struct sk_buff *skb, struct netlink_callback *cb,
			       struct sluice_device *sdev)
{
	unsigned long *id = &sluice_dump(cb)->item;
	struct sluice_channel *channel;

	xa_for_each_start(&sdev->channels, *id, channel, *id) {
		void *header = sluice_message_begin(skb, cb, SLUICE_CMD_CHANNEL_GET);
		bool overflowed =
			!header || nla_put_u32(skb, SLUICE_A_DEVICE, sdev->id) ||
			sluice_put_channel(skb, channel->name, channel->provider,
					   sluice_channel_state(channel)) ||
			sluice_put_u64(skb, SLUICE_A_MAX_TRANSFER, channel->max_transfer) ||
			sluice_put_u64(skb, SLUICE_A_ENGINE_BYTES,
				       atomic64_read(&channel->bytes)) ||
			sluice_put_u64(skb, SLUICE_A_TRANSFERS, atomic64_read(&channel->done)) ||
			sluice_put_u64(skb, SLUICE_A_ERRORS, atomic64_read(&channel->errors)) ||
			sluice_put_u64(skb, SLUICE_A_STALLS, atomic64_read(&channel->stalls));

		if (sluice_message_end(skb, header, overflowed))
			return -EMSGSIZE;
	}
	return 0;
}

struct sluice_survey {
	struct sk_buff *skb;
	struct netlink_callback *cb;
	unsigned long seen;
	int err;
};

/* dmaengine has no way to list channels, but it offers each free one to a filter. */
static bool sluice_survey_filter(struct dma_chan *chan, void *data)
{
	struct sluice_survey *survey = data;
	struct sluice_dump *dump = sluice_dump(survey->cb);
	struct sk_buff *skb = survey->skb;
	void *header;

	if (survey->err || survey->seen++ < dump->item)
		return false;
	header = sluice_message_begin(skb, survey->cb, SLUICE_CMD_CHANNEL_GET);
	survey->err = sluice_message_end(skb, header,
					 !header || sluice_put_channel(skb, dma_chan_name(chan),
								       chan->device->dev,
								       SLUICE_CHANNEL_FREE));
	dump->item += !survey->err;
	return false;
}

int sluice_dump_channels(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct sluice_survey survey = { skb, cb };

	survey.err = sluice_each_device(skb, cb, sluice_dump_claimed);
	if (!survey.err) {
		/* From here on, the item counts free channels. */
		if (sluice_dump(cb)->device != SLUICE_MAX_DEVICES)
			*sluice_dump(cb) = (struct sluice_dump){ .device = SLUICE_MAX_DEVICES };
		sluice_request_memcpy(sluice_survey_filter, &survey);
	}
	return sluice_dump_status(skb, survey.err);
}

static int sluice_dump_users_of(struct sk_buff *skb, struct netlink_callback *cb,
				struct sluice_device *sdev)
{
	unsigned long *uid = &sluice_dump(cb)->item;
	struct sluice_user *user;

	xa_for_each_start(&sdev->users, *uid, user, *uid) {
		bool overflowed;
		void *header;

		if (!sluice_may_see(cb, user))
			continue;
		header = sluice_message_begin(skb, cb, SLUICE_CMD_USER_GET);
		overflowed = !header || nla_put_u32(skb, SLUICE_A_DEVICE, sdev->id) ||
			     nla_put_u32(skb, SLUICE_A_UID,
					 from_kuid_munged(current_user_ns(), user->uid)) ||
			     sluice_put_u64(skb, SLUICE_A_QUOTA, sluice_quota_of(sdev, user)) ||
			     sluice_put_u64(skb, SLUICE_A_COMMITTED_BYTES,
					    READ_ONCE(user->reserved_bytes));
		if (sluice_message_end(skb, header, overflowed))
			return -EMSGSIZE;
	}
	return 0;
}

int sluice_dump_users(struct sk_buff *skb, struct netlink_callback *cb)
{
	return sluice_dump_status(skb, sluice_each_device(skb, cb, sluice_dump_users_of));
}

int sluice_put_identity(struct sk_buff *skb, const struct sluice_client *client,
			struct user_namespace *user_ns, struct pid_namespace *pid_ns)
{
	return nla_put_u32(skb, SLUICE_A_CLIENT, client->id) ||
	       nla_put_u32(skb, SLUICE_A_UID, from_kuid_munged(user_ns, client->user->uid)) ||
	       nla_put_u32(skb, SLUICE_A_PID, pid_nr_ns(client->pid, pid_ns)) ||
	       nla_put_string(skb, SLUICE_A_NAME, client->comm);
}

static int sluice_dump_client(struct sk_buff *skb, struct netlink_callback *cb,
			      const struct sluice_client *client)
{
	bool overflowed;
	void *header;

	if (READ_ONCE(client->sdev->dead) || !sluice_may_see(cb, client->user))
		return 0;
	header = sluice_message_begin(skb, cb, SLUICE_CMD_CLIENT_GET);
	overflowed =
		!header || nla_put_u32(skb, SLUICE_A_DEVICE, client->sdev->id) ||
		sluice_put_identity(skb, client, current_user_ns(), task_active_pid_ns(current)) ||
		sluice_put_counters(skb, client->sdev, &client->counters);
	return sluice_message_end(skb, header, overflowed);
}

int sluice_dump_clients(struct sk_buff *skb, struct netlink_callback *cb)
{
	unsigned long *id = &sluice_dump(cb)->item;
	struct sluice_client *client;

	for (; (client = sluice_client_next(id)); ++*id) {
		int err = sluice_dump_client(skb, cb, client);

		sluice_client_put(client);
		if (err)
			return sluice_dump_status(skb, err);
		cond_resched();
	}
	return 0;
}
