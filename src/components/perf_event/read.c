/* Reads a set's counters: in user space where the CPU and the kernel's pages allow it, else with
 * one system call a group. */
#include "components/perf_event/counters.h"
#include "components/perf_event/lease.h"
#include "os/arch/arch.h"
#include "os/failure.h"

#include <string.h>

/* For a group whose times are not reported: it should have been on its counters throughout. */
static int group_check(const struct perf_counters *self, const struct group *group,
                       const struct group_reading *reading)
{
    const bool follows_some_cpus = group->pid >= 0 && (self->hybrid || group->cpu >= 0);
    if (reading->running > 0 || reading->enabled == 0 || !group->pmu || follows_some_cpus)
        return PAPI_OK;
    return fail(PAPI_ECNFLCT,
                "the kernel never scheduled this set, because other users of the PMU held its counters" REMEDY
                "stop them, or count fewer events");
}

/* How long the thread has been on the group's type of core, if that type has a clock. */
static int group_time_due(const struct perf_counters *self, const struct group *group, uint64_t *due)
{
    for (const struct group *clock = self->groups; clock < group; clock++) {
        if (clock->role != GROUP_CLOCK || clock->pmu != group->pmu)
            continue;
        uint64_t words[GROUP_READING_WORDS(clock)];
        struct group_reading *const reading = (struct group_reading *)words;
        const int status = group_read(clock, reading);
        *due = reading->running;
        return status;
    }
    return PAPI_OK;
}

static int group_collect(const struct perf_counters *self, const struct group *group, uint64_t *totals,
                         struct coverage *coverage)
{
    uint64_t words[GROUP_READING_WORDS(group)];
    struct group_reading *const reading = (struct group_reading *)words;
    if (!self->target.multiplex && (group->pinned || group->cpu >= 0))
        coverage = NULL;
    int status = group_read(group, reading);
    if (status == PAPI_OK)
        status =
            coverage ? group_time_due(self, group, &reading->enabled) : group_check(self, group, reading);
    for (int i = 0; i < group->count && status == PAPI_OK; i++) {
        const int channel = group->events[i].channel;
        if (channel < 0)
            continue;
        totals[channel] += reading->values[i];
        if (coverage && group->pmu)
            coverage[channel] = (struct coverage){reading->enabled, reading->running};
    }
    return status;
}

static uint64_t channel_scale(const struct perf_channel *channel, uint64_t total)
{
    if (channel->scale == 0 && !channel->real)
        return total;
    const long double scaled = (long double)total * (channel->scale != 0 ? channel->scale : 1);
    if (!channel->real)
        return (uint64_t)(unsigned __int128)scaled;
    const double real = (double)scaled;
    memcpy(&total, &real, sizeof total);
    return total;
}

__attribute__((noinline)) static int read_through_kernel(const struct perf_counters *self, uint64_t *totals,
                                                         struct coverage *coverage)
{
    memset(totals, 0, self->channel_count * sizeof *totals);
    for (const struct group *group = self->groups; group < self->groups + self->group_count; group++) {
        const int status =
            group->role == GROUP_CLOCK ? PAPI_OK : group_collect(self, group, totals, coverage);
        if (status != PAPI_OK)
            return status;
    }
    for (int i = 0; !self->plain && i < self->channel_count; i++)
        totals[i] = channel_scale(&self->channels[i], totals[i]);
    return PAPI_OK;
}

/* One group that holds just the channels. A failure is met again, and explained, the general way. */
static inline int read_group_by(const struct perf_counters *self, uint64_t *totals,
                                __typeof__(kernel_perf_read) *read)
{
    const struct group *const group = self->groups;
    uint64_t words[GROUP_READING_WORDS(group)];
    struct group_reading *const reading = (struct group_reading *)words;
    if (!group_reading_accept(group, reading, read(group->events[0].fd, words, sizeof words)))
        return read_through_kernel(self, totals, NULL);
    const int status = reading->running < reading->enabled ? group_check(self, group, reading) : PAPI_OK;
    if (status != PAPI_OK)
        return status;
    for (int i = 0; i < group->count; i++)
        totals[group->events[i].channel] = reading->values[i];
    return PAPI_OK;
}

__attribute__((noinline)) static int read_plainly(const struct perf_counters *self, uint64_t *totals)
{
    return read_group_by(self, totals, kernel_perf_read);
}

/* The kernel rewrites the page only on this CPU, between our instructions, so program order
 * is enough, and `volatile` gives that. False if the event is not on a counter just now. */
