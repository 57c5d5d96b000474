// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Making a prepared call on the caller's tensors: as views, as a launch, or through execute. */
#include "eager/cache.h"
#include "launch/context.h"

struct sluice_eager {
	struct sluice_runtime *runtime;
	struct sluice_stream *stream;
	/* For the launch that is being made: each operand's address. */
	void **bases;
	int max_bases;
	struct cache cache;
};

/* A launch that waits on a stream. */
struct job {
	struct prepared *prepared;
	struct pool *pool;
	void *scratch;
	void *bases[];
};

int sluice_eager_create(struct sluice_runtime *runtime, struct sluice_stream *stream,
			struct sluice_eager **result)
{
	struct sluice_eager *eager = calloc(1, sizeof(*eager));

	if (!eager)
		return fail_nomem();
	eager->runtime = runtime;
	eager->stream = stream;
	*result = eager;
	return 0;
}

/* An error is returned here, and again by the next synchronisation. */
static int await_stream(const struct sluice_eager *eager)
{
	return eager->stream ? sluice_event_sync(sluice_stream_record(eager->stream)) : 0;
}

void sluice_eager_destroy(struct sluice_eager *eager)
{
	if (!eager)
		return;
	await_stream(eager);
	cache_release(&eager->cache);
	free(eager->bases);
	free(eager);
}

static bool is_given(const struct prepared *p, int output)
{
	return p->operand[p->node.n_inputs + output].given;
}

static int check_address(const struct prepared_operand *operand, const void *data, const char *what,
			 int i)
{
	if (unlikely((!data || (uintptr_t)data & operand->misalignment) && operand->extent.high))
		return sluice_fail(-EINVAL, "%s %d is at %p, which is no address of an element",
				   what, i, data);
	return 0;
}

static int check_overlap(const struct prepared *p, const struct sluice_call *call, int o)
{
	const struct extent *written = &p->operand[p->node.n_inputs + o].extent;
	intptr_t out = (intptr_t)call->out[o]->view.data;

	for (int i = 0; i < p->node.n_inputs; i++) {
		const struct extent *read = &p->operand[i].extent;
		intptr_t in = call->in[i] && read->high ? (intptr_t)call->in[i]->view.data : 0;

		if (likely(in + read->high <= out + written->low ||
			   out + written->high <= in + read->low))
			continue;
		if (written->high && (o || in != out || !p->operand[i].in_place))
			return sluice_fail(
				-EINVAL, "output %d overlaps input %d, and cannot be made in place",
				o, i);
	}
	return 0;
}

static int check_addresses(const struct prepared *p, const struct sluice_call *call)
{
	const struct prepared_operand *operand = p->operand;
	int err = 0;

	for (int i = 0; i < p->node.n_inputs && !err; i++, operand++) {
		if (call->in[i])
			err = check_address(operand, call->in[i]->view.data, "input", i);
	}
	for (int i = 0; i < p->node.n_outputs && !err; i++, operand++) {
		if (!operand->given)
			continue;
		err = check_address(operand, call->out[i]->view.data, "output", i);
		err = err ?: check_overlap(p, call, i);
	}
	return err;
}

/* Lets the caller release the tensors at once. Where that cannot be arranged, it waits instead. */
static void keep_tensors(const struct sluice_eager *eager, const struct sluice_call *call)
{
	for (int i = 0; i < call->n_inputs + call->n_outputs; i++) {
		const struct sluice_tensor *tensor = call_operand(call, i);

		if (tensor && sluice_tensor_use(tensor, eager->stream))
			await_stream(eager);
	}
}

static void release_new_outputs(const struct prepared *p, const struct sluice_call *call)
{
	for (int i = 0; i < p->node.n_outputs; i++) {
		if (!is_given(p, i))
			sluice_tensor_release(call->out[i]);
	}
}

/* Each packed input's address in @bases becomes that of its packed form. */
static int run_now(const struct prepared *p, struct pool *pool, void **bases, char *scratch,
		   struct sluice_shape *result)
{
	for (int i = 0; unlikely(p->packs) && i < p->node.n_inputs; i++) {
		const struct prepared_operand *input = &p->operand[i];
		int err;

		if (!input->pack)
			continue;
		err = launch_run(input->pack, pool, (void *[]){ bases[i], scratch + input->offset },
				 scratch, NULL);
		if (err)
			return fail_context(err, "%s", p->node.op->name);
		bases[i] = scratch + input->offset;
	}
	return launch_run(p->launch, pool, bases, scratch, result);
}

static int job_task(void *arg, int status)
{
	autofree struct job *job = arg;
	int err = status ? 0 : run_now(job->prepared, job->pool, job->bases, job->scratch, NULL);

	prepared_put(job->prepared);
	return err;
}

