#include "model/functions.h"

#include "common/alloc.h"
#include "model/merge.h"

#include <stdlib.h>
#include <string.h>

bool function_is_mpi(const char *function)
{
    function += *function == 'P' || *function == 'p';
    const char *const suffix = strrchr(function, '_');
    /* Open MPI's MPI_Finalize ends in a jump to ompi_mpi_finalize, and its Fortran calls are named ompi_*_f.
     * Its other functions are left out, since its helper threads run some. */
    return strncmp(function, "MPI_", 4) == 0 || strcmp(function, "ompi_mpi_finalize") == 0 ||
           (strncmp(function, "ompi_", 5) == 0 && strcmp(suffix, "_f") == 0) ||
           (strncmp(function, "mpi_", 4) == 0 && strcmp(suffix, "_") == 0);
}

/* The first of a rank's processes stands for them all, so that a rank is one however its files are named. */
static uint32_t *ranks_find(const struct model *model)
{
    struct first_process {
        int32_t rank;
        uint32_t process;
    };
    struct hashset ranks = HASHSET_OF(struct first_process, process);
    uint32_t *const firsts = xcalloc(model->process_count, sizeof *firsts);
    for (uint32_t i = 0; i < model->process_count; i++) {
        const uint32_t number = hashset_add(&ranks, &(struct first_process){model->processes[i].rank, i});
        firsts[i] = ((const struct first_process *)ranks.items)[number].process;
    }
    hashset_free(&ranks);
    return firsts;
}

struct ranked_sample {
    uint32_t rank;
    size_t sample;
};

static int by_rank(const void *a, const void *b)
{
    const struct ranked_sample *x = a, *y = b;
    return x->rank != y->rank ? (x->rank < y->rank ? -1 : 1)
                              : (x->sample > y->sample) - (x->sample < y->sample);
}

struct function_folder {
    struct model *functions;
    const struct call_tree *calls;
    struct merge *merge;
    struct measure *measures;
    bool *in_mpi;      /* for each call */
    uint32_t *of_site; /* each site's context, or 0 until it has one */
    uint32_t *of_call; /* the same for each call */
    enum function_fold fold;
    uint32_t wall;  /* the metric, or NONE */
    double delayed; /* the share of any wait that may be due to a lack of CPUs */
};

static uint32_t context_of_site(const struct function_folder *folder, uint32_t parent, uint32_t site)
{
    char *const name = site_text(folder->calls, site);
    const uint32_t context = model_named_context(folder->functions, parent, name);
    free(name);
    return context;
}

/* A thread may wait for one that waits for a CPU. That adds at most all the time that threads were ready. */
static double delayed_share(const struct model *model, uint32_t wall)
{
    struct track_time {
        struct track track;
        double time;
    };
    struct hashset tracks = HASHSET_OF(struct track_time, time);
    double ready = 0, longest = 0;
    for (size_t i = 0; wall != NONE && i < model->sample_count; i++) {
        const uint32_t number = hashset_add(&tracks, &(struct track_time){model->samples[i].track, 0});
        longest =
            fmax(longest, ((struct track_time *)tracks.items)[number].time += values_of(model, i)[wall]);
        ready += model->samples[i].state == STATE_READY ? values_of(model, i)[wall] : 0;
    }
    hashset_free(&tracks);
    return longest > 0 ? fmin(1, ready / longest) : 0;
}

/* The share of a sample's elapsed time that may be the machine's doing, and gone in another run. A disk or a
 * network may take twice as long from one run to the next. */
static double chance_share(const struct function_folder *folder, enum thread_state state)
{
    return state == STATE_READY ? 1 : state == STATE_WAITING ? 1 - (1 - folder->delayed) / 2 : 0;
}

static void sample_fold(struct function_folder *folder, size_t sample)
{
    const struct call_tree *const calls = folder->calls;
    const uint32_t call = calls->of_sample[sample], site = call_at(calls, call)->site,
                   count = calls->model->metric_count;
    for (uint32_t i = 0; i < count; i++)
        folder->measures[i] = measure_of(values_of(calls->model, sample)[i], 0);
    if (folder->wall != NONE)
        folder->measures[folder->wall].below = values_of(calls->model, sample)[folder->wall] *
                                               chance_share(folder, calls->model->samples[sample].state);
    merge_add(folder->merge, CONTEXT_WHOLE, 1, folder->measures, count);
    merge_add(folder->merge, folder->in_mpi[call] ? CONTEXT_IN_MPI : CONTEXT_OUTSIDE_MPI, 1, folder->measures,
              count);
    if (folder->fold == FOLD_BALANCE && folder->in_mpi[call])
        return;
    uint32_t *const context = folder->fold == FOLD_PATHS ? &folder->of_call[call] : &folder->of_site[site];
    if (!*context)
        *context = context_of_site(folder, NONE, site);
    if (!merge_add(folder->merge, *context, 1, folder->measures, count))
        model_note(folder->functions, "There are too many functions to show them all.");
}

/* Which threads' waits hold their rank up. A helper that sleeps all through the run does not. */
struct rank_leaders {
    struct hashset tracks, ranks; /* that call MPI */
};

