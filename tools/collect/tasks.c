#include "collect/tasks.h"

#include "common/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Later threads of a process share one track, and later processes share one for each command. Both have the
 * id 0. So a program that keeps starting them still has a profile of bounded size. */
enum { TRACKS_MAX = 1024, PROCESSES_MAX = 2048 };

struct task_id {
    int64_t id;
    void *task; /* NULL once it has ended */
};

struct process_crowd {
    name_t command;
    int32_t rank;
    uint32_t number;
};

void task_set_init(struct task_set *set, const struct event_plan *plan, struct sample_table *table,
                   int32_t rank)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    *set = (struct task_set){.plan = plan,
                             .model = table->model,
                             .table = table,
                             .host = model_name(table->model, host),
                             .rank = rank,
                             .thread_ids = HASHSET_OF(struct task_id, task),
                             .process_ids = HASHSET_OF(struct task_id, task),
                             .crowds = HASHSET_OF(struct process_crowd, number)};
    image_set_init(&set->images, set->model);
    set->finder = path_finder_new(&set->images);
}

void task_set_free(struct task_set *set)
{
    path_finder_free(set->finder);
    image_set_free(&set->images);
    hashset_free(&set->thread_ids);
    hashset_free(&set->process_ids);
    hashset_free(&set->crowds);
    free(set->threads);
}

static void *task_get(const struct hashset *ids, int32_t id)
{
    const uint32_t number = hashset_find(ids, &(struct task_id){.id = id});
    return number == NONE ? NULL : ((const struct task_id *)ids->items)[number].task;
}

static void task_put(struct hashset *ids, int32_t id, void *task)
{
    const uint32_t number = hashset_add(ids, &(struct task_id){.id = id});
    ((struct task_id *)ids->items)[number].task = task;
}

struct traced_thread *thread_find(const struct task_set *set, int32_t tid)
{
    return task_get(&set->thread_ids, tid);
}

struct traced_process *process_find(const struct task_set *set, int32_t pid)
{
    return task_get(&set->process_ids, pid);
}

static struct traced_process *process_add(struct task_set *set, int32_t pid,
                                          const struct traced_process *parent)
{
    struct traced_process *process = xcalloc(1, sizeof *process);
    *process = (struct traced_process){.pid = pid, .rank = parent ? parent->rank : set->rank, .number = NONE};
    if (parent) {
        process->command = parent->command;
        process->is_ranked = parent->is_ranked;
        address_space_copy(&process->space, &parent->space);
    }
    task_put(&set->process_ids, pid, process);
    set->process_count++;
    return process;
}

struct traced_thread *thread_add(struct task_set *set, int32_t pid, int32_t tid,
                                 const struct traced_thread *parent, enum thread_state state, int64_t time)
{
    struct traced_process *process = process_find(set, pid);
    process = process ? process : process_add(set, pid, parent ? parent->process : NULL);
    process->has_had_threads |= process->threads++ > 0;
    struct traced_thread *thread = xcalloc(1, sizeof *thread);
    *thread = (struct traced_thread){.tid = tid,
                                     .track = -1,
                                     .process = process,
                                     .place = set->thread_count,
                                     .state = state,
                                     .start = time,
                                     .state_since = time,
                                     .clock = time,
                                     .last_cpu = -1,
                                     .last_context = NONE,
                                     .yield_context = NONE,
                                     .gaps = KERNEL_GAPS_NONE,
                                     .wait_context = NONE};
    if (parent)
        thread_rename(thread, parent->name);
    if (set->thread_count == set->thread_room) {
        set->thread_room = 2 * set->thread_room + 16;
        set->threads = xreallocarray(set->threads, set->thread_room, sizeof(void *));
    }
    set->threads[set->thread_count++] = thread;
    task_put(&set->thread_ids, tid, thread);
    return thread;
}

void thread_remove(struct task_set *set, struct traced_thread *thread)
{
    struct traced_process *process = thread->process;
    set->threads[thread->place] = set->threads[--set->thread_count];
    set->threads[thread->place]->place = thread->place;
    task_put(&set->thread_ids, thread->tid, NULL);
    kernel_gaps_free(&thread->gaps);
    free(thread);
    if (--process->threads == 0) {
        task_put(&set->process_ids, process->pid, NULL);
        address_space_clear(&process->space);
        free(process);
    }
}