static int run_later(const struct sluice_eager *eager, struct prepared *p,
		     const struct sluice_call *call, void *scratch)
{
	size_t bytes = node_operands(&p->node) * sizeof(*eager->bases);
	struct job *job = malloc(sizeof(*job) + bytes);
	int err;

	if (!job)
		return fail_nomem();
	*job = (struct job){ prepared_get(p), eager->runtime->pool, scratch };
	memcpy(job->bases, eager->bases, bytes);
	err = sluice_stream_launch(eager->stream, job_task, job);
	if (err)
		job_task(job, err);
	else
		keep_tensors(eager, call);
	return err;
}

static int run_bounded(const struct sluice_eager *eager, const struct prepared *p,
		       const struct sluice_call *call, void *scratch)
{
	autofree struct sluice_shape *result = calloc(p->node.n_outputs, sizeof(*result));
	int err;

	if (!result)
		return fail_nomem();
	for (int i = 0; i < p->node.n_outputs; i++)
		result[i] = p->node.out[i].shape;
	err = await_stream(eager);
	err = err ?: run_now(p, eager->runtime->pool, eager->bases, scratch, result);
	for (int i = 0; i < p->node.n_outputs && !err; i++) {
		struct sluice_view *view = &call->out[i]->view;

		err = node_check_result(&p->node, i, &result[i]);
		if (err)
			return fail_context(err, "%s", p->node.op->name);
		*view = sluice_view_of(view->data, view->dtype, &result[i]);
	}
	return err;
}

static int run_in_order(const struct sluice_eager *eager, struct prepared *p,
			const struct sluice_call *call, void *scratch)
{
	int err;

	if (unlikely(p->node.op->flags & SLUICE_OP_BOUNDED))
		return run_bounded(eager, p, call, scratch);
	if (!p->launch->slices)
		return 0;
	if (eager->stream && !(p->small && sluice_stream_enter(eager->stream)))
		return run_later(eager, p, call, scratch);
	err = run_now(p, eager->runtime->pool, eager->bases, scratch, NULL);
	if (eager->stream)
		sluice_stream_leave(eager->stream);
	return err;
}

/* Allocates the new outputs and the scratch memory, and lists the addresses. */
static int bind(struct sluice_eager *eager, const struct prepared *p,
		const struct sluice_call *call, struct sluice_span *scratch)
{
	struct sluice_allocator *allocator = eager->runtime->allocator;
	const struct sluice_node *node = &p->node;
	int err = 0;

	if (unlikely(node_operands(node) > eager->max_bases)) {
		void **bases = reallocarray(eager->bases, node_operands(node), sizeof(*bases));

		if (!bases)
			return fail_nomem();
		eager->bases = bases;
		eager->max_bases = node_operands(node);
	}
	for (int i = 0; i < node->n_inputs; i++)
		eager->bases[i] = call->in[i] ? call->in[i]->view.data : NULL;
	for (int i = 0; i < node->n_outputs && !err; i++) {
		if (!call->out[i]->view.dtype)
			err = tensor_alloc(allocator, &node->out[i], eager->stream, call->out[i]);
		else if (!is_given(p, i))
			err = sluice_fail(-EINVAL, "output %d is an earlier output too", i);
		eager->bases[node->n_inputs + i] = call->out[i]->view.data;
	}
	if (!err && p->scratch_bytes)
		err = sluice_alloc(allocator, p->scratch_bytes, eager->stream, scratch);
	return err;
}

static int call_run(struct sluice_eager *eager, struct prepared *p, const struct sluice_call *call)
{
	struct sluice_span scratch = {};
	int err = bind(eager, p, call, &scratch);

	if (err)
		return fail_context(err, "%s", p->node.op->name);
	err = run_in_order(eager, p, call, scratch.address);
	if (scratch.address)
		sluice_free(scratch.allocator, scratch.address, eager->stream);
	return err;
}

static int call_on_dense_copy(struct sluice_eager *eager, const struct sluice_call *call,
			      const struct prepared *p)
{
	autofree const struct sluice_tensor **in = calloc(p->node.n_inputs, sizeof(void *));
	struct sluice_call again = *call;
	struct sluice_tensor dense = {};
	int err;

	if (!in)
		return fail_nomem();
	memcpy(in, call->in, p->node.n_inputs * sizeof(void *));
	in[0] = &dense;
	again.in = in;
	again.n_inputs = p->node.n_inputs;
	err = sluice_eager_copy(eager, &dense, call->in[0]);
	err = err ? fail_context(err, "%s", p->node.op->name) : sluice_eager_call(eager, &again);
	sluice_tensor_release(&dense);
	return err;
}

