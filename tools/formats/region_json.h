/* The JSON that the high-level API writes: Tally's, and that of PAPI 6.0 to 7.2. */
#pragma once

#include "model/merge.h"

#include <zlib.h>

/* Adds a file as one process. `process` is what its path says, for a file that does not. Returns NULL, or
 * what is wrong, to free. `*is_damage` then says that the file is broken there, and not that it is of the
 * wrong sort; the regions before that point have been added. */
char *region_json_read(struct model *model, struct merge *merge, gzFile file, struct process process,
                       bool *is_damage);
