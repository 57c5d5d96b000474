// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Launches on the driver.
 *
 * A queue launches through a ring of its own where it can, and by ioctl otherwise. Either way the
 * answer comes as soon as the launch is accepted: waiting is by ticket, which any thread can do.
 */
#include "device/driver.h"

static struct driver_queue *to_driver_queue(struct sluice_queue *queue)
{
	return container_of(queue, struct driver_queue, base);
}

static struct driver_context *to_driver_context(struct sluice_context *context)
{
	return container_of(context, struct driver_context, base);
}

int driver_context_create(struct sluice_context *base, struct sluice_context_args *args)
{
	int err = driver_call(base->device, SLUICE_IOC_CONTEXT_CREATE, args);

	to_driver_context(base)->handle = args->handle;
	return driver_fail(base->device, err, "create a context");
}

void driver_context_destroy(struct sluice_context *base)
{
	driver_call_handle(base->device, SLUICE_IOC_CLOSE, to_driver_context(base)->handle);
	free(base);
}

int driver_queue_create(struct sluice_queue *base)
{
	struct driver_queue *queue = to_driver_queue(base);
	struct sluice_handle_args args = {};
	int err = driver_call(base->device, SLUICE_IOC_QUEUE_CREATE, &args);

	if (err)
		return driver_fail(base->device, err, "create a queue");
	queue->handle = args.handle;
	queue->state = base->device->options.no_io_uring ? RING_NONE : RING_UNTRIED;
	return 0;
}

void driver_queue_destroy(struct sluice_queue *base)
{
	struct driver_queue *queue = to_driver_queue(base);

	driver_call_handle(base->device, SLUICE_IOC_CLOSE, queue->handle);
	if (queue->state == RING_READY)
		io_uring_queue_exit(&queue->ring);
}

static void name_objects(const struct driver_queue *queue, const struct sluice_launch *launch,
			 struct sluice_launch_args *args, struct sluice_binding *bindings)
{
	args->queue = queue->handle;
	args->context = to_driver_context(launch->context)->handle;
	args->bindings = (uintptr_t)bindings;
	for (unsigned int i = 0; i < launch->nr_bindings; i++)
		bindings[i] = (struct sluice_binding){
			.handle = to_driver_buffer(launch->bindings[i].buffer)->handle,
			.offset = launch->bindings[i].offset,
		};
}

static inline void fill_sqe(struct io_uring_sqe *sqe, struct sluice_device *device,
			    const struct sluice_launch_args *args, uint32_t flags)
{
	const struct sluice_uring_cmd payload = { (uintptr_t)args, sizeof(*args), flags };

	io_uring_prep_rw(IORING_OP_URING_CMD, sqe, to_driver(device)->fd, NULL, 0, 0);
	sqe->cmd_op = SLUICE_URING_LAUNCH;
	memcpy((char *)sqe + offsetof(struct io_uring_sqe, cmd), &payload, sizeof(payload));
}

void driver_prepare(const struct sluice_launch *launch, struct sluice_request *request,
		    struct io_uring_sqe *sqe)
{
	name_objects(to_driver_queue(request->queue), launch, &request->args, request->bindings);
	fill_sqe(sqe, request->queue->device, &request->args, 0);
	/* The caller may link it. */
	sqe->cmd_op |= SLUICE_URING_CHECK((uintptr_t)&request->args);
	io_uring_sqe_set_data(sqe, request);
}

static void give_up_ring(struct driver_queue *queue, int err)
{
	sluice_log(SLUICE_LOG_INFO, "%s: launching by ioctl, because io_uring says: %s",
		   queue->base.device->name, strerror(-err));
	if (queue->state == RING_READY)
		io_uring_queue_exit(&queue->ring);
	queue->state = RING_NONE;
}

static __attribute__((noinline)) void open_ring(struct driver_queue *queue)
{
	int err = io_uring_queue_init(1, &queue->ring, 0);

	if (err)
		give_up_ring(queue, err);
	else
		queue->state = RING_READY;
}

/* As the ioctl answers. The kernel is done with @args when this returns. */
static int launch_by_ring(struct driver_queue *queue, struct sluice_launch_args *args)
{
	struct io_uring *ring = &queue->ring;
	struct io_uring_cqe *cqe;
	int err;

	if (queue->state == RING_UNTRIED)
		open_ring(queue);
	if (queue->state == RING_NONE)
		return -EOPNOTSUPP;
	fill_sqe(io_uring_get_sqe(ring), queue->base.device, args, SLUICE_URING_NO_WAIT);
	err = io_uring_submit(ring);
	if (err != 1) {
		/* The SQE is still there, and points at this stack. */
		give_up_ring(queue, err < 0 ? err : -EAGAIN);
		return -EOPNOTSUPP;
	}
	/* Whatever interrupts this, the command is on its way, and its CQE will come. */
	while (io_uring_wait_cqe(ring, &cqe))
		continue;
	err = cqe->res;
	io_uring_cq_advance(ring, 1);
	return err;
}

int driver_launch(struct sluice_queue *base, const struct sluice_launch *launch,
		  struct sluice_launch_args *args)
{
	struct driver_queue *queue = to_driver_queue(base);
	struct sluice_binding bindings[SLUICE_MAX_SLOTS];
	int err = -EBUSY;

	name_objects(queue, launch, args, bindings);
	/* Rather than wait for the ring, a second thread takes the other way in. */
	if (!__atomic_test_and_set(&queue->ring_taken, __ATOMIC_ACQUIRE)) {
		err = launch_by_ring(queue, args);
		__atomic_clear(&queue->ring_taken, __ATOMIC_RELEASE);
	}
	/* This also covers a security policy that allows rings but not their commands. */
	if (err && !args->reply.refusal.reason)
		err = driver_call(base->device, SLUICE_IOC_LAUNCH, args);
	if (err)
		return driver_fail(base->device, err, "launch");
	if (args->reply.succeeded)
		__atomic_store_n(&queue->succeeded, args->reply.succeeded, __ATOMIC_RELEASE);
	return 0;
}

uint64_t driver_succeeded(struct sluice_queue *base)
{
	return __atomic_load_n(&to_driver_queue(base)->succeeded, __ATOMIC_ACQUIRE);
}

int driver_wait(struct sluice_queue *base, struct sluice_wait_args *args)
{
	args->queue = to_driver_queue(base)->handle;
	return driver_fail(base->device, driver_call(base->device, SLUICE_IOC_QUEUE_WAIT, args),
			   "wait");
}

int driver_set_eventfd(struct sluice_queue *base, int fd)
{
	struct sluice_eventfd_args args = { .queue = to_driver_queue(base)->handle, .fd = fd };

	return driver_fail(base->device, driver_call(base->device, SLUICE_IOC_QUEUE_EVENTFD, &args),
			   "use that eventfd");
}

static int control(struct sluice_queue *base, unsigned long request, const char *what)
{
	int err = driver_call_handle(base->device, request, to_driver_queue(base)->handle);

	return driver_fail(base->device, err, what);
}

int driver_cancel(struct sluice_queue *base)
{
	return control(base, SLUICE_IOC_QUEUE_CANCEL, "cancel");
}

int driver_resume(struct sluice_queue *base)
{
	return control(base, SLUICE_IOC_QUEUE_RESUME, "resume the queue");
}
