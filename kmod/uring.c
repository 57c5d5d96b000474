// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The io_uring front end.
 *
 * It never reads the SQE. Linux 6.12 issues a linked command while it still points at its slot of
 * the ring, which the program may have reused by then. Only cmd_op and user_data are copied early
 * on every kernel, so user_data is the address of the arguments.
 */
#include "launch.h"

struct sluice_pdu {
	u64 ticket;
	struct sluice_queue
		*queue; /* while it is in the queue's commands; under the device's lock */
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
	sluice_pdu(cmd)->queue = NULL;
	sluice_pdu(cmd)->status = status;
	io_uring_cmd_complete_in_task(cmd, sluice_uring_task);
}

/* Complete @cmd when the launch @ticket ends. It may be gone when this returns. */
int sluice_uring_defer(struct io_uring_cmd *cmd, unsigned int issue_flags,
		       struct sluice_queue *queue, u64 ticket)
{
	struct sluice_device *sdev = queue->object.client->sdev;
	struct sluice_result result;

	*sluice_pdu(cmd) = (struct sluice_pdu){ .ticket = ticket };
	io_uring_cmd_mark_cancelable(cmd, issue_flags);
	spin_lock(&sdev->lock);
	if (ticket > queue->core.ended) {
		sluice_pdu(cmd)->queue = queue;
		queue->commands[ticket % SLUICE_QUEUE_DEPTH] = cmd;
	} else {
		sdma_queue_result(&queue->core, ticket, &result);
		sluice_uring_complete(cmd, result.status);
	}
	spin_unlock(&sdev->lock);
	return -EIOCBQUEUED;
}

/*
 * The ring is going away, and spins until its commands have. So this one ends now, and its launch,
 * which has references of its own, when it can.
 */
static int sluice_uring_cancel(struct sluice_device *sdev, struct io_uring_cmd *cmd,
			       unsigned int issue_flags)
{
	struct sluice_pdu *pdu = sluice_pdu(cmd);
	struct sluice_queue *queue;

	spin_lock(&sdev->lock);
	queue = pdu->queue;
	if (queue) {
		queue->commands[pdu->ticket % SLUICE_QUEUE_DEPTH] = NULL;
		sluice_queue_stop(queue, pdu->ticket);
	}
	spin_unlock(&sdev->lock);
	if (queue)
		io_uring_cmd_done(cmd, -ECANCELED, issue_flags);
	return 0;
}

int sluice_uring_cmd(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
	struct sluice_client *client = cmd->file->private_data;
	u64 user_data = cmd_to_io_kiocb(cmd)->cqe.user_data;

	if (issue_flags & IO_URING_F_CANCEL)
		return sluice_uring_cancel(client->sdev, cmd, issue_flags);
	if (!sluice_cmd_is(cmd->cmd_op, SLUICE_IOC_LAUNCH))
		return -ENOTTY;
	if (issue_flags & IO_URING_F_IOPOLL)
		return -EOPNOTSUPP;
	return sluice_launch_submit(client, u64_to_user_ptr(user_data), _IOC_SIZE(cmd->cmd_op), cmd,
				    issue_flags);
}
