// SPDX-License-Identifier: GPL-2.0-only
/* Copies and queues, by io_uring and by ioctl. */
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "sdma.h"

RIG_FIXTURE(sdma)

TEST_F(sdma, copies_any_size_at_any_alignment)
{
	static const uint64_t sizes[] = { 0, 1, 255, 4097, 64 * KiB + 1, 3 * MiB + 5 };
	struct rig *rig = &self->rig;
	struct sluice_result result;
	struct sluice_usage usage;
	uint64_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		uint64_t to = 1 + 13 * i, from = i % 2 ? to : 7;

		ASSERT_OK(rig_copy(rig, to, from, sizes[i]));
		ASSERT_OK(sluice_queue_wait(rig->queue, i + 1, SLUICE_FOREVER, &result));
		EXPECT_EQ(sizes[i], result.cpu_bytes + result.engine_bytes);
		EXPECT_EQ(0, memcmp(rig->to + to, rig->from + from, sizes[i]));
		EXPECT_TRUE(all_are(rig->to, 0, to) && all_are(rig->to + to + sizes[i], 0, 4096));
		memset(rig->to + to, 0, sizes[i]);
		total += sizes[i];
	}
	usage = usage_of(rig->device);
	EXPECT_EQ(total, usage.cpu_bytes + usage.engine_bytes);
	EXPECT_EQ(ARRAY_SIZE(sizes), usage.ioctl_launches + usage.uring_launches);
	EXPECT_EQ(variant->ioctl || info_of(rig->device).is_host, !usage.uring_launches);
}

TEST_F(sdma, a_copy_larger_than_the_cache)
{
	struct rig *rig = &self->rig;
	uint64_t size = 17 * MiB + 77;
	struct sluice_buffer *big;
	uint8_t *bytes;

	ASSERT_OK(sluice_buffer_alloc(rig->device, 36 * MiB, &big));
	bytes = sluice_buffer_address(big);
	scramble(bytes, 18 * MiB, 2);
	ASSERT_OK(sluice_copy(rig->queue, sluice_at(big, 18 * MiB + 3), sluice_at(big, 3), size,
			      NULL));
	ASSERT_OK(sluice_queue_finish(rig->queue));
	EXPECT_EQ(0, memcmp(bytes + 18 * MiB + 3, bytes + 3, size));
	EXPECT_TRUE(all_are(bytes + 18 * MiB + 3 + size, 0, 64 * KiB));
	sluice_buffer_destroy(big);
}

TEST_F(sdma, offsets_are_64_bit)
{
	const struct sluice_desc desc = {
		.slicing = { .slices = 3, .length = 1000 },
		.dst = { .slot = 1, .stride = 5 * GiB },
	};
	struct rig *rig = &self->rig;
	struct sluice_place bindings[2] = { { rig->src } };
	struct sluice_launch last = { .bindings = bindings, .nr_bindings = 2, .first = 2 };

	ASSERT_OK(sluice_buffer_create(rig->device, 11 * GiB, &bindings[1].buffer));
	ASSERT_OK(sluice_buffer_commit(bindings[1].buffer, 10 * GiB, PAGE));
	ASSERT_OK(rig_launch(rig, &desc, 1, NULL, 0, last) ?: sluice_queue_finish(rig->queue));
	EXPECT_EQ(0, memcmp((char *)sluice_buffer_address(bindings[1].buffer) + 10 * GiB,
			    rig->from + 2000, 1000));
	sluice_buffer_destroy(bindings[1].buffer);
}

