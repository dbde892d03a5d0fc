#include "formats/region_json.h"

#include "common/alloc.h"
#include "formats/facts.h"
#include "formats/importer.h"
#include "formats/lineage.h"
#include "formats/region_estimates.h"
#include "formats/scanner.h"
#include "model/notes.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { METRIC_TIME };

struct region_reader {
    struct json_scanner *scanner;
    struct model *model;
    struct merge *merge;
    struct process process;
    bool is_from_tally;
    bool is_refused; /* the fault is not damage: the file does not go with the others, or with this tally */
    bool has_thread;
    struct lineage lineage;
    double mhz;     /* PAPI 6.0 gives the time only in cycles */
    bool reordered; /* its keys are not in the order in which they were written */

    /* The region being read. */
    struct region_call call;
    struct measure cycles;
    struct measure *measures; /* for each metric */
    bool is_mean[METRICS_MAX];
    uint32_t last_metric;
};

static bool key_is(const struct region_reader *reader, const char *key)
{
    return strcmp(reader->scanner->text, key) == 0;
}

static bool whole_read(struct region_reader *reader, const char *what, long long least, long long most,
                       long long *whole)
{
    long double number;
    if (!scanner_number(reader->scanner, &number))
        return false;
    if (!(number >= least && number <= most) || number != (long long)number)
        return scanner_fail(reader->scanner, "%s must be a whole number from %lld to %lld, not '%.40s'", what,
                            least, most, reader->scanner->text);
    *whole = (long long)number;
    return true;
}

static void text_read(struct region_reader *reader, char **text)
{
    if (scanner_peek(reader->scanner) != '"' && scanner_peek(reader->scanner) != JSON_END)
        scanner_fail(reader->scanner, "expected text in double quotes");
    if (scanner_scalar(reader->scanner)) {
        free(*text);
        *text = xstrdup(reader->scanner->text);
    }
}

/* `type` is NULL for an event that the file uses and does not define. Returns the index, or NONE after an
 * error. */
static uint32_t metric_define(struct region_reader *reader, struct metric *metric, const char *type)
{
    struct model *const model = reader->model;
    if (type && strcmp(type, "ratio") == 0)
        metric->aggregation = TALLY_AGGREGATION_RATIO;
    else if (type && (strcmp(type, "instant") == 0 || strcmp(type, "region-average") == 0))
        metric->aggregation = TALLY_AGGREGATION_LEVEL;
    else if (type && strcmp(type, "delta") != 0)
        scanner_fail(reader->scanner,
                     "%.80s has the type '%.20s', which is not delta, instant, region-average or ratio",
                     metric->name, type);
    if (reader->scanner->failed)
        return NONE;
    uint32_t index = model_find_metric(model, metric->name);
    if (index == NONE && (index = model_add_metric(model, metric)) == NONE)
        scanner_fail(reader->scanner, "there are more than %d events", METRICS_MAX - 1);
    else if (type && metric_mismatch(metric, &model->metrics[index]))
        scanner_fail(reader->scanner, "%.80s cannot be added to that of an earlier file: it %s", metric->name,
                     metric_mismatch(metric, &model->metrics[index]));
    else if (metric->basis == TALLY_BASIS_ESTIMATED)
        model->metrics[index].basis = metric->basis;
    reader->is_refused = reader->scanner->failed;
    return reader->scanner->failed ? NONE : index;
}

/* The next value, which lasts as long as the model. */
static const char *text_keep(struct region_reader *reader)
{
    char *text = NULL;
    text_read(reader, &text);
    const char *const kept = model_text(reader->model, text);
    free(text);
    return kept;
}

