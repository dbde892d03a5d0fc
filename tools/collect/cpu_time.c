#include "collect/cpu_time.h"

#include "collect/sampler/mailbox.h"
#include "collect/yields.h"

#include <sys/param.h>

/* A thread with no sample in this many periods is taken to be in the kernel. */
enum { SEARCH_PERIODS = 3 };

/* The cost of switches goes to a wait that was seen within this many nanoseconds, or else to a kernel sample.
 */
enum { WAIT_LIFETIME = 100000000 };

enum { LONG_WAIT = 100000000 };

/* Ticks come by chance, so a backlog is kept for them up to about this size. */
enum { BACKLOG_KEPT = YOUNG_THREAD_TIME, LEFTOVER_KEPT = 4 * YOUNG_THREAD_TIME };

/* The fine clock stands for this many periods of the main one, at the start of a thread. */
enum { FINE_PERIODS = 4 };

/* Of many threads that each live for less than a tick, a few are hit by one. Those stand for the rest. */
struct leftover {
    uint64_t command;
    struct backlog backlog;
    struct track track; /* of the last to add to it */
    int64_t time;
    bool has_ticks;
};

void cpu_ledger_init(struct cpu_ledger *ledger, struct task_set *tasks)
{
    *ledger = (struct cpu_ledger){.tasks = tasks, .leftovers = HASHSET_OF(struct leftover, backlog)};
}

static struct leftover *leftover_of(struct cpu_ledger *ledger, const struct traced_thread *thread)
{
    const uint32_t number =
        hashset_add(&ledger->leftovers, &(struct leftover){.command = thread->process->command});
    return (struct leftover *)ledger->leftovers.items + number;
}

static int64_t period_of(const struct cpu_ledger *ledger)
{
    return plan_clock_period(ledger->tasks->plan, PACE_MAIN);
}

static bool shares_clocks(const struct cpu_ledger *ledger, const struct traced_thread *thread)
{
    enum { RUNS_MIN = 8, RUN_PERIODS_MAX = 4 };
    return ledger->has_samples && thread->runs >= RUNS_MIN &&
           thread->cpu_time < thread->runs * RUN_PERIODS_MAX * period_of(ledger);
}

/* When one of our threads takes a CPU over from another, the kernel hands the running clock on
 * (perf_event_context_sched_out), so a thread may get more samples than it has time for. What they overdraw
 * is withheld until the thread has run for that long. Returns what to charge for a sample of `amount`. */
static int64_t overdraft_withhold(const struct cpu_ledger *ledger, struct traced_thread *thread,
                                  int64_t amount)
{
    if (!thread->withheld && !shares_clocks(ledger, thread))
        return amount;
    const int64_t due = amount + thread->withheld;
    const int64_t withheld = MIN(MAX(amount - thread->running.amount, 0), due);
    thread->running.amount += thread->withheld - withheld;
    thread->withheld = withheld;
    return due - withheld;
}

/* Samples may have been charged for some of it already, since each switch restarts their clock. */
static void switch_costs_charge(struct cpu_ledger *ledger, struct traced_thread *thread,
                                struct backlog *costs, uint32_t context, int64_t time)
{
    const int64_t overdrawn = MIN(MAX(-thread->running.amount, 0), costs->amount);
    thread->running.amount += overdrawn;
    costs->amount -= overdrawn;
    if (costs->amount > 0)
        backlog_charge(ledger->tasks, thread, costs, INT64_MAX,
                       sighting_named(ledger->tasks, context,
                                      context == NONE ? NAME_KERNEL : NAME_KERNEL_NEARBY, STATE_KERNEL,
                                      time));
}

static void sample_charge(struct cpu_ledger *ledger, struct traced_thread *thread, struct sighting sighting,
                          int64_t amount)
{
    struct task_set *tasks = ledger->tasks;
    double values[PLAN_VALUES_MAX] = {1};
    values[1 + tasks->plan->clock] = values[tasks->plan->wall] = (double)amount;
    sample_table_add(tasks->table,
                     &(struct charge){sighting.context, thread_track(tasks, thread), sighting.state,
                                      sighting.time - amount, sighting.time},
                     values);
    thread->running.amount -= amount;
    ledger->sampled += amount;
    if (sighting.state == STATE_KERNEL && sighting.time - thread->wait_seen > WAIT_LIFETIME)
        switch_costs_charge(ledger, thread, &thread->switching, sighting.user_context, sighting.time);
    yields_settle(tasks, thread);
    if (thread->ready.amount > 0)
        backlog_charge(tasks, thread, &thread->ready, INT64_MAX,
                       sighting_named(tasks, sighting.user_context, NAME_READY, STATE_READY, sighting.time));
    thread->last_context = sighting.user_context;
}

