/* The JSON of `tally stat`: one object for whole runs, or one on a line for each interval. */
#pragma once

#include "model/merge.h"

#include <stdio.h>

/* `time` is when an interval ended, or NaN for whole runs. */
void stat_json_write(struct model *model, double time, FILE *out);

/* Whether an object that starts with this key is of this format. */
bool stat_json_has_key(const char *key, size_t length);

/* Adds a file as one process. `path` stands for its run if it names none. Returns NULL, or what is wrong, to
 * free. */
char *stat_json_read(struct model *model, struct merge *merge, const char *text, size_t size,
                     const char *path);
