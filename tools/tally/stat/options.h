/* The command line of `tally stat`, which takes `perf stat`'s options too. */
#pragma once

#include "collect/count.h"
#include "common/event_list.h"
#include "views/destination.h"

enum { KEEP_GOING = -1 };

struct stat_options {
    struct event_list events, groups;
    int detail; /* how many times -d was given */
    struct count_plan plan;
    bool counts_cpus;
    const char *cpu_list, *cgroup, *control;
    bool is_instrumented;
    const char *caches;
    struct destination destination;
    bool as_perf;          /* the report has the layout of perf's -x or -j */
    const char *separator; /* for -x */
};

/* KEEP_GOING, or the exit status. */
int stat_options_parse(struct stat_options *options, int argc, char **argv);