static void batch_charge(struct cpu_ledger *ledger, struct traced_thread *thread)
{
    ledger->sampled += thread->batch.amount;
    while (thread->batch.count > 0) {
        const struct batched_tick tick = tick_batch_take(&thread->batch);
        time_charge(ledger->tasks, thread_track(ledger->tasks, thread),
                    (struct sighting){tick.context, NONE, STATE_KERNEL, tick.time}, tick.length,
                    tick.time - tick.length);
    }
    thread->is_after_tick = false;
}

/* The longest time that the thread can run in user mode, on one CPU, with no sample. */
static int64_t thread_period(const struct cpu_ledger *ledger, const struct traced_thread *thread)
{
    const struct event_plan *plan = ledger->tasks->plan;
    if (ledger->is_fine && thread->start > ledger->switched &&
        thread->cpu_time <= FINE_PERIODS * period_of(ledger))
        return plan_clock_period(plan, PACE_FINE);
    return period_of(ledger) +
           (ledger->is_coarse || thread->has_coarse_samples ? plan_clock_period(plan, PACE_COARSE) : 0);
}

/* Each CPU has its own event, and each of those may be up to a period short of its next sample. */
static int64_t unfinished_periods(const struct cpu_ledger *ledger, const struct traced_thread *thread)
{
    return ledger->has_samples ? __builtin_popcountll(thread->cpus) * thread_period(ledger, thread) : 0;
}

/* A sample that falls due in the kernel is dropped, unless this user may see the kernel. */
static bool gaps_are_kernel_time(const struct cpu_ledger *ledger)
{
    return ledger->has_samples && !ledger->has_kernel_samples && !ledger->was_throttled;
}

static void unsampled_charge(struct cpu_ledger *ledger, struct traced_thread *thread, int64_t amount,
                             int64_t time)
{
    if (amount > 0)
        backlog_charge(ledger->tasks, thread, &thread->running, amount,
                       sighting_named(ledger->tasks, NONE, NAME_UNSAMPLED, STATE_RUNNING, time));
}

static bool may_have_lost_samples(const struct cpu_ledger *ledger, const struct traced_thread *thread)
{
    return thread->last_sample.time < ledger->last_loss && thread->running.since < ledger->last_loss;
}

/* Accounts for what the backlog has gained beyond the samples, up to one on the path `next`, or to the end.
 */
static void gap_close(struct cpu_ledger *ledger, struct traced_thread *thread, uint32_t next, int64_t time)
{
    struct kernel_gaps *gaps = &thread->gaps;
    kernel_gaps_limit(gaps, thread->running.amount);
    const int64_t certain = thread->running.amount - gaps->total - unfinished_periods(ledger, thread);
    if (may_have_lost_samples(ledger, thread)) {
        unsampled_charge(ledger, thread,
                         shares_clocks(ledger, thread) ? thread->running.amount - gaps->total : certain,
                         time);
    } else if (thread->is_after_tick && certain > 0) { /* and it stayed in the kernel */
        thread->batch.amount += certain;
        thread->running.amount -= certain;
    }
    thread->is_after_tick = false;
    const int64_t amount = thread->running.amount - gaps->total;
    if (amount >= MIN(period_of(ledger), thread_period(ledger, thread)) / 2)
        kernel_gaps_add(gaps, ledger->tasks->model, amount, next, time);
}

