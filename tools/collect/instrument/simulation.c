/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "simulation.h"

enum { DIRECTION_BITS = 14, TARGET_BITS = 12, RECENT_MAX = 64, USUAL_LINE_BITS = 6, USUAL_WAYS = 8 };

/* Each set lists its lines from the most to the least recently used. Line 0 stands for an empty way. */
struct lru_cache {
    ULong *lines;
    ULong sets, ways;
    ULong set_mask; /* 0 unless the sets are a power of two */
};

struct simulated_core {
    SizeT size;
    struct lru_cache caches[CACHES];
    ULong directions, targets;             /* the recent history of each */
    UChar confidence[1 << DIRECTION_BITS]; /* from 0 to 3; 2 and 3 predict a taken branch */
    Addr last_targets[1 << TARGET_BITS];
    ULong recent[RECENT_MAX][4]; /* the last line in each group of L1 sets, of code and of data */
    ULong lines[];
};

ULong trace[TRACE_BATCH + TRACE_BLOCK_MAX];
ULong simulated[COUNTS];

static struct instrument_geometry geometry;
static Int levels;
static bool has_tlbs, has_accesses;
static ULong recent_mask;
static struct simulated_core **cores; /* by thread */

struct trace_needs simulation_configure(const struct instrument_geometry *chosen, ULong wanted)
{
    const ULong first_level = COUNT_BIT(COUNT_ACCESSES) | COUNT_BIT(COUNT_L1_MISSES);
    geometry = *chosen;
    levels = wanted & COUNT_BITS(COUNT_L3_MISSES, ACCESS_KINDS)   ? 3
             : wanted & COUNT_BITS(COUNT_L2_MISSES, ACCESS_KINDS) ? 2
                                                                  : 1;
    has_tlbs = wanted & COUNT_BITS(COUNT_ITLB_MISSES, 2);
    has_accesses = wanted & COUNT_BITS(COUNT_ACCESSES, ACCESS_KINDS);
    /* All the lines of a set must fall in one group. */
    const ULong sets = geometry.caches[CACHE_L1I].sets | geometry.caches[CACHE_L1D].sets | RECENT_MAX;
    recent_mask = (sets & -sets) - 1;
    /* Code and data share the lower levels. */
    return (struct trace_needs){
        .fetches = levels > 1 || wanted & (first_level << ACCESS_FETCH | COUNT_BIT(COUNT_ITLB_MISSES)),
        .data = levels > 1 || wanted & (first_level << ACCESS_READ | first_level << ACCESS_WRITE |
                                        COUNT_BIT(COUNT_DTLB_MISSES)),
        .conditional = wanted & COUNT_BIT(COUNT_CONDITIONAL_MISSES),
        .indirect = wanted & COUNT_BIT(COUNT_INDIRECT_MISSES),
    };
}

static struct simulated_core *core_create(void)
{
    SizeT size = sizeof(struct simulated_core);
    for (Int i = 0; i < CACHES; i++)
        size += sizeof(ULong) * geometry.caches[i].sets * geometry.caches[i].ways;
    struct simulated_core *const core = pages_allocate(size);
    core->size = size;
    ULong *lines = core->lines;
    for (Int i = 0; i < CACHES; i++) {
        const ULong sets = geometry.caches[i].sets, ways = geometry.caches[i].ways;
        core->caches[i] = (struct lru_cache){lines, sets, ways, sets & (sets - 1) ? 0 : sets - 1};
        lines += sets * ways;
    }
    return core;
}

static struct simulated_core *core_of_running_thread(void)
{
    const ThreadId thread = VG_(get_running_tid)();
    if (!cores)
        cores = VG_(calloc)("tally.cores", VG_N_THREADS, sizeof(void *));
    if (!cores[thread])
        cores[thread] = core_create();
    return cores[thread];
}

void simulation_end_thread(ThreadId thread)
{
    if (!cores || !cores[thread])
        return;
    pages_free(cores[thread], cores[thread]->size);
    cores[thread] = NULL;
}

static inline ULong *set_of(const struct lru_cache *cache, ULong line)
{
    return cache->lines +
           (LIKELY(cache->set_mask) ? line & cache->set_mask : line % cache->sets) * cache->ways;
}

__attribute__((always_inline)) static inline bool set_misses(ULong *set, ULong ways, ULong line)
{
    ULong moved = line;
#pragma GCC unroll 8
    for (ULong way = 0; way < ways; way++) {
        const ULong found = set[way];
        set[way] = moved;
        if (found == line)
            return false;
        moved = found;
    }
    return true;
}

__attribute__((always_inline)) static inline bool line_misses(const struct lru_cache *cache, ULong line)
{
    ULong *const set = set_of(cache, line);
    if (cache->ways == USUAL_WAYS)
        return set_misses(set, USUAL_WAYS, line);
    return cache->ways == 2UL * USUAL_WAYS ? set_misses(set, 2UL * USUAL_WAYS, line)
                                           : set_misses(set, cache->ways, line);
}

__attribute__((noinline)) static bool lines_miss(const struct lru_cache *cache, ULong first, ULong last)
{
    const bool misses = line_misses(cache, first);
    return line_misses(cache, last) || misses;
}

