// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Running a graph in a session: the walk with real memory, and the caller's tensors around it. */
#include "exec/session.h"
#include "graph/ports.h"

struct run {
	struct walk walk;
	struct sluice_session *session;
	const struct sluice_graph *graph;
	/* The spans of the inputs, and of the tensors that the walk holds. */
	uint64_t held_bytes;
	/* It has gone past its first segment; and it uses the smallest plans. */
	bool is_split, is_frugal;
};

#define RUN_OF(w) container_of(w, struct run, walk)

static const struct sluice_platform *platform_of(const struct run *run)
{
	return &run->session->runtime->target.platform;
}

static int run_get(struct walk *walk, const struct sluice_graph *graph, uint32_t first,
		   const struct sluice_view *frame, struct plan **plan)
{
	struct run *run = RUN_OF(walk);
	/* The first weights are loaded before the inputs are put on the device. */
	bool is_start = graph == run->graph && !first;

	run->is_split |= !is_start;
	return session_get_plan(run->session, graph, first, frame,
				(struct beside){ run->held_bytes, is_start ? 0 : run->held_bytes,
						 run->is_frugal },
				walk->options, plan);
}

static void run_put(struct walk *walk, struct plan *plan)
{
	session_put_plan(RUN_OF(walk)->session, plan);
}

static int run_plan(struct walk *walk, const struct plan *plan, const struct sluice_view *frame,
		    struct sluice_view *outputs)
{
	struct sluice_session *session = RUN_OF(walk)->session;
	const struct schedule *schedule = &plan->choice.run.schedule;
	struct homes homes = { NULL, frame, outputs, plan->resident };
	int err = session_alloc(session, schedule_bytes(schedule), &homes.arena);

	err = err ?: schedule_run(schedule, session, &homes, walk->options);
	session_free(session, homes.arena);
	return err;
}

static int run_alloc(struct walk *walk, struct sluice_view *view)
{
	struct run *run = RUN_OF(walk);
	uint64_t bytes = span_bytes(platform_of(run), sluice_view_bytes(view));
	int err = session_alloc(run->session, bytes, &view->data);

	run->held_bytes += err ? 0 : bytes;
	return err;
}

static void run_free(struct walk *walk, const struct sluice_view *view)
{
	struct run *run = RUN_OF(walk);
	struct sluice_span span;

	if (view->data && !sluice_span_find(run->session->runtime->allocator, view->data, &span))
		run->held_bytes -= span.size;
	session_free(run->session, view->data);
}

static const struct walk_ops run_ops = { run_get, run_put, run_plan, run_alloc, run_free };

int inputs_check(const struct sluice_graph *graph, const struct sluice_view *inputs,
		 const struct sluice_platform *platform, uint64_t *bytes)
{
	int err = graph_check_runnable(graph) ?: graph_check_inputs(graph, inputs);

	*bytes = 0;
	for (size_t i = 0; i < graph->inputs.count && !err; i++) {
		*bytes += span_bytes(platform, sluice_view_bytes(&inputs[i]));
		if (inputs[i].data && !sluice_view_is_dense(&inputs[i]))
			return sluice_fail(-EINVAL, "input '%s' has gaps, or is not row-major",
					   graph->inputs.at[i].name);
	}
	return err;
}

static int check_update(const struct sluice_graph *graph, size_t i, const struct sluice_view *value)
{
	const struct graph_tensor *variable = graph->updated.at[i];

	return variable_check(&(struct variable){ variable->name, *variable->variable }, value);
}

/* The inputs and then the variables, followed by blank room for the results. */
static int make_frame(struct run *run, const struct sluice_view *inputs, struct sluice_view **frame)
{
	const struct sluice_graph *graph = run->graph;
	int err = 0;

	*frame = calloc(graph_given(graph) + graph->results.count + 1, sizeof(**frame));
	if (!*frame)
		return fail_nomem();
	for (size_t i = 0; i < graph->inputs.count; i++)
		(*frame)[i] = inputs[i];
	for (size_t i = 0; i < graph->variables.count && !err; i++) {
		const struct graph_tensor *variable = graph->variables.at[i];

		err = variable_get(run->session, variable->name, variable->variable,
				   &(*frame)[variable->slot]);
	}
	return err;
}

