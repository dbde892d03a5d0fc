/* What the kernel is asked for: the result of resolving a name, and the input to counting. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <tally.h>

/* An event on one PMU. */
struct perf_lane {
    uint32_t type;
    uint64_t config, config1, config2;
    const struct pmu *pmu; /* NULL for software events, tracepoints, and a PMU that is absent */
};

enum { PERF_LANES_MAX = 4 };

/* A native's `encoding`. Its count is the sum over the lanes: one, or one per core type. */
struct perf_encoding {
    struct perf_lane lanes[PERF_LANES_MAX];
    int lane_count;
    int domain;     /* PAPI_DOM_* from :u, :k and :h; 0 follows the set */
    int cpu;        /* from :cpu=N; otherwise -1 */
    bool in_kernel; /* raised in kernel mode, so that a user-only filter would count nothing */
    bool exclusive; /* :excl */
    bool exclude_guest, exclude_host;
    uint8_t precise; /* precise_ip, for sampling */
    double scale;    /* counts are multiplied by this; 0 leaves them alone */
    /* Why the event would open and yet count nothing here, as a constant sentence; or NULL. */
    const char *refusal;
    const char *refusal_remedy; /* a constant, or NULL */
    enum tally_failure_kind refusal_kind;
};
