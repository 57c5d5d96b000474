# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Each NAME.c here becomes $(O)/bench/NAME. To link more:  $(O)/bench/NAME: LDLIBS += -lfoo
#
# "make bench" builds everything, then runs bench-NAME for each NAME in BENCHMARKS, one at a time,
# and ends with one table of their ratios.

BENCHMARKS :=
BENCH_PROGRAMS := $(patsubst tools/%.c,$(O)/%,$(filter-out %/timers.c,$(wildcard tools/bench/*.c)))

$(BENCH_PROGRAMS): $(O)/%: $(O)/obj/tools/%.o $(LIBRARIES)
	$(call link_program)

BENCHMARKS += pack
bench-pack: user $(O)/bench/pack | $(O)/cache/python-bench
	$(Q)$(O)/bench/pack
	$(Q)$(O)/cache/python-bench/bin/python tools/bench/pack.py $(O)

bench:
	$(Q)$(SETUP) bench demo python vm
	$(Q)$(MAKE) user $(BENCH_PROGRAMS) $(PYTHON_ENV)
	$(Q)export SLUICE_BENCH_RATIOS=$(abspath $(O))/bench/ratios.tsv; : >$$SLUICE_BENCH_RATIOS; \
		status=0; for name in $(BENCHMARKS); do $(MAKE) bench-$$name || status=1; done; \
		$(PYTHON) tools/bench/ratios.py $$SLUICE_BENCH_RATIOS && exit $$status

BENCHMARKS += command
bench-command: user | $(PYTHON_ENV)
	$(Q)SLUICE_BUILD=$(O) $(PYTHON) tools/bench/command.py

BENCHMARKS += alloc
$(O)/bench/alloc: $(call objects,$(addprefix tools/cli/,cli.c counter.c csv.c trace.c))
$(O)/bench/alloc: LDLIBS += -lcsv -ljansson
bench-alloc: $(O)/bench/alloc
	$(Q)$< $(wildcard $(SLUICE_TEST_DATA:=/traces/*.csv))

BENCHMARKS += sdma
bench-sdma: $(O)/bench/sdma
	$(Q)SLUICE_BUILD=$(O) tools/vm/run --icount --load memcpy_cost --share $(O)/bench \
		env SLUICE_BENCH_RATIOS=$$SLUICE_BENCH_RATIOS $< /dev/sluice0
	$(Q)$< host

BENCHMARKS += families
bench-families: $(O)/bench/timers.so | $(PYTHON_ENV)
	$(Q)SLUICE_BUILD=$(O) $(PYTHON) tools/bench/families.py $(ARGS)

BENCHMARKS += models
bench-models: user | $(PYTHON_ENV) $(O)/cache/minilm
	$(Q)SLUICE_BUILD=$(O) $(PYTHON) tools/bench/models.py $(ARGS)

BENCHMARKS += operators
$(O)/bench/timers.so: $(call objects,tools/bench/timers.c) $(LIBRARIES)
	$(call link_program,-shared)
bench-operators: $(O)/bench/timers.so | $(PYTHON_ENV)
	$(Q)$(PYTHON) tools/bench/operators.py $(O) $(ARGS)

# Where the kernels above were AVX-512's.
BENCHMARKS += $(if $(shell grep -sw -m1 avx512vl /proc/cpuinfo),avx2)
bench-avx2:
	$(Q)SLUICE_ISA=avx2 $(MAKE) bench-operators

BENCHMARKS += openvino
bench-openvino: user | $(O)/cache/python-openvino $(O)/cache/minilm
	$(Q)SLUICE_BUILD=$(O) $(O)/cache/python-openvino/bin/python tools/bench/models.py --peer OpenVINO $(ARGS)

BENCHMARKS += planning
bench-planning: user | $(PYTHON_ENV) $(O)/cache/minilm
	$(Q)SLUICE_BUILD=$(O) $(PYTHON) tools/bench/planning.py $(ARGS)

BENCHMARKS += python
bench-python: python | $(PYTHON_ENV) $(O)/cache/minilm
	$(Q)SLUICE_BUILD=$(O) PYTHONPATH=$(O)/python $(PYTHON) tools/bench/python_api.py

.PHONY: bench $(BENCHMARKS:%=bench-%)
