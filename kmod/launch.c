// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The life of a launch, once submit.c has accepted it.
 *
 *   WAITING --+-- serial: the submitter, or its user's lane, runs all of it ------+
 *             |                                                                   +--> retired
 *             +-- RUNNING --timeout--> OVERDUE --grace--> ABANDONED               |
 *                    +--------------------+-------------------+-- no piece left --+
 *
 * A run is "serial" if it is too brief to share among engines. It becomes "exclusive" when one
 * thread takes it over, to run it serially or because engines are done with it: from then on,
 * nothing can stop it or change its result.
 *
 * A queued launch holds a reference to its queue. Whoever retires a launch lets go of its memory
 * before reporting it, so that a waiter finds that free. The one exception is a launch that an
 * engine will not give back: the watchdog reports it, and it holds on.
 */
#include "launch.h"

/* How long pieces in flight have to come back after the timeout. */
#define GRACE_MS 200

void sluice_launch_put_buffers(struct sluice_launch *launch, u32 count)
{
	for (u32 i = 0; i < count; i++)
		sluice_object_put(&((struct sluice_buffer *)launch->run.slots[i].buffer)->object);
}

void sluice_launch_let_go(struct sluice_launch *launch)
{
	struct sluice_client *client = sluice_launch_client(launch);

	mutex_lock(&client->lock);
	list_del(&launch->node);
	mutex_unlock(&client->lock);
	sluice_launch_put_buffers(launch, launch->context->core.nr_slots);
}

void sluice_launch_free(struct sluice_launch *launch)
{
	struct sluice_context *context = launch->context;

	if (launch->spare)
		launch = xchg(&launch->queue->spare, launch);
	if (launch)
		kvfree(launch);
	sluice_object_put(&context->object);
}

bool sluice_launches_hold(struct sluice_buffer *buffer, u64 start, u64 end)
{
	struct sluice_client *client = buffer->object.client;
	struct sluice_launch *launch;

	lockdep_assert_held(&client->lock);
	list_for_each_entry(launch, &client->launches, node) {
		if (sdma_run_touches(&launch->run, buffer, start, end))
			return true;
		cond_resched();
	}
	return false;
}

/* Whether a buffer of the launch is on loan from a device that has been removed. */
bool sluice_launch_is_orphaned(const struct sluice_launch *launch)
{
	for (u32 i = 0; i < launch->context->core.nr_slots; i++) {
		const struct sluice_buffer *buffer = launch->run.slots[i].buffer;

		if (buffer->home && READ_ONCE(buffer->home->dead))
			return true;
	}
	return false;
}

/*
 * Stop the client's launches that need @dead; true if one may still touch memory. One that has no
 * ticket yet will be refused.
 */
bool sluice_launches_stop(struct sluice_client *client, const struct sluice_device *dead)
{
	struct sluice_device *sdev = client->sdev;
	struct sluice_launch *launch;
	bool busy = false;

	mutex_lock(&client->lock);
	list_for_each_entry(launch, &client->launches, node) {
		struct sdma_run *run = &launch->run;

		if (sdev != dead && !sluice_launch_is_orphaned(launch))
			continue;
		spin_lock(&sdev->lock);
		if (run->result.ticket && !run->exclusive) {
			sdma_run_stop(run, -ENODEV);
			sluice_sched_update(launch);
		}
		busy |= run->exclusive || run->in_flight;
		spin_unlock(&sdev->lock);
		cond_resched();
	}
	mutex_unlock(&client->lock);
	return busy;
}

static void sluice_count_bytes(struct sluice_counters *counters, const struct sluice_result *result)
{
	counters->engine_bytes += result->engine_bytes;
	counters->cpu_bytes += result->cpu_bytes;
}

