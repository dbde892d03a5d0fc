/* A function's source lines with their values, for the source view and the page. */
#pragma once

#include "model/calls.h"
#include "symbols/source_file.h"

struct source_line {
    uint32_t number;
    char *text; /* empty if the file is missing */
    /* One value for each metric, or NULL for a line that is there only for its context. Self is the line's
     * own code. Total adds what it calls, inlined or not, and counts a sample once however deep it recurses.
     */
    double *self, *total;
};

/* The lines that one function has in one file. */
struct source_section {
    name_t function;
    bool is_inlined; /* into the listing's function */
    char *path; /* where the file was read; empty for code that has no lines, which is one line numbered 0 */
    enum source_state state;
    char *warning;             /* a sentence about any other state than unchanged, or NULL */
    double self;               /* of the main metric, over all its lines */
    struct source_line *lines; /* in order: those with samples, and a few around them */
    size_t line_count;
};

struct source_listing {
    name_t function, module;
    double *self, *total; /* for each metric. Here self includes the inlined code. */
    struct source_section
        *sections; /* the function's own, then the inlined ones, each kind costliest first */
    size_t section_count;
};

/* `calls` must have been built by line. `function` and `module` are as in its sites. `paths` may be NULL.
 * Lines whose total is under `least` of the main metric are left out, unless they lie near others. */
struct source_listing source_listing_make(const struct call_tree *calls, name_t function, name_t module,
                                          const struct source_paths *paths, double least);
void source_listing_free(struct source_listing *listing);

/* Reads a function's file, and judges it by what the profile says of it. */
struct source_file source_read(const struct model *model, name_t function, name_t file,
                               const struct source_paths *paths);
/* The sentence for a file that is missing or has changed, to free, or NULL. */
char *source_warning(const struct source_file *file);
