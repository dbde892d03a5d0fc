/* What `tally stat` was asked to count, as events of the library and as metrics of a model. */
#pragma once

#include "model/counts.h"

struct choice {
    int code;
    bool is_optional; /* not named by the user, so skipped if it cannot be counted */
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

/* These return false after a message. `text` is an event's name, or NAME=FORMULA. */
bool selection_add_named(struct stat_selection *selection, const char *text);
bool selection_add_group(struct stat_selection *selection, const char *name);
void selection_add_defaults(struct stat_selection *selection, bool is_instrumented);

void selection_skip(struct stat_selection *selection, uint32_t choice, const char *reason);

static inline struct metric *selection_metric(const struct stat_selection *selection, uint32_t choice)
{
    return &selection->model.metrics[TIMES + choice];
}
