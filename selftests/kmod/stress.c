// SPDX-License-Identifier: GPL-2.0-only
/*
 * Clients make random calls, good and bad, while an administrator kills them and takes devices,
 * channels and the module away. The kernel's own checks do most of the judging.
 *
 * SLUICE_TEST_STRESS is the seconds to run, and SLUICE_TEST_SEED picks the choices.
 */
#include <liburing.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/stat.h>

#include "admin.h"

#define WORKERS 5
#define DEVICES 4
#define PAGES 2
/* Each queue writes only its own lane of a page: DMA API debugging reports racing writes. */
#define LANES 16
#define LANE (PAGE / LANES)
#define CGROUP "/sys/fs/cgroup/stress"

enum {
	POOLED,
	PINNED,
	BORROWED,
	IMPORTED,
	KINDS
};

struct client {
	int fd;
	uint32_t buffers[KINDS], context, queue, lane;
	uint8_t *bytes; /* a mapping of the pooled buffer, or of one that it had */
};

/* A worker's bytes are all 0 or its tag, so any other has come from another client. */
static struct {
	struct client clients[2];
	struct io_uring ring;
	uint8_t tag, *arena;
	uint32_t next_lane;
} worker;

static struct tally {
	uint64_t calls, refusals, launches, faults, foreign_bytes, upheavals, reloads;
} * tally;

static __thread uint64_t seed;
static __thread sigjmp_buf escape;

#define COUNT(field) __atomic_add_fetch(&tally->field, 1, __ATOMIC_RELAXED)

static uint64_t pick(uint64_t limit)
{
	return next_random(&seed) % limit;
}

/* Now and then, make a word of @data absurd. */
static void *spoil(void *data, size_t size)
{
	static const uint32_t words[] = { -1, 1U << 31, 1 << 30, 0x7ffff000 };

	if (!pick(12))
		((uint32_t *)data)[pick(size / sizeof(uint32_t))] = words[pick(ARRAY_SIZE(words))];
	return data;
}

static int try(struct client *c, unsigned long request, void *args)
{
	int err = call(c->fd, request, spoil(args, _IOC_SIZE(request)));

	COUNT(calls);
	if (err)
		COUNT(refusals);
	return err;
}

static void replace(struct client *c, uint32_t *handle, unsigned long request, void *args,
		    const uint32_t *made)
{
	if (try(c, request, args))
		return;
	call_handle(c->fd, SLUICE_IOC_CLOSE, *handle);
	*handle = *made;
}

static void change_pages(struct client *c)
{
	struct sluice_range_args args = { c->buffers[POOLED], 0, pick(PAGES) * PAGE, PAGE };

	try(c, pick(3) ? SLUICE_IOC_BUFFER_COMMIT : SLUICE_IOC_BUFFER_RELEASE, &args);
}

static void new_pooled(struct client *c)
{
	struct sluice_buffer_args args = { .size = PAGES * PAGE };

	replace(c, &c->buffers[POOLED], SLUICE_IOC_BUFFER_CREATE, &args, &args.handle);
	/* Where this fails, it may leave a hole that something else could be mapped into. */
	if (mmap(c->bytes, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, c->fd,
		 args.mmap_offset) == MAP_FAILED)
		mmap(c->bytes, PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		     0);
	change_pages(c);
}

static void new_foreign(struct client *c)
{
	struct sluice_register_args pin = { (uintptr_t)worker.arena, PAGE, SLUICE_REGISTER_WRITE };
	struct client *lender = &worker.clients[pick(2)];
	struct sluice_import_args import = { lender->fd, lender->buffers[POOLED], 0, PAGE,
					     SLUICE_REGISTER_WRITE };
	static int dmabuf = -1;
	uint8_t *bytes;

	if (pick(2)) {
		replace(c, &c->buffers[BORROWED], SLUICE_IOC_BUFFER_IMPORT, &import,
			&import.handle);
	} else if (pick(2)) {
		replace(c, &c->buffers[PINNED], SLUICE_IOC_BUFFER_REGISTER, &pin, &pin.handle);
	} else {
		dmabuf = dmabuf < 0 ? udmabuf_new(PAGE, &bytes) : dmabuf;
		import = (struct sluice_import_args){ dmabuf, .flags = SLUICE_REGISTER_WRITE };
		replace(c, &c->buffers[IMPORTED], SLUICE_IOC_BUFFER_IMPORT, &import,
			&import.handle);
	}
}

