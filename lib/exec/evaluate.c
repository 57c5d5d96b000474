// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Evaluation: the walk with sizes in place of memory. */
#include "base/tree.h"
#include "exec/session.h"

/* The report's own memory. */
struct held_report {
	struct sluice_report report;
	struct arena arena;
};

struct evaluation {
	struct walk walk;
	const struct sluice_graph *graph;
	struct target target;
	/* Locked throughout; or NULL. */
	struct sluice_session *session;
	struct sluice_report *report;
	struct arena *arena;

	struct plan_cache plans;
	/* A tree of the recipes of the weights so far. */
	void *recipes;
	ARRAY(struct sluice_report_step) steps;
	ARRAY(struct sluice_report_buffer) buffers;

	/* The spans of variables, or their reserve; and the padded sizes of what the session gains. */
	uint64_t fixed_bytes, new_bytes;
	/* Tensors outside the arenas: those now, and all the room that they have needed. */
	uint64_t held_bytes, room_bytes;
	ARRAY(uint64_t) holes;
	/* The most holes at once that span pages. */
	uint64_t most_wide_holes;
	struct arena scratch;
	/* The most that a load, and a plan at its smallest, take beside weights and tensors. */
	uint64_t load_bytes, least_arena_bytes;
	uint64_t least_weight_bytes;
	/* The latest plan's. */
	uint64_t minimum_bytes;
	/* Where the walk last stopped to look at data. */
	const struct graph_node *doubt;
};

#define EVALUATION_OF(w) container_of(w, struct evaluation, walk)

static bool is_held(void *user, XXH128_hash_t recipe)
{
	struct evaluation *e = user;

	return e->session && session_holds(e->session, recipe);
}

static int count_weights(struct evaluation *e, const struct plan *plan)
{
	for (uint32_t w = 0; w < plan->weights.count; w++) {
		const struct value *value = plan->weights.at[w].value;
		uint64_t bytes = span_bytes(&e->target.platform, value->bytes);
		const XXH128_hash_t **found;

		if (!plan->choice.is_resident[w])
			continue;
		found = tsearch(&value->recipe, &e->recipes, compare_recipes);
		if (!found)
			return fail_nomem();
		if (*found != &value->recipe)
			continue;
		e->report->weight_bytes += bytes;
		if (is_held(e, value->recipe))
			e->report->shared_bytes += bytes;
		else
			e->new_bytes += padded_bytes(&e->target.platform, value->bytes);
	}
	return 0;
}

static int list_steps(struct evaluation *e, const struct program *run)
{
	autofree struct sluice_report_step *of_task =
		calloc(run->tasks.count + 1, sizeof(*of_task));
	const struct schedule *schedule = &run->schedule;
	int err = 0;

	if (!of_task)
		return fail_nomem();
	for (size_t s = 0; s < schedule->steps.count; s++)
		of_task[schedule->steps.at[s].task->number].parts++;
	for (size_t s = 0; s < schedule->steps.count && !err; s++) {
		const struct task *task = schedule->steps.at[s].task;
		struct sluice_report_step *step = &of_task[task->number];

		step->name = step->name ?: arena_strdup(e->arena, task->root->name);
		step->ops = step->ops ?: arena_strdup(e->arena, task->ops);
		err = step->name && step->ops ? arena_append(e->arena, &e->steps, *step) : -ENOMEM;
		step->part++;
	}
	return err;
}

/* Adds the buffers, and their bytes to the steps from @first, which are the schedule's. */
static int list_buffers(struct evaluation *e, const struct schedule *schedule, size_t first)
{
	struct sluice_report_step *steps = e->steps.at;

	for (size_t i = 0; i < schedule->buffers.count; i++) {
		const struct arena_buffer *b = &schedule->buffers.at[i];
		struct sluice_report_buffer buffer = {
			arena_strdup(e->arena, b->value->name),
			b->offset,
			b->bytes,
			first + b->first,
			first + b->end,
			b->is_window,
			b->value->origin == FROM_CONSTANTS,
		};

		if (!buffer.name || arena_append(e->arena, &e->buffers, buffer))
			return -ENOMEM;
		steps[buffer.first].live_bytes += b->bytes;
		if (buffer.end < e->steps.count)
			steps[buffer.end].live_bytes -= b->bytes;
	}
	for (size_t s = first + 1; s < e->steps.count; s++)
		steps[s].live_bytes += steps[s - 1].live_bytes;
	return 0;
}

