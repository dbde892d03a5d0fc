/* Places each added event in a group: one per PMU and CPU, or per bundle when multiplexing. */
#include "components/perf_event/counters.h"
#include "components/perf_event/encoding.h"
#include "components/perf_event/refusal.h"
#include "os/cpu.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/linked_calls.h"

#include "os/array.h"

#include <errno.h>
#include <stdlib.h>

enum { SLOTS_CONFIG = 0x400, METRIC_MASK = 0xf8ff, METRIC_CONFIG = 0x8000 };

/* One event on one PMU, on its way into the groups. */
struct placement {
    const struct counter_request *request;
    const struct perf_encoding *encoding;
    const struct pmu *pmu; /* NULL for a software event */
    struct perf_event_attr attr;
};

int perf_counters_create(const struct target *target, counters_t **counters)
{
    linked_calls_prepare();
    struct perf_counters *const self = calloc(1, sizeof *self);
    if (!self)
        return fail_memory();
    self->target = *target;
    *counters = self;
    return PAPI_OK;
}

static const struct pmu *lane_pmu(const struct perf_lane *lane)
{
    if (lane->type == PERF_TYPE_SOFTWARE || lane->type == PERF_TYPE_TRACEPOINT)
        return NULL;
    return lane->pmu ? lane->pmu : pmu_core_at(0);
}

static struct perf_event_attr attr_build(const struct perf_counters *self, const struct placement *placement,
                                         const struct perf_lane *lane)
{
    const struct perf_encoding *const encoding = placement->encoding;
    const bool whole_machine = placement->pmu && placement->pmu->system_wide;
    int domain = encoding->domain ? encoding->domain : self->target.domain;
    if (encoding->in_kernel || whole_machine)
        domain = PAPI_DOM_ALL;
    return (struct perf_event_attr){
        .type = lane->type,
        .config = lane->config,
        .config1 = lane->config1,
        .config2 = lane->config2,
        .sample_period = placement->request->period,
        .sample_type = placement->request->period ? PERF_SAMPLE_IP : 0,
        .precise_ip = placement->request->period ? encoding->precise : 0,
        /* Or Intel's driver saves up precise overflows, and signals hundreds at one address. */
        .wakeup_events = placement->request->period && encoding->precise,
        .inherit = self->target.inherit && self->target.granularity == PAPI_GRN_THR && !whole_machine,
        .exclusive = encoding->exclusive,
        .exclude_user = !(domain & PAPI_DOM_USER),
        .exclude_kernel = !(domain & PAPI_DOM_KERNEL),
        .exclude_hv = !(domain & PAPI_DOM_SUPERVISOR),
        .exclude_guest = encoding->exclude_guest && !whole_machine,
        .exclude_host = encoding->exclude_host,
    };
}

static enum group_role role_of(const struct placement *placement)
{
    const uint64_t config = placement->attr.config;
    const bool raw = placement->pmu && placement->pmu->slots && placement->attr.type == placement->pmu->type;
    return raw && (config == SLOTS_CONFIG || (config & METRIC_MASK) == METRIC_CONFIG) ? GROUP_TOPDOWN
                                                                                      : GROUP_PLAIN;
}

/* The group that the event would lead, if none of that kind is open yet. */
static struct group group_wanted(const struct perf_counters *self, const struct placement *placement, int cpu)
{
    const struct target *const target = &self->target;
    const bool whole_cpu =
        target->granularity != PAPI_GRN_THR || (placement->pmu && placement->pmu->system_wide);
    return (struct group){
        .pmu = placement->pmu,
        .role = role_of(placement),
        .pid = whole_cpu          ? -1
               : target->attached ? target->tid
                                  : 0,
        .cpu = cpu,
        .in_cgroup = target->in_cgroup && !(placement->pmu && placement->pmu->system_wide),
        .cgroup = target->cgroup,
        .bundle = target->multiplex && placement->pmu ? self->bundle : 0,
        /* A child's pinned copy would fail unseen, whereas an unpinned one shows in the
         * times. On a hybrid CPU the times show nothing either. */
        .pinned = !target->multiplex && (!placement->attr.inherit || self->hybrid),
        .on_exec = target->on_exec && !whole_cpu,
        .solitary = placement->request->stays_alone && placement->encoding->lane_count == 1 &&
                    role_of(placement) == GROUP_PLAIN,
        .threads_only = target->threads_only,
    };
}

/* Software events join the core PMU's group, so that one read covers both, unless that group may
 * spend time off the PMU. */
static bool group_takes_software(const struct perf_counters *self, const struct group *group)
{
    return group->pmu && group->pmu->core && !self->hybrid && !self->target.multiplex &&
           !self->target.inherit;
}

