// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Evaluation. */
#include "native.h"

static const char report_tag[] = "sluice.report";

static void destroy_report(PyObject *capsule)
{
	sluice_report_destroy(PyCapsule_GetPointer(capsule, report_tag));
}

/* @shapes has a tuple or None for each input. */
static bool read_shapes(PyObject *shapes, struct sluice_view *inputs, size_t count)
{
	for (size_t i = 0; i < count && !PyErr_Occurred(); i++) {
		PyObject *shape = PyList_GetItem(shapes, i);
		struct sluice_shape *to = &inputs[i].shape;

		to->rank = shape && shape != Py_None ? PyTuple_Size(shape) : SLUICE_UNKNOWN;
		for (int a = 0; a < to->rank && a < SLUICE_MAX_RANK && !PyErr_Occurred(); a++)
			to->dim[a] = PyLong_AsLongLong(PyTuple_GetItem(shape, a));
	}
	return !PyErr_Occurred();
}

/* The names point into @pairs. */
static bool read_dims(PyObject *pairs, struct sluice_dim *dims)
{
	for (Py_ssize_t i = 0; i < PyList_Size(pairs); i++) {
		if (!PyArg_ParseTuple(PyList_GetItem(pairs, i), "sl;dims maps names to integers",
				      &dims[i].name, &dims[i].size))
			return false;
	}
	return true;
}

static PyObject *output_shapes(const struct sluice_report *report)
{
	owned PyObject *list = PyList_New(report->n_outputs);

	for (size_t i = 0; list && i < report->n_outputs; i++) {
		PyObject *shape = shape_tuple(&report->outputs[i].shape);

		if (!shape || PyList_SetItem(list, i, shape))
			return NULL;
	}
	return Py_XNewRef(list);
}

#define BYTES(field) #field, (unsigned long long)report->field

/* The arguments of sluice.Report, which takes over @report. */
static PyObject *report_fields(struct sluice_report *report)
{
	static const char *const certainties[] = {
		[SLUICE_EXACT] = "exact",
		[SLUICE_UPPER_BOUND] = "upper_bound",
		[SLUICE_NO_BOUND] = "no_bound",
	};
	owned PyObject *capsule = PyCapsule_New(report, report_tag, destroy_report);

	if (!capsule) {
		sluice_report_destroy(report);
		return NULL;
	}
	return Py_BuildValue("{sK sK sK sK sK sK sK sK sK sN ss sN sN sO}", BYTES(device_bytes),
			     BYTES(weight_bytes), BYTES(activation_bytes), BYTES(workspace_bytes),
			     BYTES(io_bytes), BYTES(minimum_bytes), BYTES(limit_bytes),
			     BYTES(available_bytes), BYTES(streamed_bytes), "fits",
			     PyBool_FromLong(report->fits), "certainty",
			     certainties[report->certainty], "uncertain_at",
			     text_of(report->uncertain_at), "output_shapes", output_shapes(report),
			     "_handle", capsule);
}

static void free_memory(void *pointer)
{
	free(*(void **)pointer);
}

#define autofree __attribute__((cleanup(free_memory)))

PyObject *native_evaluate(PyObject *module, PyObject *args)
{
	autofree struct sluice_view *inputs = NULL;
	autofree struct sluice_dim *dims = NULL;
	struct sluice_platform platform;
	struct sluice_options options;
	struct sluice_report *report;
	struct sluice_graph *graph;
	owned PyObject *profile = NULL;
	PyObject *shapes, *pairs;
	size_t count;
	int err;

	if (!PyArg_ParseTuple(args, "O&O!O!O&O&", to_graph, &graph, &PyList_Type, &shapes,
			      &PyList_Type, &pairs, to_options, &options, PyUnicode_FSConverter,
			      &profile))
		return NULL;
	sluice_graph_inputs(graph, &count);
	inputs = calloc(count + 1, sizeof(*inputs));
	dims = calloc(PyList_Size(pairs) + 1, sizeof(*dims));
	if (!inputs || !dims)
		return PyErr_NoMemory();
	if (!read_shapes(shapes, inputs, count) || !read_dims(pairs, dims))
		return NULL;
	err = sluice_graph_bind(graph, dims, PyList_Size(pairs), inputs);
	if (err == -ENODATA)
		err = sluice_fail(-EINVAL, "%s; pass shapes= or dims=", sluice_error());
	err = err ?: sluice_platform_load(PyBytes_AsString(profile), &platform);
	options.platform = &platform;
	err = err ?: without_gil(sluice_evaluate(graph, inputs, &options, &report));
	return err ? raise_error(err) : report_fields(report);
}

PyObject *native_report_text(PyObject *module, PyObject *args)
{
	const struct sluice_report *report;
	autofree char *text = NULL;
	PyObject *capsule;
	int is_html, err;
	size_t size;
	FILE *file;

	if (!PyArg_ParseTuple(args, "Op", &capsule, &is_html))
		return NULL;
	report = PyCapsule_GetPointer(capsule, report_tag);
	if (!report)
		return NULL;
	file = open_memstream(&text, &size);
	if (!file)
		return PyErr_NoMemory();
	err = (is_html ? sluice_report_html : sluice_report_table)(report, file);
	if (fclose(file))
		return PyErr_NoMemory();
	return err ? raise_error(err) : text_of(text);
}
