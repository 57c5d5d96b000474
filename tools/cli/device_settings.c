// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What a device is to be, read from the text of options or of keys. */
#include <ctype.h>
#include <pwd.h>

#include "device.h"

#define SEEN(key) BIT((key)-SETTING_NODE)
#define PLACES \
	(SEEN(SETTING_NODE) | SEEN(SETTING_ADDRESS) | SEEN(SETTING_RESERVED) | SEEN(SETTING_PCI))

const struct argp_option pool_options[] = {
	{ "node", SETTING_NODE, "N", 0, "Take the pages of this NUMA node" },
	{ "address", SETTING_ADDRESS, "ADDRESS", 0, "Take the carve-out here, of --size bytes" },
	{ "reserved", SETTING_RESERVED, "NAME", 0,
	  "Take this node of the device tree's reserved-memory" },
	{ "pci", SETTING_PCI, "FUNCTION", 0,
	  "Take --bar of this PCI function, such as 0000:3b:00.0" },
	{ "bar", SETTING_BAR, "N", 0,
	  "The BAR that is memory. All that is in it will be overwritten" },
	{ "size", SETTING_SIZE, "SIZE", 0, "The most to take (default: all)" },
	{ "uncached", SETTING_UNCACHED, NULL, 0, "Map a carve-out or BAR past the CPU's caches" },
	{ "peer-dma", SETTING_PEER_DMA, NULL, 0, "Let DMA channels reach the BAR" },
	{},
};

const struct argp_option change_options[] = {
	{ "channel", SETTING_CHANNEL, "NAME[@SIZE]", 0,
	  "Attach a DMA channel, or all of a provider's, whose longest transfer is SIZE" },
	{ "quota", SETTING_QUOTA, "[USER=]SIZE", 0,
	  "What each user, or this one, may commit; SIZE may be none or default" },
	{},
};

static int read_u64(const char *text, int base, uint64_t most, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, base);
	if (errno || !isdigit((unsigned char)*text) || *end || *value > most)
		return sluice_fail(-EINVAL, "'%s' is not a number from 0 to %" PRIu64, text, most);
	return 0;
}

static int read_u32(const char *text, uint32_t most, uint32_t *value)
{
	uint64_t wide;
	int err = read_u64(text, 10, most, &wide);

	*value = wide;
	return err;
}

static int read_name(const char *text, size_t length, char name[SLUICE_NAME_SIZE])
{
	if (!length || length >= SLUICE_NAME_SIZE)
		return sluice_fail(-EINVAL, "a name has 1 to %d bytes", SLUICE_NAME_SIZE - 1);
	snprintf(name, SLUICE_NAME_SIZE, "%.*s", (int)length, text);
	return 0;
}

static int read_size(const char *text, uint64_t *bytes)
{
	int err = sluice_parse_size(text, bytes);

	return err || *bytes ? err : sluice_fail(-EINVAL, "the size must be above zero");
}

static int read_flag(const char *text, uint32_t flag, uint32_t *flags)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(text, words[i])) {
			*flags |= i % 2 * flag;
			return 0;
		}
	}
	return sluice_fail(-EINVAL, "'%s' is neither yes nor no", text);
}

/* Hexadecimal as memmap= and /proc/iomem have it, or a size such as 4G. */
static int read_address(const char *text, uint64_t *address)
{
	if (!strncasecmp(text, "0x", 2))
		return read_u64(text, 16, UINT64_MAX, address);
	if (text[0] == '0' || sluice_parse_size(text, address))
		return sluice_fail(-EINVAL, "'%s' is not an address such as 0x100000000 or 4G",
				   text);
	return 0;
}

