// SPDX-License-Identifier: GPL-2.0-only
/* Launches on the program's own ring, and on a machine that has none. */
#include <liburing.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "admin.h"

FIXTURE(uring)
{
	struct rig rig;
	struct io_uring ring;
	struct sluice_context *copy, *endless;
	struct sluice_request requests[40];
	struct sluice_slicing slicings[40];
	unsigned int used;
};

FIXTURE_SETUP(uring)
{
	struct sluice_desc copy = { .launch_slicing = 1, .dst.slot = 1 }, endless = endless_copy();

	ASSERT_OK(rig_open(&self->rig, true));
	ASSERT_OK(sluice_context_create(self->rig.device, &copy, 1, NULL, 0, &self->copy));
	ASSERT_OK(sluice_context_create(self->rig.device, &endless, 1, NULL, 0, &self->endless));
	ASSERT_EQ(0, io_uring_queue_init(2, &self->ring, 0));
}

FIXTURE_TEARDOWN(uring)
{
	sluice_context_destroy(self->copy);
	sluice_context_destroy(self->endless);
	rig_close(&self->rig);
}

/* Copy @size bytes at @offset; or for ever, if @size is 0. */
static int prepare(FIXTURE_DATA(uring) * self, uint64_t offset, uint64_t size, unsigned int flags)
{
	struct sluice_place bindings[] = { { self->rig.src, offset }, { self->rig.dst, offset } };
	struct io_uring_sqe *sqe = io_uring_get_sqe(&self->ring);
	struct sluice_launch launch = {
		.context = size ? self->copy : self->endless,
		.bindings = bindings,
		.nr_bindings = 2,
		.slicings = &self->slicings[self->used],
		.nr_slicings = !!size,
	};
	int err;

	self->slicings[self->used] = sluice_slice_evenly(size, 100 * KiB);
	err = sluice_queue_prepare(self->rig.queue, &launch, &self->requests[self->used++], sqe);
	io_uring_sqe_set_flags(sqe, flags);
	return err;
}

static int next_status(struct io_uring *ring)
{
	struct io_uring_cqe *cqe;
	int err = io_uring_wait_cqe(ring, &cqe);

	if (err)
		return err;
	err = cqe->user_data ? sluice_request_status(io_uring_cqe_get_data(cqe), cqe->res) : 0;
	io_uring_cqe_seen(ring, cqe);
	return err;
}

TEST_F(uring, the_cqe_comes_when_the_bytes_are_there)
{
	static const uint64_t sizes[] = { 100, RIG_SIZE };

	for (int i = 0; i < 4; i++) {
		memset(self->rig.to, 0, RIG_SIZE);
		ASSERT_OK(prepare(self, 0, sizes[i % 2], i < 2 ? 0 : IOSQE_ASYNC));
		ASSERT_EQ(1, io_uring_submit(&self->ring));
		ASSERT_OK(next_status(&self->ring));
		EXPECT_EQ(0, memcmp(self->rig.to, self->rig.from, sizes[i % 2]));
		EXPECT_EQ(i + 1, self->requests[i].args.reply.ticket);
	}
	EXPECT_EQ(4, usage_of(self->rig.device).uring_launches);
}

TEST_F(uring, a_refusal_has_its_reason_and_breaks_the_link)
{
	ASSERT_OK(prepare(self, 1, RIG_SIZE, IOSQE_IO_LINK) ?: prepare(self, 0, 100, 0));
	ASSERT_EQ(2, io_uring_submit(&self->ring));
	EXPECT_FAILS(-ERANGE, "past the end", next_status(&self->ring));
	EXPECT_EQ(-ECANCELED, next_status(&self->ring));
	EXPECT_TRUE(all_are(self->rig.to, 0, 100));
}

