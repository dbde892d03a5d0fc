/* arch.h for arm64. */
#pragma once

enum { ARCH_READS_COUNTERS = true };

/* The register is part of the instruction, so jump into a table of them. The kernel numbers
 * the event counters 0 to 30, the cycle counter 31 and the instruction counter 32. Each
 * entry starts with `bti j`, spelt as a hint, in case branch targets are enforced. */
static inline uint64_t arch_counter(uint32_t number)
{
    uint64_t value;
    __asm__ volatile(
        "adr %0, 1f\n"
        "add %0, %0, %w1, uxtw #4\n"
        "br %0\n"
        ".p2align 4\n"
        "1:\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
        "hint 36; mrs %0, pmevcntr\\n\\()_el0; b 2f; nop\n"
        ".endr\n"
        "hint 36; mrs %0, pmccntr_el0; b 2f; nop\n"
        "hint 36; mrs %0, s3_3_c9_c4_0\n"
        "2:"
        : "=&r"(value)
        : "r"(number));
    return value;
}

/* The generic timer runs far below the CPU's rate, so it is no cycle clock. */
static inline uint64_t arch_ticks(void)
{
    return 0;
}

static inline uintptr_t arch_thread(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

static inline long arch_syscall(long number, long first, long second, long third)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
}

static inline long arch_syscall6(long number, const long arguments[6])
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = arguments[0];
    register long x1 __asm__("x1") = arguments[1];
    register long x2 __asm__("x2") = arguments[2];
    register long x3 __asm__("x3") = arguments[3];
    register long x4 __asm__("x4") = arguments[4];
    register long x5 __asm__("x5") = arguments[5];
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

enum { ARCH_INSTRUCTION_ALIGNMENT = 4, ARCH_CALL_BYTES = 64 };

static inline uint32_t instruction_at(const unsigned char *code)
{
    return code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;
}

/* A movz into x0, w0, x8 or w8. */
static inline long arch_number_loaded(const unsigned char *code)
{
    const uint32_t instruction = instruction_at(code);
    return (instruction & 0x7fe00017) == 0x52800000 ? (long)(instruction >> 5 & 0xffff) : -1;
}

static inline bool arch_load_leads_to_call(const unsigned char *code, bool through_libc)
{
    const uint32_t load = instruction_at(code);
    const bool into_x8 = load & 8;
    if (!into_x8 && !through_libc)
        return false;
    for (int at = 4; at < ARCH_CALL_BYTES; at += 4) {
        const uint32_t next = instruction_at(code + at);
        /* A ret, or a movk that makes it another number. */
        if (next == 0xd65f03c0 || (next & 0x7f80001f) == (0x72800000 | (load & 0x1f)))
            return false;
        if (into_x8 ? next == 0xd4000001 /* svc */
                    : (next & 0x7c000000) == 0x14000000 /* b or bl */ ||
                          (next & 0xffdffc1f) == 0xd61f0000 /* br or blr */)
            return true;
    }
    return false;
}

static inline bool arch_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t out[4])
{
    (void)leaf, (void)subleaf, (void)out;
    return false;
}

static inline void *arch_pc(const ucontext_t *context)
{
    return (void *)context->uc_mcontext.pc;
}

static inline const void *arch_registers(const ucontext_t *context, size_t *size)
{
    *size = sizeof context->uc_mcontext.regs;
    return context->uc_mcontext.regs;
}
