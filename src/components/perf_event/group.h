/* One perf_event group: events that the kernel puts on a PMU together, and reads at once.
 *
 * The leader is opened disabled and its siblings enabled, and only the leader is ever
 * toggled. Any other order makes the kernel lose counts, silently, in a group that mixes
 * task-clock with other software events. */
#pragma once

#include "components/perf_event/lease.h"
#include "components/perf_event/pmu.h"
#include "os/kernel.h"

enum group_role {
    GROUP_PLAIN,
    GROUP_TOPDOWN, /* led by Intel's slots counter, as its metric events demand */
    GROUP_CLOCK,   /* runs whenever the thread is on this type of core, to time the others */
};

struct group_event {
    int fd;
    int channel; /* -1 for an event that nobody asked for, such as a leader */
    struct perf_event_mmap_page *page;
    struct perf_event_attr attr;
};

/* For one thread, cpu-clock is task-clock under another name. */
static inline bool event_is_clock(const struct group_event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (event->attr.config == PERF_COUNT_SW_TASK_CLOCK || event->attr.config == PERF_COUNT_SW_CPU_CLOCK);
}

struct group {
    const struct pmu *pmu; /* NULL if it holds only software events */
    enum group_role role;
    pid_t pid; /* 0 for the calling thread, and -1 for everything on `cpu` */
    int cpu;
    bool in_cgroup; /* as in struct target */
    int cgroup;
    int bundle;  /* when multiplexing, the events that take turns together share a number */
    bool pinned; /* if it loses its counters, reads fail instead of falling behind */
    bool on_exec;
    bool solitary;     /* it will have one event only, which the kernel reads a quarter faster than a group */
    bool threads_only; /* as in struct target */
    struct group_event *events;
    int count;
};

static inline bool group_is_on_core(const struct group *group)
{
    return group->pmu && group->pmu->core;
}

/* Whether it counts the thread that opened it, and no other. */
static inline bool group_stays_here(const struct group *group)
{
    return group->pid == 0 && !group->events[0].attr.inherit;
}

/* What a group read gives. */
struct group_reading {
    uint64_t count, enabled, running;
    uint64_t values[];
};

#define GROUP_READING_WORDS(group) (3 + (group)->count)

/* Whether a read that returned `got` gave a whole reading, which is then in the form above. */
static inline bool group_reading_accept(const struct group *group, struct group_reading *reading, ssize_t got)
{
    if (got != (ssize_t)(GROUP_READING_WORDS(group) * sizeof(uint64_t)))
        return false;
    /* An event that is read alone gives its value first, and its id last. */
    if (group->solitary) {
        reading->values[0] = reading->count;
        reading->count = 1;
    }
    return reading->count == (uint64_t)group->count;
}

/* Opens an event as the group's last. `name` is for messages. */
int group_append(struct group *group, const struct perf_event_attr *attr, int channel, const char *name);
/* Opens the only event of a group afresh. On failure it keeps the old one. */
int group_renew_leader(struct group *group, const char *name);
/* Closes all but the first `keep` events. */
void group_truncate(struct group *group, int keep, bool forked);

/* The kernel checks a group against an empty PMU, so one that opens may still never run.
 * These run it for an instant: itself, or a copy that cannot displace an older pinned
 * group, nor with `yielding` any group. */
int group_prove(const struct group *group, const char *name);
int group_prove_copy(const struct group *group, const char *name, bool yielding);
/* Lets a stopped group that lost its counters be read again. */
int group_recover(struct group *group);

int group_read(const struct group *group, struct group_reading *reading);

/* The rare paths of the next two. */
__attribute__((cold)) int group_disable_failed(const struct group *group, int error);
__attribute__((cold)) int group_toggle_explain(int error, bool on);

/* Returns 0 or a negative errno value. Uses no libc, so that the ticker may call it. */
static inline int group_disable(const struct group *group)
{
    const int error = kernel_perf_ioctl(group->events[0].fd, PERF_EVENT_IOC_DISABLE, 0);
    return error < 0 ? group_disable_failed(group, error) : 0;
}

static inline int group_toggle(const struct group *group, bool on)
{
    if (on && group_is_on_core(group))
        (group_stays_here(group) ? leases_end_here : leases_end_everywhere)();
    const int error =
        on ? kernel_perf_ioctl(group->events[0].fd, PERF_EVENT_IOC_ENABLE, 0) : group_disable(group);
    return error < 0 ? group_toggle_explain(error, on) : PAPI_OK;
}