/* A copy, and a fill of part of it; sometimes round and round until the timeout. */
static void new_context(struct client *c)
{
	uint64_t length = 1 + pick(LANE / 4);
	struct sluice_desc descs[2] = { { .slicing = { pick(8) ? 1 + pick(4) : SLUICE_MAX_SLICES,
						       length },
					  .src = { .stride = LANE / 4, .window = 4 },
					  .dst = { .stride = LANE / 4, .window = 4, .slot = 1 } } };
	struct sluice_edge edge = { 0, 1 };
	struct sluice_context_args args = { (uintptr_t)descs, (uintptr_t)spoil(&edge, sizeof(edge)),
					    2, 1 };

	descs[1] = (struct sluice_desc){ SLUICE_DESC_FILL, worker.tag,
					 .slicing = { 1, 1 + pick(length) }, .dst = descs[0].dst };
	spoil(&descs[0].src, sizeof(descs[0].src));
	replace(c, &c->context, SLUICE_IOC_CONTEXT_CREATE, &args, &args.handle);
}

static void new_lane(struct client *c)
{
	do
		c->lane = worker.next_lane++ % LANES;
	while (worker.clients[0].lane == worker.clients[1].lane);
}

static void new_queue(struct client *c)
{
	struct sluice_handle_args args = {};

	replace(c, &c->queue, SLUICE_IOC_QUEUE_CREATE, &args, &args.handle);
	new_lane(c);
}

static void launch(struct client *c)
{
	struct sluice_binding bindings[] = { { c->buffers[pick(2) * pick(KINDS)], 0,
					       pick(2) * PAGE / 2 + pick(2) * pick(MiB / 2) },
					     { c->buffers[pick(2) * pick(KINDS)], 0,
					       c->lane * LANE } };
	/* The kernel is done with these by the time that the submission returns. */
	struct sluice_launch_args args = { c->queue,
					   c->context,
					   pick(16) ? 0 : SLUICE_LAUNCH_NO_CPU,
					   1 + pick(300),
					   .bindings = (uintptr_t)spoil(bindings, sizeof(bindings)),
					   .nr_bindings = 2 };

	if (pick(2)) {
		try(c, SLUICE_IOC_LAUNCH, &args);
	} else {
		prep_launch(io_uring_get_sqe(&worker.ring), c->fd, spoil(&args, sizeof(args)),
			    pick(2));
		if (io_uring_submit(&worker.ring) != 1)
			raise(SIGKILL);
		io_uring_cq_advance(&worker.ring, io_uring_cq_ready(&worker.ring));
	}
	if (args.reply.ticket && !args.reply.refusal.reason)
		COUNT(launches);
}

static void settle(struct client *c)
{
	struct sluice_wait_args wait = { c->queue, .deadline_ns = now_ns() + pick(100 * MS) };
	struct sluice_handle_args queue = { c->queue };

	if (!pick(4))
		try(c, SLUICE_IOC_QUEUE_CANCEL, &queue);
	if (!try(c, SLUICE_IOC_QUEUE_WAIT, &wait) && wait.fault.status &&
	    !try(c, SLUICE_IOC_QUEUE_RESUME, &queue))
		new_lane(c);
}

