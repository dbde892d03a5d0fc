#include "collect/tracker.h"

#include "collect/scheduler_totals.h"
#include "collect/yields.h"
#include "common/alloc.h"
#include "common/launch.h"
#include "common/threads.h"

#include <stdlib.h>
#include <sys/param.h>

/* Where there are no records of mappings, they are read again after this long, or sooner if a path breaks. */
enum { MAPS_LIFETIME = 100000000, MAPS_RETRY = 2000000 };

void tracker_init(struct tracker *tracker, const struct event_plan *plan, struct sample_table *table,
                  struct pool *pool, int32_t rank)
{
    *tracker = (struct tracker){.waits.tasks = &tracker->tasks};
    task_set_init(&tracker->tasks, plan, table, rank);
    cpu_ledger_init(&tracker->cpu, &tracker->tasks);
    tracker->proxies = proxies_open(&tracker->tasks, pool);
}

/* Through a thread that is at work, since the first one shows nothing once it has exited. */
static void maps_read(struct tracker *tracker, const struct traced_thread *thread, int64_t time)
{
    struct traced_process *const process = thread->process;
    address_space_read(&process->space, &tracker->tasks.images, process->pid, thread->tid);
    process->maps_read = time;
}

void tracker_add_command(struct tracker *tracker, int32_t pid, const char *name)
{
    struct traced_thread *thread = thread_add(&tracker->tasks, pid, pid, NULL, STATE_UNKNOWN, launch_clock());
    thread_rename(thread, name);
    process_exec(&tracker->tasks, thread->process, thread->name);
    proc_scheduler_times(pid, pid, &thread->counted);
    tracker->first_pid = pid;
    proxies_count_tree(tracker->proxies, pid, pid, true);
    proxies_begin_thread(tracker->proxies, thread, true);
}

/* For a thread whose birth was not in the records. */
static struct traced_thread *thread_adopt(struct tracker *tracker, int32_t pid, int32_t tid,
                                          enum thread_state state, int64_t time)
{
    const bool is_new_process = !process_find(&tracker->tasks, pid);
    struct traced_thread *thread = thread_add(&tracker->tasks, pid, tid, NULL, state, time);
    proc_thread_name(pid, tid, thread->name);
    if (is_new_process) {
        char command[THREAD_NAME_SIZE] = "";
        proc_thread_name(pid, pid, command);
        process_exec(&tracker->tasks, thread->process, command);
    }
    if (thread->process->space.count == 0)
        maps_read(tracker, thread, time);
    proxies_begin_thread(tracker->proxies, thread, false);
    return thread;
}

struct traced_thread *tracker_add_running(struct tracker *tracker, int32_t pid, int32_t tid, int64_t time)
{
    struct traced_thread *thread = thread_adopt(tracker, pid, tid,
                                                !tracker->cpu.has_history    ? STATE_UNKNOWN
                                                : proc_is_runnable(pid, tid) ? STATE_RUNNING
                                                                             : STATE_WAITING,
                                                time);
    proc_scheduler_times(pid, tid, &thread->counted);
    tracker->first_pid = pid;
    proxies_count_tree(tracker->proxies, pid, tid, false);
    return thread;
}

void tracker_end_thread(struct tracker *tracker, struct traced_thread *thread, int64_t time)
{
    thread_advance(thread, time);
    proxies_end_thread(tracker->proxies, thread, time);
    if (tracker->tasks.plan->clock != NONE) {
        waits_close(&tracker->waits, thread, time);
        cpu_time_close(&tracker->cpu, thread, time);
    }
    /* Every process is in the profile, even one with no sample. */
    const struct track track = thread_track(&tracker->tasks, thread);
    if (thread->process->pid == tracker->first_pid)
        tracker->first_track = track;
    region_paths_forget(tracker->tasks.regions, thread->tid, time);
    thread_remove(&tracker->tasks, thread);
}

/* Samples */

