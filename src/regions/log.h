/* The process's one journal of regions (records.h), which its threads share. It is made at the first
 * region. Failures are errno values. */
#pragma once

#include "os/journal.h"

/* NULL until some thread has a stream. */
struct journal *log_journal(void);

/* Gives a thread a stream, which may be one that an earlier thread has returned. */
int log_take_stream(struct journal_stream *stream);
void log_return_stream(struct journal_stream *stream);

/* Adds the notes and the streams that are new since the last call. */
void log_update(void);
/* Adds a RECORD_OTHERS, once for each name. */
void log_others(const char *name);
/* Counts a region that ended and could not be kept. */
void log_lose(void);

/* In a forked child: leaves the journal to the parent. */
void log_disown(void);
