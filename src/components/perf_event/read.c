/* Reads a set's counters: in user space where the CPU allows it, else one system call a group. */
#include "components/perf_event/counters.h"
#include "os/arch/arch.h"
#include "os/failure.h"

#include <string.h>

/* An unpinned group that shared its counters with someone else has missed events. */
static int group_check(const struct perf_counters *self, const struct group *group,
                       const struct group_reading *reading)
{
    if (reading->running >= reading->enabled || !group->pmu)
        return PAPI_OK;
    const bool follows_some_cpus = group->pid >= 0 && (self->hybrid || group->cpu >= 0);
    if (follows_some_cpus || reading->enabled - reading->running <= group->excused ||
        (group->pinned && reading->running > 0))
        return PAPI_OK;
    if (reading->running == 0)
        return fail(
            PAPI_ECNFLCT,
            "the kernel never scheduled this set, because other users of the PMU held its counters" REMEDY
            "stop them, or count fewer events");
    return fail(
        PAPI_ECLOST,
        "this set was off its counters for part of the time, because another user of the PMU took them" REMEDY
        "stop that, or call PAPI_set_multiplex to get estimates");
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

static uint64_t channel_scale(const struct channel *channel, uint64_t total)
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
__attribute__((noinline)) static int read_plainly(const struct perf_counters *self, uint64_t *totals)
{
    const struct group *const group = self->groups;
    uint64_t words[GROUP_READING_WORDS(group)];
    const struct group_reading *const reading = (const struct group_reading *)words;
    if (!group_reading_is_whole(group, reading, kernel_perf_read(group->events[0].fd, words, sizeof words)))
        return read_through_kernel(self, totals, NULL);
    const int status = reading->running < reading->enabled ? group_check(self, group, reading) : PAPI_OK;
    if (status != PAPI_OK)
        return status;
    for (int i = 0; i < group->count; i++)
        totals[i] = reading->values[i];
    return PAPI_OK;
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

bool perf_counters_read_freely(const counters_t *counters)
{
    return ((const struct perf_counters *)counters)->reader == arch_thread();
}

int perf_counters_read(counters_t *counters, uint64_t *totals, struct coverage *coverage)
{
    const struct perf_counters *const self = counters;
    if (self->reader != arch_thread())
        return self->plain && !self->hybrid ? read_plainly(self, totals)
                                            : read_through_kernel(self, totals, coverage);
    const struct user_counter *counter = self->user, *const end = self->user_end;
    uint64_t *total = totals;
    do {
        const struct user_counter one = *counter;
        if (!user_counter_read(&one, total++))
            return read_through_kernel(self, totals, coverage);
    } while (++counter < end);
    return PAPI_OK;
}
