/* The samples behind a page's graphs, as the JSON that page/data.js reads. */
#pragma once

#include "model/calls.h"
#include "symbols/source_file.h"

#include <jansson.h>

struct graph {
    struct model *model;
    struct model *before; /* the earlier side of a comparison, or NULL */

    /* How the page starts out. */
    bool by_line, is_inverted;
    enum split split;

    const struct source_paths *source_paths; /* or NULL */
};

json_t *graph_json(const struct graph *graph);
