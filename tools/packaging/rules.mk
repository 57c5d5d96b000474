# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Installing, Debian packages, and the build without the runtime. See docs/install.md.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
# Holds udev/ and systemd/.
SYSTEMDIR ?= $(PREFIX)/lib
LDCONFIG ?= ldconfig

VERSION := $(shell sed -n 's/.*define SLUICE_VERSION "\(.*\)"/\1/p' lib/include/sluice/base.h)
IO_HEADERS := $(wildcard $(patsubst %,lib/include/sluice/%.h,admin sdma $(IO_LAYERS)))
IO_CLI_OBJECTS := $(call objects,$(wildcard $(addprefix tools/cli/,main.c cli.c device*.c)))
IO_CLI_LIBS := -lsluice-io -ljansson -linih -lm
DKMS_FOLDER = $(PREFIX)/src/sluice-$(VERSION)

# put FOLDER,FILES
put = $(Q)install -D -m 644 -t '$(DESTDIR)$(1)' $(2)

# emit PATH,COMMAND: installs what the command prints.
emit = $(Q)text=$$($(2)) && printf '%s\n' "$$text" | install -D -m 644 /dev/stdin '$(DESTDIR)$(1)'

# filled TEMPLATE
filled = sed -e '/SPDX/d' -e 's|@VERSION@|$(VERSION)|' -e 's|@LIBDIR@|$(LIBDIR)|' \
	-e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' tools/packaging/$(1)

define install_library
	$(Q)install -D -m 755 $(O)/lib$(1).so.0 '$(DESTDIR)$(LIBDIR)/lib$(1).so.$(VERSION)'
	$(Q)ln -sf lib$(1).so.$(VERSION) '$(DESTDIR)$(LIBDIR)/lib$(1).so.0'
	$(Q)ln -sf lib$(1).so.0 '$(DESTDIR)$(LIBDIR)/lib$(1).so'
	$(call emit,$(LIBDIR)/pkgconfig/$(1).pc,$(call filled,$(1).pc.in))
endef

# install_command PROGRAM,OBJECTS,LIBRARIES. It is linked again, to find the installed libraries.
define install_command
	$(Q)install -d '$(DESTDIR)$(BINDIR)'
	$(Q)umask 022 && $(CC) $(SLUICE_LDFLAGS) -o '$(DESTDIR)$(BINDIR)/sluice' $(2) $(3) \
		-Wl,-rpath,'$$ORIGIN/'"$$(realpath -sm --relative-to='$(BINDIR)' '$(LIBDIR)')"
	$(if $(CROSS_COMPILE),,$(call emit,$(DATADIR)/man/man1/sluice.1,tools/packaging/manual $(1)))
	$(if $(DESTDIR),,$(Q)[ "$$(id -u)" != 0 ] || $(LDCONFIG))
endef

$(O)/io/sluice: $(IO_CLI_OBJECTS) $(O)/libsluice-io.so
	$(call link,$(IO_CLI_LIBS))

io: $(O)/io/sluice module

install-common: $(O)/libsluice-io.so
	$(call install_library,sluice-io)
	$(call put,$(INCLUDEDIR)/sluice,$(IO_HEADERS))
	$(call put,$(INCLUDEDIR)/linux,uapi/linux/*.h)
	$(call put,$(DATADIR)/bash-completion/completions,tools/packaging/completion/sluice)
	$(call put,$(SYSTEMDIR)/udev/rules.d,tools/packaging/70-sluice.rules)
	$(call put,$(SYSTEMDIR)/systemd/system,tools/packaging/sluice-devices.service)
	$(call emit,$(PREFIX)/lib/sysusers.d/sluice.conf,echo 'g sluice -')
	$(call emit,$(DKMS_FOLDER)/dkms.conf,$(call filled,dkms.conf.in))
	$(Q)find Kbuild kmod uapi -name Kbuild -o -name '*.[ch]' | \
		xargs -I {} install -D -m 644 {} '$(DESTDIR)$(DKMS_FOLDER)/{}'

install-io: install-common $(O)/io/sluice
	$(call install_command,$(O)/io/sluice,$(IO_CLI_OBJECTS),$(IO_CLI_LIBS))

install: install-common $(O)/sluice
	$(call install_library,sluice)
	$(call put,$(INCLUDEDIR)/sluice,$(filter-out $(IO_HEADERS),$(wildcard lib/include/sluice/*.h)))
	$(call put,$(DATADIR)/sluice/platforms,lib/tiling/platforms/*.ini)
	$(call put,$(DATADIR)/doc/sluice,CHANGELOG.md $(wildcard docs/*.*))
	$(call put,$(DATADIR)/doc/sluice/examples,tools/examples/*.c)
	$(call install_command,$(O)/sluice,$(CLI_OBJECTS),$(CLI_LIBS))

# debhelper only divides what "make install" gives it among the packages.
DEB := $(O)/deb/sluice

deb:
	$(Q)$(SETUP) deb
	$(Q)rm -rf $(O)/deb && mkdir -p $(DEB) && cp -r tools/packaging/debian $(DEB)
	$(Q)$(MAKE) install DESTDIR=$(abspath $(DEB))/debian/tmp PREFIX=/usr SYSTEMDIR=/lib \
		LIBDIR=/usr/lib/$$(dpkg-architecture -q DEB_HOST_MULTIARCH)
	$(Q)tail -n +1 $(filter-out %/GPL-2.0-only.txt,$(wildcard LICENSES/*)) >>$(DEB)/debian/copyright
	$(Q)printf 'sluice (%s) unstable; urgency=medium\n\n  * See /usr/share/doc/sluice/CHANGELOG.md.\n\n -- %s  %s\n' \
		$(VERSION) "$$(sed -n 's/^Maintainer: //p' $(DEB)/debian/control)" "$$(date -R)" \
		>$(DEB)/debian/changelog
	$(Q)cd $(DEB) && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign --no-pre-clean \
		--no-check-builddeps $(if $(V),,>../log)
	$(Q)ls $(O)/deb/*.deb

.PHONY: io install install-io install-common deb
