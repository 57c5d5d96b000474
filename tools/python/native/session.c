// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A graph with a runtime and a session of its own, and running it.
 *
 * Outputs come from malloc(), not from the device: they outlive the session, and those that the
 * program keeps do not use up its limit. A run gives up the GIL once, for all of its work.
 */
#include "native.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Cache lines; kernels need that for non-temporal stores. */
#define OUTPUT_ALIGN 64
/* From here on huge pages make an output's first touch cheaper. NumPy draws the same line. */
#define HUGE_OUTPUT_BYTES (4 << 20)
/* Looking for signals takes the GIL, which may cost a switch interval of 5 ms. */
#define SIGNAL_POLL_MS 100
#define STACK_SLOTS 8

struct model {
	struct sluice_runtime *runtime;
	struct sluice_session *session;
	struct sluice_graph *graph;
	const struct sluice_port *inputs;
	size_t n_inputs, n_outputs;
	PyObject *graph_owner;
	/* A tuple of the inputs' names. */
	PyObject *names;
	unsigned int forks;
};

struct call {
	const struct model *model;
	/* The inputs, and then the outputs. */
	struct sluice_view *views;
	/* For each view what keeps its data: an input's array, or an output's block to free(). */
	void **holders;
	PyThreadState *thread;
	int64_t next_poll_ms;
};

static const char model_tag[] = "sluice.session";

/* Between the first process and this one. A child has none of a runtime's threads. */
static unsigned int forks;

void sessions_note_fork(void)
{
	forks++;
}

static void free_model(struct model *model)
{
	if (model->forks != forks)
		return;
	sluice_session_destroy(model->session);
	sluice_runtime_destroy(model->runtime);
	Py_DECREF(model->graph_owner);
	Py_DECREF(model->names);
	free(model);
}

static void destroy_model(PyObject *capsule)
{
	free_model(PyCapsule_GetPointer(capsule, model_tag));
}

static const struct model *model_of(PyObject *capsule)
{
	const struct model *model = PyCapsule_GetPointer(capsule, model_tag);

	if (!model || model->forks == forks)
		return model;
	raise_error(sluice_fail(
		-EPERM, "this session belongs to the parent process; create one after the fork"));
	return NULL;
}

PyObject *native_create_session(PyObject *module, PyObject *args)
{
	struct model made = { .forks = forks }, *model;
	struct sluice_options options;
	PyObject *capsule;
	int err;

	if (!PyArg_ParseTuple(args, "OO!O&", &made.graph_owner, &PyTuple_Type, &made.names,
			      to_options, &options) ||
	    !to_graph(made.graph_owner, &made.graph))
		return NULL;
	made.inputs = sluice_graph_inputs(made.graph, &made.n_inputs);
	sluice_graph_outputs(made.graph, &made.n_outputs);
	model = malloc(sizeof(*model));
	if (!model)
		return PyErr_NoMemory();
	*model = made;
	Py_INCREF(model->graph_owner);
	Py_INCREF(model->names);
	err = sluice_graph_check(model->graph) ?: sluice_runtime_create(&options, &model->runtime);
	err = err ?: sluice_session_create(model->runtime, &model->session);
	capsule = err ? raise_error(err) : PyCapsule_New(model, model_tag, destroy_model);
	if (!capsule)
		free_model(model);
	return capsule;
}

PyObject *native_peak_bytes(PyObject *module, PyObject *capsule)
{
	const struct model *model = model_of(capsule);
	struct sluice_usage usage;
	int err;

	if (!model)
		return NULL;
	err = sluice_device_usage(sluice_runtime_device(model->runtime), &usage);
	return err ? raise_error(err) : PyLong_FromUnsignedLongLong(usage.peak_bytes);
}

/* True if a signal's handler raised an exception. Python runs those on the main thread only. */
static bool is_interrupted(void *user)
{
	struct call *call = user;
	struct timespec now;
	int64_t now_ms;
	bool raised;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
	if (!call->next_poll_ms)
		call->next_poll_ms = now_ms + SIGNAL_POLL_MS;
	if (now_ms < call->next_poll_ms)
		return false;
	call->next_poll_ms = now_ms + SIGNAL_POLL_MS;
	if (gettid() != getpid())
		return false;
	PyEval_RestoreThread(call->thread);
	raised = PyErr_CheckSignals();
	call->thread = PyEval_SaveThread();
	return raised;
}

