// SPDX-License-Identifier: GPL-2.0-only
/* Channels that fail, stall, die and disappear. */
#include <glob.h>
#include <libgen.h>
#include <pthread.h>

#include "admin.h"

#define FAKE "/sys/module/fakedma/parameters/"
#define STALL_MS "/sys/module/sluice/parameters/stall_ms"
#define TERMINATE "/sys/module/sluice/parameters/terminate"
#define SET(name, value) ASSERT_TRUE(write_text(name, "%d", value))

FIXTURE(faults)
{
	struct rig rig;
};

FIXTURE_SETUP(faults)
{
	ASSERT_TRUE(EVENTUALLY(read_number(COUNTERS "channels") == 2));
	ASSERT_OK(rig_open(&self->rig, false));
}

FIXTURE_TEARDOWN(faults)
{
	SET(FAKE "stall", 0);
	SET(FAKE "no_terminate", 0);
	SET(FAKE "fail_length", 0);
	SET(FAKE "hide", 0);
	SET(FAKE "descriptors", 1024);
	SET(STALL_MS, 5000);
	SET(TERMINATE, 0);
	rig_close(&self->rig);
	EXPECT_TRUE(all_gone());
}

static int launch_copy(struct rig *rig, uint64_t size, unsigned int flags, unsigned int timeout_ms)
{
	struct sluice_desc desc = plain_copy(size, 0);

	return rig_launch(rig, &desc, 1, NULL, 0,
			  (struct sluice_launch){ .flags = flags, .timeout_ms = timeout_ms });
}

/* Neither channel finishes anything, yet each must have been given some. */
TEST_F(faults, one_launch_spreads_over_the_channels)
{
	SET(FAKE "no_terminate", 1);
	SET(STALL_MS, 20);
	SET(FAKE "stall", 3);
	ASSERT_OK(launch_copy(&self->rig, RIG_SIZE, 0, 0));
	EXPECT_TRUE(EVENTUALLY(info_of(self->rig.device).channels == 0));
	SET(FAKE "stall", 0);
	ASSERT_OK(sluice_queue_finish(self->rig.queue));
	EXPECT_EQ(0, memcmp(self->rig.to, self->rig.from, RIG_SIZE));
}

TEST_F(faults, an_error_names_its_slice_and_skips_what_depends_on_it)
{
	const uint64_t size = 3 * 4096 + 1024;
	struct sluice_desc descs[] = { plain_copy(MiB, 0), plain_copy(size, 4096),
				       plain_copy(size, 4096) };
	struct sluice_edge edge = { 1, 2 };
	struct rig *rig = &self->rig;
	struct sluice_result result;

	descs[1].dst.offset = 2 * MiB;
	descs[2].src = descs[1].dst;
	descs[2].dst.offset = 3 * MiB;
	descs[2].slicing.tail = 512;
	SET(FAKE "fail_length", 1024);
	ASSERT_OK(rig_launch(rig, descs, 3, &edge, 1, (struct sluice_launch){}));
	EXPECT_FAILS(-EIO, "descriptor 1, slice 3: the DMA engine",
		     sluice_queue_wait(rig->queue, 1, SLUICE_FOREVER, &result));
	EXPECT_EQ(MiB + 2 * 3 * 4096, result.engine_bytes);
	EXPECT_EQ(0, memcmp(rig->to, rig->from, MiB));
	EXPECT_EQ(0, memcmp(rig->to + 3 * MiB, rig->from, 3 * 4096));
	EXPECT_FAILS(-ECANCELED, "slice 3", rig_copy(rig, 0, 0, 1));
}

TEST_F(faults, the_cpu_stands_in_for_a_dead_channel)
{
	struct rig *rig = &self->rig;

	SET(FAKE "descriptors", 0);
	ASSERT_OK(launch_copy(rig, MiB, 0, 0) ?: sluice_queue_finish(rig->queue));
	EXPECT_EQ(0, memcmp(rig->to, rig->from, MiB));
	EXPECT_EQ(MiB, usage_of(rig->device).cpu_bytes);
	ASSERT_OK(launch_copy(rig, MiB, SLUICE_LAUNCH_NO_CPU, 0));
	EXPECT_EQ(-EOPNOTSUPP, sluice_queue_finish(rig->queue));
}

