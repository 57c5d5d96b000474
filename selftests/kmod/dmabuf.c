// SPDX-License-Identifier: GPL-2.0-only
/* Imported dma-bufs, from udmabuf. */
#include "admin.h"

#define SIZE (PAGE + 64 * KiB)

FIXTURE(dmabuf)
{
	struct rig rig;
	struct sluice_buffer *buffer;
	uint8_t *bytes;
	int fd;
};

FIXTURE_SETUP(dmabuf)
{
	if (!exists("/dev/udmabuf"))
		SKIP(return, "this kernel has no udmabuf");
	self->fd = udmabuf_new(SIZE, &self->bytes);
	ASSERT_LE(0, self->fd);
	ASSERT_OK(rig_open(&self->rig, false));
	ASSERT_OK(
		sluice_buffer_import(self->rig.device, self->fd, SLUICE_READ_WRITE, &self->buffer));
}

FIXTURE_TEARDOWN(dmabuf)
{
	sluice_buffer_destroy(self->buffer);
	rig_close(&self->rig);
	EXPECT_TRUE(all_gone());
}

TEST_F(dmabuf, is_a_destination_and_a_source)
{
	struct rig *rig = &self->rig;
	struct sluice_result result;

	close(self->fd);
	EXPECT_EQ(SIZE, sluice_buffer_size(self->buffer));
	ASSERT_OK(sluice_copy(rig->queue, sluice_at(self->buffer, 0), sluice_at(rig->src, 0), SIZE,
			      NULL));
	ASSERT_OK(sluice_queue_wait(rig->queue, 1, SLUICE_FOREVER, &result));
	EXPECT_EQ(0, memcmp(self->bytes, rig->from, SIZE));
	EXPECT_EQ(info_of(rig->device).channels ? SIZE : 0, result.engine_bytes);
	EXPECT_EQ(2 * RIG_SIZE, usage_of(rig->device).peak_bytes);

	ASSERT_OK(sluice_fill(rig->queue, sluice_at(self->buffer, PAGE - 5), 3, 10, NULL));
	ASSERT_OK(sluice_copy(rig->queue, sluice_at(self->buffer, 1),
			      sluice_at(self->buffer, 70001), 9000, NULL));
	ASSERT_OK(sluice_copy(rig->queue, sluice_at(rig->dst, 1), sluice_at(self->buffer, 1),
			      SIZE - 1, NULL));
	ASSERT_OK(sluice_queue_finish(rig->queue));
	memset(rig->from + PAGE - 5, 3, 10);
	memcpy(rig->from + 1, rig->from + 70001, 9000);
	EXPECT_EQ(0, memcmp(rig->to + 1, rig->from + 1, SIZE - 1));
}

TEST_F(dmabuf, is_copied_to_another)
{
	struct sluice_buffer *other;
	uint8_t *bytes;

	scramble(self->bytes, SIZE, 2);
	ASSERT_OK(sluice_buffer_import(self->rig.device, udmabuf_new(SIZE, &bytes),
				       SLUICE_READ_WRITE, &other));
	ASSERT_OK(sluice_copy(self->rig.queue, sluice_at(other, 0), sluice_at(self->buffer, 8), 100,
			      NULL));
	ASSERT_OK(sluice_queue_finish(self->rig.queue));
	EXPECT_EQ(0, memcmp(bytes, self->bytes + 8, 100));
	sluice_buffer_destroy(other);
}

TEST_F(dmabuf, keeps_its_bounds_and_its_access)
{
	struct rig *rig = &self->rig;
	struct sluice_buffer *buffer;
	struct sluice_device *host;

	EXPECT_FAILS(-ERANGE, "past the end",
		     sluice_fill(rig->queue, sluice_at(self->buffer, SIZE), 1, 1, NULL));
	EXPECT_FAILS(-EINVAL, "not a dma-buf",
		     sluice_buffer_import(rig->device, STDOUT_FILENO, SLUICE_READ_ONLY, &buffer));
	ASSERT_OK(sluice_device_open("host", NULL, &host));
	EXPECT_FAILS(-EOPNOTSUPP, "register",
		     sluice_buffer_import(host, self->fd, SLUICE_READ_ONLY, &buffer));
	ASSERT_OK(sluice_buffer_import(rig->device, self->fd, SLUICE_READ_ONLY, &buffer));
	EXPECT_FAILS(-EACCES, "read-only",
		     sluice_fill(rig->queue, sluice_at(buffer, 0), 1, 1, NULL));
	sluice_buffer_destroy(buffer);
}

TEST_F(dmabuf, a_user_has_only_so_many)
{
	struct sluice_import_args args = { udmabuf_new(4096, &self->bytes) };
	int fds[] = { open("/dev/sluice0", O_RDWR), open("/dev/sluice0", O_RDWR) }, count = 1, err;

	while (!(err = call(fds[count % 2], SLUICE_IOC_BUFFER_IMPORT, &args))) {
		args.size = 0;
		count++;
	}
	EXPECT_EQ(-EMFILE, err);
	EXPECT_EQ(SLUICE_MAX_DMABUFS, count);
	close(fds[0]);
	close(fds[1]);
}

TEST_F(dmabuf, a_users_are_no_larger_than_memory)
{
	struct sluice_import_args args = { udmabuf_new(16 * MiB, &self->bytes) };
	int fd = open("/dev/sluice0", O_RDWR), count = 0, err;

	while (!(err = call(fd, SLUICE_IOC_BUFFER_IMPORT, &args))) {
		args.size = 0;
		count++;
	}
	EXPECT_EQ(-EMFILE, err);
	EXPECT_EQ((read_key("/proc/meminfo", "MemTotal:") * KiB - SIZE) / (16 * MiB), count);
	close(fd);
}

TEST_F(dmabuf, huge_pages_get_the_right_bytes_or_an_error)
{
	const char *setting = "/sys/kernel/mm/transparent_hugepage/shmem_enabled";
	static const struct {
		uint64_t offset, size;
	} parts[] = { { 0, PAGE }, { 4 * KiB, 4 * KiB }, { PAGE - 4 * KiB, 8 * KiB } };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		uint64_t offset = parts[i].offset, size = parts[i].size;
		struct sluice_buffer *huge;
		uint8_t *bytes = NULL;
		int fd, err;

		ASSERT_TRUE(write_text(setting, "force"));
		fd = udmabuf_part(2 * PAGE, offset, size, &bytes);
		ASSERT_TRUE(write_text(setting, "never"));
		ASSERT_OK(sluice_buffer_import(self->rig.device, fd, SLUICE_READ_WRITE, &huge));
		ASSERT_OK(sluice_fill(self->rig.queue, sluice_at(huge, 0), 9, size, NULL));
		err = sluice_queue_finish(self->rig.queue);
		EXPECT_TRUE(!err || (err == -EOPNOTSUPP && linux_is_before(13)));
		EXPECT_TRUE(all_are(bytes + offset, err ? 0 : 9, size));
		EXPECT_TRUE(all_are(bytes, 0, offset));
		if (err)
			ASSERT_OK(sluice_queue_resume(self->rig.queue));
		sluice_buffer_destroy(huge);
	}
}

TEST_F(dmabuf, may_be_destroyed_in_flight)
{
	struct rig rig = self->rig;

	rig.dst = self->buffer;
	close(self->fd);
	ASSERT_OK(rig_launch_endless(&rig, 0));
	EXPECT_TRUE(EVENTUALLY(!memcmp(self->bytes, rig.from, 512 * KiB)));
	sluice_buffer_destroy(self->buffer);
	self->buffer = NULL;
}

TEST_HARNESS_MAIN
