/* Keeps runs apart: a new run moves a folder that holds an earlier one aside. It leaves the folder if some
 * process is still writing there, or if the results are those of its own ancestors or descendants. */
#pragma once

#include "os/launcher.h"

/* Whether this process is the one that a report in the open folder tells of. */
bool runs_report_is_own(int folder, const char *name);

/* `own_report` is the name of the file that this rank would have written in an earlier run, without its
 * suffix. A failure gets a note. */
void runs_separate(const char *path, const struct job *job, const char *own_report);
