#include "check/loops.h"

#ifdef __x86_64__

#define LOOP(setup, body, ending, operand)                                                                   \
    __asm__ volatile(setup "\n1:" body "\n dec %0; jnz 1b\n" ending                                          \
                     : "+&r"(rounds)                                                                         \
                     : "r"(operand)                                                                          \
                     : "cc", "memory", "rax", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4")

/* Zeros take no slow path, and raise no exception. */
#define ZEROS                                                                                                \
    "pxor %%xmm0, %%xmm0; pxor %%xmm1, %%xmm1; pxor %%xmm2, %%xmm2; pxor %%xmm3, %%xmm3; pxor %%xmm4, "      \
    "%%xmm4"

#define ON(kind, n) kind " %%xmm4, %%xmm" n "\n"

#define ARITHMETIC(kind) "add" ON(kind, "0") "add" ON(kind, "1") "mul" ON(kind, "2") "mul" ON(kind, "3")

void loop_instructions(long rounds)
{
    LOOP("", ".rept 8\n add %1, %%rax\n .endr", "", 1L);
}

void loop_branches(long rounds)
{
    LOOP("", "test %1, %1; jz 2f; test %1, %1; jz 2f", "2:", 1L);
}

void loop_memory(long rounds)
{
    static long cells[5];
    LOOP("", "mov (%1), %%rax; mov 8(%1), %%rax; mov 16(%1), %%rax; mov %0, 24(%1); mov %0, 32(%1)", "",
         cells);
}

void loop_double(long rounds)
{
    LOOP(ZEROS, ARITHMETIC("sd"), "", 0L);
}

void loop_float(long rounds)
{
    LOOP(ZEROS, ARITHMETIC("ss"), "", 0L);
}

void loop_double_vector(long rounds)
{
    LOOP(ZEROS, ARITHMETIC("pd"), "", 0L);
}

void loop_float_vector(long rounds)
{
    LOOP(ZEROS, ARITHMETIC("ps"), "", 0L);
}

void loop_fused(long rounds)
{
    LOOP("vxorpd %%ymm0, %%ymm0, %%ymm0; vmovapd %%ymm0, %%ymm1; vmovapd %%ymm0, %%ymm4",
         "vfmadd231pd %%ymm4, %%ymm4, %%ymm0; vfmadd231pd %%ymm4, %%ymm4, %%ymm1", "vzeroupper", 0L);
}

void loop_calls(long rounds)
{
    /* The calls must not write over what the compiler keeps below the stack pointer. */
    LOOP("sub $128, %%rsp; jmp 1f; 2: ret",
         "jmp 3f; 3: .rept 2\n lea 4f(%%rip), %%rax; jmp *%%rax; 4:\n .endr\n"
         "call 2b; call 2b; call 2b; lea 2b(%%rip), %%rax; call *%%rax",
         "add $128, %%rsp", 0L);
}

void loop_divisions(long rounds)
{
    LOOP("cvtsi2ss %1, %%xmm4; movaps %%xmm4, %%xmm0",
         "divss" ON("", "0") "sqrtss" ON("", "1") "sqrtss" ON("", "2") ".rept 3\n rcpss" ON("", "3") ".endr",
         "", 1L);
}

void loop_float_256(long rounds)
{
    LOOP("vxorps %%ymm4, %%ymm4, %%ymm4",
         ".rept 2\n vaddps %%ymm4, %%ymm4, %%ymm0; vmulps %%ymm4, %%ymm4, %%ymm1\n .endr", "vzeroupper", 0L);
}

void loop_x87(long rounds)
{
    LOOP("fldz", ".rept 2\n fadd %%st(0), %%st; fmul %%st(0), %%st\n .endr", "fstp %%st(0)", 0L);
}

bool loop_fused_can_run(void)
{
    return __builtin_cpu_supports("avx") && __builtin_cpu_supports("fma");
}

#endif
