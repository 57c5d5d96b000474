// SPDX-License-Identifier: GPL-2.0-only
/* Clients that vanish, race with themselves or flood the device. */
#include <liburing.h>
#include <pthread.h>

#include "admin.h"

TEST(closing_with_launches_in_flight_leaks_nothing)
{
	struct raw raw;

	ASSERT_TRUE(all_gone());
	/* Close the file with its handles open, then each kind of handle first. */
	for (uint32_t handle = 0; handle <= 3; handle++) {
		ASSERT_EQ(0, raw_open(&raw, endless_copy()));
		for (int i = 0; i < 10; i++)
			ASSERT_EQ(0, raw_launch(&raw));
		EXPECT_EQ(2 * PAGE, read_number(COUNTERS "committed_bytes"));
		EXPECT_EQ(handle ? 0 : -ENOENT, call_handle(raw.fd, SLUICE_IOC_CLOSE, handle));
		close(raw.fd);
		ASSERT_TRUE(all_gone());
	}
}

static int launch_and_die(bool ioctl)
{
	struct rig rig;

	if (rig_open(&rig, ioctl))
		return 1;
	sluice_buffer_destroy(rig.dst);
	if (sluice_buffer_register(rig.device, malloc(MiB), MiB, SLUICE_READ_WRITE, &rig.dst))
		return 2;
	for (int i = 0; i < 10; i++)
		if (rig_launch_endless(&rig, 0))
			return 3;
	return raise(SIGKILL);
}

TEST(being_killed_with_launches_in_flight_leaks_nothing)
{
	int64_t before = read_number(COUNTERS "uring_launches");

	for (int ioctl = 0; ioctl < 2; ioctl++) {
		EXPECT_EQ(128 + SIGKILL, IN_CHILD(launch_and_die(ioctl)));
		EXPECT_TRUE(all_gone());
	}
	EXPECT_EQ(before + 10, read_number(COUNTERS "uring_launches"));
}

static int launch_behind_others_and_die(unsigned int ring_flags)
{
	struct io_uring ring;
	struct raw raw;

	if (raw_open(&raw, endless_copy()) || raw_launch(&raw) ||
	    io_uring_queue_init(1, &ring, ring_flags))
		return 1;
	prep_launch(io_uring_get_sqe(&ring), raw.fd, &raw.launch, 0);
	return io_uring_submit(&ring) != 1 || raise(SIGKILL);
}

/* The command holds the file, and the launch before it would run for a minute. */
TEST(a_dead_ring_does_not_wait_for_its_queue)
{
	if (linux_is_before(7))
		SKIP(return, "cancelling commands came with Linux 6.7");
	for (int defer = 0; defer < 2; defer++) {
		unsigned int flags =
			defer * (IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);

		EXPECT_EQ(128 + SIGKILL, IN_CHILD(launch_behind_others_and_die(flags)));
		EXPECT_TRUE(all_gone());
	}
}

static uint64_t bytes_moved(struct sluice_device *device)
{
	struct sluice_usage usage = usage_of(device);

	return usage.cpu_bytes + usage.engine_bytes;
}

/* If each queue had a turn, and not each client, the flood would get 16 times its victim's share. */
TEST(a_flood_takes_no_more_than_its_share)
{
	struct sluice_desc desc = endless_copy();
	struct sluice_queue *queues[32];
	struct rig flood, victim;

	/* The victim always has work ready, so the shares do not depend on timing. */
	desc.slicing.length = 256 * KiB;
	desc.src.window = desc.dst.window = 16;
	ASSERT_OK(rig_open(&victim, true) ?: rig_open(&flood, true));
	ASSERT_OK(rig_launch(&victim, &desc, 1, NULL, 0, (struct sluice_launch){}));
	desc.slicing.length = RIG_SIZE / ARRAY_SIZE(queues);
	desc.dst.window = 1;
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
		desc.dst.offset = i * desc.slicing.length;
		ASSERT_OK(sluice_queue_create(flood.device, &queues[i]));
		flood.queue = queues[i];
		ASSERT_OK(rig_launch(&flood, &desc, 1, NULL, 0, (struct sluice_launch){}));
	}
	usleep(1000000);
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		sluice_queue_cancel(queues[i]);
	sluice_queue_destroy(victim.queue);
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		sluice_queue_destroy(queues[i]);
	EXPECT_LT(0, bytes_moved(flood.device));
	EXPECT_LT(bytes_moved(flood.device), 4 * bytes_moved(victim.device));
}

