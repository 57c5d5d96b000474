# SPDX-License-Identifier: GPL-2.0-only OR MIT
# "make module" builds $(O)/kmod/host/sluice.ko against KDIR. "make module-KERNEL" builds it and
# the test modules into $(O)/kmod/KERNEL/, for a kernel of tools/vm/run.

KDIR ?= /lib/modules/$(shell uname -r)/build
VM_KERNELS := 6.1 6.12 latest arm64 debug

MODULE_SOURCES := $(shell find Kbuild kmod uapi -type f 2>/dev/null)
TEST_MODULE_FOLDERS := $(dir $(wildcard selftests/*/Kbuild selftests/*/*/Kbuild))
TEST_MODULE_SOURCES := $(shell find $(TEST_MODULE_FOLDERS) /dev/null -type f)

# Kbuild writes beside its sources, so it gets a tree of links to them in $(1)/src.
define link_sources
	@mkdir -p $(1)/src
	$(Q)find $(1)/src -xtype l -delete
	$(Q)cp -rsf $(abspath $(wildcard Kbuild kmod uapi selftests)) $(1)/src
endef

# The kernel's Makefile has an O too, which it reads from the command line. Ours is also exported.
MAKEOVERRIDES := $(filter-out O=%,$(MAKEOVERRIDES))

# kbuild HEADERS,FOLDER
kbuild = $(MAKE) $(if $(V),,-s) -C $(1) M=$(abspath $(2)) W=1 \
	$(if $(CI)$(WERROR),KCFLAGS=-Werror) CONFIG_DEBUG_INFO_BTF_MODULES= modules

module:
	$(call link_sources,$(O)/kmod/host)
	+$(Q)$(call kbuild,$(KDIR),$(O)/kmod/host/src)
	$(Q)cp $(O)/kmod/host/src/sluice.ko $(O)/kmod/host/

no-module:
	@echo "No kernel headers in $(KDIR): building user space only. Set KDIR to build sluice.ko."

all: $(if $(wildcard $(KDIR)/Makefile)$(filter-out file,$(origin KDIR)),module,no-module)

# kbuild_all KERNEL,FOLDER,ARGUMENTS: the module and the test modules.
kbuild_all = $(foreach folder,$(dir $(wildcard Kbuild)) $(TEST_MODULE_FOLDERS), \
	$(call kbuild,$(O)/cache/kernel-$(1)/build,$(2)/src/$(folder)) $(3) &&) true

$(O)/kmod/%/.built: $(MODULE_SOURCES) $(TEST_MODULE_SOURCES) $(O)/cache/kernel-%
	$(if $(V),,@printf '  %-7s %s\n' KBUILD $(@D))
	$(call link_sources,$(@D))
	+$(Q)$(call kbuild_all,$*,$(@D))
	$(Q)find $(@D)/src -name '*.ko' -exec cp -t $(@D) {} +
	@touch $@

$(VM_KERNELS:%=module-%): module-%: $(O)/kmod/%/.built
	@:

# Debian 12's sparse is too old for the newest kernel's headers.
sparse: sparse-6.1 sparse-6.12
sparse-6.1 sparse-6.12: sparse-%: $(O)/cache/kernel-%
	$(call link_sources,$(O)/kmod/$*)
	+$(Q)$(call kbuild_all,$*,$(O)/kmod/$*,C=2)

.PHONY: sparse sparse-6.1 sparse-6.12 module no-module $(VM_KERNELS:%=module-%)
