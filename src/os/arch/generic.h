/* arch.h for any other 64-bit architecture, in plain C. Counters are read by system call. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

/* That goes for page faults too. Watching for one needs the kernel to disable an event promptly from an
 * interrupt, and some architectures put that off until their next timer interrupt. */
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
static inline long arch_syscall6(long number, const long arguments[6])
{
    const int saved = errno;
    const long result =
        syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    const int error = errno;
    errno = saved;
    return result == -1 ? -error : result;
}

static inline long arch_syscall(long number, long first, long second, long third)
{
    return arch_syscall6(number, (const long[6]){first, second, third});
}

/* Only the library's own thread depends on these, and this port has none. */
enum { ARCH_INSTRUCTION_ALIGNMENT = 1, ARCH_CALL_BYTES = 1 };

static inline long arch_number_loaded(const unsigned char *code)
{
    (void)code;
    return -1;
}

static inline bool arch_load_leads_to_call(const unsigned char *code, bool through_libc)
{
    (void)code, (void)through_libc;
    return true;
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
#elif defined(__riscv)
#define CONTEXT_PC        __gregs[REG_PC]
#define CONTEXT_REGISTERS __gregs
#elif defined(__s390x__)
#define CONTEXT_PC        psw.addr
#define CONTEXT_REGISTERS gregs
#elif defined(__loongarch__)
#define CONTEXT_PC        __pc
#define CONTEXT_REGISTERS __gregs
#elif defined(__mips__)
#define CONTEXT_PC        pc
#define CONTEXT_REGISTERS gregs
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

static inline const void *arch_registers(const ucontext_t *context, size_t *size)
{
#ifdef CONTEXT_REGISTERS
    *size = sizeof context->uc_mcontext.CONTEXT_REGISTERS;
    return context->uc_mcontext.CONTEXT_REGISTERS;
#else
    *size = sizeof context->uc_mcontext;
    return &context->uc_mcontext;
#endif
}
