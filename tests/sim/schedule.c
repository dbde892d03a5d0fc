/* Which groups get the counters: pinned ones first, then the others in turn. Each thread and
 * each CPU is a context with a PMU to itself, less the watchdog's and the stolen counters. */
#include "state.h"

#include <unistd.h>

struct free_counters {
    int general, next;
    unsigned fixed;
    unsigned named; /* as bits, the POWER counters that a code has asked for by number */
};

static int fixed_counter(const struct sim_pmu *pmu, uint64_t code)
{
    if (!pmu->generic)
        return FIXED_MAX;
    if (code == pmu->generic[PERF_COUNT_HW_INSTRUCTIONS])
        return FIXED_INSTRUCTIONS;
    if (code == pmu->generic[PERF_COUNT_HW_CPU_CYCLES])
        return FIXED_CYCLES;
    if (code == CODE_REFERENCE)
        return FIXED_REFERENCE;
    return code == CODE_SLOTS ? FIXED_SLOTS : FIXED_MAX;
}

/* Unlike the kernel, this asks for a unit mask too, since tests use r0003 for just any event. */
bool sim_needs_pair(const struct sim_pmu *pmu, uint64_t code)
{
    return pmu->amd && (code & 0x8000000f000000ff) == 0x003 && code & 0xff00;
}

/* A POWER code may name its counter. The kernel knows another code for POWER9's PM_LD_MISS_L1, on the
 * fourth counter, and tries both; here it gets the fourth. */
static bool named_counter_take(uint64_t code, struct free_counters *free)
{
    const unsigned number = code == 0x3e054 ? 4 : code >> 16 & 0xf;
    if (number && free->named >> number & 1)
        return false;
    free->named |= 1U << number;
    return true;
}

/* Returns the counter's number for rdpmc, or -1. */
static long counter_take(const struct sim_pmu *pmu, uint64_t code, struct free_counters *free)
{
    const int fixed = fixed_counter(pmu, code);
    if (pmu->fixed >> FIXED_SLOTS & 1 && (code & ~0x700ULL) == 0x8000)
        return 1 << 29; /* all topdown metrics share one register */
    if (free->fixed >> fixed & 1) {
        free->fixed &= ~(1U << fixed);
        return 1 << 30 | fixed;
    }
    if (!pmu->counters)
        return 0;
    if (pmu->kind == PMU_POWER && !named_counter_take(code, free))
        return -1;
    if (pmu->kind == PMU_X86 && pmu->fixed && (code == CODE_SLOTS || (code & ~0x700ULL) == 0x8000))
        return -1; /* no general counter can take these, even where there is no slots counter */
    const int needed = sim_needs_pair(pmu, code) && sim.release >= RELEASE(5, 6) ? 2 : 1;
    if ((fixed >= FIXED_REFERENCE && pmu->fixed >> fixed & 1) || free->general < needed)
        return -1;
    const int counter = free->next % pmu->counters;
    free->general -= needed;
    free->next += needed;
    return counter;
}

/* All or nothing. With `really`, disabled siblings are passed over and the rest get registers. */
static bool group_place(const struct sim_event *leader, struct free_counters *free, bool really)
{
    struct free_counters after = *free;
    for (int i = 0; i < sim.event_count; i++) {
        struct sim_event *const member = sim.events[i];
        if (member->leader != leader || member->pmu->kind == PMU_SOFTWARE ||
            (really && member->state < EVENT_INACTIVE))
            continue;
        const long counter = counter_take(member->pmu, member->opened.code, &after);
        if (counter < 0)
            return false;
        if (really)
            member->counter = counter;
    }
    *free = after;
    return true;
}

bool sim_group_fits(const struct sim_event *leader)
{
    const struct sim_pmu *const pmu = sim_group_pmu(leader);
    return !pmu || group_place(leader, &(struct free_counters){pmu->counters, 0, pmu->fixed, 0}, false);
}

