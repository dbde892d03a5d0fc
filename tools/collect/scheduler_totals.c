#include "collect/scheduler_totals.h"

#include "common/launch.h"

#include <sys/param.h>

enum { LONGEST_TICK = 10000000 };

/* What the kernel's totals leave of the time that has passed was spent waiting. */
static void totals_take(struct traced_thread *thread, struct scheduler_times times, int64_t time)
{
    const int64_t ran = MAX(times.running - thread->counted.running, 0);
    const int64_t ready = MAX(times.ready - thread->counted.ready, 0);
    backlog_add(&thread->running, ran, thread->clock);
    backlog_add(&thread->ready, ready, thread->clock);
    backlog_add(&thread->waiting, MAX(time - thread->clock, 0) - ran - ready, thread->clock);
    thread->cpu_time += ran;
    thread->counted.running += ran;
    thread->counted.ready += ready;
    thread->wakes |= ran > 0;
    thread->clock = MAX(thread->clock, time);
}

/* A thread that makes an exec takes over the first one's id, and brings its own totals. That shows in CPU
 * time that has gone back, or has grown faster than time has passed. */
static bool totals_are_anothers(const struct traced_thread *thread, int64_t running, int64_t time)
{
    /* The last poll came somewhere between these two. */
    const int64_t least = MIN(time - thread->poll_end, 0), most = MAX(time - thread->clock, 0);
    const int64_t ran = running - thread->polled_running;
    return thread->tid == thread->process->pid && thread->process->has_had_threads && thread->poll_end &&
           (ran < least - 4 * LONGEST_TICK || ran > most + 4 * LONGEST_TICK);
}

void scheduler_totals_see_tick(struct traced_thread *thread, const struct observation *seen)
{
    if (totals_are_anothers(thread, seen->tick.total, seen->time))
        thread->polled_running = thread->counted.running =
            seen->tick.total - seen->tick.user - seen->tick.system;
    totals_take(thread, (struct scheduler_times){.running = seen->tick.total}, thread->clock);
}

/* The kernel adds a stay in the run queue to its total only when that ends. But it also brings a running
 * thread's time up to date only at each tick, so a thread is known to be queued only after longer than that.
 */
static int64_t ready_so_far(struct traced_thread *thread, struct scheduler_times times, int64_t now)
{
    const bool is_stalled =
        times.running == thread->polled_running && proc_is_runnable(thread->process->pid, thread->tid);
    thread->polled_running = times.running;
    thread->stalled_since = !is_stalled ? 0 : thread->stalled_since ? thread->stalled_since : thread->clock;
    return is_stalled && now - thread->stalled_since > LONGEST_TICK
               ? times.ready + now - thread->stalled_since
               : 0;
}

int64_t scheduler_totals_poll(struct traced_thread *thread, int64_t now, bool is_alive)
{
    struct scheduler_times times;
    if (!proc_scheduler_times(thread->process->pid, thread->tid, &times))
        return 0;
    const int64_t end = launch_clock();
    if (totals_are_anothers(thread, times.running, end))
        thread->counted = times;
    thread->poll_end = end;
    times.ready = MAX(times.ready, ready_so_far(thread, times, now));
    const int64_t before = thread->counted.ready;
    totals_take(thread, times, is_alive ? now : thread->clock);
    return thread->counted.ready - before;
}
