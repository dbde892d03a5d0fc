/* Naming the code that a process generated as it ran, from its perf map or its jitdump. */
#pragma once

#include "model/model.h"

/* Whether the kernel's name for a mapping is that of memory, and not of a program's or library's file. */
bool path_is_generated(const char *path);

/* A recorder calls this for each executable mapping, while the process lives. That is the only time to learn
 * whose the process is, which /tmp it sees, and where it keeps its jitdump. */
void jit_watch(int32_t pid, const char *path);

/* Gives a frame to each location in generated code that has none. */
void jit_symbolize(struct model *model);
