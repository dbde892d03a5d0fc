#include "common/witness.h"

#include "common/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A sender may go through the processes one at a time. */
enum { PATIENCE_STEPS = 10, STEP_US = 2000 };

static pid_t pid;
static int input = -1; /* it ends when this is closed, however the tool does */

void witness_end(void)
{
    if (pid > 0) {
        kill(pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
        close(input);
    }
    pid = 0;
}

void witness_start(void)
{
    int ends[2];
    if (pid > 0 || pipe2(ends, O_CLOEXEC) != 0)
        return;
    if (input < 0)
        atexit(witness_end);
    sigset_t all;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    input = ends[1];
    if (posix_spawn(&pid, "/bin/cat", &actions, &attributes, (char *[]){"cat", NULL}, (char *[]){NULL}) !=
        0) {
        pid = 0;
        close(input);
    }
    close(ends[0]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
}

pid_t witness_pid(void)
{
    return pid;
}

static bool is_pending(int signal)
{
    static const char label[] = "ShdPnd:";
    char *path = xasprintf("/proc/%d/status", (int)pid), line[256];
    FILE *file = fopen(path, "re");
    unsigned long long pending = 0;
    while (file && fgets(line, sizeof line, file))
        pending |= strncmp(line, label, strlen(label)) == 0 ? strtoull(line + strlen(label), NULL, 16) : 0;
    if (file)
        fclose(file);
    free(path);
    return pending >> (signal - 1) & 1;
}

bool witness_has_had(int signal)
{
    for (int step = 0; pid > 0 && step < PATIENCE_STEPS; step++) {
        if (is_pending(signal)) {
            /* Only a new one can tell of the next. */
            witness_end();
            witness_start();
            return true;
        }
        usleep(STEP_US);
    }
    return false;
}
