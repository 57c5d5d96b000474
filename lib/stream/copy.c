// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* SDMA on a stream: each launch is a task that starts it on the stream's queue and waits for it. */
#include "stream/stream.h"

/* Up to here, copying takes less time than waking the stream's thread. */
#define IN_LINE_BYTES_MAX (64 * KiB)

struct transfer {
	struct sluice_stream *stream;
	struct sluice_place dst, src;
	uint64_t size;
	bool is_fill;
	uint8_t value;
};

/* Its pointers are set when it runs. Only the slicings in use are queued. */
struct submission {
	struct sluice_stream *stream;
	struct sluice_launch launch;
	struct sluice_place bindings[SLUICE_MAX_SLOTS];
	struct sluice_slicing slicings[SLUICE_MAX_SLICINGS];
};

static int open_queue(struct sluice_stream *s)
{
	if (!s->device)
		return sluice_fail(-ENODEV, "a stream made without a device cannot copy");
	return s->queue ? 0 : sluice_queue_create(s->device, &s->queue);
}

/* The stream keeps a failure, so its queue need not. */
static int finish(struct sluice_stream *s)
{
	int err = sluice_queue_finish(s->queue);

	if (err)
		sluice_queue_resume(s->queue);
	return err;
}

static int run_transfer(void *arg, int status)
{
	const struct transfer *t = arg;
	struct sluice_stream *s = t->stream;
	int err = status ?: open_queue(s);

	if (err)
		return err;
	err = t->is_fill ? sluice_fill(s->queue, t->dst, t->value, t->size, NULL) :
			   sluice_copy(s->queue, t->dst, t->src, t->size, NULL);
	return err ?: finish(s);
}

static int start_transfer(struct transfer *t)
{
	int err;

	if (!t->size)
		return 0;
	if (t->size > IN_LINE_BYTES_MAX || !sluice_stream_enter(t->stream))
		return stream_queue(t->stream, run_transfer, t, sizeof(*t));
	err = run_transfer(t, 0);
	sluice_stream_leave(t->stream);
	return err;
}

int sluice_stream_copy(struct sluice_stream *stream, struct sluice_place dst,
		       struct sluice_place src, uint64_t size)
{
	return start_transfer(&(struct transfer){ stream, dst, src, size });
}

int sluice_stream_fill(struct sluice_stream *stream, struct sluice_place dst, uint8_t value,
		       uint64_t size)
{
	return start_transfer(
		&(struct transfer){ stream, dst, .size = size, .is_fill = true, .value = value });
}

static int run_submission(void *arg, int status)
{
	struct submission *sub = arg;
	struct sluice_stream *s = sub->stream;
	int err = status ?: open_queue(s);

	if (err)
		return err;
	sub->launch.bindings = sub->bindings;
	sub->launch.slicings = sub->slicings;
	return sluice_queue_launch(s->queue, &sub->launch, NULL) ?: finish(s);
}

int sluice_stream_submit(struct sluice_stream *stream, const struct sluice_launch *launch)
{
	struct submission sub = { stream, *launch };

	if (launch->nr_bindings > SLUICE_MAX_SLOTS || launch->nr_slicings > SLUICE_MAX_SLICINGS)
		return sluice_fail(-E2BIG, "a launch has at most %d bindings and %d slicings",
				   SLUICE_MAX_SLOTS, SLUICE_MAX_SLICINGS);
	for (unsigned int i = 0; i < launch->nr_bindings; i++)
		sub.bindings[i] = launch->bindings[i];
	for (unsigned int i = 0; i < launch->nr_slicings; i++)
		sub.slicings[i] = launch->slicings[i];
	return stream_queue(stream, run_submission, &sub,
			    (char *)&sub.slicings[launch->nr_slicings] - (char *)&sub);
}
