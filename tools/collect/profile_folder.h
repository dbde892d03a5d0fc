/* The folder that a recording goes to. It holds one run: all the ranks of a job share it, and an earlier
 * run's profiles are moved to a folder beside it. */
#pragma once

#include "model/model.h"
#include "os/launcher.h"

enum { RUN_MARK_LENGTH = 6 };

struct profile_folder {
    const char *name; /* as the user gave it */
    char *path;       /* from the root */
    struct job job;
    char mark[RUN_MARK_LENGTH + 1]; /* ends the name of each of the job's files */
};

/* Makes the folder, and sets an earlier run aside. False after a message. Free it in either case. */
bool profile_folder_open(struct profile_folder *folder, const char *name);
void profile_folder_free(struct profile_folder *folder);

/* These give paths to free. The second is in `parent`, and no file has it yet. */
char *profile_folder_journal(const struct profile_folder *folder);
char *profile_folder_file(const struct profile_folder *folder, const char *parent, const char *command,
                          int32_t pid, int32_t rank);

/* Stamps a finished file by this host's clock, which a later run compares with its own. */
void profile_folder_stamp(int fd);
