/* Writing to a descriptor inside a program that must not notice. Safe in a signal handler. */
#pragma once

#include <sys/types.h>

/* Writes it all, at `offset` unless that is negative. Returns 0 or errno. A closed pipe or
 * the limit on file size is an error here, and not a signal that ends the program. */
int write_fully(int fd, const void *bytes, size_t length, off_t offset);
