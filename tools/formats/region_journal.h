/* The journal of a process that has regions (src/regions/records.h), and has not made a clean exit.
 *
 * It is turned into PAPI's JSON by the library's own writer, and read as that. So a run gives the same
 * figures however it ended. */
#pragma once

#include "model/merge.h"

struct region_journal;

/* Whether a file with this name, which starts with these bytes, is one. */
bool region_journal_is_one(const char *path, const char *head, size_t length);

/* Returns NULL, or what is wrong. `*journal` is NULL then, and also if the process has recorded nothing. */
const char *region_journal_open(struct region_journal **journal, const char *path);
void region_journal_close(struct region_journal *journal);

/* As region_json_read. */
char *region_journal_read(struct region_journal *journal, struct model *model, struct merge *merge,
                          struct process process, bool *is_damage);

/* Writes PAPI's JSON. False on failure, with errno. */
bool region_journal_write(struct region_journal *journal, int fd);
bool region_journal_is_growing(const struct region_journal *journal);
/* Known once it has been written or read. */
bool region_journal_is_damaged(const struct region_journal *journal);
