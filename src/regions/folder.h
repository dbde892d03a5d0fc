/* The folder papi_hl_output, which all the processes of a run share without a lock.
 * Only folder_prepare allocates; the rest is safe in a signal handler. */
#pragma once

#include "os/launcher.h"

#include <stddef.h>

/* Fixes the folder's place for good, moves an earlier run's results aside, and makes it.
 * A folder that cannot be made is reported on stderr, and tried again later. */
int folder_prepare(void);

const char *folder_path(void);
const struct job *folder_job(void);

/* Creates this process's report under a name that no file has, and writes that name.
 * Returns a descriptor, or -errno. */
enum { FILE_NAME_SIZE = 64 };
int folder_create_report(char name[FILE_NAME_SIZE]);
void folder_remove_report(const char *name);

/* A file with no name, on the folder's file system. Returns a descriptor, or -errno. */
int folder_create_scratch(void);
