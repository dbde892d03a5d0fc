#include "regions/reader.h"

#include "common/alloc.h"
#include "regions/lineage.h"
#include "regions/scanner.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    struct scanner *scanner;
    struct run *run;
    struct lineage lineage;
    double mhz; /* PAPI 6.0 gives the time only in cycles */
    bool have_threads, have_definitions;
    bool reordered; /* its keys are not in the order in which they were written */

    /* The region being read. */
    struct call call;
    struct measure cycles;
    struct measure measures[METRICS_MAX];
    bool is_mean[METRICS_MAX];
    int last_metric;
};

static bool key_is(const struct reader *reader, const char *key)
{
    return strcmp(reader->scanner->text, key) == 0;
}

static bool whole_read(struct reader *reader, const char *what, long long least, long long most,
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

static void text_read(struct reader *reader, char **text)
{
    if (scanner_peek(reader->scanner) != '"' && scanner_peek(reader->scanner) != EOF)
        scanner_fail(reader->scanner, "expected text in double quotes");
    if (scanner_scalar(reader->scanner)) {
        free(*text);
        *text = xstrdup(reader->scanner->text);
    }
}

static enum scope scope_of(const char *component, const char *event)
{
    static const struct {
        const char *component;
        enum scope scope;
    } wide[] = {
        {"rapl", SCOPE_MACHINE},       {"powercap", SCOPE_MACHINE},  {"perf_event_uncore", SCOPE_MACHINE},
        {"net", SCOPE_MACHINE},        {"stealtime", SCOPE_MACHINE}, {"coretemp", SCOPE_MACHINE},
        {"infiniband", SCOPE_MACHINE}, {"nvml", SCOPE_MACHINE},      {"io", SCOPE_PROCESS},
        {"sde", SCOPE_PROCESS},
    };
    for (size_t i = 0; i < COUNT_OF(wide); i++) {
        const size_t length = strlen(wide[i].component);
        if (component ? strcmp(component, wide[i].component) == 0
                      : strncmp(event, wide[i].component, length) == 0 && event[length] == ':')
            return wide[i].scope;
    }
    return SCOPE_THREAD;
}

/* PAPI's reports give no units. */
static const char *units_of(const char *event)
{
    if (strstr(event, "RAPL_ENERGY_"))
        return "2^-32 Joules";
    return strstr(event, "ENERGY_UJ:") ? "uJ" : strstr(event, "_ENERGY:PACKAGE") ? "nJ" : "";
}

/* Any of the last three may be NULL. Returns the index, or -1 after an error. */
static int metric_define(struct reader *reader, const char *name, const char *component, const char *type,
                         const char *units)
{
    struct run *const run = reader->run;
    const bool averaged = type && strcmp(type, "delta") != 0;
    if (averaged && strcmp(type, "instant") != 0 && strcmp(type, "ratio") != 0 &&
        strcmp(type, "region-average") != 0) {
        scanner_fail(reader->scanner, "%.80s has the type '%.20s', which is not delta, instant or ratio",
                     name, type);
        return -1;
    }
    int metric = run_find_metric(run, name);
    if (metric < 0)
        metric =
            run_add_metric(run, name, units ? units : units_of(name), averaged, scope_of(component, name));
    if (metric < 0)
        scanner_fail(reader->scanner, "there are more than %d events", METRICS_MAX - 1);
    else if (type && run->metrics[metric].averaged != averaged)
        scanner_fail(reader->scanner, "%.80s is of the type '%.20s' here, and of another in an earlier file",
                     name, type);
    return reader->scanner->error ? -1 : metric;
}

static void definitions_read(struct reader *reader)
{
    struct scanner *const scanner = reader->scanner;
    reader->have_definitions = true;
    scanner_enter(scanner, '{', "\"event_definitions\"");
    while (scanner_member(scanner)) {
        char *name = xstrdup(scanner->text), *component = NULL, *type = NULL, *units = NULL;
        if (scanner_peek(scanner) != '{')
            text_read(reader, &type);
        else
            for (scanner_enter(scanner, '{', "an event"); scanner_member(scanner);) {
                char **const field = key_is(reader, "component") ? &component
                                     : key_is(reader, "type")    ? &type
                                     : key_is(reader, "units")   ? &units
                                                                 : NULL;
                if (field)
                    text_read(reader, field);
                else
                    scanner_skip(scanner);
            }
        metric_define(reader, name, component, type, units);
        free(name);
        free(component);
        free(type);
        free(units);
    }
}

static void job_read(struct reader *reader)
{
    struct run *const run = reader->run;
    if (scanner_scalar(reader->scanner) && !run->job)
        run->job = xstrdup(reader->scanner->text);
    run->mixed_jobs |= run->job && !key_is(reader, run->job);
}

static void stamp_read(struct reader *reader)
{
    struct scanner *const scanner = reader->scanner;
    struct run *const run = reader->run;
    struct process *const process = &run->processes[run->process_count - 1];
    long long rank = -1, pid = -1, number = 0;
    for (scanner_enter(scanner, '{', "\"tally\""); scanner_member(scanner);) {
        if (key_is(reader, "format")) {
            if (scanner_scalar(scanner) && !key_is(reader, "1"))
                scanner_fail(scanner,
                             "the report is in format %.20s, and this tally reads format 1; use a newer one",
                             scanner->text);
        } else if (key_is(reader, "rank")) {
            whole_read(reader, "the rank", 0, INT_MAX, &rank);
        } else if (key_is(reader, "pid")) {
            whole_read(reader, "the process id", 0, INT_MAX, &pid);
        } else if (key_is(reader, "ranks")) {
            if (whole_read(reader, "the number of ranks", 0, INT_MAX, &number) &&
                number > run->expected_ranks)
                run->expected_ranks = number;
        } else if (key_is(reader, "host")) {
            if (scanner_scalar(scanner))
                process->host = run_add_host(run, scanner->text);
        } else if (key_is(reader, "job")) {
            job_read(reader);
        } else {
            run->terminated += key_is(reader, "ended_by");
            scanner_skip(scanner);
        }
    }
    process->is_rank = rank >= 0;
    process->number = rank >= 0 ? rank : pid;
}

/* A number, or an object with the region's value beside those of its reads or its extremes. */
static void measure_read(struct reader *reader, struct measure *measure, bool *is_mean)
{
    struct scanner *const scanner = reader->scanner;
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
                                .estimated = estimated};
}

