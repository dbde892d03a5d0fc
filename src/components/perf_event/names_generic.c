/* The kernel's generic events, in PAPI's spellings and perf's, and raw codes. */
#include "components/perf_event/names_parts.h"
#include "os/failure.h"
#include "os/text.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define CLOCK_CAVEAT    " It includes time in the kernel, whatever the domain."

static const struct generic {
    unsigned char type, config;
    char constant[24]; /* after PERF_COUNT_SW_ or PERF_COUNT_HW_ */
    char names[2][24];
    char description[128];
} generics[] = {
#define SOFTWARE(constant) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##constant, #constant
#define HARDWARE(constant) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##constant, #constant
    {SOFTWARE(CPU_CLOCK), {"CPU-CLOCK"}, "Time on a CPU, by that CPU's timer." CLOCK_CAVEAT},
    {SOFTWARE(TASK_CLOCK), {"TASK-CLOCK"}, "Time that the thread spent running." CLOCK_CAVEAT},
    {SOFTWARE(PAGE_FAULTS), {"PAGE-FAULTS", "FAULTS"}, "Page faults of every kind."},
    {SOFTWARE(CONTEXT_SWITCHES),
     {"CONTEXT-SWITCHES", "CS"},
     "Times that the thread left its CPU, by choice or not."},
    {SOFTWARE(CPU_MIGRATIONS),
     {"CPU-MIGRATIONS", "MIGRATIONS"},
     "Times that the thread moved to another CPU."},
    {SOFTWARE(PAGE_FAULTS_MIN), {"MINOR-FAULTS"}, "Page faults that needed no disk."},
    {SOFTWARE(PAGE_FAULTS_MAJ), {"MAJOR-FAULTS"}, "Page faults that waited for a disk."},
    {SOFTWARE(ALIGNMENT_FAULTS), {"ALIGNMENT-FAULTS"}, "Unaligned accesses that the kernel had to complete."},
    {SOFTWARE(EMULATION_FAULTS), {"EMULATION-FAULTS"}, "Instructions that the kernel had to emulate."},
    {PERF_TYPE_SOFTWARE,
     SW_CGROUP_SWITCHES,
     "CGROUP_SWITCHES",
     {"CGROUP-SWITCHES"},
     "Context switches to a task in another control group."},
    {HARDWARE(CPU_CYCLES), {"CYCLES", "CPU-CYCLES"}, "Core cycles, at the core's changing clock rate."},
    {HARDWARE(INSTRUCTIONS), {"INSTRUCTIONS"}, "Instructions retired."},
    {HARDWARE(CACHE_REFERENCES),
     {"CACHE-REFERENCES"},
     "Cache accesses. The level is the last on Intel, the second on AMD Zen and the first on Arm."},
    {HARDWARE(CACHE_MISSES),
     {"CACHE-MISSES"},
     "Cache misses. The level is the last on Intel, the second on AMD Zen and the first on Arm."},
    {HARDWARE(BRANCH_INSTRUCTIONS), {"BRANCH-INSTRUCTIONS", "BRANCHES"}, "Branch instructions retired."},
    {HARDWARE(BRANCH_MISSES), {"BRANCH-MISSES"}, "Branches that were mispredicted."},
    {HARDWARE(BUS_CYCLES), {"BUS-CYCLES"}, "Cycles of the bus clock."},
    {HARDWARE(STALLED_CYCLES_FRONTEND),
     {"STALLED-CYCLES-FRONTEND", "IDLE-CYCLES-FRONTEND"},
     "Cycles in which the front end delivered nothing."},
    {HARDWARE(STALLED_CYCLES_BACKEND),
     {"STALLED-CYCLES-BACKEND", "IDLE-CYCLES-BACKEND"},
     "Cycles in which the back end accepted nothing."},
    {HARDWARE(REF_CPU_CYCLES), {"REF-CYCLES"}, "Cycles at a fixed rate, while the core is not halted."},
};

/* These three are in the order of the kernel's numbers. */
enum { READ = 1, WRITE = 2, PREFETCH = 4, ANY = READ | WRITE | PREFETCH };