static void definition_read(struct region_reader *reader)
{
    struct json_scanner *const scanner = reader->scanner;
    struct metric metric = metric_plain(model_text(reader->model, scanner->text), "");
    const char *component = NULL, *type = NULL;
    bool has_facts = false, is_unknown = false;
    if (scanner_peek(scanner) != '{')
        type = text_keep(reader);
    else
        for (scanner_enter(scanner, '{', "an event"); scanner_member(scanner);) {
            const char *const key = model_text(reader->model, scanner->text);
            const char **const field = key_is(reader, "component") ? &component
                                       : key_is(reader, "type")    ? &type
                                       : key_is(reader, "units")   ? &metric.unit
                                       : key_is(reader, "formula") ? &metric.formula
                                       : key_is(reader, "term")    ? &metric.term
                                                                   : NULL;
            has_facts |= key_is(reader, "aggregation");
            if (field)
                *field = text_keep(reader);
            else if (key_is(reader, "modes"))
                for (scanner_enter(scanner, '[', "the modes"); scanner_element(scanner);)
                    fact_set(&metric, key, text_keep(reader), &is_unknown);
            else if (scanner_peek(scanner) == '"')
                fact_set(&metric, key, text_keep(reader), &is_unknown);
            else
                scanner_skip(scanner);
        }
    reader->is_refused |= is_unknown && !scanner->failed;
    if (is_unknown)
        scanner_fail(scanner, FACT_UNKNOWN, metric.name);
    if (!has_facts)
        importer_guess(&metric, component, reader->is_from_tally);
    metric_define(reader, &metric, type);
    if (metric.basis == TALLY_BASIS_INSTRUMENTED || (component && strcmp(component, "instrument") == 0))
        model_mark_instrumented(reader->model);
}

static void definitions_read(struct region_reader *reader)
{
    for (scanner_enter(reader->scanner, '{', "\"event_definitions\""); scanner_member(reader->scanner);)
        definition_read(reader);
    model_link_ratios(reader->model);
}

static void notes_read(struct region_reader *reader)
{
    for (scanner_enter(reader->scanner, '[', "the notes"); scanner_element(reader->scanner);)
        if (scanner_scalar(reader->scanner))
            model_note(reader->model, "%s", reader->scanner->text);
}

static void stamp_read(struct region_reader *reader)
{
    struct json_scanner *const scanner = reader->scanner;
    struct model *const model = reader->model;
    long long rank = -1, pid = -1, ranks = 0;
    reader->is_from_tally = true;
    for (scanner_enter(scanner, '{', "\"tally\""); scanner_member(scanner);) {
        name_t *const name = key_is(reader, "host")  ? &reader->process.host
                             : key_is(reader, "job") ? &reader->process.run
                                                     : NULL;
        if (name) {
            if (scanner_scalar(scanner))
                *name = model_name(model, scanner->text);
        } else if (key_is(reader, "format")) {
            if (scanner_scalar(scanner) && (reader->is_refused = !key_is(reader, "1")))
                scanner_fail(scanner,
                             "the report is in format %.20s, and this tally reads format 1; use a newer one",
                             scanner->text);
        } else if (key_is(reader, "rank")) {
            whole_read(reader, "the rank", 0, INT_MAX, &rank);
        } else if (key_is(reader, "pid")) {
            whole_read(reader, "the process id", 0, INT_MAX, &pid);
        } else if (key_is(reader, "ranks")) {
            whole_read(reader, "the number of ranks", 0, INT_MAX, &ranks);
        } else if (key_is(reader, "unfinished")) {
            if (scanner_scalar(scanner))
                ++*(key_is(reader, "running") ? &model->running : &model->unfinished);
        } else {
            model->terminated += key_is(reader, "ended_by");
            scanner_skip(scanner);
        }
    }
    if (ranks > model->expected_ranks)
        model->expected_ranks = ranks;
    reader->process.rank = (int32_t)rank;
    reader->process.pid = (int32_t)pid;
}

/* A number, or an object with the region's value beside those of its reads or its extremes. */
static void measure_read(struct region_reader *reader, struct measure *measure, bool *is_mean)
{
    struct json_scanner *const scanner = reader->scanner;
    long double value = NAN, least = NAN, most = NAN;
    bool found = false, estimated = false;
    *is_mean = false;
    if (scanner_peek(scanner) != '{')
        found = scanner_number(scanner, &value);
    else
        for (scanner_enter(scanner, '{', "a count"); scanner_member(scanner);) {
            if (key_is(reader, "region_value") || key_is(reader, "total") || key_is(reader, "avg")) {
                *is_mean = key_is(reader, "avg");
                found = scanner_number(scanner, &value);
            } else if (key_is(reader, "min") || key_is(reader, "max")) {
                scanner_number(scanner, key_is(reader, "min") ? &least : &most);
            } else {
                estimated |= key_is(reader, "counted_nsec");
                scanner_skip(scanner);
            }
        }
    if (!found)
        scanner_fail(scanner, "a count has no \"region_value\"");
    *measure = (struct measure){.sum = value,
                                .least = (double)least,
                                .most = (double)most,
                                .calls = !isnan(value),
                                .share = 1,
                                .is_scaled = estimated};
}