static void event_read(struct reader *reader)
{
    /* Events come in the same order in every region. */
    const struct run *const run = reader->run;
    int metric = reader->last_metric + 1;
    if ((size_t)metric >= run->metric_count || !key_is(reader, run->metrics[metric].name))
        metric = metric_define(reader, reader->scanner->text, NULL, NULL, NULL);
    if (metric < 0)
        return;
    reader->last_metric = metric;
    measure_read(reader, &reader->measures[metric], &reader->is_mean[metric]);
}

static void fields_read(struct reader *reader)
{
    struct scanner *const scanner = reader->scanner;
    struct call *const call = &reader->call;
    memset(reader->measures, 0, reader->run->metric_count * sizeof *reader->measures);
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
static void name_restore(struct reader *reader)
{
    static const char mark[] = " [not counted: ";
    char *last = NULL;
    for (char *found = reader->call.name; (found = strstr(found, mark)); found++)
        last = found;
    for (size_t i = METRIC_TIME + 1; last && i < reader->run->metric_count; i++) {
        const char *const event = reader->run->metrics[i].name;
        if (reader->measures[i].calls == 0 && strncmp(last + strlen(mark), event, strlen(event)) == 0) {
            *last = '\0';
            return;
        }
    }
}

/* Turns what the file says into sums over the region's calls. */
static bool measures_complete(struct reader *reader)
{
    struct measure *const time = &reader->measures[METRIC_TIME];
    if (time->calls == 0 && reader->cycles.calls > 0 && reader->mhz > 0)
        *time = (struct measure){.sum = reader->cycles.sum * 1000 / reader->mhz, .least = NAN, .calls = 1};
    if (time->calls == 0 || time->sum < 0)
        return scanner_fail(reader->scanner, "region '%.80s' has no time", reader->call.name);

    const double calls = reader->call.calls;
    for (size_t i = 0; i < reader->run->metric_count; i++) {
        struct measure *const measure = &reader->measures[i];
        if (measure->calls == 0)
            continue;
        if (reader->is_mean[i])
            reader->run->metrics[i].averaged = true;
        if (isnan(measure->least) || isnan(measure->most))
            measure->least = measure->most = calls == 1 ? (double)measure->sum : NAN;
        if (reader->run->metrics[i].averaged)
            measure->sum *= calls;
        measure->calls = calls;
        measure->time = (double)time->sum;
    }
    return true;
}

static void region_add(struct reader *reader)
{
    struct call *const call = &reader->call;
    if (!reader->scanner->error && !call->name)
        scanner_fail(reader->scanner, "a region has no \"name\"");
    if (!reader->scanner->error && call->name &&
        (call->open || call->calls == 0 || measures_complete(reader))) {
        if (!call->open)
            name_restore(reader);
        call->open |= call->calls == 0;
        call->measures = reader->measures;
        call->measure_count = reader->run->metric_count;
        const char *const fault = lineage_add(&reader->lineage, call);
        if (fault)
            scanner_fail(reader->scanner, "%s", fault);
    }
    free(call->name);
    call->name = NULL;
}

/* From 7.0: an object of calls, by number. */
static void numbered_regions_read(struct reader *reader, bool open)
{
    struct scanner *const scanner = reader->scanner;
    for (scanner_enter(scanner, '{', "the regions"); scanner_member(scanner);) {
        char *end;
        reader->call =
            (struct call){.id = strtoll(scanner->text, &end, 10), .open = open, .holds_later = open};
        if (*end || end == scanner->text || reader->call.id < 0 || reader->call.id > REGION_ID_MAX)
            scanner_fail(scanner, "expected a region's number, and found '%.40s'", scanner->text);
        fields_read(reader);
        region_add(reader);
    }
}

/* In 6.0: an array of objects, each with one name for its key and the totals of its calls. */
static void named_regions_read(struct reader *reader)
{
    struct scanner *const scanner = reader->scanner;
    for (scanner_enter(scanner, '[', "the regions"); scanner_element(scanner);) {
        for (scanner_enter(scanner, '{', "a region"); scanner_member(scanner);) {
            reader->call = (struct call){.id = -1, .name = xstrdup(scanner->text)};
            fields_read(reader);
            reader->call.parent = -1;
            region_add(reader);
        }
    }
}

static void regions_read(struct reader *reader)
{
    if (scanner_peek(reader->scanner) == '[')
        named_regions_read(reader);
    else
        numbered_regions_read(reader, false);
}

/* Reads a value that was skipped, and comes back. */
static void revisit(struct reader *reader, struct scanner_mark mark, void (*visit)(struct reader *))
{
    const struct scanner_mark here = scanner_mark(reader->scanner);
    if (mark.line && scanner_return(reader->scanner, mark)) {
        visit(reader);
        scanner_return(reader->scanner, here);
    }
}

static void thread_read(struct reader *reader)
{
    struct scanner *const scanner = reader->scanner;
    bool have_regions = false;
    struct scanner_mark regions = {0};
    long long lost = 0;
    lineage_begin(&reader->lineage, reader->run);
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
        } else if (!key_is(reader, "lost_regions")) {
            scanner_skip(scanner);
        } else if (whole_read(reader, "lost_regions", 0, 1LL << 40, &lost) &&
                   reader->run->lost_regions < 1LL << 60) {
            reader->run->lost_regions += lost;
        }
    }
    if (!have_regions)
        scanner_fail(scanner, "a thread has no \"regions\"");
    revisit(reader, regions, regions_read);
    const char *const fault = scanner->error ? NULL : lineage_finish(&reader->lineage);
    if (fault)
        scanner_fail(scanner, "%s", fault);
    lineage_free(&reader->lineage);
    run_end_thread(reader->run);
}

