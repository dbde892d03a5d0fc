#include "views/graph.h"

#include "common/alloc.h"
#include "common/json.h"
#include "model/functions.h"
#include "model/phase.h"
#include "model/units.h"
#include "views/source_lines.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A browser goes through this many rows at each click without a pause. Past it, time is kept more coarsely.
 */
enum { ROWS_WANTED = 1000000, STEPS_AT_FIRST = 256 };

/* The page has the source of this many functions, the costliest, and of each this many lines around its
 * samples. */
enum { SOURCES_MAX = 200, SOURCE_LINES_MAX = 2000, LINES_AROUND = 2 };

struct page_function {
    name_t name, module;
};

struct page_row {
    uint32_t call, track, slice;
};

/* Its strings, slices and metrics are in `all`, so that the two sides of a comparison share them. */
struct graph_writer {
    const struct graph *graph;
    struct model all;
    struct hashset functions;
    json_t *sites, *tracks, *sources;
    FILE *calls, *rows; /* numbers, as text */
    uint32_t call_count;
};

/* Five bits to a character, lowest first, from '(' up. A sixth says that more follow. The lowest of all is
 * the sign.
 * '<' and '\\' are in that range, and are written as 'x' and 'y', which need no escape. */
static void number_put(FILE *out, double value)
{
    uint64_t bits = (uint64_t)fmin(fabs(round(value)), 0x1p62) << 1 | (value <= -0.5);
    do {
        const int character = '(' + (int)(bits & 31) + (bits > 31 ? 32 : 0);
        fputc_unlocked(character == '<' ? 'x' : character == '\\' ? 'y' : character, out);
    } while (bits >>= 5);
}

static name_t name_in_all(struct graph_writer *writer, const struct model *model, name_t name)
{
    return model_name(&writer->all, text_of(model, name));
}

static void calls_put(struct graph_writer *writer, const struct call_tree *calls)
{
    const size_t first_site = json_array_size(writer->sites);
    for (uint32_t i = 0; i < calls->sites.count; i++) {
        const struct site *const site = site_at(calls, i);
        const struct page_function function = {name_in_all(writer, calls->model, site->function),
                                               name_in_all(writer, calls->model, site->module)};
        json_array_append_new(writer->sites, json_pack("[iiI]", hashset_add(&writer->functions, &function),
                                                       name_in_all(writer, calls->model, site->line_file),
                                                       (json_int_t)site->line));
    }
    for (uint32_t i = 1; i < calls->nodes.count; i++) {
        const struct call *const call = call_at(calls, i);
        number_put(writer->calls, call->parent ? i - call->parent : 0);
        number_put(writer->calls, 2 * (double)(first_site + call->site) + call->inlined);
    }
}

static enum split split_choose(const struct model *model)
{
    bool has_commands = false;
    for (uint32_t i = 0; i < model->process_count; i++) {
        if (model->processes[i].rank >= 0)
            return SPLIT_RANK;
        has_commands |= model->processes[i].command != model->processes->command;
    }
    return has_commands ? SPLIT_COMMAND : SPLIT_PROCESS;
}

/* A comparison and regions have one track on each side. */
static uint32_t track_put(struct graph_writer *writer, struct hashset *tracks, const struct model *model,
                          struct track track, enum split split)
{
    const bool has_tracks = model->kind == MODEL_PROFILE && !writer->graph->before;
    const uint32_t next = tracks->count,
                   number = hashset_add(tracks, has_tracks ? &track : &(struct track){0});
    if (number == next)
        json_array_append_new(
            writer->tracks,
            json_pack("[oob]", json_text_owned(has_tracks ? track_name(model, track, split) : xstrdup("")),
                      json_text_owned(has_tracks ? track_name(model, track, SPLIT_THREAD) : xstrdup("")),
                      model == writer->graph->before));
    return (uint32_t)(json_array_size(writer->tracks) - tracks->count) + number;
}

/* From the start of the run, and widened to whole steps. */
static uint32_t slice_in_all(struct graph_writer *writer, const struct model *model, uint32_t number,
                             int64_t origin, int64_t step)
{
    if (number == 0 || writer->graph->before)
        return 0;
    const int64_t start =
        slice_at(model, number)->start > origin ? slice_at(model, number)->start - origin : 0;
    const int64_t end = slice_at(model, number)->end > origin ? slice_at(model, number)->end - origin : 1;
    if (step == 0)
        return model_slice(&writer->all, start, end);
    const int64_t first = (start + (end - start) / 2) / step * step;
    return end - start > step ? model_slice(&writer->all, start, end)
                              : model_slice(&writer->all, first, first + step);
}

