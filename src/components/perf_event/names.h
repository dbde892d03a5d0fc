/* Turns the names of CPU, software and tracepoint events into a struct perf_encoding.
 * These are the perf_event component's operations on names. */
#pragma once

#include "components/component.h"

/* The first name listed, which every kernel with perf_event can count. */
#define PERF_FIRST_NAME "perf::PERF_COUNT_SW_CPU_CLOCK"

int perf_names_resolve(struct native *native);
int perf_names_list(name_visitor *visit, void *context);
int perf_names_list_masks(const struct native *native, name_visitor *visit, void *context);
void perf_names_shutdown(void);

/* The names that perf_names_list() leaves out as not worth probing: hardware events where there
 * is no PMU, and tracepoints, which are thousands and take tens of milliseconds each to close. */
int perf_names_list_unprobed(name_visitor *visit, void *context);

/* For the sentence on an unknown name: "", or "; " and where else such a name could come from. */
const char *perf_names_hint(const char *name);

/* Whether libpfm4 has a table of this name, such as "ivb", for this CPU. */
bool perf_names_has_table(const char *name);

/* Resolving and listing for one kind of PMU: those that are `system_wide`, or those that follow a thread.
 * The spellings are pmu/terms/, pmu::alias, a bare alias, libpfm4's and those of event files.
 * A name for several boxes of one uncore unit gets a `formula` that adds them up. */
int sysfs_event_resolve(struct native *native, bool system_wide);
int sysfs_events_list(bool system_wide, name_visitor *visit, void *context);
