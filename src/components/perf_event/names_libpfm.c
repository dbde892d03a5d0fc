/* Vendors' event names, through libpfm4, which is opened when a name first needs it. It is never
 * terminated or closed, because the program may be using it too. */
#include "components/perf_event/names_libpfm.h"

#include "components/perf_event/names_parts.h"
#include "os/failure.h"
#include "os/text.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { TABLES_MAX = 1 << 14, NAME_SIZE = PAPI_HUGE_STR_LEN + PAPI_MAX_STR_LEN };

static struct libpfm pfm;
static enum { UNTRIED, USABLE, ABSENT } state;

bool libpfm_ready(void)
{
    if (state != UNTRIED)
        return state == USABLE;
    void *const library = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_LOCAL);
#define BIND(function) (*(void **)&pfm.function = dlsym(library, "pfm_" #function))
    const bool usable = library && BIND(initialize) && BIND(strerror) && BIND(get_pmu_info) &&
                        BIND(get_event_next) && BIND(find_event) && BIND(get_event_info) &&
                        BIND(get_event_attr_info) && BIND(get_os_event_encoding) && pfm.initialize() == 0;
    state = usable ? USABLE : ABSENT;
    return usable;
}

void libpfm_forget(void)
{
    state = UNTRIED;
}

/* Moves to the next table that suits this machine. Start with a zeroed one. */
static bool table_next(struct libpfm_table *table, int kind)
{
    for (int id = table->id + 1; id < TABLES_MAX; id++) {
        *table = (struct libpfm_table){.size = sizeof *table};
        const int result = pfm.get_pmu_info(id, table);
        if (result == LIBPFM_INVALID)
            break;
        if (result == 0 && table->is_present && table->kind == kind)
            return true;
    }
    return false;
}

bool libpfm_has_table(const char *name)
{
    for (struct libpfm_table table = {0}; libpfm_ready() && table_next(&table, LIBPFM_CORE);)
        if (text_same(name, table.name))
            return true;
    return false;
}

struct libpfm_entry {
    struct libpfm_event event;
    struct libpfm_table table;
};

static bool entry_at(int index, struct libpfm_entry *entry)
{
    *entry = (struct libpfm_entry){.event.size = sizeof entry->event, .table.size = sizeof entry->table};
    return index >= 0 && pfm.get_event_info(index, LIBPFM_OS_PERF_EVENT, &entry->event) == 0 &&
           pfm.get_pmu_info(entry->event.table, &entry->table) == 0;
}

/* The length of "table::EVENT" or "EVENT", before any masks and modifiers. */
static int stem_length(const char *name)
{
    const size_t first = strcspn(name, ":.");
    return (int)(strncmp(name + first, "::", 2) == 0 ? first + 2 + strcspn(name + first + 2, ":.") : first);
}

static bool entry_find(const char *name, struct libpfm_entry *entry)
{
    char stem[NAME_SIZE];
    snprintf(stem, sizeof stem, "%.*s", stem_length(name), name);
    return entry_at(pfm.find_event(stem), entry);
}

/* Moves to the event's next unit mask. Start with `*number` at 0. */
static bool mask_next(const struct libpfm_event *event, int *number, struct libpfm_attribute *mask)
{
    while (*number < event->attribute_count) {
        *mask = (struct libpfm_attribute){.size = sizeof *mask};
        if (pfm.get_event_attr_info(event->index, (*number)++, LIBPFM_OS_PERF_EVENT, mask) == 0 &&
            mask->kind == LIBPFM_UNIT_MASK)
            return true;
    }
    return false;
}

static int name_encode(const char *name, struct perf_event_attr *attr)
{
    *attr = (struct perf_event_attr){0};
    struct libpfm_request request = {.attr = attr, .size = sizeof request};
    return pfm.get_os_event_encoding(name, LIBPFM_USER_AND_KERNEL, LIBPFM_OS_PERF_EVENT, &request);
}

static void masks_join(const struct libpfm_event *event, char *text, size_t size)
{
    struct libpfm_attribute mask;
    size_t length = 0;
    text[0] = '\0';
    for (int number = 0; length < size && mask_next(event, &number, &mask);)
        length += snprintf(text + length, size - length, "%s%s", length ? ", " : "", mask.name);
    if (length >= size)
        snprintf(text + size - sizeof "...", sizeof "...", "...");
}

static void sentence_add(struct naming *naming, const char *label, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    while (length > 0 && strchr(". ", text[length - 1]))
        length--;
    if (length > 0)
        naming_describe(naming, "%s%s%s%.*s.", naming->native->description[0] ? " " : "", label,
                        *label ? ": " : "", (int)length, text);
}

