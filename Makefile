# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Everything built lands in $(O). Each folder's rules are in its rules.mk. V=1 shows commands.

O ?= build
CFLAGS ?= -O2 -g
ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all user clean

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' $(1) $@)

# SANITIZE=address,undefined or SANITIZE=thread wants an O of its own.
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
# gcc defines this itself, and clang does not.
SANITIZE_FLAGS += $(if $(findstring address,$(SANITIZE)),-D__SANITIZE_ADDRESS__)
# clang counts NULL + 0, the address of an empty tensor, as an overflow.
SANITIZE_FLAGS += $(if $(and $(SANITIZE),$(findstring clang,$(CC))),-fno-sanitize=pointer-overflow)
WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wno-unused-parameter -Wno-sign-compare \
	-Wno-missing-field-initializers $(if $(CI)$(WERROR),-Werror)
SLUICE_CPPFLAGS = -D_GNU_SOURCE -Ilib/include -Ilib -Iuapi -Ikmod -isystem $(O)/gen \
	-isystem /usr/include/libnl3
SLUICE_CFLAGS = -std=gnu11 -fPIC -fno-semantic-interposition -pthread $(WARNINGS) $(SANITIZE_FLAGS)
SLUICE_LDFLAGS = -pthread -L$(O) -Wl,--as-needed,-rpath-link,$(O) $(SANITIZE_FLAGS) $(LDFLAGS)

objects = $(patsubst %.c,$(O)/obj/%.o,$(1))

define compile
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(SLUICE_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) $(SLUICE_CFLAGS) $(1) -MMD -MP -c -o $@ $<
endef

# Programs find the libraries from $(O) and from the folders directly below it.
RPATH := $$ORIGIN:$$ORIGIN/..
define link
	$(call say,LD)
	@mkdir -p $(@D)
	$(Q)$(CC) $(SLUICE_LDFLAGS) -Wl,-rpath,'$(RPATH)' -o $@ $(filter %.o,$^) $(1)
endef

$(O)/lib%.so.0: RPATH := $$ORIGIN
link_library = $(call link,-shared -Xlinker -soname=$(@F) -Xlinker --version-script=lib/sluice.map \
	-Xlinker -Bsymbolic-functions $(1))

all: user

$(O)/obj/%.o: %.c
	$(call compile)

include lib/rules.mk
include $(wildcard tools/rules.mk kmod/rules.mk tools/*/rules.mk selftests/rules.mk)
-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)

clean:
	rm -rf $(O)
