// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The netlink client. A table for each record says which attribute fills which field. */
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include <sluice/admin.h>

#include "base/base.h"

struct sluice_admin {
	struct nl_sock *requests, *events;
	int family;
};

/* Its size tells its type: u32, u64 or a string. A u32 that is not sent is SLUICE_UNSET. */
struct field {
	int attribute;
	size_t offset, size;
};

#define FIELD(attribute, member)                                                              \
	{                                                                                     \
		SLUICE_A_##attribute, offsetof(RECORD, member), sizeof(((RECORD *)0)->member) \
	}
#define COUNTER_FIELDS                                                                            \
	FIELD(COMMITTED_BYTES, counters.committed_bytes), FIELD(PEAK_BYTES, counters.peak_bytes), \
		FIELD(IOCTL_LAUNCHES, counters.ioctl_launches),                                   \
		FIELD(URING_LAUNCHES, counters.uring_launches),                                   \
		FIELD(ENGINE_BYTES, counters.engine_bytes), FIELD(CPU_BYTES, counters.cpu_bytes)

#define RECORD struct sluice_device_record
static const struct field device_fields[] = {
	FIELD(DEVICE, config.device),
	FIELD(NODE, config.node),
	FIELD(POOL, config.pool),
	FIELD(FLAGS, config.flags),
	FIELD(SIZE, config.size),
	FIELD(QUOTA, config.quota),
	FIELD(BAR, config.bar),
	FIELD(SOURCE, config.source),
	FIELD(FREE_BYTES, free_bytes),
	FIELD(CHANNELS, channels),
	COUNTER_FIELDS,
	{},
};
#undef RECORD

#define RECORD struct sluice_channel_record
static const struct field channel_fields[] = {
	FIELD(DEVICE, device),
	FIELD(STATE, state),
	FIELD(NAME, name),
	FIELD(SOURCE, provider),
	FIELD(MAX_TRANSFER, max_transfer),
	FIELD(ENGINE_BYTES, engine_bytes),
	FIELD(TRANSFERS, transfers),
	FIELD(ERRORS, errors),
	FIELD(STALLS, stalls),
	{},
};
#undef RECORD

#define RECORD struct sluice_user_record
static const struct field user_fields[] = {
	FIELD(DEVICE, device),
	FIELD(UID, uid),
	FIELD(QUOTA, quota),
	FIELD(COMMITTED_BYTES, committed_bytes),
	{},
};
#undef RECORD

#define RECORD struct sluice_client_record
static const struct field client_fields[] = {
	FIELD(DEVICE, device),
	FIELD(CLIENT, client),
	FIELD(UID, uid),
	FIELD(PID, pid),
	FIELD(NAME, name),
	COUNTER_FIELDS,
	{},
};
#undef RECORD

#define RECORD struct sluice_device_event
static const struct field event_fields[] = {
	FIELD(EVENT, kind), FIELD(DEVICE, device), FIELD(CLIENT, client), FIELD(UID, uid),
	FIELD(PID, pid),    FIELD(NAME, name),	   FIELD(SIZE, bytes),	  {},
};
#undef RECORD

/* The records that the kernel answers with, or its refusal. */
struct answer {
	const struct field *fields;
	size_t record_size;
	char *records;
	size_t count, capacity;
	int err;
	bool done;
};

static void read_record(struct nlmsghdr *header, const struct field *field, char *record)
{
	for (; field->attribute; field++) {
		struct nlattr *attribute = nlmsg_find_attr(header, GENL_HDRLEN, field->attribute);

		if (attribute && field->size == SLUICE_NAME_SIZE)
			nla_strlcpy(record + field->offset, attribute, field->size);
		else if (attribute)
			nla_memcpy(record + field->offset, attribute, (int)field->size);
		else if (field->size == sizeof(uint32_t))
			memset(record + field->offset, 0xff, field->size);
	}
}

static int on_record(struct nl_msg *message, void *user)
{
	struct answer *answer = user;
	size_t size = answer->record_size;

	if (answer->count == answer->capacity) {
		char *more = reallocarray(answer->records, 2 * answer->capacity + 1, size);

		if (!more) {
			answer->err = fail_nomem();
			return NL_SKIP;
		}
		answer->records = more;
		answer->capacity = 2 * answer->capacity + 1;
	}
	read_record(nlmsg_hdr(message), answer->fields,
		    memset(answer->records + answer->count++ * size, 0, size));
	return NL_OK;
}

/* An acknowledgement and the end of a dump both start with a status. */
static int on_done(struct nl_msg *message, void *user)
{
	int status = *(const int *)nlmsg_data(nlmsg_hdr(message));
	struct answer *answer = user;

	if (status < 0)
		answer->err = sluice_fail(status, "netlink: %s", strerror(-status));
	answer->done = true;
	return NL_STOP;
}

/* With NETLINK_CAP_ACK, the kernel's explanation follows the error directly. */
static int on_refusal(struct sockaddr_nl *from, struct nlmsgerr *error, void *user)
{
	struct nlmsghdr *header = (struct nlmsghdr *)error - 1;
	struct nlattr *why = nlmsg_find_attr(header, sizeof(*error), NLMSGERR_ATTR_MSG);
	struct answer *answer = user;

	answer->err = sluice_fail(error->error, "%s",
				  why ? nla_get_string(why) : strerror(-error->error));
	answer->done = true;
	return NL_STOP;
}

