/* Shared by the tests of names on the simulated kernel. */
#pragma once

#include "components/perf_event/encoding.h"
#include "components/perf_event/pmu.h"
#include "events/event.h"
#include "sim/sim.h"
#include "support/check.h"

/* Shuts the library down, makes a new machine and starts the library on it. Sysfs is read on
 * first use, so files may still be added. */
void machine_start(enum sim_machine machine);
#define machine_test(function) cmocka_unit_test_teardown(function, machine_stop)
int machine_stop(void **state);

/* Skips the test unless libpfm4's x86 tables are here. */
void libpfm_require(void);

int code_of(const char *name);
const struct definition *definition_of(const char *name);
/* Of an event with one term. */
const struct perf_encoding *encoding_of(const char *name);
/* Lasts until the next call. */
const PAPI_event_info_t *info_of(const char *name);

#define assert_config(name, expected) assert_int_equal(encoding_of(name)->lanes[0].config, expected)
#define assert_bad_name(name, result, words)                                                                 \
    assert_refused(PAPI_event_name_to_code(name, &(int){0}), result, words)

/* The names of a whole walk from `code`, each between bars: "|a|b|". Lasts until the next call. */
const char *walk_names(int code, int first, int next);

/* Writes a file in a folder that goes with the machine, and returns its path. The last eight paths last. */
const char *scratch_file(const char *name, const char *text);

/* What `action` writes to stderr. Lasts until the next call. */
const char *stderr_capture(void (*action)(void));
