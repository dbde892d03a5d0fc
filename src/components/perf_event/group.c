#include "components/perf_event/group.h"

#include "components/perf_event/refusal.h"
#include "os/array.h"
#include "os/failure.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { EXITING_CHILD_TRIES = 10000 };

/* Sets inherit_thread, which came in Linux 5.13, and which older headers have no name for. */
static struct perf_event_attr attr_of_threads(struct perf_event_attr attr)
{
    struct {
        uint64_t before : 35, inherit_thread : 1, after : 28;
    } flags;
    char *const place =
        (char *)&attr + offsetof(struct perf_event_attr, read_format) + sizeof attr.read_format;
    memcpy(&flags, place, sizeof flags);
    flags.inherit_thread = 1;
    memcpy(place, &flags, sizeof flags);
    return attr;
}

static int event_open(const struct group *group, struct perf_event_attr *attr, int leader)
{
    attr->size = sizeof *attr;
    attr->read_format = (group->solitary ? PERF_FORMAT_ID : PERF_FORMAT_GROUP) |
                        PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr->disabled = leader < 0;
    attr->pinned = leader < 0 && group->pinned;
    attr->enable_on_exec = leader < 0 && group->on_exec;
    if (group->in_cgroup)
        return kernel_perf_open_cgroup(attr, group->cgroup, group->cpu, leader);
    if (group->threads_only && attr->inherit) {
        const struct perf_event_attr narrower = attr_of_threads(*attr);
        const int fd = kernel_perf_open(&narrower, group->pid, group->cpu, leader);
        if (fd != -EINVAL)
            return fd;
    }
    return kernel_perf_open(attr, group->pid, group->cpu, leader);
}

/* The kernel says EINVAL both for a bad event and for a full PMU; opening it alone tells which. */
static int append_explain(const struct group *group, struct perf_event_attr attr, int error, const char *name)
{
    if (group->count > 0 && group->role == GROUP_PLAIN &&
        (error == EINVAL || error == ENOSPC || error == E2BIG || error == ENODEV)) {
        const int alone = event_open(group, &attr, -1);
        if (alone >= 0) {
            kernel_perf_close(alone);
            if (attr.exclusive)
                return fail(PAPI_ECNFLCT, THE_EVENT " is exclusive, so it must be the first event of its set",
                            name);
            return refusal_no_counter(name, group->count);
        }
        error = -alone;
    }
    return refusal_explain(error, name, &attr, group->pid, group->cpu);
}

int group_append(struct group *group, const struct perf_event_attr *attr, int channel, const char *name)
{
    struct group_event *const events = array_extend(group->events, group->count, sizeof *events);
    if (!events)
        return fail_memory();
    group->events = events;

    struct group_event *const event = &events[group->count];
    const int leader = group->count ? events[0].fd : -1;
    *event = (struct group_event){.channel = channel, .attr = *attr};
    event->fd = event_open(group, &event->attr, leader);
    if (event->fd == -EINVAL && group->pmu && !group->pmu->core) {
        /* Outside the core, many PMUs cannot tell privilege levels apart, and refuse any filter. */
        event->attr.exclude_user = event->attr.exclude_kernel = event->attr.exclude_hv = 0;
        event->fd = event_open(group, &event->attr, leader);
    }
    if (event->fd == -EOPNOTSUPP && attr->type != PERF_TYPE_SOFTWARE && !attr->exclude_host) {
        /* Apple's cores cannot count inside a virtual machine, and must be told not to. */
        event->attr.exclude_guest = 1;
        event->fd = event_open(group, &event->attr, leader);
    }
    if (event->fd < 0)
        return append_explain(group, event->attr, -event->fd, name);
    group->count++;
    return PAPI_OK;
}

int group_renew_leader(struct group *group, const char *name)
{
    struct group other = *group;
    other.events = NULL;
    other.count = 0;
    const int status = group_append(&other, &group->events[0].attr, group->events[0].channel, name);
    if (status == PAPI_OK) {
        const struct group old = *group;
        *group = other;
        other = old;
    }
    group_truncate(&other, 0, false);
    return status;
}

