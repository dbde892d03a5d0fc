/* The passing of time: counts, enabled and running times, rotation and overflow. */
#include "state.h"

#include "os/clock.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EVERY_THREAD = -2 };

struct work {
    pid_t tid;
    uint64_t ns;
    const struct sim_count *counts;
    size_t length;
};

static bool is_software(const struct sim_opened *opened, uint64_t config)
{
    return opened->pmu == PERF_TYPE_SOFTWARE && opened->code == config;
}

static bool count_matches(const struct sim_count *count, const struct sim_event *event, pid_t tid)
{
    const struct sim_opened *const opened = &event->opened;
    if (event->pmu->kind == PMU_UNCORE)
        return count->type == opened->pmu && count->config == opened->code && count->cpu == opened->cpu;
    if (opened->tid == -1 && opened->cpu != sim_thread_cpu(tid))
        return false;
    const bool in_kernel = count->in_kernel || is_software(opened, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
                           is_software(opened, PERF_COUNT_SW_CPU_MIGRATIONS);
    if (in_kernel ? opened->attr.exclude_kernel : opened->attr.exclude_user)
        return false;
    const bool any_core = count->type == PERF_TYPE_HARDWARE || count->type == PERF_TYPE_HW_CACHE ||
                          count->type == PERF_TYPE_RAW;
    uint64_t code;
    return (any_core ? event->pmu->generic != NULL : count->type == opened->pmu) &&
           sim_pmu_code(event->pmu, count->type, count->config, &code) == 0 && code == opened->code;
}

/* The events in a second, for sim_tick. */
static uint64_t tick_rate(const struct sim_event *event)
{
    static const uint64_t rates[GENERIC_MAX] = {
        [PERF_COUNT_HW_CPU_CYCLES] = 2000000000,     [PERF_COUNT_HW_INSTRUCTIONS] = 3000000000,
        [PERF_COUNT_HW_REF_CPU_CYCLES] = 2000000000, [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 500000000,
        [PERF_COUNT_HW_BRANCH_MISSES] = 10000000,
    };
    if (event->pmu->kind == PMU_SOFTWARE)
        return is_software(&event->opened, PERF_COUNT_SW_PAGE_FAULTS) ? 10000 : 0;
    if (strcmp(event->pmu->name, "power") == 0)
        return 20ULL << 32;
    if (event->opened.code == CODE_SLOTS) /* four topdown metrics make the whole */
        return 4 * 50000000ULL;
    for (int i = 0; event->pmu->generic && i < GENERIC_MAX; i++)
        if (rates[i] && event->pmu->generic[i] == event->opened.code)
            return rates[i];
    return 50000000;
}

static uint64_t part_of(uint64_t count, uint64_t from, uint64_t to, uint64_t whole)
{
    return (uint64_t)((__uint128_t)count * to / whole - (__uint128_t)count * from / whole);
}

static uint64_t events_between(const struct sim_event *event, const struct work *work, uint64_t from,
                               uint64_t to)
{
    if (is_software(&event->opened, PERF_COUNT_SW_TASK_CLOCK) ||
        is_software(&event->opened, PERF_COUNT_SW_CPU_CLOCK))
        return to - from;
    if (work->tid == EVERY_THREAD)
        return part_of(tick_rate(event), event->running, event->running + to - from, 1000000000);
    uint64_t sum = 0;
    for (size_t i = 0; i < work->length; i++)
        if (count_matches(&work->counts[i], event, work->tid))
            sum += part_of(work->counts[i].count, from, to, work->ns);
    return sum;
}

static bool event_sees(const struct sim_event *event, const struct work *work)
{
    return work->tid == EVERY_THREAD || event->opened.tid == work->tid || event->opened.tid == -1 ||
           event->opened.attr.inherit;
}

static void overflow_raise(struct sim_event *event)
{
    sim_ring_sample(event);
    const bool last = event->budget && --event->budget == 0;
    if (last) {
        event->state = EVENT_OFF;
        sim_schedule(event->opened.tid, event->opened.cpu);
    }
    if (!event->signal)
        return;
    siginfo_t info = {.si_signo = event->signal, .si_code = last ? POLL_HUP : POLL_IN};
    info.si_fd = event->opened.fd;
    /* The kernel lets a thread send this code only to itself. The handler runs before it returns. */
    if (event->signal_tid == current_tid())
        syscall(SYS_rt_tgsigqueueinfo, getpid(), current_tid(), event->signal, &info);
}

static bool counter_is_dead(const struct sim_event *event)
{
    const long from_end = event->pmu->counters - (long)event->counter;
    return event->pmu->generic && from_end > 0 && from_end <= sim.dead;
}

static void event_count(struct sim_event *event, uint64_t events)
{
    if (sim.throttled && event->opened.attr.sample_period)
        return;
    if (sim_needs_pair(event->pmu, event->opened.code) && sim.release < RELEASE(5, 6))
        events /= 2;
    while (events && event->state == EVENT_ACTIVE) {
        const uint64_t step = events < event->left ? events : event->left;
        events -= step;
        event->count += step;
        event->left -= step;
        if (event->left)
            break;
        event->left = sim_event_period(event);
        sim_page_update(event);
        if (event->opened.attr.sample_period)
            overflow_raise(event);
    }
}

static void slice_run(const struct work *work, uint64_t from, uint64_t to)
{
    for (int i = 0; i < sim.event_count; i++) {
        struct sim_event *const event = sim.events[i];
        /* Its thread is off the CPU meanwhile. */
        if (!event_sees(event, work) && event->state == EVENT_ACTIVE)
            sim_page_update(event);
        if (!event_sees(event, work) || event->state < EVENT_INACTIVE ||
            event->leader->state < EVENT_INACTIVE)
            continue;
        event->enabled += to - from;
        if (event->state == EVENT_ACTIVE) {
            const uint64_t events = events_between(event, work, from, to);
            event->running += to - from;
            event_count(event, counter_is_dead(event) ? 0 : events);
        }
        sim_page_advance(event);
    }
}

/* Visits each context that the work touches, once. */
static bool contexts_rotate(const struct work *work, bool really)
{
    bool any = false;
    for (int i = 0; i < sim.event_count; i++) {
        const struct sim_opened *const opened = &sim.events[i]->opened;
        int first = 0;
        while (!sim_event_in(sim.events[first], opened->tid, opened->cpu))
            first++;
        if (first == i && (event_sees(sim.events[i], work)))
            any |= sim_rotate(opened->tid, opened->cpu, really);
    }
    return any;
}

static void work_run(const struct work *work)
{
    for (uint64_t from = 0, to; from < work->ns; from = to) {
        const uint64_t until_rotation = SIM_ROTATION_NS - sim.now % SIM_ROTATION_NS;
        const bool monitor_comes = sim.monitor_at > sim.now && sim.monitor_at - sim.now <= work->ns - from;
        const uint64_t most = monitor_comes ? sim.monitor_at - sim.now : work->ns - from;
        const bool rotates = until_rotation <= most && contexts_rotate(work, false);
        to = from + (rotates ? until_rotation : most);
        slice_run(work, from, to);
        sim.now += to - from;
        if (monitor_comes && sim.now == sim.monitor_at)
            sim_monitor(sim.monitor_wants, 0);
        if (rotates)
            contexts_rotate(work, true);
    }
}

/* Outlives a boot, as the library's record of it does. */
static tick_function *_Atomic ticker;
static uint64_t until_tick;

bool kernel_ticker_start(tick_function *tick)
{
    if (sim.last_tick)
        return false;
    until_tick = TICK_NS;
    ticker = tick;
    return true;
}

/* The ticks that fell due during a run all come at its end. */
static void ticker_run(uint64_t ns)
{
    tick_function *tick = atomic_exchange(&ticker, NULL);
    for (; tick && ns >= until_tick; until_tick = TICK_NS) {
        ns -= until_tick;
        if (!tick(false))
            return;
    }
    if (tick) {
        until_tick -= ns;
        ticker = tick;
    }
}

void sim_run_counts(pid_t tid, uint64_t ns, const struct sim_count *counts, size_t length)
{
    if (!ns)
        sim_abort("events take time");
    sim_lock();
    work_run(&(struct work){tid ? tid : current_tid(), ns, counts, length});
    sim_unlock();
    ticker_run(ns);
}

static void (*_Atomic clock_interruption)(void);

void sim_during_clock_read(void (*interruption)(void))
{
    clock_interruption = interruption;
}

int64_t kernel_raw_ns(void)
{
    void (*const interruption)(void) = atomic_exchange(&clock_interruption, NULL);
    if (interruption)
        interruption();
    sim_lock();
    sim_catch_up();
    return sim_leave((long)sim.now);
}

/* Only the newest group of the thread sees it, so that other counts stay exact. A dead counter gets the few
 * instructions that a hypervisor emulates. */
void kernel_spin(unsigned rounds)
{
    enum { EMULATED = 3 };
    sim_lock();
    const struct sim_event *newest = NULL;
    for (int i = sim.event_count - 1; i >= 0; i--) {
        struct sim_event *const event = sim.events[i];
        if (!newest && event->opened.tid == current_tid())
            newest = event->leader;
        if (event->leader == newest)
            event_count(event, counter_is_dead(event) && !sim.dead_spare_spin ? EMULATED : rounds);
    }
    sim_unlock();
}

void sim_tick(void)
{
    sim.last_tick = clock_real_ns();
}

void sim_catch_up(void)
{
    if (!sim.last_tick)
        return;
    const int64_t before = sim.last_tick;
    sim.last_tick = clock_real_ns();
    work_run(&(struct work){.tid = EVERY_THREAD, .ns = sim.last_tick - before});
}
