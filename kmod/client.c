// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Open files, and the handles by which they name their objects. */
#include <linux/module.h>

#include "launch.h"

static DEFINE_XARRAY_ALLOC1(sluice_clients);

static void sluice_client_free(struct kref *ref)
{
	struct sluice_client *client = container_of(ref, struct sluice_client, ref);

	xa_cmpxchg(&sluice_clients, client->id, client, NULL, 0);
	if (client->user)
		sluice_user_put(client->sdev, client->user);
	sluice_device_put(client->sdev);
	put_pid(client->pid);
	xa_destroy(&client->handles);
	mutex_destroy(&client->lock);
	kfree(client);
	/* Our caller holds a file or a dump, or is work or a removal that unloading waits for. */
	module_put(THIS_MODULE);
}

/* May sleep. */
void sluice_client_put(struct sluice_client *client)
{
	kref_put(&client->ref, sluice_client_free);
}

/* The first client of any device from *@id on, with a reference; or NULL. */
struct sluice_client *sluice_client_next(unsigned long *id)
{
	struct sluice_client *client;

	xa_lock(&sluice_clients);
	xa_for_each_start(&sluice_clients, *id, client, *id)
		if (kref_get_unless_zero(&client->ref))
			break;
	xa_unlock(&sluice_clients);
	return client;
}

void sluice_object_init(struct sluice_object *object, struct sluice_client *client,
			const struct sluice_object_type *type)
{
	kref_init(&object->ref);
	kref_get(&client->ref);
	object->client = client;
	object->type = type;
}

void sluice_object_free(struct kref *ref)
{
	struct sluice_object *object = container_of(ref, struct sluice_object, ref);
	struct sluice_client *client = object->client;

	object->type->free(object);
	sluice_client_put(client);
}

/* Takes over the caller's reference, also on failure. Handles are reused as late as possible. */
int sluice_handle_reserve(struct sluice_call *call, struct sluice_object *object, u32 *handle)
{
	struct sluice_client *client = call->client;
	int err = xa_alloc_cyclic(&client->handles, &object->handle, NULL,
				  XA_LIMIT(1, SLUICE_MAX_HANDLES), &client->next_handle,
				  SLUICE_GFP);

	if (err < 0) {
		sluice_object_put(object);
		return err == -EBUSY ? -EMFILE : err;
	}
	*handle = object->handle;
	call->created = object;
	return 0;
}

void sluice_handle_publish(struct sluice_object *object)
{
	/* The entry is reserved, so this allocates nothing. */
	xa_store(&object->client->handles, object->handle, object, GFP_NOWAIT);
}

void sluice_handle_abort(struct sluice_object *object)
{
	xa_erase(&object->client->handles, object->handle);
	sluice_object_put(object);
}

int sluice_handle_close(struct sluice_client *client, u32 handle)
{
	struct sluice_object *object;

	/* Look first: an entry that is only reserved is not ours to erase. */
	xa_lock(&client->handles);
	object = xa_load(&client->handles, handle);
	if (object)
		__xa_erase(&client->handles, handle);
	*sluice_recent(client, handle) = NULL;
	xa_unlock(&client->handles);
	if (!object)
		return -ENOENT;
	if (object->type->close)
		object->type->close(object);
	sluice_object_put(object);
	return 0;
}

void sluice_client_close_all(struct sluice_client *client)
{
	struct sluice_object *object;
	unsigned long handle;

	xa_for_each(&client->handles, handle, object) {
		sluice_handle_close(client, handle);
		cond_resched();
	}
}

static struct sluice_client *sluice_client_new(struct sluice_device *sdev, struct inode *inode)
{
	struct sluice_client *client = kzalloc(sizeof(*client), SLUICE_GFP);

	if (!client)
		return NULL;
	__module_get(THIS_MODULE);
	kref_init(&client->ref);
	kref_get(&sdev->ref);
	client->sdev = sdev;
	client->pid = get_pid(task_tgid(current));
	get_task_comm(client->comm, current->group_leader);
	address_space_init_once(&client->mapping);
	client->mapping.host = inode;
	client->mapping.a_ops = &empty_aops;
	xa_init_flags(&client->handles, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&client->lock);
	INIT_LIST_HEAD(&client->launches);
	INIT_LIST_HEAD(&client->ready);
	INIT_LIST_HEAD(&client->ready_node);
	return client;
}

/* The misc layer calls this under the lock that deregistering takes. */
static int sluice_open(struct inode *inode, struct file *file)
{
	struct miscdevice *misc = file->private_data;
	struct sluice_device *sdev = container_of(misc, struct sluice_device, misc);
	struct sluice_client *client;
	static u32 next_id;

	/* The mode cannot limit a client to reading, so do not let it seem to. */
	if (~file->f_mode & (FMODE_READ | FMODE_WRITE))
		return -EACCES;
	client = sluice_client_new(sdev, inode);
	if (!client)
		return -ENOMEM;
	client->user = sluice_user_get(sdev, sluice_payer(file->f_cred));
	if (!client->user || xa_alloc_cyclic(&sluice_clients, &client->id, client,
					     XA_LIMIT(1, INT_MAX), &next_id, SLUICE_GFP) < 0) {
		sluice_client_put(client);
		return -ENOMEM;
	}
	file->f_mapping = &client->mapping;
	file->private_data = client;
	return nonseekable_open(inode, file);
}

static int sluice_release(struct inode *inode, struct file *file)
{
	struct sluice_client *client = file->private_data;

	sluice_client_close_all(client);
	file->f_mapping = inode->i_mapping;
	sluice_client_put(client);
	return 0;
}

const struct file_operations sluice_fops = {
	.owner = THIS_MODULE,
	.open = sluice_open,
	.release = sluice_release,
	.unlocked_ioctl = sluice_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.uring_cmd = sluice_uring_cmd,
	.mmap = sluice_mmap,
	.show_fdinfo = sluice_show_fdinfo,
};
