/* What machine code shows of calls. The unwinder uses it to check a guess, where tables and registers do not
 * settle the matter. All but the first function know x86-64 alone. */
#pragma once

#include "symbols/unwind_target.h"

enum wanted_call {
    CALL_ANY,
    CALL_YIELD,
    CALL_MARKED_YIELD, /* one that has marked the stack itself, so that no code is searched */
};

/* Whether the instruction before `address` is a call. `callee` gets its target, or 0 if it is indirect. */
bool follows_call(const struct unwind_target *target, uint64_t address, uint64_t *callee);

/* jmp *ADDRESS(%rip), which endbr64 and a prefix may come before. */
bool is_stub(const struct unwind_target *target, uint64_t address);

/* Whether the call before `return_address` can have led to `address`: through a pointer, straight, or
 * by way of a function that ends in a jump. */
bool call_leads_to(const struct unwind_target *target, uint64_t return_address, uint64_t address);

/* What an x86-64 function's first instructions take from the stack pointer, for its variables. */
uint64_t variables_size(const struct unwind_target *target, uint64_t function, uint64_t length);

/* The C library's function that a call to `address` waits in, or 0. Open MPI yields by a tail call. */
uint64_t system_call_function(const struct unwind_target *target, enum wanted_call wanted, uint64_t address);