static inline bool user_counter_read(const struct user_counter *counter, uint64_t *total)
{
    const volatile struct perf_event_mmap_page *const page = counter->page;
    uint32_t lock;
    do {
        lock = page->lock;
        const uint32_t index = page->index;
        if (__builtin_expect(index == 0, 0))
            return false;
        const int64_t signed_count =
            (int64_t)(arch_counter(index - 1) << counter->unused_bits) >> counter->unused_bits;
        *total = (uint64_t)page->offset + (uint64_t)signed_count;
    } while (__builtin_expect(page->lock != lock, 0));
    return true;
}

static inline void clock_hold_up(struct perf_counters *self, uint64_t *totals)
{
    if (self->clock.page)
        totals[self->clock_channel] = task_clock_hold_up(&self->clock, totals[self->clock_channel]);
}

__attribute__((noinline)) static int read_unsynchronized(struct perf_counters *self, uint64_t *totals)
{
    const int status = read_plainly(self, totals);
    if (status == PAPI_OK)
        clock_hold_up(self, totals);
    return status;
}

/* A group's pages do not show that it was disabled. */
static inline bool groups_are_enabled(const struct perf_counters *self)
{
    return atomic_load_explicit(&self->running, memory_order_relaxed) || lease_is_stopped(self->lease, self);
}

__attribute__((noinline)) static int read_and_synchronize(struct perf_counters *self, uint64_t *totals)
{
    if (!groups_are_enabled(self) || atomic_exchange(&self->synchronizing, true))
        return read_unsynchronized(self, totals);
    const bool with_clock = self->clock.page && (!self->faults.channels || self->faults.armed);
    const struct task_clock_stamp before =
        with_clock ? task_clock_stamp(&self->clock) : (struct task_clock_stamp){0};
    const uint32_t lock = self->switches.channels ? self->switches.page->lock : LOCK_NEVER_SEEN;
    const int status = read_plainly(self, totals);
    if (status == PAPI_OK) {
        if (with_clock)
            task_clock_synchronize(&self->clock, before, totals[self->clock_channel]);
        clock_hold_up(self, totals);
        switch_counts_update(&self->switches, lock, totals);
        if (self->faults.channels && fault_watch_update(&self->faults, totals) && self->running)
            fault_watch_arm(&self->faults);
    }
    atomic_store_explicit(&self->synchronizing, false, memory_order_release);
    return status;
}

__attribute__((noinline)) static int read_with_software(struct perf_counters *self, uint64_t *totals)
{
    if ((self->faults.channels && !fault_watch_read(&self->faults, totals)) ||
        (self->switches.channels && !switch_counts_read(&self->switches, totals)))
        return read_and_synchronize(self, totals);
    uint64_t *total = totals;
    for (const struct user_counter *counter = self->user; counter < self->user_end; counter++, total++)
        if (counter->page && !user_counter_read(counter, total))
            return read_and_synchronize(self, totals);
    /* The check comes last, because a lease may end at any moment of a stop. */
    uint64_t time = 0;
    if ((self->clock.page && !task_clock_read(&self->clock, &time)) || !groups_are_enabled(self))
        return read_and_synchronize(self, totals);
    if (self->clock.page)
        totals[self->clock_channel] = task_clock_hold_up(&self->clock, time);
    return PAPI_OK;
}

bool perf_counters_read_freely(const counters_t *counters)
{
    return ((const struct perf_counters *)counters)->reader == arch_thread();
}

int perf_counters_read(counters_t *counters, uint64_t *totals, struct coverage *coverage)
{
    struct perf_counters *const self = counters;
    const uintptr_t thread = arch_thread();
    if (self->reader != thread) {
        if (self->software_reader)
            return self->software_reader == thread ? read_with_software(self, totals)
                                                   : read_unsynchronized(self, totals);
        return self->plain && !self->hybrid ? read_plainly(self, totals)
                                            : read_through_kernel(self, totals, coverage);
    }
    const struct user_counter *counter = self->user, *const end = self->user_end;
    uint64_t *total = totals;
    do {
        const struct user_counter one = *counter;
        if (!user_counter_read(&one, total++))
            return read_through_kernel(self, totals, coverage);
    } while (++counter < end);
    return PAPI_OK;
}

