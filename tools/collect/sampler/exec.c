/* Following the program through exec, even with an environment of its own making.
 * These run in children of vfork too, so they allocate only on the stack. */
#include "libc.h"
#include "sampler.h"
#include "signals.h"
#include "thread.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#define PRELOAD "LD_PRELOAD="

struct launch {
    enum { BY_PATH, BY_SEARCH, BY_DESCRIPTOR, BY_FOLDER, SPAWN_BY_PATH, SPAWN_BY_SEARCH } way;
    const char *program;
    char *const *arguments;
    int fd;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    int flags;
};

/* Lists the program, so that `tally record` can say if it is one that cannot be profiled. */
static void program_note(const struct launch *launch)
{
    const size_t folder_length = strlen(sampler.folder);
    char list[folder_length + sizeof "/" RECORDING_PROGRAMS], entry[PATH_MAX];
    memcpy(mempcpy(list, sampler.folder, folder_length), "/" RECORDING_PROGRAMS,
           sizeof "/" RECORDING_PROGRAMS);
    const bool searched =
        (launch->way == BY_SEARCH || launch->way == SPAWN_BY_SEARCH) && !strchr(launch->program, '/');
    long start = searched || *launch->program == '/' ? 0 : syscall(SYS_getcwd, entry, sizeof entry);
    const size_t size = strlen(launch->program) + 1;
    if (start < 0 || start + size > sizeof entry)
        return;
    if (start)
        entry[start - 1] = '/';
    memcpy(entry + start, launch->program, size);
    const long fd = syscall(SYS_openat, AT_FDCWD, list, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0) {
        syscall(SYS_write, fd, entry, start + size);
        syscall(SYS_close, fd);
    }
}

static int launch_as_is(const struct launch *launch, char *const *environment)
{
    switch (launch->way) {
    case BY_PATH:
        return libc()->execve(launch->program, launch->arguments, environment);
    case BY_SEARCH:
        return libc()->execvpe(launch->program, launch->arguments, environment);
    case BY_DESCRIPTOR:
        return libc()->fexecve(launch->fd, launch->arguments, environment);
    case BY_FOLDER:
        return (int)syscall(SYS_execveat, launch->fd, launch->program, launch->arguments, environment,
                            launch->flags);
    default:
        return (launch->way == SPAWN_BY_PATH ? libc()->posix_spawn : libc()->posix_spawnp)(
            launch->pid, launch->program, launch->actions, launch->attributes, launch->arguments,
            environment);
    }
}

static int launch_sampled(const struct launch *launch, char *const *environment)
{
    if (launch->program && (launch->way != BY_FOLDER || launch->fd == AT_FDCWD || *launch->program == '/'))
        program_note(launch);
    if (launch->way >= SPAWN_BY_PATH || !sampler_in_own_process())
        return launch_as_is(launch, environment);
    /* A sample that arrived after the exec would find no handler. The next sampler unblocks it. */
    thread_settle();
    signals_hold_samples(true);
    const int result = launch_as_is(launch, environment), error = errno;
    signals_hold_samples(false);
    errno = error;
    return result;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static int launch_program(struct launch launch, char *const *environment)
{
    if (!sampler.variable)
        return launch_as_is(&launch, environment);
    size_t count = 0;
    const char *others = "";
    bool recording = false;
    for (; environment && environment[count]; count++) {
        recording |= starts_with(environment[count], RECORDING_VARIABLE "=");
        if (starts_with(environment[count], PRELOAD))
            others = environment[count] + strlen(PRELOAD);
    }
    const bool preloaded = strstr(others, sampler.library);
    if (recording && preloaded)
        return launch_sampled(&launch, environment);

    char preload[sizeof PRELOAD + strlen(others) + 1 + strlen(sampler.library)];
    char *end = stpcpy(stpcpy(preload, PRELOAD), others);
    if (!preloaded)
        stpcpy(stpcpy(end, *others ? ":" : ""), sampler.library);
    char *changed[count + 3], **next = changed;
    for (size_t i = 0; i < count; i++)
        if (!starts_with(environment[i], PRELOAD))
            *next++ = environment[i];
    *next++ = preload;
    if (!recording)
        *next++ = (char *)sampler.variable;
    *next = NULL;
    return launch_sampled(&launch, changed);
}

INTERPOSED int execve(const char *path, char *const argv[], char *const envp[])
{
    return launch_program((struct launch){.way = BY_PATH, .program = path, .arguments = argv}, envp);
}

INTERPOSED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return launch_program((struct launch){.way = BY_SEARCH, .program = file, .arguments = argv}, envp);
}

INTERPOSED int fexecve(int fd, char *const argv[], char *const envp[])
{
    return launch_program((struct launch){.way = BY_DESCRIPTOR, .fd = fd, .arguments = argv}, envp);
}

#if __GLIBC_PREREQ(2, 34)

INTERPOSED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    return launch_program(
        (struct launch){.way = BY_FOLDER, .program = path, .arguments = argv, .fd = fd, .flags = flags},
        envp);
}

#endif

INTERPOSED int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

INTERPOSED int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

static int launch_listed(struct launch launch, const char *first, va_list rest, bool environment_follows)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    launch.arguments = arguments;
    return launch_program(launch, environment_follows ? va_arg(rest, char **) : environ);
}

#define LISTED_EXEC(name, target, how, environment_follows)                                                  \
    INTERPOSED int name(const char *(target), const char *arg, ...)                                          \
    {                                                                                                        \
        va_list rest;                                                                                        \
        va_start(rest, arg);                                                                                 \
        const int result = launch_listed((struct launch){.way = (how), .program = (target)}, arg, rest,      \
                                         environment_follows);                                               \
        va_end(rest);                                                                                        \
        return result;                                                                                       \
    }

LISTED_EXEC(execl, path, BY_PATH, false)
LISTED_EXEC(execle, path, BY_PATH, true)
LISTED_EXEC(execlp, file, BY_SEARCH, false)

INTERPOSED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                           const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return launch_program((struct launch){SPAWN_BY_PATH, path, argv, -1, pid, file_actions, attrp, 0}, envp);
}

INTERPOSED int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *file_actions,
                            const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return launch_program((struct launch){SPAWN_BY_SEARCH, file, argv, -1, pid, file_actions, attrp, 0},
                          envp);
}

/* Not about exec, but the other way for a program to end with no destructors. */
INTERPOSED void _exit(int status)
{
    thread_settle();
    for (;;)
        syscall(SYS_exit_group, status);
}
