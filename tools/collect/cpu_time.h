/* Putting each thread's CPU time on call paths.
 *
 * A perf sample stands for one period of it. What the samples leave in a thread's backlog was spent in the
 * kernel, or after its last sample. The sampler's ticks place those, and kernel_gaps.h what they miss. What
 * is left goes to a row that stands for no code, so that the total is exact. */
#pragma once

#include "collect/tasks.h"

struct cpu_ledger {
    struct task_set *tasks;
    bool has_samples, has_kernel_samples; /* from perf */
    bool has_kernel_ticks;
    bool has_history; /* of switches, which give each thread's time exactly */
    bool was_throttled;
    struct hashset leftovers; /* of the short threads of each command */
    int64_t kernel_in_gaps;   /* of the longer threads, and shown by no tick */
    int64_t last_loss;        /* of samples */

    /* What pace.h decides on */
    int64_t sampled;          /* all the CPU time that clocks and ticks have stood for */
    int64_t recent, of_brief; /* CPU time since the last decision, and the part of short threads */
    int64_t switches;         /* of all the threads */
    int64_t faults_wanted;    /* when kernel time last had to be inferred, or 0 */

    /* And what it has decided */
    bool is_coarse;     /* the coarse clock is on, and the main one off */
    double lost_before; /* samples, up to the last second in which none were */
    bool is_storm;      /* the threads switched very often in the last window, */
    struct {
        int64_t time, sampled, switches;
    } window_end;     /* which ended here */
    bool is_fine;     /* the fine clock is on */
    int64_t switched; /* when that last changed */
    bool samples_faults;
    int64_t faults_cost; /* of those that one sample stands for, on this machine */
};

void cpu_ledger_init(struct cpu_ledger *ledger, struct task_set *tasks);

/* Whether a sample is from the clock that stands for this part of its thread's life. */
bool cpu_time_wants(const struct cpu_ledger *ledger, const struct traced_thread *thread,
                    const struct observation *sample);
void cpu_time_sample(struct cpu_ledger *ledger, struct traced_thread *thread, struct sighting sighting,
                     const struct observation *sample);
/* Returns whether the tick counts as a sample. */
bool cpu_time_tick(struct cpu_ledger *ledger, struct traced_thread *thread, uint32_t context,
                   const struct observation *tick);

/* Places the cost of its switches. If a thread with no timer has long been in the
 * kernel, searches its stack for the call that it is in. */
void cpu_time_look(struct cpu_ledger *ledger, struct traced_thread *thread, int64_t now);

/* Before the thread's state changes to running. */
void cpu_time_resume(struct traced_thread *thread, int64_t time);

/* Before its process becomes another program. */
void cpu_time_exec(struct cpu_ledger *ledger, struct traced_thread *thread);

/* For samples that the kernel had no room for. */
void cpu_time_lose(struct cpu_ledger *ledger, struct traced_thread *thread, uint64_t count, int64_t time);

/* Charges all that the thread has left, at its end. */
void cpu_time_close(struct cpu_ledger *ledger, struct traced_thread *thread, int64_t time);

/* Charges what no thread took, and frees the ledger. */
void cpu_ledger_finish(struct cpu_ledger *ledger);
