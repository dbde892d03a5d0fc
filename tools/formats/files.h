/* Finding the files in a folder of profiles or regions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define DEFAULT_FOLDER "tally-profile"

struct file_list {
    char **paths;
    size_t count;
};

/* Appends the entries of `folder` whose names start and end so, with numbers in order. */
void files_list(struct file_list *list, const char *folder, const char *prefix, const char *suffix);

/* Appends the profiles in a folder, and the journals of any recording there that has not ended. */
void files_list_profiles(struct file_list *list, const char *folder);

/* Appends the reports of the high-level API. */
void files_list_regions(struct file_list *list, const char *folder);

/* Whether a file written to `path` would be one of the profiles in `folder`. */
bool file_belongs_to(const char *path, const char *folder);

void file_list_free(struct file_list *list);

/* A journal whose process was ended, or could not write, before it had a header. */
bool file_is_blank_journal(const char *path);
