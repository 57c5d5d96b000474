# SPDX-License-Identifier: GPL-2.0-only OR MIT

obj-m := sluice.o
sluice-y := $(addprefix kmod/,bar.o buffer.o carveout.o channel.o client.o context.o cpu.o device.o \
	dma.o dmabuf.o dump.o import.o ioctl.o launch.o main.o mmap.o netlink.o pin.o pool.o queue.o \
	sched.o submit.o unbind.o uring.o usage.o core/check.o core/context.o core/queue.o \
	core/run.o)

ccflags-y := -I$(src)/uapi -I$(src)/kmod -I$(obj)/kmod

# Distributions backport, so a version number does not tell which interfaces a kernel has.
probes := VM_FLAGS_SET EVENTFD_SIGNAL_ONE URING_CMD_H PFN_T_H URING_TW_REQ DMA_BUF_UNLOCKED \
	IMPORT_NS_STRING PIN_WITHOUT_VMAS URING_DONE_THREE URING_CMD_POINTER

quiet_cmd_probe = PROBE   $@
      cmd_probe = for name in $(probes); do \
		$(CC) $(c_flags) -Werror=implicit-function-declaration -DPROBE_$$name \
			-fsyntax-only $< 2>/dev/null && echo "\#define HAVE_$$name"; \
	done >$@; true

$(obj)/kmod/probed.h: $(src)/kmod/probe.c FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/,$(sluice-y)): $(obj)/kmod/probed.h
targets += kmod/probed.h
