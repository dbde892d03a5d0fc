/* For each code address, how to get from its frame to its caller's.
 *
 * libunwind works a rule out once, from the program's unwind tables. After that a step is a
 * few loads, with no lock and no system call. */
#pragma once

#include "journal.h"

#include <stdbool.h>
#include <stdint.h>

/* Where a register's value in the caller comes from. With b the value of register `base` here,
 * and [] a load: b + first; [b + first] + second; or [[b + first] + second]. */
struct source {
    int32_t first;
    int16_t second;
    uint8_t base;
    uint8_t loads; /* 0, 1, 2 or SOURCE_LOST */
};
enum { SOURCE_LOST = 3 };

/* The registers that are followed from frame to frame. */
enum { FOLLOW_PC, FOLLOW_SP, FOLLOW_FP, FOLLOW_SPARE, FOLLOW_COUNT };
extern const uint8_t followed_registers[FOLLOW_COUNT];

enum rule_kind {
    RULE_CALL,
    RULE_SIGNAL,    /* the caller was interrupted, so its address is not a return address */
    RULE_OUTERMOST, /* the first function of a thread */
    RULE_UNKNOWN,   /* the tables do not cover it */
};

struct rule {
    uint64_t offset; /* with `image`, the frame for this address */
    uint32_t image;
    uint32_t kind;
    struct source sources[FOLLOW_COUNT];
};

/* Loads libunwind. Returns NULL, or why it could not. */
const char *rules_init(void);

/* Whether `address` is in libunwind's code. */
bool rules_library_holds(const void *address);

/* False if no module holds `address`; see module_find for `certain`. Safe in the handler. */
bool rule_find(uintptr_t address, bool certain, struct rule *rule);
