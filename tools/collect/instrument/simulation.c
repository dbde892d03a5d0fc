/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "simulation.h"

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

enum { DIRECTION_BITS = 14, TARGET_BITS = 12, HINT_BITS = 11, HINTS = 1 << HINT_BITS };

/* The code is compiled a second time for caches of the default shape, whatever their sizes. */
enum { USUAL_LINE_BITS = 6, USUAL_L1_WAYS = 8, USUAL_LOWER_WAYS = 16 };

/* One step of a core's clock. It is longer than any set's array of times. */
enum { TICK = 1 << 16 };

/* A line, or for a TLB a page, is known by the low 32 bits of its number, and 0 stands for an empty way.
 *
 * L2 and L3 are large, and so are kept compact: each set lists its lines from the most to the least recently
 * used. L1 and the TLBs mostly hit, so their lines stay in place and a hit only notes the time. */
struct lru_cache {
    UInt *lines;
    ULong *times; /* each has its own address added, so that the least also says which way it is */
    ULong sets, ways;
};

/* Finds a line of an L1 or a TLB without a search, whose end the real CPU would mispredict. */
struct hit_hint {
    ULong key; /* line_key(), or 0 */
    ULong *time;
};

struct simulated_core {
    struct hit_hint lines[2][HINTS], pages[2][HINTS]; /* for code and for data, by their low bits */
    struct lru_cache caches[CACHES];
    SizeT size;
    ULong clock;
    ULong directions, targets;             /* the recent history of each */
    UChar confidence[1 << DIRECTION_BITS]; /* from 0 to 3; 2 and 3 predict a taken branch */
    Addr last_targets[1 << TARGET_BITS];
    _Alignas(64) UChar arrays[];
};

ULong trace[TRACE_BATCH + TRACE_BLOCK_MAX];
ULong simulated[COUNTS];

static struct instrument_geometry geometry;
static Int levels;
static bool has_tlbs, has_accesses, is_usual;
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
    is_usual = geometry.line_bits == USUAL_LINE_BITS;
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

static SizeT array_size(enum instrument_cache cache, SizeT item_size)
{
    return VG_ROUNDUP(item_size * geometry.caches[cache].sets * geometry.caches[cache].ways, 64);
}

static SizeT times_size(enum instrument_cache cache)
{
    return cache == CACHE_L2 || cache == CACHE_L3 ? 0 : array_size(cache, sizeof(ULong));
}