static void rows_put(struct graph_writer *writer, const struct call_tree *calls, enum split split)
{
    const struct model *const model = calls->model;
    const struct slice whole = phase_whole(model);
    const uint32_t width = writer->all.metric_count;
    struct hashset tracks = HASHSET_OF_WHOLE(struct track), rows;
    uint32_t *const row_of = xcalloc(model->sample_count, sizeof *row_of);
    for (int64_t steps = 0;; steps = steps ? steps / 4 : STEPS_AT_FIRST) {
        const int64_t step = steps ? (whole.end - whole.start) / steps + 1 : 0;
        rows = HASHSET_OF_WHOLE(struct page_row);
        for (size_t i = 0; i < model->sample_count; i++)
            row_of[i] = hashset_add(
                &rows,
                &(struct page_row){calls->of_sample[i],
                                   track_put(writer, &tracks, model, model->samples[i].track, split),
                                   slice_in_all(writer, model, model->samples[i].slice, whole.start, step)});
        if (rows.count <= ROWS_WANTED || steps == 1 || whole.end == 0)
            break;
        hashset_free(&rows);
    }
    double *const sums = xcalloc(rows.count, width * sizeof *sums);
    for (uint32_t metric = 0; metric < width; metric++) {
        const uint32_t own = model_choose_metric(model, writer->all.metrics[metric].name);
        for (size_t i = 0; i < model->sample_count; i++)
            sums[(size_t)row_of[i] * width + metric] += values_of(model, i)[own];
    }
    for (uint32_t i = 0; i < rows.count; i++) {
        const struct page_row *const row = (const struct page_row *)rows.items + i;
        number_put(writer->rows, writer->call_count + row->call);
        number_put(writer->rows, row->track);
        number_put(writer->rows, row->slice);
        for (uint32_t metric = 0; metric < width; metric++)
            number_put(writer->rows, sums[(size_t)i * width + metric]);
    }
    free(sums);
    free(row_of);
    hashset_free(&rows);
    hashset_free(&tracks);
}

struct source_span {
    name_t function, file;
    uint32_t first, last;
    double cost;
};

static int by_cost(const void *one, const void *other)
{
    const double a = ((const struct source_span *)one)->cost, b = ((const struct source_span *)other)->cost;
    return (a < b) - (a > b);
}

static void source_put(struct graph_writer *writer, const struct model *model, const struct source_span *span)
{
    struct source_file file = source_read(model, span->function, span->file, writer->graph->source_paths);
    const uint32_t first = span->first > LINES_AROUND ? span->first - LINES_AROUND : 1;
    json_t *const lines = json_array();
    for (uint32_t i = first;
         i <= file.line_count && i - first < SOURCE_LINES_MAX && i <= (uint64_t)span->last + LINES_AROUND;
         i++)
        json_array_append_new(lines, json_text(source_file_line(&file, i)));
    json_array_append_new(writer->sources,
                          json_pack("{si sI so so}", "file", name_in_all(writer, model, span->file), "first",
                                    (json_int_t)first, "lines", lines, "note",
                                    json_text_owned(source_warning(&file))));
    source_file_free(&file);
}

static void sources_put(struct graph_writer *writer, const struct call_tree *calls)
{
    struct hashset spans = HASHSET_OF(struct source_span, first);
    for (uint32_t call = 1; call < calls->nodes.count; call++) {
        const struct site *const site = site_at(calls, call_at(calls, call)->site);
        if (!site->line)
            continue;
        const uint32_t number = hashset_add(
            &spans, &(struct source_span){site->function, site->line_file, site->line, site->line, 0});
        struct source_span *const span = (struct source_span *)spans.items + number;
        span->first = site->line < span->first ? site->line : span->first;
        span->last = site->line > span->last ? site->line : span->last;
        span->cost += total_of(calls, call)[calls->model->main_metric];
    }
    if (spans.count > 0)
        qsort(spans.items, spans.count, sizeof(struct source_span), by_cost);
    for (uint32_t i = 0; i < spans.count && i < SOURCES_MAX; i++)
        source_put(writer, calls->model, (const struct source_span *)spans.items + i);
    hashset_free(&spans);
}

