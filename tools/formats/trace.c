#include "formats/trace.h"

#include "common/alloc.h"
#include "common/json.h"
#include "formats/facts.h"
#include "model/phase.h"
#include "model/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct tracer {
    const struct call_tree *calls;
    const struct model *model;
    FILE *out;
    bool has_events;
    int64_t origin;
    int depth_limit;
    uint32_t *places,
        next_place; /* each call's place in a walk of the tree, so that neighbours share their callers */
    char **names;   /* each site's, as JSON */
    uint32_t *pids; /* each process's number in the trace */

    /* The current track, and the calls that are open on it. */
    struct track track;
    uint32_t tid, *open, *path;
    int64_t now;
    size_t open_count;
};

static bool place_give(const struct call_tree *calls, uint32_t call, void *context)
{
    (void)calls;
    struct tracer *const tracer = context;
    tracer->places[call] = tracer->next_place++;
    return true;
}

static int by_track_then_time(const void *one, const void *other, void *context)
{
    const struct tracer *const tracer = context;
    int64_t keys[2][5];
    for (int i = 0; i < 2; i++) {
        const size_t number = *(const size_t *)(i ? other : one);
        const struct sample *const sample = &tracer->model->samples[number];
        memcpy(keys[i],
               (int64_t[]){sample->track.process, sample->track.thread,
                           slice_at(tracer->model, sample->slice)->start, sample->slice,
                           tracer->places[tracer->calls->of_sample[number]]},
               sizeof keys[i]);
    }
    for (size_t i = 0; i < COUNT_OF(keys[0]); i++)
        if (keys[0][i] != keys[1][i])
            return keys[0][i] < keys[1][i] ? -1 : 1;
    return 0;
}

static void event_add(struct tracer *tracer, json_t *event)
{
    json_list_add(event, !tracer->has_events, tracer->out);
    tracer->has_events = true;
}

static int by_end(const void *one, const void *other, void *context)
{
    const int64_t *const ends = context;
    const uint32_t x = *(const uint32_t *)one, y = *(const uint32_t *)other;
    return ends[x] != ends[y] ? (ends[x] > ends[y]) - (ends[x] < ends[y]) : (x > y) - (x < y);
}

/* The model's processes, which are one for each program that ran, in the order in which they ended. */
static uint32_t *processes_by_end(const struct model *model)
{
    int64_t *const ends = xcalloc(model->process_count, sizeof *ends);
    uint32_t *const order = xcalloc(model->process_count, sizeof *order);
    for (const struct sample *sample = model->samples; sample < model->samples + model->sample_count;
         sample++)
        if (sample->slice && slice_at(model, sample->slice)->end > ends[sample->track.process])
            ends[sample->track.process] = slice_at(model, sample->slice)->end;
    for (uint32_t i = 0; i < model->process_count; i++)
        order[i] = i;
    qsort_r(order, model->process_count, sizeof *order, by_end, ends);
    free(ends);
    return order;
}

/* Process ids repeat from host to host, so the trace numbers its processes itself. One that ran several
 * programs is named for the last. */
static void processes_name(struct tracer *tracer)
{
    const struct model *const model = tracer->model;
    struct hashset seen = HASHSET_OF_WHOLE(struct process);
    uint32_t *const order = processes_by_end(model);
    for (uint32_t place = model->process_count; place-- > 0;) {
        const uint32_t i = order[place];
        struct process process = model->processes[i];
        char rank[32] = "";
        if (process.rank >= 0)
            snprintf(rank, sizeof rank, "rank %d: ", process.rank);
        char *const name = xasprintf("%s%s %d on %s", rank, text_of(model, process.command), process.pid,
                                     text_of(model, process.host));
        process.command = 0;
        const uint32_t next = seen.count;
        tracer->pids[i] = 1 + hashset_add(&seen, &process);
        if (seen.count > next) {
            event_add(tracer, json_pack("{ss ss si s{so}}", "ph", "M", "name", "process_name", "pid",
                                        tracer->pids[i], "args", "name", json_text(name)));
            event_add(tracer, json_pack("{ss ss si s{si}}", "ph", "M", "name", "process_sort_index", "pid",
                                        tracer->pids[i], "args", "sort_index",
                                        process.rank >= 0 ? process.rank : process.pid));
        }
        free(name);
    }
    hashset_free(&seen);
    free(order);
}

/* Thread ids too are the trace's own, since Perfetto takes each to be one thread of one process. */
static void track_begin(struct tracer *tracer, struct track track)
{
    const char *const name = model_thread_name(tracer->model, track);
    tracer->track = track;
    tracer->now = 0;
    tracer->tid++;
    event_add(tracer, json_pack("{ss ss si si s{so}}", "ph", "M", "name", "thread_name", "pid",
                                tracer->pids[track.process], "tid", tracer->tid, "args", "name",
                                json_text_owned(track.thread > 0 ? xasprintf("%s %d", *name ? name : "thread",
                                                                             track.thread)
                                                                 : xstrdup("other threads"))));
}

