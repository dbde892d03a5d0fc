/* Works out an event's facts, from what each term's component says of it. */
#pragma once

#include "events/definition.h"

/* Fills all but the size, for the event counted under the options in `target`. Takes LOCK_CATALOG. */
int facts_gather(const struct definition *definition, struct target target, struct tally_event_facts *facts);
