/* From a copy of a thread's stack to a context in the model. */
#pragma once

#include "collect/address_space.h"
#include "symbols/unwind.h"

struct path_finder;

struct path_finder *path_finder_new(struct image_set *images);
void path_finder_free(struct path_finder *finder);

/* What the copy lacks is read from the thread `tid` as it is now: its outer frames change slowly, and a path
 * counts as whole only if it reaches the root. NONE if the thread was in no code that is known. The path
 * goes under `root`, which may be NONE. */
uint32_t path_find(struct path_finder *finder, struct address_space *space, int32_t tid,
                   const struct stack_copy *stack, uint32_t root, bool *is_whole);

/* The path of the system call that a running thread is in, or NONE. Its stack pointer was lately `sp`. */
uint32_t path_find_system_call(struct path_finder *finder, struct address_space *space, int32_t tid,
                               enum wanted_call wanted, uint64_t sp, uint32_t root);

/* Adds the stack's kernel frames under `context`. */
uint32_t path_add_kernel(struct path_finder *finder, uint32_t context, const struct stack_copy *stack);
