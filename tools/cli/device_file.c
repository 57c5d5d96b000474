// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* sluice device apply: the configuration file. */
#include <ini.h>

#include "device.h"

struct config_file {
	FILE *file;
	struct settings *devices[SLUICE_MAX_DEVICES];
	int line, err;
};

static int begin_device(struct config_file *f, const char *section, struct settings **settings)
{
	uint32_t device;

	if (device_number(section, &device))
		return sluice_fail(-EINVAL, "keys go under a section such as [sluice1], not [%s]",
				   section);
	if (!f->devices[device]) {
		f->devices[device] = malloc(sizeof(struct settings));
		if (!f->devices[device])
			return fail_nomem();
		*f->devices[device] = (struct settings){ .config = SLUICE_DEVICE_CONFIG_INIT };
		f->devices[device]->config.device = device;
	}
	*settings = f->devices[device];
	return 0;
}

/* Counts lines, and keeps inih from taking an indented one as the last one's continuation. */
static char *next_line(char *text, int size, void *user)
{
	struct config_file *f = user;
	size_t indent;

	if (f->err || !fgets(text, size, f->file))
		return NULL;
	f->line++;
	if (!strchr(text, '\n') && !feof(f->file)) {
		f->err = sluice_fail(-EINVAL, "the line is over %d bytes, or the file is not UTF-8",
				     size - 2);
		return NULL;
	}
	indent = strspn(text, " \t");
	memmove(text, text + indent, strlen(text + indent) + 1);
	text[strcspn(text, "#")] = '\0';
	return text;
}

static int handle_pair(void *user, const char *section, const char *name, const char *value)
{
	size_t length = strlen(value);
	bool quoted = length > 1 && strchr("\"'", *value) && value[length - 1] == *value;
	const struct argp_option *option = settings_find(name, 0);
	struct config_file *f = user;
	struct settings *settings;

	f->err = begin_device(f, section, &settings);
	if (!f->err && !option)
		f->err = sluice_fail(-EINVAL,
				     "'%s' is not a key; use the options of sluice device create",
				     name);
	if (!f->err)
		f->err = settings_set(settings, option->key,
				      quoted ? strndupa(value + 1, length - 2) : value);
	return 1;
}

static int read_file(struct config_file *f, const char *path)
{
	int bad_line = ini_parse_stream(next_line, f, handle_pair, f);

	if (ferror(f->file))
		return fail_errno("cannot read %s", path);
	if (bad_line)
		return sluice_fail(-EINVAL, "%s:%d: write '[sluiceN]' or 'key = value'", path,
				   bad_line);
	if (f->err)
		return fail_context(f->err, "%s:%d", path, f->line);
	for (uint32_t i = 0; i < SLUICE_MAX_DEVICES; i++)
		if (f->devices[i] && settings_check(f->devices[i]))
			return fail_context(-EINVAL, "%s: sluice%u", path, i);
	return 0;
}

/* One device's failure does not keep the others from coming up. */
static int apply_all(struct sluice_admin *admin, const struct config_file *f, const char *path)
{
	struct sluice_survey survey;
	int err = sluice_admin_survey(admin, &survey), failures = 0;

	for (uint32_t i = 0; !err && i < SLUICE_MAX_DEVICES; i++) {
		if (f->devices[i] && settings_apply(admin, &survey, f->devices[i])) {
			sluice_set_error("[sluice%u]: %s", i, sluice_error());
			failures += cli_fail();
		}
	}
	sluice_survey_free(&survey);
	if (failures)
		return sluice_fail(-EIO, "%s: %d of its devices could not be set up", path,
				   failures);
	return err;
}

int settings_apply_file(struct sluice_admin *admin, const char *path)
{
	struct config_file f = { .file = fopen(path, "re") };
	int err;

	if (!f.file)
		return fail_errno("cannot read %s", path);
	err = read_file(&f, path) ?: apply_all(admin, &f, path);
	fclose(f.file);
	for (uint32_t i = 0; i < SLUICE_MAX_DEVICES; i++)
		free(f.devices[i]);
	return err;
}
