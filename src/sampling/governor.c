#include "sampling/governor.h"

#include "os/arch/arch.h"

#include <string.h>

enum {
    STALLS_MAX = 8,
    /* Longer than a return from one signal into the next. */
    SIGNAL_GAP_NS = 200000,
};

void governor_reset(struct governor *governor, int64_t now)
{
    governor->last_end = now;
    governor->stalls = 0;
    governor->throttles = 0;
}

static uint64_t registers_hash(const ucontext_t *context)
{
    size_t size;
    const char *const registers = arch_registers(context, &size);
    uint64_t hash = (uintptr_t)arch_pc(context);
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, registers + at, sizeof word);
        hash = hash * 33 + word;
    }
    return hash;
}

bool governor_sees_progress(const struct governor *governor, const ucontext_t *context)
{
    return registers_hash(context) != governor->last_registers;
}

void governor_note(struct governor *governor, const ucontext_t *context, int64_t end)
{
    governor->last_registers = registers_hash(context);
    governor->last_end = end;
}

bool governor_judge(struct governor *governor, const ucontext_t *context, int64_t begin, int64_t end)
{
    /* The gap includes the kernel's own work, so only the registers show whether the program ran. */
    const uint64_t last_registers = governor->last_registers;
    const int64_t gap = begin - governor->last_end;
    governor_note(governor, context, end);
    const bool stalled = governor->last_registers == last_registers && gap < SIGNAL_GAP_NS;
    governor->stalls = stalled ? governor->stalls + 1 : 0;
    if (governor->stalls < STALLS_MAX)
        return false;
    governor->stalls = 0;
    governor->throttles++;
    return true;
}
