/* A thread's registers, as far as unwinding needs them. They go by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Beside the program counter, the stack pointer and the frame pointer, one more register is followed from
 * frame to frame: the link register on arm64, and on x86-64 rbx, where lazy binding keeps its frame. */
#ifdef __aarch64__
enum { REGISTER_FP = 29, REGISTER_EXTRA = 30, REGISTER_SP = 31, REGISTER_PC = 32, REGISTER_COUNT };
#else
enum { REGISTER_EXTRA = 3, REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_PC = 16, REGISTER_COUNT };
#endif

#define REGISTER_BIT(number) ((uint64_t)1 << (number))
#define REGISTERS_ALL        (REGISTER_BIT(REGISTER_COUNT) - 1)

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint64_t known; /* a REGISTER_BIT for each */
};

/* Whether a thread has just come back from a system call. Only x86-64 leaves a sign of that: the return
 * address, in rcx. */
static inline bool registers_show_system_call(const struct registers *registers)
{
#ifdef __x86_64__
    enum { REGISTER_RCX = 2 };
    return registers->known == REGISTERS_ALL &&
           registers->values[REGISTER_RCX] == registers->values[REGISTER_PC];
#else
    (void)registers;
    return false;
#endif
}
