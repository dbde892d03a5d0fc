/* Lets a test program wait for the `tally record` above it, so that no result depends on which of the two
 * gets a CPU. With no recorder above it, nothing waits. */
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In this many rounds, the recorder has looked at every thread. */
enum { LOOK_ROUNDS = 8 };

struct process_status {
    int is_recorder, is_asleep;
    long parent, sleeps;
};

/* All zero if it cannot be read. */
static inline struct process_status status_read(long pid)
{
    struct process_status status = {0, 0, 0, 0};
    char text[4096];
    snprintf(text, sizeof text, "/proc/%ld/status", pid);
    const int fd = open(text, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    if (fd >= 0)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
    const char *parent = strstr(text, "\nPPid:"), *sleeps = strstr(text, "\nvoluntary_ctxt_switches:");
    status.is_recorder = strstr(text, "Name:\ttally\n") == text;
    status.is_asleep = strstr(text, "\nState:\tS") != NULL;
    status.parent = parent ? atol(strchr(parent, ':') + 1) : 0;
    status.sleeps = sleeps ? atol(strchr(sleeps, ':') + 1) : 0;
    return status;
}

/* Waits until the recorder is asleep, and so has room for more samples, and then until it has woken and gone
 * back to sleep this many times. After one such round, it has taken in all that came before the call. */
__attribute__((noinline, unused)) static void recorder_await(int rounds)
{
    for (long pid = getppid(), last_sleeps = -1; pid > 1;) {
        const struct process_status status = status_read(pid);
        if (!status.is_recorder) {
            pid = status.parent;
            continue;
        }
        if (status.is_asleep && status.sleeps != last_sleeps) {
            if (rounds-- == 0)
                return;
            last_sleeps = status.sleeps;
        }
        usleep(status.is_asleep ? 4000 : 200);
    }
}
