// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Queues: waiting, cancelling, and telling everyone that a launch has ended. */
#include <linux/time_namespace.h>

#include "launch.h"
#include "trace.h"

static struct sluice_device *sluice_queue_device(const struct sluice_queue *queue)
{
	return queue->object.client->sdev;
}

static struct sluice_queue *sluice_queue_get(struct sluice_client *client, u32 handle)
{
	return sluice_object_get(client, handle, &sluice_queue_type);
}

/* Cancel the launches from @ticket on, under the device's lock. */
void sluice_queue_stop(struct sluice_queue *queue, u64 ticket)
{
	struct sluice_launch *head = sluice_queue_head(queue);

	sdma_queue_cancel(&queue->core, ticket);
	if (head)
		sluice_sched_update(head);
}

static void sluice_queue_close(struct sluice_object *object)
{
	struct sluice_queue *queue = container_of(object, struct sluice_queue, object);
	struct sluice_device *sdev = sluice_queue_device(queue);

	spin_lock(&sdev->lock);
	queue->closed = true;
	sluice_queue_stop(queue, 0);
	spin_unlock(&sdev->lock);
}

static void sluice_queue_free(struct sluice_object *object)
{
	struct sluice_queue *queue = container_of(object, struct sluice_queue, object);

	if (queue->eventfd)
		eventfd_ctx_put(queue->eventfd);
	atomic_dec(&object->client->nr_queues);
	kfree(queue->spare);
	kvfree(queue);
}

const struct sluice_object_type sluice_queue_type = {
	.close = sluice_queue_close,
	.free = sluice_queue_free,
};

int sluice_queue_create(struct sluice_call *call)
{
	struct sluice_client *client = call->client;
	struct sluice_handle_args *args = &call->args.handle;
	struct sluice_queue *queue;

	if (args->flags)
		return -EINVAL;
	if (!atomic_add_unless(&client->nr_queues, 1, SLUICE_MAX_QUEUES))
		return -EMFILE;
	queue = kvzalloc(sizeof(*queue), SLUICE_GFP);
	if (!queue) {
		atomic_dec(&client->nr_queues);
		return -ENOMEM;
	}
	sluice_object_init(&queue->object, client, &sluice_queue_type);
	init_waitqueue_head(&queue->wait);
	return sluice_handle_reserve(call, &queue->object, &args->handle);
}

/* Take the head off its queue, and start the next launch. */
void sluice_queue_report(struct sluice_launch *launch)
{
	const struct sluice_result *result = &launch->run.result;
	struct sluice_queue *queue = launch->queue;
	struct io_uring_cmd **cmd = &queue->commands[result->ticket % SLUICE_QUEUE_DEPTH];
	struct sluice_launch *next;

	lockdep_assert_held(&sluice_queue_device(queue)->lock);
	trace_sluice_complete(launch);
	sdma_queue_pop(&queue->core);
	if (*cmd)
		sluice_uring_complete(*cmd, result->status);
	*cmd = NULL;
	if (queue->eventfd)
		eventfd_signal(queue->eventfd);
	/* A waiter joins the wait queue before it takes the device's lock to look. */
	if (waitqueue_active(&queue->wait))
		wake_up_all(&queue->wait);
	next = sluice_queue_head(queue);
	if (next)
		sluice_launch_start(next);
}

/* Returns -EINPROGRESS until the launch has ended. */
static int sluice_queue_peek(struct sluice_queue *queue, struct sluice_wait_args *args)
{
	struct sluice_device *sdev = sluice_queue_device(queue);
	int err = 0;

	spin_lock(&sdev->lock);
	args->ticket = args->ticket ?: queue->core.submitted;
	if (args->ticket > queue->core.submitted) {
		err = -EINVAL;
	} else if (args->ticket > queue->core.ended) {
		err = -EINPROGRESS;
	} else {
		sdma_queue_result(&queue->core, args->ticket, &args->result);
		args->fault = queue->core.fault;
	}
	spin_unlock(&sdev->lock);
	return err;
}

/* CLOCK_MONOTONIC, as the caller's time namespace has it. */
static ktime_t sluice_callers_time(void)
{
	struct timespec64 now;

	ktime_get_ts64(&now);
	timens_add_monotonic(&now);
	return timespec64_to_ktime(now);
}

static int sluice_queue_sleep(struct sluice_queue *queue, struct sluice_wait_args *args)
{
	ktime_t left = args->deadline_ns < 0 ? KTIME_MAX :
					       args->deadline_ns - sluice_callers_time();

	if (left <= 0)
		return -ETIME;
	return wait_event_interruptible_hrtimeout(queue->wait, !sluice_queue_peek(queue, args),
						  left);
}

int sluice_queue_wait(struct sluice_call *call)
{
	struct sluice_wait_args *args = &call->args.wait;
	struct sluice_queue *queue;
	int err;

	if (args->flags)
		return -EINVAL;
	queue = sluice_queue_get(call->client, args->queue);
	if (!queue)
		return -ENOENT;
	err = sluice_queue_peek(queue, args);
	if (err == -EINPROGRESS)
		err = sluice_queue_sleep(queue, args);
	sluice_object_put(&queue->object);
	return err;
}

int sluice_queue_cancel(struct sluice_call *call)
{
	struct sluice_queue *queue;

	if (call->args.handle.flags)
		return -EINVAL;
	queue = sluice_queue_get(call->client, call->args.handle.handle);
	if (!queue)
		return -ENOENT;
	spin_lock(&call->client->sdev->lock);
	sluice_queue_stop(queue, 0);
	spin_unlock(&call->client->sdev->lock);
	sluice_object_put(&queue->object);
	return 0;
}

int sluice_queue_resume(struct sluice_call *call)
{
	struct sluice_queue *queue;
	int err;

	if (call->args.handle.flags)
		return -EINVAL;
	queue = sluice_queue_get(call->client, call->args.handle.handle);
	if (!queue)
		return -ENOENT;
	spin_lock(&call->client->sdev->lock);
	err = sdma_queue_resume(&queue->core);
	spin_unlock(&call->client->sdev->lock);
	sluice_object_put(&queue->object);
	return err;
}

int sluice_queue_eventfd(struct sluice_call *call)
{
	struct sluice_eventfd_args *args = &call->args.eventfd;
	struct eventfd_ctx *eventfd = args->fd == -1 ? NULL : eventfd_ctx_fdget(args->fd);
	struct sluice_queue *queue;

	if (IS_ERR(eventfd))
		return PTR_ERR(eventfd);
	queue = sluice_queue_get(call->client, args->queue);
	if (queue) {
		spin_lock(&call->client->sdev->lock);
		swap(queue->eventfd, eventfd);
		spin_unlock(&call->client->sdev->lock);
		sluice_object_put(&queue->object);
	}
	if (eventfd)
		eventfd_ctx_put(eventfd);
	return queue ? 0 : -ENOENT;
}
