/* What a struct perf_encoding will count: the `facts` operation of the components that use one. */
#pragma once

#include "components/component.h"
#include "components/perf_event/encoding.h"

enum tally_role perf_lane_role(const struct perf_lane *lane);
void perf_facts(const struct native *native, const struct target *target, struct tally_event_facts *facts);