static uint32_t context_find(struct tracker *tracker, struct traced_thread *thread,
                             const struct observation *seen)
{
    struct task_set *tasks = &tracker->tasks;
    struct traced_process *process = thread->process;
    const bool reads_maps = !tracker->cpu.has_history || tracker->has_lost_history;
    bool is_whole;
    if (reads_maps && seen->time - process->maps_read > MAPS_LIFETIME)
        maps_read(tracker, thread, seen->time);
    const uint32_t root = region_paths_find(tasks->regions, process->pid, thread->tid, seen->time);
    uint32_t context = path_find(tasks->finder, &process->space, thread->tid, &seen->stack, root, &is_whole);
    if (reads_maps && !is_whole && seen->time - process->maps_read > MAPS_RETRY) {
        maps_read(tracker, thread, seen->time);
        context = path_find(tasks->finder, &process->space, thread->tid, &seen->stack, root, &is_whole);
    }
    /* In an exec or an exit, a thread is in the kernel on behalf of no code. */
    return context != NONE
               ? context
               : model_named_context(tasks->model, root, seen->in_kernel ? NAME_KERNEL : NAME_INCOMPLETE);
}

static void sample_take(struct tracker *tracker, struct traced_thread *thread, const struct observation *seen)
{
    struct task_set *tasks = &tracker->tasks;
    const uint32_t context = context_find(tracker, thread, seen);
    if (seen->pace == PACE_FAULTS) {
        kernel_gaps_see_faults(&thread->gaps, context, thread->cpu_time, tracker->cpu.faults_cost);
        return;
    }
    const struct sighting sighting = {path_add_kernel(tasks->finder, context, &seen->stack), context,
                                      seen->in_kernel ? STATE_KERNEL : STATE_USER, seen->time};
    if (seen->event == tasks->plan->clock) {
        cpu_time_sample(&tracker->cpu, thread, sighting, seen);
    } else {
        double values[PLAN_VALUES_MAX] = {1};
        values[1 + seen->event] =
            tasks->plan->events[seen->event].threshold * tasks->plan->events[seen->event].scale;
        sample_table_add(tasks->table,
                         &(struct charge){sighting.context, thread_track(tasks, thread), sighting.state,
                                          seen->time, seen->time},
                         values);
    }
    proxies_note_sample(tracker->proxies, thread, sighting);
}

static void tick_take(struct tracker *tracker, struct traced_thread *thread, const struct observation *seen)
{
    const uint32_t context = context_find(tracker, thread, seen);
    if (cpu_time_tick(&tracker->cpu, thread, context, seen))
        proxies_note_sample(tracker->proxies, thread,
                            (struct sighting){context, context,
                                              seen->tick.system > seen->tick.user ? STATE_KERNEL : STATE_USER,
                                              seen->time});
}

/* With the kernel's history */

static void thread_run(struct tracker *tracker, struct traced_thread *thread, int cpu, int64_t time)
{
    cpu_time_resume(thread, time);
    thread_change_state(&tracker->waits, thread, STATE_RUNNING, time);
    thread->migrations += thread->last_cpu >= 0 && thread->last_cpu != cpu;
    thread->last_cpu = cpu;
    thread->cpus |= (uint64_t)1 << cpu % 64;
}

/* The other threads have gone by now. One that was not the first takes over the first's id. */
static struct traced_thread *exec_survivor(struct tracker *tracker, int32_t pid)
{
    struct task_set *tasks = &tracker->tasks;
    for (size_t i = 0; i < tasks->thread_count; i++) {
        if (tasks->threads[i]->process->pid == pid) {
            thread_renumber(tasks, tasks->threads[i], pid);
            return tasks->threads[i];
        }
    }
    return NULL;
}

static struct traced_thread *thread_of(struct tracker *tracker, const struct observation *seen)
{
    struct task_set *tasks = &tracker->tasks;
    struct traced_thread *thread = thread_find(tasks, seen->tid);
    if (seen->kind == OBSERVED_FORK) {
        if (thread)
            tracker_end_thread(tracker, thread, thread->clock);
        thread = thread_add(tasks, seen->pid, seen->tid, thread_find(tasks, seen->parent_tid), STATE_READY,
                            seen->time);
        proxies_begin_thread(tracker->proxies, thread, false);
    }
    if (!thread && seen->kind == OBSERVED_EXEC)
        thread = exec_survivor(tracker, seen->pid);
    /* Only a loss explains any other stranger. A thread may be sampled for a moment after its exit. */
    if (!thread && tracker->has_lost_history && seen->kind != OBSERVED_TICK && thread_is_alive(seen->tid))
        thread = thread_adopt(tracker, seen->pid, seen->tid, STATE_RUNNING, seen->time);
    return thread && thread->process->pid == seen->pid ? thread : NULL;
}

