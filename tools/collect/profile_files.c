#include "collect/profile_files.h"

#include "common/alloc.h"
#include "common/launch.h"
#include "common/output.h"
#include "formats/pprof.h"
#include "symbols/symbols.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The costliest processes get a file each, and the rest share one. A build may run thousands. */
enum { FILES_MAX = 64 };
/* Where they must share anyway, one with less than this part of the whole is not worth a file. */
#define SHARE_MIN 0.002

/* A process, with every program that it ran. */
struct process_share {
    int64_t pid;
    double cost;
    uint32_t file;
};

struct filed_sample {
    uint32_t file;
    struct sample sample;
    size_t number;
};

/* Copies part of the whole model to another. The arrays give the part's number for each of the whole's, or
 * NONE. */
struct model_part {
    const struct model *whole;
    struct model model;
    uint32_t *processes, *locations, *contexts, *path;
};

static name_t name_copy(struct model_part *part, name_t name)
{
    return model_name(&part->model, text_of(part->whole, name));
}

static uint32_t location_copy(struct model_part *part, uint32_t number)
{
    if (part->locations[number] != NONE)
        return part->locations[number];
    const struct location *location = location_at(part->whole, number);
    uint32_t mapping = NONE, frame = NONE;
    if (location->mapping != NONE) {
        struct mapping copy = *mapping_at(part->whole, location->mapping);
        copy.path = name_copy(part, copy.path);
        copy.build_id = name_copy(part, copy.build_id);
        mapping = hashset_add(&part->model.mappings, &copy);
    }
    if (location->frame != NONE) {
        const struct frame *given = frame_at(part->whole, location->frame);
        frame = hashset_add(&part->model.frames, &(struct frame){.function = name_copy(part, given->function),
                                                                 .symbol = name_copy(part, given->symbol),
                                                                 .outer = NONE});
    }
    return part->locations[number] = model_location(&part->model, mapping, location->offset, frame);
}

static uint32_t context_copy(struct model_part *part, uint32_t context)
{
    size_t depth = 0;
    for (; context != NONE && part->contexts[context] == NONE;
         context = context_at(part->whole, context)->parent)
        part->path[depth++] = context;
    uint32_t copy = context == NONE ? NONE : part->contexts[context];
    while (depth-- > 0) {
        const uint32_t location = location_copy(part, context_at(part->whole, part->path[depth])->location);
        copy = part->contexts[part->path[depth]] = model_context(&part->model, copy, location);
    }
    return copy;
}

static void part_begin(struct model_part *part, const uint32_t *files, uint32_t file)
{
    const struct model *whole = part->whole;
    struct model *model = &part->model;
    model_init(model, MODEL_PROFILE);
    model_use_metrics(model, whole->metrics, whole->metric_count, whole->main_metric);
    model->started = whole->started;
    model->expected_ranks = whole->expected_ranks;
    model->lost_samples = file == 0 ? whole->lost_samples : 0;
    model->throttled = file == 0 ? whole->throttled : 0;
    for (uint32_t i = 0; i < whole->notes.count; i++)
        model_note(model, "%s", note_at(whole, i));
    for (uint32_t i = 0; i < whole->process_count; i++) {
        if (files[i] != file)
            continue;
        struct process process = whole->processes[i];
        process.host = name_copy(part, process.host);
        process.command = name_copy(part, process.command);
        part->processes[i] = model_add_process(model, &process);
    }
    memset(part->locations, 0xff, whole->locations.count * sizeof *part->locations);
    memset(part->contexts, 0xff, whole->contexts.count * sizeof *part->contexts);
}

static void sample_copy(struct model_part *part, const struct filed_sample *filed)
{
    struct sample sample = filed->sample;
    const struct slice *slice = slice_at(part->whole, sample.slice);
    const char *name = model_thread_name(part->whole, sample.track);
    sample.context = context_copy(part, sample.context);
    sample.track.process = part->processes[sample.track.process];
    sample.slice = model_slice(&part->model, slice->start, slice->end);
    if (*name)
        model_name_thread(&part->model, sample.track, name);
    model_add_sample(&part->model, sample, values_of(part->whole, filed->number));
}

static int by_cost(const void *a, const void *b)
{
    const struct process_share *x = *(struct process_share *const *)a, *y = *(struct process_share *const *)b;
    return x->cost != y->cost ? (x->cost > y->cost ? -1 : 1) : (x > y) - (x < y);
}

