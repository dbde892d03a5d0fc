#include "common/threads.h"

#include "common/alloc.h"
#include "common/text.h"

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

size_t thread_children(pid_t pid, pid_t tid, pid_t **pids)
{
    char path[64], *word = NULL;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, tid);
    FILE *file = fopen(path, "re");
    size_t count = 0;
    for (size_t room = 0; file && getdelim(&word, &room, ' ', file) > 0;) {
        *pids = array_grow(*pids, count, sizeof **pids);
        (*pids)[count++] = (pid_t)strtol(word, NULL, 10);
    }
    free(word);
    if (file)
        fclose(file);
    return count;
}

char *processes_name(const pid_t *pids, size_t count)
{
    enum { NAMED_MAX = 4 };
    char *names = NULL;
    for (size_t i = 0, named = 0; i < count && named <= NAMED_MAX; i++) {
        char path[64], command[32] = "", name[64] = "and others";
        snprintf(path, sizeof path, "/proc/%d/comm", pids[i]);
        FILE *file = process_is_alive(pids[i]) ? fopen(path, "re") : NULL;
        if (!file)
            continue;
        if (named++ < NAMED_MAX && fgets(command, sizeof command, file))
            snprintf(name, sizeof name, "%.*s (process %d)", (int)strcspn(command, "\n"), command, pids[i]);
        fclose(file);
        text_append(&names, ", ", name);
    }
    return names;
}
