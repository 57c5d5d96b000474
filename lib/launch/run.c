// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Running a launch. Threads share out its slices or, if there is one slice, each node's blocks. */
#include "base/clock.h"
#include "kernels/bypass.h"
#include "kernels/convert.h"
#include "launch/launch.h"

#define STACK_OPERANDS 64

struct job {
	const struct launch *launch;
	struct pool *pool;
	const struct launch_part *part;
};

/* One thread's state. */
struct frame {
	const struct job *job;
	char *local;
	/* For each operand, what its operator sees. */
	struct sluice_view *view;
	/* The box, by the root's axes. */
	int64_t begin[SLUICE_MAX_RANK], size[SLUICE_MAX_RANK];
	bool first, resized;
};

static void select_slice(struct frame *frame, int64_t slice)
{
	const struct launch *launch = frame->job->launch;

	frame->resized = frame->first;
	for (int i = launch->n_axes - 1; i >= 0; i--) {
		const struct launch_axis *axis = &launch->axis[i];
		int64_t begin = (i ? slice % axis->boxes : slice) * axis->box;
		int64_t size = min(axis->box, axis->size - begin);

		frame->resized = frame->resized || size != frame->size[axis->axis];
		frame->begin[axis->axis] = begin;
		frame->size[axis->axis] = size;
		slice = i ? slice / axis->boxes : 0;
	}
}

/* Points @view, which was the whole operand or its last slice, at this slice. */
static inline void locate(const struct frame *frame, const struct launch_operand *operand,
			  struct sluice_view *view)
{
	int64_t skip = 0;

	for (int c = 0; c < operand->n_cuts; c++) {
		const struct launch_cut *cut = &operand->cuts[c];
		struct range range = launch_cut_range(operand, cut, frame->begin[cut->reach.axis],
						      frame->size[cut->reach.axis]);

		view->shape.dim[cut->axis] = range.end - range.begin;
		skip += range.begin * view->stride[cut->axis];
	}
	if (operand->home == LAUNCH_WINDOW) {
		view->data = frame->local + operand->offset;
		view_set_order(view, operand->window_order);
	} else {
		/* It may be NULL, or outside all memory, where pointer arithmetic may not go. */
		uintptr_t base = (uintptr_t)frame->job->part->bases[operand->slot];

		view->data = (void *)(base + operand->offset + skip * operand->element_size);
	}
}

static struct sluice_view home_slice(const struct frame *frame,
				     const struct launch_operand *operand)
{
	struct sluice_view view = *operand->whole;

	locate(frame, operand, &view);
	return view;
}

static void stage(const struct frame *frame, const struct launch_operand *operand, bool is_input,
		  struct sluice_view *view)
{
	struct sluice_view home = home_slice(frame, operand);

	view->data = frame->local + operand->stage_offset;
	view->dtype = operand->stage_dtype;
	view->shape = home.shape;
	view_set_order(view, operand->stage_order);
	if (is_input)
		view_convert(view, &home);
}

static void prepare_views(const struct frame *frame, const struct launch_node *step,
			  struct sluice_view *view)
{
	for (int i = 0; i < node_operands(step->node); i++) {
		const struct launch_operand *operand = &step->operand[i];

		if (frame->first)
			view[i] = *operand->whole;
		else if (!operand->n_cuts && operand->home != LAUNCH_WINDOW)
			continue;
		if (unlikely(operand->staged))
			stage(frame, operand, i < step->node->n_inputs, &view[i]);
		else if (operand->home == LAUNCH_TENSOR ||
			 (operand->home == LAUNCH_WINDOW && frame->resized))
			locate(frame, operand, &view[i]);
	}
}

/* Widens the worker's interval to take in the present. */
static inline void note_time(struct sluice_interval *times, const struct pool_worker *worker)
{
	if (likely(!times))
		return;
	times += worker->index;
	times->end_ns = monotonic_ns();
	times->begin_ns = times->begin_ns ?: times->end_ns;
}

