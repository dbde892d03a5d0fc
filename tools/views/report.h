/* A model, and the user's choice of what to see of it. Each view takes one. */
#pragma once

#include "model/calls.h"
#include "model/derived.h"
#include "symbols/source_file.h"

/* VIEW_OWN is the tables of counts or of regions. The others show a tree of calls. */
enum view { VIEW_OWN, VIEW_FLAT, VIEW_TOP_DOWN, VIEW_BOTTOM_UP, VIEW_FOLDED };

struct report {
    struct model *model;
    struct derived_list derived;
    const struct call_tree *calls; /* NULL unless the view or a page needs them */
    const char *source;            /* the paths that the user gave */
    enum view view;
    double least_percent;                    /* of the total; smaller rows are left out */
    bool is_cut;                             /* the user gave one of these two */
    bool has_chosen_event;                   /* the user gave -e */
    int depth;                               /* the most levels to show */
    const struct source_paths *source_paths; /* or NULL */
};
