// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The context of an execute callback: its outputs, its memory and its launches. */
#include "base/base.h"
#include "kernels/convert.h"
#include "launch/context.h"
#include "tensor/tensor.h"

/* A part of a plan's memory, handed out from the front. */
struct budget {
	const char *what;
	char *next;
	/* What the tiling declared and what was asked for; and the room left, with alignment. */
	uint64_t declared, asked, room;
};

struct sluice_op_context {
	struct execution call;
	/* Made because the operator asked for a stream and the call had none. */
	struct sluice_stream *own_stream;
	struct budget workspaces, arguments;
	/* Without a plan: the spans to free behind the operator's work. */
	void **spans;
	size_t n_spans;
};

/* Either blocks of a kernel, or a copy of an input. */
struct work {
	const char *name;
	struct pool *pool;
	sluice_kernel_fn *kernel;
	const void *arguments;
	uint32_t blocks;
	struct sluice_view to, from;
};

static uint64_t aligned(uint64_t bytes)
{
	return roundup(bytes, SLUICE_SPAN_ALIGN);
}

static struct budget workspace_budget(const struct sluice_tiling *tiling, void *memory)
{
	struct budget budget = { "workspace", memory };

	for (int i = 0; i < SLUICE_MAX_WORKSPACES; i++) {
		budget.declared += tiling->workspace_bytes[i];
		budget.room += aligned(tiling->workspace_bytes[i]);
	}
	return budget;
}

uint64_t context_planned_bytes(const struct sluice_tiling *tiling)
{
	return workspace_budget(tiling, NULL).room + aligned(tiling->argument_bytes);
}

static int budget_take(struct budget *budget, uint64_t bytes, void **memory)
{
	if (bytes > budget->declared - budget->asked || aligned(bytes) > budget->room)
		return sluice_fail(-ENOSPC,
				   "asks for %" PRIu64 " bytes of %s after %" PRIu64
				   ", but its tiling declared %" PRIu64
				   " in all (each request is aligned to %d)",
				   bytes, budget->what, budget->asked, budget->declared,
				   SLUICE_SPAN_ALIGN);
	*memory = bytes ? budget->next : NULL;
	budget->next += aligned(bytes);
	budget->room -= aligned(bytes);
	budget->asked += bytes;
	return 0;
}

static int take_span(struct sluice_op_context *context, uint64_t bytes,
		     struct sluice_stream *stream, void **memory)
{
	void **spans = reallocarray(context->spans, context->n_spans + 1, sizeof(*spans));
	struct sluice_span span;
	int err;

	if (!spans)
		return fail_nomem();
	context->spans = spans;
	err = sluice_alloc(context->call.runtime->allocator, bytes, stream, &span);
	if (!err)
		*memory = spans[context->n_spans++] = span.address;
	return err;
}

int sluice_op_workspace(struct sluice_op_context *context, uint64_t bytes, void **workspace)
{
	if (context->call.planned)
		return budget_take(&context->workspaces, bytes, workspace);
	return take_span(context, bytes, context->call.stream, workspace);
}

int sluice_op_arguments(struct sluice_op_context *context, const void *arguments, uint64_t bytes,
			const void **copy)
{
	void *memory = NULL;
	int err;

	/* It is written now, so no earlier work may still be using the memory. */
	if (!context->call.planned)
		err = take_span(context, bytes, NULL, &memory);
	else
		err = budget_take(&context->arguments, bytes, &memory) ?: sluice_op_wait(context);
	if (!err && memory)
		memcpy(memory, arguments, bytes);
	*copy = memory;
	return err;
}

static int run_blocks(void *arg, struct pool_worker *worker)
{
	const struct work *work = arg;
	int64_t block;
	int err = 0;

	while (!err && pool_next(worker, &block))
		err = work->kernel(work->arguments, block);
	return err;
}

static int run_work(struct work *work)
{
	if (work->kernel)
		return pool_run(work->pool, work->blocks, work->blocks, run_blocks, work);
	view_convert(&work->to, &work->from);
	return 0;
}

static int work_task(void *arg, int status)
{
	autofree struct work *work = arg;
	int err = status ? 0 : run_work(work);

	return err ? fail_context(err, "%s", work->name) : 0;
}

static int submit(struct sluice_op_context *context, struct work work)
{
	struct work *queued;
	int err;

	work.name = context->call.node->op->name;
	work.pool = context->call.runtime->pool;
	if (!context->call.stream)
		return run_work(&work);
	queued = malloc(sizeof(*queued));
	if (!queued)
		return fail_nomem();
	*queued = work;
	err = sluice_stream_launch(context->call.stream, work_task, queued);
	if (err)
		free(queued);
	return err;
}

int sluice_op_launch(struct sluice_op_context *context, sluice_kernel_fn *kernel,
		     const void *arguments, uint32_t blocks)
{
	if (!blocks)
		return 0;
	return submit(context,
		      (struct work){ .kernel = kernel, .arguments = arguments, .blocks = blocks });
}

int sluice_op_wait(struct sluice_op_context *context)
{
	struct sluice_stream *stream = context->call.stream;

	return stream ? sluice_event_sync(sluice_stream_record(stream)) : 0;
}

const struct sluice_node *sluice_op_node(const struct sluice_op_context *context)
{
	return context->call.node;
}

const struct sluice_tiling *sluice_op_tiling(const struct sluice_op_context *context)
{
	return context->call.tiling;
}

