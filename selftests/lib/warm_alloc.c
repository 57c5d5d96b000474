// SPDX-License-Identifier: GPL-2.0-only
/* Warm allocations, work in line and frees make no system call and no malloc. */
#include "alloc.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

TEST_F(memory, warm_calls_stay_in_the_library)
{
	SKIP(return, "the sanitizer makes calls of its own");
}

#else

#include "warm.h"

static int replay(void *fixture)
{
	FIXTURE_DATA(memory) *self = fixture;
	struct sluice_span spans[100] = {};
	unsigned short seed[3] = { 7 };
	int err = 0;

	for (int step = 0; step < 2000 && !err; step++) {
		struct sluice_span *span = &spans[nrand48(seed) % 100];

		err = sluice_free(self->allocator, span->address, self->one);
		err = err ?: sluice_alloc(self->allocator, nrand48(seed) % MiB, self->one, span);
		err = err ?: sluice_span_use(span, step % 4 ? self->one : self->two);
		if (!sluice_stream_enter(self->one))
			return -EBUSY;
		sluice_stream_leave(self->one);
	}
	for (int i = 0; i < 100 && !err; i++)
		err = sluice_free(self->allocator, spans[i].address, NULL);
	return err ?: sluice_stream_sync(self->one);
}

TEST_F(memory, warm_calls_stay_in_the_library)
{
	CREATE();
	EXPECT_WARM(replay, self);
}

#endif

TEST_HARNESS_MAIN
