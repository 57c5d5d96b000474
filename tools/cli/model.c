// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Loads a model, binds files and shapes to its inputs, and describes its tensors. */
#include <unistd.h>

#include <sluice/onnx.h>

#include "model.h"
#include "tensor_file.h"

int model_load(struct model *model, const char *path)
{
	int err;

	*model = (struct model){};
	err = sluice_graph_load(path, &model->graph);
	if (err)
		return err;
	model->in_ports = sluice_graph_inputs(model->graph, &model->n_inputs);
	model->out_ports = sluice_graph_outputs(model->graph, &model->n_outputs);
	model->inputs = calloc(model->n_inputs + 1, sizeof(*model->inputs));
	if (!model->inputs)
		return fail_nomem();
	model_clear_inputs(model);
	return 0;
}

void model_clear_inputs(struct model *model)
{
	for (size_t i = 0; model->inputs && i < model->n_inputs; i++) {
		free(model->inputs[i].data);
		model->inputs[i] = (struct sluice_view){ .shape.rank = SLUICE_UNKNOWN };
	}
}

void model_close(struct model *model)
{
	model_clear_inputs(model);
	free(model->inputs);
	sluice_graph_destroy(model->graph);
}

/* Adds the model's inputs to the message. */
static int list_inputs(const struct model *model, int err)
{
	sluice_set_error("%s; the model takes%s", sluice_error(),
			 model->n_inputs ? "" : " no input");
	for (size_t i = 0; i < min(model->n_inputs, 64); i++)
		sluice_set_error("%s%s '%s' (%s)", sluice_error(), i ? "," : "",
				 model->in_ports[i].name, sluice_port_text(&model->in_ports[i]).s);
	return err;
}

/* The input that @arg begins with as "NAME=", or -1. Names and paths may both hold a '='. */
static ssize_t named_input(const struct model *model, const char *arg, const char **value)
{
	ssize_t found = -1;

	*value = arg;
	for (size_t i = 0; i < model->n_inputs; i++) {
		size_t length = strlen(model->in_ports[i].name);

		if (!strncmp(arg, model->in_ports[i].name, length) && arg[length] == '=' &&
		    arg + length >= *value) {
			*value = arg + length + 1;
			found = i;
		}
	}
	return found;
}

static ssize_t first_unbound(const struct model *model)
{
	for (size_t i = 0; i < model->n_inputs; i++) {
		if (model->inputs[i].shape.rank == SLUICE_UNKNOWN)
			return i;
	}
	return -1;
}

static int bind_file(struct sluice_view *input, const char *name, const char *path)
{
	if (input->data)
		return sluice_fail(-EINVAL, "input '%s' is given twice", name);
	return tensor_file_read(path, input);
}

static int bind_shape(struct sluice_view *input, const char *name, const char *text)
{
	struct sluice_shape shape;
	int err = sluice_parse_shape(text, &shape);

	if (err)
		return err;
	if (input->shape.rank != SLUICE_UNKNOWN && !sluice_shape_equal(&shape, &input->shape))
		return sluice_fail(-EINVAL, "input '%s' is given as both %s and %s", name,
				   sluice_shape_text(&input->shape).s, sluice_shape_text(&shape).s);
	*input = sluice_view_of(input->data, input->dtype, &shape);
	return 0;
}

/* Binds those of @args that have names, and then the others, in order, to the inputs left. */
static int bind_each(struct model *model, const char *const *args, size_t count,
		     int (*bind)(struct sluice_view *input, const char *name, const char *value))
{
	for (size_t turn = 0; turn < 2 * count; turn++) {
		const char *arg = args[turn < count ? turn : turn - count], *value;
		ssize_t i = named_input(model, arg, &value);
		int err;

		if ((i >= 0) != (turn < count))
			continue;
		if (i < 0 && strchr(arg, '=') && access(arg, F_OK))
			return list_inputs(model, sluice_fail(-EINVAL, "no input is named '%.*s'",
							      (int)strcspn(arg, "="), arg));
		i = i < 0 ? first_unbound(model) : i;
		if (i < 0)
			return list_inputs(model,
					   sluice_fail(-EINVAL, "no input is left for '%s'", arg));
		err = bind(&model->inputs[i], model->in_ports[i].name, value);
		if (err)
			return err;
	}
	return 0;
}

int model_open(struct model *model, const struct model_args *args)
{
	int err = model_load(model, args->path);

	err = err ?: bind_each(model, args->files, args->n_files, bind_file);
	err = err ?: bind_each(model, args->shapes, args->n_shapes, bind_shape);
	if (err)
		return err;
	err = sluice_graph_bind(model->graph, args->dims, args->n_dims, model->inputs);
	if (err == -ENODATA) {
		sluice_set_error("%s; use --dim NAME=N, --shape or --input", sluice_error());
		list_inputs(model, err);
	}
	return err ? fail_context(err, "%s", args->path) : 0;
}

json_t *tensors_json(const struct sluice_port *ports, const struct sluice_view *views, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		json_t *shape = views[i].shape.rank < 0 ? json_null() : json_array();

		for (int axis = 0; axis < views[i].shape.rank; axis++)
			json_array_append_new(shape, json_integer(views[i].shape.dim[axis]));
		json_array_append_new(
			list, json_pack("{so ss so}", "name", json_text(ports[i].name), "dtype",
					sluice_dtype_name(views[i].dtype), "shape", shape));
	}
	return list;
}

void print_tensors(const char *label, const struct sluice_port *ports,
		   const struct sluice_view *views, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct sluice_port port = { .dtype = views[i].dtype, .shape = views[i].shape };

		cli_row(label, "%s: %s", cli_printable(ports[i].name), sluice_port_text(&port).s);
	}
}

int fail_to_fit(const struct sluice_report *report)
{
	return sluice_fail(-ENOMEM, "%s: does not fit in %s; the lowest limit that runs is %s",
			   report->name, sluice_size_text(report->limit_bytes).s,
			   sluice_size_text(report->minimum_bytes).s);
}