static void side_put(struct graph_writer *writer, struct model *model, enum split split)
{
    struct call_tree calls;
    calls_build(&calls, model, true, SPLIT_NONE);
    calls_put(writer, &calls);
    rows_put(writer, &calls, split);
    /* The lines of two builds do not match. */
    if (!writer->graph->before)
        sources_put(writer, &calls);
    writer->call_count += calls.nodes.count - 1;
    calls_free(&calls);
}

/* Those that add up, and in a comparison those that both sides have. */
static json_t *events_json(struct graph_writer *writer)
{
    const struct model *const model = writer->graph->model, *const before = writer->graph->before;
    json_t *const events = json_array();
    for (uint32_t i = 0; i < model->metric_count; i++) {
        const struct metric *const metric = &model->metrics[i];
        const uint32_t other = before ? model_choose_metric(before, metric->name) : NONE;
        if (!metric_is_sum(metric) || !metric_is_shown(metric) ||
            (before && (other == NONE || metric_mismatch(metric, &before->metrics[other]))))
            continue;
        const struct unit *const unit = unit_find(metric->unit);
        const uint32_t number = model_add_metric(&writer->all, metric);
        if (i == model->main_metric)
            writer->all.main_metric = number;
        json_array_append_new(events, json_pack("{so so sf}", "name", json_text(metric->name), "unit",
                                                json_text(unit ? unit->base : metric->unit), "perUnit",
                                                unit ? unit->per_base : 0));
    }
    return events;
}

static void lists_add(json_t *data, const struct graph_writer *writer)
{
    json_t *const texts = json_array(), *const functions = json_array(), *const slices = json_array();
    for (name_t i = 0; i < writer->all.strings.count; i++)
        json_array_append_new(texts, json_text(text_of(&writer->all, i)));
    for (uint32_t i = 0; i < writer->functions.count; i++) {
        const struct page_function *const function =
            (const struct page_function *)writer->functions.items + i;
        json_array_append_new(functions, json_pack("[iib]", function->name, function->module,
                                                   function_is_mpi(text_of(&writer->all, function->name))));
    }
    for (uint32_t i = 0; i < writer->all.slices.count; i++)
        json_array_append_new(slices, json_pack("[ff]", (double)slice_at(&writer->all, i)->start / 1e9,
                                                (double)slice_at(&writer->all, i)->end / 1e9));
    json_set(data, "texts", texts);
    json_set(data, "functions", functions);
    json_set(data, "slices", slices);
    json_set(data, "sources", writer->sources);
}

json_t *graph_json(const struct graph *graph)
{
    static const char *const parts[] = {[SPLIT_HOST] = "host",
                                        [SPLIT_RANK] = "rank",
                                        [SPLIT_COMMAND] = "command",
                                        [SPLIT_PROCESS] = "process"};
    const enum split split = graph->split == SPLIT_NONE     ? split_choose(graph->model)
                             : graph->split == SPLIT_THREAD ? SPLIT_PROCESS
                                                            : graph->split;
    char *calls, *rows;
    size_t calls_size, rows_size;
    struct graph_writer writer = {.graph = graph,
                                  .functions = HASHSET_OF_WHOLE(struct page_function),
                                  .sites = json_array(),
                                  .tracks = json_array(),
                                  .sources = json_array(),
                                  .calls = must_have(open_memstream(&calls, &calls_size)),
                                  .rows = must_have(open_memstream(&rows, &rows_size))};
    model_init(&writer.all, MODEL_PROFILE);
    json_t *const events = events_json(&writer);
    side_put(&writer, graph->model, split);
    if (graph->before)
        side_put(&writer, graph->before, split);
    if (fclose(writer.calls) != 0 || fclose(writer.rows) != 0)
        must_have(NULL);
    json_t *const data =
        json_pack("{sb sb sb sb sb ss si so so so so so}", "ofRegions", graph->model->kind == MODEL_REGIONS,
                  "isDiff", graph->before != NULL, "byLine", graph->by_line, "inverted", graph->is_inverted,
                  "byThread", graph->split == SPLIT_THREAD, "part", parts[split], "event",
                  writer.all.main_metric, "events", events, "sites", writer.sites, "tracks", writer.tracks,
                  "calls", json_text_owned(calls), "rows", json_text_owned(rows));
    lists_add(data, &writer);
    hashset_free(&writer.functions);
    model_free(&writer.all);
    return data;
}