void sluice_launch_retire(struct sluice_launch *launch)
{
	struct sluice_client *client = sluice_launch_client(launch);
	struct sluice_device *sdev = client->sdev;

	sluice_launch_let_go(launch);
	spin_lock(&sdev->lock);
	sluice_count_bytes(&client->counters, &launch->run.result);
	sluice_count_bytes(&sdev->counters, &launch->run.result);
	if (launch->state != SLUICE_LAUNCH_ABANDONED)
		sluice_queue_report(launch);
	spin_unlock(&sdev->lock);
	sluice_launch_free(launch);
}

/* A user has only so many lanes, so more queues and more files gain no more threads. */
void sluice_launch_defer(struct sluice_launch *launch)
{
	struct sluice_client *client = sluice_launch_client(launch);
	struct sluice_lane *lane = &client->user->lanes[client->id % sluice_workers];

	lockdep_assert_held(&lane->sdev->lock);
	list_add_tail(&launch->ready_node, &lane->launches);
	queue_work(sluice_client_wq, &lane->work);
}

/* One launch each time, so that other lanes get their turn. */
static void sluice_lane_work(struct work_struct *work)
{
	struct sluice_lane *lane = container_of(work, struct sluice_lane, work);
	struct sluice_launch *launch;
	struct sluice_queue *queue;

	spin_lock(&lane->sdev->lock);
	launch = list_first_entry(&lane->launches, struct sluice_launch, ready_node);
	list_del(&launch->ready_node);
	if (!list_empty(&lane->launches))
		queue_work(sluice_client_wq, work);
	spin_unlock(&lane->sdev->lock);

	queue = launch->queue;
	if (launch->run.serial)
		sluice_cpu_run(&launch->run);
	else
		cancel_delayed_work_sync(&launch->watchdog);
	sluice_launch_retire(launch);
	sluice_object_put(&queue->object);
}

void sluice_lane_init(struct sluice_lane *lane, struct sluice_device *sdev)
{
	lane->sdev = sdev;
	INIT_WORK(&lane->work, sluice_lane_work);
	INIT_LIST_HEAD(&lane->launches);
}

static void sluice_launch_watchdog(struct work_struct *work)
{
	struct sluice_launch *launch = container_of(work, struct sluice_launch, watchdog.work);
	struct sluice_client *client = sluice_launch_client(launch);
	struct sluice_device *sdev = client->sdev;
	bool late;

	spin_lock(&sdev->lock);
	late = sluice_launch_is_scheduled(launch) && launch->state == SLUICE_LAUNCH_RUNNING;
	if (late) {
		launch->state = SLUICE_LAUNCH_OVERDUE;
		queue_delayed_work(sluice_wq, &launch->watchdog, msecs_to_jiffies(GRACE_MS));
		sdma_run_stop(&launch->run, -ETIMEDOUT);
		sluice_sched_update(launch);
	} else if (sluice_launch_is_scheduled(launch)) {
		launch->state = SLUICE_LAUNCH_ABANDONED;
		/* This outranks any earlier failure: only it warns that memory is still held. */
		launch->run.result.status = -ETIMEDOUT;
		sluice_queue_report(launch);
	}
	spin_unlock(&sdev->lock);
	if (late)
		sluice_event(sdev, SLUICE_EVENT_TIMEOUT, client, NULL, 0);
}

/* @launch has reached the head of its queue. */
void sluice_launch_start(struct sluice_launch *launch)
{
	lockdep_assert_held(&sluice_launch_client(launch)->sdev->lock);
	if (launch->run.serial) {
		launch->run.exclusive = true;
		sluice_launch_defer(launch);
		return;
	}
	INIT_LIST_HEAD(&launch->ready_node);
	INIT_LIST_HEAD(&launch->leftovers);
	INIT_DELAYED_WORK(&launch->watchdog, sluice_launch_watchdog);
	queue_delayed_work(sluice_wq, &launch->watchdog, msecs_to_jiffies(launch->timeout_ms) + 1);
	launch->state = SLUICE_LAUNCH_RUNNING;
	sluice_sched_update(launch);
}