static int netlink_fail(int err)
{
	return sluice_fail(err == -NLE_NOMEM ? -ENOMEM : -EIO, "netlink: %s", nl_geterror(err));
}

static int connect_socket(struct nl_sock **out)
{
	struct nl_sock *socket = nl_socket_alloc();
	int err = socket ? genl_connect(socket) : -NLE_NOMEM, on = 1;

	if (err) {
		nl_socket_free(socket);
		return netlink_fail(err);
	}
	setsockopt(nl_socket_get_fd(socket), SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on));
	setsockopt(nl_socket_get_fd(socket), SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on));
	*out = socket;
	return 0;
}

int sluice_admin_open(struct sluice_admin **out)
{
	struct sluice_admin *admin = calloc(1, sizeof(*admin));
	int err = admin ? connect_socket(&admin->requests) : fail_nomem();

	*out = NULL;
	if (!err) {
		admin->family = genl_ctrl_resolve(admin->requests, SLUICE_GENL_NAME);
		if (admin->family < 0)
			err = sluice_fail(
				-ENOENT,
				"sluice.ko is not loaded, or this is not the host's network namespace; try modprobe sluice");
	}
	if (err)
		sluice_admin_close(admin);
	else
		*out = admin;
	return err;
}

void sluice_admin_close(struct sluice_admin *admin)
{
	if (!admin)
		return;
	nl_socket_free(admin->requests);
	nl_socket_free(admin->events);
	free(admin);
}

/* A message has room for a page, so adding our few attributes cannot fail. NULL if out of memory. */
static struct nl_msg *request_new(struct sluice_admin *admin, int command, int flags,
				  uint32_t device)
{
	struct nl_msg *message = nlmsg_alloc();

	if (!message)
		return NULL;
	genlmsg_put(message, NL_AUTO_PORT, NL_AUTO_SEQ, admin->family, 0, flags, command,
		    SLUICE_GENL_VERSION);
	if (device != SLUICE_UNSET)
		nla_put_u32(message, SLUICE_A_DEVICE, device);
	return message;
}

/* Send and free @message, and collect all of the answer. */
static int exchange(struct sluice_admin *admin, struct nl_msg *message, struct answer *answer)
{
	struct nl_sock *socket = admin->requests;
	int err = message ? nl_send_auto(socket, message) : -NLE_NOMEM;

	nlmsg_free(message);
	nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_record, answer);
	nl_socket_modify_cb(socket, NL_CB_ACK, NL_CB_CUSTOM, on_done, answer);
	nl_socket_modify_cb(socket, NL_CB_FINISH, NL_CB_CUSTOM, on_done, answer);
	nl_socket_modify_err_cb(socket, NL_CB_CUSTOM, on_refusal, answer);
	while (err >= 0 && !answer->done)
		err = nl_recvmsgs_default(socket);
	if (answer->err)
		return answer->err;
	return err < 0 ? netlink_fail(err) : 0;
}

static int change(struct sluice_admin *admin, struct nl_msg *message)
{
	struct answer answer = { .fields = device_fields,
				 .record_size = sizeof(struct sluice_device_record) };
	int err = exchange(admin, message, &answer);

	free(answer.records);
	return err;
}

/* Does nothing if *@err is set already. */
static void *dump(struct sluice_admin *admin, int command, const struct field *fields,
		  size_t record_size, size_t *count, int *err)
{
	struct answer answer = { .fields = fields, .record_size = record_size };

	if (!*err)
		*err = exchange(admin, request_new(admin, command, NLM_F_DUMP, SLUICE_UNSET),
				&answer);
	*count = answer.count;
	return answer.records;
}

int sluice_admin_survey(struct sluice_admin *admin, struct sluice_survey *s)
{
	int err = 0;

	s->devices = dump(admin, SLUICE_CMD_DEVICE_GET, device_fields, sizeof(*s->devices),
			  &s->nr_devices, &err);
	s->channels = dump(admin, SLUICE_CMD_CHANNEL_GET, channel_fields, sizeof(*s->channels),
			   &s->nr_channels, &err);
	s->users = dump(admin, SLUICE_CMD_USER_GET, user_fields, sizeof(*s->users), &s->nr_users,
			&err);
	s->clients = dump(admin, SLUICE_CMD_CLIENT_GET, client_fields, sizeof(*s->clients),
			  &s->nr_clients, &err);
	if (err)
		sluice_survey_free(s);
	return err;
}

void sluice_survey_free(struct sluice_survey *survey)
{
	free(survey->devices);
	free(survey->channels);
	free(survey->users);
	free(survey->clients);
	*survey = (struct sluice_survey){};
}