static void entry_describe(struct naming *naming, const struct libpfm_entry *entry, const char *suffixes)
{
    sentence_add(naming, "", entry->event.description);
    for (size_t length; *suffixes; suffixes += length) {
        length = strcspn(++suffixes, ":.");
        struct libpfm_attribute mask;
        for (int number = 0; mask_next(&entry->event, &number, &mask);)
            if (text_spells(suffixes, length, mask.name))
                sentence_add(naming, mask.name, mask.description);
    }
}

static bool table_is_of_small_cores(const char *table)
{
    return strstr(table, "_grt") || strstr(table, "_cmt") || strstr(table, "_skt");
}

/* libpfm4 goes by the CPU's model, and so offers both of a hybrid model's tables on a part that has
 * only big cores, or has its small ones turned off. */
static bool table_is_spare(const struct libpfm_entry *entry)
{
    for (struct libpfm_table table = {0};
         table_is_of_small_cores(entry->table.name) && table_next(&table, LIBPFM_CORE);)
        if (!table.is_fallback && !table_is_of_small_cores(table.name))
            return true;
    return false;
}

/* Whether this table's encoding suits `pmu`, on a CPU with several types of core. */
static bool table_suits(const struct libpfm_entry *entry, const struct perf_event_attr *attr,
                        const struct pmu *pmu)
{
    const char *const table = entry->table.name;
    if (entry->table.is_fallback || (text_after(pmu->name, "armv") && attr->config < 0x40))
        return true;
    if (attr->type != PERF_TYPE_RAW)
        return attr->type == pmu->type;
    if (text_after(pmu->name, "cpu_"))
        return strcmp(pmu->name, table_is_of_small_cores(table) ? "cpu_atom" : "cpu_core") == 0;
    /* Older releases take the first CPU for all of them. */
    return pmu->cpu_count > 0 && pmu->cpus[0] == 0;
}

static int lane_fill(struct naming *naming, const struct pmu *pmu, const struct perf_event_attr *attr)
{
    for (int i = 0; i < naming->encoding.lane_count; i++)
        if (naming->encoding.lanes[i].pmu == pmu)
            return PAPI_OK;
    struct perf_lane *const lane = naming_add_lane(naming, pmu, pmu ? pmu->type : PERF_TYPE_RAW);
    if (!lane)
        return PAPI_ENOEVNT;
    lane->config = attr->config;
    lane->config1 = attr->config1;
    lane->config2 = attr->config2;
    return PAPI_OK;
}

static int driver_missing(const struct naming *naming, const struct libpfm_entry *entry)
{
    return fail(PAPI_ENOEVNT, THE_EVENT " is an event of %s, but this kernel offers no such PMU",
                naming->native->name, entry->table.name);
}

static int lanes_fill(struct naming *naming, const struct libpfm_entry *entry,
                      const struct perf_event_attr *attr)
{
    const int cores = pmu_core_count();
    if (entry->table.kind == LIBPFM_UNCORE) {
        const struct pmu *const pmu = pmu_of_type(attr->type);
        return pmu && pmu->system_wide ? lane_fill(naming, pmu, attr) : driver_missing(naming, entry);
    }
    if (!entry->table.is_present)
        return fail(PAPI_ENOEVNT, THE_EVENT " is an event of %s, which is not this CPU", naming->native->name,
                    entry->table.name);
    if (cores == 0)
        return lane_fill(naming, NULL, attr);
    if (cores == 1 && !text_after(pmu_core_at(0)->name, "cpu_"))
        return table_is_spare(entry) ? driver_missing(naming, entry)
                                     : lane_fill(naming, pmu_core_at(0), attr);
    int result = PAPI_OK;
    for (int i = 0; i < cores && result == PAPI_OK; i++)
        if (table_suits(entry, attr, pmu_core_at(i)))
            result = lane_fill(naming, pmu_core_at(i), attr);
    return result == PAPI_OK && naming->encoding.lane_count == 0 ? driver_missing(naming, entry) : result;
}

static int entry_encode(struct naming *naming, const struct libpfm_entry *entry, const char *name)
{
    struct perf_event_attr attr;
    const char *const suffixes = name + stem_length(name);
    const int error = name_encode(name, &attr);
    if (error == LIBPFM_NO_MEMORY)
        return fail_memory();
    if (entry->table.kind == LIBPFM_UNCORE && (error == LIBPFM_NOT_SUPPORTED || error == LIBPFM_NOT_FOUND))
        return driver_missing(naming, entry);
    char masks[PAPI_2MAX_STR_LEN] = "";
    if (error)
        masks_join(&entry->event, masks, sizeof masks);
    if (error && (*suffixes || !masks[0]))
        return fail(PAPI_EATTR, "libpfm4 refuses '%.128s': %s%s%s", naming->native->name, pfm.strerror(error),
                    masks[0] ? "; its unit masks are " : "", masks);
    if (!naming->native->description[0])
        entry_describe(naming, entry, suffixes);
    if (!error)
        return lanes_fill(naming, entry, &attr);
    /* It keeps a code, so that its masks can be enumerated. */
    naming_refuse(naming, TALLY_FAILURE_BAD_INPUT, NULL, "it needs a unit mask after a colon, one of %s",
                  masks);
    return lane_fill(naming, pmu_core_count() && !naming->system_wide ? pmu_core_at(0) : NULL, &attr);
}

