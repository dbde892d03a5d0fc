/* Explains why the kernel would not count an event. Sysctls and /proc are read only here,
 * after the fact. Each function records the sentence and returns the PAPI_E* code. */
#pragma once

#include "components/perf_event/encoding.h"

#include <linux/perf_event.h>
#include <sys/types.h>

/* `error` is the positive errno of a perf_event_open with these arguments. */
int refusal_explain(int error, const char *event, const struct perf_event_attr *attr, pid_t pid, int cpu);

int refusal_no_pmu(const char *event);

/* `held` is how many events the set already has on that PMU. */
int refusal_no_counter(const char *event, int held);
/* For an encoding whose `refusal` is set. */
int refusal_of_encoding(const char *event, const struct perf_encoding *encoding);
/* For a term that must take its turn together with those before it. */
int refusal_terms_do_not_fit(const char *event);

/* For a threshold of 1 on Intel's branches. */
int refusal_branch_trace(const char *event);
