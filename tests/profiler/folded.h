/* Recording the test programs, and asking questions of `tally report --folded`. */
#pragma once

#include "command/run.h"
#include "support/pmu.h"

/* runner_up, with the test programs on the PATH and their folder in $PROGRAMS. */
int profiler_up(void **state);

/* Empties the folder p, and records into it. A deadlock ends in status 137. */
#define RECORD "rm -rf p; timeout -s KILL 60 tally record -o p "

/* Reports on p, with these options, for the functions below. Stderr must be empty. Skips the test
 * if the kernel throttled it under a lowered limit. */
void fold(const char *options);
/* The same, but stderr must contain `note`. */
void fold_noting(const char *options, const char *note);

/* The sum over the paths that match an extended regular expression, and its share of all. */
double weight(const char *pattern);
double percent(const char *pattern);

int profiles_in_p(void);

/* Skips the test unless the program is on the PATH, or unless this user can sample. */
void require_program(const char *name);
void require_sampling(void);
/* Skips it on a kernel where an ordinary user gets no call paths for kernel time. */
void require_kernel_ticks(void);

#define assert_between(value, least, most)                                                                   \
    assert_near(value, ((least) + (most)) / 2.0, ((most) - (least)) / 2.0)
