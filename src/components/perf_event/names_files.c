/* Event lists in perf's JSON, from $TALLY_EVENT_FILES. Each event becomes an alias of its PMU. */
#include "components/perf_event/names.h"
#include "components/perf_event/names_parts.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/json.h"
#include "os/name_table.h"
#include "os/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_SIZE_MAX = 64 << 20, STANDARDS_LEVELS = 4 };

static struct name_table events = {.any_case = true};
/* Arm's lists refer to these by ArchStdEvent. They lie in a folder above. */
static struct name_table standards = {.any_case = true};
static bool loaded;
static char first_fault[FAILURE_SIZE / 2];

struct source {
    const char *path;
    const char *unit; /* for events that name none */
    struct name_table *table;
    bool has_standards;
};

static void fault_keep(void)
{
    if (!first_fault[0])
        snprintf(first_fault, sizeof first_fault, "; in $TALLY_EVENT_FILES, %s", failure_text());
}

static void event_free(void *item)
{
    for (struct file_event *event = item, *next; event; event = next) {
        next = event->next;
        free(event);
    }
}

/* Copies the event and its strings into one block. */
static int event_keep(struct name_table *table, const struct file_event *given)
{
    const int row = name_table_find(table, given->name);
    struct file_event *last = NULL;
    for (struct file_event *held = row < 0 ? NULL : table->rows[row].item; held;
         last = held, held = held->next)
        if (strcmp(held->unit, given->unit) == 0)
            return PAPI_OK;
    struct file_event *const event =
        malloc(sizeof *event + strlen(given->name) + strlen(given->unit) + strlen(given->terms) +
               strlen(given->scale) + strlen(given->description) + 5);
    if (!event)
        return fail_memory();
    *event = *given;
    const char **const strings[] = {&event->name, &event->unit, &event->terms, &event->scale,
                                    &event->description};
    char *space = (char *)(event + 1);
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++) {
        char *const copy = space;
        space = stpcpy(copy, *strings[i]) + 1;
        *strings[i] = copy;
    }
    if (last) {
        last->next = event;
    } else if (name_table_add(table, event->name, event) < 0) {
        free(event);
        return PAPI_ENOMEM;
    }
    return PAPI_OK;
}

static const char *field_or(const struct json_record *record, const char *key, const char *otherwise)
{
    const char *const value = json_field(record, key);
    return value && *value ? value : otherwise;
}

struct terms {
    const struct json_record *record;
    const char *bad_key;
    char text[PAPI_HUGE_STR_LEN];
};

/* Where a field lists alternatives, as in "0xB7, 0xBB", the kernel takes the first for either. */
static uint64_t field_number(struct terms *terms, const char *key)
{
    const char *const value = field_or(terms->record, key, "0");
    uint64_t number = 0;
    const char *const end = text_to_unsigned(value + strspn(value, " "), 0, &number);
    if (!end || (*end && *end != ',' && *end != ' '))
        terms->bad_key = key;
    return number;
}

static void term_append(struct terms *terms, const char *term, uint64_t value)
{
    const size_t length = strlen(terms->text);
    if (value || length == 0)
        snprintf(terms->text + length, sizeof terms->text - length, "%s%s=%#llx", length ? "," : "", term,
                 (unsigned long long)value);
}

/* The lists give Intel's fixed counters made-up codes, most of which the kernel does not know. */
static bool fixed_encode(struct terms *terms, const char *name)
{
    static const char fixed[][2][32] = {
        {"INST_RETIRED.ANY", "event=0xc0"},
        {"CPU_CLK_UNHALTED.THREAD", "event=0x3c"},
        {"CPU_CLK_UNHALTED.CORE", "event=0x3c"},
        {"CPU_CLK_UNHALTED.THREAD_ANY", "event=0x3c,any=1"},
        {"CPU_CLK_UNHALTED.REF", "event=0,umask=0x3"},
        {"TOPDOWN_BAD_SPECULATION.ALL", "event=0x73"},
        {"TOPDOWN_FE_BOUND.ALL", "event=0x9c,umask=0x1"},
        {"TOPDOWN_RETIRING.ALL", "event=0xc2,umask=0x2"},
    };
    if (field_number(terms, "EventCode") != 0 && !text_after(field_or(terms->record, "Counter", ""), "Fixed"))
        return false;
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        if (text_same(name, fixed[i][0]))
            return snprintf(terms->text, sizeof terms->text, "%s", fixed[i][1]) > 0;
    return false;
}

