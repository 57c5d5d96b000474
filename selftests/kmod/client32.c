// SPDX-License-Identifier: GPL-2.0-only
/* A 32-bit program, with no library, uses every structure that holds a pointer or an offset. */
#include <sys/syscall.h>

#include "kmod.h"

static struct sluice_desc copy_of(uint64_t size)
{
	return (struct sluice_desc){ .slicing = { 1, size }, .dst.slot = 1 };
}

TEST(the_program_is_32_bit)
{
	EXPECT_EQ(4, sizeof(void *));
}

TEST(it_maps_registers_borrows_and_launches)
{
	static uint8_t memory[100 * KiB];
	struct sluice_register_args pin = { (uintptr_t)memory, sizeof(memory) };
	struct sluice_import_args loan = { .offset = PAGE,
					   .size = PAGE,
					   .flags = SLUICE_REGISTER_WRITE };
	struct sluice_usage_args usage = {};
	struct raw raw;

	scramble(memory, sizeof(memory), 1);
	ASSERT_EQ(0, raw_open(&raw, copy_of(sizeof(memory))));
	loan.fd = raw.fd;
	loan.source = raw.buffer.handle;
	ASSERT_EQ(0, call(raw.fd, SLUICE_IOC_BUFFER_REGISTER, &pin));
	ASSERT_EQ(0, call(raw.fd, SLUICE_IOC_BUFFER_IMPORT, &loan));
	raw.bindings[0] = (struct sluice_binding){ pin.handle };
	raw.bindings[1] = (struct sluice_binding){ loan.handle };
	ASSERT_EQ(0, raw_launch(&raw) ?: raw_wait(&raw));
	EXPECT_EQ(0, memcmp(raw_map(&raw, 2 * PAGE, MAP_SHARED) + PAGE, memory, sizeof(memory)));
	ASSERT_EQ(0, call(raw.fd, SLUICE_IOC_USAGE, &usage));
	EXPECT_EQ(sizeof(memory), usage.counters.cpu_bytes + usage.counters.engine_bytes);
	raw.bindings[1].offset = 1ULL << 32;
	EXPECT_EQ(-ERANGE, raw_launch(&raw));
}

TEST(it_launches_through_io_uring)
{
	struct io_uring_params params = {};
	int ring = syscall(__NR_io_uring_setup, 1, &params);
	char *rings =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *sqe =
		mmap(NULL, 64, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
	struct raw raw;
	uint8_t *bytes;

	ASSERT_EQ(0, raw_open(&raw, copy_of(PAGE)));
	bytes = memset(raw_map(&raw, 2 * PAGE, MAP_SHARED), 7, PAGE);
	prep_launch(sqe, raw.fd, &raw.launch, 0);
	*(uint32_t *)(rings + params.sq_off.tail) = 1;
	ASSERT_EQ(1, syscall(__NR_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0));
	EXPECT_EQ(0, ((struct io_uring_cqe *)(rings + params.cq_off.cqes))->res);
	EXPECT_TRUE(all_are(bytes + PAGE, 7, PAGE));
}

TEST_HARNESS_MAIN
