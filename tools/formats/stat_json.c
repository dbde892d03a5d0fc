#include "formats/stat_json.h"

#include "common/alloc.h"
#include "common/json.h"
#include "formats/facts.h"
#include "formats/importer.h"
#include "model/counts.h"
#include "model/derived.h"
#include "model/notes.h"
#include "model/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { FORMAT_VERSION = 1 };

/* Writing */

static json_t *with_spread(json_t *object, const struct figure *figure)
{
    const struct spread *const runs = &figure->runs;
    if (runs->count < 2)
        return object;
    json_set(object, "stddev", json_double(spread_deviation(runs)));
    json_set(object, "min", json_double(runs->least));
    json_set(object, "max", json_double(runs->most));
    if (figure->run_values) {
        json_set(object, "values", json_array());
        for (long long i = 0; i < runs->count; i++)
            json_array_append_new(json_object_get(object, "values"), json_exact(figure->run_values[i]));
    }
    return object;
}

static void text_set(json_t *object, const char *key, const char *text)
{
    if (*text)
        json_set(object, key, json_text(text));
}

static json_t *event_json(const struct model *model, const struct derived_list *derived, uint32_t index)
{
    const struct metric *const metric = &model->metrics[index];
    const struct figure *const figure = figure_at(model, 0, index);
    json_t *const event =
        json_pack("{so so so so}", "name", json_text(metric->name), "value", json_exact(figure->total),
                  "unit", json_text(metric->unit), "share", json_double(counts_share(model, index)));
    range_json(event, figure_range(figure));
    const struct derived *const ratio = derived_beside(derived, model, index);
    if (ratio)
        json_set(event, "ratio",
                 range_json(json_pack("{so ss}", "value", json_double(derived_at(ratio, model, 0)), "unit",
                                      ratio->phrase),
                            derived_range(ratio, model, 0)));
    text_set(event, "group", metric->group);
    text_set(event, "note", metric->note);
    text_set(event, "description", metric->description);
    return facts_json(with_spread(event, figure), metric);
}

static void target_describe(json_t *report, const struct model *model)
{
    const struct target_command *const target = &model->target;
    if (target->pid)
        json_set(report, "pid", json_integer(target->pid));
    if (target->cpus)
        json_set(report, "cpus", json_text(target->cpus));
    if (target->argv) {
        json_t *const words = json_array();
        for (char *const *word = target->argv; *word; word++)
            json_array_append_new(words, json_text(*word));
        json_set(report, "command", words);
        if (WIFSIGNALED(target->status))
            json_set(report, "signal", json_integer(WTERMSIG(target->status)));
        else
            json_set(report, "exit_status", json_integer(WEXITSTATUS(target->status)));
    }
    json_set(report, "runs", json_integer(target->runs));
}

static void process_describe(json_t *report, const struct model *model)
{
    if (model->process_count > 1)
        json_set(report, "processes", json_integer(model->process_count));
    if (model->was_partial || (model->process_count > 1 && model->missing_ranks))
        json_set(report, "partial", json_true());
    if (model->process_count != 1)
        return;
    text_set(report, "host", text_of(model, model->processes->host));
    if (model->processes->rank < 0)
        return;
    json_set(report, "rank", json_integer(model->processes->rank));
    if (model->expected_ranks)
        json_set(report, "ranks", json_integer(model->expected_ranks));
    text_set(report, "job", text_of(model, model->processes->run));
}

void stat_json_write(struct model *model, double time, FILE *out)
{
    json_t *const report = json_pack("{si}", "version", FORMAT_VERSION);
    json_t *const events = json_array(), *const skipped = json_array(), *const seconds = json_object();
    json_t *const metrics = json_object();
    if (isnan(time))
        target_describe(report, model);
    else
        json_set(report, "time", json_double(time));
    process_describe(report, model);
    struct derived_list derived = derived_find(model);
    for (uint32_t i = 0; i < model->metric_count; i++) {
        const struct metric *const metric = &model->metrics[i];
        const struct figure *const figure = figure_at(model, 0, i);
        if (*metric->why_missing)
            json_array_append_new(skipped, json_pack("{so so}", "name", json_text(metric->name), "reason",
                                                     json_text(metric->why_missing)));
        else if (!metric->is_time && (metric_is_sum(metric) || !model->target.has_intervals))
            json_array_append_new(events, event_json(model, &derived, i));
        else if (metric->is_time && !isnan(figure->total))
            json_set(seconds, metric->name,
                     with_spread(json_pack("{so}", "value", json_double((double)figure->total)), figure));
    }
    for (const struct derived *item = derived.items; item < derived.items + derived.named; item++)
        json_set(metrics, item->name,
                 range_json(json_pack("{so ss}", "value", json_double(derived_at(item, model, 0)), "unit",
                                      item->unit),
                            derived_range(item, model, 0)));
    free(derived.items);
    json_set(report, "user_only", json_boolean(model->target.user_only));
    if (model->metrics[TIME_ELAPSED].basis == TALLY_BASIS_INSTRUMENTED)
        json_set(report, "instrumented", json_true());
    json_set(report, "seconds", seconds);
    json_set(report, "events", events);
    json_set(report, "derived", metrics);
    json_set(report, "skipped", skipped);
    json_set(report, "notes", notes_json(model));
    json_finish(report, out, !isnan(time));
}

