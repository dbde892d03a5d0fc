/* Recording the test programs, and asking questions of `tally report --folded`. */
#pragma once

#include "command/run.h"
#include "support/pmu.h"

/* runner_up, with the test programs on the PATH and their folder in $PROGRAMS. */
int profiler_up(void **state);

#define STOLEN_TICKS "(read _ _ _ _ _ _ _ _ ticks _ </proc/stat; echo $ticks)"

/* Empties the folder p, and records into it. A deadlock ends in status 137. */
#define RECORD_UNDER(launcher)                                                                               \
    "rm -rf p .stolen; " STOLEN_TICKS                                                                        \
    " >.stolen; test ! -e overtime || head -c 8 /dev/zero >overtime; timeout -s KILL 200 " launcher          \
    " tally record -o p "
#define RECORD RECORD_UNDER("")

/* Reports on p, with these options, for the functions below. Stderr must be empty, but for the note that a
 * timer took the samples. Skips the test if the kernel throttled it under a lowered limit. */
void fold(const char *options);
/* The same, but stderr must contain `note`. */
void fold_noting(const char *options, const char *note);

/* The sum over the paths that match an extended regular expression, and its share of all. */
double weight(const char *pattern);
double percent(const char *pattern);

int profiles_in_p(void);

/* From here on, the programs work until a tick of the kernel's has sampled them, or no longer do. They always
 * do where there is no perf_event. */
void ticks_await(bool does);
/* The milliseconds that this added to the last recording, with those that a hypervisor has taken from the
 * CPUs since it began. A profile includes those, and the programs' own clocks do not. */
double overtime(void);

/* The nanoseconds that a program wrote after `name` in the file `measured`, added up, as milliseconds. */
double measured(const char *name);

/* Skips the test unless the program is on the PATH, or unless this user can sample. */
void require_program(const char *name);
void require_sampling(void);
/* Skips it on a kernel where an ordinary user gets no call paths for kernel time. */
void require_kernel_ticks(void);
