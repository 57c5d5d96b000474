// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* sluice eval: the memory that a model needs, without running it. */
#include "model.h"
#include "output.h"

struct eval {
	struct model_args args;
	const char *platform, *html;
};

enum {
	OPTION_PLATFORM = 256,
	OPTION_HTML,
};

static const struct argp_option options[] = {
	{ "platform", OPTION_PLATFORM, "NAME|FILE", 0,
	  "Plan for another chip: ascend310p, ascend910b, ascend950 or an INI file" },
	{ "html", OPTION_HTML, "FILE", 0, "Write a page with the memory map" },
	{},
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct eval *e = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &e->args;
		return 0;
	case OPTION_PLATFORM:
		e->platform = arg;
		return 0;
	case OPTION_HTML:
		e->html = arg;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	options,
	parse_option,
	"MODEL.onnx",
	"Say how much device memory a model needs, and what takes it, without running it."
	"\vThe exit status is 1 if it does not fit.",
	(const struct argp_child[]){ { &model_argp }, {} },
};

static void print_json(const struct model *model, const struct sluice_report *r)
{
	static const char *const certainties[] = {
		[SLUICE_EXACT] = "exact",
		[SLUICE_UPPER_BOUND] = "upper_bound",
		[SLUICE_NO_BOUND] = "no_bound",
	};
	const struct {
		const char *key;
		json_t *value;
	} members[] = {
		{ "device_bytes", json_integer(r->device_bytes) },
		{ "weight_bytes", json_integer(r->weight_bytes) },
		{ "activation_bytes", json_integer(r->activation_bytes) },
		{ "workspace_bytes", json_integer(r->workspace_bytes) },
		{ "io_bytes", json_integer(r->io_bytes) },
		{ "streamed_bytes", json_integer(r->streamed_bytes) },
		{ "minimum_bytes", json_integer(r->minimum_bytes) },
		{ "limit_bytes", json_integer(min(r->limit_bytes, INT64_MAX)) },
		{ "available_bytes", json_integer(min(r->available_bytes, INT64_MAX)) },
		{ "shortfall_bytes", json_integer(r->shortfall_bytes) },
		{ "fits", json_boolean(r->fits) },
		{ "certainty", json_string(certainties[r->certainty]) },
		{ "uncertain_at",
		  r->certainty && r->uncertain_at ? json_text(r->uncertain_at) : json_null() },
		{ "platform", json_text(r->platform.name) },
		{ "planning_only", json_boolean(r->platform.planning_only) },
		{ "steps", json_integer(r->n_steps) },
		{ "peak_node",
		  r->n_steps ? json_text(r->steps[r->peak_step].name ?: "") : json_null() },
		{ "inputs", tensors_json(model->in_ports, model->inputs, model->n_inputs) },
		{ "outputs", tensors_json(model->out_ports, r->outputs, r->n_outputs) },
	};
	json_t *object = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		json_object_set_new(object, members[i].key, members[i].value);
	cli_print_json(object);
}

/* It can fail only to write. */
static void write_page(FILE *file, const void *report)
{
	sluice_report_html(report, file);
}

static int show(const struct eval *e, const struct model *model, const struct sluice_report *report)
{
	int err = e->html ? output_write(e->html, write_page, report) : 0;

	if (err)
		return err;
	if (e->args.json) {
		print_json(model, report);
	} else {
		print_tensors("input", model->in_ports, model->inputs, model->n_inputs);
		print_tensors("output", model->out_ports, report->outputs, report->n_outputs);
		err = sluice_report_table(report, stdout);
	}
	return err || report->fits ? err : fail_to_fit(report);
}

static int eval_main(int argc, char **argv)
{
	struct sluice_report *report = NULL;
	struct sluice_platform platform;
	struct model model = {};
	struct eval e = {};
	int err = 0;

	argp_parse(&argp, argc, argv, 0, NULL, &e);
	if (e.platform && strcmp(e.platform, "host")) {
		err = sluice_platform_load(e.platform, &platform);
		e.args.options.platform = &platform;
	}
	err = err ?: model_open(&model, &e.args);
	err = err ?: sluice_evaluate(model.graph, model.inputs, &e.args.options, &report);
	err = err ?: show(&e, &model, report);
	sluice_report_destroy(report);
	model_close(&model);
	model_args_release(&e.args);
	return err ? cli_fail() : EXIT_SUCCESS;
}

COMMAND(eval, "Say how much memory a model needs, without running it", eval_main);
