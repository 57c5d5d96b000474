/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A model and its inputs, as the command line gives them. */
#ifndef CLI_MODEL_H
#define CLI_MODEL_H

#include <sluice/session.h>

#include "cli.h"

/* --device, --threads, --memory-limit, --slice and --plugin, into a struct sluice_options. */
extern const struct argp runtime_argp;

struct model {
	struct sluice_graph *graph;
	const struct sluice_port *in_ports, *out_ports;
	size_t n_inputs, n_outputs;
	/* Data is from malloc(), or NULL if no file gave any. */
	struct sluice_view *inputs;
};

/* Leaves each input without type or shape. Close the model even if this fails. */
int model_load(struct model *model, const char *path);
void model_clear_inputs(struct model *model);
void model_close(struct model *model);

struct model_args {
	const char *path;
	struct sluice_options options;
	bool json;
	/* Each has room for all the arguments. */
	const char **files, **shapes;
	struct sluice_dim *dims;
	size_t n_files, n_shapes, n_dims;
};

/* MODEL, --input, --shape, --dim, --json and runtime_argp, into a struct model_args. */
extern const struct argp model_argp;

/* Loads the model, reads the input files, and completes the inputs' types and shapes. */
int model_open(struct model *model, const struct model_args *args);
void model_args_release(struct model_args *args);

/* Names, types and shapes, as a JSON array and as rows of the table. */
json_t *tensors_json(const struct sluice_port *ports, const struct sluice_view *views,
		     size_t count);
void print_tensors(const char *label, const struct sluice_port *ports,
		   const struct sluice_view *views, size_t count);

/* Sets the message that says why the model does not fit. */
int fail_to_fit(const struct sluice_report *report);

#endif
