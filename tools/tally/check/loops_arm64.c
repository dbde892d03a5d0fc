#include "check/loops.h"

#ifdef __aarch64__

#include <sys/auxv.h>

#define LOOP(setup, body, ending, operand)                                                                   \
    __asm__ volatile(setup "\n1:" body "\n subs %0, %0, #1; b.ne 1b\n" ending                                \
                     : "+&r"(rounds)                                                                         \
                     : "r"(operand)                                                                          \
                     : "cc", "memory", "x9", "x30", "v0", "v1", "v2", "v3", "v4")

/* Zeros take no slow path, and raise no exception. */
#define ZEROS "movi v0.2d, #0; movi v1.2d, #0; movi v2.2d, #0; movi v3.2d, #0; movi v4.2d, #0"

/* "x = x op v4" for registers `m` and `n`, seen as `bank` and `lanes`. */
#define ON(bank, n, lanes) " " bank n lanes ", " bank n lanes ", " bank "4" lanes "\n"
#define TWICE(op, bank, m, n, lanes)                                                                         \
    op ON(bank, m, lanes)                                                                                    \
    op ON(bank, n, lanes)

#define ARITHMETIC(bank, lanes) TWICE("fadd", bank, "0", "1", lanes) TWICE("fmul", bank, "2", "3", lanes)

void loop_instructions(long rounds)
{
    LOOP("", ".rept 8\n add x9, x9, %1\n .endr", "", 1L);
}

void loop_branches(long rounds)
{
    LOOP("", "cbz %1, 2f; cbz %1, 2f", "2:", 1L);
}

void loop_memory(long rounds)
{
    /* Far enough apart that no CPU joins two accesses into one. */
    static long cells[40];
    LOOP("", "ldr x9, [%1]; ldr x9, [%1, #64]; ldr x9, [%1, #128]; str %0, [%1, #192]; str %0, [%1, #256]",
         "", cells);
}

void loop_double(long rounds)
{
    LOOP(ZEROS, ARITHMETIC("d", ""), "", 0L);
}

void loop_float(long rounds)
{
    LOOP(ZEROS, ARITHMETIC("s", ""), "", 0L);
}

void loop_double_vector(long rounds)
{
    LOOP(ZEROS, ARITHMETIC("v", ".2d"), "", 0L);
}

void loop_float_vector(long rounds)
{
    LOOP(ZEROS, ARITHMETIC("v", ".4s"), "", 0L);
}

void loop_fused(long rounds)
{
    LOOP(ZEROS, TWICE("fmla", "v", "0", "1", ".2d") TWICE("fmla", "v", "2", "3", ".2d"), "", 0L);
}

void loop_calls(long rounds)
{
    LOOP(
        "b 1f; 2: hint #34; ret",
        "b 3f; 3: .rept 2\n adr x9, 4f; br x9; 4: hint #36\n .endr\n bl 2b; bl 2b; bl 2b; adr x9, 2b; blr x9",
        "", 0L);
}

void loop_divisions(long rounds)
{
    LOOP("fmov s4, #1.0", "fdiv s0, s4, s4; fsqrt s1, s4; fsqrt s2, s4; .rept 3\n frecpe s3, s4\n .endr", "",
         0L);
}

void loop_float_64(long rounds)
{
    LOOP(ZEROS, ARITHMETIC("v", ".2s"), "", 0L);
}

/* Valgrind can add in half precision, and not multiply. */
__attribute__((target("arch=armv8.2-a+fp16"))) void loop_half(long rounds)
{
    LOOP(ZEROS, TWICE("fadd", "h", "0", "1", ""), "", 0L);
}

__attribute__((target("arch=armv8.2-a+fp16"))) void loop_half_vector(long rounds)
{
    LOOP(ZEROS, TWICE("fadd", "v", "0", "1", ".8h"), "", 0L);
}

bool loop_half_can_run(void)
{
    return getauxval(AT_HWCAP) & HWCAP_ASIMDHP;
}

bool loop_fused_can_run(void)
{
    return true;
}

#endif