int perf_counters_stop_and_read(counters_t *counters, uint64_t *totals)
{
    struct perf_counters *const self = counters;
    int status = perf_counters_stop(self);
    if (status != PAPI_OK)
        return status;
    if (!self->plain || self->hybrid)
        return read_through_kernel(self, totals, NULL);
    status = read_group_by(self, totals, kernel_perf_read_after_ioctl);
    if (status == PAPI_OK)
        clock_hold_up(self, totals);
    return status;
}

void perf_counters_read_path_reset(struct perf_counters *counters)
{
    const struct group *const group = counters->groups;
    const struct perf_channel *const channels = counters->channels;
    bool plain = counters->group_count == 1 && group->count == counters->channel_count &&
                 !counters->target.multiplex && (group->pinned || !group->pmu);
    for (int i = 0; plain && i < group->count; i++)
        plain = group->events[i].channel >= 0 && channels[i].scale == 0 && !channels[i].real;
    counters->plain = plain;
    counters->reader = counters->software_reader = 0;
}

static bool event_is_fault(const struct group_event *event)
{
    const uint64_t config = event->attr.config;
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_PAGE_FAULTS || config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
            config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static bool event_is_switch(const struct group_event *event)
{
    const uint64_t config = event->attr.config;
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_CONTEXT_SWITCHES || config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

static bool event_is_on_core(const struct group *group, const struct group_event *event)
{
    return group_is_on_core(group) && event->attr.type != PERF_TYPE_SOFTWARE &&
           event->attr.type != PERF_TYPE_TRACEPOINT;
}

/* Any refusal, such as the limit on locked memory, only leaves the set with system calls. */
static bool event_map(struct group_event *event)
{
    return event->page || kernel_perf_map(event->fd, 0, &event->page) == 0;
}

static bool user_counter_map(struct group_event *event, struct user_counter *counter)
{
    if (!event_map(event))
        return false;
    const unsigned width = event->page->pmc_width;
    *counter = (struct user_counter){.page = event->page, .unused_bits = 64 - width};
    return event->page->cap_user_rdpmc && width > 0 && width <= 64;
}

/* Whether every event of the only group is one that the caller may be able to read in user space. */
static bool group_is_readable(const struct perf_counters *self, bool software_too)
{
    const struct group *const group = self->groups;
    if (!ARCH_READS_COUNTERS || !self->plain || !counts_caller_alone(self) || group->role != GROUP_PLAIN ||
        group->count > USER_READS_MAX)
        return false;
    int clocks = 0;
    for (const struct group_event *event = group->events; event < group->events + group->count; event++) {
        const bool software =
            event_is_fault(event) || event_is_switch(event) || (event_is_clock(event) && ++clocks == 1);
        if (event->attr.sample_period ||
            !(software ? software_too && group->cpu < 0 : event_is_on_core(group, event)))
            return false;
    }
    return true;
}

static bool clock_map(struct perf_counters *self, struct group_event *event)
{
    if (!event_map(event))
        return false;
    self->clock_channel = event->channel;
    self->clock.page = event->page;
    self->clock.expiry = 0;
    return true;
}

static bool switches_map(struct switch_counts *switches, struct group_event *event)
{
    if (!switches->page && event_map(event))
        switches->page = event->page;
    switches->channels |= 1U << event->channel;
    return switches->page != NULL;
}

void perf_counters_map(struct perf_counters *counters, bool software_too)
{
    counters->reader = counters->software_reader = 0;
    counters->clock.page = NULL;
    counters->switches = (struct switch_counts){.lock = LOCK_NEVER_SEEN};
    fault_watch_close(&counters->faults, false);
    if (!group_is_readable(counters, software_too))
        return;
    const struct group *const group = counters->groups;
    counters->user_end = counters->user;
    for (struct group_event *event = group->events; event < group->events + group->count; event++) {
        struct user_counter *const counter = &counters->user[event->channel];
        counter->page = NULL;
        if (event_is_fault(event)) {
            counters->faults.channels |= 1U << event->channel;
            counters->faults.in_kernel |= !event->attr.exclude_kernel;
        } else if (event_is_switch(event)) {
            if (!switches_map(&counters->switches, event))
                return;
        } else if (!(event_is_clock(event) ? clock_map(counters, event) : user_counter_map(event, counter))) {
            return;
        }
        if (counter->page && counter >= counters->user_end)
            counters->user_end = counter + 1;
    }
    if (counters->clock.page || counters->faults.channels || counters->switches.channels)
        counters->software_reader = arch_thread();
    else
        counters->reader = arch_thread();
}
