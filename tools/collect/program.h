/* Telling, from its file, whether the sampler can be preloaded into a program. */
#pragma once

#include <stdbool.h>

/* If `command`, a path or a name on the PATH, cannot be profiled, says why and returns false. */
bool program_check(const char *command);