void thread_renumber(struct task_set *set, struct traced_thread *thread, int32_t tid)
{
    task_put(&set->thread_ids, thread->tid, NULL);
    task_put(&set->thread_ids, thread->tid = tid, thread);
    thread->track = -1;
}

void thread_rename(struct traced_thread *thread, const char *name)
{
    snprintf(thread->name, sizeof thread->name, "%s", name);
    thread->is_name_stored = false;
}

void process_exec(struct task_set *set, struct traced_process *process, const char *command)
{
    process->command = model_name(set->model, command);
    process->number = NONE;
    process->is_ranked = false;
    process->looks = 0;
    address_space_clear(&process->space);
}

void process_rank_find(struct task_set *set, struct traced_process *process)
{
    struct model *model = set->model;
    struct job job;
    process->is_ranked = true;
    if (set->rank >= 0 || !proc_job(process->pid, &job) || job.rank == process->rank)
        return;
    process->rank = job.rank;
    model->expected_ranks = MAX(model->expected_ranks, job.size);
    if (process->number != NONE && model->processes[process->number].pid != 0)
        model->processes[process->number].rank = job.rank;
}

static void process_number(struct task_set *set, struct traced_process *process)
{
    struct model *model = set->model;
    struct process entry = {
        .host = set->host, .command = process->command, .rank = process->rank, .pid = process->pid};
    if (model->process_count < PROCESSES_MAX) {
        process->number = model_add_process(model, &entry);
        return;
    }
    entry.pid = 0;
    process->tracks = TRACKS_MAX;
    const uint32_t crowd =
        hashset_add(&set->crowds, &(struct process_crowd){entry.command, entry.rank, model->process_count});
    process->number = ((const struct process_crowd *)set->crowds.items)[crowd].number;
    if (process->number == model->process_count)
        model_add_process(model, &entry);
}

struct track thread_track(struct task_set *set, struct traced_thread *thread)
{
    struct traced_process *process = thread->process;
    if (process->number == NONE)
        process_number(set, process);
    if (thread->track < 0) {
        thread->track = process->tracks < TRACKS_MAX ? thread->tid : 0;
        process->tracks += thread->track != 0;
    }
    const struct track track = {process->number,
                                set->model->processes[process->number].pid ? thread->track : 0};
    if (!thread->is_name_stored && track.thread && *thread->name)
        model_name_thread(set->model, track, thread->name);
    thread->is_name_stored = true;
    return track;
}

uint32_t thread_find_system_call(struct task_set *set, struct traced_thread *thread, enum wanted_call wanted,
                                 int64_t now)
{
    const int32_t pid = thread->process->pid;
    const uint64_t sp = thread->last_sp ? thread->last_sp : thread->tid == pid ? proc_first_sp(pid) : 0;
    return !sp ? NONE
               : path_find_system_call(set->finder, &thread->process->space, thread->tid, wanted, sp,
                                       region_paths_find(set->regions, pid, thread->tid, now));
}

void time_charge(struct task_set *set, struct track track, struct sighting sighting, int64_t amount,
                 int64_t since)
{
    const struct event_plan *plan = set->plan;
    if (amount <= 0 || plan->clock == NONE)
        return;
    double values[PLAN_VALUES_MAX] = {0};
    values[plan->wall] = (double)amount;
    if (sighting.state != STATE_READY && sighting.state != STATE_WAITING)
        values[1 + plan->clock] = (double)amount;
    sample_table_add(set->table,
                     &(struct charge){sighting.context, track, sighting.state, since, sighting.time}, values);
}

void backlog_charge(struct task_set *set, struct traced_thread *thread, struct backlog *backlog,
                    int64_t amount, struct sighting sighting)
{
    amount = MIN(amount, backlog->amount);
    if (amount <= 0)
        return;
    /* The oldest part goes first. */
    const int64_t since = backlog->since;
    backlog->since += (int64_t)((double)(sighting.time - since) * (double)amount / (double)backlog->amount);
    backlog->amount -= amount;
    sighting.time = backlog->since;
    if (set->plan->clock != NONE)
        time_charge(set, thread_track(set, thread), sighting, amount, since);
}

struct sighting sighting_named(struct task_set *set, uint32_t parent, const char *name,
                               enum thread_state state, int64_t time)
{
    return (struct sighting){model_named_context(set->model, parent, name), parent, state, time};
}
