/* The views of one function: its source with each line's share, and its instructions beside their lines. */
#pragma once

#include "symbols/source_file.h"
#include "views/destination.h"
#include "views/report.h"

struct source_request {
    const char *function; /* as the user typed it */
    bool wants_instructions;
    struct source_paths paths;
};

/* Writes to the destination. False after a message. */
bool source_show(struct report *report, const struct source_request *request,
                 const struct destination *destination);
