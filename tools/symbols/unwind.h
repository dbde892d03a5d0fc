/* From a thread's registers and stack to its call path. It reads the thread's memory through a callback, so
 * that may be a copy, or another process's. */
#pragma once

#include "symbols/call_code.h"

enum { UNWIND_DEPTH_MAX = 8192 };

struct call_path {
    enum { PATH_WHOLE, PATH_INCOMPLETE, PATH_TOO_DEEP } end;
    size_t depth;
    uint32_t locations[UNWIND_DEPTH_MAX]; /* the innermost first */
};

/* The rule for generated code of a known shape, or NULL. `code` is what follows a call in it. */
enum { UNWIND_SHAPE_SIZE = 5 };
const struct unwind_rule *unwind_generated_rule(const uint8_t code[UNWIND_SHAPE_SIZE]);

/* The program counter and the stack pointer must be known. Of a blocked thread, nothing else is. */
void unwind(const struct unwind_target *target, const struct registers *registers, struct call_path *path);

/* For a thread that is running in the kernel, of which no register is known. Searches its stack between two
 * addresses for the path of its latest system call, and gives that only if every call on it is borne out by
 * the code. It works on x86-64, where return addresses are always on the stack. */
bool unwind_system_call(const struct unwind_target *target, enum wanted_call wanted, uint64_t low,
                        uint64_t high, struct call_path *path);
