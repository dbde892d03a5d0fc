#include "collect/waits.h"

#include "collect/yields.h"
#include "common/launch.h"

#include <sys/param.h>

enum {
    /* A look stands for the short waits of this many intervals before it, at most. */
    INTERVALS_PLACED = 4,
    /* The end of a wait may turn out to have been spent ready, so at least this much is held back. */
    WAIT_HELD_BACK = 50000000,
    /* So few cost too little to be worth a look at the kernel's totals. */
    PREEMPTIONS_IGNORED = 32,
    /* In nanoseconds. More than this for each is a hypervisor's doing, and fell elsewhere. */
    PREEMPTION_EXCESS_MAX = 10000,
};

static void unplaced_charge(struct wait_ledger *ledger, struct traced_thread *thread, int64_t amount,
                            int64_t time)
{
    if (amount > 0)
        backlog_charge(ledger->tasks, thread, &thread->waiting, amount,
                       sighting_named(ledger->tasks, NONE, NAME_WAITING, STATE_WAITING, time));
}

static void seen_charge(struct wait_ledger *ledger, struct traced_thread *thread, int64_t amount,
                        int64_t time)
{
    backlog_charge(ledger->tasks, thread, &thread->seen_waiting, amount,
                   (struct sighting){thread->wait_context, thread->wait_context, STATE_WAITING, time});
}

static void seen_take(struct traced_thread *thread, int64_t amount, int64_t since)
{
    if (amount > 0) {
        backlog_add(&thread->seen_waiting, amount, since);
        thread->waiting.amount -= amount;
    }
}

static void short_waits_take(struct wait_ledger *ledger, struct traced_thread *thread)
{
    unplaced_charge(ledger, thread, thread->waiting.amount - INTERVALS_PLACED * ledger->spacing,
                    thread->clock);
    seen_take(thread, thread->waiting.amount, thread->waiting.since);
}

void thread_advance(struct traced_thread *thread, int64_t time)
{
    const int64_t passed = time - thread->clock;
    if (passed <= 0 || thread->state == STATE_UNKNOWN)
        return;
    if (thread->state == STATE_RUNNING) {
        thread->cpu_time += passed;
        backlog_add(&thread->running, passed, thread->clock);
    } else if (thread->state == STATE_READY) {
        thread->preempted_time += passed;
        backlog_add(thread_is_yielding(thread) ? &thread->yielding : &thread->ready, passed, thread->clock);
    } else {
        if (thread->look_time && time >= thread->look_time) {
            seen_take(thread, MIN(thread->clock - thread->state_since, thread->waiting.amount),
                      thread->state_since);
            thread->look_time = 0;
            thread->is_in_seen_wait = true;
        }
        backlog_add(thread->is_in_seen_wait ? &thread->seen_waiting : &thread->waiting, passed,
                    thread->clock);
    }
    thread->clock = time;
}

void thread_change_state(struct wait_ledger *ledger, struct traced_thread *thread, enum thread_state state,
                         int64_t time)
{
    thread_advance(thread, time);
    /* A long wait was bound to be seen, so it says nothing of the others. */
    if (thread->is_in_seen_wait && thread->clock - thread->state_since < 2 * ledger->spacing)
        short_waits_take(ledger, thread);
    thread->wakes += thread->state == STATE_WAITING;
    thread->runs += thread->state == STATE_RUNNING && state != STATE_RUNNING;
    thread->preemptions += thread->state == STATE_RUNNING && state == STATE_READY;
    thread->is_in_seen_wait = false;
    thread->state = state;
    thread->state_since = thread->clock;
}

/* The time spent ready may have been charged already, and is then owed. */
static void preemption_costs_take(struct traced_thread *thread, int64_t cost, int64_t now)
{
    (thread_is_yielding(thread) ? &thread->yielding : &thread->ready)->amount -= cost;
    thread->preempted_time -= cost;
    backlog_add(&thread->preempting, cost, now - cost);
}

static void blocking_costs_take(struct traced_thread *thread, int64_t cost, int64_t now)
{
    const int64_t this_wait = thread->state == STATE_WAITING ? now - thread->state_since : 0;
    const int64_t of_others = MAX(MIN(cost, thread->waiting.amount - this_wait), 0);
    const int64_t of_seen = MIN(cost - of_others, thread->seen_waiting.amount);
    thread->waiting.amount -= of_others;
    thread->seen_waiting.amount -= of_seen;
    backlog_add(&thread->switching, cost, now - cost);
}

