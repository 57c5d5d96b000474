/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The steps of runs as they were timed, and what --profile and --trace make of them. */
#ifndef CLI_TIMELINE_H
#define CLI_TIMELINE_H

#include <sluice/session.h>

#include "base/clock.h"
#include "cli.h"

/* A zeroed one is empty. */
struct timeline {
	/* With strings of their own. */
	struct sluice_step_time *steps;
	size_t count, room;
	bool is_incomplete;
};

/* For sluice_run_options.observe, with the timeline as its user. */
void timeline_record(const struct sluice_step_time *step, void *timeline);
void timeline_clear(struct timeline *timeline);

/* In the Trace Event format, which Perfetto and chrome://tracing open. */
int timeline_write_trace(const struct timeline *timeline, const char *path);

/* What the machine can do with the runtime's threads. */
struct roofline {
	double gflops, gbytes;
};

int roofline_measure(unsigned int threads, struct roofline *roofline);

/* Time by kind of operator, and the slowest steps. Prints them unless @json is given. */
int profile_show(const struct timeline *timeline, const struct roofline *roofline, json_t *json);

double sort_for_median(double *values, size_t count);

#endif
