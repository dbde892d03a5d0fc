#include "common/executable.h"

#include "common/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

char *executable_find(const char *command)
{
    if (strchr(command, '/'))
        return xstrdup(command);
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        const int length = (int)strcspn(folders, ":");
        char *path = xasprintf("%.*s%s%s", length, folders, length ? "/" : "", command);
        struct stat file;
        if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0)
            return path;
        free(path);
        if (!*(folders += length))
            return NULL;
    }
}

static bool file_begins(const char *path, const char *text)
{
    char start[8] = "";
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_read = fd >= 0 && read(fd, start, sizeof start - 1) > 0;
    if (fd >= 0)
        close(fd);
    return is_read && strncmp(start, text, strlen(text)) == 0;
}

const char *executable_privilege(const char *path)
{
    struct stat file;
    struct statvfs mount;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file_begins(path, "#!") ||
        (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID) ||
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return NULL;
    if (file.st_mode & S_ISUID && file.st_uid != getuid())
        return "it is set-uid";
    if (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid())
        return "it is set-gid";
    return getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0 ? "it has file capabilities"
                                                                               : NULL;
}

/* The kernel stops counting a process that its user may not dump. */
const char *executable_why_uncounted(const char *command)
{
    char *path = executable_find(command);
    const char *why = NULL;
    if (path && access(path, X_OK) == 0) {
        why = executable_privilege(path);
        if (!why && access(path, R_OK) != 0 && errno == EACCES)
            why = "this user may not read it";
    }
    free(path);
    return why && !file_begins("/proc/sys/fs/suid_dumpable", "1") ? why : NULL;
}

char *executable_beside_tool(const char *relative)
{
    char *const self = realpath("/proc/self/exe", NULL);
    if (!self)
        return NULL;
    char *const wanted = xasprintf("%.*s/%s", (int)(strrchr(self, '/') - self), self, relative);
    char *const found = realpath(wanted, NULL);
    free(self);
    free(wanted);
    return found;
}