static void event_read(struct region_reader *reader)
{
    /* Events come in the same order in every region. */
    const struct model *const model = reader->model;
    uint32_t metric = reader->last_metric + 1;
    if (metric >= model->metric_count || !key_is(reader, model->metrics[metric].name))
        metric = model_find_metric(model, reader->scanner->text);
    if (metric == NONE) {
        struct metric undefined = metric_plain(reader->scanner->text, "");
        importer_guess(&undefined, NULL, reader->is_from_tally);
        if ((metric = metric_define(reader, &undefined, NULL)) == NONE)
            return;
    }
    reader->last_metric = metric;
    measure_read(reader, &reader->measures[metric], &reader->is_mean[metric]);
}

static void fields_read(struct region_reader *reader)
{
    struct json_scanner *const scanner = reader->scanner;
    struct region_call *const call = &reader->call;
    memset(reader->measures, 0, reader->model->metric_count * sizeof *reader->measures);
    reader->cycles.calls = 0;
    reader->last_metric = METRIC_TIME;
    call->parent = -1;
    call->calls = 1;
    long long calls = 0;
    bool unused;
    for (scanner_enter(scanner, '{', "a region"); scanner_member(scanner);) {
        if (key_is(reader, "name"))
            text_read(reader, &call->name);
        else if (key_is(reader, "parent_region_id"))
            whole_read(reader, "a parent_region_id", -1, REGION_ID_MAX, &call->parent);
        else if (key_is(reader, "real_time_nsec"))
            measure_read(reader, &reader->measures[METRIC_TIME], &unused);
        else if (key_is(reader, "cycles") && reader->cycles.calls == 0)
            measure_read(reader, &reader->cycles, &unused);
        else if (!key_is(reader, "region_count"))
            event_read(reader);
        else if (whole_read(reader, "a region_count", 0, 1LL << 53, &calls))
            call->calls = (double)calls;
    }
}

/* Tally adds the events that a region lacks to its name, for the sake of PAPI's script. */
static void name_restore(struct region_reader *reader)
{
    static const char mark[] = " [not counted: ";
    char *last = NULL;
    for (char *found = reader->call.name; (found = strstr(found, mark)); found++)
        last = found;
    for (size_t i = METRIC_TIME + 1; last && i < reader->model->metric_count; i++) {
        const char *const event = reader->model->metrics[i].name;
        if (reader->measures[i].calls == 0 && strncmp(last + strlen(mark), event, strlen(event)) == 0) {
            *last = '\0';
            return;
        }
    }
}

/* Turns what the file says into sums over the region's calls. */
static bool measures_complete(struct region_reader *reader)
{
    struct measure *const time = &reader->measures[METRIC_TIME];
    if (time->calls == 0 && reader->cycles.calls > 0 && reader->mhz > 0)
        *time = (struct measure){
            .sum = reader->cycles.sum * 1000 / reader->mhz, .least = NAN, .calls = 1, .share = 1};
    if (time->calls == 0 || time->sum < 0)
        return scanner_fail(reader->scanner, "region '%.80s' has no time", reader->call.name);

    const double calls = reader->call.calls;
    for (size_t i = 0; i < reader->model->metric_count; i++) {
        struct measure *const measure = &reader->measures[i];
        if (measure->calls == 0)
            continue;
        if (reader->is_mean[i])
            reader->model->metrics[i].aggregation = TALLY_AGGREGATION_LEVEL;
        if (isnan(measure->least) || isnan(measure->most))
            measure->least = measure->most = calls == 1 ? (double)measure->sum : NAN;
        if (!metric_is_sum(&reader->model->metrics[i]))
            measure->sum *= calls;
        measure->calls = calls;
        measure->time = (double)time->sum;
    }
    return true;
}

