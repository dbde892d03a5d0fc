/* The one model that counts, regions and profiles all load into.
 *
 * It has metrics, a tree of contexts, and the processes that were measured. A context is a call path, a
 * path of region names, or the whole run of `tally stat`. Things refer to each other by number, and a
 * name is the number of a string.
 *
 * Values take one of two forms. A profile keeps a sample for each context and thread, since its code has no
 * names until all has been read. Counts and regions are folded into figures as they arrive (merge.h). */
#pragma once

#include "common/hashset.h"
#include "model/figure.h"
#include "model/metric.h"

typedef uint32_t name_t; /* 0 is the empty string */

enum { METRICS_MAX = 1024, CONTEXTS_MAX = 500000, NOTES_MAX = 100 };

/* Frames that stand for no code. */
#define NAME_INCOMPLETE "[incomplete]"
#define NAME_TOO_DEEP   "[too deep]"
#define NAME_UNSAMPLED  "[unsampled]"
#define NAME_KERNEL     "[kernel]"
#define NAME_WAITING    "[waiting]"
#define NAME_READY      "[ready to run]"

/* The metric that counts a profile's samples. */
#define NAME_SAMPLES "samples"
/* The metric that is each thread's elapsed time. */
#define NAME_WALL "wall"

enum model_kind { MODEL_EMPTY, MODEL_COUNTS, MODEL_REGIONS, MODEL_PROFILE };

/* Executable code from one file. */
struct mapping {
    name_t path, build_id;
    int64_t file_size, file_time; /* identify a file that has no build id */
    uint64_t offset;
    uint64_t start, size; /* where it was first seen in memory */
    name_t problem;       /* why names or lines are missing, as the rest of a sentence about the file */
};

/* An address, or something that has only a name, such as a region. */
struct location {
    uint64_t offset;  /* in the mapping's file */
    uint32_t mapping; /* or NONE */
    uint32_t given;   /* the frame that came with it, or NONE */
    uint32_t frame;   /* the innermost, once it has symbols */
};

/* Where a function is defined. Zero if no other in its binary can have its name, or if not known. */
struct declaration {
    name_t file;
    uint32_t line;
};

/* A function and a place in its source, or a region. */
struct frame {
    name_t function, symbol, file;
    name_t file_version; /* by which a later change to the file is noticed */
    struct declaration declaration;
    uint32_t line;
    uint32_t outer; /* what it is inlined into, or NONE */
};

/* A parent comes before its children. */
struct context {
    uint32_t parent; /* or NONE */
    uint32_t location;
};

/* Numbers are -1, and names empty, where not known. */
struct process {
    name_t run; /* the same for processes that ran together */
    name_t host, command;
    int32_t rank, pid;
};

#define PROCESS_UNKNOWN ((struct process){.rank = -1, .pid = -1})

/* A stretch of the run, in nanoseconds since 1970. Slice 0 stands for no particular time. */
struct slice {
    int64_t start, end;
};

struct thread_name {
    struct track track;
    name_t name;
};

/* What a thread was doing. STATE_RUNNING is CPU time whose mode no sample showed. */
enum thread_state {
    STATE_UNKNOWN,
    STATE_USER,
    STATE_KERNEL,
    STATE_RUNNING,
    STATE_READY, /* it could have run, and waited for a CPU */
    STATE_WAITING,
    STATE_COUNT
};

/* In a profile, a track's thread is its id, or 0 for several short-lived ones. */
struct sample {
    uint32_t context;
    struct track track;
    uint32_t slice;
    enum thread_state state;
};

/* What `tally stat` ran or watched. */
struct target_command {
    char **argv;        /* NULL if there was none */
    int32_t pid;        /* 0 unless a running process was counted */
    const char *cpus;   /* NULL, or in words the CPUs that were counted instead */
    int status;         /* from wait: the first that was not success */
    bool user_only;     /* this user may not count the kernel */
    bool has_intervals; /* the totals were added up from intervals, so they lack levels and ratios */
    long long runs;
};

struct model {
    enum model_kind kind;
    struct hashset strings, mappings, locations, frames, contexts;
    struct metric *metrics;
    uint32_t metric_count;
    uint32_t main_metric; /* the one that views sort and draw by */
    uint32_t elapsed;     /* the metric that is the elapsed time, or NONE */
    struct process *processes;
    uint32_t process_count;
    struct hashset hosts; /* of name_t */

    struct hashset notes; /* of name_t: what a reader of the figures should know */
    bool is_partial;      /* a file was left out */
    bool was_partial;     /* a file is the result of an earlier merge, which lacked a file or a rank */
    long long expected_ranks, missing_ranks, lost_calls;
    long terminated; /* the processes that SIGTERM ended */
    long running,
        unfinished; /* those whose regions are from a journal: still at work, or not cleanly ended */
    long damaged_journals;
    double lost_samples, throttled;
    int64_t started; /* the earliest process, in nanoseconds since 1970 */
    const char *cpu; /* or NULL */
    struct target_command target;

