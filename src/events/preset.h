/* The presets: what each one means, and how this machine counts it. */
#pragma once

#include "events/event.h"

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

/* Whether a `CPU` line with this name applies to this machine. */
bool preset_cpu_matches(const char *name);

void presets_shutdown(void);
