// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* sluice device list, top and events. Records become JSON, and the tables are drawn from that. */
#include <pwd.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "device.h"

static const char *const pools[] = { "system", "carve-out", "bar" };
static const char *const states[] = { "free", "working", "stuck", "gone", "failed" };
static const char *const events[] = { "no-memory",     "over-quota",   "timeout",
				      "engine-error",  "engine-stall", "channel-removed",
				      "device-removed" };

#define NAME_OF(names, value) ((value) < ARRAY_SIZE(names) ? (names)[value] : "unknown")

static json_t *number(uint64_t value)
{
	return json_integer((json_int_t)min(value, INT64_MAX));
}

static json_t *optional(uint32_t value)
{
	return value == SLUICE_UNSET ? json_null() : number(value);
}

static json_t *quota(uint64_t bytes)
{
	return bytes == SLUICE_NO_QUOTA ? json_null() : number(bytes);
}

/* A program chooses its own name, which need not be UTF-8. */
static json_t *text(const char *bytes)
{
	return *bytes ? json_text(bytes) : json_null();
}

static json_t *user_name(uint32_t uid)
{
	const struct passwd *entry = uid == SLUICE_UNSET ? NULL : getpwuid(uid);

	if (entry)
		return json_string(entry->pw_name) ?: json_sprintf("%u", uid);
	return uid == SLUICE_UNSET ? json_null() : json_sprintf("%u", uid);
}

static json_t *with_counters(json_t *object, const struct sluice_counters *c)
{
	json_object_update_new(
		object, json_pack("{so so so so so so}", "committed_bytes",
				  number(c->committed_bytes), "peak_bytes", number(c->peak_bytes),
				  "ioctl_launches", number(c->ioctl_launches), "uring_launches",
				  number(c->uring_launches), "engine_bytes",
				  number(c->engine_bytes), "cpu_bytes", number(c->cpu_bytes)));
	return object;
}

static json_t *device_json(const struct sluice_device_record *d)
{
	const struct sluice_device_config *c = &d->config;

	return with_counters(
		json_pack("{so so ss so so so sb sb so so so so}", "device", number(c->device),
			  "path", json_sprintf("/dev/sluice%u", c->device), "pool",
			  NAME_OF(pools, c->pool), "node", optional(c->node), "source",
			  text(c->source), "bar", optional(c->bar), "uncached",
			  c->flags & SLUICE_POOL_UNCACHED, "peer_dma",
			  c->flags & SLUICE_POOL_PEER_DMA, "size_bytes", number(c->size),
			  "free_bytes", number(d->free_bytes), "quota_bytes", quota(c->quota),
			  "channels", number(d->channels)),
		&d->counters);
}

static json_t *channel_json(const struct sluice_channel_record *c)
{
	return json_pack("{so so so ss so so so so so}", "name", text(c->name), "provider",
			 text(c->provider), "device", optional(c->device), "state",
			 NAME_OF(states, c->state), "max_transfer_bytes",
			 c->max_transfer ? number(c->max_transfer) : json_null(), "engine_bytes",
			 number(c->engine_bytes), "transfers", number(c->transfers), "errors",
			 number(c->errors), "stalls", number(c->stalls));
}

static json_t *user_json(const struct sluice_user_record *u)
{
	return json_pack("{so so so so so}", "device", number(u->device), "uid", number(u->uid),
			 "user", user_name(u->uid), "quota_bytes", quota(u->quota),
			 "committed_bytes", number(u->committed_bytes));
}

static json_t *client_json(const struct sluice_client_record *c)
{
	return with_counters(json_pack("{so so so so so so}", "device", number(c->device), "client",
				       number(c->client), "uid", number(c->uid), "user",
				       user_name(c->uid), "pid", number(c->pid), "name",
				       text(c->name)),
			     &c->counters);
}

