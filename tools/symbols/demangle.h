/* From the names that linkers use to those that programmers write. */
#pragma once

#include "model/model.h"

/* Whether it is spelt in the scheme of C++, or in either of Rust's. NULL is not. */
bool is_mangled(const char *symbol);

/* The length of a symbol without its version, and without the suffixes that an optimiser gives to a
 * function's copies and parts, such as ".constprop.0" and ".cold". Others, such as "._omp_fn.0", mark code
 * that the programmer sees as separate, and stay. */
size_t symbol_stem_length(const char *symbol);

/* Gives a frame its symbol, and the name that the source has for it. */
void frame_name(struct model *model, struct frame *frame, const char *symbol);
