/* Reads the Valgrind tool's counts by call path into a profile. */
#pragma once

#include "components/instrument/protocol.h"
#include "formats/files.h"
#include "model/model.h"

/* What one of each of the tool's counts adds to an event. */
struct count_weights {
    double of[COUNTS];
};

/* The profile has a metric for each of the weights, and then one for calls. Each file adds a process like
 * `like`, and its samples. False after a message if any file had to be left out. */
bool call_paths_read(struct model *profile, const struct file_list *files,
                     const struct count_weights *weights, const struct process *like);