static int allocate_output(struct sluice_view *view, void **block)
{
	uint64_t bytes = sluice_view_bytes(view);
	char *start = malloc(bytes + OUTPUT_ALIGN);

	if (!start)
		return sluice_fail(-ENOMEM, "no memory for an output of %s",
				   sluice_size_text(bytes).s);
	*block = start;
	view->data = start + -(uintptr_t)start % OUTPUT_ALIGN;
	if (bytes >= HUGE_OUTPUT_BYTES) {
		size_t lead = -(uintptr_t)start % getpagesize();

		madvise(start + lead, bytes - lead, MADV_HUGEPAGE);
	}
	return 0;
}

/* Copies out the outputs whose size only the run could tell. */
static int leave_device(const struct model *model, struct sluice_view *outputs, void **blocks)
{
	int err = 0;

	for (size_t i = 0; i < model->n_outputs; i++) {
		void *on_device = outputs[i].data;

		if (blocks[i])
			continue;
		err = err ?: allocate_output(&outputs[i], &blocks[i]);
		if (!err && on_device)
			memcpy(outputs[i].data, on_device, sluice_view_bytes(&outputs[i]));
		sluice_free(sluice_runtime_allocator(model->runtime), on_device, NULL);
	}
	return err;
}

static int compute(struct call *call)
{
	const struct sluice_run_options options = { sizeof(options), is_interrupted, NULL, call };
	const struct model *model = call->model;
	struct sluice_view *outputs = call->views + model->n_inputs;
	void **blocks = call->holders + model->n_inputs;
	int err = sluice_session_prepare(model->session, model->graph, call->views, outputs);

	for (size_t i = 0; i < model->n_outputs && !err; i++) {
		if (outputs[i].shape.rank != SLUICE_UNKNOWN)
			err = allocate_output(&outputs[i], &blocks[i]);
	}
	if (err)
		return err;
	err = sluice_session_run(model->session, model->graph, call->views, outputs, &options);
	return err ?: leave_device(model, outputs, blocks);
}

static bool read_feeds(struct call *call, PyObject *feeds)
{
	const struct model *model = call->model;

	for (size_t i = 0; i < model->n_inputs; i++) {
		PyObject *name = PyTuple_GetItem(model->names, i);
		owned PyObject *value = name ? PyObject_GetItem(feeds, name) : NULL;

		call->holders[i] = value ? array_from(value, &model->inputs[i], &call->views[i]) :
					   NULL;
		if (!call->holders[i])
			return false;
	}
	return true;
}

static void free_block(PyObject *capsule)
{
	free(PyCapsule_GetPointer(capsule, NULL));
}

static PyObject *list_outputs(struct call *call)
{
	size_t first = call->model->n_inputs;
	owned PyObject *list = PyList_New(call->model->n_outputs);

	for (size_t i = 0; list && i < call->model->n_outputs; i++) {
		owned PyObject *block = PyCapsule_New(call->holders[first + i], NULL, free_block);
		PyObject *array;

		if (!block)
			return NULL;
		call->holders[first + i] = NULL;
		array = array_over(&call->views[first + i], block);
		if (!array || PyList_SetItem(list, i, array))
			return NULL;
	}
	return Py_XNewRef(list);
}

static PyObject *run(struct call *call, PyObject *feeds)
{
	const struct model *model = call->model;
	PyObject *result = NULL;
	int err;

	if (read_feeds(call, feeds)) {
		call->thread = PyEval_SaveThread();
		err = compute(call);
		PyEval_RestoreThread(call->thread);
		if (!PyErr_Occurred())
			result = err ? raise_error(err) : list_outputs(call);
	}
	for (size_t i = 0; i < model->n_inputs; i++)
		Py_XDECREF((PyObject *)call->holders[i]);
	for (size_t i = 0; i < model->n_outputs; i++)
		free(call->holders[model->n_inputs + i]);
	return result;
}

PyObject *native_run(PyObject *module, PyObject *const *args, Py_ssize_t n_args)
{
	struct sluice_view views[STACK_SLOTS];
	void *holders[STACK_SLOTS] = {};
	struct call call = { NULL, views, holders };
	PyObject *result;
	size_t slots;

	if (n_args != 2)
		return PyErr_Format(PyExc_TypeError, "run() takes a session and its feeds");
	call.model = model_of(args[0]);
	if (!call.model)
		return NULL;
	slots = call.model->n_inputs + call.model->n_outputs;
	if (slots <= STACK_SLOTS)
		return run(&call, args[1]);
	call.views = calloc(slots, sizeof(*call.views));
	call.holders = calloc(slots, sizeof(*call.holders));
	result = call.views && call.holders ? run(&call, args[1]) : PyErr_NoMemory();
	free(call.views);
	free(call.holders);
	return result;
}
