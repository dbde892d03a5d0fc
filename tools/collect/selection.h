/* What `tally stat` was asked to count, as events of the library and as metrics of a model. */
#pragma once

#include "model/counts.h"

struct choice {
    int code;
    bool is_optional; /* not named by the user, so skipped if it cannot be counted */
    bool follows;     /* it is in a group in braces, with the choice before it */
    bool is_weak;     /* and that group may be split */
    uint32_t time;    /* for duration_time and its kin, TIME_ELAPSED or another; otherwise NONE */
    bool uses_rusage; /* the library takes it from there, since the kernel refuses the event */
};

/* The model has a metric for each choice, after its times, and no figures. */
struct stat_selection {
    struct model model;
    struct choice *choices;
    uint32_t count;
};

void selection_init(struct stat_selection *selection);
void selection_free(struct stat_selection *selection);

/* These return false after a message. `text` is an event's name, NAME=FORMULA, or a group in braces. */
bool selection_add_named(struct stat_selection *selection, const char *text);
bool selection_add_group(struct stat_selection *selection, const char *name);
void selection_add_defaults(struct stat_selection *selection, bool is_instrumented);
/* The cache events that `perf stat` adds for so many -d. */
void selection_add_details(struct stat_selection *selection, int detail);

void selection_skip(struct stat_selection *selection, uint32_t choice, const char *reason);

static inline struct metric *selection_metric(const struct stat_selection *selection, uint32_t choice)
{
    return &selection->model.metrics[TIMES + choice];
}
