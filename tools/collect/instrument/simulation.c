/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "simulation.h"

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

enum { DIRECTION_BITS = 14, TARGET_BITS = 12, RECENT_MAX = 64 };

/* The code is compiled a second time for caches of the default shape, whatever their sizes. */
enum { USUAL_LINE_BITS = 6, USUAL_L1_WAYS = 8, USUAL_LOWER_WAYS = 16 };

/* Each set lists its lines from the most to the least recently used, by the low 32 bits of their numbers.
 * Line 0 stands for an empty way. */
struct lru_cache {
    UInt *lines;
    ULong sets, ways;
    ULong set_mask; /* 0 unless the sets are a power of two */
};

struct simulated_core {
    SizeT size;
    struct lru_cache caches[CACHES];
    ULong directions, targets;             /* the recent history of each */
    UChar confidence[1 << DIRECTION_BITS]; /* from 0 to 3; 2 and 3 predict a taken branch */
    Addr last_targets[1 << TARGET_BITS];
    ULong recent[RECENT_MAX]
                [2]; /* line_key() of the last access to each group of L1 sets, for code and data */
    _Alignas(64) UInt lines[];
};

ULong trace[TRACE_BATCH + TRACE_BLOCK_MAX];
ULong simulated[COUNTS];

static struct instrument_geometry geometry;
static Int levels;
static bool has_tlbs, has_accesses, is_usual;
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
    is_usual = geometry.line_bits == USUAL_LINE_BITS && recent_mask == RECENT_MAX - 1;
    for (Int i = CACHE_L1I; i <= CACHE_L3; i++)
        is_usual &= geometry.caches[i].ways == (i < CACHE_L2 ? USUAL_L1_WAYS : USUAL_LOWER_WAYS) &&
                    !(geometry.caches[i].sets & (geometry.caches[i].sets - 1));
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
        size += sizeof(UInt) * geometry.caches[i].sets * geometry.caches[i].ways;
    struct simulated_core *const core = pages_allocate(size);
    core->size = size;
    UInt *lines = core->lines;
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

/* Moves the line to the front of its set, and returns whether it was missing. */
ALWAYS_INLINE bool set_misses(UInt *set, ULong ways, UInt line)
{
    UInt moved = line;
#pragma GCC unroll 16
    for (ULong way = 0; way < ways; way++) {
        const UInt found = set[way];
        set[way] = moved;
        if (found == line)
            return false;
        moved = found;
    }
    return true;
}

typedef Int four_ways __attribute__((vector_size(16), aligned(4)));
typedef ULong two_words __attribute__((vector_size(16)));

ALWAYS_INLINE four_ways *four_at(UInt *way)
{
    return (four_ways *)way;
}

/* Puts a missing line in front, and moves the others four at a time. */
ALWAYS_INLINE bool set_fill(UInt *set, Int ways, UInt line)
{
    const four_ways first = *four_at(set);
#pragma GCC unroll 4
    for (Int way = ways - 4; way > 0; way -= 4)
        *four_at(set + way) = *four_at(set + way - 1);
    *four_at(set + 1) = first;
    set[0] = line;
    return true;
}

/* set_misses() for a usual L1. The real CPU could not predict which way hits, so no branch depends on it. */
ALWAYS_INLINE bool eight_ways_miss(UInt *set, UInt line)
{
    const four_ways low = *four_at(set), high = *four_at(set + 4);
    const four_ways low_ranks = {8, 7, 6, 5}, high_ranks = {4, 3, 2, 1};
    const two_words found =
        (two_words)(((low == (Int)line) & low_ranks) | ((high == (Int)line) & high_ranks));
    const ULong halves = found[0] | found[1];
    if (!halves)
        return set_fill(set, USUAL_L1_WAYS, line);
    /* The ways behind the one that hit stay as they are. */
    const Int rank = (Int)(halves | halves >> 32);
    four_ways low_moved = *four_at(set - 1); /* the word before any set is still in the core */
    const four_ways high_moved = *four_at(set + 3);
    low_moved[0] = (Int)line;
    *four_at(set) = low_moved ^ ((low_moved ^ low) & (low_ranks < rank));
    *four_at(set + 4) = high_moved ^ ((high_moved ^ high) & (high_ranks < rank));
    return false;
}

/* set_misses() for a usual L2 or L3. */
ALWAYS_INLINE bool sixteen_ways_miss(UInt *set, UInt line)
{
    if (set[0] == line)
        return false;
    two_words found = {0};
#pragma GCC unroll 4
    for (Int way = 0; way < USUAL_LOWER_WAYS; way += 4)
        found |= (two_words)(*four_at(set + way) == (Int)line);
    return found[0] | found[1] ? set_misses(set, USUAL_LOWER_WAYS, line)
                               : set_fill(set, USUAL_LOWER_WAYS, line);
}

static inline bool line_misses(const struct lru_cache *cache, ULong line)
{
    const ULong set = LIKELY(cache->set_mask) ? line & cache->set_mask : line % cache->sets;
    return set_misses(cache->lines + set * cache->ways, cache->ways, (UInt)line);
}

/* An access that spans two lines misses once at most. */
static bool lines_miss(const struct lru_cache *cache, ULong first, ULong last)
{
    const bool misses = line_misses(cache, first);
    return (last != first && line_misses(cache, last)) || misses;
}