    struct hashset slices, thread_names;
    struct sample *samples;
    double *values; /* metric_count for each sample */
    size_t sample_count;

    struct summary *summaries; /* for each context */
    uint32_t summary_count;
    uint32_t *tree_order;          /* the contexts, each before its children and after its elder siblings' */
    long thread_count, rank_count; /* a process with no rank counts as one */
};

void model_init(struct model *model, enum model_kind kind);
void model_free(struct model *model);

name_t model_name(struct model *model, const char *text);
/* A copy that lasts as long as the model. NULL gives the empty string. */
const char *model_text(struct model *model, const char *text);

/* Adds a sentence, once however often it is given. */
__attribute__((format(printf, 2, 3))) void model_note(struct model *model, const char *format, ...);

/* Copies the metric and its strings. NONE past METRICS_MAX. */
uint32_t model_add_metric(struct model *model, const struct metric *metric);
void model_set_metric(struct model *model, uint32_t index, const struct metric *metric);
/* Lets each ratio find its terms among the metrics, if they are all there. */
void model_link_ratios(struct model *model);
/* The event of exactly this name, or NONE. */
uint32_t model_find_metric(const struct model *model, const char *name);
/* The same for a name that a user typed: "time", or an event in any case, with or without its prefix. */
uint32_t model_choose_metric(const struct model *model, const char *name);
/* The elapsed time, or else the first clock, or NONE. */
uint32_t model_clock(const struct model *model);
/* Whether profiles with these metrics can be added to those already here. The first sets them. */
bool model_use_metrics(struct model *model, const struct metric *metrics, uint32_t count,
                       uint32_t main_metric);
#define EVENTS_DIFFER "it has other events than the profiles before it"

uint32_t model_location(struct model *model, uint32_t mapping, uint64_t offset, uint32_t frame);
uint32_t model_context(struct model *model, uint32_t parent, uint32_t location);
/* For a region, or a frame that stands for no code. The second only looks, and may give NONE. */
uint32_t model_named_context(struct model *model, uint32_t parent, const char *name);
uint32_t model_find_context(const struct model *model, uint32_t parent, const char *name);

uint32_t model_add_process(struct model *model, const struct process *process);

uint32_t model_slice(struct model *model, int64_t start, int64_t end);

/* The last name given stands. A thread with none has the empty name. */
void model_name_thread(struct model *model, struct track track, const char *name);
const char *model_thread_name(const struct model *model, struct track track);

/* "user", "kernel" and so on, as files hold them. STATE_UNKNOWN has the empty name. */
const char *thread_state_name(enum thread_state state);

void model_add_sample(struct model *model, struct sample sample, const double *values);
void model_note_start(struct model *model, int64_t started);
/* The sum of a metric over the samples. */
double model_sampled(const struct model *model, uint32_t metric);

#define MODEL_GETTER(type, function, member)                                                                 \
    static inline type *function(const struct model *model, uint32_t number)                                 \
    {                                                                                                        \
        return (type *)model->member.items + number;                                                         \
    }
/* NOLINTBEGIN(bugprone-macro-parentheses) */
MODEL_GETTER(struct mapping, mapping_at, mappings)
MODEL_GETTER(struct location, location_at, locations)
MODEL_GETTER(const struct frame, frame_at, frames)
MODEL_GETTER(const struct context, context_at, contexts)
MODEL_GETTER(const struct slice, slice_at, slices)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline const char *text_of(const struct model *model, name_t name)
{
    return ((char *const *)model->strings.items)[name];
}

static inline const char *note_at(const struct model *model, uint32_t number)
{
    return text_of(model, ((const name_t *)model->notes.items)[number]);
}

/* The name of a context that has one. */
static inline const char *context_name(const struct model *model, uint32_t context)
{
    return text_of(
        model, frame_at(model, location_at(model, context_at(model, context)->location)->frame)->function);
}

/* Never NULL: where there is no value, the total is NaN. */
const struct figure *figure_at(const struct model *model, uint32_t context, uint32_t metric);

static inline bool figure_is_estimate(const struct figure *figure, const struct metric *metric)
{
    return figure->all.is_scaled || (metric->basis == TALLY_BASIS_ESTIMATED && figure->all.calls > 0);
}

/* "solve/halo", to free. A very deep or long path keeps its end, after ".../". */
char *context_path(const struct model *model, uint32_t context);

static inline const double *values_of(const struct model *model, size_t sample)
{
    return model->values + sample * model->metric_count;
}