static void group_activate(const struct sim_event *leader)
{
    for (int i = 0; i < sim.event_count; i++)
        if (sim.events[i]->leader == leader && sim.events[i]->state == EVENT_INACTIVE)
            sim.events[i]->state = EVENT_ACTIVE;
}

/* An enabled group that could count on this CPU, if it had the counters. */
static bool group_eligible(const struct sim_event *event, pid_t tid, int cpu)
{
    if (event->leader != event || !sim_event_in(event, tid, cpu) || event->state < EVENT_INACTIVE ||
        (event->opened.cpu != -1 && event->opened.cpu != cpu))
        return false;
    const struct sim_pmu *const pmu = sim_group_pmu(event);
    return !pmu || pmu->kind == PMU_UNCORE || pmu->cpus >> cpu & 1;
}

static uint64_t group_rank(const struct sim_event *leader)
{
    return leader->turn | (uint64_t)!leader->opened.attr.pinned << 63;
}

/* Lists the eligible groups in the order in which they get counters. */
static int groups_in_order(pid_t tid, int cpu, struct sim_event **groups)
{
    int count = 0;
    for (int i = 0; i < sim.event_count; i++) {
        if (!group_eligible(sim.events[i], tid, cpu))
            continue;
        int place = count++;
        for (; place && group_rank(groups[place - 1]) > group_rank(sim.events[i]); place--)
            groups[place] = groups[place - 1];
        groups[place] = sim.events[i];
    }
    return count;
}

static struct free_counters counters_left(const struct sim_pmu *pmu)
{
    struct free_counters free = {pmu->counters, (int)sim.preemptions, pmu->fixed, 0};
    if (pmu->generic) {
        free.general -= sim.stolen;
        if (sim.watchdog)
            counter_take(pmu, pmu->generic[PERF_COUNT_HW_CPU_CYCLES], &free);
    }
    return free;
}

static void monitor_serve(struct free_counters *free)
{
    for (int i = 0; i < sim.pmu_count; i++)
        if (sim.pmus[i].generic)
            free[i].general -= sim.monitored;
}

static struct sim_event *queue[EVENTS_MAX];

void sim_schedule(pid_t tid, int cpu)
{
    if (tid != -1)
        cpu = sim_thread_cpu(tid);
    for (int i = 0; i < sim.event_count; i++)
        if (sim_event_in(sim.events[i], tid, cpu) && sim.events[i]->state == EVENT_ACTIVE)
            sim.events[i]->state = EVENT_INACTIVE;

    struct free_counters free[PMUS_MAX] = {0};
    bool full[PMUS_MAX] = {false}; /* no group passes one that did not fit */
    for (int i = 0; i < sim.pmu_count; i++)
        free[i] = counters_left(&sim.pmus[i]);
    const int count = groups_in_order(tid, cpu, queue);
    for (int i = 0; i < count; i++) {
        if (tid != -1 && !queue[i]->opened.attr.pinned && (i == 0 || queue[i - 1]->opened.attr.pinned))
            monitor_serve(free);
        const struct sim_pmu *const pmu = sim_group_pmu(queue[i]);
        if (!pmu || (!full[pmu - sim.pmus] && group_place(queue[i], &free[pmu - sim.pmus], true)))
            group_activate(queue[i]);
        else if (queue[i]->opened.attr.pinned)
            queue[i]->state = EVENT_ERROR;
        else
            full[pmu - sim.pmus] = true;
    }
    /* Linux leaves a software event's page alone when it stops counting. */
    for (int i = 0; i < sim.event_count; i++)
        if (sim_event_in(sim.events[i], tid, cpu) &&
            (sim.events[i]->state == EVENT_ACTIVE || sim.events[i]->pmu->kind != PMU_SOFTWARE))
            sim_page_update(sim.events[i]);
}

void sim_schedule_all(void)
{
    for (int i = 0; i < sim.event_count; i++)
        if (sim.events[i]->leader == sim.events[i])
            sim_schedule(sim.events[i]->opened.tid, sim.events[i]->opened.cpu);
}

