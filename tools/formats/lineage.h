/* Places one thread's calls in the tree of contexts, from the numbers of their parents. */
#pragma once

#include "model/merge.h"

#define REGION_ID_MAX 0xffffffffLL

/* One entry of a report: a call, or the totals of several. */
struct region_call {
    long long id, parent; /* -1 for none */
    char *name;
    double calls;
    bool open;        /* it never ended, and has no measures */
    bool holds_later; /* it is the parent of later calls that name none */
    struct measure *measures;
    uint32_t measure_count;
};

struct lineage {
    struct model *model;
    struct merge *merge;
    uint32_t **pages; /* for each id, 1 more than its context: four bytes a call */
    size_t page_count;
    struct region_call *waiting; /* for a parent that the file has yet to give */
    size_t waiting_count;
    long long *holders; /* ids */
    size_t holder_count;
    bool holders_sorted;
};

void lineage_begin(struct lineage *lineage, struct model *model, struct merge *merge);
/* The one fault that a sound file can have. */
extern const char lineage_too_many[];
/* Each returns NULL, or what is wrong. */
const char *lineage_add(struct lineage *lineage, const struct region_call *call);
const char *lineage_finish(struct lineage *lineage);
/* The context of a call that has been placed, or NONE. */
uint32_t lineage_context(const struct lineage *lineage, long long id);
void lineage_free(struct lineage *lineage);
