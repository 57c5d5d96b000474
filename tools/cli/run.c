// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* sluice run: run a model, and say how long it took and how much memory. */
#include "runner.h"
#include "tensor_file.h"
#include "timeline.h"

struct run {
	struct model_args args;
	const char *output, *trace;
	size_t repeat;
	bool profile;

	struct model model;
	struct runner runner;
	double load_ms, median_ms;
	/* Of each run, in rising order. */
	double *latency_ms;
	struct sluice_usage usage;
	/* Of the fastest run. */
	struct timeline timeline;
};

enum {
	OPTION_OUTPUT = 256,
	OPTION_REPEAT,
	OPTION_TRACE,
	OPTION_PROFILE,
};

static const struct argp_option options[] = {
	{ "output", OPTION_OUTPUT, "DIR", 0, "Write output_0.npy, output_1.npy and so on there" },
	{ "repeat", OPTION_REPEAT, "N", 0, "Run N times; by default once" },
	{ "trace", OPTION_TRACE, "FILE", 0,
	  "Write the fastest run's steps, for Perfetto or Chrome" },
	{ "profile", OPTION_PROFILE, NULL, 0, "Show where the fastest run's time went" },
	{},
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct run *r = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &r->args;
		return 0;
	case OPTION_OUTPUT:
		r->output = arg;
		return 0;
	case OPTION_REPEAT:
		r->repeat = cli_integer(state, "--repeat", arg, 1, 100000000);
		return 0;
	case OPTION_TRACE:
		r->trace = arg;
		return 0;
	case OPTION_PROFILE:
		r->profile = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	options,
	parse_option,
	"MODEL.onnx",
	"Run an ONNX model, and report its latency and the device memory that it took."
	"\vWith no --input, the inputs are seeded values. The exit status is 1 if the model fails "
	"or does not fit.",
	(const struct argp_child[]){ { &model_argp }, {} },
};

static int check_files(const struct run *r)
{
	const struct model *m = &r->model;

	for (size_t i = 0; r->args.n_files && i < m->n_inputs; i++) {
		if (!m->inputs[i].data)
			return sluice_fail(-EINVAL,
					   "input '%s' (%s) has no file; give --input for every "
					   "input, or for none to run on seeded values",
					   m->in_ports[i].name,
					   sluice_port_text(&m->in_ports[i]).s);
	}
	return 0;
}

/* With --json, "does not fit" is an answer too. */
static int explain_refusal(const struct run *r, int err)
{
	autofree char *message = strdup(sluice_error());
	struct sluice_report *report = NULL;

	if (!message)
		return err;
	if (!sluice_session_evaluate(r->runner.session, r->model.graph, r->model.inputs, NULL,
				     &report) &&
	    !report->fits)
		cli_print_json(json_pack("{sb sI sI sI}", "fits", false, "minimum_bytes",
					 (json_int_t)report->minimum_bytes, "limit_bytes",
					 (json_int_t)report->limit_bytes, "peak_device_bytes",
					 (json_int_t)r->usage.peak_bytes));
	sluice_report_destroy(report);
	return sluice_fail(err, "%s", message);
}

static int read_usage(struct run *r)
{
	return sluice_device_usage(sluice_runtime_device(r->runner.runtime), &r->usage);
}

static int load(struct run *r)
{
	uint64_t begin_ns = monotonic_ns();
	int err = model_open(&r->model, &r->args) ?: check_files(r);

	err = err ?: sluice_runtime_create(&r->args.options, &r->runner.runtime);
	err = err ?: sluice_session_create(r->runner.runtime, &r->runner.session);
	if (err)
		return err;
	r->runner.model = &r->model;
	err = runner_prepare(&r->runner);
	r->load_ms = (double)(monotonic_ns() - begin_ns) / 1e6;
	if (err == -ENOMEM && r->args.json)
		return read_usage(r) ?: explain_refusal(r, err);
	return err;
}

static int measure(struct run *r)
{
	struct timeline steps = {};
	const struct sluice_run_options watch = { sizeof(watch), NULL, timeline_record, &steps };
	size_t fastest = 0;
	int err = 0;

	r->latency_ms = calloc(r->repeat, sizeof(double));
	if (!r->latency_ms)
		return fail_nomem();
	for (size_t i = 0; i < r->repeat && !err; i++) {
		uint64_t begin_ns = monotonic_ns();

		err = runner_run(&r->runner, r->profile || r->trace ? &watch : NULL);
		r->latency_ms[i] = (double)(monotonic_ns() - begin_ns) / 1e6;
		if (r->latency_ms[i] <= r->latency_ms[fastest]) {
			fastest = i;
			swap(r->timeline, steps);
		}
		timeline_clear(&steps);
	}
	r->median_ms = sort_for_median(r->latency_ms, r->repeat);
	if (!err && r->timeline.is_incomplete)
		return fail_nomem();
	return err ?: read_usage(r);
}