/* Queue up launches that are small in bytes and slow to run. */
static int queue_slow_launches(struct raw *raw)
{
	struct sluice_desc large = plain_copy(PAGE, 0);
	struct sluice_context_args context = { .descs = (uintptr_t)&large, .nr_descs = 1 };
	int err = raw_open(raw, plain_copy(64 * KiB, 1)) ?:
			  call(raw->fd, SLUICE_IOC_CONTEXT_CREATE, &context);
	struct sluice_launch_args head = raw->launch;

	head.context = context.handle;
	/* On an idle queue, they would run inside the call. */
	for (int queued = 0; !err && queued < 200; queued += !raw->launch.reply.succeeded) {
		if (!queued || raw->launch.reply.succeeded)
			err = call(raw->fd, SLUICE_IOC_LAUNCH, &head);
		err = err ?: raw_launch(raw);
	}
	return err;
}

/* Each file would otherwise have a thread. Up to 8 channels have one each as well. */
TEST(more_files_gain_no_more_threads)
{
	int64_t running = INT64_MAX;
	struct raw raws[24];

	for (size_t i = 0; i < ARRAY_SIZE(raws); i++)
		ASSERT_EQ(0, queue_slow_launches(&raws[i]));
	for (int i = 0; i < 5; i++) {
		int64_t now = read_key("/proc/stat", "procs_running");

		running = min(running, now);
		usleep(50000);
	}
	EXPECT_TRUE(running > 0 && running < 20) TH_LOG("%" PRId64 " threads run", running);
	for (size_t i = 0; i < ARRAY_SIZE(raws); i++)
		close(raws[i].fd);
	EXPECT_TRUE(all_gone());
}

struct race {
	struct raw raw;
	bool over;
	int launched, surprises;
};

static void *release_and_commit(void *arg)
{
	struct race *race = arg;

	for (int round = 0; round < 60; round++) {
		int launched = __atomic_load_n(&race->launched, __ATOMIC_RELAXED), err;

		race->surprises +=
			!EVENTUALLY(__atomic_load_n(&race->launched, __ATOMIC_RELAXED) > launched);
		err = raw_range(&race->raw, SLUICE_IOC_BUFFER_RELEASE, PAGE, PAGE);
		race->surprises += err && err != -EBUSY;
		race->surprises += !!raw_range(&race->raw, SLUICE_IOC_BUFFER_COMMIT, PAGE, PAGE);
	}
	__atomic_store_n(&race->over, true, __ATOMIC_RELAXED);
	return NULL;
}

TEST(releases_race_with_launches_and_faults)
{
	int file = memfd_create("sink", 0);
	struct race race = {};
	pthread_t thread;
	uint8_t *bytes;

	ASSERT_EQ(0, raw_open(&race.raw, plain_copy(100 * KiB, 0)));
	bytes = raw_map(&race.raw, 2 * PAGE, MAP_SHARED);
	ASSERT_EQ(0, pthread_create(&thread, NULL, release_and_commit, &race));
	for (int i = 0; !__atomic_load_n(&race.over, __ATOMIC_RELAXED); i++) {
		int err = raw_launch(&race.raw) ?: raw_wait(&race.raw);

		ASSERT_TRUE(!err || err == -ENXIO);
		__atomic_add_fetch(&race.launched, !err, __ATOMIC_RELAXED);
		/* The kernel takes the fault for us, and survives it. */
		if (i % 2)
			ASSERT_TRUE(pwrite(file, bytes + PAGE, 1, 0) == 1 || errno == EFAULT);
		usleep(i % 3 * 100);
	}
	pthread_join(thread, NULL);
	EXPECT_EQ(0, race.surprises);
}

TEST_HARNESS_MAIN
