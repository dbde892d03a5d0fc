/* Notices when overflows keep the program from running. That happens when a threshold is so small
 * that the return from one signal reaches it again. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

struct governor {
    int64_t last_end;
    uint64_t last_registers;
    int stalls;             /* signals in a row between which the program did not run */
    atomic_llong throttles; /* how often sampling has been slowed, by us or by the kernel */
};

void governor_reset(struct governor *governor, int64_t now);

/* Judges a signal that was handled from `begin` to `end`. True if the periods must grow. */
bool governor_judge(struct governor *governor, const ucontext_t *context, int64_t begin, int64_t end);

/* For a round that is not to be judged. */
void governor_note(struct governor *governor, const ucontext_t *context, int64_t end);
/* Whether the program has visibly run since the last round. */
bool governor_sees_progress(const struct governor *governor, const ucontext_t *context);