static json_int_t get(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* Takes @record, and keeps it if it is of @device. */
static void keep(json_t *all, const char *list, json_t *record, uint32_t device)
{
	const json_t *its = json_object_get(record, "device");

	if (device == SLUICE_UNSET || (json_is_integer(its) && json_integer_value(its) == device))
		json_array_append(json_object_get(all, list), record);
	json_decref(record);
}

static int survey_json(struct sluice_admin *admin, uint32_t device, json_t **out)
{
	struct sluice_survey s;
	int err = sluice_admin_survey(admin, &s);
	json_t *all;

	if (err)
		return err;
	all = json_pack("{s[] s[] s[] s[]}", "devices", "channels", "users", "clients");
	for (size_t i = 0; i < s.nr_devices; i++)
		keep(all, "devices", device_json(&s.devices[i]), device);
	for (size_t i = 0; i < s.nr_channels; i++)
		keep(all, "channels", channel_json(&s.channels[i]), device);
	for (size_t i = 0; i < s.nr_users; i++)
		keep(all, "users", user_json(&s.users[i]), device);
	for (size_t i = 0; i < s.nr_clients; i++)
		keep(all, "clients", client_json(&s.clients[i]), device);
	sluice_survey_free(&s);
	if (device != SLUICE_UNSET && !json_array_size(json_object_get(all, "devices"))) {
		json_decref(all);
		return sluice_fail(-ENODEV, "there is no sluice%u; see sluice device list", device);
	}
	*out = all;
	return 0;
}

struct column {
	const char *heading, *key;
};

static const struct column device_columns[] = {
	{ "DEVICE", "path" },	    { "POOL", "pool" },
	{ "NODE", "node" },	    { "SOURCE", "source" },
	{ "SIZE", "size_bytes" },   { "USED", "committed_bytes" },
	{ "FREE", "free_bytes" },   { "QUOTA", "quota_bytes" },
	{ "CHANNELS", "channels" }, {},
};

static const struct column channel_columns[] = {
	{ "CHANNEL", "name" },	     { "PROVIDER", "provider" },
	{ "DEVICE", "device" },	     { "STATE", "state" },
	{ "MOVED", "engine_bytes" }, { "ERRORS", "errors" },
	{ "STALLS", "stalls" },	     {},
};

static const struct column user_columns[] = {
	{ "USER", "user" },
	{ "DEVICE", "device" },
	{ "USED", "committed_bytes" },
	{ "QUOTA", "quota_bytes" },
	{},
};

static const struct column client_columns[] = {
	{ "PID", "pid" },
	{ "USER", "user" },
	{ "DEVICE", "device" },
	{ "USED", "committed_bytes" },
	{ "PEAK", "peak_bytes" },
	{ "LAUNCHES/S", "launches_per_s" },
	{ "DMA/S", "engine_bytes_per_s" },
	{ "CPU/S", "cpu_bytes_per_s" },
	{ "PROGRAM", "name" },
	{},
};

static struct sluice_text cell(const json_t *row, const char *key)
{
	const json_t *value = json_object_get(row, key);
	struct sluice_text out = { "-" };

	if (json_is_string(value))
		snprintf(out.s, sizeof(out.s), "%s", cli_printable(json_string_value(value)));
	else if (json_is_integer(value) && strstr(key, "bytes"))
		out = sluice_size_text(json_integer_value(value));
	else if (json_is_integer(value))
		snprintf(out.s, sizeof(out.s), "%lld", json_integer_value(value));
	return out;
}

static void print_table(const json_t *all, const char *list, const struct column *columns)
{
	const json_t *rows = json_object_get(all, list), *row;
	int widths[16] = {};
	size_t i;

	if (!json_array_size(rows))
		return;
	if (columns != device_columns)
		putchar('\n');
	for (size_t c = 0; columns[c + 1].key; c++) {
		widths[c] = (int)strlen(columns[c].heading) + 2;
		json_array_foreach(rows, i, row) {
			int width = (int)strlen(cell(row, columns[c].key).s) + 2;

			widths[c] = max(widths[c], width);
		}
	}
	for (size_t c = 0; columns[c].key; c++)
		printf("%-*s", widths[c], columns[c].heading);
	json_array_foreach(rows, i, row) {
		putchar('\n');
		for (size_t c = 0; columns[c].key; c++)
			printf("%-*s", widths[c], cell(row, columns[c].key).s);
	}
	putchar('\n');
}

int device_list(struct sluice_admin *admin, uint32_t device, bool json)
{
	json_t *all;
	int err = survey_json(admin, device, &all);

	if (err)
		return err;
	if (json) {
		cli_print_json(all);
		return 0;
	}
	if (!json_array_size(json_object_get(all, "devices")))
		puts("There is no device; sluice device create makes one.");
	print_table(all, "devices", device_columns);
	print_table(all, "channels", channel_columns);
	print_table(all, "users", user_columns);
	json_decref(all);
	return 0;
}

/* Both lists are in the order of the clients' numbers. */
static void add_rates(json_t *clients, const json_t *before, double seconds)
{
	size_t i, k = 0;
	json_t *client;

	json_array_foreach(clients, i, client) {
		static const char *const rates[][3] = {
			{ "launches_per_s", "ioctl_launches", "uring_launches" },
			{ "engine_bytes_per_s", "engine_bytes", "" },
			{ "cpu_bytes_per_s", "cpu_bytes", "" },
		};
		const json_t *old;

		while ((old = json_array_get(before, k)) &&
		       get(old, "client") < get(client, "client"))
			k++;
		if (get(old, "client") != get(client, "client"))
			old = NULL;
		for (size_t r = 0; r < ARRAY_SIZE(rates); r++) {
			json_int_t gain = get(client, rates[r][1]) + get(client, rates[r][2]) -
					  get(old, rates[r][1]) - get(old, rates[r][2]);

			json_object_set_new(client, rates[r][0],
					    number((uint64_t)((double)gain / seconds + 0.5)));
		}
	}
}

/* A stream of reports has one object on each line. */
static void print_line(const json_t *object)
{
	json_dumpf(object, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
	putchar('\n');
}

int device_top(struct sluice_admin *admin, uint32_t device, int64_t count, int64_t seconds,
	       bool json)
{
	uint64_t then = monotonic_ns();
	json_t *before = NULL, *all;
	int err = survey_json(admin, device, &before);

	for (int64_t i = 0; !err && i < count && !fflush(stdout); i++) {
		uint64_t start = then;

		sleep(seconds);
		then = monotonic_ns();
		err = survey_json(admin, device, &all);
		if (err)
			break;
		add_rates(json_object_get(all, "clients"), json_object_get(before, "clients"),
			  (double)(then - start) / 1e9);
		if (json) {
			print_line(all);
		} else {
			if (count > 1 && isatty(STDOUT_FILENO))
				fputs("\033[H\033[J", stdout);
			else if (i)
				putchar('\n');
			print_table(all, "devices", device_columns);
			print_table(all, "clients", client_columns);
		}
		json_decref(before);
		before = all;
	}
	json_decref(before);
	return err;
}

static void print_event(const struct sluice_device_event *e, struct timespec now, bool json)
{
	double time = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
	json_t *object = json_pack("{sf ss so so so so so so so}", "time", time, "event",
				   NAME_OF(events, e->kind), "device", number(e->device), "client",
				   optional(e->client), "uid", optional(e->uid), "user",
				   user_name(e->uid), "pid", optional(e->pid), "name",
				   text(e->name), "bytes",
				   e->bytes ? number(e->bytes) : json_null());
	char clock[32];

	if (json) {
		print_line(object);
	} else {
		strftime(clock, sizeof(clock), "%F %T", localtime(&now.tv_sec));
		printf("%s sluice%u %s", clock, e->device, NAME_OF(events, e->kind));
		if (*e->name)
			printf(": %s", cell(object, "name").s);
		if (e->client != SLUICE_UNSET)
			printf(", pid %u, user %s", e->pid, cell(object, "user").s);
		printf("%s%s\n", e->bytes ? ", " : "",
		       e->bytes ? sluice_size_text(e->bytes).s : "");
	}
	json_decref(object);
}

int device_events(struct sluice_admin *admin, uint32_t device, int64_t count, bool json)
{
	struct sluice_device_event event;
	struct timespec now;
	int err = sluice_admin_listen(admin);

	if (err < 0)
		return err;
	sluice_log(SLUICE_LOG_INFO, "listening");
	while (count && !fflush(stdout)) {
		err = sluice_admin_next_event(admin, &event);
		if (err == -ENOBUFS) {
			cli_fail();
		} else if (err) {
			return err;
		} else if (device == SLUICE_UNSET || device == event.device) {
			clock_gettime(CLOCK_REALTIME, &now);
			print_event(&event, now, json);
			count--;
		}
	}
	return 0;
}