static void region_add(struct region_reader *reader)
{
    struct region_call *const call = &reader->call;
    if (!reader->scanner->failed && !call->name)
        scanner_fail(reader->scanner, "a region has no \"name\"");
    if (!reader->scanner->failed && call->name &&
        (call->open || call->calls == 0 || measures_complete(reader))) {
        if (!call->open)
            name_restore(reader);
        call->open |= call->calls == 0;
        call->measures = reader->measures;
        call->measure_count = reader->model->metric_count;
        const char *const fault = lineage_add(&reader->lineage, call);
        reader->is_refused = fault == lineage_too_many;
        if (fault)
            scanner_fail(reader->scanner, "%s", fault);
    }
    free(call->name);
    call->name = NULL;
}

/* From 7.0: an object of calls, by number. */
static void numbered_regions_read(struct region_reader *reader, bool open)
{
    struct json_scanner *const scanner = reader->scanner;
    for (scanner_enter(scanner, '{', "the regions"); scanner_member(scanner);) {
        char *end;
        reader->call =
            (struct region_call){.id = strtoll(scanner->text, &end, 10), .open = open, .holds_later = open};
        if (*end || end == scanner->text || reader->call.id < 0 || reader->call.id > REGION_ID_MAX)
            scanner_fail(scanner, "expected a region's number, and found '%.40s'", scanner->text);
        fields_read(reader);
        region_add(reader);
    }
}

/* In 6.0: an array of objects, each with one name for its key and the totals of its calls. */
static void named_regions_read(struct region_reader *reader)
{
    struct json_scanner *const scanner = reader->scanner;
    for (scanner_enter(scanner, '[', "the regions"); scanner_element(scanner);) {
        for (scanner_enter(scanner, '{', "a region"); scanner_member(scanner);) {
            reader->call = (struct region_call){.id = -1, .name = xstrdup(scanner->text)};
            fields_read(reader);
            reader->call.parent = -1;
            region_add(reader);
        }
    }
}

static void regions_read(struct region_reader *reader)
{
    if (scanner_peek(reader->scanner) == '[')
        named_regions_read(reader);
    else
        numbered_regions_read(reader, false);
}

static void estimates_read(struct region_reader *reader)
{
    region_estimates_read(reader->scanner, &reader->lineage);
}

/* Reads a value that was skipped, and comes back. */
static void revisit(struct region_reader *reader, struct scanner_mark mark,
                    void (*visit)(struct region_reader *))
{
    const struct scanner_mark here = scanner_mark(reader->scanner);
    if (mark.line && scanner_return(reader->scanner, mark)) {
        visit(reader);
        scanner_return(reader->scanner, here);
    }
}

static void thread_read(struct region_reader *reader)
{
    struct json_scanner *const scanner = reader->scanner;
    bool have_regions = false;
    struct scanner_mark regions = {0}, estimates = {0};
    long long lost = 0;
    reader->has_thread = true;
    lineage_begin(&reader->lineage, reader->model, reader->merge);
    for (scanner_enter(scanner, '{', "a thread"); scanner_member(scanner);) {
        if (key_is(reader, "regions")) {
            have_regions = true;
            if (reader->reordered) {
                regions = scanner_mark(scanner);
                scanner_skip(scanner);
            } else {
                regions_read(reader);
            }
        } else if (key_is(reader, "open_regions")) {
            if (have_regions && !reader->reordered)
                scanner_fail(scanner, "\"open_regions\" must come before \"regions\"");
            numbered_regions_read(reader, true);
        } else if (key_is(reader, "estimates") && have_regions && !reader->reordered) {
            estimates_read(reader);
        } else if (key_is(reader, "estimates")) {
            estimates = scanner_mark(scanner);
            scanner_skip(scanner);
        } else if (!key_is(reader, "lost_regions")) {
            scanner_skip(scanner);
        } else if (whole_read(reader, "lost_regions", 0, 1LL << 40, &lost) &&
                   reader->model->lost_calls < 1LL << 60) {
            reader->model->lost_calls += lost;
        }
    }
    if (!have_regions)
        scanner_fail(scanner, "a thread has no \"regions\"");
    revisit(reader, regions, regions_read);
    const char *const fault = scanner->failed ? NULL : lineage_finish(&reader->lineage);
    if (fault)
        scanner_fail(scanner, "%s", fault);
    revisit(reader, estimates, estimates_read);
    lineage_free(&reader->lineage);
    merge_end_thread(reader->merge);
}

