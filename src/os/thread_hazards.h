/* Decides whether one more thread, which libc does not know of, could change what the program does.
 * Whatever cannot be found out counts as a hazard. */
#pragma once

#include <stdbool.h>

/* Looks at the program as it is now. Not for a signal handler. */
void thread_hazards_prepare(void);

/* For one caller at a time. Safe in a signal handler, but changes errno. */
bool thread_could_harm(void);
