/* What the sampler knows about each CPU. Registers go by their DWARF numbers, as in libunwind. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#if defined(__x86_64__)

/* The spare is rbx, on which the dynamic linker's lazy binding keeps its frame. */
enum { REGISTER_SPARE = 3, REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_PC = 16, REGISTER_COUNT };
enum { RED_ZONE = 128 };
#define CODE_ADDRESS_MASK UINTPTR_MAX

static inline void arch_registers(const ucontext_t *context, uintptr_t registers[REGISTER_COUNT])
{
    static const int8_t places[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                  REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                  REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers[i] = context->uc_mcontext.gregs[places[i]];
}

#elif defined(__aarch64__)

/* The spare is the link register. */
enum { REGISTER_FP = 29, REGISTER_SPARE = 30, REGISTER_SP = 31, REGISTER_PC = 32, REGISTER_COUNT };
enum { RED_ZONE = 0 };
/* Pointer authentication signs return addresses in their top bits. */
#define CODE_ADDRESS_MASK (((uintptr_t)1 << 48) - 1)

static inline void arch_registers(const ucontext_t *context, uintptr_t registers[REGISTER_COUNT])
{
    for (int i = 0; i < REGISTER_SP; i++)
        registers[i] = context->uc_mcontext.regs[i];
    registers[REGISTER_SP] = context->uc_mcontext.sp;
    registers[REGISTER_PC] = context->uc_mcontext.pc;
}

#endif

/* A system call that does not go through the C library. An error comes back as -errno. */
long arch_system_call(long number, long a, long b, long c, long d, long e, long f);

/* Calls function(argument) on the stack that ends at `top`, which is aligned to 16 bytes. */
void arch_call_on_stack(void *argument, void (*function)(void *), void *top);
