/* Passing the sampler on to the programs that this one runs, where they can take it.
 * These calls may be made in the child of a vfork, so they allocate only on the stack. */
#include "collect/sampler/hidden.h"
#include "collect/sampler/program.h"
#include "collect/sampler/sampler.h"

#include <alloca.h>
#include <errno.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

/* Past these, the copy of the environment might not fit on a small stack. */
enum { VARIABLES_MAX = 1024, PRELOAD_MAX = 2048 };

static struct {
    __typeof__(&execve) execve, execvpe;
    /* The C library's other execs go to these, past any library's stand-ins. */
    __typeof__(&execve) own_execve, own_execvpe;
    __typeof__(&posix_spawn) spawn, spawnp;
    __typeof__(&system) system;
    __typeof__(&popen) popen;
} libc;

/* dlsym takes a lock, which the child of a fork may find taken, and clears an error that the program has yet
 * to fetch. */
__attribute__((constructor)) static void libc_find(void)
{
    if (libc.spawnp)
        return;
    libc.execve = NEXT(execve);
    libc.execvpe = NEXT(execvpe);
    libc.own_execve = (__typeof__(&execve))dlvsym(RTLD_NEXT, "execve", FIRST_GLIBC);
    libc.own_execvpe = (__typeof__(&execve))dlvsym(RTLD_NEXT, "execvpe", EXECVPE_GLIBC);
    libc.system = NEXT(system);
    libc.popen = NEXT(popen);
    libc.spawn = NEXT(posix_spawn);
    libc.spawnp = NEXT(posix_spawnp);
}

static const char *variable_value(char *const *environment, const char *start)
{
    for (; environment && *environment; environment++)
        if (strncmp(*environment, start, strlen(start)) == 0)
            return *environment + strlen(start);
    return NULL;
}

static bool may_pass_on(const char *program, bool searches, char *const *environment)
{
    const char *const others = variable_value(environment, PRELOAD), *const path =
                                                                         variable_value(environ, "PATH=");
    const int error = errno;
    /* Another `tally record` has its own sampler. After a change of user or of root, ours may be out of
     * reach, and the loader would complain. With two user ids, it would leave ours in the environment. */
    const bool may = sampler_is_active() && !sampler.mailbox->skips_new_programs && program &&
                     !variable_value(environment, SAMPLER_VARIABLE "=") &&
                     !(others && (strlen(others) > PRELOAD_MAX || strstr(others, "san."))) &&
                     getuid() == geteuid() && getgid() == getegid() && access(sampler.library, R_OK) == 0 &&
                     program_takes_sampler(program,
                                           !searches ? NULL
                                           : path    ? path
                                                     : _PATH_DEFPATH,
                                           sampler.mailbox->loader);
    errno = error;
    return may;
}

/* The bytes that environment_extend needs, or 0 if the environment is to stay as it is. */
static size_t extension_size(const char *program, bool searches, char *const *environment)
{
    size_t count = 0;
    libc_find();
    while (environment && environment[count])
        count++;
    if (count > VARIABLES_MAX || !may_pass_on(program, searches, environment))
        return 0;
    const char *const others = variable_value(environment, PRELOAD);
    return (count + 3) * sizeof(char *) + sizeof PRELOAD + (others ? strlen(others) + 1 : 0) +
           strlen(sampler.library);
}

static char *const *environment_extend(char *const *environment, char **room)
{
    const char *const others = variable_value(environment, PRELOAD);
    size_t count = 0, place = SIZE_MAX;
    for (; environment && environment[count]; count++) {
        room[count] = environment[count];
        place = others == environment[count] + strlen(PRELOAD) ? count : place;
    }
    char *const preload = (char *)(room + count + 3), *end = stpcpy(preload, PRELOAD);
    if (others)
        end = stpcpy(stpcpy(end, others), ":");
    stpcpy(end, sampler.library);
    room[others ? place : count++] = preload;
    room[count] = sampler.setting;
    room[count + 1] = NULL;
    return room;
}

static int exec_through(__typeof__(&execve) const *next, const char *program, bool searches,
                        char *const *argv, char *const *environment)
{
    const size_t size = extension_size(program, searches, environment);
    if (size)
        environment = environment_extend(environment, alloca(size));
    return (*next)(program, argv, environment);
}

static int program_exec(const char *program, bool searches, char *const *argv, char *const *environment)
{
    return exec_through(searches ? &libc.own_execvpe : &libc.own_execve, program, searches, argv,
                        environment);
}

