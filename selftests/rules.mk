# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The suite; see docs/testing.md. T=lib/pack picks programs and CONFIG=6.12 configurations.
# To link more into a program:  $(O)/selftests/lib/NAME: LDLIBS += -lfoo

T := %

# Tests of libsluice-io alone. They also run under the sanitizers.
IO_PATTERNS := $(IO_LAYERS:%=lib/%%) lib/alloc% lib/buffer% lib/event% lib/sdma% lib/window%

TEST_SOURCES := $(shell grep -sL '<linux/module.h>' selftests/lib/*.c selftests/kmod/*.c)
C_TESTS := $(TEST_SOURCES:selftests/%.c=%)
SCRIPT_TESTS := $(patsubst selftests/%,%,$(wildcard selftests/*/*.sh selftests/model/*.py))
TESTS := $(filter $(T) $(T:=.sh) $(T:=.py),$(C_TESTS) $(SCRIPT_TESTS))
IO_TESTS := $(filter $(IO_PATTERNS),$(C_TESTS))

# What the chosen scripts run is built too.
BUILT_TESTS := $(TESTS) $(if $(filter kmod/channel_kinds.sh,$(TESTS)),lib/sdma_random)
test_programs = $(addprefix $(O)/selftests/,$(sort $(filter $(1),$(filter $(C_TESTS),$(BUILT_TESTS)))))

KSELFTEST_CPPFLAGS := -isystem selftests/include -isystem $(O)/cache/linux-tools/tools/testing/selftests

$(O)/obj/selftests/%.o: selftests/%.c | $(O)/cache/linux-tools
	$(call compile,$(KSELFTEST_CPPFLAGS) -Wno-missing-prototypes)

# The harness ends each test with _exit(), which would skip the leak check.
TEST_LDFLAGS := -Wl,-rpath,'$$ORIGIN/../..' \
	$(if $(findstring address,$(SANITIZE)),-Xlinker --wrap=_exit -Xlinker --defsym=__wrap__exit=exit -u exit)

# The 32-bit client is built whole, and only where the compiler is for x86.
$(O)/selftests/kmod/client32: selftests/kmod/client32.c $(wildcard selftests/*/*.h uapi/linux/*.h) | $(O)/cache/linux-tools
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) -m32 -static -O2 $(SLUICE_CPPFLAGS) $(KSELFTEST_CPPFLAGS) $(WARNINGS) -Wno-missing-prototypes \
		-idirafter /usr/include/x86_64-linux-gnu -o $@ $<

$(call test_programs,$(filter-out %/client32,$(C_TESTS))): $(O)/%: $(O)/obj/%.o $(O)/libsluice-io.so
	$(call link_program,$(TEST_LDFLAGS))

$(call test_programs,$(filter-out $(IO_TESTS) kmod/%,$(C_TESTS))): $(O)/libsluice.so

$(O)/selftests/lib/sdma_order: $(call objects,$(wildcard kmod/core/*.c))
$(O)/selftests/lib/custom: | $(PLUGINS)
$(O)/selftests/lib/context: $(RUNTIME_OBJECTS)
$(O)/selftests/lib/context: LDLIBS += $(RUNTIME_LIBS)
$(O)/selftests/kmod/%: LDLIBS += -luring

$(O)/selftests/hollow/model.onnx: tools/bench/zoo.py | $(PYTHON_ENV)
	$(call say,GEN)
	@mkdir -p $(@D)
	$(Q)PYTHONPATH=$(<D) $(PYTHON) -Bc 'import zoo; zoo.hollow(zoo.Path("$@"), 2048, 32)'

include selftests/fuzz/rules.mk

# What each target needs built.
built-test: built-test-native sanitized-io-tests built-test-vm
built-test-native: $(call test_programs,lib/%) \
	$(if $(filter $(SCRIPT_TESTS),$(TESTS)),user $(PYTHON_ENV)) \
	$(if $(filter model/python%,$(TESTS)),python)
built-test-sanitize: sanitized-lib-tests
sanitized-io-tests sanitized-lib-tests: sanitized-%: | $(O)/cache/linux-tools
	$(Q)$(MAKE) O=$(O)/asan SANITIZE=address,undefined $*
	$(Q)$(MAKE) O=$(O)/tsan SANITIZE=thread $*
built-test-vm: guest-tests module-6.1 module-6.12 $(O)/selftests/hollow/model.onnx
built-test-debug: guest-tests module-debug
built-test-arm64: | $(O)/cache/sysroot-arm64
	$(Q)$(MAKE) O=$(O)/arm64 CC='aarch64-linux-gnu-gcc --sysroot=$(abspath $|)' guest-tests

guest-tests: user $(call test_programs,$(filter-out $(if $(filter neon,$(ISAS)),%/client32),$(C_TESTS)))
lib-tests: $(call test_programs,lib/%)
	@:
io-tests: $(call test_programs,$(IO_TESTS))
	@:

test-debug: GROUPS := debug
test-arm64: GROUPS := arm64
test-arm64: GUEST := /arm64

TEST_TARGETS := test test-native test-sanitize test-vm test-debug test-arm64

$(TEST_TARGETS):
	$(Q)$(SETUP) test python vm $(GROUPS)
	$(Q)$(MAKE) built-$@
	$(Q)SLUICE_BUILD=$(abspath $(O))$(GUEST) SLUICE_PYTHON=$(PYTHON) IO_TESTS='$(IO_TESTS)' \
		selftests/suite $@ $(TESTS)

.PHONY: $(TEST_TARGETS) $(TEST_TARGETS:%=built-%) guest-tests io-tests lib-tests \
	sanitized-io-tests sanitized-lib-tests
