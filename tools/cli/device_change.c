// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Making a device what its settings say. */
#include <unistd.h>

#include "device.h"

#define PCI_DEVICES "/sys/bus/pci/devices/"

static int write_sysfs(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	if (!file || (fputs(text, file) < 0) | fclose(file))
		return fail_errno("cannot write %s", path);
	return 0;
}

/* A function that another driver has is left alone. */
static int bind_function(const char *name)
{
	autofree char *driver = NULL;
	char path[128];

	snprintf(path, sizeof(path), PCI_DEVICES "%s/driver", name);
	driver = realpath(path, NULL);
	if (driver && strcmp(basename(driver), "sluice") != 0)
		return sluice_fail(-EBUSY, "%s belongs to the driver %s; unbind it first", name,
				   basename(driver));
	if (driver)
		return 0;
	snprintf(path, sizeof(path), PCI_DEVICES "%s/driver_override", name);
	if (access(path, F_OK))
		return sluice_fail(-ENODEV, "there is no PCI function %s; see lspci -D", name);
	return write_sysfs(path, "sluice") ?: write_sysfs("/sys/bus/pci/drivers/sluice/bind", name);
}

static int make_change(struct sluice_admin *admin, const struct change *change, uint32_t device)
{
	if (change->kind == SETTING_QUOTA)
		return sluice_admin_set_quota(admin, device, change->uid, change->bytes);
	if (change->kind == SETTING_DETACH)
		return sluice_admin_detach(admin, device, change->name);
	return sluice_admin_attach(admin, device, change->name, change->bytes);
}

int settings_change(struct sluice_admin *admin, const struct settings *settings, uint32_t device)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < settings->nr_changes; i++)
		err = make_change(admin, &settings->changes[i], device);
	return err;
}

/* All or nothing. */
int settings_create(struct sluice_admin *admin, const struct settings *settings, uint32_t *device)
{
	struct sluice_device_config config = settings->config;
	struct sluice_device_record created;
	int err = config.pool == SLUICE_POOL_BAR ? bind_function(config.source) : 0;

	/* The default quota must hold from the moment that the device can be opened. */
	for (const struct change *c = settings->changes;
	     c < settings->changes + settings->nr_changes; c++)
		if (c->kind == SETTING_QUOTA && c->uid == SLUICE_UNSET)
			config.quota = c->bytes;
	err = err ?: sluice_admin_create(admin, &config, &created);
	if (err)
		return err;
	*device = created.config.device;
	err = settings_change(admin, settings, *device);
	if (err)
		sluice_admin_destroy(admin, *device);
	return err;
}

static bool is_attached(const struct sluice_survey *survey, uint32_t device, const char *name)
{
	for (size_t i = 0; i < survey->nr_channels; i++) {
		const struct sluice_channel_record *c = &survey->channels[i];

		if (c->device == device && c->state != SLUICE_CHANNEL_GONE &&
		    (!strcmp(name, c->name) || !strcmp(name, c->provider)))
			return true;
	}
	return false;
}

static bool same_pool(const struct sluice_device_config *want,
		      const struct sluice_device_config *has)
{
	return want->pool == has->pool && want->node == has->node && want->flags == has->flags &&
	       !strcmp(want->source, has->source) &&
	       (want->pool != SLUICE_POOL_BAR || want->bar == has->bar) &&
	       (!want->size || rounddown(want->size, 2 * MiB) == has->size);
}

/* Does only what is still to be done, so that the file can be applied again. */
int settings_apply(struct sluice_admin *admin, const struct sluice_survey *survey,
		   const struct settings *settings)
{
	const struct sluice_device_config *has = NULL;
	uint32_t device = settings->config.device;
	int err = 0;

	for (size_t i = 0; i < survey->nr_devices; i++)
		if (survey->devices[i].config.device == device)
			has = &survey->devices[i].config;
	if (!has)
		return settings_create(admin, settings, &device);
	if (!same_pool(&settings->config, has))
		return sluice_fail(-EEXIST, "it exists with another pool; destroy it first%s",
				   device ? "" : ", or load the module with default_device=0");
	for (const struct change *c = settings->changes;
	     !err && c < settings->changes + settings->nr_changes; c++)
		if (c->kind != SETTING_CHANNEL || !is_attached(survey, device, c->name))
			err = make_change(admin, c, device);
	return err;
}