/* The stuck one has taken a second piece, for which it has no descriptor. */
TEST_F(faults, a_stuck_channel_leaves_its_other_work_to_the_rest)
{
	struct rig *rig = &self->rig;

	SET(FAKE "descriptors", 1);
	SET(STALL_MS, 1000);
	SET(FAKE "stall", 1);
	ASSERT_OK(launch_copy(rig, RIG_SIZE, SLUICE_LAUNCH_NO_CPU, 0));
	ASSERT_TRUE(EVENTUALLY(info_of(rig->device).channels == 1));
	SET(FAKE "stall", 0);
	ASSERT_OK(sluice_queue_finish(rig->queue));
	EXPECT_EQ(0, memcmp(rig->to, rig->from, RIG_SIZE));
	EXPECT_EQ(RIG_SIZE, usage_of(rig->device).engine_bytes);
}

TEST_F(faults, a_channel_that_terminating_does_not_mend_is_retired)
{
	int64_t terminations = read_number(FAKE "terminations");
	struct rig *rig = &self->rig, other;
	struct sluice_admin *admin;
	struct sluice_survey survey;

	ASSERT_OK(rig_open(&other, true) ?: sluice_admin_open(&admin));
	SET(TERMINATE, 1);
	SET(STALL_MS, 200);
	SET(FAKE "stall", 3);
	ASSERT_OK(launch_copy(rig, 128 * KiB, 0, 20) ?: launch_copy(&other, RIG_SIZE, 0, 0));
	EXPECT_FAILS(-ETIMEDOUT, "timeout", sluice_queue_finish(rig->queue));
	EXPECT_TRUE(EVENTUALLY(sluice_buffer_release(rig->dst, 0, PAGE) == 0));

	/* The other client's pieces were repeated, and at last done by the CPU. */
	ASSERT_OK(sluice_queue_finish(other.queue));
	EXPECT_EQ(0, memcmp(other.to, other.from, RIG_SIZE));
	EXPECT_EQ(terminations + 4, read_number(FAKE "terminations"));
	ASSERT_OK(sluice_admin_survey(admin, &survey));
	EXPECT_EQ(SLUICE_CHANNEL_FAILED, survey.channels[0].state);
	rig_close(&other);
	ASSERT_OK(sluice_admin_detach(admin, 0, survey.channels[0].provider));
	ASSERT_OK(sluice_admin_attach(admin, 0, survey.channels[0].provider, 0));
}

/* The provider could terminate, but its word is not taken unless the administrator says so. */
TEST_F(faults, memory_that_a_stuck_engine_may_write_is_not_reused)
{
	struct rig *rig = &self->rig;

	SET(STALL_MS, 20);
	SET(FAKE "stall", 3);
	ASSERT_OK(launch_copy(rig, RIG_SIZE, 0, 500));
	EXPECT_EQ(-ETIMEDOUT, sluice_queue_finish(rig->queue));
	EXPECT_EQ(-EBUSY, sluice_buffer_release(rig->dst, 0, PAGE));
	rig_close(rig);

	/* Its client has gone, and the pages are still charged. The CPU serves the next client. */
	ASSERT_OK(rig_open(rig, true));
	EXPECT_EQ(4 * RIG_SIZE, read_number(COUNTERS "committed_bytes"));
	ASSERT_TRUE(EVENTUALLY(info_of(rig->device).channels == 0));
	ASSERT_OK(rig_copy(rig, 3 * MiB, 0, MiB) ?: sluice_queue_finish(rig->queue));
	EXPECT_EQ(MiB, usage_of(rig->device).cpu_bytes);
	SET(FAKE "stall", 0);
	EXPECT_TRUE(EVENTUALLY(read_number(COUNTERS "committed_bytes") == 2 * RIG_SIZE));
	EXPECT_TRUE(all_are(rig->to, 0, 3 * MiB));
}

