# Short cuts over CMake. Each installs the packages that it lacks, with apt-get or dnf, or names them.
#
#   make              build the library and the tools in build/
#   make demo         measure an example program
#   make test         run the tests; TESTS=REGEX picks some
#   make test-pmu     run the tests that need counters, on an emulated arm64 PMU
#   make lint         run the linters and the type checkers
#   make bench        compare the cost of each call with PAPI's
#   make conformance  run PAPI's own tests against Tally
#   make install      install under PREFIX

BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
TESTS ?= .

JOBS = $(shell nproc)
GENERATOR = $$(command -v ninja >/dev/null && echo -GNinja)
ARM64 = --no-warn-unused-cli -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64-linux-gnu.cmake -DTALLY_SYSROOT="$$(tools/pmu-vm --sysroot)"
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,CMAKE OPTIONS[,TARGET]) keeps the generator of a folder that has one.
define build
@cmake -S . -B $(1) --log-level=$(if $(VERBOSE),STATUS,NOTICE) $$(test -f $(1)/CMakeCache.txt || echo $(GENERATOR)) $(2) $(CMAKE_FLAGS)
@cmake --build $(1) -j $(JOBS) $(if $(3),--target $(3))
endef

.NOTPARALLEL:
.PHONY: all demo test test-pmu lint bench conformance install clean

all:
	@scripts/install-packages build
	$(call build,$(BUILD),-DBUILD_TESTING=OFF)

demo: all
	$(CC) -O2 -Iinclude examples/matrix_walk.c -o $(BUILD)/matrix_walk -L$(BUILD)/lib -lpapi -Wl,-rpath,'$$ORIGIN/lib'
	$(BUILD)/matrix_walk
	$(if $(findstring TALLY_TOOLS=OFF,$(CMAKE_FLAGS)),,$(BUILD)/bin/tally stat -- $(BUILD)/matrix_walk >/dev/null)
	@if test -x $(BUILD)/lib/tally/tally-valgrind && ! $(BUILD)/bin/tally stat -e instructions -- true 2>/dev/null; then \
	  echo 'This machine has no hardware counters to use, so here is the same program under instrumentation.'; \
	  set -x; $(BUILD)/bin/tally instrument -- $(BUILD)/matrix_walk; \
	fi

test:
	@scripts/install-packages build test
	@tests/presets/linux-lists --fetch >/dev/null || true
	@tests/gpu/toolkit --fetch >/dev/null || true
	$(call build,$(BUILD),-DBUILD_TESTING=ON)
	@scripts/run-tests $(BUILD) -R '$(TESTS)'

test-pmu:
	@scripts/install-packages build pmu
	@tools/pmu-vm --sysroot >/dev/null
	$(call build,$(BUILD)-arm64,$(ARM64),pmu_tests)
	@scripts/run-tests $(BUILD)-arm64 -L pmu -R '$(TESTS)'

lint:
	@scripts/install-packages build test lint
	$(call build,$(BUILD),-DBUILD_TESTING=ON)
	@scripts/lint $(BUILD)

bench: all
	@scripts/install-packages bench pmu
	bench/run

conformance: all
	@scripts/install-packages conformance pmu
	tests/conformance/run

install: all
	cmake --install $(BUILD) --prefix '$(PREFIX)'

clean:
	rm -rf '$(BUILD)' '$(BUILD)-arm64'