static const struct cache {
    char constant[5]; /* after PERF_COUNT_HW_CACHE_ */
    char name[10];
    unsigned char operations;
    char description[32];
    char spellings[40]; /* all that perf takes, with spaces between */
} caches[] = {
    {"L1D", "L1-DCACHE", ANY, "the level 1 data cache", "L1-dcache L1-data L1-d L1d"},
    {"L1I", "L1-ICACHE", READ | PREFETCH, "the level 1 instruction cache",
     "L1-icache L1-instruction L1-i L1i"},
    {"LL", "LLC", ANY, "the last-level cache", "LLC L2"},
    {"DTLB", "DTLB", ANY, "the data TLB", "dTLB d-TLB data-TLB"},
    {"ITLB", "ITLB", READ, "the instruction TLB", "iTLB i-TLB instruction-TLB"},
    {"BPU", "BRANCH", READ, "the branch predictor", "branches branch bpu btb bpc"},
    {"NODE", "NODE", ANY, "the local NUMA node's memory", "node"},
};

static const struct operation {
    char mask[9];
    char names[2][16]; /* for accesses, and for misses */
    char description[11];
    char spellings[56];
} operations[] = {
    {"READ", {"LOADS", "LOAD-MISSES"}, "Reads", "loads load read"},
    {"WRITE", {"STORES", "STORE-MISSES"}, "Writes", "stores store write"},
    {"PREFETCH",
     {"PREFETCHES", "PREFETCH-MISSES"},
     "Prefetches",
     "prefetches prefetch speculative-read speculative-load"},
};

static const char outcomes[2][7] = {"ACCESS", "MISS"};
static const char outcome_spellings[2][28] = {"refs reference ops access", "misses miss"};

struct match {
    const struct generic *generic; /* NULL for a cache event */
    int cache, operation, outcome; /* the last two are -1 while they await a mask */
};

static const char *constant_prefix(const struct generic *generic)
{
    return generic->type == PERF_TYPE_SOFTWARE ? "PERF_COUNT_SW_" : "PERF_COUNT_HW_";
}

static bool joined_spells(const char *name, size_t length, const char *first, const char *second)
{
    const char *const rest = text_after(name, first);
    return rest && text_after(rest, second) == name + length;
}

/* If one of `spellings` stands whole at `*text`, moves past it and the hyphen after it. */
static bool word_take(const char **text, const char *end, const char *spellings)
{
    for (size_t length; *spellings; spellings += length + (spellings[length] == ' ')) {
        length = strcspn(spellings, " ");
        size_t same = 0;
        while (same < length && *text + same < end &&
               text_lower((*text)[same]) == text_lower(spellings[same]))
            same++;
        const char *const after = *text + same;
        if (same == length && (after == end || (*after == '-' && after + 1 < end))) {
            *text = after + (after < end);
            return true;
        }
    }
    return false;
}

/* In perf's names an operation and an outcome follow the cache in either order, and default to read accesses.
 * A single word, such as L1D, is left to the vendors, who have events of that name. */
static bool cache_match(const char *name, size_t length, int cache, struct match *match)
{
    *match = (struct match){NULL, cache, -1, -1};
    if (joined_spells(name, length, "PERF_COUNT_HW_CACHE_", caches[cache].constant))
        return true;
    const char *const end = name + length;
    if (!memchr(name, '-', length) || !word_take(&name, end, caches[cache].spellings))
        return false;
    for (int word = 0; word < 2; word++)
        for (int i = 0; i < COUNT_OF(operations); i++) {
            if (match->operation < 0 && word_take(&name, end, operations[i].spellings))
                match->operation = i;
            if (i < 2 && match->outcome < 0 && word_take(&name, end, outcome_spellings[i]))
                match->outcome = i;
        }
    match->operation = match->operation < 0 ? PERF_COUNT_HW_CACHE_OP_READ : match->operation;
    match->outcome = match->outcome < 0 ? PERF_COUNT_HW_CACHE_RESULT_ACCESS : match->outcome;
    return name == end && caches[cache].operations >> match->operation & 1;
}

static bool name_match(const char *name, size_t length, struct match *match)
{
    for (const struct generic *generic = generics; length && generic < generics + COUNT_OF(generics);
         generic++) {
        *match = (struct match){.generic = generic};
        if (text_spells(name, length, generic->names[0]) || text_spells(name, length, generic->names[1]) ||
            joined_spells(name, length, constant_prefix(generic), generic->constant))
            return true;
    }
    for (int cache = 0; cache < COUNT_OF(caches); cache++)
        if (cache_match(name, length, cache, match))
            return true;
    return false;
}

