/* The CPUs to count, when `tally stat` counts those rather than a process. False comes after a message. */
#pragma once

#include <stdbool.h>

struct counted_cpus {
    int *numbers;
    int count;          /* 0 if a process is counted */
    const char *cgroup; /* NULL, or the control group whose work alone counts */
    int cgroup_folder;
    bool includes_idle; /* the idle tasks are in the root group */
    char *description;  /* such as "CPUs 0-3" */
};

/* `list` is such as "0-3,8", or NULL for every CPU that is online. `cgroup` may be NULL. */
bool cpus_open(struct counted_cpus *cpus, const char *list, const char *cgroup);
void cpus_close(struct counted_cpus *cpus);