static void history_observe(struct tracker *tracker, const struct observation *seen)
{
    struct task_set *tasks = &tracker->tasks;
    struct traced_thread *thread = thread_of(tracker, seen);
    if (!thread)
        return;
    if (thread->state == STATE_UNKNOWN)
        thread->clock = seen->time;
    thread_advance(thread, seen->time);
    switch (seen->kind) {
    case OBSERVED_SAMPLE:
        if (thread->state != STATE_RUNNING || thread->last_cpu < 0)
            thread_run(tracker, thread, seen->cpu, seen->time);
        if (seen->event != tasks->plan->clock || cpu_time_wants(&tracker->cpu, thread, seen))
            sample_take(tracker, thread, seen);
        break;
    case OBSERVED_TICK:
        tick_take(tracker, thread, seen);
        break;
    case OBSERVED_SWITCH_IN:
        thread_run(tracker, thread, seen->cpu, seen->time);
        break;
    case OBSERVED_PREEMPTION:
    case OBSERVED_BLOCK:
        thread->switches++;
        tracker->cpu.switches++;
        if (tasks->plan->clock != NONE && thread->state == STATE_RUNNING)
            yields_see_switch(tasks, thread, seen);
        thread_change_state(&tracker->waits, thread,
                            seen->kind == OBSERVED_BLOCK ? STATE_WAITING : STATE_READY, seen->time);
        break;
    case OBSERVED_EXEC:
        thread_run(tracker, thread, seen->cpu, seen->time);
        cpu_time_exec(&tracker->cpu, thread);
        process_exec(tasks, thread->process, seen->name);
        region_paths_forget(tasks->regions, thread->tid, seen->time);
        thread_rename(thread, seen->name);
        break;
    case OBSERVED_RENAME:
        thread_rename(thread, seen->name);
        break;
    case OBSERVED_MAPPING:
        address_space_map(&thread->process->space, &tasks->images, seen->pid, &seen->mapping, seen->time);
        break;
    case OBSERVED_EXIT:
        tracker_end_thread(tracker, thread, seen->time);
        break;
    case OBSERVED_LOST_SAMPLES:
        if (tasks->plan->clock != NONE)
            cpu_time_lose(&tracker->cpu, thread, seen->lost, seen->time);
        break;
    default:
        break;
    }
}

/* Without it: from the sampler's ticks, and from /proc */

/* A short child may be gone before its mappings can be read. It had those of the process that forked it,
 * which runs the same program. Until that one has had a tick, only its name shows this. */
static void maps_inherit(struct tracker *tracker, struct traced_process *child)
{
    const struct task_set *const tasks = &tracker->tasks;
    const struct traced_process *parent = NULL;
    for (size_t i = 0; child->space.count == 0 && i < tasks->thread_count; i++) {
        const struct traced_process *const other = tasks->threads[i]->process;
        const bool is_namesake = !other->program && other->command == child->command;
        if (other->space.count > 0 && (other->program == child->program || (is_namesake && !parent)))
            parent = other;
    }
    if (parent)
        address_space_copy(&child->space, &parent->space);
}

static void lone_tick_observe(struct tracker *tracker, const struct observation *seen)
{
    struct traced_thread *thread = thread_find(&tracker->tasks, seen->tid);
    if (!thread)
        thread = thread_adopt(tracker, seen->pid, seen->tid, STATE_UNKNOWN, seen->time - seen->tick.total);
    struct traced_process *process = thread->process;
    if (process->program != seen->tick.program) {
        process->program = seen->tick.program;
        region_paths_forget(tracker->tasks.regions, process->pid, process->program);
        if (strcmp(text_of(tracker->tasks.model, process->command), seen->name) != 0)
            process_exec(&tracker->tasks, process, seen->name);
        maps_read(tracker, thread, seen->time);
        maps_inherit(tracker, process);
    } else if (process->unloads != seen->tick.unloads) {
        maps_read(tracker, thread, seen->time);
    }
    process->unloads = seen->tick.unloads;
    scheduler_totals_see_tick(thread, seen);
    tick_take(tracker, thread, seen);
}