/* A switch takes CPU time on both sides of its record, which counts that as waiting or as ready. It is what
 * the kernel's total of CPU time has beyond the records. */
static void switch_costs_take(struct traced_thread *thread, int64_t ran, int64_t now)
{
    const int64_t unrecorded = ran - thread->counted.running - thread->cpu_time;
    const uint32_t switches = thread->wakes + thread->preemptions;
    if (!switches || unrecorded <= 0)
        return;
    const int64_t of_preemptions = (int64_t)((double)unrecorded * thread->preemptions / switches);
    thread->counted.running += unrecorded;
    if (of_preemptions > 0)
        preemption_costs_take(thread, of_preemptions, now);
    if (unrecorded > of_preemptions)
        blocking_costs_take(thread, unrecorded - of_preemptions, now);
}

/* The kernel charges a thread that wakes from the moment of its wake, and so counts less for the one that it
 * preempts than the records do. The total of a running thread may be as old as its last switch. */
static void preemption_excess_take(struct traced_thread *thread, int64_t ran, int64_t now)
{
    const int64_t this_run = thread->state == STATE_RUNNING ? now - thread->state_since : 0;
    const int64_t excess = MIN(thread->counted.running + thread->cpu_time - this_run - ran,
                               (int64_t)thread->preemptions * PREEMPTION_EXCESS_MAX);
    if (excess <= 0)
        return;
    thread->counted.running -= excess;
    thread->running.amount -= excess;
    thread->preempted_time += excess;
    backlog_add(&thread->ready, excess, now - excess);
}

static void delays_add(struct wake_delays *delays, int64_t time, uint32_t wakes)
{
    delays->time += (double)time;
    delays->wakes += wakes;
}

static void delays_age(struct wake_delays *delays)
{
    delays->time /= 2;
    delays->wakes /= 2;
}

static int64_t delays_mean(struct wake_delays delays)
{
    return delays.wakes > 0 ? (int64_t)(delays.time / delays.wakes) : 0;
}

/* Moves time from the thread's latest waits to the time spent ready after them. */
static void wake_delays_charge(struct wait_ledger *ledger, struct traced_thread *thread, int64_t delay,
                               int64_t now)
{
    if (delay <= 0 || !thread->wakes)
        return;
    const int64_t this_wait = thread->state == STATE_WAITING ? now - thread->state_since : 0;
    /* One of the wakes ended the wait that was seen. The others take their shares, if they are long enough.
     */
    const int64_t others = MAX(thread->waiting.amount - this_wait, 0);
    const int64_t of_seen = MIN(MAX(delay / thread->wakes, delay - others), thread->seen_waiting.amount);
    const int64_t of_others = MIN(delay - of_seen, others);
    thread->seen_waiting.amount -= of_seen;
    thread->waiting.amount -= of_others;
    backlog_add(&thread->ready, of_others, now - of_others);
    if (of_seen > 0)
        time_charge(ledger->tasks, thread_track(ledger->tasks, thread),
                    sighting_named(ledger->tasks, thread->wait_context, NAME_READY, STATE_READY, now),
                    of_seen, now - of_seen);
}

/* The records do not say when a thread was woken, only when it ran again. The time between is what the
 * kernel's total of time spent ready has beyond the preemptions. */
static void wake_delays_take(struct wait_ledger *ledger, struct traced_thread *thread, int64_t ready,
                             int64_t now)
{
    const int64_t unfinished = thread->state == STATE_READY ? now - thread->state_since : 0;
    const int64_t delay = MAX(ready - thread->counted.ready - (thread->preempted_time - unfinished), 0);
    thread->counted.ready += delay;
    if (thread->wakes) {
        delays_age(&thread->delays);
        delays_add(&thread->delays, delay, thread->wakes);
        delays_add(&ledger->delays, delay, thread->wakes);
    }
    wake_delays_charge(ledger, thread, delay, now);
}

static void totals_charge(struct wait_ledger *ledger, struct traced_thread *thread, int64_t now)
{
    struct scheduler_times times;
    if (!proc_scheduler_times(thread->process->pid, thread->tid, &times))
        return;
    /* They are newer than the records, by much if we were held up ourselves. */
    const int64_t lead = launch_clock() - now;
    switch_costs_take(thread, times.running - lead, now);
    preemption_excess_take(thread, times.running, now);
    thread->preemptions = 0;
    wake_delays_take(ledger, thread, times.ready - lead, now);
}