static struct rank_leaders leaders_find(const struct function_folder *folder)
{
    const struct model *const model = folder->calls->model;
    struct rank_leaders leaders = {HASHSET_OF_WHOLE(struct track), HASHSET_OF_WHOLE(int32_t)};
    for (size_t i = 0; folder->fold == FOLD_BALANCE && i < model->sample_count; i++) {
        if (folder->in_mpi[folder->calls->of_sample[i]]) {
            hashset_add(&leaders.tracks, &model->samples[i].track);
            hashset_add(&leaders.ranks, &model->processes[model->samples[i].track.process].rank);
        }
    }
    return leaders;
}

/* In a rank that never calls MPI, each process's first thread leads. */
static bool is_helpers_wait(const struct rank_leaders *leaders, const struct model *model,
                            const struct sample *sample)
{
    const struct process *const process = &model->processes[sample->track.process];
    return (sample->state == STATE_WAITING || sample->state == STATE_READY) &&
           (hashset_find(&leaders->ranks, &process->rank) != NONE
                ? hashset_find(&leaders->tracks, &sample->track) == NONE
                : sample->track.thread != process->pid);
}

static void functions_init(struct model *functions, const struct model *model)
{
    model_init(functions, MODEL_PROFILE);
    for (uint32_t i = 0; i < model->metric_count; i++) {
        struct metric metric = model->metrics[i];
        metric.is_apportioned = true;
        model_add_metric(functions, &metric);
    }
    for (uint32_t i = 0; i < model->notes.count; i++)
        model_note(functions, "%s", note_at(model, i));
    functions->main_metric = model->main_metric;
    functions->is_partial = model->is_partial;
    functions->missing_ranks = model->missing_ranks;
    static const char *const names[] = {NAME_WHOLE, "[in MPI]", "[outside MPI]"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        model_named_context(functions, NONE, names[i]);
}

void functions_fold(struct model *functions, const struct call_tree *calls, enum function_fold fold)
{
    const struct model *const model = calls->model;
    functions_init(functions, model);
    struct function_folder folder = {
        .functions = functions,
        .calls = calls,
        .merge = merge_begin(functions),
        .measures = xcalloc(model->metric_count, sizeof(struct measure)),
        .in_mpi = xcalloc(calls->nodes.count, sizeof(bool)),
        .of_site = xcalloc(calls->sites.count, sizeof(uint32_t)),
        .of_call = xcalloc(calls->nodes.count, sizeof(uint32_t)),
        .fold = fold,
        .wall = model_find_metric(model, NAME_WALL),
    };
    folder.delayed = delayed_share(model, folder.wall);
    for (uint32_t call = 1; call < calls->nodes.count; call++)
        folder.in_mpi[call] =
            folder.in_mpi[call_at(calls, call)->parent] ||
            function_is_mpi(text_of(model, site_at(calls, call_at(calls, call)->site)->function));
    folder.of_call[0] = NONE;
    for (uint32_t call = 1; fold == FOLD_PATHS && call < calls->nodes.count; call++)
        folder.of_call[call] = context_of_site(&folder, folder.of_call[call_at(calls, call)->parent],
                                               call_at(calls, call)->site);

    struct rank_leaders leaders = leaders_find(&folder);
    uint32_t *const firsts = ranks_find(model);
    struct ranked_sample *const order = xcalloc(model->sample_count, sizeof *order);
    for (size_t i = 0; i < model->sample_count; i++)
        order[i] = (struct ranked_sample){firsts[model->samples[i].track.process], i};
    qsort(order, model->sample_count, sizeof *order, by_rank);
    size_t next = 0;
    for (uint32_t rank = 0; rank < model->process_count; rank++) {
        if (firsts[rank] != rank)
            continue;
        struct process process = model->processes[rank];
        /* A launcher that was recorded along with its ranks is no part of their balance. */
        const bool is_wanted = process.rank >= 0 || fold != FOLD_BALANCE;
        for (; next < model->sample_count && order[next].rank == rank; next++)
            if (is_wanted && !(fold == FOLD_BALANCE &&
                               is_helpers_wait(&leaders, model, &model->samples[order[next].sample])))
                sample_fold(&folder, order[next].sample);
        if (!is_wanted)
            continue;
        process = (struct process){
            .host = model_name(functions, text_of(model, process.host)), .rank = process.rank, .pid = -1};
        merge_end_thread(folder.merge);
        merge_end_process(folder.merge, &process);
    }
    merge_finish(folder.merge);
    /* In a profile, no sample means no cost. */
    for (uint32_t context = 0; context < functions->summary_count; context++)
        for (uint32_t i = 0; i < functions->summaries[context].figure_count; i++)
            spread_pad(&functions->summaries[context].figures[i].ranks, functions->rank_count);
    hashset_free(&leaders.tracks);
    hashset_free(&leaders.ranks);
    free(order);
    free(firsts);
    free(folder.measures);
    free(folder.in_mpi);
    free(folder.of_site);
    free(folder.of_call);
}