TEST_F(faults, a_cancelled_launch_holds_on_until_the_engine_is_done)
{
	struct rig *rig = &self->rig;

	SET(FAKE "no_terminate", 1);
	SET(TERMINATE, 1);
	SET(STALL_MS, 20);
	SET(FAKE "stall", 3);
	ASSERT_OK(launch_copy(rig, 128 * KiB, 0, 0));
	ASSERT_TRUE(EVENTUALLY(info_of(rig->device).channels == 1));
	ASSERT_OK(sluice_queue_cancel(rig->queue));
	EXPECT_EQ(-ETIME, sluice_queue_wait(rig->queue, 1, 50 * MS, NULL));
	EXPECT_EQ(-EBUSY, sluice_buffer_release(rig->dst, 0, PAGE));
	SET(FAKE "stall", 0);
	EXPECT_EQ(-ECANCELED, sluice_queue_finish(rig->queue));
	EXPECT_EQ(0, sluice_buffer_release(rig->dst, 0, PAGE));
}

TEST_F(faults, detaching_gives_up_on_a_channel_that_gets_stuck)
{
	struct sluice_admin *admin;
	struct sluice_survey survey;

	ASSERT_OK(sluice_admin_open(&admin) ?: sluice_admin_survey(admin, &survey));
	SET(STALL_MS, 700);
	SET(FAKE "stall", 3);
	ASSERT_OK(launch_copy(&self->rig, RIG_SIZE, 0, 0));
	ASSERT_EQ(-ETIME, sluice_queue_wait(self->rig.queue, 1, 300 * MS, NULL));
	EXPECT_FAILS(-EBUSY, "stuck", sluice_admin_detach(admin, 0, survey.channels[0].name));
	SET(FAKE "stall", 0);
	ASSERT_OK(sluice_queue_finish(self->rig.queue));
	EXPECT_EQ(0, memcmp(self->rig.to, self->rig.from, RIG_SIZE));
	EXPECT_TRUE(EVENTUALLY(info_of(self->rig.device).channels == 2));
}

/* Make sluice1, and have the rig write its pages. */
static int borrow_pages(struct rig *rig, struct rig *lender, struct sluice_admin *admin,
			enum sluice_pool_kind kind)
{
	struct sluice_device_config config;
	int err;

	pool_config(&config, 1, kind, 0);
	sluice_buffer_destroy(rig->dst);
	err = create(admin, &config) ?: rig_open_on(lender, "/dev/sluice1", true);
	return err   ?:
		       sluice_buffer_borrow(rig->device, lender->dst, 0, RIG_SIZE,
					    SLUICE_READ_WRITE, &rig->dst);
}

TEST_F(faults, destroying_a_lender_gives_up_on_a_stuck_borrower)
{
	struct sluice_admin *admin;
	struct rig lender;

	ASSERT_OK(sluice_admin_open(&admin));
	ASSERT_OK(borrow_pages(&self->rig, &lender, admin, SLUICE_POOL_SYSTEM));
	SET(STALL_MS, 20);
	SET(FAKE "stall", 3);
	ASSERT_OK(launch_copy(&self->rig, RIG_SIZE, 0, 0));
	EXPECT_TRUE(EVENTUALLY(info_of(self->rig.device).channels == 0));
	EXPECT_FAILS(-EBUSY, "still holds", sluice_admin_destroy(admin, 1));
	EXPECT_FALSE(exists("/dev/sluice1"));
	SET(FAKE "stall", 0);
	EXPECT_EQ(-ENODEV, sluice_queue_finish(self->rig.queue));
	EXPECT_EQ(0, sluice_admin_destroy(admin, 1));
	rig_close(&lender);
}

TEST_F(faults, the_cpu_copies_to_a_carveout_that_the_bus_has_elsewhere)
{
	bool iommu = read_key("/proc/cmdline", "intel_iommu=on") >= 0;
	struct sluice_admin *admin;
	struct rig lender;

	ASSERT_OK(sluice_admin_open(&admin));
	ASSERT_OK(borrow_pages(&self->rig, &lender, admin, SLUICE_POOL_CARVEOUT));
	SET(FAKE "hide", CARVEOUT_AT);
	EXPECT_EQ(0, launch_copy(&self->rig, MiB, 0, 0) ?: sluice_queue_finish(self->rig.queue));
	EXPECT_EQ(0, memcmp(lender.to, self->rig.from, MiB));
	EXPECT_EQ(iommu ? 0 : MiB, usage_of(self->rig.device).cpu_bytes);
	rig_close(&lender);
	EXPECT_EQ(0, sluice_admin_destroy(admin, 1));
}

