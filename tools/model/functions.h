/* A profile's samples, folded into figures for each function. These have spreads over ranks, and
 * can be compared, as those of regions can. */
#pragma once

#include "model/calls.h"

/* The first contexts. After them comes each function with a cost of its own. */
enum { CONTEXT_WHOLE, CONTEXT_IN_MPI, CONTEXT_OUTSIDE_MPI, CONTEXT_FIRST_FUNCTION };

#define NAME_WHOLE "[whole profile]"

bool function_is_mpi(const char *function);

enum function_fold {
    FOLD_FUNCTIONS,
    FOLD_PATHS,   /* each call path has a context, with its own cost */
    FOLD_BALANCE, /* a function has only the cost that it had outside MPI, and processes with no rank are left
                     out */
};

/* Initialises `functions`. The interval of an elapsed time reaches down by the waits that may be chance. */
void functions_fold(struct model *functions, const struct call_tree *calls, enum function_fold fold);
