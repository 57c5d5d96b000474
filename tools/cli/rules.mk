# SPDX-License-Identifier: GPL-2.0-only OR MIT

CLI_OBJECTS := $(call objects,$(wildcard tools/cli/*.c))
CLI_LIBS := -lsluice -lsluice-io -ljansson -lcsv -linih -lm

# It measures the machine, whatever the build's flags.
$(call objects,tools/cli/roofline.c): SLUICE_CFLAGS += -O2 -ffp-contract=fast

$(O)/sluice: $(CLI_OBJECTS) $(O)/libsluice-io.so $(O)/libsluice.so
	$(call link,$(CLI_LIBS))

user: $(O)/sluice
