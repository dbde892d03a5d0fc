/* Opens, starts and stops the sources of a set's overflows, as the set itself opens, starts and stops. */
#pragma once

#include "sets/eventset.h"

extern const struct sampler_operations trigger_sources;
