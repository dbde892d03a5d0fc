/* Sorted ranges of addresses, each with a number that its user gives a meaning to. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct span {
    uint64_t low, high;
    uint32_t preference; /* among those that start together, the highest wins */
    uint32_t number;
};

struct spans {
    struct span *items;
    size_t count;
};

void spans_add(struct spans *spans, struct span span);
/* Call it after the last addition and before the first look-up. */
void spans_sort(struct spans *spans);

/* The last that starts at or before `address`, or NULL. */
const struct span *span_before(const struct spans *spans, uint64_t address);
/* The same, if it reaches that far. */
const struct span *span_holding(const struct spans *spans, uint64_t address);
