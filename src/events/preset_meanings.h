/* What each of the CPU's presets means, whatever the CPU. */
#pragma once

#include <papi.h>

/* Indexes run from 0. Those from PAPI_END_idx on are newer than PAPI 7.2. */
enum { PRESET_COUNT = PAPI_VEC_HP_idx + 1 };

struct preset_meaning {
    char name[16];
    char short_description[PAPI_MIN_STR_LEN];
    char description[PAPI_MAX_STR_LEN];
    unsigned categories; /* PAPI_PRESET_BIT_* */
};

const struct preset_meaning *preset_meaning(int index);
/* In any letter case; -1 if it is not a preset's name. */
int preset_find(const char *name);
