// SPDX-License-Identifier: GPL-2.0-only
/* The ABI's rules, mappings and pinned memory, with no library in between. */
#include <sched.h>
#include <sys/stat.h>
#include <sys/resource.h>

#include "kmod.h"

#define BUS (128 + SIGBUS)
#define NOBODY 65534

FIXTURE(abi)
{
	struct raw raw;
	char *edge; /* the end of a page, with none after it */
};

FIXTURE_SETUP(abi)
{
	char *pages =
		mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	self->edge = pages + PAGE;
	ASSERT_EQ(0, mprotect(self->edge, PAGE, PROT_NONE));
	ASSERT_EQ(0, raw_open(&self->raw, plain_copy(1000, 0)));
}

FIXTURE_TEARDOWN(abi)
{
	close(self->raw.fd);
}

static unsigned long resized(unsigned long request, int change)
{
	return request + change * (1L << _IOC_SIZESHIFT);
}

TEST_F(abi, arguments_may_grow_by_zeros)
{
	static const unsigned long requests[] = {
		SLUICE_IOC_INFO,	   SLUICE_IOC_USAGE,	       SLUICE_IOC_CLOSE,
		SLUICE_IOC_BUFFER_CREATE,  SLUICE_IOC_BUFFER_REGISTER, SLUICE_IOC_BUFFER_COMMIT,
		SLUICE_IOC_BUFFER_RELEASE, SLUICE_IOC_CONTEXT_CREATE,  SLUICE_IOC_QUEUE_CREATE,
		SLUICE_IOC_QUEUE_EVENTFD,  SLUICE_IOC_QUEUE_WAIT,      SLUICE_IOC_QUEUE_CANCEL,
		SLUICE_IOC_QUEUE_RESUME,   SLUICE_IOC_LAUNCH,	       SLUICE_IOC_BUFFER_IMPORT,
	};
	int fd = self->raw.fd;

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		unsigned long request = requests[i], longer = resized(request, 8);
		size_t size = _IOC_SIZE(request);
		char *args = self->edge - size;
		int err = call(fd, request, memset(args, 0, size));

		EXPECT_TRUE(err != -EFAULT && err != -ENOTTY);
		EXPECT_EQ(err, call(fd, longer, memset(args - 8, 0, size + 8)));
		self->edge[-1] = 1;
		EXPECT_EQ(request & IOC_IN ? -E2BIG : 0, call(fd, longer, args - 8));
		EXPECT_EQ(request & IOC_IN ? 1 : 0, self->edge[-1]);
		EXPECT_EQ(-EFAULT, call(fd, request, args + 1));
		EXPECT_EQ(-ENOTTY, call(fd, resized(request, -4), args));
		EXPECT_EQ(-ENOTTY, call(fd, request ^ IOC_IN, args));
	}
	EXPECT_EQ(-ENOTTY, call(fd, _IOR(SLUICE_IOC_TYPE, 255, __u64), self->edge - 8));
}

