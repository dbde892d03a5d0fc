#include "formats/lineage.h"

#include "common/alloc.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE = 1024 };

const char lineage_too_many[] =
    "there are too many different regions to report; do their names hold a counter?";

void lineage_begin(struct lineage *lineage, struct model *model, struct merge *merge)
{
    *lineage = (struct lineage){.model = model, .merge = merge};
}

void lineage_free(struct lineage *lineage)
{
    for (size_t i = 0; i < lineage->page_count; i++)
        free(lineage->pages[i]);
    for (size_t i = 0; i < lineage->waiting_count; i++) {
        free(lineage->waiting[i].name);
        free(lineage->waiting[i].measures);
    }
    free(lineage->pages);
    free(lineage->waiting);
    free(lineage->holders);
}

/* False if the file has yet to give that call. */
static bool context_find(const struct lineage *lineage, long long id, uint32_t *context)
{
    const size_t page = id / PAGE;
    *context = id >= 0 && page < lineage->page_count && lineage->pages[page]
                   ? lineage->pages[page][id % PAGE] - 1
                   : NONE;
    return id < 0 || *context != NONE;
}

uint32_t lineage_context(const struct lineage *lineage, long long id)
{
    uint32_t context;
    context_find(lineage, id, &context);
    return context;
}

static void context_remember(struct lineage *lineage, long long id, uint32_t context)
{
    const size_t page = id / PAGE;
    for (; lineage->page_count <= page; lineage->page_count++)
        lineage->pages = array_grow(lineage->pages, lineage->page_count, sizeof *lineage->pages);
    if (!lineage->pages[page])
        lineage->pages[page] = xcalloc(PAGE, sizeof(uint32_t));
    lineage->pages[page][id % PAGE] = context + 1;
}

static int by_value(const void *one, const void *other)
{
    const long long a = *(const long long *)one, b = *(const long long *)other;
    return (a > b) - (a < b);
}

static int by_id(const void *one, const void *other)
{
    return by_value(&((const struct region_call *)one)->id, &((const struct region_call *)other)->id);
}

/* The last holder before `id`, or -1. */
static long long holder_of(struct lineage *lineage, long long id)
{
    if (!lineage->holders)
        return -1;
    if (!lineage->holders_sorted)
        qsort(lineage->holders, lineage->holder_count, sizeof *lineage->holders, by_value);
    lineage->holders_sorted = true;
    long long holder = -1;
    for (size_t low = 0, high = lineage->holder_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (lineage->holders[middle] < id) {
            holder = lineage->holders[middle];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return holder;
}

static const char *call_place(struct lineage *lineage, const struct region_call *call, uint32_t parent)
{
    uint32_t context;
    if (call->id >= 0 && context_find(lineage, call->id, &context))
        return "two regions of one thread have the same number";
    context = model_named_context(lineage->model, parent, call->name);
    if (context >= CONTEXTS_MAX)
        return lineage_too_many;
    if (call->id >= 0)
        context_remember(lineage, call->id, context);
    if (call->open)
        merge_add_open(lineage->merge, context);
    else if (!merge_add(lineage->merge, context, call->calls, call->measures, call->measure_count))
        return lineage_too_many;
    return NULL;
}

const char *lineage_add(struct lineage *lineage, const struct region_call *call)
{
    struct region_call own = *call;
    if (call->holds_later) {
        lineage->holders = array_grow(lineage->holders, lineage->holder_count, sizeof *lineage->holders);
        lineage->holders[lineage->holder_count++] = call->id;
        lineage->holders_sorted = false;
    } else if (call->parent < 0) {
        own.parent = holder_of(lineage, call->id);
    }
    uint32_t parent;
    if (context_find(lineage, own.parent, &parent))
        return call_place(lineage, &own, parent);

    own.name = xstrdup(call->name);
    own.measures = xcalloc(call->measure_count, sizeof *own.measures);
    memcpy(own.measures, call->measures, call->measure_count * sizeof *own.measures);
    lineage->waiting = array_grow(lineage->waiting, lineage->waiting_count, sizeof *lineage->waiting);
    lineage->waiting[lineage->waiting_count++] = own;
    return NULL;
}

/* A parent begins before its children, so has a lower number. */
const char *lineage_finish(struct lineage *lineage)
{
    if (!lineage->waiting)
        return NULL;
    qsort(lineage->waiting, lineage->waiting_count, sizeof *lineage->waiting, by_id);
    const char *fault = NULL;
    for (size_t i = 0; !fault && i < lineage->waiting_count; i++) {
        uint32_t parent;
        fault = context_find(lineage, lineage->waiting[i].parent, &parent)
                    ? call_place(lineage, &lineage->waiting[i], parent)
                    : "a parent_region_id in this thread is not the number of an earlier region";
    }
    return fault;
}
