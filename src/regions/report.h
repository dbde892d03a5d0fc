/* The one writer of PAPI's JSON: a process's report, made from its journal. The library calls it at exit,
 * and the tools compile it in. It is safe in a signal handler, and only one report may be in the making at a
 * time. */
#pragma once

#include "regions/replay.h"

/* The name of a report that is not yet whole, from that of its journal without the suffix. */
#define REPORT_DRAFT ".%s.part"

struct report_facts {
    int64_t finished;       /* nanoseconds since 1970 */
    const char *unfinished; /* NULL after a clean exit; otherwise "running" or "ended" */
};

/* Returns 0 or errno. `*open_regions` gets the number that had not ended. */
int region_report_write(struct region_replay *replay, const struct report_facts *facts, int fd,
                        int64_t *open_regions);