static int prepare(struct run *run, const struct sluice_view *frame, struct sluice_view *outputs)
{
	struct plan *plan;
	int err = run_get(&run->walk, run->graph, 0, frame, &plan);

	if (err)
		return err;
	for (size_t i = 0; outputs && i < run->graph->outputs.count; i++) {
		const struct value *value =
			plan->segment.is_last ? plan->segment.ir.outputs.at[i].value : NULL;

		outputs[i] = value ? sluice_view_of(NULL, value->view.dtype, &value->view.shape) :
				     (struct sluice_view){ NULL,
							   run->graph->outputs.at[i].dtype,
							   { SLUICE_UNKNOWN } };
	}
	run_put(&run->walk, plan);
	return 0;
}

static int stage_inputs(struct run *run, struct sluice_view *frame)
{
	int err = 0;

	for (size_t i = 0; i < run->graph->inputs.count && !err; i++) {
		const void *given = frame[i].data;
		uint64_t bytes = sluice_view_bytes(&frame[i]);

		if (copier_reaches(&run->session->copier, given))
			continue;
		err = session_alloc(run->session, span_bytes(platform_of(run), bytes),
				    &frame[i].data);
		err = err ?: copier_copy(&run->session->copier, frame[i].data, given, bytes);
	}
	return err;
}

/* Copies out the results that could not be made in place, and assigns the variables. */
static int deliver(struct run *run, const struct sluice_view *frame, struct sluice_view *results,
		   const struct sluice_view *outputs)
{
	const struct sluice_graph *graph = run->graph;
	const struct sluice_view *updates = results + graph->outputs.count;
	int err = 0;

	for (size_t i = 0; i < graph->updated.count && !err; i++)
		err = check_update(graph, i, &updates[i]);
	for (size_t i = 0; i < graph->outputs.count && !err; i++) {
		if (!outputs[i].data || outputs[i].data == results[i].data)
			continue;
		err = walk_check_room(graph, i, &outputs[i], &results[i]);
		if (!err)
			err = copier_copy(&run->session->copier, outputs[i].data, results[i].data,
					  sluice_view_bytes(&results[i]));
	}
	for (size_t i = 0; i < graph->updated.count && !err; i++)
		err = copier_copy(&run->session->copier, frame[graph->updated.at[i]->slot].data,
				  updates[i].data, sluice_view_bytes(&updates[i]));
	return err;
}

static int run_in_frame(struct run *run, const struct sluice_view *inputs,
			struct sluice_view *frame, struct sluice_view *outputs)
{
	const struct sluice_graph *graph = run->graph;
	struct sluice_view *results = frame + graph_given(graph);
	size_t n_outputs = graph->outputs.count;
	int err = prepare(run, frame, NULL) ?: stage_inputs(run, frame);

	for (size_t i = 0; i < n_outputs && !err; i++) {
		if (outputs[i].data && copier_reaches(&run->session->copier, outputs[i].data))
			results[i] = outputs[i];
	}
	err = err ?: walk_graph(&run->walk, graph, frame, results);
	err = err ?: deliver(run, frame, results, outputs);
	for (size_t i = 0; i < graph->results.count; i++) {
		void *made = results[i].data, *wanted = i < n_outputs ? outputs[i].data : NULL;

		if (made != wanted && (err || wanted || i >= n_outputs))
			session_free(run->session, made);
		if (!err && i < n_outputs)
			outputs[i] =
				sluice_view_of(wanted ?: made, results[i].dtype, &results[i].shape);
	}
	for (size_t i = 0; i < graph->inputs.count; i++) {
		if (frame[i].data != inputs[i].data)
			session_free(run->session, frame[i].data);
	}
	return err;
}