void group_truncate(struct group *group, int keep, bool forked)
{
    /* Siblings first: closing the leader would set each of them running alone. */
    while (group->count > keep) {
        const struct group_event *const event = &group->events[--group->count];
        if (event->page && !forked)
            kernel_perf_unmap(event->page, 0);
        kernel_perf_close(event->fd);
    }
    if (keep == 0) {
        free(group->events);
        group->events = NULL;
    }
}

int group_disable_failed(const struct group *group, int error)
{
    /* The program has closed the descriptor, so only our mappings keep these events on their counters. */
    for (int i = 0; error == -EBADF && i < group->count; i++)
        if (group->events[i].page)
            kernel_perf_blank(group->events[i].page);
    return error;
}

int group_toggle_explain(int error, bool on)
{
    return fail_system(-error, "cannot %s the set's counters%s", on ? "start" : "stop",
                       error == -EBADF ? ", whose descriptor the program closed" : "");
}

__attribute__((cold)) static int read_explain(const struct group *group, struct group_reading *reading,
                                              ssize_t got)
{
    /* While an inheriting child exits, its copy of the group is briefly incomplete. */
    const ssize_t size = GROUP_READING_WORDS(group) * sizeof(uint64_t);
    for (int tries = 0; got == -ECHILD && tries < EXITING_CHILD_TRIES; tries++) {
        sched_yield();
        got = kernel_perf_read(group->events[0].fd, reading, size);
    }
    if (group_reading_accept(group, reading, got))
        return PAPI_OK;
    if (got == 0)
        return fail(PAPI_ECLOST, "the kernel gave this set's counters to another user of the PMU, such as "
                                 "the NMI watchdog or a system-wide profiler" REMEDY
                                 "stop that or count fewer events, then restart the set");
    const int error = got < 0 ? (int)-got : EBADF;
    return fail_system(error, "cannot read the set's counters%s",
                       error == EBADF ? ", whose descriptor the program closed" : "");
}

int group_read(const struct group *group, struct group_reading *reading)
{
    const ssize_t size = GROUP_READING_WORDS(group) * sizeof(uint64_t);
    const ssize_t got = kernel_perf_read(group->events[0].fd, reading, size);
    return group_reading_accept(group, reading, got) ? PAPI_OK : read_explain(group, reading, got);
}

int group_prove(const struct group *group, const char *name)
{
    uint64_t words[GROUP_READING_WORDS(group)];
    struct group_reading *const reading = (struct group_reading *)words;
    int status = group_toggle(group, true);
    if (status != PAPI_OK)
        return status;
    status = group_read(group, reading);
    const int stopped = group_toggle(group, false);
    if (status == PAPI_ECLOST || (status == PAPI_OK && !group->pinned && reading->running < reading->enabled))
        return refusal_no_counter(name, group->count - 1);
    return status != PAPI_OK ? status : stopped;
}

int group_prove_copy(const struct group *group, const char *name, bool yielding)
{
    /* On this thread, since another may be asleep, and must not be counted yet. */
    struct group copy = {.pmu = group->pmu, .role = group->role, .cpu = group->cpu, .pinned = !yielding};
    copy.pid = group->pid < 0 ? -1 : 0;
    int status = PAPI_OK;
    for (int i = 0; i < group->count && status == PAPI_OK; i++) {
        struct perf_event_attr attr = group->events[i].attr;
        attr.inherit = attr.precise_ip = attr.sample_period = 0;
        status = group_append(&copy, &attr, -1, name);
    }
    if (status == PAPI_OK && copy.count > 0)
        status = group_prove(&copy, name);
    group_truncate(&copy, 0, false);
    return status;
}

int group_recover(struct group *group)
{
    /* Only enabling clears a pinned group's error. */
    return group->pinned ? group_prove(group, "this set") : PAPI_OK;
}
