/* Placing kernel time that no sample and no tick has shown.
 *
 * The kernel drops an ordinary user's samples while a thread is in kernel mode, which leaves gaps among the
 * rest. A gap goes to the page faults that were sampled in it, or where the thread was lately seen to enter
 * the kernel, or else to the innermost function that was on the stack both before and after it. That is an
 * inference, so the path ends in a mark. Where it would be a mere guess, the gap gets no path. */
#pragma once

#include "model/model.h"

#define NAME_KERNEL_NEARBY "[kernel, near here]"

enum { ENTRIES_KEPT = 8 };

struct kernel_gap {
    uint32_t context; /* without the mark; NONE if nothing is known */
    int64_t amount, end;
};

/* One thread's. */
struct kernel_gaps {
    struct kernel_gap *pending; /* the oldest first */
    size_t count;
    int64_t total;

    uint32_t last_seen; /* in the last sample or wait, or NONE */
    bool was_waiting;
    uint32_t entries[ENTRIES_KEPT]; /* into the kernel, the latest first */
    int entry_count;
    int samples_since_entry;
    bool was_inside;         /* it was seen in the kernel, and not just after */
    uint32_t last_slow_call; /* the last entry that was, however long ago; or NONE */
    bool has_left_slow_call;
    int slow_call_credit; /* how many more gaps it may explain */

    uint32_t last_fault;    /* that was sampled */
    int64_t fault_time;     /* the thread's CPU time then */
    int64_t faulting_until; /* the next is due by then, if it does nothing else */
    int samples_since_fault;
    int64_t fault_credit; /* how much of the next gaps the sampled faults explain */
};

#define KERNEL_GAPS_NONE ((struct kernel_gaps){.last_seen = NONE, .last_slow_call = NONE})

/* What is seen of the thread. An entry is a call path that was in the kernel, or had just left it. */
void kernel_gaps_see_sample(struct kernel_gaps *gaps, uint32_t context);
void kernel_gaps_see_entry(struct kernel_gaps *gaps, uint32_t context, bool is_inside);
void kernel_gaps_see_wait(struct kernel_gaps *gaps, uint32_t context);
void kernel_gaps_forget_entries(struct kernel_gaps *gaps);
/* For an exec, after which the earlier paths say nothing. */
void kernel_gaps_forget_paths(struct kernel_gaps *gaps);

/* For a sample of page faults, which would cost about `cost`. */
void kernel_gaps_see_faults(struct kernel_gaps *gaps, uint32_t context, int64_t cpu_time, int64_t cost);

/* Whether the thread is taking page faults so fast that it can be in no long system call. */
bool kernel_gaps_are_faults(const struct kernel_gaps *gaps, int64_t cpu_time);

/* Adds a gap that ends at `time` with a sample on the path `next`, or with the thread if that is NONE. */
void kernel_gaps_add(struct kernel_gaps *gaps, const struct model *model, int64_t amount, uint32_t next,
                     int64_t time);

/* Takes out the oldest gap, or as much of it as `most`. There must be one. */
struct kernel_gap kernel_gaps_take(struct kernel_gaps *gaps, int64_t most);

/* Drops the newest gaps until they add up to `total` at most. */
void kernel_gaps_limit(struct kernel_gaps *gaps, int64_t total);

void kernel_gaps_free(struct kernel_gaps *gaps);
