// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Running a schedule. */
#include "base/clock.h"
#include "exec/session.h"
#include "launch/context.h"

#define STACK_OPERANDS 128

struct runner {
	const struct schedule *schedule;
	struct sluice_session *session;
	const struct homes *homes;
	const struct sluice_run_options *options;
	void **bases;
	/* Only if the run is observed. */
	struct sluice_interval *cores;
	/* Copies finish in the order in which they start. */
	struct flight {
		struct transfer transfer;
		uint64_t begin_ns;
	} * flight;
	unsigned int started, finished;
};

static inline char *arena_at(const struct runner *r, uint64_t offset)
{
	return (char *)r->homes->arena + offset;
}

static inline char *home_address(const struct runner *r, const struct binding *binding)
{
	switch (binding->home) {
	case HOME_ARENA:
		return arena_at(r, r->schedule->buffers.at[binding->index].offset);
	case HOME_INPUT:
		return r->homes->frame[binding->index].data;
	case HOME_OUTPUT:
		return r->homes->outputs[binding->index].data;
	case HOME_WEIGHT:
		return r->homes->residents[binding->index]->address;
	default:
		return NULL;
	}
}

static int execute(const struct runner *r, const struct task *task, void *memory,
		   struct sluice_shape *result)
{
	const struct sluice_node *node = &task->root->n;
	autofree struct sluice_view *in = calloc(node->n_inputs + 1, sizeof(*in));
	autofree struct execution_output *out = calloc(node->n_outputs, sizeof(*out));
	int err;

	if (!in || !out)
		return fail_nomem();
	for (int i = 0; i < node->n_inputs; i++) {
		in[i] = node->in[i];
		in[i].data = r->bases[i];
	}
	for (int i = 0; i < node->n_outputs; i++)
		out[i] = (struct execution_output){ r->bases[node->n_inputs + i],
						    task->root->out[i]->bytes };
	err = context_execute(&(struct execution){ r->session->runtime, NULL, node, task->tiling,
						   in, out, true, memory });
	for (int i = 0; result && i < node->n_outputs && !err; i++)
		result[i] = out[i].tensor.view.shape;
	return err;
}

static int launch(const struct runner *r, const struct step *step, struct sluice_shape *result)
{
	const struct task *task = step->task;
	void *scratch = arena_at(r, r->schedule->activation_bytes);
	const struct launch_part part = {
		step->first,
		step->end,
		r->bases,
		scratch,
		result,
		r->cores,
		step->end - step->first < task->slices &&
			step->binding[task->n_operands - 1].home == HOME_ARENA,
	};

	return task->launch ? launch_run_part(task->launch, r->session->runtime->pool, &part) :
			      execute(r, task, scratch, result);
}

/* Nothing in the segment reads such outputs, so only the segment's own need their true shapes. */
static int launch_bounded(const struct runner *r, const struct step *step)
{
	const struct sluice_node *node = &step->task->root->n;
	const struct binding *binding = step->binding + node->n_inputs;
	autofree struct sluice_shape *result = calloc(node->n_outputs, sizeof(*result));
	int err;

	if (!result)
		return fail_nomem();
	for (int i = 0; i < node->n_outputs; i++)
		result[i] = node->out[i].shape;
	err = launch(r, step, result);
	for (int i = 0; i < node->n_outputs && !err; i++) {
		struct sluice_view *output;

		err = node_check_result(node, i, &result[i]);
		if (err || binding[i].home != HOME_OUTPUT)
			continue;
		output = &r->homes->outputs[binding[i].index];
		*output = sluice_view_of(output->data, output->dtype, &result[i]);
	}
	return err;
}

static struct flight *flight_at(const struct runner *r, unsigned int number)
{
	return &r->flight[number % MOST_COPIES_IN_FLIGHT];
}

static int start_copy(struct runner *r, const struct step *step)
{
	const struct constant *constant = value_constant(step->task->root->out[0]);
	int64_t size = sluice_dtype_size(step->task->root->n.out->dtype);
	uint64_t offset = step->first * size, bytes = (step->end - step->first) * size;
	void *to = (void *)((uintptr_t)r->bases[step->task->n_operands - 1] + offset);
	struct flight *flight = flight_at(r, r->started);
	struct copier *copier = &r->session->copier;
	int err;

	flight->begin_ns = r->cores ? monotonic_ns() : 0;
	if (constant)
		err = transfer_start_reading(copier, &flight->transfer, to, constant, offset,
					     bytes);
	else
		err = transfer_start(copier, &flight->transfer, to,
				     (void *)((uintptr_t)r->bases[0] + offset), bytes);
	r->started += !err;
	return err;
}

