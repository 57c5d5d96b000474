// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Never linked. Kbuild defines HAVE_X in probed.h if this compiles with PROBE_X. */
#include <linux/dma-buf.h>
#include <linux/eventfd.h>
#include <linux/io_uring.h>
#include <linux/io_uring_types.h>
#include <linux/mm.h>
#include <linux/module.h>

#if defined(PROBE_URING_CMD_H) || defined(PROBE_URING_DONE_THREE)
#include <linux/io_uring/cmd.h>
#endif
#ifdef PROBE_PFN_T_H
#include <linux/pfn_t.h>
#endif

static void __maybe_unused probe(void *object)
{
#ifdef PROBE_VM_FLAGS_SET
	vm_flags_set(object, 0);
#endif
#ifdef PROBE_EVENTFD_SIGNAL_ONE
	eventfd_signal(object);
#endif
#ifdef PROBE_URING_TW_REQ
	BUILD_BUG_ON(!sizeof(struct io_tw_req));
#endif
#ifdef PROBE_URING_CMD_POINTER
	BUILD_BUG_ON(!sizeof_field(struct io_uring_cmd, cmd));
#endif
#ifdef PROBE_PIN_WITHOUT_VMAS
	pin_user_pages(0, 0, 0, object);
#endif
#ifdef PROBE_URING_DONE_THREE
	io_uring_cmd_done(object, 0, 0);
#endif
#ifdef PROBE_DMA_BUF_UNLOCKED
	dma_buf_vmap_unlocked(object, object);
#endif
}

/* Where it takes a bare word, it makes a longer string of this one. */
#ifdef PROBE_IMPORT_NS_STRING
#undef MODULE_INFO
#define MODULE_INFO(tag, text) static_assert(sizeof(text) == sizeof("X"), #tag)
MODULE_IMPORT_NS("X");
#endif
