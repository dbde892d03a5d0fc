/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "simulation.h"

enum { DIRECTION_BITS = 14, TARGET_BITS = 12 };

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
    ULong lines[];
};

ULong trace[TRACE_BATCH + TRACE_BLOCK_MAX];
ULong simulated[COUNTS];

static struct instrument_geometry geometry;
static Int levels;
static bool has_tlbs;
static struct simulated_core **cores; /* by thread */

struct trace_needs simulation_configure(const struct instrument_geometry *chosen, ULong wanted)
{
    const ULong first_level = COUNT_BIT(COUNT_ACCESSES) | COUNT_BIT(COUNT_L1_MISSES);
    geometry = *chosen;
    levels = wanted & COUNT_BITS(COUNT_L3_MISSES, ACCESS_KINDS)   ? 3
             : wanted & COUNT_BITS(COUNT_L2_MISSES, ACCESS_KINDS) ? 2
                                                                  : 1;
    has_tlbs = wanted & COUNT_BITS(COUNT_ITLB_MISSES, 2);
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

static inline bool line_misses(const struct lru_cache *cache, ULong line)
{
    ULong *way = set_of(cache, line), moved = line;
    for (const ULong *const end = way + cache->ways; way < end; way++) {
        const ULong found = *way;
        *way = moved;
        if (found == line)
            return false;
        moved = found;
    }
    return true;
}

/* An access that spans two lines misses once at most. */
static inline bool access_misses(const struct lru_cache *cache, ULong first, ULong last)
{
    bool misses = line_misses(cache, first);
    if (UNLIKELY(last != first))
        misses |= line_misses(cache, last);
    return misses;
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

/* Inlined, so that there is a loop with TLBs and one without. */
__attribute__((always_inline)) static inline void entries_run(struct simulated_core *core, const ULong *end,
                                                              bool with_tlbs)
{
    enum { FIELD_BITS = 21 }; /* the accesses of each kind are added up in one word */
    static const ULong one_access[ACCESS_KINDS] = {1, 1ULL << FIELD_BITS, 1ULL << 2 * FIELD_BITS};
    const UInt line_bits = geometry.line_bits, page_bits = geometry.page_bits;
    ULong accesses = 0;
    for (const ULong *entry = trace; entry < end; entry++) {
        const UInt kind = *entry % (1 << TRACE_KIND_BITS);
        const Addr first = *entry >> TRACE_TAG_BITS;
        if (kind >= ACCESS_KINDS) {
            if (kind == TRACE_INDIRECT)
                target_predict(core, first, *++entry);
            else
                direction_predict(core, first, kind == TRACE_TAKEN);
            continue;
        }
        const Addr last = first + (*entry % (1 << TRACE_TAG_BITS) >> TRACE_KIND_BITS);
        const bool is_data = kind != ACCESS_FETCH;
        accesses += one_access[kind];
        /* Most accesses are to the line that its set saw last, and change nothing. */
        if (*set_of(&core->caches[CACHE_L1I + is_data], first >> line_bits) != last >> line_bits ||
            UNLIKELY((first ^ last) >> line_bits))
            caches_access(core, kind, first >> line_bits, last >> line_bits);
        if (with_tlbs &&
            access_misses(&core->caches[CACHE_ITLB + is_data], first >> page_bits, last >> page_bits))
            simulated[COUNT_ITLB_MISSES + is_data]++;
    }
    for (Int kind = 0; kind < ACCESS_KINDS; kind++, accesses >>= FIELD_BITS)
        simulated[COUNT_ACCESSES + kind] += accesses % (1 << FIELD_BITS);
}

void simulation_run(const ULong *end)
{
    if (end == trace)
        return;
    if (has_tlbs)
        entries_run(core_of_running_thread(), end, true);
    else
        entries_run(core_of_running_thread(), end, false);
}