static bool group_suits(const struct perf_counters *self, const struct group *group,
                        const struct group *wanted)
{
    return group->role == wanted->role && group->cpu == wanted->cpu && group->pid == wanted->pid &&
           group->bundle == wanted->bundle &&
           (group->pmu == wanted->pmu || (!wanted->pmu && group_takes_software(self, group)));
}

static struct group *group_obtain(struct perf_counters *self, const struct group *wanted)
{
    for (int i = 0; i < self->group_count; i++)
        if (group_suits(self, &self->groups[i], wanted))
            return &self->groups[i];
    struct group *const groups = array_extend(self->groups, self->group_count, sizeof *groups);
    if (!groups)
        return NULL;
    self->groups = groups;
    groups[self->group_count] = *wanted;
    return &groups[self->group_count++];
}

/* Time on the other type of core looks like time off the PMU. Only an event that is never
 * multiplexed can tell the two apart, at the price of a counter. */
static int clock_ensure(struct perf_counters *self, const struct placement *placement, struct group wanted)
{
    wanted.role = GROUP_CLOCK;
    wanted.bundle = 0;
    wanted.pinned = true;
    struct group *const clock = group_obtain(self, &wanted);
    if (!clock)
        return fail_memory();
    const struct perf_lane instructions = pmu_instructions(placement->pmu);
    const struct perf_event_attr attr = {
        .type = instructions.type,
        .config = instructions.config,
        .inherit = placement->attr.inherit,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return clock->count ? PAPI_OK : group_append(clock, &attr, -1, placement->request->native->name);
}

static int topdown_append(struct group *group, const struct placement *placement, int channel)
{
    const char *const name = placement->request->native->name;
    int status = PAPI_OK;
    if (group->count == 0) {
        struct perf_event_attr slots = placement->attr;
        slots.config = SLOTS_CONFIG;
        status = group_append(group, &slots, -1, name);
    } else if (group->count == 1) {
        /* Slots that have been counted alone drop counts at each context switch once a metric
         * joins them (icl_set_topdown_event_period). */
        status = group_renew_leader(group, name);
    }
    if (status != PAPI_OK)
        return status;
    if (placement->attr.config != SLOTS_CONFIG || group->events[0].channel >= 0)
        return group_append(group, &placement->attr, channel, name);
    group->events[0].channel = channel;
    return PAPI_OK;
}

static int plain_append(const struct perf_counters *self, struct group *group,
                        const struct placement *placement, int channel)
{
    const char *const name = placement->request->native->name;
    if (placement->pmu && placement->pmu->user_read && counts_caller_alone(self)) {
        struct perf_event_attr readable = placement->attr;
        readable.config1 |= placement->pmu->user_read;
        /* The kernel refuses this for a 64-bit count made of two chained counters. */
        const int status = group_append(group, &readable, channel, name);
        if (status != PAPI_ENOEVNT)
            return status;
    }
    return group_append(group, &placement->attr, channel, name);
}

/* Whether running the group for an instant neither misses a sleeping target nor disturbs a child. */
static bool group_proves_itself(const struct group *group)
{
    return group->pinned && group->pid <= 0 && !group->events[0].attr.inherit;
}

static int placement_prove(const struct perf_counters *self, const struct group *group,
                           const struct placement *placement)
{
    const char *const name = placement->request->native->name;
    if (!placement->pmu)
        return PAPI_OK;
    /* The thread's other sets may have stopped by the time this one starts; start checks. */
    if (placement->pmu->core && perf_thread_is_crowded())
        return PAPI_OK;
    if (group_proves_itself(group))
        return group_prove(group, name);
    /* Events that count a whole CPU, as a node monitor's do, outrank an unpinned group but not a pinned copy.
     */
    return group_prove_copy(group, name, !group->pinned && !self->target.multiplex && group->cpu < 0);
}

/* Without multiplexing, all the lanes and CPUs of an event add into one channel. */
static int channel_choose(struct perf_counters *self, const struct placement *placement, int first)
{
    if (self->channel_count > first && !self->target.multiplex)
        return first;
    struct perf_channel *const channels = array_extend(self->channels, self->channel_count, sizeof *channels);
    if (!channels)
        return fail_memory();
    self->channels = channels;
    channels[self->channel_count] = (struct perf_channel){
        .scale = placement->encoding->scale,
        .real = placement->request->native->data_type == PAPI_DATATYPE_FP64,
    };
    return self->channel_count++;
}

static int place_on_cpu(struct perf_counters *self, const struct placement *placement, int cpu, int first)
{
    const struct group wanted = group_wanted(self, placement, cpu);
    int status = PAPI_OK;
    if (self->target.multiplex && placement->pmu && wanted.pid >= 0) {
        if (cpu >= 0)
            return fail(PAPI_ECOMBO, THE_EVENT " counts on one CPU only, so it cannot be multiplexed",
                        placement->request->native->name);
        if (self->hybrid && placement->pmu->core)
            status = clock_ensure(self, placement, wanted);
    }
    const int channel = status == PAPI_OK ? channel_choose(self, placement, first) : status;
    if (channel < 0)
        return channel;
    struct group *const group = group_obtain(self, &wanted);
    if (!group)
        return fail_memory();

    status = group->role == GROUP_TOPDOWN ? topdown_append(group, placement, channel)
                                          : plain_append(self, group, placement, channel);
    return status == PAPI_OK ? placement_prove(self, group, placement) : status;
}

static int place_on_cpus(struct perf_counters *self, const struct placement *placement, const int *cpus,
                         int count, int first)
{
    const struct pmu *const pmu = placement->pmu;
    int status = PAPI_OK;
    for (int i = 0; i < count && status == PAPI_OK; i++)
        if (cpus[i] < 0 || !pmu || !pmu->core || !self->hybrid || pmu_covers(pmu, cpus[i]))
            status = place_on_cpu(self, placement, cpus[i], first);
    return status;
}

static int place(struct perf_counters *self, const struct placement *placement, int first)
{
    const struct target *const target = &self->target;
    const struct pmu *const pmu = placement->pmu;
    if (placement->encoding->cpu >= 0)
        return place_on_cpus(self, placement, &placement->encoding->cpu, 1, first);
    if (target->granularity == PAPI_GRN_SYS)
        return place_on_cpus(self, placement, &target->cpu, 1, first);
    if (pmu && pmu->system_wide)
        return place_on_cpus(self, placement, pmu->cpus, pmu->cpu_count, first);
    if (target->granularity == PAPI_GRN_THR)
        return place_on_cpu(self, placement, -1, first);

    int *online;
    const int count = file_read_cpus(&online, "/sys/devices/system/cpu/online");
    const int status = count < 0 ? fail_system(-count, "cannot list the online CPUs")
                                 : place_on_cpus(self, placement, online, count, first);
    free(online);
    return status;
}

/* Takes back a failed add: the groups from `groups` on, and the channels from `first` on. */
static void add_undo(struct perf_counters *self, int groups, int first)
{
    while (self->group_count > groups)
        group_truncate(&self->groups[--self->group_count], 0, false);
    for (int i = 0; i < groups; i++) {
        struct group *const group = &self->groups[i];
        int keep = group->count;
        while (keep > 1 && group->events[keep - 1].channel >= first)
            keep--;
        const bool shrinks = keep < group->count;
        group_truncate(group, keep, false);
        /* A failed proof leaves the leader in an error state, which only enabling clears. */
        if (shrinks && group_proves_itself(group) && !perf_thread_is_crowded() &&
            group_toggle(group, true) == PAPI_OK)
            group_toggle(group, false);
        if (group->events[0].channel >= first)
            group->events[0].channel = -1;
    }
    self->channel_count = first;
}

/* Opens the events of `software` afresh in `hardware`. On failure both stay as they were. */
static bool group_absorb(struct group *hardware, struct group *software)
{
    const int before = hardware->count;
    for (const struct group_event *event = software->events; event < software->events + software->count;
         event++) {
        if (group_append(hardware, &event->attr, event->channel, "a software event") != PAPI_OK) {
            group_truncate(hardware, before, false);
            return false;
        }
    }
    group_truncate(software, 0, false);
    return true;
}

/* Software events that came first are moved behind the hardware event, which never joins them: before
 * Linux 6.2 the kernel would wait some milliseconds to move their group, on every thread. */
static void groups_merge(struct perf_counters *self)
{
    struct group *const groups = self->groups;
    int kept = 0;
    for (int i = 0; i < self->group_count; i++) {
        bool absorbed = false;
        for (int later = i + 1; !groups[i].pmu && later < self->group_count && !absorbed; later++)
            absorbed =
                group_suits(self, &groups[later], &groups[i]) && group_absorb(&groups[later], &groups[i]);
        if (absorbed)
            self->clock = (struct task_clock){0};
        else
            groups[kept++] = groups[i];
    }
    self->group_count = kept;
}

/* Refuses what the core PMU would accept and then get wrong. */
static int core_event_check(struct perf_counters *self, const struct placement *placement,
                            struct perf_lane lane)
{
    const char *const name = placement->request->native->name;
    lane.pmu = placement->pmu;
    if (placement->request->period == 1 && perf_lane_role(&lane) == TALLY_ROLE_BRANCHES && cpu_is_intel())
        return refusal_branch_trace(name);
    /* No hypervisor offers a hybrid PMU. */
    if (self->hybrid || role_of(placement) != GROUP_PLAIN)
        return PAPI_OK;
    struct counter_demand demand = self->demand;
    demand_add(&demand, &lane);
    int status = probe_counter_pair(&lane, name);
    if (status == PAPI_OK && !perf_thread_is_crowded())
        status = probe_counters_move(lane.pmu, demand, name);
    if (status == PAPI_OK)
        self->demand = demand;
    return status;
}

static int lane_place(struct perf_counters *self, const struct counter_request *request,
                      const struct perf_lane *lane, int first)
{
    struct placement placement = {
        .request = request, .encoding = request->native->encoding, .pmu = lane_pmu(lane)};
    const bool core = placement.pmu && placement.pmu->core;
    if (core)
        self->hybrid = pmu_core_count() > 1;
    placement.attr = attr_build(self, &placement, lane);
    const int status = place(self, &placement, first);
    if (status == PAPI_ECNFLCT && self->target.multiplex && request->with_previous)
        return refusal_terms_do_not_fit(request->native->name);
    return status == PAPI_OK && core ? core_event_check(self, &placement, *lane) : status;
}

int perf_counters_add(counters_t *counters, const struct counter_request *request)
{
    struct perf_counters *const self = counters;
    const struct perf_encoding *const encoding = request->native->encoding;
    const char *const name = request->native->name;
    if (encoding->refusal)
        return refusal_of_encoding(name, encoding);
    if (encoding->domain && !encoding->in_kernel && !(encoding->domain & (PAPI_DOM_USER | PAPI_DOM_KERNEL)))
        return fail(PAPI_EINVAL_DOM,
                    THE_EVENT " leaves out both user and kernel mode, so it would count nothing", name);

    perf_counters_settle(self);
    const int groups = self->group_count, first = self->channel_count;
    const bool crowded = perf_thread_is_crowded();
    if (!request->with_previous)
        self->bundle++;
    int status = PAPI_OK;
    for (int i = 0; i < encoding->lane_count && status == PAPI_OK; i++)
        status = lane_place(self, request, &encoding->lanes[i], first);
    if (status == PAPI_OK && self->channel_count == first)
        status = fail(PAPI_ENOEVNT, THE_EVENT " does not exist on the type of core that the set is bound to",
                      name);
    if (status != PAPI_OK) {
        const int saved = errno;
        add_undo(self, groups, first);
        errno = saved;
        return status;
    }
    groups_merge(self);
    perf_counters_read_path_reset(self);
    perf_counters_changed(self, !crowded);
    return self->channel_count - first;
}

static struct interrupt interrupt_of(const struct group_event *event)
{
    const bool is_clock = event_is_clock(event);
    return (struct interrupt){
        .fd = event->fd, .skips = is_clock, .is_exact = event->attr.type == PERF_TYPE_SOFTWARE && !is_clock};
}

int perf_counters_interrupts(counters_t *counters, int channel, struct interrupt *sources, int room)
{
    const struct perf_counters *const self = counters;
    int count = 0;
    for (const struct group *group = self->groups; group < self->groups + self->group_count; group++)
        for (int i = 0; i < group->count && count < room; i++)
            if (group->events[i].channel == channel)
                sources[count++] = interrupt_of(&group->events[i]);
    return count;
}

bool perf_sampling_attr(const struct native *native, int domain, int index, struct perf_event_attr *attr)
{
    const struct perf_encoding *const encoding = native->encoding;
    if (index >= encoding->lane_count)
        return false;
    const struct perf_lane *const lane = &encoding->lanes[index];
    const struct counter_request request = {.native = native, .period = 1};
    *attr = attr_build(&(struct perf_counters){.target.domain = domain},
                       &(struct placement){.request = &request, .encoding = encoding, .pmu = lane_pmu(lane)},
                       lane);
    attr->sample_period = attr->sample_type = attr->wakeup_events = 0;
    return true;
}

void perf_counters_destroy(counters_t *counters, bool forked)
{
    struct perf_counters *const self = counters;
    perf_counters_settle(self);
    perf_counters_leave(self, forked);
    fault_watch_close(&self->faults, forked);
    for (int i = 0; i < self->group_count; i++)
        group_truncate(&self->groups[i], 0, forked);
    free(self->groups);
    free(self->channels);
    free(self);
}
