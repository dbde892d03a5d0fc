/* What the Valgrind tool, the instrument component and `tally` agree on.
 *
 * `tally` makes one file for each run, the session, which every process of the run maps. The tool keeps
 * each thread's counts there, and the component reads them. The tool has no libc, so this header uses none.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Names the session's file. */
#define INSTRUMENT_SESSION_VARIABLE "TALLY_INSTRUMENT_SESSION"

#define NOTE_INSTRUMENTED_TIMES "Times were taken under instrumentation, so they are not the program's own."

enum { INSTRUMENT_VERSION = 1, INSTRUMENT_THREADS_MAX = 1 << 18 };

/* How a program touches memory. */
enum instrument_access { ACCESS_FETCH, ACCESS_READ, ACCESS_WRITE, ACCESS_KINDS };

/* The precisions and vector widths of floating-point arithmetic. */
enum instrument_shape {
    SHAPE_HALF,
    SHAPE_HALF_VECTOR,
    SHAPE_SINGLE,
    SHAPE_SINGLE_64,
    SHAPE_SINGLE_128,
    SHAPE_SINGLE_256,
    SHAPE_DOUBLE,
    SHAPE_DOUBLE_128,
    SHAPE_DOUBLE_256,
    SHAPE_X87,
    SHAPES
};

/* What the tool counts. Every event is a sum of these. */
enum instrument_count {
    COUNT_INSTRUCTIONS,
    COUNT_LOADS,
    COUNT_STORES,
    COUNT_CONDITIONAL,
    COUNT_TAKEN,
    COUNT_JUMPS,
    COUNT_INDIRECT_JUMPS,
    COUNT_CALLS,
    COUNT_INDIRECT_CALLS,
    COUNT_RETURNS,
    COUNT_FP_ADD,
    COUNT_FP_MULTIPLY,
    COUNT_FP_DIVIDE,
    COUNT_FP_ROOT,
    COUNT_FP_RECIPROCAL,
    COUNT_FP_FUSED,
    COUNT_FP_INSTRUCTIONS, /* plus a shape, as is the next */
    COUNT_FP_OPERATIONS = COUNT_FP_INSTRUCTIONS + SHAPES,
    COUNTS_EXACT = COUNT_FP_OPERATIONS + SHAPES,

    COUNT_ACCESSES = COUNTS_EXACT, /* plus a kind of access, as are the next three */
    COUNT_L1_MISSES = COUNT_ACCESSES + ACCESS_KINDS,
    COUNT_L2_MISSES = COUNT_L1_MISSES + ACCESS_KINDS,
    COUNT_L3_MISSES = COUNT_L2_MISSES + ACCESS_KINDS,
    COUNT_ITLB_MISSES = COUNT_L3_MISSES + ACCESS_KINDS,
    COUNT_DTLB_MISSES,
    COUNT_CONDITIONAL_MISSES,
    COUNT_INDIRECT_MISSES,
    COUNTS,
    COUNTS_MODELLED = COUNTS - COUNTS_EXACT
};

/* A set of counts is a word with a bit for each. */
#define COUNT_BIT(count)          (UINT64_C(1) << (count))
#define COUNT_BITS(first, number) ((COUNT_BIT(number) - 1) << (first))
#define MODELLED_BITS             COUNT_BITS(COUNTS_EXACT, COUNTS_MODELLED)

/* An event: the counts to add, and those to take off. */
struct instrument_sum {
    uint64_t plus, minus;
    bool in_cycles; /* each count is weighted by the cycles that it costs */
};

static inline uint64_t instrument_cost(int count)
{
    if (count == COUNT_INSTRUCTIONS)
        return 1;
    if (count >= COUNT_CONDITIONAL_MISSES)
        return 15;
    if (count >= COUNT_ITLB_MISSES)
        return 30;
    return count >= COUNT_L3_MISSES ? 150 : count >= COUNT_L2_MISSES ? 30 : 10;
}

static inline uint64_t instrument_value(const struct instrument_sum *sum, const uint64_t *counts)
{
    uint64_t value = 0;
    for (uint64_t bits = sum->plus; bits; bits &= bits - 1) {
        const int count = __builtin_ctzll(bits);
        value += sum->in_cycles ? counts[count] * instrument_cost(count) : counts[count];
    }
    for (uint64_t bits = sum->minus; bits; bits &= bits - 1)
        value -= counts[__builtin_ctzll(bits)];
    return value;
}

/* ---- The session ---- */

enum instrument_cache { CACHE_L1I, CACHE_L1D, CACHE_L2, CACHE_L3, CACHE_ITLB, CACHE_DTLB, CACHES };

struct instrument_geometry {
    uint32_t line_bits, page_bits;
    struct {
        uint32_t sets, ways;
    } caches[CACHES];
};

enum instrument_stage {
    STAGE_RUNNING,
    STAGE_IN_EXEC, /* the tool in the new program takes the record over */
    STAGE_ENDED
};

/* A record is never used again, and comes after that of the thread that created it. */
struct instrument_thread {
    int32_t tid, pid;
    int32_t creator; /* a record's number, or -1 */
    uint32_t stage;
    uint64_t counts[COUNTS];
};

/* An instruction that Valgrind does not know: the first that ended a process, or else the last that was met.
 */
struct instrument_unknown {
    uint32_t is_set, was_fatal;
    uint32_t is_wide_vector; /* AVX-512 or SVE */
    uint8_t bytes[4];
    char file[256];
};

struct instrument_session {
    uint32_t version;
    uint32_t by_path;      /* each process also writes its counts by call path */
    uint32_t thread_count; /* past INSTRUMENT_THREADS_MAX, counts have been lost */
    uint64_t wanted;       /* the counts that anyone has asked for; no others are taken */
    struct instrument_geometry geometry;
    struct instrument_unknown unknown;
    struct instrument_thread threads[INSTRUMENT_THREADS_MAX];
};

/* ---- Valgrind's client requests. Each first brings the caller's record up to date. ---- */

enum instrument_request {
    REQUEST_SESSION = 'T' << 24 | 'Y' << 16, /* returns the session's address */
    REQUEST_READ,        /* copies the caller's counts to the argument; returns its record */
    REQUEST_OVERFLOW,    /* takes an instrument_overflow; returns 0 if there is no room */
    REQUEST_NO_OVERFLOWS /* takes an owner */
};

/* Sends `signal` to the caller each time that `sum` is a multiple of `period` past `origin`. The thread
 * counts nothing while it handles that signal. */
struct instrument_overflow {
    const void *owner;
    struct instrument_sum sum;
    uint64_t origin, period;
    int signal;
};
