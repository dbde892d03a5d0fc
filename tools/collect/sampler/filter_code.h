/* Telling from its file whether code could install a seccomp filter without the C library.
 *
 * A filter may kill the program for any call of the sampler's, even the return from a handler, and a thread
 * cannot ask whether it has one without making a call. So the sampler must know before it happens. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* True if the code has a system call instruction of its own, and signs of using it for a filter. */
bool code_may_install_filter(int fd, const ElfW(Phdr) * segments, size_t count);