/* Writes the provider's name, which it returns, to its driver's file "bind" or "unbind". */
static const char *tell_driver(const char *file)
{
	static char *driver, *name;
	char path[256];
	glob_t found;

	if (!driver) {
		if (glob("/sys/bus/*/drivers/fakedma/*/dma", 0, NULL, &found))
			return NULL;
		driver = dirname(found.gl_pathv[0]);
		name = strrchr(driver, '/');
		*name++ = 0;
	}
	snprintf(path, sizeof(path), "%s/%s", driver, file);
	return write_text(path, "%s", name) ? name : NULL;
}

static void *unbind(void *unused)
{
	return (void *)tell_driver("unbind");
}

TEST_F(faults, an_unbinding_that_waits_does_not_hold_up_a_detach)
{
	struct sluice_admin *admin;
	struct sluice_survey survey;
	pthread_t unbinder;
	void *name;

	ASSERT_OK(sluice_admin_open(&admin) ?: sluice_admin_survey(admin, &survey));
	SET(STALL_MS, 20);
	SET(FAKE "stall", 1);
	ASSERT_OK(launch_copy(&self->rig, RIG_SIZE, 0, 0));
	ASSERT_TRUE(EVENTUALLY(info_of(self->rig.device).channels == 1));
	SET(STALL_MS, 5000);
	ASSERT_EQ(0, pthread_create(&unbinder, NULL, unbind, NULL));
	usleep(300000);
	EXPECT_EQ(0, sluice_admin_detach(admin, 0, survey.channels[1].name));
	EXPECT_EQ(EBUSY, pthread_tryjoin_np(unbinder, &name));
	SET(FAKE "stall", 0);
	ASSERT_EQ(0, pthread_join(unbinder, &name));
	EXPECT_EQ(0, sluice_queue_finish(self->rig.queue));
	ASSERT_TRUE(name && tell_driver("bind"));
	EXPECT_EQ(0, sluice_admin_attach(admin, 0, name, 0));
}

TEST(a_provider_may_take_a_channel_or_be_unbound_under_a_launch)
{
	struct sluice_admin *admin;
	struct sluice_survey survey;
	const char *name;
	struct rig rig;

	ASSERT_OK(rig_open(&rig, true) ?: launch_copy(&rig, RIG_SIZE, 0, 0));
	SET(FAKE "unplug", 1);
	EXPECT_EQ(1, info_of(rig.device).channels);
	ASSERT_OK(sluice_queue_finish(rig.queue));
	memset(rig.to, 0, RIG_SIZE);

	SET(TERMINATE, 1);
	SET(STALL_MS, 100);
	SET(FAKE "stall", 3);
	ASSERT_OK(launch_copy(&rig, RIG_SIZE, 0, 0));
	name = tell_driver("unbind");
	ASSERT_NE(NULL, name);
	SET(FAKE "stall", 0);
	EXPECT_EQ(0, info_of(rig.device).channels);
	EXPECT_EQ(0, sluice_queue_finish(rig.queue));
	EXPECT_EQ(0, memcmp(rig.to, rig.from, RIG_SIZE));
	ASSERT_OK(sluice_admin_open(&admin) ?: sluice_admin_survey(admin, &survey));
	EXPECT_TRUE(survey.nr_channels == 2 && survey.channels[0].state == SLUICE_CHANNEL_GONE);

	SET(STALL_MS, 5000);
	SET(TERMINATE, 0);
	ASSERT_NE(NULL, tell_driver("bind"));
	EXPECT_EQ(0, sluice_admin_attach(admin, 0, name, 0));
	EXPECT_EQ(2, info_of(rig.device).channels);
	rig_close(&rig);
}

TEST_HARNESS_MAIN
