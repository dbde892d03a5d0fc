/* The functions of a profile that a name typed by a user stands for. */
#pragma once

#include "model/calls.h"

struct function_match {
    name_t function, module;
    double cost;
};

/* A name needs no scope, parameters or template arguments, and also stands for the regions that OpenMP
 * outlined from the function. Returns the matches, costliest first and to free, or NULL after a message. */
struct function_match *functions_match(const struct call_tree *calls, const char *typed, size_t *count);
