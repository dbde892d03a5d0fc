/* A process's report, as PAPI's JSON. All of it is safe in a signal handler, and only one
 * report may be in the making at a time. */
#pragma once

#include "regions/journal.h"

/* `signal_name` is what is ending the process, or NULL. */
void report_begin(int fd, const char *signal_name);

struct omissions {
    int64_t open; /* regions that had not ended */
    int64_t cut;  /* those past the limit */
};

/* Takes the records in the journal's first `limit` bytes, and adds to `omissions`. A journal that
 * cannot be read back is reported on stderr. */
void report_add_thread(const struct region_journal *journal, int64_t lost, uint64_t limit,
                       struct omissions *omissions);
/* Returns 0, or the errno of the first write that failed. */
int report_finish(void);
