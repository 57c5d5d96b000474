// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* From a device's figures, the options and the environment to a configuration. */
#include "memory/allocator.h"

#define LIMIT_PERCENT 95

/* Small live spans can leave gaps that large ones do not fit; only addresses are lost to those. */
#define RANGE_PER_LIMIT 16
#define RANGE_MIN (4 * GiB)

/* Reads the variable @name, if it is set, into *@bytes. */
static int size_from_environment(const char *name, uint64_t most, uint64_t *bytes)
{
	const char *text = secure_getenv(name);

	if (!text || !*text || (!sluice_parse_size(text, bytes) && *bytes && *bytes <= most))
		return 0;
	return sluice_fail(-EINVAL,
			   "%s='%s' is not valid; give a size such as 64M, from 1 to %" PRIu64
			   " bytes (%s)",
			   name, text, most, sluice_size_text(most).s);
}

static int resolve_limit(uint64_t option, struct sluice_memory_config *config)
{
	uint64_t most = (unsigned __int128)config->total_bytes * LIMIT_PERCENT / 100;
	int err;

	config->limit_bytes = most = min(most, 1ULL << RANGE_SHIFT_MAX);
	if (option > most)
		return sluice_fail(-EINVAL,
				   "a memory limit of %s is not valid; give from 1 to %" PRIu64
				   " bytes (%s), which is %d%% of the device's memory",
				   sluice_size_text(option).s, most, sluice_size_text(most).s,
				   LIMIT_PERCENT);
	err = size_from_environment("SLUICE_MEMORY_LIMIT", most, &config->limit_bytes);
	if (option)
		config->limit_bytes = min(config->limit_bytes, option);
	return err;
}

static int resolve_threshold(uint64_t option, struct sluice_memory_config *config)
{
	if (option) {
		config->threshold_bytes = option;
		return 0;
	}
	config->threshold_bytes = config->total_bytes > 32 * GiB ? 32 * GiB : 16 * GiB;
	return size_from_environment("SLUICE_MEMORY_THRESHOLD", UINT64_MAX,
				     &config->threshold_bytes);
}

static int resolve_debug(bool option, struct sluice_memory_config *config)
{
	const char *text = secure_getenv("SLUICE_MEMORY_DEBUG") ?: "";

	config->debug = option || strcmp(text, "1") == 0;
	if (*text && strcmp(text, "0") != 0 && strcmp(text, "1") != 0)
		return sluice_fail(-EINVAL, "SLUICE_MEMORY_DEBUG='%s' is not valid; give 0 or 1",
				   text);
	return 0;
}

/* Completes @config from its total, free and page bytes, for a range of at most @range_max. */
int config_resolve(struct sluice_memory_config *config, uint64_t range_max,
		   const struct sluice_memory_options *options)
{
	static const struct sluice_memory_options defaults;
	uint64_t page = config->page_bytes, range;
	int err;

	if (page < SLUICE_SPAN_ALIGN || page > range_max || (page & (page - 1)))
		return sluice_fail(-EINVAL,
				   "a page of %" PRIu64 " bytes is not a power of two from %d up",
				   page, SLUICE_SPAN_ALIGN);
	if (config->total_bytes < page)
		return sluice_fail(-ENOMEM, "the device has %s of memory, less than one page of %s",
				   sluice_size_text(config->total_bytes).s,
				   sluice_size_text(page).s);
	options = options ?: &defaults;
	err = resolve_limit(options->limit_bytes, config);
	if (err)
		return err;
	range = clamp(config->limit_bytes * RANGE_PER_LIMIT, RANGE_MIN, range_max);
	config->range_bytes = roundup(range, page);
	err = resolve_threshold(options->threshold_bytes, config);
	return err ?: resolve_debug(options->debug, config);
}
