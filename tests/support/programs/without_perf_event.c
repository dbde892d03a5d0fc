/* without_perf_event [--enosys] PROGRAM [ARGUMENT]... runs a program as a default container would, under a
 * seccomp filter that refuses perf_event_open. */
#include "support/pmu.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const bool is_absent = argc > 1 && strcmp(argv[1], "--enosys") == 0;
    char **const command = argv + 1 + is_absent;
    if (!*command) {
        fputs("usage: without_perf_event [--enosys] PROGRAM [ARGUMENT]...\n", stderr);
        return 2;
    }
    if (!perf_event_refuse(is_absent ? ENOSYS : EPERM)) {
        perror("cannot install a seccomp filter");
        return EXIT_FAILURE;
    }
    execvp(*command, command);
    perror(*command);
    return EXIT_FAILURE;
}
