// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Reading a launch from user space, checking it and queueing it.
 *
 * A lone small copy has a budget of 3,000 instructions ("make bench-sdma"). That is the reason for
 * sluice_client.recent (it saves about 400), sluice_queue.spare (200), sluice_buffer.low (200),
 * sluice_get_words() (200), sluice_put_words() (70) and sdma_context.plain (400).
 */
#include "launch.h"
#include "trace.h"

/* Launches up to this size all take this much, and each queue keeps one for the next. */
#define SPARE_BYTES SZ_1K
/* With no more descriptors than this, even the slow checks are brief. */
#define NONBLOCK_DESCS 64

static struct sluice_launch *sluice_launch_alloc(struct sluice_queue *queue,
						 const struct sdma_context *context)
{
	size_t size = sizeof(struct sluice_launch) + sdma_run_size(context);
	struct sluice_launch *launch;

	if (size > SPARE_BYTES)
		launch = kvmalloc(size, SLUICE_GFP);
	else
		launch = xchg(&queue->spare, NULL) ?: kmalloc(SPARE_BYTES, SLUICE_GFP);
	if (launch)
		launch->spare = size <= SPARE_BYTES;
	return launch;
}

static bool sluice_launch_stays_serial(const struct sluice_launch *launch)
{
	/* It cannot be cancelled or timed out, so it must stay brief whatever the setting. */
	return !launch->no_cpu && !launch->awkward &&
	       sdma_run_is_brief(&launch->run, min_t(u64, READ_ONCE(sluice_inline_bytes), SZ_1M));
}

/* copy_from_user() of a few words, in a quarter of the instructions. True if it failed. */
static __always_inline bool sluice_get_words(void *to, const void __user *from, size_t size)
{
	if (!user_read_access_begin(from, size))
		return true;
#pragma GCC unroll 8
	for (size_t i = 0; i < size; i += sizeof(u64)) {
		u64 word;

		unsafe_get_user(word, (const u64 __user *)(from + i), fault);
		memcpy(to + i, &word, sizeof(word));
	}
	user_read_access_end();
	return false;
fault:
	user_read_access_end();
	return true;
}

/* copy_to_user(), likewise. */
static __always_inline bool sluice_put_words(void __user *to, const void *from, size_t size)
{
	if (!user_write_access_begin(to, size))
		return true;
#pragma GCC unroll 8
	for (size_t i = 0; i < size; i += sizeof(u64)) {
		u64 word;

		memcpy(&word, from + i, sizeof(word));
		unsafe_put_user(word, (u64 __user *)(to + i), fault);
	}
	user_write_access_end();
	return false;
fault:
	user_write_access_end();
	return true;
}

static int sluice_launch_bind_slot(struct sluice_launch *launch, struct sdma_slot *slot,
				   const struct sluice_binding __user *user,
				   struct sluice_refusal *refusal)
{
	struct sluice_binding binding;
	struct sluice_buffer *buffer;

	if (sluice_get_words(&binding, user, sizeof(binding)))
		return -EFAULT;
	if (binding.pad)
		return sdma_refuse(refusal, SLUICE_REASON_RESERVED, 0, 0);
	buffer = sluice_object_get(sluice_launch_client(launch), binding.handle,
				   &sluice_buffer_type);
	if (!buffer)
		return sdma_refuse(refusal, SLUICE_REASON_HANDLE, binding.handle, 0);
	slot->buffer = buffer;
	slot->offset = binding.offset;
	slot->size = buffer->size;
	slot->read_only = buffer->read_only;
	launch->awkward |= buffer->awkward;
	return 0;
}

/* Read the launch's arrays. On success, it has a reference to the buffer of each slot. */
static int sluice_launch_bind(struct sluice_launch *launch, struct sluice_launch_args *args)
{
	const struct sluice_slicing __user *slicings = u64_to_user_ptr(args->slicings);
	const struct sluice_binding __user *bindings = u64_to_user_ptr(args->bindings);
	struct sdma_run *run = &launch->run;

	for (u32 i = 0; i < run->context->nr_slicings; i++)
		if (sluice_get_words(&run->slicings[i], &slicings[i], sizeof(*slicings)))
			return -EFAULT;
	for (u32 i = 0; i < run->context->nr_slots; i++) {
		int err = sluice_launch_bind_slot(launch, &run->slots[i], &bindings[i],
						  &args->reply.refusal);

		if (err) {
			sluice_launch_put_buffers(launch, i);
			return err;
		}
	}
	return 0;
}

