# SPDX-License-Identifier: GPL-2.0-only OR MIT
# "make python" lays the package out in $(O)/python, for PYTHONPATH. "make wheel" packs it, with
# the libraries that it needs, into $(O)/wheel.

PACKAGE := $(O)/python/sluice
EXTENSION_OBJECTS := $(call objects,$(wildcard tools/python/native/*.c))

# Whose headers, and whose NumPy's, the extension is compiled with. pip names its own.
EXTENSION_PYTHON := $(PYTHON)
EXTENSION_CPPFLAGS = $$($(EXTENSION_PYTHON) -c "import numpy, sysconfig; \
	print('-isystem', numpy.get_include(), '-isystem', sysconfig.get_path('include'))")

# -MMD leaves those headers out, which suits pip: its NumPy is gone after the build.
$(EXTENSION_OBJECTS): $(O)/obj/%.o: %.c | $(if $(filter $(PYTHON),$(EXTENSION_PYTHON)),$(PYTHON_ENV))
	$(call compile,$(EXTENSION_CPPFLAGS) -fvisibility=hidden)

$(PACKAGE)/_native.abi3.so: $(EXTENSION_OBJECTS) $(LIBRARIES)
	$(call link,-shared -lsluice -lsluice-io)

# The libraries keep their names, so that a plug-in binds to the ones that are loaded.
$(PACKAGE)/%.so.0: $(O)/%.so.0
	$(Q)install -D $< $@

$(PACKAGE)/%.py: tools/python/sluice/%.py
	$(Q)install -D -m 644 $< $@

python: $(addprefix $(PACKAGE)/,_native.abi3.so libsluice.so.0 libsluice-io.so.0 \
	$(notdir $(wildcard tools/python/sluice/*.py)))

wheel:
	$(Q)$(SETUP) python
	$(Q)$(MAKE) built-wheel

built-wheel: WHEEL_TOOLS := $(abspath $(O)/cache/python-wheel/bin)
built-wheel: NOTICES := $(abspath $(O)/python/notices)
built-wheel: $(O)/libsluice.so | $(O)/cache/python-wheel
	$(Q)rm -rf $(O)/wheel $(O)/python/*.whl $(NOTICES)
	$(Q)tools/python/notices $< $(NOTICES)
	+$(Q)SLUICE_BUILD=$(O) SLUICE_NOTICES=$(NOTICES) $(WHEEL_TOOLS)/pip wheel --quiet --no-deps \
		--no-build-isolation --wheel-dir $(O)/python tools/python/
	$(Q)PATH=$(WHEEL_TOOLS):$$PATH auditwheel repair --strip --wheel-dir $(O)/wheel $(O)/python/*.whl

.PHONY: python wheel built-wheel
