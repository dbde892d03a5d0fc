/* arch.h for any other Linux architecture, in plain C. Counters are read by system call. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum { ARCH_READS_COUNTERS = false };

static inline uint64_t arch_counter(uint32_t number)
{
    (void)number;
    __builtin_trap();
}

/* PAPI_get_real_cyc then scales the monotonic clock by the CPU's nominal rate. */
static inline uint64_t arch_ticks(void)
{
    return 0;
}

static inline uintptr_t arch_thread(void)
{
    return (uintptr_t)pthread_self();
}

/* Callers may be in a signal handler, and count on errno being left alone. */
static inline long arch_syscall(long number, long first, long second, long third)
{
    const int saved = errno;
    const long result = syscall(number, first, second, third);
    const int error = errno;
    errno = saved;
    return result == -1 ? -error : result;
}

static inline bool arch_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t out[4])
{
    (void)leaf, (void)subleaf, (void)out;
    return false;
}

/* Where the C library's mcontext_t keeps the program counter and the general registers. */
#if defined(__powerpc64__)
#define CONTEXT_PC        gp_regs[32] /* the kernel's PT_NIP */
#define CONTEXT_REGISTERS gp_regs
#elif defined(__powerpc__)
#define CONTEXT_PC        uc_regs->gregs[32]
#define CONTEXT_REGISTERS uc_regs->gregs
#elif defined(__riscv)
#define CONTEXT_PC        __gregs[REG_PC]
#define CONTEXT_REGISTERS __gregs
#elif defined(__s390__)
#define CONTEXT_PC        psw.addr
#define CONTEXT_REGISTERS gregs
#elif defined(__loongarch__)
#define CONTEXT_PC        __pc
#define CONTEXT_REGISTERS __gregs
#elif defined(__mips__)
#define CONTEXT_PC        pc
#define CONTEXT_REGISTERS gregs
#elif defined(__i386__)
#define CONTEXT_PC        gregs[REG_EIP]
#define CONTEXT_REGISTERS gregs
#elif defined(__arm__)
#define CONTEXT_PC arm_pc
#endif

/* NULL on an architecture that is not listed above. */
static inline void *arch_pc(const ucontext_t *context)
{
#ifdef CONTEXT_PC
    return (void *)(uintptr_t)context->uc_mcontext.CONTEXT_PC;
#else
    (void)context;
    return NULL;
#endif
}

/* The size is a whole number of 64-bit words. */
static inline const void *arch_registers(const ucontext_t *context, size_t *size)
{
#ifdef CONTEXT_REGISTERS
    *size = sizeof context->uc_mcontext.CONTEXT_REGISTERS & ~(size_t)7;
    return context->uc_mcontext.CONTEXT_REGISTERS;
#else
    *size = sizeof context->uc_mcontext & ~(size_t)7;
    return &context->uc_mcontext;
#endif
}
