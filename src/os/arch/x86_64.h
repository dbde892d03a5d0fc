/* arch.h for x86-64. */
#pragma once

#include <cpuid.h>
#include <string.h>

enum { ARCH_READS_COUNTERS = true };

static inline uint64_t arch_counter(uint32_t number)
{
    uint32_t low, high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number));
    return (uint64_t)high << 32 | low;
}

static inline uint64_t arch_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static inline uintptr_t arch_thread(void)
{
    uintptr_t self;
    __asm__("mov %%fs:0, %0" : "=r"(self));
    return self;
}

static inline long arch_syscall(long number, long first, long second, long third)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}

static inline long arch_syscall6(long number, const long arguments[6])
{
    register long r10 __asm__("r10") = arguments[3];
    register long r8 __asm__("r8") = arguments[4];
    register long r9 __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

enum { ARCH_INSTRUCTION_ALIGNMENT = 1, ARCH_CALL_BYTES = 64 };
enum { OPCODE_MOV_EAX = 0xb8, OPCODE_MOV_EDI = 0xbf };

static inline long arch_number_loaded(const unsigned char *code)
{
    uint32_t number;
    memcpy(&number, code + 1, sizeof number);
    return *code == OPCODE_MOV_EAX || *code == OPCODE_MOV_EDI ? (long)number : -1;
}

static inline bool arch_load_leads_to_call(const unsigned char *code, bool through_libc)
{
    if (*code == OPCODE_MOV_EDI)
        return through_libc;
    for (int at = 0; at + 1 < ARCH_CALL_BYTES; at++)
        if (code[at] == 0x0f && code[at + 1] == 0x05) /* syscall */
            return true;
    return false;
}

static inline bool arch_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t out[4])
{
    /* The hypervisor's leaves have a range of their own. */
    if (leaf >> 28 == 4) {
        __cpuid_count(leaf, subleaf, out[0], out[1], out[2], out[3]);
        return true;
    }
    return __get_cpuid_count(leaf, subleaf, &out[0], &out[1], &out[2], &out[3]);
}

static inline void *arch_pc(const ucontext_t *context)
{
    return (void *)context->uc_mcontext.gregs[REG_RIP];
}

static inline const void *arch_registers(const ucontext_t *context, size_t *size)
{
    *size = (REG_RIP + 1) * sizeof(greg_t);
    return context->uc_mcontext.gregs;
}
