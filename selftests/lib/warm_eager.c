// SPDX-License-Identifier: GPL-2.0-only
/* A warm elementwise call on 16 floats, on an idle stream, makes no system call and no malloc. */
#include "eager.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

TEST_F(eager, warm_calls_stay_in_the_library)
{
	SKIP(return, "the sanitizer makes calls of its own");
}

#else

#include "warm.h"

/* With a new output, and then with a given one. */
static int add_and_clip(void *arg)
{
	struct sluice_tensor x = FLOATS(SLUICE_SHAPE(16), [0] = -1, [15] = 2), y = {};
	struct rig *rig = arg;
	int err = SLUICE_CALL(rig->eager, "Add", SLUICE_IN(&x, &x), SLUICE_OUT(&y));

	err = err ?: SLUICE_CALL(rig->eager, "Relu", SLUICE_IN(&y), SLUICE_OUT(&x));
	err = err ?: sluice_stream_sync(rig->stream);
	sluice_tensor_release(&y);
	return err ?: element(&x, 0) != 0 || element(&x, 15) != 4;
}

TEST_F(eager, warm_calls_stay_in_the_library)
{
	EXPECT_WARM(add_and_clip, &self->rig);
}

#endif

TEST_HARNESS_MAIN