static void extras_encode(struct terms *terms)
{
    const uint64_t msr = field_number(terms, "MSRIndex");
    if (msr == 0x1a6 || msr == 0x1a7 || msr == 0x3f6 || msr == 0x3f7)
        term_append(terms, "config1", field_number(terms, "MSRValue"));
    else if (msr)
        terms->bad_key = "MSRIndex";
    const char *const filter = field_or(terms->record, "Filter", "");
    const size_t length = strlen(terms->text), room = sizeof terms->text - length;
    if (strchr(filter, '=') ? snprintf(terms->text + length, room, ",%s", filter) >= (int)room
                            : field_number(terms, "FILTER_VALUE") != 0)
        terms->bad_key = "Filter";
}

static void record_encode(struct terms *terms, const char *name)
{
    static const char plain[][2][12] = {
        {"CounterMask", "cmask"},
        {"Invert", "inv"},
        {"EdgeDetect", "edge"},
        {"AnyThread", "any"},
        {"Equal", "eq"},
        {"PortMask", "ch_mask"},
        {"FCMask", "fc_mask"},
        {"NodeType", "type"},
        {"RdWrMask", "rdwrmask"},
        {"SliceId", "sliceid"},
        {"ThreadMask", "threadmask"},
        {"EnAllCores", "enallcores"},
        {"EnAllSlices", "enallslices"},
    };
    const struct json_record *const record = terms->record;
    if (fixed_encode(terms, name))
        return;
    if (json_field(record, "ConfigCode"))
        term_append(terms, "config", field_number(terms, "ConfigCode"));
    else if (json_field(record, "EventidCode"))
        term_append(terms, "eventid", field_number(terms, "EventidCode"));
    else if (json_field(record, "EventCode") || json_field(record, "UMask") || json_field(record, "Counter"))
        term_append(terms, "event", field_number(terms, "EventCode") | field_number(terms, "ExtSel") << 8);
    else
        terms->bad_key = "EventCode";
    /* Where Intel's lists give these two masks, UMaskExt repeats them. */
    const bool has_ports = field_number(terms, "PortMask") || field_number(terms, "FCMask");
    term_append(terms, "umask",
                field_number(terms, "UMask") | (has_ports ? 0 : field_number(terms, "UMaskExt") << 8));
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++)
        term_append(terms, plain[i][1], field_number(terms, plain[i][0]));
    extras_encode(terms);
}

