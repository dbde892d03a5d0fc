/* Putting each thread's CPU time on call paths.
 *
 * A perf sample stands for one period of it. What the samples leave in a thread's backlog was spent in the
 * kernel, or after its last sample. The sampler's ticks place those, each taking about a tick's length. What
 * is left goes to a row that stands for no code, so that the total is exact. */
#pragma once

#include "collect/tasks.h"

struct cpu_ledger {
    struct task_set *tasks;
    bool has_samples, has_kernel_samples; /* from perf */
    bool has_history;                     /* of switches, which give each thread's time exactly */
    bool was_throttled;
    struct hashset leftovers; /* of the short threads of each command */
    int64_t unplaced_kernel;
};

void cpu_ledger_init(struct cpu_ledger *ledger, struct task_set *tasks);

void cpu_time_sample(struct cpu_ledger *ledger, struct traced_thread *thread, struct sighting sighting);
/* Returns whether the tick counts as a sample. */
bool cpu_time_tick(struct cpu_ledger *ledger, struct traced_thread *thread, uint32_t context,
                   const struct observation *tick);

/* For samples that the kernel had no room for. */
void cpu_time_lose(struct cpu_ledger *ledger, struct traced_thread *thread, uint64_t count, int64_t time);

/* Charges all that the thread has left, at its end. */
void cpu_time_close(struct cpu_ledger *ledger, struct traced_thread *thread, int64_t time);

/* Charges what no thread took, and frees the ledger. */
void cpu_ledger_finish(struct cpu_ledger *ledger);
