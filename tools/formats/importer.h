/* Facts for files that state none: PAPI's, other pprof writers', and those of Tally 0.1. This is the only
 * place where anything is learnt from an event's name. */
#pragma once

#include "model/metric.h"

/* Fills in the scope, the role, any modes that the name gives, and a missing unit. `component` may be NULL.
 */
void importer_guess(struct metric *metric, const char *component, bool is_from_tally);