static void threads_read(struct region_reader *reader)
{
    struct json_scanner *const scanner = reader->scanner;
    const bool listed = scanner_peek(scanner) == '[';
    scanner_enter(scanner, listed ? '[' : '{', "the threads");
    while (listed ? scanner_element(scanner) : scanner_member(scanner)) {
        /* Sorted as text, thread 10 comes before thread 2. */
        const size_t digits = listed || !reader->reordered ? 0 : strspn(scanner->text, "0123456789");
        if (digits > 0 && digits < 9 && !scanner->text[digits])
            merge_number_thread(reader->merge, (int32_t)strtol(scanner->text, NULL, 10));
        thread_read(reader);
    }
}

/* The events need the stamp, and the threads need the events. In a file whose keys have been reordered, each
 * waits for what it needs. */
static void document_read(struct region_reader *reader)
{
    struct json_scanner *const scanner = reader->scanner;
    struct scanner_mark threads = {0}, definitions = {0};
    bool have_threads = false, have_definitions = false, have_version = false;
    const char *other_format = "this is no report on regions: it has no \"threads\"";
    long double mhz;
    if (scanner_peek(scanner) == JSON_END)
        scanner_fail(scanner, "the file is empty");
    for (scanner_enter(scanner, '{', "a report"); scanner_member(scanner);) {
        have_version |= key_is(reader, "papi_version") || key_is(reader, "tally");
        if (key_is(reader, "tally")) {
            stamp_read(reader);
        } else if (key_is(reader, "notes")) {
            notes_read(reader);
        } else if (key_is(reader, "cpu_info")) {
            reader->model->cpu = text_keep(reader);
        } else if (key_is(reader, "cpu in mhz")) {
            reader->mhz = scanner_number(scanner, &mhz) && mhz >= 1 ? (double)mhz : 0;
        } else if (key_is(reader, "event_definitions") && have_version) {
            definitions_read(reader);
            have_definitions = true;
        } else if (key_is(reader, "event_definitions")) {
            definitions = scanner_mark(scanner);
            scanner_skip(scanner);
        } else if (key_is(reader, "format")) {
            reader->is_refused = true;
            scanner_fail(scanner,
                         "this is the output of `tally report` or `tally diff`; give what that read");
        } else if (!key_is(reader, "threads")) {
            if (key_is(reader, "ranks"))
                other_format = "this is papi_hl_output_writer's output; give the folder that it read";
            reader->model->damaged_journals += key_is(reader, "damaged");
            scanner_skip(scanner);
        } else if (have_threads) {
            scanner_fail(scanner, "\"threads\" appears twice");
        } else if ((have_threads = true) && (have_definitions || reader->mhz > 0)) {
            threads_read(reader);
        } else {
            threads = scanner_mark(scanner);
            scanner_skip(scanner);
        }
    }
    if (scanner_peek(scanner) != JSON_END)
        scanner_fail(scanner, "there is more after the report; keep each report in a file of its own");
    revisit(reader, definitions, definitions_read);
    reader->is_refused |= !have_threads && !scanner->failed;
    if (!have_threads)
        scanner_fail(scanner, "%s", other_format);
    reader->reordered = true;
    revisit(reader, threads, threads_read);
}

char *region_json_read(struct model *model, struct merge *merge, gzFile file, struct process process,
                       bool *is_damage)
{
    if (model->kind == MODEL_EMPTY) {
        struct metric time = metric_plain("time", "ns");
        time.is_time = true;
        model->kind = MODEL_REGIONS;
        model->elapsed = model->main_metric = model_add_metric(model, &time);
    }
    struct region_reader reader = {
        .scanner = scanner_new(file),
        .model = model,
        .merge = merge,
        .process = process,
        .measures = xreallocarray(NULL, METRICS_MAX, sizeof(struct measure)),
    };
    document_read(&reader);
    if (reader.has_thread || !reader.scanner->failed)
        merge_end_process(merge, &reader.process);
    *is_damage = !reader.is_refused;
    free(reader.measures);
    return scanner_finish(reader.scanner);
}
