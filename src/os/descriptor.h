/* Descriptors that the library keeps open between calls.
 *
 * The program may close one, as closefrom() does, and get its number again for a file of its own.
 * So each kept file is marked, and the mark is checked before any use that could harm another. That takes one
 * system call, which only asks about the open file and neither reads nor changes it.
 *
 * All of this leaves errno alone and is safe in a signal handler. Failures are negative errno values. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Takes what an open has just returned, a failure included. Returns the number to use from now on,
 * which may be another, or closes the file and fails. No two kept descriptors have the same
 * number, even after the program has closed one. */
int descriptor_keep(int fd);

/* Whether the number still stands for the file that was kept. */
bool descriptor_is_intact(int fd);

/* Closes it, unless the program already has. */
void descriptor_release(int fd);

/* Has the file send `signal` to thread `tid`, with si_fd set, or with 0 send none. Use this and not
 * fcntl(), which would remove the mark. */
int descriptor_route_signal(int fd, pid_t tid, int signal);
