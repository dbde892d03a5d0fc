/* Profiles in pprof's format. What it has no field for goes in its comments, as KEY=VALUE. */
#pragma once

#include "model/model.h"

#define PROFILE_SUFFIX ".pb.gz"

enum { COMMENTS_VERSION = 1, PROFILE_EVENTS_MAX = 32 };

/* Adds a profile that has been unpacked and returns NULL, or adds no sample and says what is wrong. */
const char *pprof_read(struct model *model, const uint8_t *bytes, size_t size);

/* Writes it, gzipped. With `by_track`, samples keep their thread, process and rank; otherwise those on one
 * path are added up. False, with errno, after a failed write. */
bool pprof_write(struct model *model, bool by_track, int fd);
