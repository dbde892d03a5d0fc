/* `tally record --instrument`: counts a command exactly on every call path, and writes one pprof file. */
#pragma once

#include "common/event_list.h"

/* Returns an exit status of our own, or 0 with the command's wait status in `ending`. */
int instrumented_profile_record(char **command, const struct event_list *events, const char *caches,
                                const char *folder, int *ending);
