/* Writing a file whole or not at all, and noticing when the disk is full.
 * Functions that return false have printed why. */
#ifndef TOOL_OUTPUT_H
#define TOOL_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

struct output {
    FILE *file;
    char *path;      /* NULL for a standard stream */
    char *temporary; /* NULL when writing in place */
};

/* Opens a temporary file beside `path`. A device or pipe is written in place, "-" is stdout, and
 * NULL is `standard`. The descriptor does not pass to a command that the tool runs. */
bool output_open(struct output *output, const char *path, FILE *standard);

/* The same, but always in place: for a log that others read as it grows. */
bool output_open_log(struct output *output, const char *path, FILE *standard);

/* Puts the file in place. After a failed write, whatever was at `path` stays. */
bool output_commit(struct output *output);
/* The same, for a file that was written through its descriptor. `is_written` is false if that failed, with
 * errno. */
bool output_commit_if(struct output *output, bool is_written);
void output_discard(struct output *output);

/* Makes a folder that can be written to, with its parents. Other ranks may be making it at the same moment.
 */
bool output_make_folder(const char *folder);

/* For the end of main: `status`, or a failure if stdout could not be written. */
int output_exit_status(int status);

#endif
