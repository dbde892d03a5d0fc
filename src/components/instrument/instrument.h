/* Under `tally instrument`, the instrument component stands in for the CPU's counters: the presets and the
 * kernel's generic hardware events are its own. This is what the rest of the library needs to know of that.
 */
#pragma once

#include "components/component.h"

extern const struct component instrument_component;

bool instrument_is_active(void);

/* The native event that counts a preset, by the preset's index. Fails if there is none. */
int instrument_preset(int index, char native[PAPI_MAX_STR_LEN], char origin[PAPI_HUGE_STR_LEN]);

/* For a native that perf_event has resolved. One of the CPU's becomes the instrument component's, or is
 * refused, since a real counter would count Valgrind. Any other stays as it is. */
int instrument_take_over(struct native *native);