/* The name of the PMU, or of its boxes; "" for the core's. */
static const char *unit_translate(const char *unit)
{
    static const char names[][2][12] = {
        {"core", ""},      {"cpu", ""},       {"CBO", "cbox"},     {"SBO", "sbox"},     {"QPI LL", "qpi"},
        {"UPI LL", "upi"}, {"iMPH-U", "arb"}, {"L3PMC", "amd_l3"}, {"DFPMC", "amd_df"}, {"UMCPMC", "amd_umc"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (text_same(unit, names[i][0]))
            return names[i][1];
    return unit;
}

static int folder_load(struct source *source, const struct file_names *files);

/* Reads the nearest folder above `path` that has Arm's list of common events. */
static int standards_load(const char *path)
{
    char folder[PATH_MAX + 3 * STANDARDS_LEVELS];
    const char *const slash = strrchr(path, '/');
    int length = snprintf(folder, PATH_MAX, "%.*s", slash ? (int)(slash - path) : 1, slash ? path : ".");
    name_table_clear(&standards, event_free);
    for (int level = 0; level < STANDARDS_LEVELS && length < PATH_MAX; level++) {
        char start[1];
        struct file_names files;
        if (file_read(start, sizeof start, "%s/common-and-microarch.json", folder) == -EFBIG &&
            file_list(&files, "%s", folder) == 0) {
            const int result = folder_load(&(struct source){folder, "", &standards, true}, &files);
            file_names_free(&files);
            return result;
        }
        length += sprintf(folder + length, "/..");
    }
    return PAPI_OK;
}

static int standard_find(struct source *source, const char *name, const struct file_event **standard)
{
    int row = name_table_find(&standards, name);
    if (row < 0 && !source->has_standards) {
        source->has_standards = true;
        const int result = standards_load(source->path);
        if (result != PAPI_OK)
            return result;
        row = name_table_find(&standards, name);
    }
    if (row < 0)
        return fail(PAPI_EINVAL,
                    "%.256s: no common-and-microarch.json or recommended.json above it defines '%.80s'",
                    source->path, name);
    *standard = standards.rows[row].item;
    return PAPI_OK;
}

static int record_read(struct source *source, const struct json_record *record)
{
    /* A model's list refers to standard metrics in the same way as to standard events. */
    const char *const metric = json_field(record, "MetricName");
    if (metric && source->table == &standards)
        return event_keep(&standards, &(struct file_event){metric, "", "", "", "", NULL});
    /* Metrics are not events; Compat ties an event to revisions of a device that are not checked. */
    if (json_field(record, "MetricExpr") || metric || json_field(record, "Compat") ||
        text_same(field_or(record, "CounterType", ""), "FREERUN"))
        return PAPI_OK;
    const struct file_event none = {.description = ""}, *standard = &none;
    const char *const standard_name = json_field(record, "ArchStdEvent");
    const int result = standard_name ? standard_find(source, standard_name, &standard) : PAPI_OK;
    if (result != PAPI_OK)
        return result;
    struct terms terms = {.record = record};
    const struct file_event event = {
        .name = field_or(record, "EventName", standard->name),
        .unit = unit_translate(field_or(record, "Unit", source->unit)),
        .terms = standard_name ? standard->terms : terms.text,
        .scale = field_or(record, "ScaleUnit", ""),
        .description = field_or(record, "PublicDescription",
                                field_or(record, "BriefDescription", standard->description)),
    };
    if (!event.name || (standard_name && !standard->terms[0]))
        return PAPI_OK;
    if (strlen(event.name) >= PAPI_MAX_STR_LEN || event.name[strcspn(event.name, "/,{} ")])
        return fail(PAPI_EINVAL, "%.256s: the name '%.80s' is too long, or has a space or one of / , { }",
                    source->path, event.name);
    if (!standard_name)
        record_encode(&terms, event.name);
    if (terms.bad_key)
        return fail(PAPI_EINVAL, "%.256s: %.80s has a missing or unusable %s", source->path, event.name,
                    terms.bad_key);
    return event_keep(source->table, &event);
}

/* A bad event does not spoil the others. */
static int record_visit(const struct json_record *record, void *context)
{
    const int result = record_read(context, record);
    if (result != PAPI_OK)
        fault_keep();
    return result_is_shortage(result) ? result : PAPI_OK;
}

/* Intel's lists for hybrid CPUs name their core only in the name of the file. */
static const char *unit_guess(const char *path)
{
    const char *const slash = strrchr(path, '/'), *const name = slash ? slash + 1 : path;
    if (strstr(name, "arrowlake_crestmont_"))
        return "cpu_lowpower";
    if (!strstr(name, "lake_"))
        return "";
    return strstr(name, "mont_") ? "cpu_atom" : strstr(name, "cove_") ? "cpu_core" : "";
}

static int list_load(struct source source)
{
    char *text;
    const ssize_t length = file_load(&text, FILE_SIZE_MAX, "%s", source.path);
    int result;
    if (!source.unit[0])
        source.unit = unit_guess(source.path);
    if (length == -EFBIG)
        result = fail(PAPI_EINVAL, "%.256s is larger than %d MiB", source.path, FILE_SIZE_MAX >> 20);
    else if (length < 0)
        result = fail_system((int)-length, "cannot read %.256s", source.path);
    else
        result = json_read_records(text, length, source.path, "Events", record_visit, &source);
    free(text);
    if (result != PAPI_OK)
        fault_keep();
    return result_is_shortage(result) ? result : PAPI_OK;
}

static int folder_load(struct source *source, const struct file_names *files)
{
    int result = PAPI_OK, found = 0;
    for (int i = 0; i < files->count && result == PAPI_OK; i++) {
        const char *const dot = strrchr(files->names[i], '.');
        if (!dot || strcmp(dot, ".json") != 0)
            continue;
        char *path;
        if (asprintf(&path, "%s/%s", source->path, files->names[i]) < 0)
            return fail_memory();
        result = list_load((struct source){path, source->unit, source->table, source->has_standards});
        free(path);
        found++;
    }
    if (!found) {
        failure_record(PAPI_EINVAL, "%.256s has no .json file" REMEDY "name the folder of one CPU model",
                       source->path);
        fault_keep();
    }
    return result;
}

/* PATH, or PMU=PATH. */
static int entry_load(char *entry)
{
    struct source source = {.path = entry, .unit = "", .table = &events};
    char *const equals = entry + strcspn(entry, "=/");
    if (*equals == '=') {
        *equals = '\0';
        source.unit = entry;
        source.path = equals + 1;
    }
    struct file_names files;
    const int result =
        file_list(&files, "%s", source.path) == 0 ? folder_load(&source, &files) : list_load(source);
    file_names_free(&files);
    name_table_clear(&standards, event_free);
    return result;
}

int files_ready(void)
{
    const char *const setting = loaded ? NULL : secure_getenv("TALLY_EVENT_FILES");
    char *const copy = setting ? strdup(setting) : NULL;
    int result = setting && !copy ? fail_memory() : PAPI_OK;
    for (char *rest = copy, *entry; result == PAPI_OK && (entry = strsep(&rest, ":"));)
        result = *entry ? entry_load(entry) : PAPI_OK;
    free(copy);
    if (result != PAPI_OK)
        files_forget();
    loaded = result == PAPI_OK;
    return result;
}

/* "hisi_sccl,ddrc" stands for hisi_sccl1_ddrc0 and its like. */
static bool unit_matches(const char *unit, const struct pmu *pmu)
{
    const char *const comma = strchr(unit, ',');
    if (comma)
        return strncmp(pmu->name, unit, comma - unit) == 0 && strstr(pmu->name, comma + 1);
    return *unit ? pmu_is_of_unit(pmu, unit, strlen(unit)) : pmu->core;
}

const struct file_event *files_find(const char *name, const struct pmu *pmu)
{
    const int row = name_table_find(&events, name);
    const struct file_event *event = row < 0 ? NULL : events.rows[row].item;
    while (event && pmu && !unit_matches(event->unit, pmu))
        event = event->next;
    return event;
}

int files_list(bool system_wide, name_visitor *visit, void *context)
{
    int result = files_ready();
    for (int row = 0; row < events.count && result == PAPI_OK; row++) {
        bool here = false;
        for (const struct file_event *event = events.rows[row].item; event; event = event->next)
            for (int i = 0; i < pmu_count() && !here; i++)
                here = pmu_at(i)->system_wide == system_wide && unit_matches(event->unit, pmu_at(i));
        if (here)
            result = visit(events.rows[row].name, context);
    }
    return result;
}

const char *files_fault(void)
{
    return first_fault;
}

void files_forget(void)
{
    name_table_clear(&events, event_free);
    loaded = false;
    first_fault[0] = '\0';
}
