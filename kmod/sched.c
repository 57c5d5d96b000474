// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Sharing engines among launches.
 *
 * Engines pull. Each turn goes to the next user, then to that user's next client, and within it to
 * the next launch, so nobody gains from more files, more queues or larger launches. CPU workers pull
 * only while no channel works.
 */
#include "launch.h"

/* It counts as in flight until another engine has taken and finished it. */
struct sluice_leftover {
	struct list_head node;
	struct sdma_piece piece;
};

void sluice_engine_init(struct sluice_engine *engine, struct sluice_device *sdev, work_func_t fn,
			bool dma)
{
	engine->sdev = sdev;
	engine->dma = dma;
	INIT_DELAYED_WORK(&engine->work, fn);
	INIT_LIST_HEAD(&engine->idle);
}

/* Safe in any context. */
void sluice_engine_kick(struct sluice_engine *engine)
{
	mod_delayed_work(sluice_wq, &engine->work, 0);
}

static void sluice_engine_rest(struct sluice_engine *engine)
{
	struct sluice_device *sdev = engine->sdev;

	list_move_tail(&engine->idle, engine->dma ? &sdev->idle_channels : &sdev->idle_workers);
}

/* Wake one engine. If it leaves work behind, it wakes the next. */
static void sluice_sched_wake(struct sluice_device *sdev)
{
	struct list_head *idle = sdev->nr_channels ? &sdev->idle_channels : &sdev->idle_workers;
	struct sluice_engine *engine;

	if (list_empty(&sdev->ready) || list_empty(idle))
		return;
	engine = list_first_entry(idle, struct sluice_engine, idle);
	list_del_init(&engine->idle);
	sluice_engine_kick(engine);
}

void sluice_engine_set_working(struct sluice_engine *engine, bool working)
{
	struct sluice_device *sdev = engine->sdev;

	spin_lock(&sdev->lock);
	if (engine->working != working) {
		engine->working = working;
		if (engine->dma)
			WRITE_ONCE(sdev->nr_channels, sdev->nr_channels + (working ? 1 : -1));
		if (working)
			sluice_engine_rest(engine);
		else
			list_del_init(&engine->idle);
		sluice_sched_wake(sdev);
	}
	spin_unlock(&sdev->lock);
}

/* Call after any change to a launch's run: it is listed exactly while it has a piece ready. */
void sluice_sched_update(struct sluice_launch *launch)
{
	struct sluice_client *client = sluice_launch_client(launch);
	struct sluice_device *sdev = client->sdev;
	struct sluice_user *user = client->user;

	lockdep_assert_held(&sdev->lock);
	if (!sluice_launch_is_scheduled(launch))
		return;
	if (!list_empty(&launch->leftovers) || sdma_run_ready(&launch->run)) {
		if (list_empty(&launch->ready_node))
			list_add_tail(&launch->ready_node, &client->ready);
		if (list_empty(&client->ready_node))
			list_add_tail(&client->ready_node, &user->ready);
		if (list_empty(&user->ready_node))
			list_add_tail(&user->ready_node, &sdev->ready);
	} else {
		list_del_init(&launch->ready_node);
		if (list_empty(&client->ready))
			list_del_init(&client->ready_node);
		if (list_empty(&user->ready))
			list_del_init(&user->ready_node);
		if (!launch->run.in_flight) {
			launch->run.exclusive = true;
			sluice_launch_defer(launch);
		}
	}
	sluice_sched_wake(sdev);
}

static u32 sluice_launch_take(struct sluice_launch *launch, struct sdma_piece *pieces, u32 count)
{
	struct sluice_leftover *leftover;

	leftover = list_first_entry_or_null(&launch->leftovers, struct sluice_leftover, node);
	if (!leftover)
		return sdma_run_take(&launch->run, pieces, count, SLUICE_TURN_BYTES);
	sdma_run_move(&launch->run, &leftover->piece, pieces);
	list_del(&leftover->node);
	kfree(leftover);
	return 1;
}

/*
 * Take a turn: up to @count pieces of one launch, which stays alive until they are finished.
 * With none to take, the engine is kicked when there are.
 */
u32 sluice_sched_take(struct sluice_engine *engine, struct sluice_launch **launch,
		      struct sdma_piece *pieces, u32 count)
{
	struct sluice_device *sdev = engine->sdev;
	struct sluice_client *client;
	struct sluice_user *user;
	u32 taken = 0;

	spin_lock(&sdev->lock);
	if (!engine->working)
		goto unlock;
	if (list_empty(&sdev->ready) || (!engine->dma && sdev->nr_channels)) {
		sluice_engine_rest(engine);
		goto unlock;
	}
	list_del_init(&engine->idle);
	user = list_first_entry(&sdev->ready, struct sluice_user, ready_node);
	client = list_first_entry(&user->ready, struct sluice_client, ready_node);
	*launch = list_first_entry(&client->ready, struct sluice_launch, ready_node);
	list_rotate_left(&sdev->ready);
	list_rotate_left(&user->ready);
	list_rotate_left(&client->ready);
	taken = sluice_launch_take(*launch, pieces, count);
	sluice_sched_update(*launch);
unlock:
	spin_unlock(&sdev->lock);
	return taken;
}

/* Leave all of @piece to another engine. The launch may be gone when this returns. */
void sluice_sched_give_back(struct sluice_launch *launch, struct sdma_piece *piece)
{
	/* A channel that goes out of service has only a few, and nothing else to do with them. */
	struct sluice_leftover *leftover = kmalloc(sizeof(*leftover), GFP_KERNEL | __GFP_NOFAIL);
	struct sluice_device *sdev = sluice_launch_client(launch)->sdev;

	spin_lock(&sdev->lock);
	sdma_run_move(&launch->run, piece, &leftover->piece);
	list_add_tail(&leftover->node, &launch->leftovers);
	sluice_sched_update(launch);
	spin_unlock(&sdev->lock);
}

/* The pieces are done, well or not. The launch may be gone when this returns. */
void sluice_sched_finish(struct sluice_launch *launch, struct sdma_piece *pieces, u32 count,
			 const struct sluice_outcome *outcome)
{
	struct sluice_device *sdev = sluice_launch_client(launch)->sdev;

	spin_lock(&sdev->lock);
	launch->run.result.engine_bytes += outcome->engine_bytes;
	launch->run.result.cpu_bytes += outcome->cpu_bytes;
	for (u32 i = 0; i < count; i++)
		sdma_run_finish(&launch->run, &pieces[i], outcome->status);
	sluice_sched_update(launch);
	spin_unlock(&sdev->lock);
}
