/* The tree of calls: a model's samples, merged by function or by line. Regions make such a tree too. */
#pragma once

#include "model/model.h"

/* What gets a tree of its own, under the root. */
enum split { SPLIT_NONE, SPLIT_HOST, SPLIT_RANK, SPLIT_COMMAND, SPLIT_PROCESS, SPLIT_THREAD };

/* A function, or one line of it. */
struct site {
    name_t function, module;
    uint32_t line; /* 0 when merging by function */
    name_t line_file;
    name_t file; /* where its code was first met */
};

/* Call 0 is the root, which has no site. A parent comes before its children. */
struct call {
    uint32_t parent, site;
    bool inlined;
};

struct call_tree {
    struct model *model;
    struct hashset sites, nodes;
    double *self, *total;  /* for each call, one value per metric */
    uint32_t *of_sample;   /* the call that each sample ends in */
    uint32_t *children;    /* each call's, largest first, from */
    uint32_t *first_child; /* here up to the next call's */
    bool is_split;         /* the root's children stand for hosts, threads or the like */
};

/* A profile must have its symbols by now. */
void calls_build(struct call_tree *calls, struct model *model, bool by_line, enum split split);
void calls_free(struct call_tree *calls);

/* Whether a metric can be shared out among calls. */
static inline bool calls_have(const struct call_tree *calls, uint32_t metric)
{
    return metric_is_sum(&calls->model->metrics[metric]) && metric_is_shown(&calls->model->metrics[metric]);
}

/* The part that a track belongs to, such as "rank 3". Free it. */
char *track_name(const struct model *model, struct track track, enum split split);

/* "function", or "function file.c:12". Free it. */
char *site_text(const struct call_tree *calls, uint32_t site);

/* Visits calls depth first. `enter` says whether to go below one; `leave`, which may be NULL,
 * follows if it did. */
typedef bool call_visitor(const struct call_tree *calls, uint32_t call, void *context);
void calls_walk(const struct call_tree *calls, call_visitor *enter, call_visitor *leave, void *context);

static inline const struct call *call_at(const struct call_tree *calls, uint32_t call)
{
    return (const struct call *)calls->nodes.items + call;
}

static inline const struct site *site_at(const struct call_tree *calls, uint32_t site)
{
    return (const struct site *)calls->sites.items + site;
}

static inline double *self_of(const struct call_tree *calls, uint32_t call)
{
    return calls->self + (size_t)call * calls->model->metric_count;
}

static inline double *total_of(const struct call_tree *calls, uint32_t call)
{
    return calls->total + (size_t)call * calls->model->metric_count;
}