#define EXPECT_INVALID(name, type, ...) \
	EXPECT_EQ(-EINVAL, call(raw->fd, SLUICE_IOC_##name, &(struct type){ __VA_ARGS__ }))

TEST_F(abi, flags_and_padding_must_be_zero)
{
	struct raw *raw = &self->raw;
	uint32_t buffer = raw->buffer.handle, queue = raw->launch.queue;
	struct sluice_desc desc = plain_copy(1, 0);

	EXPECT_INVALID(USAGE, sluice_usage_args, .flags = 2);
	EXPECT_INVALID(USAGE, sluice_usage_args, .pad = 1);
	EXPECT_INVALID(CLOSE, sluice_handle_args, buffer, 1);
	EXPECT_INVALID(BUFFER_CREATE, sluice_buffer_args, PAGE, 1);
	EXPECT_INVALID(BUFFER_REGISTER, sluice_register_args, (uintptr_t)raw, 1, 2);
	EXPECT_INVALID(BUFFER_COMMIT, sluice_range_args, buffer, 1, 0, PAGE);
	EXPECT_INVALID(BUFFER_RELEASE, sluice_range_args, buffer, 1, 0, PAGE);
	EXPECT_INVALID(CONTEXT_CREATE, sluice_context_args, (uintptr_t)&desc, 0, 1, 0, 1);
	EXPECT_INVALID(QUEUE_CREATE, sluice_handle_args, 0, 1);
	EXPECT_INVALID(QUEUE_WAIT, sluice_wait_args, queue, 1);
	EXPECT_INVALID(QUEUE_CANCEL, sluice_handle_args, queue, 1);
	EXPECT_INVALID(QUEUE_RESUME, sluice_handle_args, queue, 1);
	raw->bindings[1].pad = 1;
	EXPECT_EQ(-EINVAL, raw_launch(raw));
	EXPECT_EQ(SLUICE_REASON_RESERVED, raw->launch.reply.refusal.reason);
}

TEST_F(abi, sizes_and_pointers_are_checked)
{
	struct raw *raw = &self->raw;
	uint32_t buffer = raw->buffer.handle;
	struct sluice_context_args context = { .descs = (uintptr_t)self->edge - 8, .nr_descs = 1 };

	EXPECT_INVALID(BUFFER_CREATE, sluice_buffer_args, PAGE + 4096);
	EXPECT_INVALID(BUFFER_CREATE, sluice_buffer_args, SLUICE_MAX_BUFFER_SIZE + PAGE);
	EXPECT_INVALID(BUFFER_COMMIT, sluice_range_args, buffer, 0, PAGE, -PAGE);
	EXPECT_INVALID(BUFFER_COMMIT, sluice_range_args, buffer, 0, -PAGE, 2 * PAGE);
	EXPECT_INVALID(BUFFER_RELEASE, sluice_range_args, buffer, 0, 4096, PAGE);
	EXPECT_INVALID(BUFFER_REGISTER, sluice_register_args, (uintptr_t)raw, -1);
	EXPECT_INVALID(QUEUE_EVENTFD, sluice_eventfd_args, raw->launch.queue, raw->fd);
	EXPECT_EQ(-EFAULT, call(raw->fd, SLUICE_IOC_CONTEXT_CREATE, &context));
	raw->launch.bindings = (uintptr_t)memcpy(self->edge - 16, raw->bindings, 16);
	EXPECT_EQ(-EFAULT, raw_launch(raw));
	EXPECT_EQ(-1, open("/dev/sluice0", O_RDONLY));
}

TEST_F(abi, a_handle_belongs_to_one_client_and_one_kind)
{
	struct sluice_buffer_args foreign = { .size = PAGE };
	struct raw *raw = &self->raw, other;
	uint32_t *handles[] = { &raw->launch.queue, &raw->launch.context,
				&raw->bindings[1].handle };

	ASSERT_EQ(0, raw_open(&other, plain_copy(1, 0)));
	ASSERT_EQ(0, call(other.fd, SLUICE_IOC_BUFFER_CREATE, &foreign));
	for (size_t i = 0; i < 3; i++) {
		uint32_t good = *handles[i],
			 bad[] = { foreign.handle, *handles[(i + 1) % 3], 0, -1 };

		for (size_t k = 0; k < ARRAY_SIZE(bad); k++) {
			*handles[i] = bad[k];
			EXPECT_EQ(-ENOENT, raw_launch(raw));
			EXPECT_EQ(SLUICE_REASON_HANDLE, raw->launch.reply.refusal.reason);
			EXPECT_EQ(bad[k], raw->launch.reply.refusal.index);
		}
		*handles[i] = good;
	}
	EXPECT_EQ(0, raw_launch(raw) ?: raw_wait(raw));
	EXPECT_EQ(-ENOENT, call_handle(raw->fd, SLUICE_IOC_CLOSE, foreign.handle));
	EXPECT_EQ(MAP_FAILED,
		  mmap(NULL, PAGE, PROT_READ, MAP_SHARED, raw->fd, foreign.mmap_offset));
}

TEST_F(abi, a_handle_that_cannot_be_returned_is_never_made)
{
	struct sluice_handle_args *args = (void *)(self->edge - sizeof(*args));
	struct raw *raw = &self->raw;

	ASSERT_EQ(0, mprotect(self->edge - PAGE, PAGE, PROT_READ));
	EXPECT_EQ(-EFAULT, call(raw->fd, SLUICE_IOC_QUEUE_CREATE, args));
	EXPECT_EQ(-ENOENT, call_handle(raw->fd, SLUICE_IOC_CLOSE, raw->launch.queue + 1));
	for (int i = 1; i < SLUICE_MAX_QUEUES; i++)
		ASSERT_EQ(0, call_handle(raw->fd, SLUICE_IOC_QUEUE_CREATE, 0));
	EXPECT_EQ(-EMFILE, call_handle(raw->fd, SLUICE_IOC_QUEUE_CREATE, 0));
}

TEST_F(abi, a_launch_that_cannot_be_answered_does_not_run)
{
	struct raw *raw = &self->raw;
	void *args = memcpy(self->edge - PAGE, &raw->launch, sizeof(raw->launch));

	ASSERT_EQ(0, mprotect(args, PAGE, PROT_READ));
	EXPECT_EQ(-EFAULT, call(raw->fd, SLUICE_IOC_LAUNCH, args));
	EXPECT_EQ(0, raw_launch(raw));
	EXPECT_EQ(1, raw->launch.reply.ticket);
}

TEST(launches_in_flight_are_capped)
{
	struct raw raw;

	ASSERT_EQ(0, raw_open(&raw, endless_copy()));
	for (int i = 0; i < SLUICE_QUEUE_DEPTH; i++)
		ASSERT_EQ(0, raw_launch(&raw));
	EXPECT_EQ(-EBUSY, raw_launch(&raw));
	EXPECT_EQ(SLUICE_REASON_FULL, raw.launch.reply.refusal.reason);
}

static int wait_briefly(struct raw *raw)
{
	struct sluice_wait_args args = { raw->launch.queue, .deadline_ns = now_ns() + 10 * MS };

	return -call(raw->fd, SLUICE_IOC_QUEUE_WAIT, &args);
}

TEST(a_deadline_is_on_the_callers_clock)
{
	struct raw raw;

	ASSERT_EQ(0, raw_open(&raw, endless_copy()) ?: raw_launch(&raw));
	ASSERT_EQ(0, unshare(CLONE_NEWTIME));
	ASSERT_TRUE(write_text("/proc/self/timens_offsets", "monotonic 86400 0"));
	EXPECT_EQ(ETIME, IN_CHILD(wait_briefly(&raw)));
}

TEST_F(abi, mappings_are_shared_and_bounded)
{
	struct raw *raw = &self->raw;
	uint8_t *bytes = raw_map(raw, PAGE + 4096, MAP_SHARED);

	EXPECT_EQ(MAP_FAILED, raw_map(raw, PAGE, MAP_PRIVATE));
	EXPECT_EQ(MAP_FAILED, raw_map(raw, 3 * PAGE, MAP_SHARED));
	ASSERT_NE(MAP_FAILED, bytes);
	EXPECT_EQ(MAP_FAILED, mremap(bytes, PAGE + 4096, 3 * PAGE, MREMAP_MAYMOVE));
	EXPECT_EQ(0, IN_CHILD((bytes[PAGE + 5] = 9, bytes[5] = 8, 0)));
	/* Split it, and move a part to where it is not aligned. */
	bytes = mremap(bytes + PAGE, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, self->edge + 65536);
	ASSERT_NE(MAP_FAILED, bytes);
	EXPECT_EQ(9, bytes[5]);
	ASSERT_EQ(0, raw_range(raw, SLUICE_IOC_BUFFER_RELEASE, PAGE, PAGE));
	EXPECT_EQ(BUS, IN_CHILD(bytes[5]));
}

TEST_F(abi, releasing_and_closing_revoke_every_mapping)
{
	struct raw *raw = &self->raw, other;
	volatile uint8_t *bytes = raw_map(raw, 2 * PAGE, MAP_SHARED), *others;

	ASSERT_EQ(0, raw_open(&other, plain_copy(1, 0)));
	others = raw_map(&other, PAGE, MAP_SHARED);
	bytes[0] = bytes[PAGE] = others[0] = 1;
	/* The child shares the client, and takes the page from under its parent. */
	EXPECT_EQ(0, IN_CHILD(raw_range(raw, SLUICE_IOC_BUFFER_RELEASE, 0, PAGE)));
	EXPECT_EQ(BUS, IN_CHILD(bytes[0]));
	EXPECT_EQ(1, IN_CHILD(bytes[PAGE]));
	ASSERT_EQ(0, call_handle(raw->fd, SLUICE_IOC_CLOSE, raw->buffer.handle));
	EXPECT_EQ(BUS, IN_CHILD(bytes[PAGE]));
	close(other.fd);
	EXPECT_EQ(1, others[0]);
}

static int pin(int fd, const void *address, uint64_t size, uint32_t flags)
{
	struct sluice_register_args args = { (uintptr_t)address, size, flags };

	return call(fd, SLUICE_IOC_BUFFER_REGISTER, &args) ?: (int)args.handle;
}

TEST_F(abi, only_memory_with_the_right_access_is_pinned)
{
	struct raw *raw = &self->raw;
	char *memory = self->edge - PAGE;
	int handle;

	EXPECT_EQ(-EFAULT, pin(raw->fd, raw_map(raw, PAGE, MAP_SHARED), 1, 0));
	EXPECT_EQ(-EFAULT, pin(raw->fd, memory + 1, PAGE, 0));
	EXPECT_EQ(-EFAULT, pin(raw->fd, (void *)-4096, 8192, 0));
	ASSERT_EQ(0, mprotect(memory, PAGE, PROT_READ));
	EXPECT_EQ(-EFAULT, pin(raw->fd, memory, PAGE, SLUICE_REGISTER_WRITE));
	handle = pin(raw->fd, memory, PAGE, 0);
	ASSERT_LT(0, handle);
	EXPECT_EQ(MAP_FAILED,
		  mmap(NULL, 4096, PROT_READ, MAP_SHARED, raw->fd, handle * getpagesize()));
	raw->buffer.handle = handle;
	EXPECT_EQ(-EINVAL, raw_range(raw, SLUICE_IOC_BUFFER_RELEASE, 0, PAGE));
}

/* SLUICE_TEST_FILE is on a file system with writeback, which /tmp is not. */
TEST_F(abi, a_files_pages_are_not_pinned_for_writing)
{
	int file = open(getenv("SLUICE_TEST_FILE") ?: "", O_RDWR | O_CREAT, 0600),
	    memory = memfd_create("", 0);

	ASSERT_EQ(0, ftruncate(file, 4096) || ftruncate(memory, 4096));
	for (int i = 0; i < 2; i++) {
		void *bytes =
			mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, i ? memory : file, 0);

		EXPECT_LT(0, pin(self->raw.fd, bytes, 4096, 0));
		EXPECT_EQ(!i, pin(self->raw.fd, bytes, 4096, SLUICE_REGISTER_WRITE) == -EFAULT);
	}
}

/* Returns the handle, or the errno plus 100. */
static int pin_as_nobody(int fd, const void *address)
{
	int handle;

	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MiB, MiB }) || setuid(NOBODY))
		return 0;
	handle = pin(fd, address, 600 * KiB, SLUICE_REGISTER_WRITE);
	return handle < 0 ? 100 - handle : handle;
}

