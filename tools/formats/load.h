/* Loads whatever the user names into a model, by what each file holds. */
#pragma once

#include "formats/files.h"
#include "model/model.h"

/* "counts", "regions" or "profiles". */
const char *kind_name(enum model_kind kind);

/* What a folder holds, by the names in it. */
enum model_kind folder_kind(const char *path);

/* Initialises the model and fills it. Each path is a file or a folder, and all hold the same kind. Returns
 * NULL, or what is wrong, to free; `*is_mixed` says that they hold different kinds. A bad profile among
 * others is only left out, with a note, and so is the damaged part of a file of regions. */
char *load(struct model *model, char *const *paths, size_t count, bool *is_mixed);

/* Adds one pprof file or journal. Returns NULL, or what is wrong with it. */
const char *load_profile(struct model *model, const char *path);
