/* The processes and threads that are being recorded, and the clock of each thread.
 *
 * The kernel's records of context switches say exactly when a thread ran, was ready, or waited. That time
 * gathers in backlogs, until a sample or a look at the thread shows a call path to charge it to. */
#pragma once

#include "collect/kernel_gaps.h"
#include "collect/path_finder.h"
#include "collect/plan.h"
#include "collect/procfs.h"
#include "collect/region_paths.h"
#include "collect/sample_table.h"
#include "collect/tick_batch.h"

/* Nanoseconds that have not been charged, and the time from which they have gathered. */
struct backlog {
    int64_t amount, since;
};

/* The time from wakes to getting a CPU, with less weight for the older ones. */
struct wake_delays {
    double time, wakes;
};

struct traced_process {
    int32_t pid, rank;
    name_t command;
    uint32_t number;      /* in the model, or NONE until something is charged to it */
    uint32_t threads;     /* that are alive */
    uint32_t tracks;      /* how many of its threads have had one of their own */
    bool has_had_threads; /* more than one */
    bool is_ranked;       /* its environment has been read */
    uint32_t looks;       /* at its threads, until then */
    struct address_space space;
    int64_t maps_read, program, unloads; /* where there are no records of mappings and execs */
};

/* A call path and a state that a sample showed. */
struct sighting {
    uint32_t context;
    uint32_t user_context; /* the same, without the kernel's frames */
    enum thread_state state;
    int64_t time;
};

struct thread_proxies;

struct traced_thread {
    int32_t tid, track; /* the id that it has in the profile; -1 until it needs one */
    struct traced_process *process;
    size_t place; /* among those alive */
    char name[THREAD_NAME_SIZE];
    bool is_name_stored;

    enum thread_state state; /* running, ready or waiting; unknown where there are no records of switches */
    int64_t start, state_since, clock;
    int64_t cpu_time, preempted_time;
    int64_t runs;  /* that have ended in a switch */
    uint64_t cpus; /* a bit for each that it has run on */
    int last_cpu;
    double switches, migrations; /* not yet charged */
    struct backlog running, ready, waiting;
    /* CPU time that the records leave out, and in which no sample can fall: around waits, and around
     * preemptions */
    struct backlog switching, preempting;

    /* cpu_time.c */
    uint32_t last_context;
    struct sighting last_sample;
    struct sighting last_tick; /* if no sample has come after it */
    int64_t last_tick_length;
    int64_t withheld;        /* taken from `running` for samples, but not charged */
    bool has_fine_samples;   /* since the last of the main clock */
    bool has_coarse_samples; /* ever */
    bool has_ticks;          /* that show its kernel time, as far as is known */
    bool is_after_tick;      /* one in kernel mode, and no sample has come since */
    struct tick_batch batch;
    uint64_t last_sp;        /* in a sample or a wait, or 0 */
    int64_t search_cpu_time; /* when its stack was last searched */
    struct kernel_gaps gaps; /* which part of `running` fell where */

    /* waits.c */
    uint32_t wait_context; /* from the last look */
    int64_t wait_seen;     /* when that was */
    int64_t look_time;     /* of a look whose wait has yet to come up in the records, or 0 */
    struct backlog seen_waiting;
    bool is_in_seen_wait;
    uint32_t wakes;                 /* since the last look; with no records of switches, 1 for any */
    struct wake_delays delays;      /* its own */
    uint32_t preemptions;           /* since the totals were last read */
    struct scheduler_times counted; /* how much of the kernel's totals is accounted for */

    /* yields.c */
    struct backlog yielding; /* time spent ready, kept apart from `ready` */
    uint32_t yield_context;  /* from the last search, or NONE */
    int brief_runs, yield_searches;

    /* scheduler_totals.c */
    int64_t polled_running, poll_end, stalled_since;

    struct thread_proxies *proxies;
};

struct task_set {
    const struct event_plan *plan;
    struct model *model;
    struct sample_table *table;
    struct image_set images;
    struct path_finder *finder;
    struct region_paths *regions; /* may be NULL */
    name_t host;
    int32_t rank; /* the recorder's own, or -1 */

    struct hashset thread_ids, process_ids, crowds;
    struct traced_thread **threads; /* those alive */
    size_t thread_count, thread_room;
    uint32_t process_count; /* ever */
};

void task_set_init(struct task_set *set, const struct event_plan *plan, struct sample_table *table,
                   int32_t rank);
/* Its threads must have been removed. */
void task_set_free(struct task_set *set);

/* NULL unless it is alive. */
struct traced_thread *thread_find(const struct task_set *set, int32_t tid);
struct traced_process *process_find(const struct task_set *set, int32_t pid);

/* Adds its process too, if that is new. `parent` may be NULL. */
struct traced_thread *thread_add(struct task_set *set, int32_t pid, int32_t tid,
                                 const struct traced_thread *parent, enum thread_state state, int64_t time);
/* A process goes with its last thread. */
void thread_remove(struct task_set *set, struct traced_thread *thread);
/* For the thread that takes over its process's id in an exec. */
void thread_renumber(struct task_set *set, struct traced_thread *thread, int32_t tid);

void thread_rename(struct traced_thread *thread, const char *name);
/* From here on, the process is another program. */
void process_exec(struct task_set *set, struct traced_process *process, const char *command);

/* The command may be the launcher of a job, whose ranks are then known by their environments. */
void process_rank_find(struct task_set *set, struct traced_process *process);

struct track thread_track(struct task_set *set, struct traced_thread *thread);

/* Searches the stack of a thread that is not blocked. NONE if no such call is found there. */
uint32_t thread_find_system_call(struct task_set *set, struct traced_thread *thread, enum wanted_call wanted,
                                 int64_t now);

static inline void backlog_add(struct backlog *backlog, int64_t amount, int64_t since)
{
    if (backlog->amount <= 0)
        backlog->since = since;
    backlog->amount += amount;
}

/* Charges time in the sighting's state, from `since` up to the sighting's time. It counts as `wall`, and
 * as CPU time if the state is one of running. */
void time_charge(struct task_set *set, struct track track, struct sighting sighting, int64_t amount,
                 int64_t since);

/* Takes up to `amount` from one of the thread's backlogs, and charges it. */
void backlog_charge(struct task_set *set, struct traced_thread *thread, struct backlog *backlog,
                    int64_t amount, struct sighting sighting);

/* For a row that stands for no code, under `parent` or NONE. */
struct sighting sighting_named(struct task_set *set, uint32_t parent, const char *name,
                               enum thread_state state, int64_t time);