static void threads_read(struct reader *reader)
{
    struct scanner *const scanner = reader->scanner;
    const bool listed = scanner_peek(scanner) == '[';
    scanner_enter(scanner, listed ? '[' : '{', "the threads");
    while (listed ? scanner_element(scanner) : scanner_member(scanner))
        thread_read(reader);
}

static void document_read(struct reader *reader)
{
    struct scanner *const scanner = reader->scanner;
    struct scanner_mark threads = {0};
    bool summary = false;
    long double mhz;
    if (scanner_peek(scanner) == EOF)
        scanner_fail(scanner, "the file is empty");
    for (scanner_enter(scanner, '{', "a report on regions"); scanner_member(scanner);) {
        if (key_is(reader, "tally")) {
            stamp_read(reader);
        } else if (key_is(reader, "cpu_info")) {
            text_read(reader, &reader->run->cpu);
        } else if (key_is(reader, "cpu in mhz")) {
            reader->mhz = scanner_number(scanner, &mhz) && mhz >= 1 ? (double)mhz : 0;
        } else if (key_is(reader, "event_definitions")) {
            definitions_read(reader);
        } else if (!key_is(reader, "threads")) {
            summary |= key_is(reader, "ranks");
            scanner_skip(scanner);
        } else if (reader->have_threads) {
            scanner_fail(scanner, "\"threads\" appears twice");
        } else if ((reader->have_threads = true) && (reader->have_definitions || reader->mhz > 0)) {
            threads_read(reader);
        } else {
            /* What they need may yet come, in a file whose keys have been reordered. */
            threads = scanner_mark(scanner);
            scanner_skip(scanner);
        }
    }
    if (scanner_peek(scanner) != EOF)
        scanner_fail(scanner, "there is more after the report; keep each report in a file of its own");
    if (!reader->have_threads)
        scanner_fail(scanner, summary ? "this is papi_hl_output_writer's output; give the folder that it read"
                                      : "this is no report on regions: it has no \"threads\"");
    reader->reordered = true;
    revisit(reader, threads, threads_read);
}

char *reader_read(struct run *run, FILE *file)
{
    struct reader *const reader = xcalloc(1, sizeof *reader);
    reader->scanner = scanner_new(file);
    reader->run = run;
    document_read(reader);
    char *const error = reader->scanner->error ? xstrdup(reader->scanner->error) : NULL;
    scanner_free(reader->scanner);
    free(reader);
    return error;
}