TEST_F(abi, pins_are_charged_to_the_user_who_made_them)
{
	int fd = self->raw.fd, handle = IN_CHILD(pin_as_nobody(fd, self->edge - PAGE));

	ASSERT_TRUE(handle > 0 && handle < 100);
	EXPECT_EQ(100 + ENOMEM, IN_CHILD(pin_as_nobody(fd, self->edge - PAGE)));
	/* Its process has gone, and root closes it. */
	ASSERT_EQ(0, call_handle(fd, SLUICE_IOC_CLOSE, handle));
	EXPECT_GT(100, IN_CHILD(pin_as_nobody(fd, self->edge - PAGE)));
}

#define CGROUP "/sys/fs/cgroup/sluice"

/* Returns 0 if the cgroup's limit refuses a commit, and one within it then works. */
static int commit_in_cgroup(void)
{
	struct sluice_device *host, *driver;
	struct sluice_buffer *buffer;

	if (!write_text(CGROUP "/cgroup.procs", "0") || sluice_device_open("host", NULL, &host) ||
	    sluice_device_open("/dev/sluice0", NULL, &driver))
		return 1;
	if (info_of(host).total_bytes >= 64 * MiB || info_of(host).total_bytes < 16 * MiB)
		return 2;
	if (sluice_buffer_alloc(driver, 80 * MiB, &buffer) != -ENOMEM)
		return 3;
	return sluice_buffer_alloc(driver, 16 * MiB, &buffer) ||
	       read_number(CGROUP "/memory.current") < 16 * MiB;
}

TEST(pages_are_charged_to_the_cgroup)
{
	ASSERT_TRUE(write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
	mkdir(CGROUP, 0755);
	ASSERT_TRUE(write_text(CGROUP "/memory.max", "64M"));
	EXPECT_EQ(0, IN_CHILD(commit_in_cgroup()));
	rmdir(CGROUP);
}

TEST_HARNESS_MAIN
