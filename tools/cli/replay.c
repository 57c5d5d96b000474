// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* sluice replay: how much device memory an allocation trace takes. */
#include "cli.h"
#include "counter.h"
#include "trace.h"

struct replay {
	const char *path;
	uint64_t limit_bytes;
	bool json;
	struct trace trace;
	struct page_counter pages;
	struct sluice_memory_stats stats;
	uint64_t failed_line; /* 0 if it fits */
};

enum {
	OPTION_LIMIT = 256,
	OPTION_JSON
};

static const struct argp_option options[] = {
	{ "memory-limit", OPTION_LIMIT, "SIZE", 0, "The most device memory to use, such as 24G" },
	{ "json", OPTION_JSON, NULL, 0, "Print one JSON object" },
	{},
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct replay *r = state->input;

	switch (key) {
	case OPTION_LIMIT:
		r->limit_bytes = cli_size(state, "--memory-limit", arg);
		return 0;
	case OPTION_JSON:
		r->json = true;
		return 0;
	case ARGP_KEY_ARG:
		if (r->path)
			argp_error(state, "give one trace");
		r->path = arg;
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "give a trace file");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	options,
	parse_option,
	"TRACE.csv",
	"Run an allocation trace through the allocator, on a device that only counts its pages."
	"\vThe trace has the columns op (alloc or free), id and size; - is standard input. "
	"The exit status is 1 if it does not fit.",
};

/* Stops at the first allocation that fails. */
static int run_steps(struct replay *r, struct sluice_allocator *allocator, void **addresses)
{
	for (size_t i = 0; i < r->trace.count; i++) {
		const struct trace_step *step = &r->trace.steps[i];
		struct sluice_span span = {};
		int err = step->is_free ? sluice_free(allocator, addresses[step->block], NULL) :
					  sluice_alloc(allocator, step->size, NULL, &span);

		if (err) {
			r->failed_line = step->line;
			return fail_context(err, "%s:%" PRIu64, r->path, step->line);
		}
		addresses[step->block] = span.address;
	}
	return 0;
}

static int run(struct replay *r)
{
	autofree void **addresses = calloc(r->trace.blocks + 1, sizeof(void *));
	struct sluice_allocator *allocator;
	int err;

	if (!addresses)
		return fail_nomem();
	err = counting_allocator_create(&r->pages, r->limit_bytes, &allocator);
	if (err)
		return err;
	err = run_steps(r, allocator, addresses);
	sluice_allocator_stats(allocator, &r->stats);
	/* Traces end with blocks live, and those are no leaks of ours. */
	for (size_t i = 0; i < r->trace.blocks; i++)
		sluice_free(allocator, addresses[i], NULL);
	sluice_allocator_destroy(allocator);
	return r->stats.failures ? 0 : err;
}

static void print_json(const struct replay *r)
{
	cli_print_json(json_pack(
		"{sI sI sb sI sI sI so*}", "peak_live_bytes", (json_int_t)r->trace.peak_live_bytes,
		"peak_device_bytes", (json_int_t)r->pages.peak_bytes, "fits", !r->failed_line,
		"allocations", (json_int_t)r->stats.allocations, "commits",
		(json_int_t)r->stats.commits, "releases", (json_int_t)r->stats.releases,
		"failed_line", r->failed_line ? json_integer((json_int_t)r->failed_line) : NULL));
}

static void print_table(const struct replay *r)
{
	cli_row("allocations", "%10" PRIu64, r->stats.allocations);
	cli_row("device calls", "%10" PRIu64 "  (%" PRIu64 " of them releases)",
		r->stats.commits + r->stats.releases, r->stats.releases);
	cli_size_row("peak live", r->trace.peak_live_bytes);
	cli_size_row("peak on the device", r->pages.peak_bytes);
	if (r->failed_line) {
		cli_row("fits", "%10s  (stopped at line %" PRIu64 ")", "no", r->failed_line);
		return;
	}
	if (r->trace.peak_live_bytes)
		cli_row("device / live", "%10.4f",
			(double)r->pages.peak_bytes / (double)r->trace.peak_live_bytes);
	cli_row("fits", "%10s", "yes");
}

static int replay_main(int argc, char **argv)
{
	struct replay r = {};
	int err;

	argp_parse(&argp, argc, argv, 0, NULL, &r);
	err = trace_read(r.path, &r.trace) ?: run(&r);
	free(r.trace.steps);
	if (err)
		return cli_fail();
	if (r.json)
		print_json(&r);
	else
		print_table(&r);
	return r.failed_line ? cli_fail() : EXIT_SUCCESS;
}

COMMAND(replay, "Run an allocation trace through the allocator", replay_main);