static int mask_set(const struct naming *naming, int *field, int value)
{
    if (*field >= 0 && *field != value)
        return fail(PAPI_EATTR,
                    "'%.80s' has masks that exclude each other" REMEDY
                    "give one of READ, WRITE and PREFETCH, and one of ACCESS and MISS",
                    naming->native->name);
    *field = value;
    return PAPI_OK;
}

static int mask_apply(const struct naming *naming, struct match *match, const char *mask, size_t length)
{
    for (int i = 0; !match->generic && i < COUNT_OF(operations); i++) {
        if (i < 2 && text_spells(mask, length, outcomes[i]))
            return mask_set(naming, &match->outcome, i);
        if (!text_spells(mask, length, operations[i].mask))
            continue;
        if (!(caches[match->cache].operations >> i & 1))
            return fail(PAPI_EATTR, "'%.80s': %s has no %s mask", naming->native->name,
                        caches[match->cache].description, operations[i].mask);
        return mask_set(naming, &match->operation, i);
    }
    return NAME_UNKNOWN;
}

/* libpfm4 takes a dot for a colon. */
static int suffixes_apply(struct naming *naming, struct match *match, const char *text, bool as_perf)
{
    int result = PAPI_OK;
    for (size_t length; *text && result == PAPI_OK; text += length) {
        length = strcspn(++text, ":.");
        result = mask_apply(naming, match, text, length);
        if (result == NAME_UNKNOWN)
            result = modifier_apply(naming, text, length, as_perf);
        if (result == NAME_UNKNOWN)
            return modifier_fail(naming, text, length);
    }
    return result;
}

/* A cache event with no masks means read misses, as in libpfm4. */
static void match_encode(struct match *match, struct perf_lane *lane)
{
    if (match->operation < 0)
        match->operation = PERF_COUNT_HW_CACHE_OP_READ;
    if (match->outcome < 0)
        match->outcome = PERF_COUNT_HW_CACHE_RESULT_MISS;
    lane->type = match->generic ? match->generic->type : PERF_TYPE_HW_CACHE;
    lane->config = match->generic ? match->generic->config
                                  : (uint64_t)(match->cache | match->operation << 8 | match->outcome << 16);
    /* Without its PMU's type, the event would go to the first type of core alone. */
    if (lane->pmu && pmu_core_count() > 1)
        lane->config |= (uint64_t)lane->pmu->type << 32;
}

/* One lane for each type of core, or one with no PMU if there is none. */
static int core_lanes_add(struct naming *naming)
{
    const int count = pmu_core_count();
    for (int i = 0; i < count || i == 0; i++) {
        const struct pmu *const pmu = count > 0 ? pmu_core_at(i) : NULL;
        if (!naming_add_lane(naming, pmu, pmu ? pmu->type : PERF_TYPE_RAW))
            return PAPI_ENOEVNT;
    }
    return PAPI_OK;
}

static void generic_name_write(const struct match *match, struct native *native)
{
    char *const name = native->generic_name;
    if (match->generic)
        snprintf(name, sizeof native->generic_name, "%s", match->generic->names[0]);
    else if (match->operation >= 0)
        snprintf(name, sizeof native->generic_name, "%s-%s", caches[match->cache].name,
                 operations[match->operation].names[match->outcome]);
    for (char *c = name; *c; c++)
        *c = text_lower(*c);
}

int generic_read(struct naming *naming, const char *name)
{
    const char *const unprefixed = text_after(name, "perf::");
    name = unprefixed ? unprefixed : name;
    const size_t length = strcspn(name, ":.");
    /* perf's names end in a small letter. */
    const bool as_perf = !unprefixed && length > 0 && name[length - 1] >= 'a';
    struct match match;
    if (!name_match(name, length, &match))
        return NAME_UNKNOWN;
    if (!name[length])
        generic_name_write(&match, naming->native);
    int result = suffixes_apply(naming, &match, name + length, as_perf);
    if (result != PAPI_OK)
        return result;
    if (match.generic && match.generic->type == PERF_TYPE_SOFTWARE)
        naming_add_lane(naming, NULL, PERF_TYPE_SOFTWARE);
    else if ((result = core_lanes_add(naming)) != PAPI_OK)
        return result;
    for (int i = 0; i < naming->encoding.lane_count; i++)
        match_encode(&match, &naming->encoding.lanes[i]);

    if (match.generic) {
        snprintf(naming->native->kernel_name, sizeof naming->native->kernel_name, "%s%s",
                 constant_prefix(match.generic), match.generic->constant);
        naming_describe(naming, "%s", match.generic->description);
    } else {
        naming_describe(naming, "%s that %s %s.", operations[match.operation].description,
                        match.outcome ? "missed" : "reached", caches[match.cache].description);
    }
    if (match.generic && match.generic->type == PERF_TYPE_SOFTWARE &&
        match.generic->config <= PERF_COUNT_SW_TASK_CLOCK)
        snprintf(naming->native->units, sizeof naming->native->units, "ns");
    return PAPI_OK;
}