static bool sluice_launch_would_block(const struct sluice_launch *launch)
{
	return launch->nonblock && launch->context->core.nr_descs > NONBLOCK_DESCS;
}

static int sluice_launch_check(struct sluice_launch *launch, struct sluice_launch_args *args)
{
	struct sdma_run *run = &launch->run;
	int err = sdma_check_bounds(run, args->first, args->count, &args->reply.refusal);
	void *scratch;

	if (err || !sdma_may_overlap(run))
		return err;
	if (sluice_launch_would_block(launch))
		return -EAGAIN;
	scratch = kvmalloc(sdma_scratch_size(run->context->nr_descs), SLUICE_GFP);
	if (!scratch)
		return -ENOMEM;
	err = sdma_check_overlap(run, scratch, &args->reply.refusal);
	kvfree(scratch);
	return err;
}

/* A slot's hull has pages missing, but they may lie between its descriptors. */
static noinline int sluice_launch_check_holes(const struct sluice_launch *launch, u32 slot,
					      struct sluice_refusal *refusal)
{
	const struct sdma_run *run = &launch->run;
	struct sdma_range range;

	if (sluice_launch_would_block(launch))
		return -EAGAIN;
	for (u32 access = 0; sdma_next_reach(run, slot, &access, &range); access++) {
		if (!sluice_buffer_is_committed(run->slots[slot].buffer, &range))
			return sdma_refuse(refusal, SLUICE_REASON_UNCOMMITTED, sdma_desc_of(access),
					   slot);
		cond_resched();
	}
	return 0;
}

static int sluice_launch_check_pages(const struct sluice_launch *launch,
				     struct sluice_refusal *refusal)
{
	const struct sdma_run *run = &launch->run;
	int err = 0;

	for (u32 i = 0; !err && i < run->context->nr_slots; i++)
		if (!sluice_buffer_is_committed(run->slots[i].buffer, &run->slots[i].use.hull))
			err = sluice_launch_check_holes(launch, i, refusal);
	return err;
}

static struct sluice_launch *sluice_launch_new(struct sluice_queue *queue,
					       struct sluice_launch_args *args)
{
	struct sluice_refusal *refusal = &args->reply.refusal;
	struct sluice_context *context;
	struct sluice_launch *launch;
	int err;

	context = sluice_object_get(queue->object.client, args->context, &sluice_context_type);
	if (!context)
		return ERR_PTR(sdma_refuse(refusal, SLUICE_REASON_HANDLE, args->context, 0));
	err = sdma_check_launch(&context->core, args, refusal);
	if (err)
		goto put_context;
	err = -ENOMEM;
	launch = sluice_launch_alloc(queue, &context->core);
	if (!launch)
		goto put_context;
	launch->queue = queue;
	launch->context = context;
	launch->timeout_ms = args->timeout_ms ?: SLUICE_DEFAULT_TIMEOUT_MS;
	launch->no_cpu = args->flags & SLUICE_LAUNCH_NO_CPU;
	launch->awkward = false;
	launch->state = SLUICE_LAUNCH_WAITING;
	sdma_run_init(&launch->run, &context->core, launch->storage);
	return launch;

put_context:
	sluice_object_put(&context->object);
	return ERR_PTR(err);
}

/* Check the launch, and make it hold its memory. */
static int sluice_launch_prepare(struct sluice_launch *launch, struct sluice_launch_args *args)
{
	struct sluice_client *client = sluice_launch_client(launch);
	int err = sluice_launch_bind(launch, args);

	if (err)
		return err;
	err = sluice_launch_check(launch, args);
	if (err) {
		sluice_launch_put_buffers(launch, launch->context->core.nr_slots);
		return err;
	}
	mutex_lock(&client->lock);
	list_add_tail(&launch->node, &client->launches);
	mutex_unlock(&client->lock);
	err = sluice_launch_check_pages(launch, &args->reply.refusal);
	if (err) {
		sluice_launch_let_go(launch);
		return err;
	}
	if (!sluice_launch_stays_serial(launch))
		sdma_run_start(&launch->run);
	return 0;
}

