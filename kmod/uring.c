// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The io_uring front end.
 *
 * Linux 6.10 to 6.13 issue a linked or retried command while it still points at its slot of the
 * ring, which the program may have reused. So the payload is read only once, and is compared with
 * the check in cmd_op, which every kernel copies early.
 */
#include "launch.h"

struct sluice_pdu {
	union {
		struct sluice_uring_cmd payload; /* until the launch is accepted */
		/* Under the device's lock. It has a queue while it is in that queue's commands. */
		struct sluice_pending pending;
	};
	int status;
};

static struct sluice_pdu *sluice_pdu(struct io_uring_cmd *cmd)
{
	BUILD_BUG_ON(sizeof(struct sluice_pdu) > sizeof(cmd->pdu));
	return (struct sluice_pdu *)cmd->pdu;
}

/* This may run after the task has died, and touches nothing of it. */
static void sluice_uring_done(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	io_uring_cmd_done(cmd, sluice_pdu(cmd)->status, issue_flags);
}

DEFINE_URING_TASK(sluice_uring_task, sluice_uring_done)

/* Called at most once for each deferred command, under the device's lock. */
void sluice_uring_complete(struct io_uring_cmd *cmd, int status)
{
	sluice_pdu(cmd)->pending.queue = NULL;
	sluice_pdu(cmd)->status = status;
	io_uring_cmd_complete_in_task(cmd, sluice_uring_task);
}

/* Complete @cmd when its launch ends. It may be gone when this returns. */
static void sluice_uring_defer(struct io_uring_cmd *cmd, unsigned int issue_flags,
			       struct sluice_queue *queue, u64 ticket)
{
	struct sluice_device *sdev = queue->object.client->sdev;
	struct sluice_result result;

	sluice_pdu(cmd)->pending = (struct sluice_pending){ .ticket = ticket };
	io_uring_cmd_mark_cancelable(cmd, issue_flags);
	spin_lock(&sdev->lock);
	if (ticket > queue->core.ended) {
		sluice_pdu(cmd)->pending.queue = queue;
		queue->commands[ticket % SLUICE_QUEUE_DEPTH] = cmd;
	} else {
		sdma_queue_result(&queue->core, ticket, &result);
		sluice_uring_complete(cmd, result.status);
	}
	spin_unlock(&sdev->lock);
}

/*
 * The ring is going away, and spins until its commands have. So this one ends now, and its launch,
 * which has references of its own, when it can.
 */
static int sluice_uring_cancel(struct sluice_device *sdev, struct io_uring_cmd *cmd,
			       unsigned int issue_flags)
{
	struct sluice_pending *pending = &sluice_pdu(cmd)->pending;
	struct sluice_queue *queue;

	spin_lock(&sdev->lock);
	queue = pending->queue;
	if (queue) {
		queue->commands[pending->ticket % SLUICE_QUEUE_DEPTH] = NULL;
		sluice_queue_stop(queue, pending->ticket);
	}
	spin_unlock(&sdev->lock);
	if (queue)
		io_uring_cmd_done(cmd, -ECANCELED, issue_flags);
	return 0;
}

/* Copy the payload, and check the copy. */
static int sluice_uring_read(struct io_uring_cmd *cmd, struct sluice_uring_cmd *payload)
{
	const struct sluice_uring_cmd *live = uring_cmd_payload(cmd);
	u32 check = cmd->cmd_op & ~SLUICE_URING_OP_MASK;

	if ((cmd->cmd_op & SLUICE_URING_OP_MASK) != SLUICE_URING_LAUNCH)
		return -ENOTTY;
	payload->args = READ_ONCE(live->args);
	payload->size = READ_ONCE(live->size);
	payload->flags = READ_ONCE(live->flags);
	if (check && check != SLUICE_URING_CHECK(payload->args))
		return -ESTALE;
	if (payload->flags & ~SLUICE_URING_NO_WAIT ||
	    payload->size < sizeof(struct sluice_launch_args))
		return -EINVAL;
	return payload->size > PAGE_SIZE ? -E2BIG : 0;
}

int sluice_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	struct sluice_uring_cmd *payload = &sluice_pdu(cmd)->payload;
	struct sluice_client *client = cmd->file->private_data;
	unsigned int flags = SLUICE_SUBMIT_URING;
	struct sluice_pending pending;
	int err;

	if (issue_flags & IO_URING_F_CANCEL)
		return sluice_uring_cancel(client->sdev, cmd, issue_flags);
	/* For a multishot command, some kernels take success to mean that it goes on. */
	if (issue_flags & IO_URING_F_IOPOLL || cmd->flags & IORING_URING_CMD_MULTISHOT)
		return -EOPNOTSUPP;
	if (issue_flags & IO_URING_F_NONBLOCK)
		flags |= SLUICE_SUBMIT_NONBLOCK;
	err = cmd->flags & IORING_URING_CMD_REISSUE ? 0 : sluice_uring_read(cmd, payload);
	if (err)
		return err;
	err = sluice_launch_submit(client, u64_to_user_ptr(payload->args), payload->size, flags,
				   payload->flags & SLUICE_URING_NO_WAIT ? NULL : &pending);
	if (err == -EAGAIN) {
		cmd->flags |= IORING_URING_CMD_REISSUE;
	} else if (err == -EIOCBQUEUED) {
		sluice_uring_defer(cmd, issue_flags, pending.queue, pending.ticket);
		sluice_object_put(&pending.queue->object);
	}
	return err;
}