/* Returns the number of files, and fills in that of each process. */
static uint32_t files_assign(const struct model *whole, uint32_t *files)
{
    struct hashset set = HASHSET_OF(struct process_share, cost);
    for (uint32_t i = 0; i < whole->process_count; i++)
        files[i] = hashset_add(&set, &(struct process_share){.pid = whole->processes[i].pid});
    struct process_share *shares = set.items, **order = xcalloc(set.count + 1, sizeof(void *));
    for (size_t i = 0; i < whole->sample_count; i++)
        shares[files[whole->samples[i].track.process]].cost += values_of(whole, i)[whole->main_metric];
    const uint32_t count = set.count;
    double total = 0;
    for (uint32_t i = 0; i < count; i++) {
        order[i] = &shares[i];
        total += shares[i].cost;
    }
    qsort(order, count, sizeof(void *), by_cost);
    /* They are all open at once. */
    const uint32_t files_max = (uint32_t)MIN(descriptor_limit() / 4, FILES_MAX);
    uint32_t last = 0;
    for (uint32_t i = 0; i < count; i++) {
        order[i]->file = last;
        last += i + 1 < count && last + 1 < files_max &&
                (count <= files_max || order[i]->cost >= SHARE_MIN * total);
    }
    for (uint32_t i = 0; i < whole->process_count; i++)
        files[i] = shares[files[i]].file;
    free(order);
    hashset_free(&set);
    return count ? last + 1 : 0;
}

/* Samples with the same labels come together, and those on the same path, which packs best. */
static int by_file(const void *a, const void *b)
{
    const struct filed_sample *x = a, *y = b;
    const int64_t differences[] = {(int64_t)x->file - y->file,
                                   (int64_t)x->sample.track.process - y->sample.track.process,
                                   (int64_t)x->sample.track.thread - y->sample.track.thread,
                                   (int64_t)x->sample.slice - y->sample.slice,
                                   (int64_t)x->sample.state - y->sample.state,
                                   (int64_t)x->sample.context - y->sample.context};
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i])
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

static bool part_write(struct model *model, const struct profile_folder *folder, const char *parent,
                       struct output *output)
{
    const struct process *last = &model->processes[model->process_count - 1];
    const bool is_shared = last->pid != model->processes->pid || last->pid == 0;
    char *path = profile_folder_file(folder, parent, is_shared ? "others" : text_of(model, last->command),
                                     model->processes->pid,
                                     is_shared || folder->job.rank >= 0 ? folder->job.rank : last->rank);
    profile_symbolize(model);
    bool is_written = output_open(output, path, NULL);
    if (is_written && !pprof_write(model, true, fileno(output->file)))
        is_written = output_commit_if(output, false);
    if (is_written)
        profile_folder_stamp(fileno(output->file));
    free(path);
    return is_written;
}

static bool files_write(const struct model *whole, const struct profile_folder *folder, const char *parent)
{
    uint32_t *files = xcalloc(whole->process_count + 1, sizeof *files);
    const uint32_t count = files_assign(whole, files);
    struct filed_sample *order = xcalloc(whole->sample_count + 1, sizeof *order);
    for (size_t i = 0; i < whole->sample_count; i++)
        order[i] = (struct filed_sample){files[whole->samples[i].track.process], whole->samples[i], i};
    qsort(order, whole->sample_count, sizeof *order, by_file);

    struct model_part part = {.whole = whole,
                              .processes = xcalloc(whole->process_count + 1, sizeof(uint32_t)),
                              .locations = xcalloc(whole->locations.count + 1, sizeof(uint32_t)),
                              .contexts = xcalloc(whole->contexts.count + 1, sizeof(uint32_t)),
                              .path = xcalloc(whole->contexts.count + 1, sizeof(uint32_t))};
    struct output outputs[FILES_MAX] = {0};
    bool is_whole = true;
    size_t next = 0;
    for (uint32_t file = 0; is_whole && file < count; file++) {
        part_begin(&part, files, file);
        for (; next < whole->sample_count && order[next].file == file; next++)
            sample_copy(&part, &order[next]);
        is_whole = part_write(&part.model, folder, parent, &outputs[file]);
        model_free(&part.model);
    }
    /* They appear together, since a report would add some of them to the journal that has them all. */
    for (uint32_t file = 0; file < count; file++) {
        if (is_whole)
            is_whole = output_commit(&outputs[file]);
        else
            output_discard(&outputs[file]);
    }
    free(part.processes);
    free(part.locations);
    free(part.contexts);
    free(part.path);
    free(order);
    free(files);
    return is_whole;
}

struct writing {
    const struct model *whole;
    const struct profile_folder *folder;
    const char *parent;
    bool is_whole;
};

static void *writing_run(void *argument)
{
    struct writing *const writing = argument;
    writing->is_whole = files_write(writing->whole, writing->folder, writing->parent);
    return NULL;
}

/* libdw needs more stack than a limit that was set for the program's sake may leave us. */
bool profile_files_write(const struct model *whole, const struct profile_folder *folder, const char *parent)
{
    enum { STACK_SIZE = 8 << 20 };
    struct writing writing = {whole, folder, parent, false};
    struct rlimit limit = {0};
    pthread_attr_t attributes;
    pthread_t thread;
    getrlimit(RLIMIT_STACK, &limit);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (limit.rlim_cur < STACK_SIZE && pthread_create(&thread, &attributes, writing_run, &writing) == 0)
        pthread_join(thread, NULL);
    else
        writing_run(&writing);
    pthread_attr_destroy(&attributes);
    return writing.is_whole;
}