struct block_job {
	const struct sluice_op_task *task;
	uint64_t task_bytes;
	struct sluice_interval *times;
};

static int run_blocks(void *arg, struct pool_worker *worker)
{
	const struct block_job *job = arg;
	struct sluice_op_task task = *job->task;
	int64_t block;
	int err = 0;

	task.scratch = (char *)task.scratch + worker->index * job->task_bytes;
	note_time(job->times, worker);
	while (!err && pool_next(worker, &block)) {
		task.block = block;
		err = task.node->op->run(&task);
	}
	if (task.cold)
		bypass_fence();
	note_time(job->times, worker);
	return err;
}

static int run_node(const struct frame *frame, const struct launch_node *step)
{
	const struct launch *launch = frame->job->launch;
	const struct sluice_node *node = step->node;
	const struct launch_operand *output = &step->operand[node->n_inputs];
	struct sluice_view *view = &frame->view[step->operand - launch->operand];
	struct sluice_op_task task = {
		.node = node,
		.cold = step->cold && !frame->job->part->is_warm,
		.tiling = &step->tiling,
		.in = view,
		.out = view + node->n_inputs,
		.scratch = frame->local + launch->local_bytes,
		.result = frame->job->part->result,
	};
	int err;

	prepare_views(frame, step, view);
	for (int c = 0; c < output->n_cuts; c++)
		task.origin[output->cuts[c].axis] = frame->begin[output->cuts[c].reach.axis];
	if (likely(step->tiling.block_dim == 1))
		err = node->op->run(&task);
	else
		err = pool_run(launch->slices > 1 ? NULL : frame->job->pool, launch->workers,
			       step->tiling.block_dim, run_blocks,
			       &(struct block_job){ &task, launch->task_bytes,
						    launch->slices > 1 ? NULL :
									 frame->job->part->times });
	if (unlikely(err))
		return fail_context(err, "%s", node->op->name);

	for (int i = 0; step->stages_outputs && i < node->n_outputs; i++) {
		if (output[i].staged) {
			struct sluice_view home = home_slice(frame, &output[i]);

			view_convert(&home, &task.out[i]);
		}
	}
	return 0;
}

static int run_slices(void *arg, struct pool_worker *worker)
{
	const struct job *job = arg;
	const struct launch *launch = job->launch;
	struct sluice_view on_stack[STACK_OPERANDS];
	autofree struct sluice_view *on_heap = NULL;
	struct frame frame;
	int64_t slice;
	int err = 0;

	frame.job = job;
	frame.local = (char *)job->part->scratch +
		      worker->index * (launch->local_bytes + launch->task_bytes);
	frame.view = on_stack;
	if (unlikely(launch->n_operands > STACK_OPERANDS)) {
		frame.view = on_heap = malloc(launch->n_operands * sizeof(*on_heap));
		if (!on_heap)
			return fail_nomem();
	}
	note_time(job->part->times, worker);
	for (frame.first = true; !err && pool_next(worker, &slice); frame.first = false) {
		select_slice(&frame, job->part->first + slice);
		for (int n = 0; n < launch->n_nodes && !err; n++)
			err = run_node(&frame, &launch->node[n]);
	}
	if (launch->node[launch->n_nodes - 1].cold)
		bypass_fence();
	note_time(job->part->times, worker);
	return err;
}

int launch_run_part(const struct launch *launch, struct pool *pool, const struct launch_part *part)
{
	int64_t slices = part->end - part->first;
	struct job job = { launch, pool, part };

	return pool_run(pool, min(slices, launch->workers), slices, run_slices, &job);
}

int launch_run(const struct launch *launch, struct pool *pool, void *const *bases, void *scratch,
	       struct sluice_shape *result)
{
	return launch_run_part(launch, pool,
			       &(struct launch_part){ 0, launch->slices, bases, scratch, result });
}
