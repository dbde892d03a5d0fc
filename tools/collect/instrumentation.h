/* Running a command under Tally's Valgrind tool.
 *
 * While an instrumentation is open, this process's libpapi takes the CPU's events from it too. So a set that
 * is attached to the command counts it, as it would with a PMU. */
#pragma once

#include "components/instrument/protocol.h"
#include "model/model.h"

/* For getopt_long. */
enum { OPTION_INSTRUMENT = 0x400, OPTION_CACHES };
/* clang-format off */
#define INSTRUMENT_OPTIONS \
    {"instrument", no_argument, NULL, OPTION_INSTRUMENT}, {"caches", required_argument, NULL, OPTION_CACHES}
/* clang-format on */

struct instrumentation {
    char **command; /* the user's, behind the tool and its options */
    int tool_words;
    char *folder;
    struct instrument_session *session; /* NULL unless it is open */
};

/* NULL if `tally instrument` works here. Otherwise why not, and the remedy. */
const char *instrumentation_why_missing(void);

/* Whether this process has an instrumentation open, or runs under one. */
bool instrumentation_is_active(void);

/* Call it before the library is used. `caches` is as for geometry_parse. Returns 0, or an exit status after
 * a message. */
int instrumentation_open(struct instrumentation *instrumentation, char *const *command, const char *caches);

/* Runs the command to its end. Returns 0 and its wait status, or an exit status after a message. */
int instrumentation_run(const struct instrumentation *instrumentation, int *ending);

/* If instrumentation is active, marks the times in what was measured, and notes how the counts were taken. */
void instrumentation_mark(const struct instrumentation *instrumentation, struct model *model);

/* Explains a command that failed for Valgrind's sake, given its wait status. Does nothing unless it is open.
 */
void instrumentation_close(struct instrumentation *instrumentation, int ending);