/* The result of a launch that waits in a link while other launches reuse its slot of the ring. */
static int link_across_a_wrap(FIXTURE_DATA(uring) * self, unsigned int flags)
{
	struct sluice_queue *blocked = self->rig.queue;
	struct io_uring *ring = &self->ring;

	if (prepare(self, 0, 0, IOSQE_IO_HARDLINK) ||
	    sluice_queue_create(self->rig.device, &self->rig.queue) ||
	    prepare(self, MiB, 100, flags) || io_uring_submit(ring) != 2)
		return 1;
	for (int i = 0; i < 4; i++)
		if (prepare(self, 2 * MiB, 100, 0) || io_uring_submit(ring) != 1 ||
		    next_status(ring))
			return 2;
	memset(self->rig.to + 2 * MiB, 0, 100);
	if (sluice_queue_cancel(blocked) || next_status(ring) != -ECANCELED)
		return 3;
	return next_status(ring);
}

TEST_F(uring, an_async_link_survives_the_ring_wrapping_around)
{
	ASSERT_OK(link_across_a_wrap(self, IOSQE_ASYNC));
	EXPECT_EQ(0, memcmp(self->rig.to + MiB, self->rig.from + MiB, 100));
}

TEST_F(uring, a_plain_link_never_runs_another_launch)
{
	int err = link_across_a_wrap(self, 0);

	if (err && !linux_is_before(10) && linux_is_before(14)) {
		EXPECT_FAILS(-ESTALE, "IOSQE_ASYNC", err);
	} else {
		ASSERT_OK(err);
		EXPECT_EQ(0, memcmp(self->rig.to + MiB, self->rig.from + MiB, 100));
	}
	EXPECT_TRUE(all_are(self->rig.to + 2 * MiB, 0, 100));
}

TEST_F(uring, user_data_is_the_programs)
{
	struct io_uring_cqe *cqe;

	ASSERT_OK(prepare(self, 0, MiB, 0));
	self->ring.sq.sqes[0].user_data = 7;
	ASSERT_EQ(1, io_uring_submit(&self->ring));
	ASSERT_EQ(0, io_uring_wait_cqe(&self->ring, &cqe));
	EXPECT_TRUE(cqe->user_data == 7 && !cqe->res);
	EXPECT_EQ(0, memcmp(self->rig.to, self->rig.from, MiB));
}

/* Each test is a process of one thread, until io_uring starts a worker. */
static int64_t threads(void)
{
	return read_key("/proc/self/status", "Threads:");
}

/* Descriptors that take their slicing from the launch are checked for overlap each time. */
TEST_F(uring, a_long_check_goes_to_a_worker)
{
	struct sluice_slicing slicing = sluice_slice_evenly(100, 0);
	struct rig *rig = &self->rig, by_ring;
	struct sluice_desc descs[65];

	for (size_t i = 0; i < ARRAY_SIZE(descs); i++)
		descs[i] = (struct sluice_desc){ .launch_slicing = 1,
						 .src = { .offset = i * 100 },
						 .dst = { .offset = i * 100, .slot = 1 } };
	ASSERT_OK(prepare(self, 0, 1, 0));
	ASSERT_EQ(1, io_uring_submit(&self->ring));
	ASSERT_OK(next_status(&self->ring));
	ASSERT_EQ(1, threads());

	sluice_context_destroy(self->copy);
	ASSERT_OK(sluice_context_create(rig->device, descs, 65, NULL, 0, &self->copy));
	ASSERT_OK(prepare(self, 0, 100, 0));
	ASSERT_EQ(1, io_uring_submit(&self->ring));
	memset(self->ring.sq.sqes, 0, 2 * sizeof(struct io_uring_sqe));
	ASSERT_OK(next_status(&self->ring));
	EXPECT_EQ(0, memcmp(rig->to, rig->from, 6500));
	EXPECT_LT(1, threads());

	/* The library's own ring waits for the worker's answer, and launches only once. */
	ASSERT_OK(rig_open(&by_ring, false));
	ASSERT_OK(rig_launch(&by_ring, descs, 65, NULL, 0,
			     (struct sluice_launch){ .slicings = &slicing, .nr_slicings = 1 }));
	ASSERT_OK(sluice_queue_finish(by_ring.queue));
	EXPECT_EQ(0, memcmp(by_ring.to, by_ring.from, 6500));
	EXPECT_EQ(1, usage_of(by_ring.device).uring_launches);
	EXPECT_EQ(0, usage_of(by_ring.device).ioctl_launches);
	rig_close(&by_ring);
}

