// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The options that run, eval and check have in common. */
#include <strings.h>

#include "model.h"

enum {
	OPTION_DEVICE = 512,
	OPTION_THREADS,
	OPTION_LIMIT,
	OPTION_SLICE,
	OPTION_INPUT,
	OPTION_SHAPE,
	OPTION_DIM,
	OPTION_JSON,
};

static const struct argp_option runtime_options[] = {
	{ "device", OPTION_DEVICE, "DEVICE", 0,
	  "host (the default), or a path such as /dev/sluice0" },
	{ "threads", OPTION_THREADS, "N", 0, "Threads that compute; by default one for each core" },
	{ "memory-limit", OPTION_LIMIT, "SIZE", 0, "The most device memory to use, such as 64M" },
	{ "slice", OPTION_SLICE, "SIZE|none", 0,
	  "Pass tensors on in parts of this size, or whole; by default the planner chooses" },
	{},
};

static error_t parse_runtime_option(int key, char *arg, struct argp_state *state)
{
	struct sluice_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		options->size = sizeof(*options);
		return 0;
	case OPTION_DEVICE:
		options->device = arg;
		return 0;
	case OPTION_THREADS:
		options->threads = cli_integer(state, "--threads", arg, 1, SLUICE_MAX_CORES);
		return 0;
	case OPTION_LIMIT:
		options->memory_limit = cli_size(state, "--memory-limit", arg);
		return 0;
	case OPTION_SLICE:
		options->slice_bytes = strcasecmp(arg, "none") ? cli_size(state, "--slice", arg) :
								 SLUICE_NO_SLICING;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp runtime_argp = {
	runtime_options,
	parse_runtime_option,
	.children = plugin_option,
};

static const struct argp_option model_options[] = {
	{ "input", OPTION_INPUT, "[NAME=]FILE", 0,
	  "A .npy or .pb file; without names, files bind in the graph's order" },
	{ "shape", OPTION_SHAPE, "[NAME=]SHAPE", 0, "An input's shape, such as 1x3x224x224" },
	{ "dim", OPTION_DIM, "NAME=N", 0, "The size of a symbolic dimension, in every input" },
	{ "json", OPTION_JSON, NULL, 0, "Print one JSON object" },
	{},
};

static struct sluice_dim parse_dim(const struct argp_state *state, char *arg)
{
	char *equals = strrchr(arg, '=');

	if (!equals || equals == arg) {
		argp_error(state, "--dim: write '%s' as in batch=8", cli_printable(arg));
		return (struct sluice_dim){};
	}
	*equals = '\0';
	return (struct sluice_dim){ arg, cli_integer(state, "--dim", equals + 1, 0,
						     SLUICE_MAX_ELEMENTS) };
}

static error_t parse_model_option(int key, char *arg, struct argp_state *state)
{
	struct model_args *args = state->input;
	struct sluice_shape shape;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->options;
		args->files = calloc(state->argc, sizeof(*args->files));
		args->shapes = calloc(state->argc, sizeof(*args->shapes));
		args->dims = calloc(state->argc, sizeof(*args->dims));
		if (!args->files || !args->shapes || !args->dims)
			argp_failure(state, EXIT_FAILURE, ENOMEM, "reading the options");
		return 0;
	case OPTION_INPUT:
		args->files[args->n_files++] = arg;
		return 0;
	case OPTION_SHAPE:
		if (sluice_parse_shape(strrchr(arg, '=') ? strrchr(arg, '=') + 1 : arg, &shape))
			argp_error(state, "--shape: %s", cli_printable(sluice_error()));
		args->shapes[args->n_shapes++] = arg;
		return 0;
	case OPTION_DIM:
		args->dims[args->n_dims++] = parse_dim(state, arg);
		return 0;
	case OPTION_JSON:
		args->json = true;
		return 0;
	case ARGP_KEY_ARG:
		if (args->path)
			argp_error(state, "give one model, and each input after --input");
		args->path = arg;
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "give an ONNX model");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp model_argp = {
	model_options,
	parse_model_option,
	.children = (const struct argp_child[]){ { &runtime_argp }, {} },
};

void model_args_release(struct model_args *args)
{
	free(args->files);
	free(args->shapes);
	free(args->dims);
}
