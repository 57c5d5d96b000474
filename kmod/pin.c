// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Buffers made of a program's own memory, pinned and charged to its user's RLIMIT_MEMLOCK. */
#include <linux/cred.h>
#include <linux/magic.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>

#include "driver.h"

/* Each of the program's small pages is a chunk of one of ours. */
#define CHUNKS_PER_PAGE (SLUICE_PAGE_SIZE / PAGE_SIZE)

static unsigned long sluice_pin_nr_chunks(const struct sluice_buffer *buffer)
{
	return PFN_UP(buffer->skew + buffer->size);
}

static void sluice_pin_drop_page(struct sluice_buffer *buffer, struct sluice_page *page)
{
	unpin_user_pages_dirty_lock(page->chunks, page->nr_chunks, !buffer->read_only);
	kfree(page);
}

/* Whoever frees the buffer, after a fork or in a worker, the user who paid gets the refund. */
static void sluice_pin_free(struct sluice_buffer *buffer)
{
	if (!buffer->payer)
		return;
	atomic_long_sub(sluice_pin_nr_chunks(buffer), &buffer->payer->locked_vm);
	free_uid(buffer->payer);
}

static const struct sluice_backing sluice_pin_backing = {
	.drop_page = sluice_pin_drop_page,
	.free = sluice_pin_free,
};

static int sluice_pin_charge(struct sluice_buffer *buffer)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;
	unsigned long count = sluice_pin_nr_chunks(buffer);
	struct user_struct *user = current_user();
	long locked = atomic_long_read(&user->locked_vm);

	if (capable(CAP_IPC_LOCK))
		return 0;
	do {
		if (locked + count > limit)
			return -ENOMEM;
	} while (!atomic_long_try_cmpxchg(&user->locked_vm, &locked, locked + count));
	buffer->payer = get_uid(user);
	return 0;
}

/* An engine would write such pages behind the file system's back. Linux 6.1 does not refuse them. */
static bool sluice_needs_writeback(struct vm_area_struct *vma)
{
	const struct inode *inode = vma->vm_file ? file_inode(vma->vm_file) : NULL;

	return vma->vm_flags & VM_SHARED && inode && S_ISREG(inode->i_mode) &&
	       inode->i_sb->s_magic != TMPFS_MAGIC && inode->i_sb->s_magic != HUGETLBFS_MAGIC;
}

/* Pin up to @count chunks of the one VMA at @address. Returns how many. */
static long sluice_pin_some(unsigned long address, unsigned long count, bool write,
			    struct page **pages)
{
	struct vm_area_struct *vma;
	long ret = mmap_read_lock_killable(current->mm);

	if (ret)
		return ret;
	vma = vma_lookup(current->mm, address);
	if (!vma || (write && sluice_needs_writeback(vma))) {
		ret = -EFAULT;
	} else {
		/* On Linux 6.1, the program's first write would leave a read pin on the old page. */
		write |= (vma->vm_flags & (VM_SHARED | VM_WRITE)) == VM_WRITE;
		ret = pin_user_pages(address, min(count, PFN_DOWN(vma->vm_end - address)),
				     FOLL_LONGTERM | (write ? FOLL_WRITE : 0), pages);
	}
	mmap_read_unlock(current->mm);
	return ret > 0 || ret == -ENOMEM || ret == -EINTR ? ret : -EFAULT;
}

static int sluice_pin_page(struct sluice_buffer *buffer, unsigned long index, unsigned long address,
			   unsigned int count)
{
	struct sluice_page *page = kzalloc(struct_size(page, chunks, count), SLUICE_GFP);
	long ret;

	if (!page)
		return -ENOMEM;
	page->shift = PAGE_SHIFT;
	for (; page->nr_chunks < count; page->nr_chunks += ret) {
		ret = sluice_pin_some(address + page->nr_chunks * PAGE_SIZE,
				      count - page->nr_chunks, !buffer->read_only,
				      page->chunks + page->nr_chunks);
		if (ret < 0)
			goto unpin;
	}
	ret = sluice_buffer_store(buffer, index, page, SLUICE_GFP);
	if (!ret)
		return 0;
unpin:
	unpin_user_pages(page->chunks, page->nr_chunks);
	kfree(page);
	return ret;
}

static int sluice_pin(struct sluice_buffer *buffer, unsigned long address)
{
	unsigned long count = sluice_pin_nr_chunks(buffer);
	int err = sluice_pin_charge(buffer);

	for (unsigned long i = 0; !err && i < count; i += CHUNKS_PER_PAGE) {
		if (fatal_signal_pending(current))
			return -EINTR;
		err = sluice_pin_page(buffer, i / CHUNKS_PER_PAGE, address + i * PAGE_SIZE,
				      min_t(unsigned long, count - i, CHUNKS_PER_PAGE));
		cond_resched();
	}
	return err;
}

int sluice_buffer_register(struct sluice_call *call)
{
	struct sluice_register_args *args = &call->args.memory;
	struct sluice_buffer *buffer;
	int err;

	if (args->flags & ~SLUICE_REGISTER_WRITE || !args->size ||
	    args->size > SLUICE_MAX_BUFFER_SIZE)
		return -EINVAL;
	if (!access_ok(u64_to_user_ptr(args->address), args->size))
		return -EFAULT;
	buffer = sluice_buffer_new(call->client, &sluice_pin_backing, args->size);
	if (!buffer)
		return -ENOMEM;
	buffer->skew = offset_in_page(args->address);
	buffer->read_only = !(args->flags & SLUICE_REGISTER_WRITE);
	err = sluice_pin(buffer, untagged_addr(args->address) & PAGE_MASK);
	if (err) {
		sluice_object_put(&buffer->object);
		return err;
	}
	return sluice_handle_reserve(call, &buffer->object, &args->handle);
}
