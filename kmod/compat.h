/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Every difference between the kernels that the module supports. */
#ifndef SLUICE_COMPAT_H
#define SLUICE_COMPAT_H

#include <linux/eventfd.h>
#include <linux/mm.h>
#include <net/genetlink.h>

#include "probed.h"

#ifdef HAVE_URING_CMD_H
#include <linux/io_uring/cmd.h>
#else
#include <linux/io_uring.h>
#endif

#ifndef CONFIG_64BIT
#error "Sluice needs a 64-bit kernel: it reaches its pages through the linear mapping"
#endif

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifndef HAVE_PIN_WITHOUT_VMAS
#define pin_user_pages(start, count, flags, pages) pin_user_pages(start, count, flags, pages, NULL)
#endif

#ifndef HAVE_EVENTFD_SIGNAL_ONE
#define eventfd_signal(ctx) eventfd_signal(ctx, 1)
#endif

#ifndef IORING_URING_CMD_CANCELABLE
#define IO_URING_F_CANCEL 0
static inline void io_uring_cmd_mark_cancelable(struct io_uring_cmd *cmd, unsigned int issue_flags)
{
}
#endif

#ifndef IORING_URING_CMD_MULTISHOT
#define IORING_URING_CMD_MULTISHOT 0
#endif

#ifdef HAVE_URING_CMD_POINTER
#define uring_cmd_payload(command) ((command)->cmd)
#else
#define uring_cmd_payload(command) ((const void *)(command)->sqe->cmd)
#endif

/* A flag that these kernels clear for each command, and never set. */
#ifndef IORING_URING_CMD_REISSUE
#define IORING_URING_CMD_REISSUE BIT(29)
#endif

/* DEFINE_URING_TASK() makes the task work @name, which calls @fn(cmd, issue_flags). */
#ifdef HAVE_URING_TW_REQ
#define DEFINE_URING_TASK(name, fn)                                                \
	static void name(struct io_tw_req req, io_tw_token_t token)                \
	{                                                                          \
		fn(io_uring_cmd_from_tw(req), IO_URING_CMD_TASK_WORK_ISSUE_FLAGS); \
	}
#else
#define DEFINE_URING_TASK(name, fn)                                          \
	static void name(struct io_uring_cmd *cmd, unsigned int issue_flags) \
	{                                                                    \
		fn(cmd, issue_flags);                                        \
	}
#endif

#ifndef HAVE_URING_DONE_THREE
#define io_uring_cmd_done(cmd, ret, issue_flags) io_uring_cmd_done(cmd, ret, 0, issue_flags)
#endif

#ifndef HAVE_DMA_BUF_UNLOCKED
#define dma_buf_map_attachment_unlocked dma_buf_map_attachment
#define dma_buf_unmap_attachment_unlocked dma_buf_unmap_attachment
#define dma_buf_vmap_unlocked dma_buf_vmap
#define dma_buf_vunmap_unlocked dma_buf_vunmap
#endif

#ifdef HAVE_IMPORT_NS_STRING
#define SLUICE_IMPORT_DMA_BUF MODULE_IMPORT_NS("DMA_BUF")
#else
#define SLUICE_IMPORT_DMA_BUF MODULE_IMPORT_NS(DMA_BUF)
#endif

#ifndef GENL_MCAST_CAP_NET_ADMIN
#define GENL_MCAST_CAP_NET_ADMIN GENL_UNS_ADMIN_PERM
#endif

#if defined(CONFIG_ARCH_SUPPORTS_PMD_PFNMAP) && defined(HAVE_PFN_T_H)
#include <linux/pfn_t.h>
#define vmf_insert_pfn_pmd(vmf, pfn, write) \
	vmf_insert_pfn_pmd(vmf, __pfn_to_pfn_t(pfn, PFN_DEV), write)
#endif

#endif
