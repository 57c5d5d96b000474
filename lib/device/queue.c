// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Contexts, queues and launches: what is the same on every back end. */
#include "base/clock.h"
#include "device/device.h"

static int refused(int err, const struct sluice_refusal *refusal)
{
	if (refusal->reason)
		explain_refusal(refusal);
	return err;
}

int sluice_context_create(struct sluice_device *device, const struct sluice_desc *descs,
			  size_t nr_descs, const struct sluice_edge *edges, size_t nr_edges,
			  struct sluice_context **out)
{
	struct sluice_context_args args = {
		.descs = (uintptr_t)descs,
		.edges = (uintptr_t)edges,
		.nr_descs = min(nr_descs, UINT32_MAX),
		.nr_edges = min(nr_edges, UINT32_MAX),
	};
	struct sluice_context *context = calloc(1, device->ops->context_size);
	int err;

	*out = NULL;
	if (!context)
		return fail_nomem();
	context->device = device;
	err = device->ops->context_create(context, &args);
	if (err) {
		free(context);
		return refused(err, &args.refusal);
	}
	*out = context;
	return 0;
}

void sluice_context_destroy(struct sluice_context *context)
{
	if (context)
		context->device->ops->context_destroy(context);
}

int sluice_queue_create(struct sluice_device *device, struct sluice_queue **out)
{
	struct sluice_queue *queue = calloc(1, device->ops->queue_size);
	int err;

	*out = NULL;
	if (!queue)
		return fail_nomem();
	queue->device = device;
	err = device->ops->queue_create(queue);
	if (err) {
		free(queue);
		return err;
	}
	*out = queue;
	return 0;
}

/* Waits without a look at how the launch ended, which would replace the thread's message. */
static int wait_quietly(struct sluice_queue *queue, uint64_t ticket)
{
	struct sluice_wait_args args = { .ticket = ticket, .deadline_ns = -1 };

	return queue->device->ops->wait(queue, &args);
}

void sluice_queue_destroy(struct sluice_queue *queue)
{
	if (!queue)
		return;
	sluice_queue_cancel(queue);
	wait_quietly(queue, SLUICE_LATEST);
	queue->device->ops->queue_destroy(queue);
	free(queue);
}

int sluice_queue_wait(struct sluice_queue *queue, uint64_t ticket, int64_t timeout_ns,
		      struct sluice_result *result)
{
	const struct device_ops *ops = queue->device->ops;
	struct sluice_wait_args args;
	int err;

	if (!result && ticket && ops->succeeded && ticket == ops->succeeded(queue))
		return 0;
	args = (struct sluice_wait_args){ .ticket = ticket, .deadline_ns = timeout_ns };
	if (timeout_ns > 0 && check_add_overflow(monotonic_ns(), timeout_ns, &args.deadline_ns))
		args.deadline_ns = -1;
	err = ops->wait(queue, &args);
	if (err == -ETIME)
		return sluice_fail(err, "the launch is still in flight");
	if (err == -EINVAL)
		return sluice_fail(err, "this queue has not given out ticket %" PRIu64, ticket);
	if (err)
		return err;
	if (result)
		*result = args.result;
	if (args.result.status)
		explain_failure(&args.result, &args.fault);
	return args.result.status;
}

int sluice_queue_finish(struct sluice_queue *queue)
{
	return sluice_queue_wait(queue, SLUICE_LATEST, SLUICE_FOREVER, NULL);
}

int sluice_queue_set_eventfd(struct sluice_queue *queue, int fd)
{
	return queue->device->ops->set_eventfd(queue, fd);
}

int sluice_queue_cancel(struct sluice_queue *queue)
{
	return queue->device->ops->cancel(queue);
}

int sluice_queue_resume(struct sluice_queue *queue)
{
	int err;

	do
		err = wait_quietly(queue, SLUICE_LATEST) ?: queue->device->ops->resume(queue);
	while (err == -EBUSY);
	return err;
}

/* Check what the library's own pointers can get wrong, and fill in the plain fields of @args. */
static inline int begin_launch(const struct sluice_queue *queue, const struct sluice_launch *launch,
			       struct sluice_launch_args *args)
{
	*args = (struct sluice_launch_args){
		.flags = launch->flags,
		.timeout_ms = launch->timeout_ms,
		.first = launch->first,
		.count = launch->count,
		.slicings = (uintptr_t)launch->slicings,
		.nr_bindings = launch->nr_bindings,
		.nr_slicings = launch->nr_slicings,
	};
	if (!launch->context || launch->context->device != queue->device)
		return sluice_fail(-ENOENT, "the launch has no context of the queue's device");
	if (launch->nr_bindings > SLUICE_MAX_SLOTS)
		return refused(sdma_refuse(&args->reply.refusal, SLUICE_REASON_LIMIT, 0, 0),
			       &args->reply.refusal);
	for (unsigned int i = 0; i < launch->nr_bindings; i++) {
		const struct sluice_buffer *buffer = launch->bindings[i].buffer;

		if (!buffer || buffer->device != queue->device)
			return sluice_fail(-ENOENT, "slot %u has no buffer of the queue's device",
					   i);
	}
	return 0;
}

int sluice_queue_launch(struct sluice_queue *queue, const struct sluice_launch *launch,
			uint64_t *ticket)
{
	struct sluice_launch_args args;
	const struct sluice_refusal *refusal = &args.reply.refusal;
	int err = begin_launch(queue, launch, &args);

	while (!err) {
		err = queue->device->ops->launch(queue, launch, &args);
		if (!err) {
			if (ticket)
				*ticket = args.reply.ticket;
			return 0;
		}
		if (refusal->reason == SLUICE_REASON_HALTED && sluice_queue_finish(queue))
			return fail_context(err, "the queue is halted until it is resumed");
		if (refusal->reason != SLUICE_REASON_FULL)
			return refused(err, refusal);
		/* Wait for half of the queue, so as not to sleep again at the next launch. */
		err = wait_quietly(queue, ((uint64_t)refusal->other << 32 | refusal->index) +
						  SLUICE_QUEUE_DEPTH / 2);
		args.reply = (struct sluice_launch_reply){};
	}
	return err;
}

int sluice_queue_prepare(struct sluice_queue *queue, const struct sluice_launch *launch,
			 struct sluice_request *request, struct io_uring_sqe *sqe)
{
	int err;

	if (!queue->device->ops->prepare)
		return sluice_fail(
			-EOPNOTSUPP,
			"%s takes no io_uring commands; read an eventfd from the ring instead",
			queue->device->name);
	err = begin_launch(queue, launch, &request->args);
	if (err)
		return err;
	request->queue = queue;
	queue->device->ops->prepare(launch, request, sqe);
	return 0;
}

int sluice_request_status(const struct sluice_request *request, int res)
{
	const struct sluice_launch_reply *reply = &request->args.reply;

	if (res >= 0)
		return 0;
	if (reply->refusal.reason)
		return refused(res, &reply->refusal);
	if (res == -ESTALE)
		return sluice_fail(
			res,
			"the linked launch's SQE was reused too soon for this kernel; set IOSQE_ASYNC on it");
	if (!reply->ticket || !sluice_queue_wait(request->queue, reply->ticket, 0, NULL))
		sluice_set_error("the launch failed: %s", strerror(-res));
	return res;
}