TEST_F(uring, a_full_completion_queue_loses_nothing)
{
	const uint64_t size = RIG_SIZE / ARRAY_SIZE(self->requests);

	for (size_t i = 0; i < ARRAY_SIZE(self->requests); i++) {
		ASSERT_OK(prepare(self, i * size, size, 0));
		ASSERT_EQ(1, io_uring_submit(&self->ring));
	}
	ASSERT_OK(sluice_queue_finish(self->rig.queue));
	for (size_t i = 0; i < ARRAY_SIZE(self->requests); i++)
		ASSERT_OK(next_status(&self->ring));
	EXPECT_EQ(0, memcmp(self->rig.to, self->rig.from, size * ARRAY_SIZE(self->requests)));
	EXPECT_EQ(0, *self->ring.cq.koverflow);
}

static int command(struct io_uring *ring, int fd, uint32_t op, struct sluice_uring_cmd payload)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(ring);
	struct io_uring_cqe *cqe;
	int res;

	*sqe = (struct io_uring_sqe){ IORING_OP_URING_CMD, .fd = fd, .cmd_op = op };
	memcpy((char *)sqe + offsetof(struct io_uring_sqe, cmd), &payload, sizeof(payload));
	if (io_uring_submit(ring) != 1 || io_uring_wait_cqe(ring, &cqe))
		return 1;
	res = cqe->res;
	io_uring_cqe_seen(ring, cqe);
	return res;
}

#define COMMAND(op, ...) command(&self->ring, raw.fd, op, (struct sluice_uring_cmd){ __VA_ARGS__ })

TEST_F(uring, a_payload_is_checked)
{
	const uint32_t launch = SLUICE_URING_LAUNCH, size = sizeof(struct sluice_launch_args);
	struct raw raw;
	uint64_t args = (uintptr_t)&raw.launch;

	ASSERT_EQ(0, raw_open(&raw, endless_copy()));
	EXPECT_EQ(-ENOTTY, COMMAND(launch + 1, args, size));
	EXPECT_EQ(-ESTALE, COMMAND(launch | SLUICE_URING_CHECK(args + 8), args, size));
	EXPECT_EQ(-EFAULT, COMMAND(launch, 1, size));
	EXPECT_EQ(-EINVAL, COMMAND(launch, args, size - 8));
	EXPECT_EQ(-E2BIG, COMMAND(launch, args, UINT32_MAX));
	EXPECT_EQ(-EINVAL, COMMAND(launch, args, size, 2));
	EXPECT_EQ(0, COMMAND(launch | SLUICE_URING_CHECK(args), args, size, SLUICE_URING_NO_WAIT));
	EXPECT_EQ(1, raw.launch.reply.ticket);
}

TEST_F(uring, a_multishot_command_is_refused)
{
	const unsigned int multishot = 1U << 1;

	ASSERT_OK(prepare(self, 0, 100, IOSQE_BUFFER_SELECT));
	self->ring.sq.sqes[0].rw_flags = multishot;
	io_uring_submit(&self->ring);
	EXPECT_GT(0, next_status(&self->ring));
	EXPECT_TRUE(all_are(self->rig.to, 0, 100));
}

TEST(the_library_uses_ioctl_where_io_uring_is_forbidden)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_io_uring_setup, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };
	struct rig rig;

	ASSERT_EQ(0, prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
	ASSERT_OK(rig_open(&rig, false));
	ASSERT_OK(rig_copy(&rig, 0, 0, MiB) ?: sluice_queue_finish(rig.queue));
	EXPECT_EQ(0, memcmp(rig.to, rig.from, MiB));
	EXPECT_EQ(1, usage_of(rig.device).ioctl_launches);
	rig_close(&rig);
}

TEST_HARNESS_MAIN