bool generic_encode(const char *name, struct perf_lane *lane)
{
    struct match match;
    if (!name_match(name, strlen(name), &match) ||
        (match.generic && match.generic->type == PERF_TYPE_SOFTWARE))
        return false;
    match_encode(&match, lane);
    return true;
}

int raw_read(struct naming *naming, const char *name)
{
    const char *const unprefixed = text_after(name, "perf_raw::");
    name = unprefixed ? unprefixed : name;
    if (*name != 'r' && !(unprefixed && *name == 'R'))
        return NAME_UNKNOWN;
    const char *const digits = name + (text_after(name, "r0x") ? 3 : 1);
    const char *const end = digits + strspn(digits, "0123456789abcdefABCDEF");
    if (end == digits || (*end && *end != ':'))
        return NAME_UNKNOWN;
    uint64_t config;
    if (!text_to_unsigned(digits, 16, &config))
        return fail(PAPI_EATTR, "the raw code '%.80s' does not fit in 64 bits", name);
    int result = modifiers_apply(naming, end, !unprefixed);
    if (result != PAPI_OK || (result = core_lanes_add(naming)) != PAPI_OK)
        return result;
    for (int i = 0; i < naming->encoding.lane_count; i++)
        naming->encoding.lanes[i].config = config;
    naming_describe(naming, "The CPU's event with the raw code %#llx.", (unsigned long long)config);
    return PAPI_OK;
}

static int cache_list(const struct cache *cache, name_visitor *visit, void *context)
{
    int result = name_visit(visit, context, "perf::PERF_COUNT_HW_CACHE_%s", cache->constant);
    for (int i = 0; i < 2 * COUNT_OF(operations) && result == PAPI_OK; i++)
        if (cache->operations >> i / 2 & 1)
            result = name_visit(visit, context, "perf::%s-%s", cache->name, operations[i / 2].names[i % 2]);
    return result;
}

int generic_list(bool hardware, name_visitor *visit, void *context)
{
    int result = PAPI_OK;
    for (int i = 0; i < COUNT_OF(generics) && result == PAPI_OK; i++) {
        const struct generic *const generic = &generics[i];
        if (hardware != (generic->type == PERF_TYPE_HARDWARE))
            continue;
        result = name_visit(visit, context, "perf::%s%s", constant_prefix(generic), generic->constant);
        for (int n = 0; n < 2 && generic->names[n][0] && result == PAPI_OK; n++)
            result = name_visit(visit, context, "perf::%s", generic->names[n]);
    }
    for (int i = 0; hardware && i < COUNT_OF(caches) && result == PAPI_OK; i++)
        result = cache_list(&caches[i], visit, context);
    return result;
}

int generic_list_masks(const char *name, name_visitor *visit, void *context)
{
    const char *const unprefixed = text_after(name, "perf::");
    const char *const base = unprefixed ? unprefixed : name;
    const size_t length = strcspn(base, ":.");
    struct match match;
    if (!name_match(base, length, &match) || match.operation >= 0)
        return PAPI_OK;
    int result = PAPI_OK;
    const int stem = (int)(base + length - name);
    for (int i = 0; i < COUNT_OF(operations) && result == PAPI_OK; i++)
        if (caches[match.cache].operations >> i & 1)
            result = name_visit(visit, context, "%.*s:%s", stem, name, operations[i].mask);
    for (int i = 0; i < 2 && result == PAPI_OK; i++)
        result = name_visit(visit, context, "%.*s:%s", stem, name, outcomes[i]);
    return result;
}