struct sluice_stream *sluice_op_stream(struct sluice_op_context *context)
{
	if (!context->call.stream &&
	    !sluice_stream_create(context->call.runtime->device, &context->own_stream))
		context->call.stream = context->own_stream;
	return context->call.stream;
}

const struct sluice_view *sluice_op_input(const struct sluice_op_context *context, int i)
{
	return i >= 0 && sluice_node_has(context->call.node, i) ? &context->call.in[i] : NULL;
}

static int check_unmade(const struct execution *call, int i)
{
	if (i < 0 || i >= call->node->n_outputs)
		return sluice_fail(-EINVAL, "has no output %d; this node has %d", i,
				   call->node->n_outputs);
	if (call->out[i].tensor.view.dtype)
		return sluice_fail(-EEXIST, "makes output %d twice", i);
	return 0;
}

static int check_shape(const struct sluice_node *node, int i, const struct sluice_shape *shape)
{
	const struct sluice_shape *inferred = &node->out[i].shape;

	if (node->op->flags & SLUICE_OP_BOUNDED)
		return node_check_result(node, i, shape);
	if (!sluice_shape_equal(shape, inferred))
		return sluice_fail(-EINVAL, "makes output %d as %s, but infer said %s", i,
				   sluice_shape_text(shape).s, sluice_shape_text(inferred).s);
	return 0;
}

static int place_output(const struct execution *call, int i, const struct sluice_shape *shape,
			struct sluice_view *view)
{
	struct execution_output *out = &call->out[i];
	struct sluice_view made = sluice_view_of(out->data, call->node->out[i].dtype, shape);
	int err = 0;

	if (!call->planned && !out->data)
		err = tensor_alloc(call->runtime->allocator, &made, call->stream, &out->tensor);
	else if (sluice_view_bytes(&made) <= out->bytes)
		out->tensor.view = made;
	else
		err = sluice_fail(-ENOSPC,
				  "output %d needs %" PRIu64 " bytes, but was given %" PRIu64, i,
				  sluice_view_bytes(&made), out->bytes);
	*view = out->tensor.view;
	return err;
}

int sluice_op_output(struct sluice_op_context *context, int i, const struct sluice_shape *shape,
		     struct sluice_view *view)
{
	const struct execution *call = &context->call;
	int err = check_unmade(call, i);

	if (err)
		return err;
	if (!i && call->node->op->in_place_inputs)
		return sluice_fail(-EPERM, "output 0 is declared in place, so it cannot be "
					   "allocated; use sluice_op_output_refer()");
	shape = shape ?: &call->node->out[i].shape;
	return check_shape(call->node, i, shape) ?: place_output(call, i, shape, view);
}

int sluice_op_output_refer(struct sluice_op_context *context, int i, int input,
			   struct sluice_view *view)
{
	const struct sluice_view *in = sluice_op_input(context, input);
	const struct execution *call = &context->call;
	int err = check_unmade(call, i);

	if (err)
		return err;
	if (i || !in || !node_reads(call->node, input) ||
	    !mask_has_input(call->node->op->in_place_inputs, input))
		return sluice_fail(-EPERM, "output %d and input %d are not declared in place", i,
				   input);
	if (in->dtype != call->node->out->dtype ||
	    !sluice_shape_equal(&in->shape, &call->node->out->shape))
		return sluice_fail(-EINVAL, "input %d differs from output 0 in type or shape",
				   input);
	if (call->out->data == in->data || (!call->planned && !call->out->data)) {
		*view = call->out->tensor.view = sluice_view_of(in->data, in->dtype, &in->shape);
		call->out->input = input;
		return 0;
	}
	err = place_output(call, 0, &in->shape, view);
	return err ?: submit(context, (struct work){ .to = *view, .from = *in });
}

static int call_operator(struct sluice_op_context *context)
{
	const struct execution *call = &context->call;
	int err;

	for (int i = 0; i < call->node->n_inputs; i++) {
		if (!context_accepts(call->node, i, &call->in[i]))
			return sluice_fail(-EINVAL, "input %d is not row-major", i);
	}
	err = call->node->op->execute(context);
	for (int i = 0; i < call->node->n_outputs && !err; i++) {
		if (!call->out[i].tensor.view.dtype)
			return sluice_fail(-EINVAL, "did not make output %d", i);
	}
	return err;
}

int context_execute(const struct execution *call)
{
	struct sluice_op_context context = {
		.call = *call,
		.workspaces = workspace_budget(call->tiling, call->memory),
		.arguments = { "arguments", .declared = call->tiling->argument_bytes,
			       .room = aligned(call->tiling->argument_bytes) },
	};
	int err;

	context.arguments.next = context.workspaces.next + context.workspaces.room;
	for (int i = 0; i < call->node->n_outputs; i++) {
		call->out[i].tensor = (struct sluice_tensor){};
		call->out[i].input = -1;
	}
	err = call_operator(&context);
	err = sluice_stream_destroy(context.own_stream) ?: err;

	for (size_t i = 0; i < context.n_spans; i++)
		sluice_free(call->runtime->allocator, context.spans[i], call->stream);
	free(context.spans);
	for (int i = 0; err && i < call->node->n_outputs; i++)
		sluice_tensor_release(&call->out[i].tensor);
	return err ? fail_context(err, "%s", call->node->op->name) : 0;
}
