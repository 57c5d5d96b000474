// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* sluice device test: do the device's channels copy correctly, and how fast? */
#include <sluice/sdma.h>

#include "base/clock.h"
#include "device.h"

#define MIN_SIZE (4 * KiB)
#define ROUNDS 5
/* Bytes on each side of a copy that must stay as they were. */
#define GUARD (4 * KiB)

struct test {
	struct sluice_device *device;
	struct sluice_queue *queue;
	struct sluice_context *context;
	struct sluice_buffer *src, *dst;
	char *from, *to;
	unsigned int flags;
	uint64_t seed;
};

static double seconds(void)
{
	return (double)monotonic_ns() / 1e9;
}

static int copy(struct test *t, uint64_t offset, uint64_t size, unsigned int flags)
{
	const struct sluice_place places[] = { { t->src, offset }, { t->dst, offset } };
	const struct sluice_slicing slicing = sluice_slice_evenly(size, 0);
	const struct sluice_launch launch = { t->context, places, 2, &slicing, 1, .flags = flags };

	return sluice_queue_launch(t->queue, &launch, NULL) ?: sluice_queue_finish(t->queue);
}

/* Every word differs from the last round's, and from the destination's. */
static int verify(struct test *t, uint64_t skew, uint64_t size, unsigned int flags)
{
	uint64_t *from = (uint64_t *)t->from, *to = (uint64_t *)t->to, start = GUARD + skew;
	int err;

	for (uint64_t i = 0; i < (size + 2 * GUARD + skew) / sizeof(*from); i++) {
		from[i] = ++t->seed * 0x9e3779b97f4a7c15;
		to[i] = ~from[i];
	}
	err = copy(t, start, size, flags);
	if (err)
		return fail_context(err, "a copy of %s", sluice_size_text(size).s);
	if (memcmp(t->to + start, t->from + start, size) != 0)
		return sluice_fail(-EIO, "a copy of %s gave the wrong bytes",
				   sluice_size_text(size).s);
	for (uint64_t i = 1; i <= GUARD / 2; i++)
		if ((t->to[start - i] ^ t->from[start - i]) != (char)~0 ||
		    (t->to[start + size + i - 1] ^ t->from[start + size + i - 1]) != (char)~0)
			return sluice_fail(-EIO, "a copy of %s wrote outside its range",
					   sluice_size_text(size).s);
	return 0;
}

static int test_size(struct test *t, uint64_t size, json_t *rows, bool json)
{
	uint64_t calls = DIV_ROUND_UP(256 * KiB, size);
	double ours = 1e9, theirs = 1e9;
	int err = verify(t, 0, size, t->flags) ?: verify(t, 3, size - 10, 0);

	for (int round = 0; !err && round < ROUNDS; round++) {
		double start = seconds(), middle, end;

		for (uint64_t i = 0; !err && i < calls; i++)
			err = copy(t, GUARD, size, t->flags);
		middle = seconds();
		for (uint64_t i = 0; i < calls; i++) {
			memcpy(t->to + GUARD, t->from + GUARD, size);
			__asm__ volatile("" ::: "memory");
		}
		end = seconds();
		ours = min(ours, (middle - start) / (double)calls);
		theirs = min(theirs, (end - middle) / (double)calls);
	}
	if (err)
		return err;
	json_array_append_new(rows,
			      json_pack("{sI sf sf sf}", "bytes", (json_int_t)size, "latency_us",
					ours * 1e6, "gb_per_s", (double)size / ours / 1e9,
					"memcpy_gb_per_s", (double)size / theirs / 1e9));
	if (!json)
		printf("%10s %12.1f %10.2f %12.2f\n", sluice_size_text(size).s, ours * 1e6,
		       (double)size / ours / 1e9, (double)size / theirs / 1e9);
	return 0;
}

