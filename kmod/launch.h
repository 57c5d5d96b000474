/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Contexts, queues and launches, and the engines' view of them. launch.c tells their life. */
#ifndef SLUICE_LAUNCH_H
#define SLUICE_LAUNCH_H

#include "driver.h"

/* The most that an engine takes from one launch before it turns to the next. */
#define SLUICE_TURN_BYTES SZ_256K

struct sluice_context {
	struct sluice_object object;
	struct sdma_context core;
	u64 storage[];
};

struct sluice_queue {
	struct sluice_object object;
	wait_queue_head_t wait;
	struct eventfd_ctx *eventfd;
	bool closed;
	struct sluice_launch *spare; /* storage for the next launch; taken and given with xchg() */
	struct io_uring_cmd *commands[SLUICE_QUEUE_DEPTH]; /* to complete, by ticket */
	struct sdma_queue core;
};

enum sluice_launch_state {
	SLUICE_LAUNCH_WAITING, /* engines have not been given it */
	SLUICE_LAUNCH_RUNNING,
	SLUICE_LAUNCH_OVERDUE, /* its timeout has passed */
	SLUICE_LAUNCH_ABANDONED, /* it has been reported, though an engine still has a piece */
};

struct sluice_launch {
	struct sluice_queue *queue;
	struct sluice_context *context;
	struct list_head node; /* in the client's launches */
	struct list_head ready_node; /* in the client's ready, or in a lane */
	struct list_head leftovers; /* pieces that an engine has given back */
	enum sluice_launch_state state;
	unsigned int timeout_ms;
	bool spare; /* its storage can serve as its queue's spare */
	bool no_cpu;
	bool nonblock; /* SLUICE_SUBMIT_NONBLOCK */
	bool awkward; /* one of its buffers is */
	struct delayed_work watchdog;
	struct sdma_run run;
	u64 storage[];
};

#define SLUICE_SUBMIT_URING BIT(0)
#define SLUICE_SUBMIT_NONBLOCK BIT(1) /* fail with -EAGAIN rather than begin a long check */

/* A launch that has been accepted and may not have ended. */
struct sluice_pending {
	struct sluice_queue *queue;
	u64 ticket;
};

/* What an engine has done with a piece. */
struct sluice_outcome {
	int status;
	u64 engine_bytes, cpu_bytes;
};

/* context.c */
extern const struct sluice_object_type sluice_context_type;
int sluice_context_create(struct sluice_call *call);

/* cpu.c */
void sluice_cpu_run(struct sdma_run *run);
void sluice_cpu_move(const struct sluice_launch *launch, const struct sdma_piece *piece,
		     struct sluice_outcome *outcome);
void sluice_cpu_work(struct work_struct *work);

/* launch.c */
void sluice_launch_put_buffers(struct sluice_launch *launch, u32 count);
void sluice_launch_let_go(struct sluice_launch *launch);
void sluice_launch_free(struct sluice_launch *launch);
void sluice_launch_retire(struct sluice_launch *launch);
void sluice_launch_defer(struct sluice_launch *launch);
void sluice_lane_init(struct sluice_lane *lane, struct sluice_device *sdev);
void sluice_launch_start(struct sluice_launch *launch);
bool sluice_launch_is_orphaned(const struct sluice_launch *launch);
bool sluice_launches_hold(struct sluice_buffer *buffer, u64 start, u64 end);
bool sluice_launches_stop(struct sluice_client *client, const struct sluice_device *dead);

/* queue.c */
extern const struct sluice_object_type sluice_queue_type;
int sluice_queue_create(struct sluice_call *call);
int sluice_queue_eventfd(struct sluice_call *call);
int sluice_queue_wait(struct sluice_call *call);
int sluice_queue_cancel(struct sluice_call *call);
int sluice_queue_resume(struct sluice_call *call);
void sluice_queue_stop(struct sluice_queue *queue, u64 ticket);
void sluice_queue_report(struct sluice_launch *launch);

/* sched.c */
void sluice_engine_init(struct sluice_engine *engine, struct sluice_device *sdev, work_func_t fn,
			bool dma);
void sluice_engine_kick(struct sluice_engine *engine);
void sluice_engine_set_working(struct sluice_engine *engine, bool working);
void sluice_sched_update(struct sluice_launch *launch);
u32 sluice_sched_take(struct sluice_engine *engine, struct sluice_launch **launch,
		      struct sdma_piece *pieces, u32 count);
void sluice_sched_give_back(struct sluice_launch *launch, struct sdma_piece *piece);
void sluice_sched_finish(struct sluice_launch *launch, struct sdma_piece *pieces, u32 count,
			 const struct sluice_outcome *outcome);

/* submit.c */
int sluice_launch_submit(struct sluice_client *client, struct sluice_launch_args __user *user,
			 size_t size, unsigned int flags, struct sluice_pending *pending);

/* uring.c */
int sluice_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags);
void sluice_uring_complete(struct io_uring_cmd *cmd, int status);

static inline struct sluice_client *sluice_launch_client(const struct sluice_launch *launch)
{
	return launch->queue->object.client;
}

/* Whether engines have it. Under the device's lock. */
static inline bool sluice_launch_is_scheduled(const struct sluice_launch *launch)
{
	return launch->state != SLUICE_LAUNCH_WAITING && !launch->run.exclusive;
}

static inline struct sluice_launch *sluice_queue_head(const struct sluice_queue *queue)
{
	struct sdma_run *run = sdma_queue_head(&queue->core);

	return run ? container_of(run, struct sluice_launch, run) : NULL;
}

#endif
