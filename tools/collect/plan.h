/* Deciding how `tally record` counts each event that was asked for. */
#pragma once

#include "common/event_list.h"
#include "formats/recording.h"

#include <stdbool.h>

/* Fills in the events of `settings` from words of the form EVENT[@THRESHOLD] or NAME=FORMULA, and
 * proves that they can be counted together. Returns 0, or an exit status after a message.
 * `formulas` gets each event's, to free, or NULL. With `quiet`, choices made for the user go unsaid. */
int plan_events(struct recording_settings *settings, const struct event_list *words, char **formulas,
                bool quiet);
