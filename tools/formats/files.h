/* Finding the files in a folder of profiles or regions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define DEFAULT_FOLDER "tally-profile"
#define REGIONS_FOLDER "papi_hl_output"

struct file_list {
    char **paths;
    size_t count;
};

/* Appends the entries of `folder` whose names start and end so, with numbers in order. */
void files_list(struct file_list *list, const char *folder, const char *prefix, const char *suffix);

/* Appends the profiles in a folder, and the journals of any recording there that has not ended. */
void files_list_profiles(struct file_list *list, const char *folder);

/* Appends one file for each process with regions: its journal, or else its report. The second looks in the
 * folder's REGIONS_FOLDER if there are none. */
void files_list_regions(struct file_list *list, const char *folder);
void files_list_regions_within(struct file_list *list, const char *folder);

/* By its name. */
bool file_is_region_journal(const char *path);
/* The path of the report that replaces such a journal, to free. */
char *file_report_of_journal(const char *path);

/* Where a rank writes when every rank is given `path`: counts.rank3.json for counts.json. It is NULL if
 * `path` is no regular file's, or if its last number is the rank, since each rank then has a name of its own.
 */
char *file_name_for_rank(const char *path, int rank);

/* Appends the files that ranks wrote when they were given `path`. */
void files_list_ranks(struct file_list *list, const char *path);

/* Whether a file written to `path` would be one of the profiles in `folder`. */
bool file_belongs_to(const char *path, const char *folder);

void file_list_free(struct file_list *list);

/* A journal whose process was ended, or could not write, before it had a header. */
bool file_is_blank_journal(const char *path);