/* `usual_ways` is 0 unless the cache has the usual shape and the access one line. */
ALWAYS_INLINE bool access_misses(const struct lru_cache *cache, Int usual_ways, ULong first, ULong last)
{
    if (!usual_ways)
        return lines_miss(cache, first, last);
    UInt *const set = cache->lines + (first & cache->set_mask) * usual_ways;
    return usual_ways == USUAL_L1_WAYS ? eight_ways_miss(set, (UInt)first)
                                       : sixteen_ways_miss(set, (UInt)first);
}

ALWAYS_INLINE void caches_access(const struct simulated_core *core, bool usual, UInt kind, ULong first,
                                 ULong last)
{
    const Int lower_ways = usual ? USUAL_LOWER_WAYS : 0;
    if (!access_misses(&core->caches[kind == ACCESS_FETCH ? CACHE_L1I : CACHE_L1D], usual ? USUAL_L1_WAYS : 0,
                       first, last))
        return;
    simulated[COUNT_L1_MISSES + kind]++;
    if (levels < 2 || !access_misses(&core->caches[CACHE_L2], lower_ways, first, last))
        return;
    simulated[COUNT_L2_MISSES + kind]++;
    if (levels > 2)
        simulated[COUNT_L3_MISSES + kind] += access_misses(&core->caches[CACHE_L3], lower_ways, first, last);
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

static inline enum trace_kind kind_of(ULong entry)
{
    return entry >> TRACE_KIND_SHIFT & 7;
}

static inline bool is_data(ULong entry)
{
    return kind_of(entry) & TRACE_READ;
}

/* The same for all accesses that end in one line of one L1 cache, and for no branch. */
static inline ULong line_key(ULong entry, UInt line_bits)
{
    const ULong kept = trace_tag(TRACE_READ | TRACE_BRANCH, 1) | TRACE_ADDRESS_BITS >> line_bits << line_bits;
    return (entry + (entry >> TRACE_SIZE_SHIFT)) & kept;
}

static void accesses_count(const ULong *end)
{
    enum { FIELD_BITS = 21 }; /* each kind is added up in its own part of one word */
    static const ULong one[8] = {
        [TRACE_FETCH] = 1, [TRACE_READ] = 1ULL << FIELD_BITS, [TRACE_WRITE] = 1ULL << 2 * FIELD_BITS};
    ULong accesses = 0;
    for (const ULong *entry = trace; entry < end; entry++)
        accesses += one[kind_of(*entry)];
    for (Int kind = 0; kind < ACCESS_KINDS; kind++, accesses >>= FIELD_BITS)
        simulated[COUNT_ACCESSES + kind] += accesses % (1 << FIELD_BITS);
}

ALWAYS_INLINE void access_run(struct simulated_core *core, bool usual, ULong entry)
{
    const UInt line_bits = usual ? USUAL_LINE_BITS : geometry.line_bits, side = is_data(entry);
    const UInt kind = ACCESS_FETCH + side + (kind_of(entry) == TRACE_WRITE);
    const Addr start = entry & TRACE_ADDRESS_BITS, last_byte = start + (entry >> TRACE_SIZE_SHIFT);
    const ULong first = start >> line_bits, last = last_byte >> line_bits, key = line_key(entry, line_bits);
    if (usual && LIKELY(first == last)) {
        core->recent[first % RECENT_MAX][side] = key;
        caches_access(core, true, kind, first, first);
    } else {
        core->recent[first & recent_mask][side] = key - ((last - first) << line_bits);
        core->recent[last & recent_mask][side] = key;
        caches_access(core, false, kind, first, last);
    }
    if (has_tlbs)
        simulated[COUNT_ITLB_MISSES + side] += lines_miss(
            &core->caches[CACHE_ITLB + side], start >> geometry.page_bits, last_byte >> geometry.page_bits);
}

ALWAYS_INLINE void entries_run(struct simulated_core *core, bool usual, const ULong *end)
{
    const UInt line_bits = usual ? USUAL_LINE_BITS : geometry.line_bits;
    const ULong mask = usual ? RECENT_MAX - 1 : recent_mask;
    for (const ULong *next = trace; next < end; next++) {
        const ULong entry = *next, address = entry & TRACE_ADDRESS_BITS;
        /* Most accesses are to the line that their L1 set saw last, and change nothing. One that spans two
         * lines looks in the wrong group for its key, if there are several. */
        if (LIKELY(core->recent[entry >> line_bits & mask][is_data(entry)] == line_key(entry, line_bits) &&
                   mask))
            continue;
        if (!(kind_of(entry) & TRACE_BRANCH))
            access_run(core, usual, entry);
        else if (kind_of(entry) == TRACE_CONDITIONAL)
            direction_predict(core, address >> 1, address & 1);
        else
            target_predict(core, address, *++next & TRACE_ADDRESS_BITS);
    }
}

void simulation_run(const ULong *end)
{
    if (end == trace)
        return;
    if (has_accesses)
        accesses_count(end);
    if (is_usual)
        entries_run(core_of_running_thread(), true, end);
    else
        entries_run(core_of_running_thread(), false, end);
}