/* An access that spans two lines misses once at most. */
__attribute__((always_inline)) static inline bool access_misses(const struct lru_cache *cache, ULong first,
                                                                ULong last)
{
    return LIKELY(first == last) ? line_misses(cache, first) : lines_miss(cache, first, last);
}

static inline void caches_access(const struct simulated_core *core, UInt kind, ULong first, ULong last)
{
    if (!access_misses(&core->caches[kind == ACCESS_FETCH ? CACHE_L1I : CACHE_L1D], first, last))
        return;
    simulated[COUNT_L1_MISSES + kind]++;
    if (levels < 2 || !access_misses(&core->caches[CACHE_L2], first, last))
        return;
    simulated[COUNT_L2_MISSES + kind]++;
    if (levels > 2)
        simulated[COUNT_L3_MISSES + kind] += access_misses(&core->caches[CACHE_L3], first, last);
}

/* Two-bit counters, chosen by the branch's address and the directions of the last branches. */
static inline void direction_predict(struct simulated_core *core, Addr address, bool taken)
{
    static const UChar next[2][4] = {{0, 0, 1, 2}, {1, 2, 3, 3}};
    UChar *const confidence = &core->confidence[(address ^ core->directions) % (1 << DIRECTION_BITS)];
    simulated[COUNT_CONDITIONAL_MISSES] += *confidence >> 1 != taken;
    *confidence = next[taken][*confidence];
    core->directions = core->directions << 1 | taken;
}

/* The target that the branch had when it last came after the same few targets. */
static inline void target_predict(struct simulated_core *core, Addr address, Addr target)
{
    Addr *const predicted = &core->last_targets[(address ^ core->targets) % (1 << TARGET_BITS)];
    simulated[COUNT_INDIRECT_MISSES] += *predicted != target;
    *predicted = target;
    core->targets = core->targets << 4 ^ target >> 2;
}

static inline UInt kind_of(ULong entry)
{
    return entry % (1 << TRACE_KIND_BITS);
}

static inline Addr last_byte_of(ULong entry)
{
    return (entry >> TRACE_TAG_BITS) + ((UChar)entry >> TRACE_KIND_BITS);
}

static void accesses_count(const ULong *end)
{
    enum { FIELD_BITS = 21 }; /* each kind is added up in its own part of one word */
    static const ULong one[1 << TRACE_KIND_BITS] = {1, 1ULL << FIELD_BITS, 1ULL << 2 * FIELD_BITS};
    ULong accesses = 0;
    for (const ULong *entry = trace; entry < end; entry++)
        accesses += one[kind_of(*entry)];
    for (Int kind = 0; kind < ACCESS_KINDS; kind++, accesses >>= FIELD_BITS)
        simulated[COUNT_ACCESSES + kind] += accesses % (1 << FIELD_BITS);
}

/* Most accesses are to the line that their L1 set saw last, and change nothing. This drops them, without a
 * branch that the real CPU could mispredict, and returns the trace's new end. */
__attribute__((always_inline)) static inline ULong *repeats_drop(struct simulated_core *core,
                                                                 const ULong *end, UInt line_bits)
{
    static const UChar bank_of[1 << TRACE_KIND_BITS] = {0, 1, 1, 2, 2, 2, 2, 2};
    const ULong mask = recent_mask;
    ULong *kept = trace;
    for (const ULong *next = trace; next < end; next++) {
        const ULong entry = *next, bank = bank_of[kind_of(entry)];
        const ULong first = entry >> (TRACE_TAG_BITS + line_bits), last = last_byte_of(entry) >> line_bits;
        ULong change = (core->recent[first & mask][bank] ^ first) | (entry & TRACE_BRANCH);
        core->recent[first & mask][bank] = first;
        if (UNLIKELY(last != first))
            change = core->recent[last & mask][bank] = last;
        *kept = entry;
        kept += change != 0;
    }
    return kept;
}

void simulation_run(const ULong *end)
{
    if (end == trace)
        return;
    struct simulated_core *const core = core_of_running_thread();
    const UInt line_bits = geometry.line_bits, page_bits = geometry.page_bits;
    if (has_accesses)
        accesses_count(end);
    end = line_bits == USUAL_LINE_BITS ? repeats_drop(core, end, USUAL_LINE_BITS)
                                       : repeats_drop(core, end, line_bits);
    for (const ULong *entry = trace; entry < end; entry++) {
        const UInt kind = kind_of(*entry), is_data = kind != ACCESS_FETCH;
        const Addr first = *entry >> TRACE_TAG_BITS, last = last_byte_of(*entry);
        if (kind == TRACE_INDIRECT) {
            target_predict(core, first, *++entry >> TRACE_TAG_BITS);
        } else if (kind & TRACE_BRANCH) {
            direction_predict(core, first, kind == TRACE_TAKEN);
        } else {
            caches_access(core, kind, first >> line_bits, last >> line_bits);
            if (has_tlbs &&
                access_misses(&core->caches[CACHE_ITLB + is_data], first >> page_bits, last >> page_bits))
                simulated[COUNT_ITLB_MISSES + is_data]++;
        }
    }
}
