#include "model/calls.h"

#include "common/alloc.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct calls_builder {
    struct call_tree *calls;
    bool by_line;
    struct {
        uint32_t top, call; /* what the path last became, and under which call */
    } * memo;
    uint32_t *stack, *frames;
};

static uint32_t call_add(struct call_tree *calls, uint32_t parent, struct site site, bool inlined)
{
    return hashset_add(&calls->nodes, &(struct call){parent, hashset_add(&calls->sites, &site), inlined});
}

static uint32_t calls_add_location(struct calls_builder *builder, uint32_t call,
                                   const struct location *location)
{
    struct model *model = builder->calls->model;
    const name_t module =
        location->mapping == NONE
            ? 0
            : model_name(model, basename(text_of(model, mapping_at(model, location->mapping)->path)));
    size_t count = 0;
    for (uint32_t frame = location->frame; frame != NONE; frame = frame_at(model, frame)->outer)
        builder->frames[count++] = frame;
    while (count--) {
        const struct frame *frame = frame_at(model, builder->frames[count]);
        const bool has_line = builder->by_line && frame->line;
        const struct site site = {frame->function, module, has_line ? frame->line : 0,
                                  has_line ? frame->file : 0, frame->file};
        call = call_add(builder->calls, call, site, frame->outer != NONE);
    }
    return call;
}

static uint32_t calls_add_path(struct calls_builder *builder, uint32_t top, uint32_t path)
{
    const struct model *model = builder->calls->model;
    size_t count = 0;
    for (; path != NONE && !(builder->memo[path].call && builder->memo[path].top == top);
         path = context_at(model, path)->parent)
        builder->stack[count++] = path;
    uint32_t call = path == NONE ? top : builder->memo[path].call;
    while (count--) {
        path = builder->stack[count];
        call = calls_add_location(builder, call, location_at(model, context_at(model, path)->location));
        builder->memo[path].top = top;
        builder->memo[path].call = call;
    }
    return call;
}

char *track_name(const struct model *model, struct track track, enum split split)
{
    const struct process *process = &model->processes[track.process];
    const char *host = text_of(model, process->host), *command = text_of(model, process->command);
    if (split == SPLIT_RANK)
        return process->rank < 0 ? xstrdup("no rank") : xasprintf("rank %d", process->rank);
    if (process->pid < 0)
        return xstrdup("[merged]");
    if (split == SPLIT_HOST || split == SPLIT_COMMAND)
        return xstrdup(split == SPLIT_HOST ? host : command);
    if (split == SPLIT_PROCESS)
        return xasprintf("%s %d on %s", command, process->pid, host);
    if (track.thread <= 0)
        return xasprintf("%s %d on %s, other threads", command, process->pid, host);
    const char *name = model_thread_name(model, track);
    if (*name && strcmp(name, command) != 0)
        return xasprintf("%s %d on %s, thread %d (%s)", command, process->pid, host, track.thread, name);
    return xasprintf("%s %d on %s, thread %d", command, process->pid, host, track.thread);
}

/* Gives each region a sample, of what its children leave of its totals. A call that never ended is in
 * its children's totals and not in its own, so there this is only the least that the region cost. */
static void regions_sample(struct model *model)
{
    const uint32_t width = model->metric_count;
    double *const values = xcalloc(model->summary_count, width * sizeof *values);
    for (uint32_t context = model->summary_count; context-- > 0;) {
        const uint32_t parent = context_at(model, context)->parent;
        for (uint32_t i = 0; i < width; i++) {
            const double total = (double)figure_at(model, context, i)->total;
            double *const value = &values[(size_t)context * width + i];
            const double children = -*value;
            *value = isnan(total) ? 0 : total - children;
            if (model->summaries[context].left_open && *value < 0)
                *value = 0;
            if (parent != NONE)
                values[(size_t)parent * width + i] -= *value + children;
        }
    }
    for (uint32_t context = 0; context < model->summary_count; context++)
        model_add_sample(model, (struct sample){.context = context, .track = {0, -1}},
                         values + (size_t)context * width);
    free(values);
}

