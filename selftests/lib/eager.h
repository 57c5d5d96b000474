/* SPDX-License-Identifier: GPL-2.0-only */
/* A runtime, a stream and eager calls on the device under test. */
#ifndef SELFTESTS_EAGER_H
#define SELFTESTS_EAGER_H

#include <math.h>

#include <sluice/eager.h>

#include "kselftest_harness.h"

#include "base/base.h"
#include "check.h"
#include "gate.h"
#include "tensor/half.h"

struct rig {
	struct sluice_runtime *runtime;
	struct sluice_allocator *allocator;
	struct sluice_stream *stream;
	struct sluice_eager *eager;
};

static const char *const platforms[] = { "host", "ascend310p", "ascend910b", "ascend950" };

static inline int rig_open(struct rig *rig, const char *platform_name, unsigned int threads)
{
	struct sluice_platform platform;
	const struct sluice_options *options =
		SLUICE_OPTIONS(.device = getenv("SLUICE_TEST_DEVICE"), .threads = threads,
			       .platform = &platform);
	int err = sluice_platform_load(platform_name, &platform);

	err = err ?: sluice_runtime_create(options, &rig->runtime);
	if (err)
		return err;
	rig->allocator = sluice_runtime_allocator(rig->runtime);
	return sluice_stream_create(sluice_runtime_device(rig->runtime), &rig->stream) ?:
		       sluice_eager_create(rig->runtime, rig->stream, &rig->eager);
}

/* Fails if the stream holds an error, or if memory was not freed. */
static inline int rig_close(struct rig *rig)
{
	uint64_t live;
	int err;

	sluice_eager_destroy(rig->eager);
	err = sluice_stream_destroy(rig->stream);
	live = rig->allocator ? stats_of(rig->allocator).live_spans : 0;
	sluice_runtime_destroy(rig->runtime);
	*rig = (struct rig){};
	return err ?: live ? sluice_fail(-EBUSY, "%" PRIu64 " spans were not freed", live) : 0;
}

FIXTURE(eager)
{
	struct rig rig;
	unsigned short seed[3];
};

FIXTURE_SETUP(eager)
{
	const char *isa = getenv("SLUICE_ISA");

	clear_environment();
	if (isa && strcmp(isa, sluice_isa()) != 0)
		SKIP(return, "this CPU lacks %s", isa);
	self->seed[0] = 5;
	OK(rig_open(&self->rig, "host", 3));
}

FIXTURE_TEARDOWN(eager)
{
	EXPECT_EQ(0, rig_close(&self->rig)) TH_LOG("%s", sluice_error());
}

#define TRY(...) SLUICE_CALL(self->rig.eager, __VA_ARGS__)
#define CALL(...) OK(TRY(__VA_ARGS__))
#define SYNC() OK(sluice_stream_sync(self->rig.stream))

#define NEW(dtype, shape)                                                           \
	({                                                                          \
		struct sluice_tensor new_;                                          \
		OK(sluice_tensor_create(self->rig.allocator, dtype, shape, &new_)); \
		new_;                                                               \
	})

#define RELEASE(...) release_all((struct sluice_tensor *[]){ __VA_ARGS__, NULL })

static inline void release_all(struct sluice_tensor **tensors)
{
	while (*tensors)
		sluice_tensor_release(*tensors++);
}

/* A row-major f32 tensor over the values given. */
#define FLOATS(shape, ...) sluice_tensor_of((float[]){ __VA_ARGS__ }, SLUICE_F32, shape)

/* Where the element lies that is number @index, in row-major order, of @view broadcast to @shape. */
static inline int64_t offset_in(const struct sluice_view *view, const struct sluice_shape *shape,
				int64_t index)
{
	int64_t offset = 0;

	for (int a = shape->rank - 1, b = view->shape.rank - 1; b >= 0; a--, b--) {
		offset += view->shape.dim[b] > 1 ? index % shape->dim[a] * view->stride[b] : 0;
		index /= shape->dim[a];
	}
	return offset;
}

static inline double element(const struct sluice_tensor *t, int64_t index)
{
	return sluice_view_real(&t->view, offset_in(&t->view, &t->view.shape, index));
}

/* For f32, f16 and bf16. */
static inline void set_element(struct sluice_tensor *t, int64_t index, float value)
{
	int64_t offset = offset_in(&t->view, &t->view.shape, index);

	if (t->view.dtype == SLUICE_F32)
		((float *)t->view.data)[offset] = value;
	else
		((uint16_t *)t->view.data)[offset] =
			t->view.dtype == SLUICE_F16 ? f32_to_f16(value) : f32_to_bf16(value);
}

static inline void fill_random(struct sluice_tensor *t, float low, float high, unsigned short *seed)
{
	for (int64_t i = 0; i < sluice_shape_count(&t->view.shape); i++)
		set_element(t, i, low + (high - low) * (float)erand48(seed));
}

static inline bool has_elements(const struct sluice_tensor *t, const double *want, int64_t count)
{
	bool same = count == sluice_shape_count(&t->view.shape);

	for (int64_t i = 0; same && i < count; i++)
		same = element(t, i) == want[i];
	return same;
}

/* The tensor has just these elements, in row-major order. */
#define EXPECT_ELEMENTS(t, ...)                                \
	EXPECT_TRUE(has_elements(t, (double[]){ __VA_ARGS__ }, \
				 ARRAY_SIZE(((double[]){ __VA_ARGS__ }))))

#endif
