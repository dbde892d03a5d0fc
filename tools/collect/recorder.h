/* `tally record`: profiles a command or a running process from outside.
 *
 * The kernel's rings (rings.h) and the sampler (ticks.h) yield observations, the tracker (tracker.h) turns
 * them into costs on call paths, and those gather in a table (sample_table.h) until they are saved. */
#pragma once

#include "common/event_list.h"

#include <sys/types.h>

struct record_request {
    char **command; /* NULL for none */
    pid_t pid;      /* to profile in the command's place, or 0 */
    const struct event_list *events;
    const char *folder;
};

/* Returns an exit status after a message, or 0 with the command's wait status in `ended`. */
int record(const struct record_request *request, int *ended);