static void calls_add_samples(struct call_tree *calls, bool by_line, enum split split)
{
    struct model *model = calls->model;
    struct calls_builder builder = {
        .calls = calls,
        .by_line = by_line,
        .memo = xcalloc(model->contexts.count + 1, sizeof *builder.memo),
        .stack = xcalloc(model->contexts.count + 1, sizeof *builder.stack),
        .frames = xcalloc(model->frames.count + 1, sizeof *builder.frames),
    };
    uint32_t top = 0;
    for (size_t i = 0; i < model->sample_count; i++) {
        const struct sample *sample = &model->samples[i];
        if (split != SPLIT_NONE &&
            (i == 0 || memcmp(&sample->track, &sample[-1].track, sizeof sample->track) != 0)) {
            char *text = track_name(model, sample->track, split);
            top = call_add(calls, 0, (struct site){.function = model_name(model, text)}, false);
            free(text);
        }
        calls->of_sample[i] = calls_add_path(&builder, top, sample->context);
    }
    free(builder.memo);
    free(builder.stack);
    free(builder.frames);
}

static int by_parent_then_size(const void *a, const void *b, void *context)
{
    const struct call_tree *calls = context;
    const uint32_t metric = calls->model->main_metric, x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    if (call_at(calls, x)->parent != call_at(calls, y)->parent)
        return call_at(calls, x)->parent < call_at(calls, y)->parent ? -1 : 1;
    const double difference = total_of(calls, y)[metric] - total_of(calls, x)[metric];
    return difference != 0 ? (difference > 0 ? 1 : -1) : (x > y) - (x < y);
}

void calls_build(struct call_tree *calls, struct model *model, bool by_line, enum split split)
{
    if (model->kind == MODEL_REGIONS && model->sample_count == 0)
        regions_sample(model);
    *calls = (struct call_tree){
        .model = model,
        .sites = HASHSET_OF(struct site, file),
        .nodes = HASHSET_OF(struct call, inlined),
        .of_sample = xcalloc(model->sample_count + 1, sizeof *calls->of_sample),
        .is_split = split != SPLIT_NONE,
    };
    hashset_add(&calls->nodes, &(struct call){NONE, NONE, false});
    calls_add_samples(calls, by_line, split);

    const uint32_t count = calls->nodes.count;
    calls->self = xcalloc(count, model->metric_count * sizeof *calls->self);
    calls->total = xcalloc(count, model->metric_count * sizeof *calls->total);
    calls->children = xcalloc(count, sizeof *calls->children);
    calls->first_child = xcalloc(count + 1, sizeof *calls->first_child);
    for (size_t i = 0; i < model->sample_count; i++)
        for (uint32_t e = 0; e < model->metric_count; e++)
            self_of(calls, calls->of_sample[i])[e] += values_of(model, i)[e];
    for (uint32_t call = count - 1; call > 0; call--) {
        const uint32_t parent = call_at(calls, call)->parent;
        for (uint32_t e = 0; e < model->metric_count; e++)
            total_of(calls, parent)[e] += total_of(calls, call)[e] += self_of(calls, call)[e];
        calls->children[call - 1] = call;
        calls->first_child[parent + 1]++;
    }
    for (uint32_t call = 0; call < count; call++)
        calls->first_child[call + 1] += calls->first_child[call];
    qsort_r(calls->children, count - 1, sizeof *calls->children, by_parent_then_size, calls);
}

void calls_free(struct call_tree *calls)
{
    hashset_free(&calls->sites);
    hashset_free(&calls->nodes);
    free(calls->self);
    free(calls->total);
    free(calls->of_sample);
    free(calls->children);
    free(calls->first_child);
}

char *site_text(const struct call_tree *calls, uint32_t site)
{
    const struct site *place = site_at(calls, site);
    const char *function = text_of(calls->model, place->function);
    if (!place->line)
        return xstrdup(function);
    return xasprintf("%s %s:%u", function, basename(text_of(calls->model, place->line_file)), place->line);
}

void calls_walk(const struct call_tree *calls, call_visitor *enter, call_visitor *leave, void *context)
{
    /* No recursion: a path in a file can be of any depth. */
    uint32_t *visited = xcalloc(calls->nodes.count, sizeof *visited);
    for (uint32_t call = 0; call != NONE;) {
        const uint32_t next = calls->first_child[call] + visited[call]++;
        if (next < calls->first_child[call + 1]) {
            if (enter(calls, calls->children[next], context))
                call = calls->children[next];
            continue;
        }
        if (call && leave)
            leave(calls, call, context);
        call = call_at(calls, call)->parent;
    }
    free(visited);
}
