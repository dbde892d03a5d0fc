/* What the sampler's sched_yield keeps on the stack while it is in the kernel.
 *
 * The kernel shows no registers of a thread that is ready to run, so the recorder looks for this instead. */
#pragma once

#include <stdint.h>

struct yield_mark {
    uint64_t seal;
    uint64_t pc, sp, fp, extra; /* as in symbols/registers.h */
};

/* It depends on the mark's address, so that no copy is taken for one. */
static inline uint64_t yield_seal(uint64_t address)
{
    return address ^ 0x7969656c64696e67u;
}
