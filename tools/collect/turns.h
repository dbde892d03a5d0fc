/* Counts two commands in turns, so that whatever else the machine does falls on both alike. */
#pragma once

#include "common/event_list.h"
#include "model/model.h"

/* Runs each shell command `runs` times, with its output on stderr. With no events it counts those of `tally
 * stat`. Initialises both models. False after a message. */
bool turns_count(char *const commands[2], const struct event_list *events, long long runs,
                 struct model *const results[2]);