static int call_view(struct sluice_eager *eager, struct prepared *p, const struct sluice_call *call)
{
	const struct sluice_node *node = &p->node;
	int err = 0;

	if (p->needs_dense_input)
		return call_on_dense_copy(eager, call, p);
	for (int i = 0; i < node->n_outputs && !err; i++) {
		struct sluice_tensor view = { node->out[i], call->in[0]->storage };

		view.view.data =
			(char *)call->in[0]->view.data + p->operand[node->n_inputs + i].offset;
		if (is_given(p, i))
			err = sluice_eager_copy(eager, call->out[i], &view);
		else
			*call->out[i] = sluice_tensor_share(&view);
	}
	return err ? fail_context(err, "%s", node->op->name) : 0;
}

static int put_task(void *prepared, int status)
{
	prepared_put(prepared);
	return 0;
}

/* @in has the inputs as the operator accepts them. */
static int execute(struct sluice_eager *eager, struct prepared *p, const struct sluice_call *call,
		   const struct sluice_tensor *in)
{
	const struct sluice_node *node = &p->node;
	autofree struct sluice_view *views = calloc(node->n_inputs + 1, sizeof(*views));
	autofree struct execution_output *out = calloc(node->n_outputs, sizeof(*out));
	int err;

	if (!views || !out)
		return fail_nomem();
	for (int i = 0; i < node->n_inputs; i++)
		views[i] = in[i].view;
	for (int i = 0; i < node->n_outputs; i++) {
		if (is_given(p, i))
			out[i] = (struct execution_output){ call->out[i]->view.data,
							    sluice_view_bytes(&node->out[i]) };
	}
	err = context_execute(
		&(struct execution){ eager->runtime, eager->stream, node, &p->tiling, views, out });
	for (int i = 0; i < node->n_outputs && !err; i++) {
		if (out[i].input >= 0 && !is_given(p, i))
			out[i].tensor.storage = sluice_tensor_share(&in[out[i].input]).storage;
		if (is_given(p, i))
			sluice_tensor_release(&out[i].tensor);
		else
			*call->out[i] = out[i].tensor;
	}
	/* Even a call that failed may have queued work, and that may point into the node. */
	keep_tensors(eager, call);
	if (eager->stream && sluice_stream_launch(eager->stream, put_task, prepared_get(p))) {
		await_stream(eager);
		p->references--;
	}
	return err;
}

static int call_execute(struct sluice_eager *eager, struct prepared *p,
			const struct sluice_call *call)
{
	const struct sluice_node *node = &p->node;
	autofree struct sluice_tensor *in = calloc(node->n_inputs + 1, sizeof(*in));
	int err = 0;

	if (!in)
		return fail_nomem();
	for (int i = 0; i < node->n_inputs && !err; i++) {
		if (!sluice_node_has(node, i))
			continue;
		if (context_accepts(node, i, &call->in[i]->view))
			in[i] = sluice_tensor_share(call->in[i]);
		else
			err = sluice_eager_copy(eager, &in[i], call->in[i]);
	}
	err = err ? fail_context(err, "%s", node->op->name) : execute(eager, p, call, in);
	for (int i = 0; i < node->n_inputs; i++)
		sluice_tensor_release(&in[i]);
	return err;
}

static bool reads_values(const struct sluice_op *op, const struct sluice_call *call)
{
	for (int i = 0; op->value_inputs && i < call->n_inputs; i++) {
		if (mask_has_input(op->value_inputs, i) && call_operand(call, i))
			return true;
	}
	return false;
}

int sluice_eager_call(struct sluice_eager *eager, const struct sluice_call *call)
{
	const struct sluice_op *op;
	struct prepared *p;
	int err = call_find_op(call, &op);

	if (!err && reads_values(op, call))
		err = await_stream(eager);
	err = err ?: cache_lookup(&eager->cache, op, call, &eager->runtime->target.platform, &p);
	if (err)
		return err;
	err = check_addresses(p, call);
	if (err)
		return fail_context(err, "%s", op->name);
	if (likely(op->run)) {
		err = call_run(eager, p, call);
		if (err)
			release_new_outputs(p, call);
		return err;
	}
	/* These may make calls of their own, which could drop @p from the cache. */
	prepared_get(p);
	err = op->view ? call_view(eager, p, call) : call_execute(eager, p, call);
	if (err)
		release_new_outputs(p, call);
	prepared_put(p);
	return err;
}

int sluice_eager_copy(struct sluice_eager *eager, struct sluice_tensor *to,
		      const struct sluice_tensor *from)
{
	struct sluice_view dense = from->view;
	struct extent extent;
	int err;

	if (to->view.dtype)
		return SLUICE_CALL(eager, "sluice.Copy", SLUICE_IN(from), SLUICE_OUT(to));
	err = view_check(&dense, &extent);
	if (err)
		return fail_context(err, "Copy");
	view_set_order(&dense, ROW_MAJOR);
	err = tensor_alloc(eager->runtime->allocator, &dense, eager->stream, to);
	err = err ?: sluice_eager_copy(eager, to, from);
	if (err)
		sluice_tensor_release(to);
	return err;
}