static struct simulated_core *core_create(void)
{
    SizeT size = sizeof(struct simulated_core);
    for (Int i = 0; i < CACHES; i++)
        size += times_size(i) + array_size(i, sizeof(UInt));
    struct simulated_core *const core = pages_allocate(size);
    core->size = size;
    UChar *next = core->arrays;
    for (Int i = 0; i < CACHES; i++) {
        struct lru_cache *const cache = &core->caches[i];
        *cache = (struct lru_cache){(UInt *)(next + times_size(i)), (ULong *)next, geometry.caches[i].sets,
                                    geometry.caches[i].ways};
        for (ULong *time = cache->times; time < (ULong *)cache->lines; time++)
            *time = (Addr)time;
        next += times_size(i) + array_size(i, sizeof(UInt));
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

/* ---- Sets. `usual_ways` is 0 unless the caches have the usual shape. ---- */

typedef UInt four_ways __attribute__((vector_size(16), aligned(4)));
typedef ULong two_words __attribute__((vector_size(16)));

ALWAYS_INLINE four_ways *four_at(UInt *way)
{
    return (four_ways *)way;
}

/* A quick test, for a usual set. */
ALWAYS_INLINE bool set_lacks(UInt *set, Int usual_ways, UInt line)
{
    two_words found = {0};
#pragma GCC unroll 4
    for (Int way = 0; way < usual_ways; way += 4)
        found |= (two_words)(*four_at(set + way) == line);
    return usual_ways && !(found[0] | found[1]);
}

ALWAYS_INLINE ULong set_start(const struct lru_cache *cache, Int usual_ways, ULong line)
{
    if (usual_ways)
        return (line & (cache->sets - 1)) * usual_ways;
    return (cache->sets & (cache->sets - 1) ? line % cache->sets : line & (cache->sets - 1)) * cache->ways;
}

/* For L2 and L3: moves the line to the front of its set. */
ALWAYS_INLINE bool lower_line_misses(const struct lru_cache *cache, Int usual_ways, ULong line)
{
    UInt *const set = cache->lines + set_start(cache, usual_ways, line), moved = (UInt)line;
    if (set[0] == moved)
        return false;
    if (set_lacks(set, usual_ways, moved)) {
        const four_ways first = *four_at(set);
#pragma GCC unroll 4
        for (Int way = usual_ways - 4; way > 0; way -= 4)
            *four_at(set + way) = *four_at(set + way - 1);
        *four_at(set + 1) = first;
        set[0] = moved;
        return true;
    }
    for (ULong way = 0; way < cache->ways; way++) {
        const UInt found = set[way];
        set[way] = moved;
        if (found == (UInt)line)
            return false;
        moved = found;
    }
    return true;
}

ALWAYS_INLINE ULong oldest_way(const ULong *times, ULong ways)
{
    ULong least = times[0];
#pragma GCC unroll 8
    for (ULong way = 1; way < ways; way++)
        least = VG_MIN(least, times[way]);
    return (least - (Addr)times) % TICK / sizeof *times;
}

/* For an L1 or a TLB. */
ALWAYS_INLINE bool upper_line_misses(const struct lru_cache *cache, Int usual_ways, struct hit_hint *hints,
                                     ULong line, ULong key, ULong now)
{
    const ULong start = set_start(cache, usual_ways, line),
                ways = usual_ways ? (ULong)usual_ways : cache->ways;
    UInt *const set = cache->lines + start;
    ULong *const times = cache->times + start;
    ULong way = set_lacks(set, usual_ways, (UInt)line) ? ways : 0;
    while (way < ways && set[way] != (UInt)line)
        way++;
    const bool misses = way == ways;
    if (misses) {
        way = oldest_way(times, ways);
        hints[set[way] % HINTS].key = 0;
        set[way] = (UInt)line;
    }
    times[way] = now + (Addr)&times[way];
    hints[line % HINTS] = (struct hit_hint){key, &times[way]};
    return misses;
}

/* ---- Branches ---- */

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

/* ---- The trace ---- */

static inline enum trace_kind kind_of(ULong entry)
{
    return entry >> TRACE_KIND_SHIFT & 7;
}

static inline bool is_data(ULong entry)
{
    return kind_of(entry) & TRACE_READ;
}

/* The same for all accesses that end in one line or page of code, or of data. No branch has it. */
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

ALWAYS_INLINE const struct hit_hint *hint_of(struct hit_hint hints[2][HINTS], ULong entry, UInt bits)
{
    if (bits != USUAL_LINE_BITS)
        return &hints[is_data(entry)][(entry >> bits) % HINTS];
    /* The same, in half the instructions: one product puts the line's low bits just under the bit for data.
     */
    enum { PLACE = TRACE_KIND_SHIFT - HINT_BITS, HINT_SIZE_BITS = 4 };
    _Static_assert(sizeof **hints == 1 << HINT_SIZE_BITS, "the index is scaled by a shift");
    const ULong chosen = entry & (trace_tag(TRACE_READ, 1) | (HINTS - 1) << USUAL_LINE_BITS);
    const ULong product = chosen * (1 + (1ULL << (PLACE - USUAL_LINE_BITS)));
    return (const struct hit_hint *)((const UChar *)hints + (product >> (PLACE - HINT_SIZE_BITS)));
}

/* An access that spans two lines has the key of the second and the hint of the first, so this fails it. */
ALWAYS_INLINE bool hint_hits(struct hit_hint hints[2][HINTS], ULong entry, UInt bits, ULong now)
{
    const struct hit_hint *const hint = hint_of(hints, entry, bits);
    if (UNLIKELY(hint->key != line_key(entry, bits)))
        return false;
    *hint->time = now + (Addr)hint->time;
    return true;
}

/* Here and below, an access that spans two lines misses once at most. */
ALWAYS_INLINE bool upper_misses(const struct lru_cache *cache, Int usual_ways,
                                struct hit_hint hints[2][HINTS], ULong entry, UInt bits, bool spans,
                                ULong now)
{
    const ULong line = (entry & TRACE_ADDRESS_BITS) >> bits, key = line_key(entry, bits);
    struct hit_hint *const own = hints[is_data(entry)];
    const bool misses =
        upper_line_misses(cache, usual_ways, own, line, key - ((ULong)spans << bits), now - TICK * spans);
    return (spans && upper_line_misses(cache, usual_ways, own, line + 1, key, now)) || misses;
}

ALWAYS_INLINE bool lower_misses(const struct lru_cache *cache, Int usual_ways, ULong line, bool spans)
{
    const bool misses = lower_line_misses(cache, usual_ways, line);
    return (spans && lower_line_misses(cache, usual_ways, line + 1)) || misses;
}

ALWAYS_INLINE void caches_access(struct simulated_core *core, bool usual, ULong entry, bool spans, ULong now)
{
    const UInt bits = usual ? USUAL_LINE_BITS : geometry.line_bits;
    const UInt kind = ACCESS_FETCH + is_data(entry) + (kind_of(entry) == TRACE_WRITE);
    const ULong line = (entry & TRACE_ADDRESS_BITS) >> bits;
    if (!upper_misses(&core->caches[CACHE_L1I + is_data(entry)], usual * USUAL_L1_WAYS, core->lines, entry,
                      bits, spans, now))
        return;
    simulated[COUNT_L1_MISSES + kind]++;
    if (levels < 2 || !lower_misses(&core->caches[CACHE_L2], usual * USUAL_LOWER_WAYS, line, spans))
        return;
    simulated[COUNT_L2_MISSES + kind]++;
    if (levels > 2)
        simulated[COUNT_L3_MISSES + kind] +=
            lower_misses(&core->caches[CACHE_L3], usual * USUAL_LOWER_WAYS, line, spans);
}

static inline bool entry_spans(ULong entry, UInt bits)
{
    return (entry ^ line_key(entry, bits)) >> bits & 1;
}

__attribute__((noinline)) static void caches_access_any(struct simulated_core *core, ULong entry, ULong now)
{
    caches_access(core, false, entry, entry_spans(entry, geometry.line_bits), now);
}

__attribute__((noinline)) static void tlb_access(struct simulated_core *core, ULong entry, ULong now)
{
    const UInt bits = geometry.page_bits, side = is_data(entry);
    simulated[COUNT_ITLB_MISSES + side] += upper_misses(&core->caches[CACHE_ITLB + side], 0, core->pages,
                                                        entry, bits, entry_spans(entry, bits), now);
}

ALWAYS_INLINE void entries_run(struct simulated_core *core, bool usual, bool with_tlbs, const ULong *end)
{
    const UInt line_bits = usual ? USUAL_LINE_BITS : geometry.line_bits, page_bits = geometry.page_bits;
    ULong now = core->clock;
    for (const ULong *next = trace; next < end; next++) {
        const ULong entry = *next;
        now += 2UL * TICK;
        if (LIKELY(hint_hits(core->lines, entry, line_bits, now))) {
            /* Nearly all accesses end here. */
        } else if (kind_of(entry) == TRACE_CONDITIONAL) {
            direction_predict(core, (entry & TRACE_ADDRESS_BITS) >> 1, entry & 1);
            continue;
        } else if (kind_of(entry) == TRACE_INDIRECT) {
            target_predict(core, entry & TRACE_ADDRESS_BITS, *++next & TRACE_ADDRESS_BITS);
            continue;
        } else if (usual && !entry_spans(entry, line_bits)) {
            caches_access(core, true, entry, false, now);
        } else {
            caches_access_any(core, entry, now);
        }
        if (with_tlbs && !hint_hits(core->pages, entry, page_bits, now))
            tlb_access(core, entry, now);
    }
    core->clock = now;
}

void simulation_run(const ULong *end)
{
    if (end == trace)
        return;
    struct simulated_core *const core = core_of_running_thread();
    if (has_accesses)
        accesses_count(end);
    if (!is_usual)
        entries_run(core, false, has_tlbs, end);
    else if (has_tlbs)
        entries_run(core, true, true, end);
    else
        entries_run(core, true, false, end);
}
