/* The notes on where a profile's CPU time and wall time are inexact or have no call paths. */
#pragma once

#include "collect/tracker.h"

/* A gap in the profile is worth a note from this share on. */
#define NOTEWORTHY 0.05

/* For a plan with a clock, once all of the time has been charged. */
void time_notes_add(const struct tracker *tracker, bool has_sampler, bool has_met_filter);
