// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Recording a run's steps, and writing them as a trace. */
#include "output.h"
#include "timeline.h"

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

double sort_for_median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void timeline_record(const struct sluice_step_time *step, void *timeline)
{
	struct timeline *t = timeline;
	struct sluice_step_time *copy;
	struct sluice_interval *cores;

	if (cli_grow(&t->steps, t->count, &t->room, sizeof(*t->steps))) {
		t->is_incomplete = true;
		return;
	}
	copy = &t->steps[t->count++];
	*copy = *step;
	copy->name = strdup(step->name ?: "");
	copy->ops = strdup(step->ops);
	copy->cores = cores = calloc(step->n_cores + 1, sizeof(*cores));
	if (cores)
		memcpy(cores, step->cores, step->n_cores * sizeof(*cores));
	t->is_incomplete |= !copy->name || !copy->ops || !cores;
}

void timeline_clear(struct timeline *t)
{
	for (size_t i = 0; i < t->count; i++) {
		free((void *)t->steps[i].name);
		free((void *)t->steps[i].ops);
		free((void *)t->steps[i].cores);
	}
	free(t->steps);
	*t = (struct timeline){};
}

enum track {
	TRACK_STEPS,
	TRACK_COPIES,
	TRACK_CORE_0,
};

static void write_event(FILE *file, json_t *event)
{
	fputs(",\n", file);
	json_dumpf(event, file, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	json_decref(event);
}

/* Times are in microseconds. */
static void write_span(FILE *file, const struct sluice_step_time *step, unsigned int track,
		       struct sluice_interval span, uint64_t origin_ns)
{
	write_event(file, json_pack("{so ss si si sf sf s{so sI sI}}", "name", json_text(step->ops),
				    "ph", "X", "pid", 1, "tid", track, "ts",
				    (double)(span.begin_ns - origin_ns) / 1e3, "dur",
				    (double)(span.end_ns - span.begin_ns) / 1e3, "args", "node",
				    json_text(step->name), "flops", (json_int_t)step->flops,
				    "bytes", (json_int_t)step->bytes));
}

static void name_track(FILE *file, unsigned int track, json_t *name)
{
	write_event(file, json_pack("{ss ss si si s{so}}", "name", "thread_name", "ph", "M", "pid",
				    1, "tid", track, "args", "name", name));
}

static void write_events(FILE *file, const void *timeline)
{
	const struct timeline *t = timeline;
	uint64_t origin_ns = UINT64_MAX, queue_free_ns = 0;
	unsigned int cores = 0;

	for (size_t i = 0; i < t->count; i++) {
		origin_ns = min(origin_ns, t->steps[i].begin_ns);
		cores = max(cores, t->steps[i].n_cores);
	}
	fputs("{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
	      "{\"name\": \"process_name\", \"ph\": \"M\", \"pid\": 1, \"args\": {\"name\": \"sluice\"}}",
	      file);
	name_track(file, TRACK_STEPS, json_string("steps"));
	name_track(file, TRACK_COPIES, json_string("copy queue"));
	for (unsigned int core = 0; core < cores; core++)
		name_track(file, TRACK_CORE_0 + core, json_sprintf("core %u", core));
	for (const struct sluice_step_time *step = t->steps; step < t->steps + t->count; step++) {
		struct sluice_interval span = { step->begin_ns, step->end_ns };

		/* The queue takes its launches one after another. */
		if (step->is_copy) {
			span.begin_ns = max(span.begin_ns, queue_free_ns);
			queue_free_ns = span.end_ns;
		}
		write_span(file, step, step->is_copy ? TRACK_COPIES : TRACK_STEPS, span, origin_ns);
		for (unsigned int core = 0; core < step->n_cores; core++) {
			if (step->cores[core].end_ns)
				write_span(file, step, TRACK_CORE_0 + core, step->cores[core],
					   origin_ns);
		}
	}
	fputs("\n]}\n", file);
}

int timeline_write_trace(const struct timeline *timeline, const char *path)
{
	return output_write(path, write_events, timeline);
}