bool sim_rotate(pid_t tid, int cpu, bool really)
{
    struct sim_event *first[PMUS_MAX] = {NULL};
    bool waiting[PMUS_MAX] = {false}, any = false;
    const int count = groups_in_order(tid, tid == -1 ? cpu : sim_thread_cpu(tid), queue);
    for (int i = 0; i < count; i++) {
        const struct sim_pmu *const pmu = sim_group_pmu(queue[i]);
        if (!pmu || queue[i]->opened.attr.pinned)
            continue;
        if (!first[pmu - sim.pmus])
            first[pmu - sim.pmus] = queue[i];
        if (queue[i]->state == EVENT_INACTIVE)
            any = waiting[pmu - sim.pmus] = true;
    }
    if (!any || !really)
        return any;
    for (int i = 0; i < sim.pmu_count; i++)
        if (waiting[i])
            first[i]->turn = ++sim.sequence;
    sim_schedule(tid, cpu);
    return true;
}

uint64_t sim_event_period(const struct sim_event *event)
{
    return event->opened.attr.sample_period ? event->opened.attr.sample_period : (1ULL << 47) - 1;
}

int sim_thread_cpu(pid_t tid)
{
    for (int i = 0; i < sim.thread_count; i++)
        if (sim.threads[i].tid == tid)
            return sim.threads[i].cpu;
    return 0;
}

void sim_migrate(int cpu)
{
    sim_lock();
    int i = 0;
    while (i < sim.thread_count && sim.threads[i].tid != current_tid())
        i++;
    if (i == THREADS_MAX || cpu < 0 || cpu >= SIM_CPUS)
        sim_abort("cannot move to CPU %d", cpu);
    sim.thread_count += i == sim.thread_count;
    sim.threads[i].tid = current_tid();
    sim.threads[i].cpu = cpu;
    sim_preempt();
    sim_unlock();
}

void sim_preempt(void)
{
    sim_lock();
    sim.preemptions++;
    for (int i = 0; i < sim.event_count; i++)
        if (sim.events[i]->opened.tid == current_tid() && !sim.events[i]->opened.attr.sample_period)
            sim.events[i]->left = sim_event_period(sim.events[i]) / (sim.preemptions % 7 + 1);
    sim_schedule(current_tid(), -1);
    sim_unlock();
}

void sim_exec(pid_t tid)
{
    sim_lock();
    for (int i = 0; i < sim.event_count; i++) {
        struct sim_event *const event = sim.events[i];
        if (event->opened.tid == tid && event->opened.attr.enable_on_exec && event->state == EVENT_OFF) {
            event->opened.attr.enable_on_exec = 0;
            event->state = EVENT_INACTIVE;
        }
    }
    sim_schedule(tid, -1);
    sim_unlock();
}

void sim_counters(int count)
{
    for (int i = 0; i < sim.pmu_count; i++)
        if (sim.pmus[i].generic)
            sim.pmus[i].counters = count;
}

void sim_steal_counters(int count)
{
    sim_lock();
    sim.stolen = count;
    sim_schedule_all();
    sim_unlock();
}

void sim_dead_counters(int count)
{
    sim.dead = count;
    sim.dead_spare_spin = false;
}

void sim_dying_counters(int count)
{
    sim.dead = count;
    sim.dead_spare_spin = true;
}

void sim_monitor(int count, uint64_t delay_ns)
{
    sim_lock();
    sim.monitor_wants = count;
    sim.monitor_at = sim.now + delay_ns;
    if (!delay_ns) {
        sim.monitored = count;
        sim_schedule_all();
    }
    sim_unlock();
}

void sim_watchdog(bool on)
{
    sim_lock();
    sim.watchdog = on;
    sim_file("/proc/sys/kernel/nmi_watchdog", "%d\n", on);
    sim_schedule_all();
    sim_unlock();
}
