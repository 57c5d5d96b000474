// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Platform profiles: INI files, of which those in platforms/ are compiled in. */
#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <strings.h>

#include <sluice/tiling.h>

#include "base/base.h"
#include "base/embed.h"

#define PROFILE_MAX_LINES 10000

#define EMBED(name) EMBED_TEXT(profile_##name, "lib/tiling/platforms/" #name ".ini")

EMBED(ascend310p);
EMBED(ascend910b);
EMBED(ascend950);

static const struct {
	const char *name, *text;
} shipped[] = {
	{ "ascend310p", profile_ascend310p },
	{ "ascend910b", profile_ascend910b },
	{ "ascend950", profile_ascend950 },
};

enum key {
	KEY_NAME,
	KEY_POLICY,
	KEY_CORES,
	KEY_LOCAL_BUFFER,
	KEY_MEMORY,
	KEY_PADDING,
	KEYS
};

static const struct {
	const char *name;
	bool required;
	uint64_t least, most;
} keys[KEYS] = {
	[KEY_NAME] = { "name" },
	[KEY_POLICY] = { "policy", true },
	[KEY_CORES] = { "cores", true, 1, SLUICE_MAX_CORES },
	[KEY_LOCAL_BUFFER] = { "local_buffer", true, 1, 1ULL << 40 },
	[KEY_MEMORY] = { "memory", true, 1, 1ULL << 56 },
	[KEY_PADDING] = { "padding", false, 0, MiB },
};

struct profile {
	FILE *file;
	int line;
	/* The first failure ends the reading. */
	int err;
	uint32_t seen;
	uint64_t number[KEYS];
	struct sluice_platform platform;
};

/* A line may end with CR, LF or both; each reads as LF. */
static int next_char(FILE *file)
{
	int c = getc(file);

	if (c != '\r')
		return c;
	c = getc(file);
	if (c != '\n')
		ungetc(c, file);
	return '\n';
}

/* For inih, which would join an indented line to the one before, and keep a trailing # comment. */
static char *next_line(char *line, int size, void *user)
{
	struct profile *p = user;
	bool comment = false;
	int c = 0, n = 0, length = 0;

	if (p->err)
		return NULL;
	while (!p->err && (c = next_char(p->file)) != EOF && c != '\n') {
		comment |= (c == '#' || c == ';') && (!n || isspace((unsigned char)line[n - 1]));
		if (!c || n == size - 1 || ++length > 4096)
			p->err = sluice_fail(-EINVAL, "this is not a short line of UTF-8 text");
		else if (!comment && (n || !isspace(c)))
			line[n++] = (char)c;
	}
	line[n] = '\0';
	if (++p->line > PROFILE_MAX_LINES)
		p->err = sluice_fail(-E2BIG, "a profile has at most %d lines", PROFILE_MAX_LINES);
	return p->err || (c == EOF && !n) ? NULL : line;
}

static int set_number(struct profile *p, enum key key, const char *value)
{
	int err = sluice_parse_size(value, &p->number[key]);

	if (err)
		return fail_context(err, "%s", keys[key].name);
	if (p->number[key] < keys[key].least || p->number[key] > keys[key].most)
		return sluice_fail(-ERANGE, "%s is %s; it must be from %" PRIu64 " to %" PRIu64,
				   keys[key].name, value, keys[key].least, keys[key].most);
	return 0;
}

static int set_value(struct profile *p, enum key key, const char *value)
{
	if (key == KEY_NAME)
		snprintf(p->platform.name, sizeof(p->platform.name), "%s", value);
	else if (key != KEY_POLICY)
		return set_number(p, key, value);
	else if (!strcasecmp(value, "block"))
		p->platform.policy = SLUICE_POLICY_BLOCK;
	else if (!strcasecmp(value, "coarse"))
		p->platform.policy = SLUICE_POLICY_COARSE;
	else
		return sluice_fail(-EINVAL, "policy is '%s'; it must be block or coarse", value);
	return 0;
}

static int set_key(struct profile *p, const char *section, const char *name, const char *value)
{
	size_t length = strlen(value);
	bool quoted = length > 1 && strchr("\"'", *value) && value[length - 1] == *value;
	enum key key = 0;

	if (*section && strcasecmp(section, "platform") != 0)
		return sluice_fail(-EINVAL, "the section is [%s]; it must be [platform]", section);
	while (key < KEYS && strcasecmp(name, keys[key].name) != 0)
		key++;
	if (key == KEYS)
		return sluice_fail(
			-EINVAL,
			"'%s' is not a key; use name, cores, local_buffer, memory, padding and policy",
			name);
	if (p->seen & BIT(key))
		return sluice_fail(-EINVAL, "%s is given twice", keys[key].name);
	p->seen |= BIT(key);
	return set_value(p, key, quoted ? strndupa(value + 1, length - 2) : value);
}

static int handle_pair(void *user, const char *section, const char *name, const char *value)
{
	struct profile *p = user;

	p->err = set_key(p, section, name, value);
	return 1;
}

static int read_profile(FILE *file, const char *path, struct sluice_platform *platform)
{
	struct profile p = { .file = file, .platform.planning_only = true };
	int bad_line;

	snprintf(p.platform.name, sizeof(p.platform.name), "%s", basename(path));
	bad_line = ini_parse_stream(next_line, &p, handle_pair, &p);
	if (ferror(file))
		return fail_errno("cannot read %s", path);
	if (bad_line)
		return sluice_fail(-EINVAL, "%s:%d: write 'key = value'", path, bad_line);
	if (p.err)
		return fail_context(p.err, "%s:%d", path, p.line);
	for (enum key key = 0; key < KEYS; key++) {
		if (keys[key].required && !(p.seen & BIT(key)))
			return sluice_fail(-EINVAL, "%s: the key %s is missing", path,
					   keys[key].name);
	}
	*platform = p.platform;
	platform->cores = p.number[KEY_CORES];
	platform->local_bytes = platform->cache_bytes = p.number[KEY_LOCAL_BUFFER];
	platform->memory_bytes = p.number[KEY_MEMORY];
	platform->padding = p.number[KEY_PADDING];
	return 0;
}

static FILE *open_profile(const char *name_or_file)
{
	for (size_t i = 0; i < ARRAY_SIZE(shipped); i++) {
		if (!strcasecmp(name_or_file, shipped[i].name))
			return fmemopen((void *)shipped[i].text, strlen(shipped[i].text), "r");
	}
	return fopen(name_or_file, "re");
}

int sluice_platform_load(const char *name_or_file, struct sluice_platform *platform)
{
	FILE *file;
	int err;

	if (!strcasecmp(name_or_file, "host"))
		return sluice_platform_host(platform);
	file = open_profile(name_or_file);
	if (!file)
		return fail_errno(
			"platform '%s' is not host, ascend310p, ascend910b, ascend950 or a file",
			name_or_file);
	err = read_profile(file, name_or_file, platform);
	fclose(file);
	return err;
}