static int count_plan(struct evaluation *e, const struct plan *plan, uint64_t beside)
{
	const struct schedule *run = &plan->choice.run.schedule;
	struct sluice_report *report = e->report;
	size_t first = e->steps.count;
	int err;

	report->activation_bytes = max(report->activation_bytes, run->activation_bytes);
	report->workspace_bytes = max(report->workspace_bytes, run->scratch_bytes);
	report->streamed_bytes += plan->choice.streamed_bytes;
	e->load_bytes = max(e->load_bytes, schedule_bytes(&plan->choice.load.schedule));
	e->least_weight_bytes = max(e->least_weight_bytes, plan->minimum_resident_bytes);
	e->least_arena_bytes = max(e->least_arena_bytes,
				   plan->minimum_bytes - plan->minimum_resident_bytes - beside);
	err = count_weights(e, plan) ?: list_steps(e, &plan->choice.run);
	return err ?: list_buffers(e, run, first);
}

static int dry_get(struct walk *walk, const struct sluice_graph *graph, uint32_t first,
		   const struct sluice_view *frame, struct plan **plan)
{
	struct evaluation *e = EVALUATION_OF(walk);
	bool is_start = graph == e->graph && !first;
	uint64_t beside = e->fixed_bytes + e->held_bytes;
	const struct plan_request request = {
		.graph = graph,
		.first = first,
		.frame = frame,
		.target = &e->target,
		.beside_run = beside,
		.beside_load = is_start ? e->fixed_bytes : beside,
		.wants_minimum = true,
		.is_held = is_held,
		.user = e,
	};
	int err;

	*plan = plan_cache_find(&e->plans, graph, first, frame);
	if (*plan)
		return 0;
	err = plan_create(&request, plan);
	/* Shapes that are only bounds, or a branch that is never taken, need not suit what follows. */
	if (err)
		return err == -EINVAL && e->doubt ? WALK_NO_BOUND : err;
	err = plan_cache_add(&e->plans, *plan);
	if (err) {
		plan_destroy(*plan);
		return err;
	}
	e->minimum_bytes = (*plan)->minimum_bytes;
	return count_plan(e, *plan, beside);
}

static void dry_put(struct walk *walk, struct plan *plan)
{
}

static int dry_run(struct walk *walk, const struct plan *plan, const struct sluice_view *frame,
		   struct sluice_view *outputs)
{
	for (size_t i = 0; i < plan->segment.ir.outputs.count; i++) {
		const struct ir_output *output = &plan->segment.ir.outputs.at[i];

		outputs[i].data = (void *)output->known;
		view_loosen(&outputs[i], output->is_loose);
	}
	return 0;
}

static bool is_wide(const struct evaluation *e, uint64_t bytes)
{
	return bytes >= e->target.page_bytes / 2;
}

/* Room is reused, but never split or merged. */
static int dry_alloc(struct walk *walk, struct sluice_view *view)
{
	struct evaluation *e = EVALUATION_OF(walk);
	uint64_t bytes = span_bytes(&e->target.platform, sluice_view_bytes(view)), *best = NULL;
	uint64_t wide_holes = 0;

	for (size_t i = 0; bytes && i < e->holes.count; i++) {
		wide_holes += is_wide(e, e->holes.at[i]);
		if (e->holes.at[i] >= bytes && (!best || e->holes.at[i] < *best))
			best = &e->holes.at[i];
	}
	e->most_wide_holes = max(e->most_wide_holes, wide_holes);
	if (best)
		*best = e->holes.at[--e->holes.count];
	else
		e->room_bytes += bytes;
	e->held_bytes += bytes;
	return 0;
}

static void dry_free(struct walk *walk, const struct sluice_view *view)
{
	struct evaluation *e = EVALUATION_OF(walk);
	uint64_t bytes = span_bytes(&e->target.platform, sluice_view_bytes(view));

	e->held_bytes -= bytes;
	/* A hole that is not noted only loosens the bound. */
	if (bytes && e->holes.count < 1024)
		(void)arena_append(&e->scratch, &e->holes, bytes);
}

