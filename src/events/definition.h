/* What natives, presets and user events all come down to: a formula over native events. */
#pragma once

#include "components/component.h"
#include "events/formula.h"

enum { EVENT_TERMS_MAX = FORMULA_TERMS_MAX };

/* Constant once returned, and lasts until events_shutdown(). */
struct definition {
    int code;
    const char *name;
    const struct native *terms[EVENT_TERMS_MAX]; /* distinct, and each has an encoding */
    int term_count;                              /* at least 1 */
    const struct formula *formula;               /* NULL if the value is the only term */
    int data_type;                               /* PAPI_DATATYPE_* of what PAPI_read gives */
    const char *description, *units;             /* either may be NULL */
    enum tally_role role;                        /* if it has one that its terms do not show */

    /* The formula in words, and the codes of the terms in it: facts.c fills these on first need. */
    char *infix;
    int *infix_terms;
    int infix_term_count;
};

/* Fills all but the code and name. N0, N1... in `formula` are `operands`. The result is real if
 * any operand is. */
int definition_compose(struct definition *definition, const struct formula *formula,
                       const struct definition *const *operands, int count);

/* The failure for a code that no event has. */
int definition_fail_code(int code);

/* Releases what definition_compose() allocated. */
void definition_release(struct definition *definition);
