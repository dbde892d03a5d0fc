/* Event lists in perf's JSON, from $TALLY_EVENT_FILES. Each event becomes an alias of its PMU. */
#include "components/perf_event/names.h"
#include "components/perf_event/names_parts.h"
#include "components/perf_event/names_record.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/name_table.h"
#include "os/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_SIZE_MAX = 64 << 20, STANDARDS_LEVELS = 4, REPORTS_MAX = 5 };

static struct name_table events = {.any_case = true};
/* Arm's lists refer to these by ArchStdEvent. They lie in a folder above. */
static struct name_table standards = {.any_case = true};
/* Why each event that was left out was, as a sentence. */
static struct name_table omissions = {.any_case = true};
static bool loaded;
static char first_fault[FAILURE_SIZE / 2]; /* that cost a whole list */

struct event_list_file {
    const char *path;
    const char *unit; /* for events that name none */
    struct name_table *table;
    bool has_standards;
    int records, events, faults;
};

static void fault_print(void)
{
    char sentence[FAILURE_SIZE];
    snprintf(sentence, sizeof sentence, "%s", failure_text());
    /* The file's own bytes must not drive the terminal. */
    for (char *c = sentence; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    fprintf(stderr, "tally: in $TALLY_EVENT_FILES, %s\n", sentence);
}

/* For a failure that costs a whole list. Only a shortage is passed on. */
static int list_skip(int result)
{
    if (result == PAPI_OK || result_is_shortage(result))
        return result;
    fault_print();
    if (!first_fault[0])
        snprintf(first_fault, sizeof first_fault, "; in $TALLY_EVENT_FILES, %s", failure_text());
    return PAPI_OK;
}

/* Keeps the last failure, for whoever asks for the event. */
static int omission_keep(const char *name)
{
    if (name_table_find(&omissions, name) >= 0)
        return PAPI_OK;
    char *sentence;
    const int length = asprintf(&sentence, "; in $TALLY_EVENT_FILES, %s%c%s", failure_text(), '\0', name);
    if (length < 0)
        return fail_memory();
    if (name_table_add(&omissions, sentence + length - strlen(name), sentence) >= 0)
        return PAPI_OK;
    free(sentence);
    return PAPI_ENOMEM;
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

static int folder_load(struct event_list_file *folder, const struct file_names *files);

static bool folder_has(const char *folder, const char *name)
{
    char start[1];
    return file_read(start, sizeof start, "%s/%s", folder, name) == -EFBIG;
}

/* Reads the nearest folder above `path` that has Arm's or RISC-V's list of common events. */
static int standards_load(const char *path)
{
    char folder[PATH_MAX + 3 * STANDARDS_LEVELS];
    const char *const slash = strrchr(path, '/');
    int length = snprintf(folder, PATH_MAX, "%.*s", slash ? (int)(slash - path) : 1, slash ? path : ".");
    name_table_clear(&standards, event_free);
    for (int level = 0; level < STANDARDS_LEVELS && length < PATH_MAX; level++) {
        struct file_names files;
        if ((folder_has(folder, "common-and-microarch.json") ||
             folder_has(folder, "riscv-sbi-firmware.json")) &&
            file_list(&files, "%s", folder) == 0) {
            const int result = folder_load(
                &(struct event_list_file){
                    .path = folder, .unit = "", .table = &standards, .has_standards = true},
                &files);
            file_names_free(&files);
            return result;
        }
        length += sprintf(folder + length, "/..");
    }
    return PAPI_OK;
}

static int standard_find(struct event_list_file *list, const char *name, const struct file_event **standard)
{
    int row = name_table_find(&standards, name);
    if (row < 0 && !list->has_standards) {
        list->has_standards = true;
        const int result = standards_load(list->path);
        if (result != PAPI_OK)
            return result;
        row = name_table_find(&standards, name);
    }
    if (row < 0)
        return fail(PAPI_EINVAL, "no common-and-microarch.json or recommended.json above it defines '%.80s'",
                    name);
    *standard = standards.rows[row].item;
    return PAPI_OK;
}

/* Vendors' folders also hold metrics, counts of counters and tables of bits. */
static bool record_is_other(const struct json_record *record)
{
    static const char keys[][20] = {"MetricName", "MetricExpr", "CountersNumGeneric", "MATRIX_REQUEST",
                                    "BitName"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (json_field(record, keys[i]))
            return true;
    return false;
}

/* PAPI_EINVAL for a fault in the list, and PAPI_ENOSUPP for a sound event that cannot be counted from it. */
static int event_read(struct event_list_file *list, const struct json_record *record)
{
    const struct file_event none = {.description = ""}, *standard = &none;
    const char *const standard_name = json_field(record, "ArchStdEvent");
    const int result = standard_name ? standard_find(list, standard_name, &standard) : PAPI_OK;
    if (result != PAPI_OK || (standard_name && !standard->terms[0]))
        return result;
    struct record_terms terms = {.record = record};
    const struct file_event event = {
        .name = field_or(record, "EventName", standard->name),
        .unit = unit_translate(field_or(record, "Unit", list->unit)),
        .terms = standard_name ? standard->terms : terms.text,
        .scale = field_or(record, "ScaleUnit", ""),
        .description = field_or(record, "PublicDescription",
                                field_or(record, "BriefDescription", standard->description)),
    };
    if (!event.name)
        return fail(PAPI_EINVAL, "an event has no EventName");
    list->events++;
    if (json_field(record, "Compat"))
        return fail(PAPI_ENOSUPP,
                    "%.80s is only for some revisions of its device (Compat), which are not checked",
                    event.name);
    if (text_same(field_or(record, "CounterType", ""), "FREERUN"))
        return fail(PAPI_ENOSUPP, "%.80s is a free-running counter, whose code the list does not give",
                    event.name);
    if (strlen(event.name) >= PAPI_MAX_STR_LEN || event.name[strcspn(event.name, "/,:{} ")])
        return fail(text_after(event.name, "OFFCORE_RESPONSE:") ? PAPI_ENOSUPP : PAPI_EINVAL,
                    "the name '%.80s' is too long, or has a space or one of / , : { }", event.name);
    if (!standard_name)
        record_encode(&terms, event.name);
    if (terms.bad_key)
        return fail(strcmp(terms.bad_key, "Filter") == 0 ? PAPI_ENOSUPP : PAPI_EINVAL,
                    "%.80s has a missing or unusable %s", event.name, terms.bad_key);
    return event_keep(list->table, &event);
}

/* A bad event does not spoil the others. */
static int record_visit(const struct json_record *record, void *context)
{
    struct event_list_file *const list = context;
    list->records++;
    /* A model's list refers to standard metrics in the same way as to standard events. */
    const char *const metric = json_field(record, "MetricName");
    if (metric && list->table == &standards)
        return event_keep(&standards, &(struct file_event){metric, "", "", "", "", NULL});
    const int result = record_is_other(record) ? PAPI_OK : event_read(list, record);
    if (result == PAPI_OK || result_is_shortage(result))
        return result;
    failure_prefix(result, "%.256s:%d: ", list->path, record->line);
    if (result != PAPI_ENOSUPP && list->faults++ < REPORTS_MAX)
        fault_print();
    return omission_keep(field_or(record, "EventName", field_or(record, "ArchStdEvent", "")));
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

static int file_parse(struct event_list_file *list)
{
    char *text;
    const ssize_t length = file_load(&text, FILE_SIZE_MAX, "%s", list->path);
    if (length == -EFBIG)
        return fail(PAPI_EINVAL, "%.256s is larger than %d MiB", list->path, FILE_SIZE_MAX >> 20);
    if (length < 0)
        return fail_system((int)-length, "cannot read %.256s", list->path);
    if (!list->unit[0])
        list->unit = unit_guess(list->path);
    const int result = json_read_records(text, length, list->path, "Events", record_visit, list);
    free(text);
    if (list->faults > REPORTS_MAX) {
        failure_record(PAPI_EINVAL, "%.256s has %d more faulty events", list->path,
                       list->faults - REPORTS_MAX);
        fault_print();
    }
    if (result == PAPI_OK && list->records == 0)
        return fail(PAPI_EINVAL, "%.256s:1: it has no array of events, at the top or under \"Events\"",
                    list->path);
    return result;
}

static int folder_load(struct event_list_file *folder, const struct file_names *files)
{
    int result = PAPI_OK, found = 0;
    for (int i = 0; i < files->count && result == PAPI_OK; i++) {
        const char *const dot = strrchr(files->names[i], '.');
        if (!dot || !text_same(dot, ".json") || strcmp(files->names[i], "metricgroups.json") == 0)
            continue;
        char *path;
        if (asprintf(&path, "%s/%s", folder->path, files->names[i]) < 0)
            return fail_memory();
        struct event_list_file list = {.path = path,
                                       .unit = folder->unit,
                                       .table = folder->table,
                                       .has_standards = folder->has_standards};
        const int parsed = file_parse(&list);
        folder->faults += list.faults + (parsed != PAPI_OK);
        folder->events += list.events;
        result = list_skip(parsed);
        free(path);
        found++;
    }
    if (!found)
        return fail(PAPI_EINVAL, "%.256s has no .json file" REMEDY "name the folder of one CPU model",
                    folder->path);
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

static int unit_check(const struct event_list_file *list, const char *unit)
{
    const int result = pmus_ready();
    for (int i = 0; i < pmu_count(); i++)
        if (unit_matches(unit_translate(unit), pmu_at(i)))
            return PAPI_OK;
    return result != PAPI_OK
               ? result
               : fail(PAPI_EINVAL, "%.256s is for the PMU %.40s, which this machine lacks", list->path, unit);
}

/* PATH, or PMU=PATH. */
static int entry_load(char *entry)
{
    struct event_list_file list = {.path = entry, .unit = "", .table = &events};
    char *const equals = entry + strcspn(entry, "=/");
    if (*equals == '=') {
        *equals = '\0';
        list.unit = entry;
        list.path = equals + 1;
    }
    struct file_names files;
    int result = file_list(&files, "%s", list.path) == 0 ? folder_load(&list, &files) : file_parse(&list);
    file_names_free(&files);
    name_table_clear(&standards, event_free);
    if (result == PAPI_OK && list.events == 0 && list.faults == 0)
        result = fail(PAPI_EINVAL, "%.256s has no events, but only metrics or the like", list.path);
    if (result == PAPI_OK && list.path != entry && *entry)
        result = unit_check(&list, entry);
    return list_skip(result);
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

const char *files_fault(const char *name)
{
    const int row = name_table_find(&omissions, name);
    return row < 0 ? first_fault : omissions.rows[row].item;
}

void files_forget(void)
{
    name_table_clear(&events, event_free);
    name_table_clear(&omissions, free);
    loaded = false;
    first_fault[0] = '\0';
}
