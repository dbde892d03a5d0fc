/* Runs a command with the sampler preloaded, and collects its profiles. */
#pragma once

#include "common/event_list.h"

/* Returns an exit status after a message, or 0 with the command's wait status in `ended`. */
int record(char **command, const struct event_list *events, const char *folder, int *ended);
