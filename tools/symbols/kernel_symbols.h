/* Naming the running kernel's code, from /proc/kallsyms. */
#pragma once

#include "model/model.h"

/* The path of the mapping that holds the kernel's code. An offset in it is an address. */
#define KERNEL_MAPPING "[kernel]"

/* Gives a frame to each location in that mapping. */
void kernel_symbolize(struct model *model);
