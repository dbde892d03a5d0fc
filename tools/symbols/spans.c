#include "symbols/spans.h"

#include "common/alloc.h"

#include <stdlib.h>

void spans_add(struct spans *spans, struct span span)
{
    spans->items = array_grow(spans->items, spans->count, sizeof span);
    spans->items[spans->count++] = span;
}

static int span_compare(const void *a, const void *b)
{
    const struct span *x = a, *y = b;
    if (x->low != y->low)
        return x->low < y->low ? -1 : 1;
    if (x->preference != y->preference)
        return x->preference < y->preference ? -1 : 1;
    return (x->number > y->number) - (x->number < y->number);
}

void spans_sort(struct spans *spans)
{
    if (spans->count)
        qsort(spans->items, spans->count, sizeof *spans->items, span_compare);
}

const struct span *span_before(const struct spans *spans, uint64_t address)
{
    size_t low = 0;
    for (size_t high = spans->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (spans->items[middle].low <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &spans->items[low - 1] : NULL;
}

const struct span *span_holding(const struct spans *spans, uint64_t address)
{
    const struct span *span = span_before(spans, address);
    return span && address < span->high ? span : NULL;
}