/* Waits for every copy in flight. */
static int drain(struct runner *r)
{
	int err = 0;

	for (unsigned int i = r->finished; i != r->started; i++)
		err = transfer_finish(&r->session->copier, &flight_at(r, i)->transfer) ?: err;
	return err;
}

static int run_step(struct runner *r, const struct step *step)
{
	const struct task *task = step->task;
	int err = step->slides ? drain(r) : 0;

	if (unlikely(err))
		return err;
	for (const struct slide *slide = step->slides; slide; slide = slide->next) {
		char *window = arena_at(r, r->schedule->buffers.at[slide->buffer].offset);

		if (slide->bytes)
			memmove(window, window + slide->from, slide->bytes);
	}
	/* A window's base may lie outside all memory, where pointer arithmetic may not go. */
	for (int i = 0; i < task->n_operands; i++)
		r->bases[i] = (void *)((uintptr_t)home_address(r, &step->binding[i]) +
				       step->binding[i].offset);
	if (step->phase == STEP_START)
		return start_copy(r, step);
	if (step->phase == STEP_FINISH)
		return transfer_finish(&r->session->copier, &flight_at(r, r->finished++)->transfer);
	return task->root->n.op->flags & SLUICE_OP_BOUNDED ? launch_bounded(r, step) :
							     launch(r, step, NULL);
}

static void count_work(const struct step *step, struct sluice_step_time *time)
{
	const struct task *task = step->task;
	double share = (double)(step->end - step->first) / (double)task->slices;

	time->flops = task->launch ? (uint64_t)((double)task->launch->flops * share) : 0;
	for (int i = 0; i < task->n_operands; i++) {
		const struct value *value = task->operand[i].value;

		/* Of a table, a launch reads only some rows. */
		if (value && !(value->origin == FROM_CONSTANTS && strstr(task->ops, "Gather")))
			time->bytes +=
				(uint64_t)((double)min(value->bytes, value->base->bytes) * share);
	}
}

static int observe_step(struct runner *r, const struct step *step)
{
	const struct task *task = step->task;
	struct sluice_step_time time = { task->root->name, task->ops, .cores = r->cores };
	int err;

	time.is_copy = task->is_copy;
	time.n_cores = task->launch ? task->launch->workers : 0;
	memset(r->cores, 0, time.n_cores * sizeof(*r->cores));
	time.begin_ns = step->phase == STEP_FINISH ? flight_at(r, r->finished)->begin_ns :
						     monotonic_ns();
	err = run_step(r, step);
	time.end_ns = monotonic_ns();
	count_work(step, &time);
	if (!err && step->phase != STEP_START)
		r->options->observe(&time, r->options->user);
	return err;
}

int schedule_run(const struct schedule *schedule, struct sluice_session *session,
		 const struct homes *homes, const struct sluice_run_options *options)
{
	struct flight flights[MOST_COPIES_IN_FLIGHT];
	void *on_stack[STACK_OPERANDS];
	autofree void **on_heap = NULL;
	autofree struct sluice_interval *cores = NULL;
	struct runner r = { schedule, session, homes, options, on_stack, .flight = flights };
	bool is_observed = options && options->observe;
	int err;

	if (schedule->most_operands > STACK_OPERANDS) {
		on_heap = calloc(schedule->most_operands, sizeof(void *));
		r.bases = on_heap;
	}
	if (is_observed)
		r.cores = cores = calloc(session->runtime->target.platform.cores, sizeof(*cores));
	if (!r.bases || (is_observed && !cores))
		return fail_nomem();
	for (size_t s = 0; s < schedule->steps.count; s++) {
		const struct step *step = &schedule->steps.at[s];

		err = check_interrupt(options);
		if (!err)
			err = cores ? observe_step(&r, step) : run_step(&r, step);
		if (unlikely(err)) {
			drain(&r);
			return fail_context(err, "'%s'", step->task->root->name);
		}
	}
	return 0;
}