static void reopen(struct client *c)
{
	char path[32];
	int old = c->fd;

	sprintf(path, "/dev/sluice%d", (int)pick(DEVICES));
	c->fd = open(path, O_RDWR);
	close(old);
	new_pooled(c);
	new_context(c);
	new_queue(c);
}

static void reopen_if_dead(struct client *c)
{
	if (call(c->fd, SLUICE_IOC_INFO, &(struct sluice_info_args){}) || !pick(20))
		reopen(c);
}

static void on_fault(int signal)
{
	siglongjmp(escape, 1);
}

/* A second thread, whose faults, commits and releases race with all of the above. */
static void *touch_pages(void *first_seed)
{
	seed = (uintptr_t)first_seed;
	if (sigsetjmp(escape, 1))
		COUNT(faults);
	for (;;) {
		struct client *c = &worker.clients[pick(2)];
		volatile uint8_t *byte = c->bytes + pick(PAGES * PAGE - 64);

		usleep(pick(20000));
		if (!pick(8))
			change_pages(c);
		for (int i = 0; i < 64; i++) {
			uint8_t value = byte[i];

			if (value && value != worker.tag)
				COUNT(foreign_bytes);
			byte[i] = worker.tag;
		}
	}
	return NULL;
}

static pid_t start_worker(void)
{
	static void (*const steps[])(struct client *) = {
		launch,	     launch,	  launch,    launch,	   launch,	   launch,
		settle,	     settle,	  settle,    change_pages, change_pages,   new_foreign,
		new_foreign, new_context, new_queue, new_pooled,   reopen_if_dead,
	};
	uint64_t its_seed = next_random(&seed);
	pid_t child = fork();
	pthread_t thread;

	if (child)
		return child;
	seed = its_seed;
	worker.tag = 1 + pick(255);
	worker.arena = aligned_alloc(PAGE, PAGE);
	if (!write_text(CGROUP "/cgroup.procs", "0") || io_uring_queue_init(512, &worker.ring, 0))
		_exit(1);
	memset(worker.arena, worker.tag, PAGE);
	for (struct client *c = worker.clients; c < worker.clients + 2; c++) {
		c->fd = -1;
		c->bytes = mmap(NULL, PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		reopen(c);
	}
	signal(SIGBUS, on_fault);
	signal(SIGSEGV, on_fault);
	pthread_create(&thread, NULL, touch_pages, (void *)(uintptr_t)next_random(&seed));
	for (;;)
		steps[pick(ARRAY_SIZE(steps))](&worker.clients[pick(2)]);
}

static bool stop_worker(pid_t child)
{
	kill(child, SIGKILL);
	return reap(child) == 128 + SIGKILL;
}

/* Device 1 is a node, 2 a carve-out and 3 a BAR. It may exist already. */
static bool bring_up(struct sluice_admin *admin, uint32_t device)
{
	struct sluice_device_config config;
	int err;

	if (!pool_config(&config, device, device - 1,
			 device == 3 ? pick(2) * SLUICE_POOL_PEER_DMA : 0))
		return false;
	err = create(admin, &config);
	return !err || err == -EEXIST;
}

static bool upheaval(struct sluice_admin *admin)
{
	const char *channel = pick(2) ? "dma0chan0" : "dma0chan1";
	uint32_t device = 1 + pick(DEVICES - 1);
	struct sluice_survey survey;

	COUNT(upheavals);
	switch (pick(7)) {
	case 0:
		return !sluice_admin_destroy(admin, device) && bring_up(admin, device);
	case 1:
		return write_text(PCI_DRIVER "unbind", IVSHMEM) && bring_up(admin, 3);
	case 2:
		return write_text("/sys/bus/platform/drivers/fakedma/unbind", "fakedma") &&
		       write_text("/sys/bus/platform/drivers/fakedma/bind", "fakedma") &&
		       !sluice_admin_attach(admin, pick(DEVICES), "fakedma", 0);
	case 3:
		for (uint32_t i = 0; i < DEVICES; i++)
			sluice_admin_detach(admin, i, channel);
		return !sluice_admin_attach(admin, pick(DEVICES), channel, pick(2) * 8192);
	case 4:
		return !sluice_admin_set_quota(admin, device, 0, pick(2) * 4 * PAGE);
	case 5:
		return write_text("/sys/module/sluice/parameters/inline_bytes", "%d",
				  (int)pick(2) << 16);
	default:
		if (sluice_admin_survey(admin, &survey))
			return false;
		sluice_survey_free(&survey);
		return true;
	}
}

/* With no client left, each pool can be had whole. */
static bool pages_are_back(struct sluice_admin *admin)
{
	bool back = all_gone();

	for (uint32_t n = 1; back && n < DEVICES; n++) {
		struct sluice_buffer *buffer = NULL;
		struct sluice_device *device = NULL;
		char path[32];

		sprintf(path, "/dev/sluice%u", n);
		back = !sluice_admin_set_quota(admin, n, 0, 0) &&
		       !sluice_device_open(path, NULL, &device) &&
		       !sluice_buffer_alloc(device, POOL_SIZE, &buffer);
		sluice_buffer_destroy(buffer);
		sluice_device_close(device);
	}
	return back && EVENTUALLY(read_key(CGROUP "/memory.stat", "kernel ") < (int64_t)PAGE) &&
	       EVENTUALLY(read_key("/proc/vmstat", "nr_foll_pin_acquired") ==
			  read_key("/proc/vmstat", "nr_foll_pin_released"));
}

/* One life of the module. */
static void epoch(struct __test_metadata *_metadata, int64_t end)
{
	struct sluice_admin *admin;
	pid_t workers[WORKERS];

	ASSERT_OK(sluice_admin_open(&admin));
	ASSERT_TRUE(bring_up(admin, 1) && bring_up(admin, 2) && bring_up(admin, 3));
	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_worker();
	while (now_ns() < end) {
		int victim = pick(4 * WORKERS);

		usleep(pick(600000));
		EXPECT_TRUE(upheaval(admin)) TH_LOG("%s; %m", sluice_error());
		if (victim < WORKERS) {
			EXPECT_TRUE(stop_worker(workers[victim]));
			workers[victim] = start_worker();
		}
	}
	for (int i = 0; i < WORKERS; i++)
		EXPECT_TRUE(stop_worker(workers[i]));
	EXPECT_TRUE(pages_are_back(admin));
	sluice_admin_close(admin);
	ASSERT_TRUE(all_gone());
	ASSERT_EQ(
		0,
		system("rmmod sluice && insmod $SLUICE_MODULES/sluice.ko channels=fakedma inline_bytes=0"));
	COUNT(reloads);
}

FIXTURE(stress){};
FIXTURE_SETUP(stress)
{
}
FIXTURE_TEARDOWN(stress)
{
}

TEST_F_TIMEOUT(stress, nothing_breaks_or_leaks, 24 * 3600)
{
	int64_t end = now_ns() + atoi(getenv("SLUICE_TEST_STRESS") ?: "5") * 1000 * MS;

	seed = atoll(getenv("SLUICE_TEST_SEED") ?: "1");
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	ASSERT_TRUE(write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
	mkdir(CGROUP, 0755);
	while (now_ns() < end)
		epoch(_metadata, min(end, now_ns() + 45000 * MS));
	rmdir(CGROUP);
	TH_LOG("%" PRIu64 " ioctls, %" PRIu64 " refused; %" PRIu64 " launches, %" PRIu64
	       " faults, %" PRIu64 " upheavals, %" PRIu64 " reloads",
	       tally->calls, tally->refusals, tally->launches, tally->faults, tally->upheavals,
	       tally->reloads);
	EXPECT_EQ(0, tally->foreign_bytes);
	EXPECT_TRUE(tally->launches && tally->refusals && tally->faults);
}

TEST_HARNESS_MAIN
