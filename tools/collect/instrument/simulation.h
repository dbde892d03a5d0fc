/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The modelled caches, TLBs and branch predictor, of which each thread has its own.
 *
 * Translated code only appends its accesses and branches to a trace, which is then simulated in batches.
 * That is much quicker than a call for each, which would make the code save its registers. */
#pragma once

#include "core.h"

/* An entry has an address above its tag. The tag has a kind, and for an access the size less 1. */
enum trace_kind {
    TRACE_BRANCH = 4, /* a bit that the rest have */
    TRACE_NOT_TAKEN = TRACE_BRANCH,
    TRACE_TAKEN,
    TRACE_INDIRECT,
    TRACE_TARGET, /* of the indirect branch before it */
};

enum {
    TRACE_KIND_BITS = 3,
    TRACE_TAG_BITS = 8,
    ACCESS_BYTES_MAX = 32, /* no line is shorter, so an entry touches two at most */
    TRACE_BATCH = 1024,
    TRACE_BLOCK_MAX = 16384, /* the most that one block may append */
};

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
