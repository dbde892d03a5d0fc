/* How this machine, or another model, counts one of the CPU's presets. */
#pragma once

#include "events/preset_meanings.h"

enum { PRESET_RECIPE_TERMS_MAX = 32 };

struct preset_recipe {
    char terms[PRESET_RECIPE_TERMS_MAX][PAPI_MAX_STR_LEN]; /* names of perf_event natives */
    int term_count;
    char postfix[PAPI_HUGE_STR_LEN]; /* as in "N0|N1|2|*|+|" */
    char note[PAPI_HUGE_STR_LEN];    /* its origin, and any caveat */
};

/* Chooses this machine's definition, or fails with the reason that it has none. The
 * caller holds LOCK_CATALOG. */
int preset_resolve(int index, struct preset_recipe *recipe);

/* In words: the formula in the vendor's names, and its origin with any caveat. `model` names
 * a table, or is NULL for this machine, for which the caller holds LOCK_CATALOG. */
int preset_describe(const char *model, int index, char formula[PAPI_HUGE_STR_LEN],
                    char origin[PAPI_HUGE_STR_LEN]);
