/* The process whose stack is being unwound, seen through callbacks. */
#pragma once

#include "symbols/unwind_tables.h"

#ifdef __aarch64__
#define IS_ARM64 true
/* Pointer authentication signs return addresses in their top bits. */
#define CODE_ADDRESS_MASK (((uint64_t)1 << 48) - 1)
#else
#define IS_ARM64          false
#define CODE_ADDRESS_MASK UINT64_MAX
#endif

/* What is known of one address. */
struct code_site {
    uint32_t location;              /* the caller's own number for it */
    const struct unwind_rule *rule; /* or NULL */
    struct unwind_tables *tables;   /* NULL for code made at run time */
    uint64_t offset;                /* in their file */
};

struct unwind_target {
    /* False if no code is mapped there. */
    bool (*site_find)(void *context, uint64_t address, struct code_site *site);
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
};

static inline bool bytes_load(const struct unwind_target *target, uint64_t address, void *bytes, size_t size)
{
    return target->read(target->context, address, bytes, size);
}

static inline bool word_load(const struct unwind_target *target, uint64_t address, uint64_t *value)
{
    return bytes_load(target, address, value, sizeof *value);
}

static inline bool is_code(const struct unwind_target *target, uint64_t address)
{
    struct code_site site;
    return target->site_find(target->context, address & CODE_ADDRESS_MASK, &site);
}
