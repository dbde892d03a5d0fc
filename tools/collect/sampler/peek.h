/* Reading addresses that may be wrong, without a fault. Safe in a signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Pages found readable. Start with zeros, and keep it no longer than one sample. */
struct peeker {
    uintptr_t pages[8];
};

bool peek(struct peeker *peeker, uintptr_t address, void *buffer, size_t size);