/* lspci leaves the domain out. */
static int read_function(const char *text, char name[SLUICE_NAME_SIZE])
{
	size_t length = strspn(text, "0123456789abcdefABCDEF:.");

	if (text[length] || length < 7 || length > 16 || text[length - 2] != '.' ||
	    text[length - 5] != ':')
		return sluice_fail(-EINVAL, "'%s' is not a PCI function such as 0000:3b:00.0",
				   text);
	snprintf(name, SLUICE_NAME_SIZE, "%s%s", length == 7 ? "0000:" : "", text);
	for (char *c = name; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return 0;
}

int device_number(const char *text, uint32_t *device)
{
	const char *number = text + (strncmp(text, "/dev/", 5) ? 0 : 5);

	number += strncasecmp(number, "sluice", 6) ? 0 : 6;
	if (read_u32(number, SLUICE_MAX_DEVICES - 1, device))
		return sluice_fail(-EINVAL, "'%s' is not a device from sluice0 to sluice%d", text,
				   SLUICE_MAX_DEVICES - 1);
	return 0;
}

static int read_channel(const char *text, struct change *change)
{
	const char *at = strchrnul(text, '@');
	int err = read_name(text, at - text, change->name);

	return err || !*at ? err : read_size(at + 1, &change->bytes);
}

static int read_quota(const char *text, struct change *change)
{
	const char *size = strchr(text, '=');

	change->uid = SLUICE_UNSET;
	if (size) {
		const char *user = strndupa(text, strcspn(text, "= \t"));
		const struct passwd *entry = getpwnam(user);

		if (entry)
			change->uid = entry->pw_uid;
		else if (read_u32(user, SLUICE_UNSET - 1, &change->uid))
			return sluice_fail(-EINVAL, "there is no user '%s'", user);
		text = size + 1 + strspn(size + 1, " \t");
	}
	change->bytes = strcasecmp(text, "none") ? 0 : SLUICE_NO_QUOTA;
	if (change->bytes || !strcasecmp(text, "default"))
		return 0;
	if (sluice_parse_size(text, &change->bytes))
		return -EINVAL;
	/* To the kernel, 0 is the default; one byte allows no page either. */
	change->bytes = change->bytes ?: 1;
	return 0;
}

static int add_change(struct settings *settings, enum setting key, const char *value)
{
	struct change *change;

	if (settings->nr_changes == MAX_CHANGES)
		return sluice_fail(-E2BIG, "a device takes up to %d channels and quotas at once",
				   MAX_CHANGES);
	change = &settings->changes[settings->nr_changes++];
	*change = (struct change){ .kind = key };
	return key == SETTING_QUOTA ? read_quota(value, change) : read_channel(value, change);
}

static int set_value(struct settings *settings, enum setting key, const char *value)
{
	struct sluice_device_config *config = &settings->config;

	if (key < SETTING_CHANNEL && settings->seen & SEEN(key))
		return sluice_fail(-EINVAL, "it is given twice");
	settings->seen |= SEEN(key);
	switch (key) {
	case SETTING_NODE:
		return read_u32(value, 1023, &config->node);
	case SETTING_ADDRESS:
		config->pool = SLUICE_POOL_CARVEOUT;
		return read_address(value, &config->address);
	case SETTING_RESERVED:
		config->pool = SLUICE_POOL_CARVEOUT;
		return read_name(value, strcspn(value, "@"), config->source);
	case SETTING_PCI:
		config->pool = SLUICE_POOL_BAR;
		return read_function(value, config->source);
	case SETTING_BAR:
		return read_u32(value, 5, &config->bar);
	case SETTING_SIZE:
		return read_size(value, &config->size);
	case SETTING_UNCACHED:
		return read_flag(value, SLUICE_POOL_UNCACHED, &config->flags);
	case SETTING_PEER_DMA:
		return read_flag(value, SLUICE_POOL_PEER_DMA, &config->flags);
	default:
		return add_change(settings, key, value);
	}
}

/* The option with this @name or, if that is NULL, this @key. */
const struct argp_option *settings_find(const char *name, int key)
{
	const struct argp_option *lists[] = { pool_options, change_options };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (const struct argp_option *o = lists[i]; o->name; o++)
			if (name ? !strcasecmp(name, o->name) : key == o->key)
				return o;
	return NULL;
}

int settings_set(struct settings *settings, enum setting key, const char *value)
{
	const struct argp_option *option = settings_find(NULL, key);
	int err = set_value(settings, key, value);

	return err ? fail_context(err, "%s", option ? option->name : "detach") : 0;
}

int settings_check(const struct settings *settings)
{
	unsigned int seen = settings->seen;

	if (__builtin_popcount(seen & PLACES) > 1)
		return sluice_fail(-EINVAL, "give only one of node, address, reserved and pci");
	if (!(seen & SEEN(SETTING_PCI)) != !(seen & SEEN(SETTING_BAR)))
		return sluice_fail(-EINVAL, "give pci and bar together");
	if (seen & SEEN(SETTING_ADDRESS) && !(seen & SEEN(SETTING_SIZE)))
		return sluice_fail(-EINVAL, "an address needs a size");
	return 0;
}