TEST_F(sdma, moves_the_programs_own_memory)
{
	uint8_t *in =
		mmap(NULL, 6 * MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint8_t *out = in + 3 * MiB;
	uint64_t size = 2 * MiB + 4099;
	struct sluice_buffer *input, *output;
	struct rig *rig = &self->rig;

	/* Small pages, so that the memory is in many pieces. */
	madvise(in, 6 * MiB, MADV_NOHUGEPAGE);
	scramble(in, 3 * MiB, 3);
	ASSERT_EQ(0, mprotect(in, 3 * MiB, PROT_READ));
	ASSERT_OK(sluice_buffer_register(rig->device, in + 4091, size, SLUICE_READ_ONLY, &input));
	ASSERT_OK(sluice_buffer_register(rig->device, out + 3, size, SLUICE_READ_WRITE, &output));
	ASSERT_OK(
		sluice_copy(rig->queue, sluice_at(rig->dst, 59), sluice_at(input, 0), size, NULL));
	ASSERT_OK(
		sluice_copy(rig->queue, sluice_at(output, 0), sluice_at(rig->dst, 59), size, NULL));
	ASSERT_OK(sluice_queue_finish(rig->queue));
	EXPECT_EQ(0, memcmp(out + 3, in + 4091, size));
	EXPECT_TRUE(all_are(out, 0, 3) && all_are(out + 3 + size, 0, 4096));
	EXPECT_FAILS(-EACCES, "read-only",
		     sluice_fill(rig->queue, sluice_at(input, 0), 1, 1, NULL));
	EXPECT_FAILS(-ERANGE, "past the end",
		     sluice_fill(rig->queue, sluice_at(output, size), 1, 1, NULL));
	sluice_buffer_destroy(input);
	sluice_buffer_destroy(output);
}

TEST_F(sdma, memory_may_be_registered_before_it_is_first_written)
{
	uint8_t *in =
		mmap(NULL, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rig *rig = &self->rig;
	struct sluice_buffer *input;

	ASSERT_EQ(0, mprotect(in + 4096, 4096, PROT_READ));
	ASSERT_OK(sluice_buffer_register(rig->device, in, 3 * 4096, SLUICE_READ_ONLY, &input));
	in[0] = in[2 * 4096] = 7;
	ASSERT_OK(sluice_copy(rig->queue, sluice_at(rig->dst, 0), sluice_at(input, 0), 3 * 4096,
			      NULL));
	ASSERT_OK(sluice_queue_finish(rig->queue));
	EXPECT_EQ(0, memcmp(rig->to, in, 3 * 4096));
	sluice_buffer_destroy(input);
}

TEST_F(sdma, a_batch_takes_as_few_launches_as_it_can)
{
	static struct sluice_transfer transfers[SLUICE_MAX_DESCS + 100];
	struct rig *rig = &self->rig;
	uint64_t ticket, seed = 4;

	for (size_t i = 0; i < ARRAY_SIZE(transfers); i++)
		transfers[i] = (struct sluice_transfer){
			.dst = { rig->dst, i * 1009 % ARRAY_SIZE(transfers) * 40 },
			.src = { rig->src, next_random(&seed) % MiB },
			.size = i % 41,
		};
	ASSERT_OK(sluice_copy_batch(rig->queue, transfers, ARRAY_SIZE(transfers), &ticket));
	EXPECT_EQ(2, ticket);
	ASSERT_OK(sluice_queue_finish(rig->queue));
	for (size_t i = 0; i < ARRAY_SIZE(transfers); i++)
		ASSERT_EQ(0, memcmp(rig->to + transfers[i].dst.offset,
				    rig->from + transfers[i].src.offset, transfers[i].size));
}

TEST_F(sdma, a_batch_may_name_more_buffers_than_there_are_slots)
{
	struct sluice_transfer transfers[SLUICE_MAX_SLOTS + 9];
	uint8_t bytes[ARRAY_SIZE(transfers)] = {};
	struct rig *rig = &self->rig;

	for (size_t i = 0; i < ARRAY_SIZE(transfers); i++) {
		transfers[i] = (struct sluice_transfer){ .src = { rig->src, i }, .size = 1 };
		ASSERT_OK(sluice_buffer_register(rig->device, &bytes[i], 1, SLUICE_READ_WRITE,
						 &transfers[i].dst.buffer));
	}
	ASSERT_OK(sluice_copy_batch(rig->queue, transfers, ARRAY_SIZE(transfers), NULL));
	ASSERT_OK(sluice_queue_finish(rig->queue));
	EXPECT_EQ(0, memcmp(bytes, rig->from, sizeof(bytes)));
	for (size_t i = 0; i < ARRAY_SIZE(transfers); i++)
		sluice_buffer_destroy(transfers[i].dst.buffer);
}

/* Each launch hands the bytes on, so any two out of order lose them. They overfill the queue. */
TEST_F(sdma, a_queue_keeps_order_and_loses_no_completion)
{
	const int count = 2 * SLUICE_QUEUE_DEPTH + 9;
	struct rig *rig = &self->rig;
	int fd = eventfd(0, 0);
	eventfd_t ended;

	ASSERT_OK(sluice_queue_set_eventfd(rig->queue, fd));
	ASSERT_OK(rig_copy(rig, 0, 0, RIG_SIZE));
	for (int i = 0; i < count; i++)
		ASSERT_OK(sluice_copy(rig->queue, sluice_at(rig->dst, (i + 1) * 512),
				      sluice_at(rig->dst, i * 512), 512, NULL));
	ASSERT_OK(sluice_queue_finish(rig->queue));
	EXPECT_EQ(0, memcmp(rig->to + count * 512, rig->from, 512));
	ASSERT_EQ(1, poll(&(struct pollfd){ fd, POLLIN }, 1, 0));
	ASSERT_EQ(0, eventfd_read(fd, &ended));
	EXPECT_EQ(count + 1, ended);
	EXPECT_EQ(0, sluice_queue_wait(rig->queue, 1, 0, NULL));
	EXPECT_FAILS(-EINVAL, "ticket", sluice_queue_wait(rig->queue, count + 2, 0, NULL));
}

TEST_F(sdma, queues_run_side_by_side)
{
	struct rig *rig = &self->rig, other = *rig;

	ASSERT_OK(sluice_queue_create(rig->device, &other.queue));
	ASSERT_OK(rig_launch_endless(rig, 0));
	ASSERT_OK(rig_copy(&other, MiB, 0, 3 * MiB) ?: sluice_queue_finish(other.queue));
	EXPECT_EQ(0, memcmp(rig->to + MiB, rig->from, 3 * MiB));
	EXPECT_FAILS(-ETIME, "in flight", sluice_queue_wait(rig->queue, 1, 0, NULL));
	EXPECT_FAILS(-ETIME, "in flight", sluice_queue_wait(rig->queue, 1, 5 * MS, NULL));
	sluice_queue_destroy(other.queue);
}

TEST_F(sdma, cancelling_halts_the_queue_until_it_is_resumed)
{
	struct rig *rig = &self->rig;

	ASSERT_OK(rig_launch_endless(rig, 0));
	ASSERT_OK(rig_copy(rig, MiB, 0, 100));
	ASSERT_OK(sluice_queue_cancel(rig->queue));
	EXPECT_FAILS(-ECANCELED, "skipped: launch 1", sluice_queue_finish(rig->queue));
	EXPECT_FAILS(-ECANCELED, "halted", rig_copy(rig, MiB, 0, 100));
	EXPECT_TRUE(all_are(rig->to + MiB, 0, 100));
	ASSERT_OK(sluice_queue_resume(rig->queue));
	ASSERT_OK(rig_copy(rig, MiB, 0, 100) ?: sluice_queue_finish(rig->queue));
	EXPECT_EQ(0, memcmp(rig->to + MiB, rig->from, 100));
}

TEST_F(sdma, a_timeout_ends_a_launch_and_skips_the_next)
{
	struct rig *rig = &self->rig;

	ASSERT_OK(rig_launch_endless(rig, 30));
	/* It is refused if the timeout has already passed. */
	EXPECT_EQ(-ECANCELED, rig_copy(rig, MiB, 0, MiB) ?: sluice_queue_finish(rig->queue));
	EXPECT_FAILS(-ETIMEDOUT, "timeout", sluice_queue_wait(rig->queue, 1, 0, NULL));
	EXPECT_TRUE(all_are(rig->to + MiB, 0, MiB));
}

TEST_F(sdma, a_launch_holds_the_pages_that_it_uses)
{
	struct rig *rig = &self->rig;

	ASSERT_OK(rig_launch_endless(rig, 0));
	EXPECT_FAILS(-EBUSY, "still uses", sluice_buffer_release(rig->src, 0, RIG_SIZE));
	EXPECT_EQ(0, sluice_buffer_release(rig->src, PAGE, PAGE));
	sluice_buffer_destroy(rig->dst);
	rig->dst = NULL;
	EXPECT_EQ(RIG_SIZE + PAGE, usage_of(rig->device).committed_bytes);
	ASSERT_OK(sluice_queue_cancel(rig->queue) ?: sluice_queue_resume(rig->queue));
	EXPECT_EQ(PAGE, usage_of(rig->device).committed_bytes);
	EXPECT_EQ(0, sluice_buffer_release(rig->src, 0, PAGE));
}

TEST_F(sdma, the_pages_between_descriptors_are_free)
{
	struct sluice_desc descs[] = { endless_copy(), plain_copy(8, 0) };
	struct rig *rig = &self->rig;
	struct sluice_place bindings[2] = { { rig->src } };
	struct sluice_launch launch = { .bindings = bindings, .nr_bindings = 2 };

	descs[1].dst.offset = 3 * PAGE;
	ASSERT_OK(sluice_buffer_alloc(rig->device, 4 * PAGE, &bindings[1].buffer));
	ASSERT_OK(sluice_buffer_release(bindings[1].buffer, PAGE, PAGE));
	ASSERT_OK(rig_launch(rig, descs, 2, NULL, 0, launch));
	EXPECT_EQ(0, sluice_buffer_release(bindings[1].buffer, 2 * PAGE, PAGE));
	EXPECT_EQ(-EBUSY, sluice_buffer_release(bindings[1].buffer, 3 * PAGE, PAGE));
	sluice_buffer_destroy(bindings[1].buffer);
}

struct sharer {
	pthread_t thread;
	struct rig *rig;
	uint64_t offset;
	int err;
};

static void *share(void *arg)
{
	struct sharer *sharer = arg;
	struct rig *rig = sharer->rig;
	struct sluice_place to = sluice_at(rig->dst, sharer->offset);
	struct sluice_place from = sluice_at(rig->src, sharer->offset);
	uint64_t ticket;
	int err = 0;

	for (int i = 0; i < 40 && !err; i++) {
		err = sluice_copy(rig->queue, to, from, i % 4 ? 64 : 100 * KiB, &ticket);
		err = err ?: sluice_queue_wait(rig->queue, ticket, SLUICE_FOREVER, NULL);
	}
	/* This one outlives its thread. */
	sharer->err = err ?: sluice_copy(rig->queue, to, from, MiB, NULL);
	return NULL;
}

TEST_F(sdma, threads_share_a_queue)
{
	struct sharer sharers[RIG_SIZE / MiB];

	for (size_t i = 0; i < ARRAY_SIZE(sharers); i++) {
		sharers[i] = (struct sharer){ .rig = &self->rig, .offset = i * MiB };
		ASSERT_EQ(0, pthread_create(&sharers[i].thread, NULL, share, &sharers[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(sharers); i++) {
		pthread_join(sharers[i].thread, NULL);
		EXPECT_EQ(0, sharers[i].err);
	}
	ASSERT_OK(sluice_queue_finish(self->rig.queue));
	EXPECT_EQ(0, memcmp(self->rig.to, self->rig.from, RIG_SIZE));
}

TEST_HARNESS_MAIN