/* Charges the oldest part of the backlog, which no tick has claimed. */
static void missed_charge(struct cpu_ledger *ledger, struct traced_thread *thread, int64_t amount,
                          int64_t time)
{
    struct task_set *tasks = ledger->tasks;
    kernel_gaps_limit(&thread->gaps, thread->running.amount);
    if (!gaps_are_kernel_time(ledger))
        unsampled_charge(ledger, thread, amount, time);
    while (gaps_are_kernel_time(ledger) && amount > 0 && thread->gaps.count > 0) {
        const struct kernel_gap gap = kernel_gaps_take(&thread->gaps, amount);
        const char *name = gap.context == NONE ? NAME_KERNEL : NAME_KERNEL_NEARBY;
        time_charge(tasks, thread_track(tasks, thread),
                    sighting_named(tasks, gap.context, name, STATE_KERNEL, gap.end), gap.amount,
                    gap.end - gap.amount);
        ledger->kernel_in_gaps += thread->cpu_time >= YOUNG_THREAD_TIME ? gap.amount : 0;
        thread->running.amount -= gap.amount;
        thread->running.since = MAX(thread->running.since, gap.end);
        amount -= gap.amount;
    }
}

/* The thread has been in user mode, so any tick that its backlog was waiting for has come. */
static void backlog_trim(struct cpu_ledger *ledger, struct traced_thread *thread, int64_t time)
{
    const int64_t missed = thread->running.amount - BACKLOG_KEPT - unfinished_periods(ledger, thread);
    /* Its timer may have been stopped. */
    thread->has_ticks &= missed <= 0;
    missed_charge(ledger, thread, missed, time);
}

bool cpu_time_wants(const struct cpu_ledger *ledger, const struct traced_thread *thread,
                    const struct observation *sample)
{
    const int64_t period = period_of(ledger);
    if (sample->pace == PACE_FAULTS)
        return !thread->has_ticks;
    if (sample->pace == PACE_FINE)
        return thread->cpu_time <= FINE_PERIODS * period;
    const bool was_fine = ledger->is_fine == (sample->time >= ledger->switched);
    return !was_fine || thread->cpu_time > FINE_PERIODS * period + period / 2;
}

void cpu_time_sample(struct cpu_ledger *ledger, struct traced_thread *thread, struct sighting sighting,
                     const struct observation *sample)
{
    const bool is_fine = sample->pace == PACE_FINE;
    const int64_t period = period_of(ledger);
    int64_t amount = plan_clock_period(ledger->tasks->plan, sample->pace);
    /* Where one clock takes over from the other, both may cover the same time. */
    if (!is_fine && thread->has_fine_samples)
        amount = MAX(MIN(amount, thread->running.amount), 0);
    thread->has_fine_samples = is_fine;
    thread->has_coarse_samples |= sample->pace == PACE_COARSE;
    thread->last_tick_length = 0;
    sample_charge(ledger, thread, sighting, overdraft_withhold(ledger, thread, amount));
    if (gaps_are_kernel_time(ledger)) {
        if (registers_show_system_call(&sample->stack.registers))
            kernel_gaps_see_entry(&thread->gaps, sighting.context, false);
        gap_close(ledger, thread, sighting.context, sighting.time);
        kernel_gaps_see_sample(&thread->gaps, sighting.context);
    }
    if (sample->stack.registers.known)
        thread->last_sp = sample->stack.registers.values[REGISTER_SP];
    thread->last_sample = sighting;
    backlog_trim(ledger, thread, sighting.time);
    ledger->recent += thread->cpu_time > FINE_PERIODS * period ? amount : 0;
}

/* `own` is how much of the thread's backlog the tick stands for. */
static bool tick_charge(struct cpu_ledger *ledger, struct traced_thread *thread, struct sighting sighting,
                        int64_t length, int64_t own)
{
    int64_t amount = MAX(MIN(thread->running.amount, own), 0);
    if (thread->cpu_time < YOUNG_THREAD_TIME && amount < length) {
        /* With no history, most short threads are never seen, so a tick is taken on trust. On a busy machine
         * one thread may get more than its share, so only one tick is lent. */
        struct backlog *others = &leftover_of(ledger, thread)->backlog;
        const int64_t borrowed =
            MAX(MIN(ledger->has_history ? others->amount : length + thread->running.amount - amount,
                    length - amount),
                0);
        if (ledger->has_history) {
            others->amount -= borrowed;
            thread->running.amount += borrowed;
        }
        amount += borrowed;
    }
    if (amount <= 0)
        return false;
    if (ledger->has_samples && sighting.state == STATE_KERNEL) {
        if (tick_batch_is_due(&thread->batch, sighting.time))
            batch_charge(ledger, thread);
        tick_batch_add(&thread->batch, (struct batched_tick){sighting.context, sighting.time, length},
                       amount);
        thread->running.amount -= amount;
        amount = 0;
    }
    sample_charge(ledger, thread, sighting, amount);
    return true;
}

