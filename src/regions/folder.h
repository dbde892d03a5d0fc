/* The folder papi_hl_output, which all the processes of a run share without a lock. Each has one file there:
 * its journal, until a clean exit replaces that with its report.
 *
 * Only folder_prepare allocates; the rest is safe in a signal handler. */
#pragma once

#include "os/journal.h"
#include "os/launcher.h"

/* Fixes the folder's place for good, moves an earlier run's results aside, and makes it if it can. */
int folder_prepare(void);

const char *folder_path(void);
const struct job *folder_job(void);

/* A name that no other process has. */
struct folder_claim {
    char stem[64];       /* without a suffix */
    char path[PATH_MAX]; /* of the journal */
};

/* Creates an empty journal under a new name. Returns a descriptor, or -errno. */
int folder_claim(struct folder_claim *claim);
/* The claim that `journal` was made under. False if it is not in the folder, which the user may have removed.
 */
bool folder_find_claim(struct folder_claim *claim, const struct journal *journal);
/* Removes the journal. */
void folder_abandon(const struct folder_claim *claim);

/* Creates the report under a hidden name. Returns a descriptor, or -errno. */
int folder_begin_report(const struct folder_claim *claim);
/* Puts it in the journal's place, or removes it after an `error`. Returns 0 or errno. */
int folder_finish_report(const struct folder_claim *claim, int error);
