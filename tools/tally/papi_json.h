/* `tally report --papi-json`: PAPI's JSON for the processes that left only a journal. */
#pragma once

#include <stddef.h>

/* Gives `folder` a report for each process in the one path. With none, those are the processes in `folder`
 * itself, or else in the usual place. Returns an exit status. */
int papi_json_save(const char *folder, char *const *paths, size_t count);