static int test_open(struct test *t, uint32_t device, uint64_t *max_size)
{
	static const struct sluice_desc desc = { .launch_slicing = 1, .dst.slot = 1 };
	struct sluice_device_info info;
	uint64_t room;
	char path[32];
	int err;

	snprintf(path, sizeof(path), "/dev/sluice%u", device);
	err = sluice_device_open(path, NULL, &t->device) ?: sluice_device_query(t->device, &info);
	if (err)
		return err;
	t->flags = info.channels ? SLUICE_LAUNCH_NO_CPU : 0;
	room = max(rounddown(info.free_bytes / 2, info.page_size), info.page_size);
	*max_size = clamp(*max_size, MIN_SIZE, room - 3 * GUARD);
	err = sluice_queue_create(t->device, &t->queue);
	err = err ?: sluice_context_create(t->device, &desc, 1, NULL, 0, &t->context);
	err = err ?: sluice_buffer_alloc(t->device, *max_size + 3 * GUARD, &t->src);
	err = err ?: sluice_buffer_alloc(t->device, *max_size + 3 * GUARD, &t->dst);
	if (err)
		return err;
	t->from = sluice_buffer_address(t->src);
	t->to = sluice_buffer_address(t->dst);
	return 0;
}

static void test_close(struct test *t)
{
	sluice_queue_destroy(t->queue);
	sluice_context_destroy(t->context);
	sluice_buffer_destroy(t->dst);
	sluice_buffer_destroy(t->src);
	sluice_device_close(t->device);
}

/* Channels take turns, so each must have had a part in the verified copies, and no trouble. */
static const char *judge_channel(const struct sluice_channel_record *c,
				 const struct sluice_survey *before, json_t *rows, bool json)
{
	struct sluice_channel_record old = {};
	const char *verdict = "ok";

	for (size_t i = 0; i < before->nr_channels; i++)
		if (!strcmp(before->channels[i].name, c->name))
			old = before->channels[i];
	if (c->state != SLUICE_CHANNEL_WORKING || c->errors > old.errors || c->stalls > old.stalls)
		verdict = "faulty";
	else if (c->engine_bytes == old.engine_bytes)
		verdict = "unused";
	json_array_append_new(rows, json_pack("{ss sI ss}", "name", c->name, "engine_bytes",
					      (json_int_t)(c->engine_bytes - old.engine_bytes),
					      "verdict", verdict));
	if (!json)
		printf("%-12s %10s  %s\n", c->name,
		       sluice_size_text(c->engine_bytes - old.engine_bytes).s, verdict);
	return verdict;
}

static int test_sizes(struct test *t, uint64_t max_size, json_t *rows, bool json)
{
	int err = 0;

	if (!json)
		printf("%10s %12s %10s %12s\n", "size", "latency us",
		       t->flags ? "DMA GB/s" : "CPU GB/s", "memcpy GB/s");
	for (uint64_t size = MIN_SIZE; !err && size <= max_size; size *= 4)
		err = test_size(t, size, rows, json);
	return err;
}

int device_test(struct sluice_admin *admin, uint32_t device, uint64_t max_size, bool json)
{
	json_t *sizes = json_array(), *channels = json_array();
	struct sluice_survey before = {}, after = {};
	struct test t = {};
	int err = test_open(&t, device, &max_size) ?: sluice_admin_survey(admin, &before);

	if (!err) {
		err = test_sizes(&t, max_size, sizes, json);
		err = sluice_admin_survey(admin, &after) ?: err;
	}
	for (size_t i = 0; i < after.nr_channels; i++) {
		const struct sluice_channel_record *c = &after.channels[i];
		const char *verdict;

		if (c->device != device)
			continue;
		verdict = judge_channel(c, &before, channels, json);
		if (!err && strcmp(verdict, "ok") != 0)
			err = sluice_fail(-EIO, "%s is %s", c->name, verdict);
	}
	if (!err && !json && !t.flags)
		puts("The device has no DMA channel, so the CPU made these copies.");
	if (json)
		cli_print_json(json_pack("{sb sO sO}", "passed", !err, "sizes", sizes, "channels",
					 channels));
	json_decref(sizes);
	json_decref(channels);
	sluice_survey_free(&before);
	sluice_survey_free(&after);
	test_close(&t);
	return err;
}
