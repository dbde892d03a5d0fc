/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The modelled caches, TLBs and branch predictor, of which each thread has its own.
 *
 * Translated code only appends its accesses and branches to a trace, which is then simulated in batches.
 * That is much quicker than a call for each, which would make the code save its registers. */
#pragma once

#include "core.h"

/* An entry is an address with a tag in its top byte: a kind, and above that an access's size less 1. */
enum trace_kind {
    TRACE_FETCH = 0,
    TRACE_READ = 1, /* a write has this bit too */
    TRACE_WRITE = 5,
    TRACE_BRANCH = 2,                 /* a bit that the rest have */
    TRACE_CONDITIONAL = TRACE_BRANCH, /* has twice the address, plus 1 if it was taken */
    TRACE_INDIRECT = 3,
    TRACE_TARGET = 6, /* of the indirect branch before it */
};

enum {
    TRACE_KIND_SHIFT = 56,
    TRACE_SIZE_SHIFT = 59,
    ACCESS_BYTES_MAX = 32, /* no line is shorter, so an entry touches two at most */
    TRACE_BATCH = 1024,
    TRACE_BLOCK_MAX = 16384, /* the most that one block may append */
};

#define TRACE_ADDRESS_BITS ((1ULL << TRACE_KIND_SHIFT) - 1)

static inline ULong trace_tag(enum trace_kind kind, Int size)
{
    return (ULong)kind << TRACE_KIND_SHIFT | (ULong)(size - 1) << TRACE_SIZE_SHIFT;
}

extern ULong trace[TRACE_BATCH + TRACE_BLOCK_MAX];

/* What the simulation has counted since someone last took it. Only the modelled counts move. */
extern ULong simulated[COUNTS];

/* The entries that these counts need. */
struct trace_needs {
    bool fetches, data, conditional, indirect;
};

struct trace_needs simulation_configure(const struct instrument_geometry *chosen, ULong wanted);

/* Simulates the running thread's entries, up to `end`. */
void simulation_run(const ULong *end);

void simulation_end_thread(ThreadId thread);