static void dry_doubt(struct walk *walk, const struct graph_node *node)
{
	struct evaluation *e = EVALUATION_OF(walk);

	e->doubt = node;
	e->report->uncertain_at = e->report->uncertain_at ?: node->name;
}

static const struct walk_ops dry_ops = {
	dry_get, dry_put, dry_run, dry_alloc, dry_free, dry_doubt
};

static int count_variables(struct evaluation *e, struct sluice_view *frame)
{
	uint64_t spans = e->session ? e->session->variable_bytes : 0;

	e->report->shared_bytes = spans;
	for (size_t i = 0; i < e->graph->variables.count; i++) {
		const struct graph_tensor *tensor = e->graph->variables.at[i];
		const struct variable *held = e->session ? variable_find(e->session, tensor->name) :
							   NULL;
		uint64_t bytes = held ? 0 : sluice_view_bytes(tensor->variable);

		if (held && variable_check(held, tensor->variable))
			return -EINVAL;
		frame[tensor->slot] = *tensor->variable;
		spans += span_bytes(&e->target.platform, bytes);
		e->new_bytes += padded_bytes(&e->target.platform, bytes);
	}
	e->report->weight_bytes = spans;
	e->fixed_bytes = max(spans, e->target.variable_reserve);
	return 0;
}

/* @input_bytes were there from the start, and @output_bytes are left at the end. */
static void add_up(struct evaluation *e, uint64_t input_bytes, uint64_t output_bytes)
{
	struct sluice_report *r = e->report;
	uint64_t page = e->target.page_bytes, arena = r->activation_bytes + r->workspace_bytes;
	uint64_t held = max(e->new_bytes + (e->session ? e->session->padded_bytes : 0),
			    e->target.variable_reserve);

	r->io_bytes = input_bytes + output_bytes;
	if (r->certainty == SLUICE_EXACT) {
		r->workspace_bytes += e->load_bytes - min(e->load_bytes, arena + r->io_bytes);
		r->minimum_bytes = e->minimum_bytes;
	} else {
		/* A small span in a hole sends the next large one elsewhere, and strands both ends. */
		e->room_bytes +=
			2 * page * (e->most_wide_holes + is_wide(e, max(arena, e->load_bytes)));
		/* Segments drop each other's weights at need, which may strand a page at each end. */
		r->workspace_bytes += e->load_bytes - min(e->load_bytes, arena);
		r->activation_bytes += e->room_bytes - min(e->room_bytes, output_bytes);
		r->minimum_bytes = e->fixed_bytes + e->least_weight_bytes + e->least_arena_bytes +
				   input_bytes + e->room_bytes + 2 * page;
	}
	r->device_bytes = roundup(
		r->weight_bytes + r->activation_bytes + r->workspace_bytes + r->io_bytes, page);
	r->minimum_bytes = roundup(r->minimum_bytes, page);
	if (r->certainty != SLUICE_EXACT && !e->target.variable_reserve)
		r->minimum_bytes = min(r->minimum_bytes, r->device_bytes);
	r->limit_bytes = e->target.limit_bytes;
	r->fits = r->minimum_bytes <= r->limit_bytes;
	r->available_bytes = r->limit_bytes - min(held, r->limit_bytes);
	r->shortfall_bytes = held - min(held, r->limit_bytes);
}

static int finish_report(struct evaluation *e, struct sluice_view *results)
{
	struct sluice_report *r = e->report;

	r->platform = e->target.platform;
	r->streams_by_sdma = !e->target.is_host;
	r->n_outputs = e->graph->outputs.count;
	for (size_t i = 0; i < r->n_outputs; i++) {
		results[i] = sluice_view_of(NULL, results[i].dtype, &results[i].shape);
		if (r->certainty == SLUICE_NO_BOUND)
			results[i] = (struct sluice_view){ NULL,
							   e->graph->outputs.at[i].dtype,
							   { SLUICE_UNKNOWN } };
	}
	r->steps = e->steps.at;
	r->n_steps = e->steps.count;
	r->buffers = e->buffers.at;
	r->n_buffers = e->buffers.count;
	for (size_t s = 0; s < r->n_steps; s++) {
		if (r->steps[s].live_bytes > r->steps[r->peak_step].live_bytes)
			r->peak_step = s;
	}
	r->name = arena_strdup(e->arena, e->graph->name);
	r->outputs = arena_copy(e->arena, results, r->n_outputs, sizeof(*results));
	if (r->uncertain_at && !(r->uncertain_at = arena_strdup(e->arena, r->uncertain_at)))
		return -ENOMEM;
	return r->name && r->outputs ? 0 : -ENOMEM;
}