static void relatives_adopt(struct tracker *tracker, const struct traced_thread *thread, int64_t since)
{
    const int32_t pid = thread->process->pid;
    int32_t *ids = NULL;
    for (size_t count = thread_children(pid, thread->tid, &ids); count-- > 0;)
        if (!thread_find(&tracker->tasks, ids[count]) && thread_is_alive(ids[count]))
            thread_adopt(tracker, ids[count], ids[count], STATE_UNKNOWN, since);
    free(ids);
    ids = NULL;
    for (size_t count = thread->tid == pid ? threads_list(pid, &ids) : 0; count-- > 0;)
        if (!thread_find(&tracker->tasks, ids[count]))
            thread_adopt(tracker, pid, ids[count], STATE_UNKNOWN, since);
    free(ids);
}

/* False if the thread has ended. */
static bool thread_poll(struct tracker *tracker, struct traced_thread *thread, int64_t now)
{
    struct traced_process *process = thread->process;
    const bool is_alive = thread_is_alive(thread->tid);
    const int64_t ready = scheduler_totals_poll(thread, now, is_alive);
    if (!is_alive) {
        tracker->ended_unseen++;
        tracker->time_unseen += MAX(now - thread->clock, 0) / 2;
        tracker_end_thread(tracker, thread, thread->clock);
        return false;
    }
    relatives_adopt(tracker, thread, now - tracker->waits.interval / 2);
    if (thread->wakes && (thread->cpu_time < MAPS_LIFETIME || now - process->maps_read > MAPS_LIFETIME) &&
        process->maps_read != now) {
        char command[THREAD_NAME_SIZE] = "";
        proc_thread_name(process->pid, process->pid, command);
        if (!process->program && *command &&
            strcmp(text_of(tracker->tasks.model, process->command), command) != 0)
            process_exec(&tracker->tasks, process, command);
        maps_read(tracker, thread, now);
    }
    if (tracker->tasks.plan->clock != NONE)
        yields_poll(&tracker->tasks, thread, ready, now);
    return true;
}

static void steadiness_end(struct tracker *tracker, int64_t time)
{
    tracker->steady_since = time;
    tracker->sampled_before_steady = tracker->cpu.sampled;
}

void tracker_observe(struct tracker *tracker, const struct observation *observation)
{
    struct model *model = tracker->tasks.model;
    model->lost_samples += observation->kind == OBSERVED_LOST_SAMPLES ? (double)observation->lost : 0;
    /* The kernel tells of a loss only once it has room again, which is too late for the records between. */
    if (observation->kind == OBSERVED_SAMPLE && observation->is_ring_full)
        tracker->cpu.last_loss = launch_clock();
    model->throttled += observation->kind == OBSERVED_THROTTLE;
    tracker->cpu.was_throttled |= observation->kind == OBSERVED_THROTTLE;
    tracker->has_lost_history |= observation->kind == OBSERVED_LOST_HISTORY;
    if (observation->kind == OBSERVED_BLOCK || observation->kind == OBSERVED_FORK ||
        observation->kind == OBSERVED_EXEC)
        steadiness_end(tracker, tracker->last_change = observation->time);
    if (observation->kind == OBSERVED_TICK)
        tracker->last_change = observation->time;
    if (tracker->cpu.has_history)
        history_observe(tracker, observation);
    else
        lone_tick_observe(tracker, observation);
}

size_t tracker_look(struct tracker *tracker, int64_t now)
{
    struct task_set *tasks = &tracker->tasks;
    size_t running = 0;
    bool is_idle = true;
    waits_begin_looks(&tracker->waits, now);
    for (size_t i = 0; i < tasks->thread_count;) {
        struct traced_thread *thread = tasks->threads[i];
        if (!tracker->cpu.has_history && !thread_poll(tracker, thread, now))
            continue;
        /* Most processes of a script are gone before it would be worth asking. */
        if (!thread->process->is_ranked && ++thread->process->looks > 1)
            process_rank_find(tasks, thread->process);
        running += thread->state == STATE_RUNNING;
        is_idle &= thread->state == STATE_WAITING;
        if (tasks->plan->clock != NONE && (thread->state != STATE_UNKNOWN || !tracker->cpu.has_history)) {
            waits_look(&tracker->waits, thread, now);
            yields_look(tasks, thread, now);
            cpu_time_look(&tracker->cpu, thread, now);
        }
        i++;
    }
    if (is_idle)
        steadiness_end(tracker, now);
    return running;
}
