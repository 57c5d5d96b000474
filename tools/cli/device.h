/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the parts of sluice device share. */
#ifndef CLI_DEVICE_H
#define CLI_DEVICE_H

#include <sluice/admin.h>

#include "cli.h"

#define DEVICE_CONFIG_FILE "/etc/sluice/devices.ini"
#define MAX_CHANGES 256

/* The options that describe a device. They are also the keys of the configuration file. */
enum setting {
	SETTING_NODE = 256,
	SETTING_ADDRESS,
	SETTING_RESERVED,
	SETTING_PCI,
	SETTING_BAR,
	SETTING_SIZE,
	SETTING_UNCACHED,
	SETTING_PEER_DMA,
	SETTING_CHANNEL,
	SETTING_QUOTA,
	SETTING_DETACH,
	SETTING_END
};

struct settings {
	struct sluice_device_config config;
	unsigned int seen; /* a bit for each setting */
	struct change {
		enum setting kind; /* a channel, a quota or a detach */
		char name[SLUICE_NAME_SIZE];
		uint32_t uid;
		uint64_t bytes;
	} changes[MAX_CHANGES];
	unsigned int nr_changes;
};

/* device_settings.c */
extern const struct argp_option pool_options[], change_options[];
int device_number(const char *text, uint32_t *device);
const struct argp_option *settings_find(const char *name, int key);
int settings_set(struct settings *settings, enum setting key, const char *value);
int settings_check(const struct settings *settings);

/* device_change.c */
int settings_create(struct sluice_admin *admin, const struct settings *settings, uint32_t *device);
int settings_change(struct sluice_admin *admin, const struct settings *settings, uint32_t device);
int settings_apply(struct sluice_admin *admin, const struct sluice_survey *survey,
		   const struct settings *settings);

/* device_file.c */
int settings_apply_file(struct sluice_admin *admin, const char *path);

/* device_show.c. A @device of SLUICE_UNSET is all. */
int device_list(struct sluice_admin *admin, uint32_t device, bool json);
int device_top(struct sluice_admin *admin, uint32_t device, int64_t count, int64_t seconds,
	       bool json);
int device_events(struct sluice_admin *admin, uint32_t device, int64_t count, bool json);

/* device_test.c */
int device_test(struct sluice_admin *admin, uint32_t device, uint64_t max_size, bool json);

#endif