/* Give the launch its ticket, under the device's lock. */
static int sluice_launch_enqueue(struct sluice_launch *launch, struct sluice_launch_reply *reply,
				 bool uring)
{
	struct sluice_queue *queue = launch->queue;
	struct sluice_client *client = queue->object.client;
	struct sluice_device *sdev = client->sdev;
	int err;

	if (sdev->dead || (launch->awkward && sluice_launch_is_orphaned(launch)))
		return -ENODEV;
	if (queue->closed)
		return sdma_refuse(&reply->refusal, SLUICE_REASON_HANDLE, queue->object.handle, 0);
	if (launch->no_cpu && !sdev->nr_channels)
		return sdma_refuse(&reply->refusal, SLUICE_REASON_NO_CHANNEL, 0, 0);
	err = sdma_queue_push(&queue->core, &launch->run, &reply->refusal);
	if (err)
		return err;
	reply->ticket = launch->run.result.ticket;
	trace_sluice_launch(launch);
	if (uring) {
		client->counters.uring_launches++;
		sdev->counters.uring_launches++;
	} else {
		client->counters.ioctl_launches++;
		sdev->counters.ioctl_launches++;
	}
	return 0;
}

/* True if the submitter keeps the launch, to run it at once. Otherwise its queue has it. */
static bool sluice_launch_dispatch(struct sluice_launch *launch)
{
	struct sluice_queue *queue = launch->queue;
	bool first = launch->run.result.ticket == queue->core.ended + 1;

	if (first && launch->run.serial) {
		launch->run.exclusive = true;
		return true;
	}
	kref_get(&queue->object.ref);
	if (first)
		sluice_launch_start(launch);
	return false;
}

static int sluice_launch_on(struct sluice_queue *queue, struct sluice_launch_args *args,
			    unsigned int flags)
{
	struct sluice_launch *launch = sluice_launch_new(queue, args);
	struct sluice_device *sdev = queue->object.client->sdev;
	bool kept;
	int err;

	if (IS_ERR(launch))
		return PTR_ERR(launch);
	launch->nonblock = flags & SLUICE_SUBMIT_NONBLOCK;
	err = sluice_launch_prepare(launch, args);
	if (err)
		goto free_launch;
	spin_lock(&sdev->lock);
	err = sluice_launch_enqueue(launch, &args->reply, flags & SLUICE_SUBMIT_URING);
	kept = !err && sluice_launch_dispatch(launch);
	spin_unlock(&sdev->lock);
	if (err)
		goto let_go;
	if (kept) {
		sluice_cpu_run(&launch->run);
		sluice_launch_retire(launch);
		args->reply.succeeded = args->reply.ticket;
	}
	return 0;

let_go:
	sluice_launch_let_go(launch);
free_launch:
	sluice_launch_free(launch);
	return err;
}

/*
 * For both front ends. If there is @pending, and the launch has been accepted but has not ended
 * here, this fills it in, with a reference to the queue, and returns -EIOCBQUEUED.
 */
int sluice_launch_submit(struct sluice_client *client, struct sluice_launch_args __user *user,
			 size_t size, unsigned int flags, struct sluice_pending *pending)
{
	struct sluice_launch_args args;
	struct sluice_queue *queue;
	int err;

	if (likely(size == sizeof(args)))
		err = sluice_get_words(&args, user, offsetof(typeof(args), reply)) ? -EFAULT : 0;
	else
		err = copy_struct_from_user(&args, sizeof(args), user, size);
	/* Once the launch is queued, it is too late to say EFAULT. */
	err = err ?: put_user(0, &user->reply.ticket);
	if (err)
		return err;
	args.reply = (struct sluice_launch_reply){};
	queue = sluice_object_get(client, args.queue, &sluice_queue_type);
	if (queue)
		err = sluice_launch_on(queue, &args, flags);
	else
		err = sdma_refuse(&args.reply.refusal, SLUICE_REASON_HANDLE, args.queue, 0);
	if (err && READ_ONCE(client->sdev->dead)) {
		args.reply.refusal = (struct sluice_refusal){};
		err = -ENODEV;
	}
	if (sluice_put_words(&user->reply, &args.reply, sizeof(args.reply)) && err)
		err = -EFAULT;
	if (pending && !err && !args.reply.succeeded) {
		*pending = (struct sluice_pending){ queue, args.reply.ticket };
		return -EIOCBQUEUED;
	}
	if (queue)
		sluice_object_put(&queue->object);
	return err;
}