static int run_once(struct run *run, const struct sluice_view *inputs, struct sluice_view *outputs)
{
	pthread_rwlock_t *lock = run->graph->variables.count ? &run->session->values_lock : NULL;
	autofree struct sluice_view *frame = NULL;
	int err;

	if (!lock && run->session->runtime->target.is_host)
		return walk_graph(&run->walk, run->graph, inputs, outputs);
	if (lock)
		(run->graph->updated.count ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(lock);
	err = make_frame(run, inputs, &frame) ?: run_in_frame(run, inputs, frame, outputs);
	if (lock)
		pthread_rwlock_unlock(lock);
	return err;
}

static int prepare_once(struct run *run, const struct sluice_view *inputs,
			struct sluice_view *outputs)
{
	autofree struct sluice_view *frame = NULL;
	int err = run->graph->variables.count ? make_frame(run, inputs, &frame) : 0;

	return err ?: prepare(run, frame ?: inputs, outputs);
}

/* Plans made afresh allow for every variable, and their weights strand no parts of pages. */
static void drop_stale_plans(struct sluice_session *session)
{
	bool is_stale;

	pthread_mutex_lock(&session->lock);
	is_stale = session->is_stale;
	pthread_mutex_unlock(&session->lock);
	if (is_stale)
		session_drop_plans(session, NULL);
}

/*
 * A plan counts on the whole limit, so what finds no room beside other runs tries again alone. Nor
 * does it foresee what later segments and turns hold; evaluation's minimum is for the smallest plans.
 */
static int in_turn(typeof(run_once) *attempt, const struct run *run,
		   const struct sluice_view *inputs, struct sluice_view *outputs)
{
	pthread_rwlock_t *lock = &run->session->turn_lock;
	struct run shared = *run, alone = *run, frugal = *run;
	int err;

	pthread_rwlock_rdlock(lock);
	err = attempt(&shared, inputs, outputs);
	pthread_rwlock_unlock(lock);
	if (err != -ENOMEM)
		return err;
	pthread_rwlock_wrlock(lock);
	drop_stale_plans(run->session);
	err = attempt(&alone, inputs, outputs);
	if (err == -ENOMEM && alone.is_split) {
		session_drop_plans(run->session, NULL);
		frugal.is_frugal = true;
		err = attempt(&frugal, inputs, outputs);
	}
	pthread_rwlock_unlock(lock);
	return err;
}

int sluice_session_prepare(struct sluice_session *session, const struct sluice_graph *graph,
			   const struct sluice_view *inputs, struct sluice_view *outputs)
{
	struct run run = { { &run_ops }, session, graph };
	int err = inputs_check(graph, inputs, platform_of(&run), &run.held_bytes);

	err = err ?: in_turn(prepare_once, &run, inputs, outputs);
	return err ? fail_context(err, "%s", graph->name) : 0;
}

static int check_run(const struct sluice_graph *graph, const struct sluice_view *inputs,
		     const struct sluice_run_options *options)
{
	if (options && options->size < sizeof(*options))
		return sluice_fail(-EINVAL, "run options need their size");
	for (size_t i = 0; i < graph->inputs.count; i++) {
		if (!inputs[i].data && sluice_view_bytes(&inputs[i]))
			return sluice_fail(-EINVAL, "input '%s' has no data",
					   graph->inputs.at[i].name);
	}
	return 0;
}

int sluice_session_run(struct sluice_session *session, const struct sluice_graph *graph,
		       const struct sluice_view *inputs, struct sluice_view *outputs,
		       const struct sluice_run_options *options)
{
	struct run run = { { &run_ops, options }, session, graph };
	int err = inputs_check(graph, inputs, platform_of(&run), &run.held_bytes);

	err = err ?: check_run(graph, inputs, options);
	err = err ?: in_turn(run_once, &run, inputs, outputs);
	return err ? fail_context(err, "%s", graph->name) : 0;
}