/* Reading */

bool stat_json_has_key(const char *key, size_t length)
{
    static const char *const keys[] = {"version",   "command",      "pid",     "signal", "exit_status",
                                       "runs",      "time",         "seconds", "events", "derived",
                                       "skipped",   "user_only",    "host",    "rank",   "job",
                                       "processes", "instrumented", "cpus",    "partial"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strlen(keys[i]) == length && strncmp(keys[i], key, length) == 0)
            return true;
    return false;
}

struct stat_reader {
    struct model *model;
    struct merge *merge;
    json_t *report;
    struct measure measures[METRICS_MAX];
    struct spread runs[METRICS_MAX];
    double *run_values[METRICS_MAX];
    double elapsed;
};

static const char *text_in(const json_t *object, const char *key)
{
    const char *const text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* -1 unless it is a whole number that an int holds. A script that rewrites a file may spell 1 as 1.0. */
static int32_t number_in(const json_t *object, const char *key)
{
    const json_t *const value = json_object_get(object, key);
    const double number = json_is_number(value) ? json_number_value(value) : -1;
    return number >= 0 && number <= INT32_MAX && number == floor(number) ? (int32_t)number : -1;
}

/* Release 0.1 gave a rate to each sum that it could, and wrote other whole numbers only for levels and times.
 */
static void event_import(struct metric *metric, const json_t *event, const json_t *report)
{
    const struct unit *const unit = unit_find(metric->unit);
    const json_t *const value = json_object_get(event, "value");
    const bool has_rate = json_object_get(event, "ratio");
    if (!has_rate && !(unit && *unit->base == 's'))
        metric->aggregation =
            json_is_integer(value) && *metric->unit ? TALLY_AGGREGATION_LEVEL : TALLY_AGGREGATION_RATIO;
    importer_guess(metric, NULL, true);
    if (!metric->modes && metric->role != TALLY_ROLE_NONE && metric->role != TALLY_ROLE_CLOCK &&
        strcmp(metric->note, "from getrusage") != 0)
        metric->modes =
            PAPI_DOM_USER | (json_is_true(json_object_get(report, "user_only")) ? 0 : PAPI_DOM_KERNEL);
    if (json_is_null(value) && metric->role != TALLY_ROLE_NONE)
        metric->aggregation = TALLY_AGGREGATION_SUM;
}

static char *facts_read(struct metric *metric, json_t *event, const json_t *report)
{
    bool is_unknown = false;
    const char *key;
    json_t *value, *word;
    size_t i;
    metric->group = text_in(event, "group");
    metric->note = text_in(event, "note");
    metric->description = text_in(event, "description");
    metric->formula = text_in(event, "formula");
    json_object_foreach(event, key, value)
    {
        if (json_is_string(value))
            fact_set(metric, key, json_string_value(value), &is_unknown);
        json_array_foreach(value, i, word)
            fact_set(metric, key, json_is_string(word) ? json_string_value(word) : "", &is_unknown);
    }
    if (!json_object_get(event, "aggregation"))
        event_import(metric, event, report);
    return is_unknown ? xasprintf(FACT_UNKNOWN, metric->name) : NULL;
}

static char *value_read(struct stat_reader *reader, uint32_t index, const json_t *item)
{
    const struct metric *const metric = &reader->model->metrics[index];
    const json_t *const value = json_object_get(item, "value"), *const share = json_object_get(item, "share");
    if (!json_is_null(value) && !(json_is_number(value) && fabs(json_number_value(value)) < 1e100))
        return xasprintf("the \"value\" of %.80s must be a number, or null", metric->name);
    const long double number = json_is_null(value)      ? NAN
                               : json_is_integer(value) ? (long double)json_integer_value(value)
                                                        : json_real_value(value);
    reader->measures[index] =
        counts_measure(number, json_is_number(share) ? fmin(fmax(json_number_value(share), 0), 1) : 1,
                       index == reader->model->elapsed ? (double)number : reader->elapsed);
    const json_t *const low = json_object_get(item, "low"), *const high = json_object_get(item, "high");
    if (json_is_number(low))
        reader->measures[index].below = fmax(0, (double)number - json_number_value(low));
    if (json_is_number(high))
        reader->measures[index].above = fmax(0, json_number_value(high) - (double)number);
    if (isnan(number) && json_number_value(share) > 0)
        reader->model->metrics[index].divides_by_zero = true;
    const double deviation = json_number_value(json_object_get(item, "stddev"));
    /* A run that gave the event no value is not among its values. */
    const json_t *const values = json_object_get(item, "values");
    const int32_t runs =
        json_is_array(values) ? (int32_t)json_array_size(values) : number_in(reader->report, "runs");
    free(reader->run_values[index]);
    reader->run_values[index] = json_is_array(values) ? xcalloc(runs, sizeof(double)) : NULL;
    for (size_t i = 0; i < json_array_size(values); i++)
        reader->run_values[index][i] = json_number_value(json_array_get(values, i));
    reader->runs[index] = (struct spread){0};
    if (runs > 1 && json_is_number(json_object_get(item, "stddev")))
        reader->runs[index] = (struct spread){.count = runs,
                                              .sum = (double)number * runs,
                                              .mean = (double)number,
                                              .least = json_number_value(json_object_get(item, "min")),
                                              .most = json_number_value(json_object_get(item, "max")),
                                              .squares = deviation * deviation * (runs - 1)};
    return NULL;
}

static char *event_read(struct stat_reader *reader, json_t *event, bool is_skipped)
{
    struct model *const model = reader->model;
    struct metric metric = metric_plain(text_in(event, "name"), text_in(event, "unit"));
    if (!*metric.name)
        return xstrdup("an event has no \"name\"");
    char *const error = is_skipped ? NULL : facts_read(&metric, event, reader->report);
    if (error)
        return error;
    metric.why_missing = !is_skipped                 ? ""
                         : *text_in(event, "reason") ? text_in(event, "reason")
                                                     : "the file gives no reason";
    uint32_t index = model_find_metric(model, metric.name);
    if (index == NONE && (index = model_add_metric(model, &metric)) == NONE)
        return xasprintf("there are more than %d events", METRICS_MAX - TIMES);
    if (is_skipped)
        return NULL;
    if (*model->metrics[index].why_missing)
        model_set_metric(model, index, &metric);
    /* Release 0.1 leaves it to be guessed how an event with no value adds up. */
    const bool is_sure =
        json_object_get(event, "aggregation") || !json_is_null(json_object_get(event, "value"));
    const char *const mismatch = is_sure ? metric_mismatch(&metric, &model->metrics[index]) : NULL;
    return mismatch ? xasprintf("%.80s cannot be added to what came before: it %s", metric.name, mismatch)
                    : value_read(reader, index, event);
}

static bool command_is(const json_t *command, char *const *argv)
{
    size_t i = 0;
    for (; argv[i]; i++) {
        const char *const word = json_string_value(json_array_get(command, i));
        if (!word || strcmp(word, argv[i]) != 0)
            return false;
    }
    return i == json_array_size(command);
}

static void target_read(struct model *model, const json_t *report)
{
    struct target_command *const target = &model->target;
    const json_t *const command = json_object_get(report, "command"), *const notes =
                                                                          json_object_get(report, "notes");
    if (target->argv && json_is_array(command) && !command_is(command, target->argv))
        model_note(model, "The files are of different commands, of which only the first is named.");
    if (!target->argv && json_array_size(command) > 0) {
        target->argv = xcalloc(json_array_size(command) + 1, sizeof *target->argv);
        for (size_t i = 0; i < json_array_size(command); i++)
            target->argv[i] = (char *)model_text(model, json_string_value(json_array_get(command, i)));
    }
    const int32_t signal = number_in(report, "signal"), status = number_in(report, "exit_status"),
                  runs = number_in(report, "runs");
    if (!target->status)
        target->status = signal > 0 ? signal & 0x7f : status > 0 ? (status & 0xff) << 8 : 0;
    if (!target->cpus && *text_in(report, "cpus"))
        target->cpus = model_text(model, text_in(report, "cpus"));
    if (!target->pid && number_in(report, "pid") > 0)
        target->pid = number_in(report, "pid");
    target->runs = runs > 1 && (target->runs == 0 || runs == target->runs) ? runs : 1;
    model->was_partial |= json_is_true(json_object_get(report, "partial"));
    target->user_only |= json_is_true(json_object_get(report, "user_only"));
    if (number_in(report, "ranks") > model->expected_ranks)
        model->expected_ranks = number_in(report, "ranks");
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (json_is_string(json_array_get(notes, i)))
            model_note(model, "%s", json_string_value(json_array_get(notes, i)));
    if (!notes && target->user_only)
        model_note(model, NOTE_USER_ONLY);
    if (!notes)
        counts_note_ending(model, 0);
}

static char *report_read(struct stat_reader *reader)
{
    struct model *const model = reader->model;
    const json_t *const report = reader->report, *const seconds = json_object_get(report, "seconds");
    json_t *const events = json_object_get(report, "events"), *const skipped =
                                                                  json_object_get(report, "skipped");
    if (number_in(report, "version") > FORMAT_VERSION)
        return xasprintf("the counts are in format %d, and this tally reads format %d; use a newer one",
                         number_in(report, "version"), FORMAT_VERSION);
    if (number_in(report, "version") != FORMAT_VERSION || !json_is_array(events) ||
        !json_object_get(seconds, "elapsed"))
        return xstrdup(
            "this is not the output of `tally stat --json`: it lacks \"version\", \"seconds\" or \"events\"");
    reader->elapsed = json_number_value(json_object_get(json_object_get(seconds, "elapsed"), "value"));
    memset(reader->measures, 0, sizeof reader->measures);
    if (json_is_true(json_object_get(report, "instrumented")))
        model_mark_instrumented(model);
    char *error = NULL;
    for (uint32_t i = 0; !error && i < TIMES; i++)
        if (json_object_get(seconds, model->metrics[i].name))
            error = value_read(reader, i, json_object_get(seconds, model->metrics[i].name));
    for (size_t i = 0; !error && i < json_array_size(events); i++)
        error = event_read(reader, json_array_get(events, i), false);
    for (size_t i = 0; !error && i < json_array_size(skipped); i++)
        error = event_read(reader, json_array_get(skipped, i), true);
    if (error)
        return error;
    target_read(model, report);
    if (json_object_get(report, "time"))
        counts_add_interval(model, reader->merge, reader->measures);
    else
        merge_add(reader->merge, 0, 1, reader->measures, model->metric_count);
    return NULL;
}

static size_t lines_in(const char *text, size_t size)
{
    size_t count = 0;
    while (size--)
        count += *text++ == '\n';
    return count;
}

char *stat_json_read(struct model *model, struct merge *merge, const char *text, size_t size,
                     const char *path)
{
    if (model->kind == MODEL_EMPTY)
        counts_init(model);
    struct stat_reader *const reader = xcalloc(1, sizeof *reader);
    reader->model = model;
    reader->merge = merge;
    struct process process = PROCESS_UNKNOWN;
    char *error = NULL;
    bool is_first = true;
    for (size_t at = 0; !error && (at += strspn(text + at, " \t\r\n")) < size; is_first = false) {
        json_error_t fault;
        if (!(reader->report = json_loadb(text + at, size - at, JSON_DISABLE_EOF_CHECK, &fault)))
            error = xasprintf("line %zu: %s", lines_in(text, at) + fault.line, fault.text);
        else if (!is_first && !json_object_get(reader->report, "time"))
            error = xstrdup("there is more after the report; keep each report in a file of its own");
        else
            error = report_read(reader);
        const char *const job = text_in(reader->report, "job");
        process.rank = number_in(reader->report, "rank");
        process.host = model_name(model, text_in(reader->report, "host"));
        process.run = model_name(model, process.rank >= 0 ? job : path);
        json_decref(reader->report);
        at += fault.position;
    }
    merge_end_thread(merge);
    merge_end_process(merge, &process);
    /* The spread of a sum over files does not follow from theirs. */
    for (uint32_t i = 0; i < model->metric_count; i++) {
        struct figure *const figure =
            model->summary_count && i < model->summaries->figure_count ? &model->summaries->figures[i] : NULL;
        const bool is_kept = figure && !error && model->process_count == 1;
        if (figure) {
            free(figure->run_values);
            figure->runs = is_kept ? reader->runs[i] : (struct spread){0};
            figure->run_values = is_kept ? reader->run_values[i] : NULL;
        }
        if (!is_kept)
            free(reader->run_values[i]);
    }
    free(reader);
    return error;
}
