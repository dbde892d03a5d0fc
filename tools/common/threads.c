#include "common/threads.h"

#include "common/alloc.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool thread_is_alive(pid_t tid)
{
    char path[64], line[512];
    snprintf(path, sizeof path, "/proc/%d/stat", tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return errno != ENOENT && errno != ESRCH;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    /* A thread can no longer be counted from the start of its exit, while its state is still R. */
    enum { FIELDS_BEFORE_FLAGS = 6, FLAG_EXITING = 4 };
    const char *field = strrchr(line, ')');
    for (int i = 0; field && i <= FIELDS_BEFORE_FLAGS; i++)
        field = strchr(field + 1, ' ');
    return field && !(strtoul(field, NULL, 10) & FLAG_EXITING);
}

size_t threads_list(pid_t pid, pid_t **tids)
{
    char path[64];
    size_t count = 0;
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && thread_is_alive(tid)) {
            *tids = array_grow(*tids, count, sizeof **tids);
            (*tids)[count++] = tid;
        }
    }
    if (folder)
        closedir(folder);
    return count;
}

bool process_is_alive(pid_t pid)
{
    pid_t *tids = NULL;
    /* An exec by another thread passes through a moment with none alive, hence the second look. */
    const bool is_alive = thread_is_alive(pid) || threads_list(pid, &tids) > 0 || thread_is_alive(pid);
    free(tids);
    return is_alive;
}
