/* The end of a recording: from one model of the whole run to a pprof file for each process, with names. */
#pragma once

#include "collect/profile_folder.h"

/* Writes the files into `parent`: all of them, or none after a message. */
bool profile_files_write(const struct model *whole, const struct profile_folder *folder, const char *parent);
