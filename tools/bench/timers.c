// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* For timers.py, which loads this: the timed loops, where Python's own cost would show. */
#include <sluice/eager.h>
#include <sluice/session.h>

#include "base/clock.h"

/* OrtApi::Run, and its arguments. */
struct ort_call {
	void *(*run)(void *session, void *options, const char *const *input_names, void **inputs,
		     size_t n_inputs, const char *const *output_names, size_t n_outputs,
		     void **outputs);
	void *session;
	struct {
		const char *const *names;
		void **values;
		size_t count;
	} in, out;
};

int sluice_time_runtime(unsigned int threads, struct sluice_runtime **runtime);

/* Each returns the seconds that a call took, on average, or -1 if one failed. */
double sluice_time_ort(struct ort_call *call, long repeats);
double sluice_time_eager(struct sluice_eager *eager, struct sluice_stream *stream, const char *op,
			 const struct sluice_tensor *const *in, int n_inputs,
			 struct sluice_tensor *out, long repeats);
double sluice_time_session(struct sluice_session *session, const struct sluice_graph *graph,
			   const struct sluice_view *in, struct sluice_view *out,
			   size_t n_allocated, struct sluice_allocator *allocator, long repeats);

int sluice_time_runtime(unsigned int threads, struct sluice_runtime **runtime)
{
	return sluice_runtime_create(SLUICE_OPTIONS(.threads = threads), runtime);
}

static double now(void)
{
	return (double)monotonic_ns() / 1e9;
}

double sluice_time_ort(struct ort_call *call, long repeats)
{
	double start = now();

	for (long i = 0; i < repeats; i++) {
		if (call->run(call->session, NULL, call->in.names, call->in.values, call->in.count,
			      call->out.names, call->out.count, call->out.values))
			return -1;
	}
	return (now() - start) / (double)repeats;
}

/* With a NULL @out, each call allocates its output. Each is waited for, as ONNX Runtime's is. */
double sluice_time_eager(struct sluice_eager *eager, struct sluice_stream *stream, const char *op,
			 const struct sluice_tensor *const *in, int n_inputs,
			 struct sluice_tensor *out, long repeats)
{
	struct sluice_tensor made = {};
	double start = now();

	for (long i = 0; i < repeats; i++) {
		if (SLUICE_CALL(eager, op, .in = in, .n_inputs = n_inputs,
				SLUICE_OUT(out ?: &made)) ||
		    (stream && sluice_stream_sync(stream)))
			return -1;
		if (!out)
			sluice_tensor_release(&made);
	}
	return (now() - start) / (double)repeats;
}

/* The first @n_allocated outputs are made anew by each run. */
double sluice_time_session(struct sluice_session *session, const struct sluice_graph *graph,
			   const struct sluice_view *in, struct sluice_view *out,
			   size_t n_allocated, struct sluice_allocator *allocator, long repeats)
{
	double start = now();

	for (long i = 0; i < repeats; i++) {
		for (size_t k = 0; k < n_allocated; k++) {
			sluice_free(allocator, out[k].data, NULL);
			out[k].data = NULL;
		}
		if (sluice_session_run(session, graph, in, out, NULL))
			return -1;
	}
	return (now() - start) / (double)repeats;
}
