// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The ioctl front end: it copies arguments in and out, so that no handler has to. */
#include <linux/nospec.h>

#include "launch.h"

static int sluice_close(struct sluice_call *call)
{
	struct sluice_handle_args *args = &call->args.handle;

	return args->flags ? -EINVAL : sluice_handle_close(call->client, args->handle);
}

#define SLUICE_IOCTL(name, fn)                                                                    \
	[_IOC_NR(SLUICE_IOC_##name)] = { SLUICE_IOC_##name +                                      \
						 BUILD_BUG_ON_ZERO(_IOC_SIZE(SLUICE_IOC_##name) > \
								   sizeof(union sluice_args)),    \
					 fn }

static const struct sluice_ioctl {
	unsigned int cmd;
	int (*handler)(struct sluice_call *call);
} sluice_ioctls[] = {
	SLUICE_IOCTL(INFO, sluice_device_info),
	SLUICE_IOCTL(USAGE, sluice_device_usage),
	SLUICE_IOCTL(CLOSE, sluice_close),
	SLUICE_IOCTL(BUFFER_CREATE, sluice_buffer_create),
	SLUICE_IOCTL(BUFFER_REGISTER, sluice_buffer_register),
	SLUICE_IOCTL(BUFFER_IMPORT, sluice_buffer_import),
	SLUICE_IOCTL(BUFFER_COMMIT, sluice_buffer_commit),
	SLUICE_IOCTL(BUFFER_RELEASE, sluice_buffer_release),
	SLUICE_IOCTL(CONTEXT_CREATE, sluice_context_create),
	SLUICE_IOCTL(QUEUE_CREATE, sluice_queue_create),
	SLUICE_IOCTL(QUEUE_EVENTFD, sluice_queue_eventfd),
	SLUICE_IOCTL(QUEUE_WAIT, sluice_queue_wait),
	SLUICE_IOCTL(QUEUE_CANCEL, sluice_queue_cancel),
	SLUICE_IOCTL(QUEUE_RESUME, sluice_queue_resume),
};

/* Whether @cmd is @known, with an argument that may have grown. */
static bool sluice_cmd_is(unsigned int cmd, unsigned int known)
{
	return !((cmd ^ known) & ~IOCSIZE_MASK) && _IOC_SIZE(cmd) >= _IOC_SIZE(known);
}

static long sluice_ioctl_call(struct sluice_client *client, const struct sluice_ioctl *ioctl,
			      void __user *user, size_t user_size)
{
	struct sluice_call call = { .client = client };
	size_t size = _IOC_SIZE(ioctl->cmd);
	int err;

	memset(&call.args, 0, sizeof(call.args));
	if (ioctl->cmd & IOC_IN) {
		err = copy_struct_from_user(&call.args, size, user, user_size);
		if (err)
			return err;
	}
	/* Removal closes the handles only when no engine is at work, so a wait still means that. */
	if (READ_ONCE(client->sdev->dead) && ioctl->cmd != SLUICE_IOC_QUEUE_WAIT)
		return -ENODEV;
	err = ioctl->handler(&call);
	if (err == -ENOENT && READ_ONCE(client->sdev->dead))
		err = -ENODEV;
	/* After a failure too: it may have left a refusal. */
	if (ioctl->cmd & IOC_OUT &&
	    (copy_to_user(user, &call.args, size) || clear_user(user + size, user_size - size)))
		err = -EFAULT;
	if (call.created && err)
		sluice_handle_abort(call.created);
	else if (call.created)
		sluice_handle_publish(call.created);
	return err;
}

long sluice_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct sluice_client *client = file->private_data;
	void __user *user = (void __user *)arg;
	const struct sluice_ioctl *ioctl;
	unsigned int nr = _IOC_NR(cmd);

	if (sluice_cmd_is(cmd, SLUICE_IOC_LAUNCH))
		return sluice_launch_submit(client, user, _IOC_SIZE(cmd), 0, NULL);
	if (nr >= ARRAY_SIZE(sluice_ioctls))
		return -ENOTTY;
	ioctl = &sluice_ioctls[array_index_nospec(nr, ARRAY_SIZE(sluice_ioctls))];
	if (!ioctl->handler || !sluice_cmd_is(cmd, ioctl->cmd))
		return -ENOTTY;
	return sluice_ioctl_call(client, ioctl, user, _IOC_SIZE(cmd));
}
