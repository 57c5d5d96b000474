// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Borrowing pages of another client's buffer, which is how a launch reaches a second device.
 * The pages stay charged to the lender, and cannot be released while they are on loan.
 */
#include <linux/file.h>

#include "driver.h"

/* The loan's table has the lender's own pages in it. */
static void sluice_loan_drop_page(struct sluice_buffer *loan, struct sluice_page *page)
{
	atomic_dec_return_release(&page->loans);
}

static void sluice_loan_free(struct sluice_buffer *loan)
{
	sluice_object_put(&loan->lender->object);
}

static const struct sluice_backing sluice_loan_backing = {
	.drop_page = sluice_loan_drop_page,
	.free = sluice_loan_free,
};

static int sluice_loan_fill(struct sluice_buffer *loan, unsigned long first)
{
	for (unsigned long i = 0; i < loan->size >> SLUICE_PAGE_SHIFT; i++) {
		struct sluice_page *page = xa_load(&loan->lender->pages, first + i);

		if (!page)
			return -ENXIO;
		if (sluice_buffer_store(loan, i, page, SLUICE_GFP))
			return -ENOMEM;
		atomic_inc(&page->loans);
		cond_resched();
	}
	return 0;
}

static struct sluice_buffer *sluice_lender_get(const struct sluice_import_args *args)
{
	struct file *file = fget(args->fd);
	struct sluice_buffer *lender;

	if (!file)
		return ERR_PTR(-EBADF);
	if (file->f_op == &sluice_fops)
		lender = sluice_object_get(file->private_data, args->source, &sluice_buffer_type);
	else
		lender = ERR_PTR(-EINVAL);
	fput(file);
	return lender ?: ERR_PTR(-ENOENT);
}

static struct sluice_buffer *sluice_loan_new(struct sluice_client *client,
					     const struct sluice_import_args *args)
{
	struct sluice_buffer *lender = sluice_lender_get(args), *loan;
	int err;

	if (IS_ERR(lender))
		return lender;
	err = -EINVAL;
	if (!sluice_buffer_has_range(lender, args->offset, args->size))
		goto put_lender;
	err = -ENOMEM;
	loan = sluice_buffer_new(client, &sluice_loan_backing, args->size);
	if (!loan)
		goto put_lender;
	loan->lender = lender;
	sluice_buffer_set_home(loan, lender->home);
	loan->awkward = true;
	err = mutex_lock_killable(&lender->change_lock);
	if (!err) {
		err = sluice_loan_fill(loan, args->offset >> SLUICE_PAGE_SHIFT);
		mutex_unlock(&lender->change_lock);
	}
	if (!err)
		return loan;
	sluice_object_put(&loan->object);
	return ERR_PTR(err);

put_lender:
	sluice_object_put(&lender->object);
	return ERR_PTR(err);
}

int sluice_buffer_import(struct sluice_call *call)
{
	struct sluice_import_args *args = &call->args.import;
	struct sluice_buffer *buffer;

	if (args->flags & ~SLUICE_REGISTER_WRITE || (!args->source && (args->offset || args->size)))
		return -EINVAL;
	buffer = args->source ? sluice_loan_new(call->client, args) :
				sluice_dmabuf_new(call->client, args);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	buffer->read_only = !(args->flags & SLUICE_REGISTER_WRITE);
	args->size = buffer->size;
	return sluice_handle_reserve(call, &buffer->object, &args->handle);
}