/* Times are in microseconds. There may be millions of these, so they are not built as JSON values. */
static void edge_write(struct tracer *tracer, char phase, const char *name)
{
    fprintf(tracer->out, ",\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%.3f%s%s}", phase,
            tracer->pids[tracer->track.process], tracer->tid, (double)tracer->now / 1e3,
            name ? ",\"name\":" : "", name ? name : "");
}

static void calls_close(struct tracer *tracer, size_t keep)
{
    for (; tracer->open_count > keep; tracer->open_count--)
        edge_write(tracer, 'E', NULL);
}

static void call_open(struct tracer *tracer, uint32_t call)
{
    const uint32_t site = call_at(tracer->calls, call)->site;
    if (!tracer->names[site]) {
        json_t *const name = json_text_owned(site_text(tracer->calls, site));
        tracer->names[site] = must_have(json_dumps(name, JSON_ENCODE_ANY));
        json_decref(name);
    }
    edge_write(tracer, 'B', tracer->names[site]);
    tracer->open[tracer->open_count++] = call;
}

/* The callers that it shares with the path before stay open. */
static void path_enter(struct tracer *tracer, uint32_t call)
{
    size_t length = 0, shared = 0;
    for (; call != 0; call = call_at(tracer->calls, call)->parent)
        tracer->path[length++] = call;
    while (shared < tracer->open_count && shared < length &&
           tracer->open[shared] == tracer->path[length - 1 - shared])
        shared++;
    calls_close(tracer, shared);
    for (; shared < length && shared < (size_t)tracer->depth_limit; shared++)
        call_open(tracer, tracer->path[length - 1 - shared]);
}

/* A time takes its own length, where the slice has room for it. Any other metric fills the slice. */
static void slice_write(struct tracer *tracer, const size_t *samples, size_t count)
{
    const struct model *const model = tracer->model;
    const struct slice *const slice = slice_at(model, model->samples[*samples].slice);
    const struct unit *const unit = unit_find(model->metrics[model->main_metric].unit);
    double sum = 0, done = 0;
    for (size_t i = 0; i < count; i++)
        sum += fmax(values_of(model, samples[i])[model->main_metric], 0);
    const int64_t start =
        slice->start - tracer->origin > tracer->now ? slice->start - tracer->origin : tracer->now;
    const double room = (double)(slice->end - tracer->origin - start);
    if (sum == 0 || room <= 0)
        return;
    const double length = unit && *unit->base == 's' ? fmin(room, sum * 1e9 / unit->per_base) : room;
    if (start > tracer->now)
        calls_close(tracer, 0);
    tracer->now = start;
    for (size_t i = 0; i < count; i++) {
        const double value = values_of(model, samples[i])[model->main_metric];
        if (value > 0) {
            path_enter(tracer, tracer->calls->of_sample[samples[i]]);
            tracer->now = start + llround(length * ((done += value) / sum));
        }
    }
}

static void samples_write(struct tracer *tracer)
{
    const struct model *const model = tracer->model;
    size_t *const order = xcalloc(model->sample_count, sizeof *order), count = 0;
    for (size_t i = 0; i < model->sample_count; i++)
        if (model->samples[i].slice)
            order[count++] = i;
    qsort_r(order, count, sizeof *order, by_track_then_time, tracer);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const struct sample *const sample = &model->samples[order[first]];
        while (end < count && model->samples[order[end]].slice == sample->slice &&
               memcmp(&model->samples[order[end]].track, &sample->track, sizeof sample->track) == 0)
            end++;
        if (first == 0 || memcmp(&tracer->track, &sample->track, sizeof sample->track) != 0) {
            calls_close(tracer, 0);
            track_begin(tracer, sample->track);
        }
        slice_write(tracer, order + first, end - first);
    }
    calls_close(tracer, 0);
    free(order);
}

void trace_write(const struct call_tree *calls, int depth, FILE *out)
{
    const struct model *const model = calls->model;
    const struct metric *const metric = &model->metrics[model->main_metric];
    struct tracer tracer = {
        .calls = calls,
        .model = model,
        .out = out,
        .origin = phase_whole(model).start,
        .depth_limit = depth,
        .places = xcalloc(calls->nodes.count, sizeof(uint32_t)),
        .names = xcalloc(calls->sites.count, sizeof(char *)),
        .pids = xcalloc(model->process_count, sizeof(uint32_t)),
        .tid = model->process_count,
        .open = xcalloc(calls->nodes.count, sizeof(uint32_t)),
        .path = xcalloc(calls->nodes.count, sizeof(uint32_t)),
    };
    calls_walk(calls, place_give, NULL, &tracer);
    json_t *const event = facts_json(
        json_pack("{so so}", "name", json_text(metric->name), "unit", json_text(metric->unit)), metric);
    json_list_begin(json_pack("{ss s{so so}}", "displayTimeUnit", "ms", "metadata", "event", event, "notes",
                              notes_json(model)),
                    "traceEvents", out);
    processes_name(&tracer);
    samples_write(&tracer);
    json_list_end(out);
    for (uint32_t i = 0; i < calls->sites.count; i++)
        free(tracer.names[i]);
    free(tracer.names);
    free(tracer.places);
    free(tracer.pids);
    free(tracer.open);
    free(tracer.path);
}
