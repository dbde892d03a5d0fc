/* Giving names to a profile's addresses. */
#pragma once

#include "model/model.h"

/* The library that `tally record` preloads. */
#define SAMPLER_FILE "libtally-sampler.so"

/* For a profile that is about to be saved: gives every location a frame, so that the profile needs its
 * binaries no more. Why a name could not be had is kept with its mapping. Binaries stay open between calls.
 */
void profile_symbolize(struct model *model);

/* Binaries at or under this path will be found by their build ids, and their names replace those that a
 * profile came with. False after a usage error. */
bool symbols_add_folder(const char *path);

/* How far a view goes into the code, which decides what gaps are worth a note. */
enum symbol_detail { DETAIL_PATHS, DETAIL_FUNCTIONS, DETAIL_LINES };

/* For profiles that have been loaded to be shown: names what has no name yet, tells functions of one name
 * apart, and adds notes on the names and lines that are missing. */
void symbols_resolve(struct model *model, enum symbol_detail detail);