/* On a busy machine a thread may miss most ticks, so one stands for all the time since the last. */
static int64_t tick_share(const struct cpu_ledger *ledger, const struct traced_thread *thread, int64_t length)
{
    if (!ledger->has_samples)
        return MIN(thread->running.amount, length + 2 * BACKLOG_KEPT);
    const int64_t unsampled = thread->running.amount - unfinished_periods(ledger, thread) / 2;
    return may_have_lost_samples(ledger, thread) ? MIN(unsampled, length) : unsampled;
}

bool cpu_time_tick(struct cpu_ledger *ledger, struct traced_thread *thread, uint32_t context,
                   const struct observation *tick)
{
    const int64_t user = tick->tick.user, system = tick->tick.system;
    struct sighting sighting = {context, context, system > user ? STATE_KERNEL : STATE_USER, tick->time};
    const int64_t since_last = tick_share(ledger, thread, user + system);
    bool is_charged = false;
    if (user + system <= 0)
        return false;
    thread->has_ticks = ledger->has_kernel_ticks;
    thread->last_sp = tick->stack.registers.values[REGISTER_SP];
    if (thread->cpu_time < YOUNG_THREAD_TIME)
        leftover_of(ledger, thread)->has_ticks = ledger->has_kernel_ticks;
    if (!ledger->has_samples && user > 0 && system > 0) {
        const int64_t of_user = (int64_t)((double)since_last * (double)user / (double)(user + system));
        sighting.state = STATE_USER;
        is_charged = tick_charge(ledger, thread, sighting, user, of_user);
        sighting.state = STATE_KERNEL;
        is_charged |= tick_charge(ledger, thread, sighting, system, since_last - of_user);
    } else if (!ledger->has_samples || (system > user && !ledger->has_kernel_samples)) {
        is_charged = tick_charge(ledger, thread, sighting, MAX(user, system), since_last);
        thread->is_after_tick = thread->batch.count > 0;
        kernel_gaps_see_entry(&thread->gaps, context, true);
    } else {
        thread->last_tick = sighting;
        thread->last_tick_length = user + system;
    }
    backlog_trim(ledger, thread, tick->time);
    return is_charged;
}

void cpu_time_look(struct cpu_ledger *ledger, struct traced_thread *thread, int64_t now)
{
    struct task_set *tasks = ledger->tasks;
    if (now - thread->wait_seen <= WAIT_LIFETIME || thread->switching.amount > BACKLOG_KEPT)
        switch_costs_charge(ledger, thread, &thread->switching, thread->wait_context, now);
    const bool is_in_yield = thread_is_yielding(thread) && thread->yield_context != NONE;
    switch_costs_charge(ledger, thread, &thread->preempting,
                        is_in_yield ? thread->yield_context : thread->last_context, now);
    if (tick_batch_is_due(&thread->batch, now) && (!thread->is_after_tick || thread->state == STATE_WAITING))
        batch_charge(ledger, thread);
    kernel_gaps_limit(&thread->gaps, thread->running.amount);
    if (!gaps_are_kernel_time(ledger) || thread->has_ticks || thread->state == STATE_WAITING)
        return;
    /* Where there is a sampler, its first tick may be yet to come. */
    if (!ledger->has_kernel_ticks || thread->running.amount > BACKLOG_KEPT / 2)
        ledger->faults_wanted = now;
    if (thread->cpu_time - thread->search_cpu_time < SEARCH_PERIODS * period_of(ledger) ||
        thread->running.amount - thread->gaps.total < SEARCH_PERIODS * period_of(ledger) ||
        kernel_gaps_are_faults(&thread->gaps, thread->cpu_time))
        return;
    thread->search_cpu_time = thread->cpu_time;
    const uint32_t context = thread_find_system_call(tasks, thread, CALL_ANY, now);
    if (context == NONE)
        return;
    kernel_gaps_see_entry(&thread->gaps, context, true);
    gap_close(ledger, thread, NONE, now);
    backlog_trim(ledger, thread, now);
    thread->last_context = context;
    if (thread->ready.amount > 0)
        backlog_charge(tasks, thread, &thread->ready, INT64_MAX,
                       sighting_named(tasks, context, NAME_READY, STATE_READY, now));
}