static void look(struct wait_ledger *ledger, struct traced_thread *thread, int64_t now)
{
    struct traced_process *process = thread->process;
    struct blocked_call call, again;
    const int64_t time = launch_clock();
    const enum blocked_result result = proc_blocked_call(process->pid, thread->tid, &call);
    if (result == CALL_REFUSED) {
        ledger->refused += MAX(thread->waiting.amount, 0);
        unplaced_charge(ledger, thread, thread->waiting.amount, now);
    }
    if (result != CALL_FOUND)
        return;
    bool is_whole;
    const uint32_t root = region_paths_find(ledger->tasks->regions, process->pid, thread->tid, time);
    const uint32_t context = path_find(ledger->tasks->finder, &process->space, thread->tid,
                                       &(struct stack_copy){.registers = call.registers}, root, &is_whole);
    /* A path may break off because the thread went on while we read its stack. */
    if (context == NONE ||
        (!is_whole && (proc_blocked_call(process->pid, thread->tid, &again) != CALL_FOUND ||
                       strcmp(call.text, again.text) != 0)))
        return;
    thread->wait_context = context;
    thread->look_time = thread->wait_seen = time;
    thread->last_sp = call.registers.values[REGISTER_SP];
    kernel_gaps_see_wait(&thread->gaps, context);
}

/* With no records of switches, the time that the kernel's totals leave over was spent waiting. */
static void look_without_history(struct wait_ledger *ledger, struct traced_thread *thread, int64_t now)
{
    if (thread->wakes || !thread->is_in_seen_wait) {
        thread->look_time = 0;
        look(ledger, thread, now);
        thread->is_in_seen_wait = thread->look_time != 0;
    }
    if (thread->is_in_seen_wait)
        short_waits_take(ledger, thread);
    /* A thread that seldom runs may get no tick for long, and then one somewhere else. */
    if (thread->is_in_seen_wait && thread->ready.amount > 0)
        backlog_charge(ledger->tasks, thread, &thread->ready, INT64_MAX,
                       sighting_named(ledger->tasks, thread->wait_context, NAME_READY, STATE_READY, now));
    thread->wakes = 0;
    seen_charge(ledger, thread, INT64_MAX, now);
}

void waits_begin_looks(struct wait_ledger *ledger, int64_t now)
{
    ledger->spacing = MAX(ledger->interval, ledger->last_look ? (now - ledger->last_look) * 2 / 3 : 0);
    ledger->last_look = now;
    delays_age(&ledger->delays);
}

void waits_look(struct wait_ledger *ledger, struct traced_thread *thread, int64_t now)
{
    if (thread->state == STATE_UNKNOWN) {
        look_without_history(ledger, thread, now);
        return;
    }
    thread_advance(thread, now);
    const bool has_woken = thread->wakes > 0;
    if (has_woken || (thread->state == STATE_WAITING && !thread->is_in_seen_wait) ||
        thread->preemptions > PREEMPTIONS_IGNORED)
        totals_charge(ledger, thread, now);
    thread->wakes = 0;
    thread->look_time = 0;
    if (thread->is_in_seen_wait) {
        const int64_t held_back = WAIT_HELD_BACK + 4 * delays_mean(ledger->delays);
        if (thread->seen_waiting.amount > held_back + WAIT_HELD_BACK)
            seen_charge(ledger, thread, thread->seen_waiting.amount - held_back, now);
        return;
    }
    seen_charge(ledger, thread, INT64_MAX,
                MIN(now, thread->seen_waiting.since + thread->seen_waiting.amount + ledger->interval));
    if (has_woken || thread->state == STATE_WAITING)
        look(ledger, thread, now);
}

void waits_close(struct wait_ledger *ledger, struct traced_thread *thread, int64_t time)
{
    /* Its totals have gone with it, so its last wakes are taken to be like its others. Other threads may have
     * other CPUs and priorities, so theirs only raise a doubt. */
    ledger->doubtful += MIN(thread->wakes * delays_mean(ledger->delays),
                            thread->waiting.amount + thread->seen_waiting.amount);
    wake_delays_charge(ledger, thread, thread->wakes * delays_mean(thread->delays), time);
    seen_charge(ledger, thread, INT64_MAX, time);
    unplaced_charge(ledger, thread, thread->waiting.amount, time);
}
