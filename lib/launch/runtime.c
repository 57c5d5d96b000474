// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* From options to a target, and to a runtime. */
#include "kernels/family.h"
#include "launch/runtime.h"

int options_read(const struct sluice_options *given, struct sluice_options *options)
{
	*options = (struct sluice_options){};
	if (!given)
		return 0;
	if (given->size < sizeof(*options))
		return sluice_fail(-EINVAL, "options need their size; use SLUICE_OPTIONS()");
	for (size_t i = sizeof(*options); i < given->size; i++) {
		if (((const char *)given)[i])
			return sluice_fail(-E2BIG, "these options need a newer libsluice");
	}
	*options = *given;
	if (options->threads > SLUICE_MAX_CORES)
		return sluice_fail(-EINVAL, "%u threads are too many; the most is %d",
				   options->threads, SLUICE_MAX_CORES);
	return 0;
}

static uint64_t foreign_limit(const struct sluice_platform *platform, uint64_t given)
{
	uint64_t most = platform->memory_bytes / 20 * 19;

	return min(most, given ?: most);
}

/*
 * Opens the device, and fills in the target and the number of threads. If it will not run anything,
 * another platform's memory may stand for the device's.
 */
static int runtime_open(struct sluice_runtime *runtime, const struct sluice_options *given,
			bool will_run, struct sluice_options *options)
{
	bool is_foreign;
	struct target *target = &runtime->target;
	struct sluice_memory_config config;
	struct sluice_device_info info;
	int err = kernels_check() ?: options_read(given, options);

	err = err ?: sluice_platform_host(&target->platform);
	err = err ?: sluice_device_open(options->device, NULL, &runtime->device);
	err = err ?: sluice_device_query(runtime->device, &info);
	if (err)
		return err;
	if (info.pool == SLUICE_POOL_BAR)
		return sluice_fail(
			-EOPNOTSUPP,
			"%s is memory behind a PCI BAR, where CPU cores should not compute: "
			"each load would cross the bus, uncached. Run on a device of system memory, "
			"and copy to and from this one",
			options->device);
	options->threads = target->platform.cores = options->threads ?: target->platform.cores;
	if (options->platform && options->platform->policy != SLUICE_POLICY_HOST)
		target->platform = *options->platform;
	is_foreign = !will_run && target->platform.policy != SLUICE_POLICY_HOST;
	if (!target->platform.cores)
		return sluice_fail(-EINVAL, "platform %s has no cores", target->platform.name);
	err = sluice_memory_resolve(
		runtime->device,
		&(struct sluice_memory_options){ is_foreign ? 0 : options->memory_limit }, &config);
	if (err)
		return err;
	target->page_bytes = config.page_bytes;
	target->limit_bytes = is_foreign ? foreign_limit(&target->platform, options->memory_limit) :
					   config.limit_bytes;
	target->variable_reserve = options->variable_reserve;
	target->slice_bytes = options->slice_bytes;
	target->is_host = info.is_host;
	return 0;
}

int target_resolve(const struct sluice_options *given, struct target *target)
{
	struct sluice_runtime runtime = {};
	struct sluice_options options;
	int err = runtime_open(&runtime, given, false, &options);

	sluice_device_close(runtime.device);
	*target = runtime.target;
	return err;
}

int sluice_runtime_create(const struct sluice_options *given, struct sluice_runtime **result)
{
	struct sluice_runtime *runtime = calloc(1, sizeof(*runtime));
	struct sluice_memory_options limit = {};
	struct sluice_options options;
	int err;

	if (!runtime)
		return fail_nomem();
	err = runtime_open(runtime, given, true, &options);
	limit.limit_bytes = err ? 0 : options.memory_limit;
	err = err ?: sluice_allocator_create(runtime->device, &limit, &runtime->allocator);
	err = err ?: pool_create(options.threads, &runtime->pool);
	if (err)
		sluice_runtime_destroy(runtime);
	else
		*result = runtime;
	return err;
}

void sluice_runtime_destroy(struct sluice_runtime *runtime)
{
	if (!runtime)
		return;
	sluice_allocator_destroy(runtime->allocator);
	pool_destroy(runtime->pool);
	sluice_device_close(runtime->device);
	free(runtime);
}

struct sluice_device *sluice_runtime_device(const struct sluice_runtime *runtime)
{
	return runtime->device;
}

struct sluice_allocator *sluice_runtime_allocator(const struct sluice_runtime *runtime)
{
	return runtime->allocator;
}

const struct sluice_platform *sluice_runtime_platform(const struct sluice_runtime *runtime)
{
	return &runtime->target.platform;
}