/* After a long wait, what the thread did before says little of what it does next, and must not be dated then.
 */
void cpu_time_resume(struct traced_thread *thread, int64_t time)
{
    if (thread->state != STATE_WAITING || time - thread->state_since < LONG_WAIT)
        return;
    kernel_gaps_forget_entries(&thread->gaps);
    thread->is_after_tick = false;
    thread->running.since = time;
    thread->last_context = thread->is_in_seen_wait ? thread->wait_context : NONE;
}

void cpu_time_exec(struct cpu_ledger *ledger, struct traced_thread *thread)
{
    batch_charge(ledger, thread);
    kernel_gaps_forget_paths(&thread->gaps);
    yields_settle(ledger->tasks, thread);
    thread->last_context = thread->yield_context = NONE;
    thread->has_ticks = false;
    thread->last_sp = 0;
}

void cpu_time_lose(struct cpu_ledger *ledger, struct traced_thread *thread, uint64_t count, int64_t time)
{
    unsampled_charge(ledger, thread,
                     (int64_t)count *
                         plan_clock_period(ledger->tasks->plan, ledger->is_coarse ? PACE_COARSE : PACE_MAIN),
                     time);
    ledger->last_loss = MAX(ledger->last_loss, time);
}

void cpu_time_close(struct cpu_ledger *ledger, struct traced_thread *thread, int64_t time)
{
    struct task_set *tasks = ledger->tasks;
    const bool is_young = thread->cpu_time < YOUNG_THREAD_TIME;
    if (thread->cpu_time <= FINE_PERIODS * period_of(ledger)) {
        ledger->recent += thread->cpu_time;
        ledger->of_brief += thread->cpu_time;
    }
    /* On average, half a period comes after the last sample. */
    if (thread->has_fine_samples)
        backlog_charge(tasks, thread, &thread->running, plan_clock_period(tasks->plan, PACE_FINE) / 2,
                       (struct sighting){thread->last_sample.context, NONE, thread->last_sample.state, time});
    if (is_young && thread->last_tick_length)
        tick_charge(ledger, thread, thread->last_tick, thread->last_tick_length, thread->last_tick_length);
    switch_costs_charge(ledger, thread, &thread->switching, thread->wait_context, time);
    backlog_add(&thread->running, thread->withheld, time);
    struct leftover *leftover = leftover_of(ledger, thread);
    const bool is_lone =
        thread->running.amount > 0 && tasks->process_count == 1 && thread->tid == thread->process->pid;
    if (gaps_are_kernel_time(ledger))
        gap_close(ledger, thread, NONE, time);
    batch_charge(ledger, thread);
    /* Where the timer does not run, no tick will come for what is left over. */
    if (!leftover->has_ticks && gaps_are_kernel_time(ledger))
        missed_charge(ledger, thread, thread->running.amount - unfinished_periods(ledger, thread), time);
    if (is_young && !is_lone && leftover->backlog.amount + thread->running.amount <= LEFTOVER_KEPT) {
        backlog_add(&leftover->backlog, thread->running.amount, thread->running.since);
        thread->running.amount = 0;
        leftover->track = thread_track(tasks, thread);
        leftover->time = time;
    }
    missed_charge(ledger, thread, thread->running.amount - unfinished_periods(ledger, thread), time);
    unsampled_charge(ledger, thread, thread->running.amount, time);
    yields_settle(tasks, thread);
    backlog_charge(tasks, thread, &thread->ready, INT64_MAX,
                   sighting_named(tasks, thread->last_context, NAME_READY, STATE_READY, time));
}

void cpu_ledger_finish(struct cpu_ledger *ledger)
{
    const struct leftover *leftovers = ledger->leftovers.items;
    for (uint32_t i = 0; i < ledger->leftovers.count; i++)
        time_charge(ledger->tasks, leftovers[i].track,
                    sighting_named(ledger->tasks, NONE, NAME_UNSAMPLED, STATE_RUNNING, leftovers[i].time),
                    leftovers[i].backlog.amount, leftovers[i].backlog.since);
    hashset_free(&ledger->leftovers);
}
