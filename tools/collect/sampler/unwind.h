/* Walking the stack of an interrupted thread. */
#pragma once

#include "journal.h"

#include <ucontext.h>

enum { UNWIND_DEPTH_MAX = 8192 };

/* A thread's own stack. Others, such as a coroutine's, are read more slowly. */
struct stack {
    uintptr_t low, high;
};

/* Fills `frames`, leaf first, and returns how many: at least one. A path that does not reach
 * the thread's first function ends in a mark. Safe in the handler. */
size_t unwind(const ucontext_t *context, struct stack stack, struct frame frames[UNWIND_DEPTH_MAX + 1]);
