// SPDX-License-Identifier: GPL-2.0-only
/* SDMA in the order of streams, between buffers and between spans. */
#include "alloc.h"

static sem_t gate;

TEST_F(memory, span_that_a_slow_copy_still_reads_is_not_overwritten)
{
	struct sluice_span src, dst, next;
	pthread_t opener;

	CREATE(.limit_bytes = 24 * MiB);
	src = ALLOC(8 * MiB, self->one);
	dst = ALLOC(8 * MiB, self->two);
	memset(src.address, 1, src.size);
	ASSERT_EQ(0, gate_close(&gate, self->two));
	ASSERT_EQ(0, sluice_span_copy(self->two, &dst, 0, &src, 0, src.size));
	FREE(src, self->one);

	next = ALLOC(8 * MiB, self->one);
	EXPECT_NE(src.address, next.address);
	memset(next.address, 2, next.size);
	/* Only the source is left under the limit. */
	opener = gate_open_soon(&gate);
	next = ALLOC(8 * MiB, self->one);
	EXPECT_EQ(src.address, next.address);
	memset(next.address, 3, next.size);
	pthread_join(opener, NULL);

	ASSERT_EQ(0, sluice_stream_sync(self->two));
	EXPECT_TRUE(holds_only(dst.address, dst.size, 1));
}

TEST_F(memory, spans_are_not_copied_without_a_stream)
{
	struct sluice_span span;

	CREATE(.limit_bytes = 24 * MiB);
	span = ALLOC(1024, NULL);
	REFUSED(-EINVAL, "needs a stream", sluice_span_copy(NULL, &span, 0, &span, 512, 512));
	REFUSED(-EINVAL, "needs a stream", sluice_span_fill(NULL, &span, 0, 1, 512));
}

static int increment(void *arg, int status)
{
	struct sluice_span *span = arg;

	memset(span->address, *(uint8_t *)span->address + 1, span->size);
	return 0;
}

TEST_F(memory, copies_and_tasks_keep_their_order)
{
	static const uint64_t sizes[] = { 0, 1, 64 * KiB, 3 * MiB + 5 };

	CREATE();
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct sluice_span a = ALLOC(sizes[i] + 1, NULL), b = ALLOC(sizes[i] + 2, NULL);

		memset(b.address, 0, b.size);
		ASSERT_EQ(0, sluice_span_fill(self->one, &a, 0, 7, a.size));
		ASSERT_EQ(0, sluice_stream_launch(self->one, increment, &a));
		ASSERT_EQ(0, sluice_span_copy(self->one, &b, 1, &a, 1, sizes[i]));
		ASSERT_EQ(0, sluice_stream_sync(self->one)) TH_LOG("%s", sluice_error());
		EXPECT_TRUE(holds_only((char *)b.address + 1, sizes[i], 8));
		EXPECT_EQ(0, ((char *)b.address)[0] | ((char *)b.address)[b.size - 1]);
	}
}

TEST_F(memory, small_copy_from_registered_memory_is_done_in_line)
{
	char text[] = "the caller's own bytes";
	struct sluice_span span, own;
	struct sluice_buffer *buffer;

	CREATE();
	span = ALLOC(sizeof(text), self->one);
	ASSERT_EQ(0, sluice_buffer_register(self->device, text, sizeof(text), SLUICE_READ_ONLY,
					    &buffer));
	own = sluice_span_of(buffer);
	ASSERT_EQ(0, sluice_span_copy(self->one, &span, 0, &own, 0, own.size));
	EXPECT_STREQ(text, span.address);
	sluice_buffer_destroy(buffer);
}

TEST_F(memory, context_fills_a_window_and_holds_its_spans)
{
	struct sluice_slicing slicing = sluice_slice_evenly(4500, 1000);
	struct sluice_place offsets[2] = { { .offset = 100 } };
	struct sluice_launch launch = { NULL, offsets, 2, &slicing, 1 };
	struct sluice_desc desc = { .op = SLUICE_DESC_COPY, .launch_slicing = 1 };
	struct sluice_window window;
	struct sluice_span spans[2];

	CREATE();
	ASSERT_EQ(0, sluice_window_alloc(self->allocator, 1000, 2, NULL, &window));
	spans[0] = ALLOC(5100, NULL);
	spans[1] = window.span;
	for (size_t i = 0; i < 5; i++)
		memset((char *)spans[0].address + 100 + i * 1000, i, 1000);
	desc.src = (struct sluice_side){ .stride = 1000 };
	desc.dst = (struct sluice_side){ .slot = 1, .stride = window.stride, .window = 2 };
	ASSERT_EQ(0, sluice_context_create(self->device, &desc, 1, NULL, 0, &launch.context))
	TH_LOG("%s", sluice_error());

	ASSERT_EQ(0, gate_close(&gate, self->one));
	EXPECT_EQ(0, sluice_span_submit(self->one, &launch, spans));
	slicing.slices = offsets[0].offset = 0;
	FREE(spans[0], NULL);
	EXPECT_EQ(5120, stats_of(self->allocator).pending_bytes);
	gate_open(&gate);
	ASSERT_EQ(0, sluice_stream_sync(self->one)) TH_LOG("%s", sluice_error());
	EXPECT_TRUE(holds_only(sluice_window_slice(&window, 3), 1000, 3));
	EXPECT_TRUE(holds_only(sluice_window_slice(&window, 4), 500, 4));
	EXPECT_TRUE(holds_only((char *)sluice_window_slice(&window, 4) + 500, 500, 2));

	launch.nr_slicings = SLUICE_MAX_SLICINGS + 1;
	EXPECT_EQ(-E2BIG, sluice_stream_submit(self->one, &launch));
	sluice_context_destroy(launch.context);
}

TEST_F(memory, bad_copies_are_refused_and_the_stream_goes_on)
{
	struct sluice_span span, freed;
	struct sluice_stream *bare;

	CREATE();
	span = ALLOC(1000, NULL);
	freed = ALLOC(1000, NULL);
	FREE(freed, NULL);
	EXPECT_EQ(-ERANGE, sluice_span_fill(self->one, &span, 1, 0, 1000));
	EXPECT_EQ(-ERANGE, sluice_span_fill(self->one, &span, UINT64_MAX, 0, 2));
	EXPECT_EQ(-EINVAL, sluice_span_copy(self->one, &span, 0, &freed, 0, 1000));

	memset(span.address, 1, span.size);
	ASSERT_EQ(0, sluice_stream_fill(self->one, sluice_at(span.buffer, 64 * MiB), 0, MiB));
	ASSERT_EQ(0, sluice_span_fill(self->one, &span, 0, 2, span.size));
	EXPECT_GT(0, sluice_stream_sync(self->one));
	EXPECT_SAYS("committed");
	EXPECT_TRUE(holds_only(span.address, span.size, 1));
	ASSERT_EQ(0, sluice_span_fill(self->one, &span, 0, 3, span.size));
	EXPECT_TRUE(holds_only(span.address, span.size, 3));

	ASSERT_EQ(0, sluice_stream_create(NULL, &bare));
	EXPECT_EQ(-ENODEV, sluice_span_fill(bare, &span, 0, 4, 1));
	EXPECT_EQ(0, sluice_stream_destroy(bare));
}

TEST_HARNESS_MAIN
