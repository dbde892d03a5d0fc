/* Runs a command, or watches a process or CPUs, and counts it into a model. */
#pragma once

#include "collect/control.h"
#include "collect/cpus.h"
#include "collect/selection.h"

/* Gets each interval as it ends, `time` seconds after the start. */
typedef void interval_visitor(struct model *interval, double time, bool is_first, void *context);

struct count_plan {
    char **command; /* NULL if there is none */
    long long pid;  /* 0 unless a running process is counted */
    struct counted_cpus cpus;
    long long runs, interval_ms;
    long long delay_ms; /* before counting starts; -1 leaves that to `control` */
    bool allows_passes; /* the command may run once for each pass on a GPU */
    struct control control;
    interval_visitor *visit;
    void *context;
};

/* Initialises `result`, which has the runs that were finished. Returns 0, or an exit status after a message.
 * `*ending` is the wait status to pass on. */
int count(struct stat_selection *selection, const struct count_plan *plan, struct model *result, int *ending);
