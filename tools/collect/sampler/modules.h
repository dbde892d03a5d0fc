/* The executable mappings that samples have met, found from a signal handler.
 *
 * They come from /proc, because dl_iterate_phdr takes a lock that the interrupted code may
 * hold, and standing in front of dlopen would change where it searches. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct module {
    _Atomic uint32_t serial; /* 0 once it is unloaded, and never the same for two loads */
    uint32_t image;          /* in the journal */
    uintptr_t start, end;
    uint64_t offset;       /* of `start` in the file */
    uint64_t identity;     /* a hash of its line in the kernel's list */
    uintptr_t frame_index; /* its .eh_frame_hdr, or 0 */
    bool listed;
};

enum { MODULES_MAX = 4096 };
extern struct module modules[MODULES_MAX];

/* Starts a sample: forgets whatever was unloaded. False if that cannot be told just now. */
bool modules_refresh(void);

/* The module that holds `address`, or NULL. Unless `certain` that the address is code, new
 * modules are looked for only so often. Needs the lock. */
const struct module *module_find(uintptr_t address, bool certain);

/* For a forked child, whose journal has no images yet. */
void modules_forget(void);
