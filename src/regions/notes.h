/* Sentences on what is missing or doubtful, which go into the report so that every view of it shows
 * them. All of this is safe in a signal handler, and on several threads at once. */
#pragma once

/* Keeps a note; the second also says it on stderr. Format only strings and integers. */
__attribute__((cold, format(printf, 1, 2))) void note_keep(const char *format, ...);
__attribute__((cold, format(printf, 1, 2))) void note_say(const char *format, ...);

/* The note after `previous`, or the first after NULL. NULL past the last. */
const char *note_next(const char *previous);