static void put_config(struct nl_msg *message, const struct sluice_device_config *config)
{
	nla_put_u32(message, SLUICE_A_POOL, config->pool);
	nla_put_u32(message, SLUICE_A_FLAGS, config->flags);
	nla_put_u64(message, SLUICE_A_SIZE, config->size);
	nla_put_u64(message, SLUICE_A_QUOTA, config->quota);
	if (config->node != SLUICE_UNSET)
		nla_put_u32(message, SLUICE_A_NODE, config->node);
	if (config->address)
		nla_put_u64(message, SLUICE_A_ADDRESS, config->address);
	if (config->pool == SLUICE_POOL_BAR)
		nla_put_u32(message, SLUICE_A_BAR, config->bar);
	if (*config->source)
		nla_put_string(message, SLUICE_A_SOURCE, config->source);
}

int sluice_admin_create(struct sluice_admin *admin, const struct sluice_device_config *config,
			struct sluice_device_record *created)
{
	struct nl_msg *message = request_new(admin, SLUICE_CMD_DEVICE_CREATE, 0, config->device);
	struct answer answer = { .fields = device_fields, .record_size = sizeof(*created) };
	int err;

	if (message)
		put_config(message, config);
	err = exchange(admin, message, &answer);
	if (answer.count)
		memcpy(created, answer.records, sizeof(*created));
	free(answer.records);
	return err ? fail_context(err, "cannot create the device") : 0;
}

int sluice_admin_destroy(struct sluice_admin *admin, uint32_t device)
{
	int err = change(admin, request_new(admin, SLUICE_CMD_DEVICE_DESTROY, 0, device));

	return err ? fail_context(err, "cannot destroy sluice%u", device) : 0;
}

static int change_channel(struct sluice_admin *admin, int command, uint32_t device,
			  const char *name, uint64_t max_transfer)
{
	struct nl_msg *message;

	if (strlen(name) >= SLUICE_NAME_SIZE)
		return sluice_fail(-ENOENT, "no channel or provider has so long a name");
	if (max_transfer && max_transfer < SLUICE_MIN_TRANSFER)
		return sluice_fail(-EINVAL, "the longest transfer must be at least %d bytes",
				   SLUICE_MIN_TRANSFER);
	message = request_new(admin, command, 0, device);
	if (message)
		nla_put_string(message, SLUICE_A_NAME, name);
	if (message && max_transfer)
		nla_put_u64(message, SLUICE_A_MAX_TRANSFER, max_transfer);
	return change(admin, message);
}

int sluice_admin_attach(struct sluice_admin *admin, uint32_t device, const char *name,
			uint64_t max_transfer)
{
	int err = change_channel(admin, SLUICE_CMD_CHANNEL_ATTACH, device, name, max_transfer);

	return err ? fail_context(err, "sluice%u: cannot attach %s", device, name) : 0;
}

int sluice_admin_detach(struct sluice_admin *admin, uint32_t device, const char *name)
{
	int err = change_channel(admin, SLUICE_CMD_CHANNEL_DETACH, device, name, 0);

	return err ? fail_context(err, "sluice%u: cannot detach %s", device, name) : 0;
}

int sluice_admin_set_quota(struct sluice_admin *admin, uint32_t device, uint32_t uid,
			   uint64_t bytes)
{
	struct nl_msg *message = request_new(admin, SLUICE_CMD_QUOTA_SET, 0, device);
	int err;

	if (message)
		nla_put_u64(message, SLUICE_A_QUOTA, bytes);
	if (message && uid != SLUICE_UNSET)
		nla_put_u32(message, SLUICE_A_UID, uid);
	err = change(admin, message);
	return err ? fail_context(err, "sluice%u: cannot set the quota", device) : 0;
}

int sluice_admin_listen(struct sluice_admin *admin)
{
	struct nl_sock *socket;
	int group, err;

	if (admin->events)
		return nl_socket_get_fd(admin->events);
	err = connect_socket(&socket);
	if (err)
		return err;
	group = genl_ctrl_resolve_grp(socket, SLUICE_GENL_NAME, SLUICE_GENL_EVENTS);
	err = group < 0 ? group : nl_socket_add_membership(socket, group);
	if (err) {
		nl_socket_free(socket);
		return err == -NLE_PERM ? sluice_fail(-EPERM, "events need CAP_NET_ADMIN") :
					  netlink_fail(err);
	}
	admin->events = socket;
	return nl_socket_get_fd(socket);
}

/* Each event is a datagram of its own. libnl's receiving would turn ENOBUFS into ENOMEM. */
int sluice_admin_next_event(struct sluice_admin *admin, struct sluice_device_event *event)
{
	struct nlmsghdr message[64];
	struct sockaddr_nl from = {};
	int fd = sluice_admin_listen(admin);
	ssize_t length;

	if (fd < 0)
		return fd;
	do {
		length = recvfrom(fd, message, sizeof(message), 0, (struct sockaddr *)&from,
				  &(socklen_t){ sizeof(from) });
		if (length < 0 && errno == ENOBUFS)
			return sluice_fail(-ENOBUFS, "events came too fast, and some were lost");
		if (length < 0)
			return fail_errno("cannot read events");
	} while (from.nl_pid || !nlmsg_ok(message, (int)length));
	read_record(message, event_fields, memset(event, 0, sizeof(*event)));
	return 0;
}
