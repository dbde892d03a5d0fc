/* One web page that needs nothing else, made from the files in page/. */
#pragma once

#include "views/graph.h"

#include <stdio.h>

struct page {
    const char *title;
    const char *const *notes;
    size_t note_count;
    const char *body;          /* HTML */
    const struct graph *graph; /* or NULL */
};

void page_write(const struct page *page, FILE *out);