/* Applies the modifiers that any event takes, and copies the rest of the name for libpfm4. */
static int modifiers_strip(struct naming *naming, const char *name, char *kept)
{
    const char *text = name + stem_length(name);
    kept = mempcpy(kept, name, text - name);
    for (size_t length; *text; text += length) {
        length = 1 + strcspn(text + 1, ":.");
        const int result = modifier_apply(naming, text + 1, length - 1, false);
        if (result == NAME_UNKNOWN)
            kept = mempcpy(kept, text, length);
        else if (result != PAPI_OK)
            return result;
    }
    *kept = '\0';
    return PAPI_OK;
}

/* With no table in the name, each type of core that has such an event counts it. */
static int other_cores_encode(struct naming *naming, const char *name)
{
    int result = PAPI_OK;
    for (struct libpfm_table table = {0}; result == PAPI_OK && table_next(&table, LIBPFM_CORE);) {
        char full[NAME_SIZE];
        struct libpfm_entry entry;
        struct perf_event_attr attr;
        snprintf(full, sizeof full, "%s::%s", table.name, name);
        if (!table.is_fallback && entry_find(full, &entry) && name_encode(full, &attr) == 0)
            result = lanes_fill(naming, &entry, &attr);
    }
    return result;
}

int libpfm_read(struct naming *naming, const char *name)
{
    /* libpfm4 would stop at a comma, and so count something else. */
    struct libpfm_entry entry;
    if (strlen(name) >= PAPI_HUGE_STR_LEN || name[strcspn(name, ",/ ")] || !libpfm_ready() ||
        !entry_find(name, &entry) || entry.table.kind != (naming->system_wide ? LIBPFM_UNCORE : LIBPFM_CORE))
        return NAME_UNKNOWN;
    char kept[PAPI_HUGE_STR_LEN];
    int result = modifiers_strip(naming, name, kept);
    if (result == PAPI_OK)
        result = entry_encode(naming, &entry, kept);
    if (result == PAPI_OK && !naming->system_wide && pmu_core_count() > 1 && !strstr(name, "::"))
        result = other_cores_encode(naming, kept);
    return result;
}

/* An event that needs a unit mask is listed with the first one that works. */
static int event_list(const struct libpfm_entry *entry, name_visitor *visit, void *context)
{
    const bool bare = entry->table.kind == LIBPFM_CORE && !entry->table.is_fallback &&
                      pmu_core_count() == 1 && pfm.find_event(entry->event.name) == entry->event.index;
    char name[NAME_SIZE];
    const int stem = snprintf(name, sizeof name / 2, "%s::%s", entry->table.name, entry->event.name);
    struct perf_event_attr attr;
    struct libpfm_attribute mask;
    for (int number = 0; stem < (int)sizeof name / 2;) {
        if (name_encode(name, &attr) == 0)
            return name_visit(visit, context, "%s", bare ? name + strlen(entry->table.name) + 2 : name);
        if (!mask_next(&entry->event, &number, &mask))
            break;
        snprintf(name + stem, sizeof name - stem, ":%s", mask.name);
    }
    return PAPI_OK;
}

int libpfm_list(bool system_wide, name_visitor *visit, void *context)
{
    bool has_pmu = false;
    for (int i = 0; i < pmu_count(); i++)
        has_pmu |= system_wide ? pmu_at(i)->system_wide : pmu_at(i)->core;
    if (!has_pmu || !libpfm_ready())
        return PAPI_OK;
    int result = PAPI_OK;
    struct libpfm_entry entry;
    for (struct libpfm_table table = {0};
         result == PAPI_OK && table_next(&table, system_wide ? LIBPFM_UNCORE : LIBPFM_CORE);)
        for (int index = table.first_event; result == PAPI_OK && index >= 0;
             index = pfm.get_event_next(index))
            result = entry_at(index, &entry) ? event_list(&entry, visit, context) : PAPI_OK;
    return result;
}

int libpfm_list_masks(const char *name, name_visitor *visit, void *context)
{
    struct libpfm_entry entry;
    struct libpfm_attribute mask;
    int result = PAPI_OK;
    /* If libpfm4 gave this name its meaning, it is open already. */
    if (state != USABLE || files_find(name, NULL) || !entry_find(name, &entry) ||
        (entry.table.kind != LIBPFM_CORE && entry.table.kind != LIBPFM_UNCORE))
        return PAPI_OK;
    for (int number = 0; result == PAPI_OK && mask_next(&entry.event, &number, &mask);)
        result = name_visit(visit, context, "%.*s:%s", stem_length(name), name, mask.name);
    return result;
}