INTERPOSED int execve(const char *path, char *const argv[], char *const envp[])
{
    return exec_through(&libc.execve, path, false, argv, envp);
}

INTERPOSED int execv(const char *path, char *const argv[])
{
    return hidden.execv ? (int)hidden.execv((long)path, argv) : program_exec(path, false, argv, environ);
}

INTERPOSED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return exec_through(&libc.execvpe, file, true, argv, envp);
}

INTERPOSED int execvp(const char *file, char *const argv[])
{
    return hidden.execvp ? (int)hidden.execvp((long)file, argv) : program_exec(file, true, argv, environ);
}

/* C cannot pass on a list of any length, and no call in real code has more arguments than this. */
enum { LIST_MAX = 32 };
#define EIGHT(from) (from)[0], (from)[1], (from)[2], (from)[3], (from)[4], (from)[5], (from)[6], (from)[7]

static int list_pass_on(hidden_function *next, const char *program, char *const *argv, size_t count,
                        char *const *environment)
{
    const void *list[LIST_MAX] = {NULL};
    memcpy(list, argv, count * sizeof *argv);
    list[count + 1] = environment;
    return (int)next((long)program, EIGHT(list), EIGHT(list + 8), EIGHT(list + 16), EIGHT(list + 24));
}

static int list_exec(hidden_function *next, const char *program, bool searches, bool has_environment,
                     const char *first, va_list list)
{
    size_t count = 1;
    va_list copy;
    va_copy(copy, list);
    while (first && va_arg(copy, char *))
        count++;
    va_end(copy);
    char *argv[count + 1];
    argv[0] = (char *)first;
    for (size_t i = 1; first && i <= count; i++)
        argv[i] = va_arg(list, char *);
    char *const *const environment = has_environment ? va_arg(list, char **) : environ;
    return next && count + 2 <= LIST_MAX ? list_pass_on(next, program, argv, count, environment)
                                         : program_exec(program, searches, argv, environment);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LIST_EXEC(name, program, searches, has_environment)                                                  \
    INTERPOSED int name(const char *program, const char *arg, ...)                                           \
    {                                                                                                        \
        va_list list;                                                                                        \
        va_start(list, arg);                                                                                 \
        const int result = list_exec(hidden.name, program, searches, has_environment, arg, list);            \
        va_end(list);                                                                                        \
        return result;                                                                                       \
    }
LIST_EXEC(execl, path, false, false)
LIST_EXEC(execle, path, false, true)
LIST_EXEC(execlp, file, true, false)
/* NOLINTEND(bugprone-macro-parentheses) */

static int program_spawn(pid_t *pid, const char *program, bool searches,
                         const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                         char *const *argv, char *const *environment)
{
    const size_t size = extension_size(program, searches, environment);
    if (size)
        environment = environment_extend(environment, alloca(size));
    return (searches ? libc.spawnp : libc.spawn)(pid, program, actions, attributes, argv, environment);
}

INTERPOSED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                           const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return program_spawn(pid, path, false, file_actions, attrp, argv, envp);
}

INTERPOSED int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *file_actions,
                            const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return program_spawn(pid, file, true, file_actions, attrp, argv, envp);
}

/* system and popen start their shell from inside the C library. So that shell is told to replace itself with
 * one that has the sampler. Free the result, which is NULL if the command is to run as it is. */
static char *command_extend(const char *command)
{
    enum { COMMAND_MAX = 16 << 10 };
    if (!command || strlen(command) > COMMAND_MAX || !may_pass_on(_PATH_BSHELL, false, environ) ||
        strchr(sampler.library, '\''))
        return NULL;
    char *const text = malloc(4 * strlen(command) + sizeof sampler + 128);
    if (!text)
        return NULL;
    char *end = text + sprintf(text,
                               "export %s " PRELOAD "\"${LD_PRELOAD:+$LD_PRELOAD:}\"'%s'; exec " _PATH_BSHELL
                               " -c -- '",
                               sampler.setting, sampler.library);
    for (; *command; command++) {
        if (*command == '\'')
            end = stpcpy(end, "'\\'");
        *end++ = *command;
    }
    stpcpy(end, "' sh");
    return text;
}

INTERPOSED int system(const char *command)
{
    libc_find();
    char *const extended = command_extend(command);
    const int status = libc.system(extended ? extended : command);
    free(extended);
    return status;
}

INTERPOSED FILE *popen(const char *command, const char *modes)
{
    libc_find();
    char *const extended = command_extend(command);
    FILE *const stream = libc.popen(extended ? extended : command, modes);
    free(extended);
    return stream;
}