static unsigned int threads(const struct run *r)
{
	return sluice_runtime_platform(r->runner.runtime)->cores;
}

static bool is_seeded(const struct run *r)
{
	return r->model.n_inputs && !r->args.n_files;
}

static json_t *result_json(const struct run *r)
{
	const struct model *m = &r->model;
	const struct sluice_usage *u = &r->usage;

	return json_pack("{sI sf s{sf sf} ss si so sb sb sI sI sI sI sI so so}",
			 "peak_device_bytes", (json_int_t)u->peak_bytes, "load_ms", r->load_ms,
			 "latency_ms", "min", r->latency_ms[0], "median", r->median_ms, "isa",
			 sluice_isa(), "threads", threads(r), "device",
			 json_text(r->args.options.device ?: "host"), "fits", true, "seeded_inputs",
			 is_seeded(r), "uring_launches", (json_int_t)u->uring_launches,
			 "ioctl_launches", (json_int_t)u->ioctl_launches, "engine_bytes",
			 (json_int_t)u->engine_bytes, "cpu_bytes", (json_int_t)u->cpu_bytes,
			 "unpinned_bytes",
			 (json_int_t)sluice_session_unpinned_bytes(r->runner.session), "inputs",
			 tensors_json(m->in_ports, r->runner.inputs, m->n_inputs), "outputs",
			 tensors_json(m->out_ports, r->runner.outputs, m->n_outputs));
}

static void print_table(const struct run *r)
{
	const struct model *m = &r->model;
	const struct sluice_usage *u = &r->usage;
	uint64_t unpinned = sluice_session_unpinned_bytes(r->runner.session);

	print_tensors(is_seeded(r) ? "input (seeded values)" : "input", m->in_ports,
		      r->runner.inputs, m->n_inputs);
	print_tensors("output", m->out_ports, r->runner.outputs, m->n_outputs);
	cli_row("device", "%s, %u thread%s, %s", cli_printable(r->args.options.device ?: "host"),
		threads(r), threads(r) == 1 ? "" : "s", sluice_isa());
	cli_row("load", "%7.3f ms", r->load_ms);
	if (r->repeat == 1)
		cli_row("latency", "%7.3f ms  (a first run; --repeat times warm ones)",
			r->latency_ms[0]);
	else
		cli_row("latency", "%7.3f ms  (median of %zu; the least is %.3f ms)", r->median_ms,
			r->repeat, r->latency_ms[0]);
	cli_size_row("peak device memory", u->peak_bytes);
	if (r->runner.is_host)
		return;
	cli_row("SDMA launches", "%" PRIu64 " by io_uring, %" PRIu64 " by ioctl", u->uring_launches,
		u->ioctl_launches);
	cli_row("SDMA copies", "%s by DMA channels, %s by the CPU",
		sluice_size_text(u->engine_bytes).s, sluice_size_text(u->cpu_bytes).s);
	if (unpinned)
		cli_row("copied without SDMA", "%s, which could not be pinned; see ulimit -l",
			sluice_size_text(unpinned).s);
}

static int show(const struct run *r)
{
	struct roofline roofline;
	json_t *json = NULL;
	int err = r->profile ? roofline_measure(threads(r), &roofline) : 0;

	if (err)
		return err;
	if (r->args.json)
		json = result_json(r);
	else
		print_table(r);
	if (r->profile)
		err = profile_show(&r->timeline, &roofline, json);
	if (json)
		cli_print_json(json);
	return err;
}

static int run(struct run *r)
{
	int err = load(r) ?: runner_allocate(&r->runner);

	if (err)
		return err;
	model_clear_inputs(&r->model);
	err = measure(r);
	if (!err && r->output)
		err = tensor_file_write_outputs(r->output, r->model.out_ports, r->runner.outputs,
						r->model.n_outputs);
	if (!err && r->trace)
		err = timeline_write_trace(&r->timeline, r->trace);
	return err ?: show(r);
}

static int run_main(int argc, char **argv)
{
	struct run r = { .repeat = 1 };
	int status;

	argp_parse(&argp, argc, argv, 0, NULL, &r);
	status = run(&r) ? cli_fail() : EXIT_SUCCESS;
	timeline_clear(&r.timeline);
	free(r.latency_ms);
	runner_release(&r.runner);
	sluice_session_destroy(r.runner.session);
	sluice_runtime_destroy(r.runner.runtime);
	model_close(&r.model);
	model_args_release(&r.args);
	return status;
}

COMMAND(run, "Run an ONNX model", run_main);