static int evaluate(struct evaluation *e, const struct sluice_view *inputs)
{
	const struct sluice_graph *graph = e->graph;
	struct sluice_view *frame, *results;
	uint64_t input_bytes;
	int err = inputs_check(graph, inputs, &e->target.platform, &input_bytes);

	if (err)
		return err;
	frame = arena_new(&e->scratch, struct sluice_view, graph_given(graph));
	results = arena_new(&e->scratch, struct sluice_view, graph->results.count);
	if (!frame || !results)
		return -ENOMEM;
	for (size_t i = 0; i < graph->inputs.count; i++)
		frame[i] = sluice_view_of(inputs[i].data, inputs[i].dtype, &inputs[i].shape);
	e->held_bytes = input_bytes;
	err = count_variables(e, frame) ?: walk_graph(&e->walk, graph, frame, results);
	if (err && !(err == WALK_NO_BOUND && e->doubt))
		return err;
	if (e->doubt)
		e->report->certainty = err ? SLUICE_NO_BOUND : SLUICE_UPPER_BOUND;
	if (err)
		e->report->uncertain_at = e->doubt->name;
	add_up(e, input_bytes, err ? 0 : e->held_bytes - input_bytes);
	return finish_report(e, results);
}

static int make_report(struct evaluation *e, const struct sluice_view *inputs,
		       struct sluice_report **report)
{
	struct held_report *held = calloc(1, sizeof(*held));
	int err;

	if (!held)
		return fail_nomem();
	e->walk.ops = &dry_ops;
	e->report = &held->report;
	e->arena = &held->arena;
	err = evaluate(e, inputs);
	tree_clear(&e->recipes);
	for (struct plan *plan = plan_cache_take(&e->plans, NULL), *next; plan; plan = next) {
		next = plan->next;
		plan_destroy(plan);
	}
	arena_release(&e->scratch);
	if (err) {
		sluice_report_destroy(&held->report);
		return fail_context(err, "%s", e->graph->name);
	}
	*report = &held->report;
	return 0;
}

void sluice_report_destroy(struct sluice_report *report)
{
	if (!report)
		return;
	arena_release(&container_of(report, struct held_report, report)->arena);
	free(report);
}

int sluice_evaluate(const struct sluice_graph *graph, const struct sluice_view *inputs,
		    const struct sluice_options *options, struct sluice_report **report)
{
	struct evaluation e = { .graph = graph };

	return target_resolve(options, &e.target) ?: make_report(&e, inputs, report);
}

/* The runtime's target, but for what @given changes. */
static int vary_target(struct sluice_runtime *runtime, const struct sluice_options *given,
		       struct target *target)
{
	const struct target *own = &runtime->target;
	struct sluice_options options;
	int err = options_read(given, &options);

	*target = *own;
	if (err || !given)
		return err;
	if (!options.memory_limit && !options.platform && !options.device)
		options.memory_limit = own->limit_bytes;
	if (!options.threads && own->platform.policy == SLUICE_POLICY_HOST)
		options.threads = own->platform.cores;
	options.size = sizeof(options);
	options.device = options.device ?: sluice_device_name(runtime->device);
	options.platform = options.platform ?: &own->platform;
	options.variable_reserve = options.variable_reserve ?: own->variable_reserve;
	options.slice_bytes = options.slice_bytes ?: own->slice_bytes;
	return target_resolve(&options, target);
}

int sluice_session_evaluate(struct sluice_session *session, const struct sluice_graph *graph,
			    const struct sluice_view *inputs, const struct sluice_options *options,
			    struct sluice_report **report)
{
	struct evaluation e = { .graph = graph, .session = session };
	int err = vary_target(session->runtime, options, &e.target);

	if (err)
		return err;
	pthread_mutex_lock(&session->lock);
	err = make_report(&e, inputs, report);
	pthread_mutex_unlock(&session->lock);
	return err;
}
