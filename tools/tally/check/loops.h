/* Loops in assembly, so that no compiler changes what they do. `rounds` is at least 1. */
#ifndef CHECK_LOOPS_H
#define CHECK_LOOPS_H

#include <stdbool.h>

#if defined(__x86_64__) || defined(__aarch64__)
#define HAVE_LOOPS

/* A round is 10 instructions. */
void loop_instructions(long rounds);
/* A round is 3 conditional branches, of which only the last is taken. */
void loop_branches(long rounds);
/* A round is 3 loads and 2 stores. */
void loop_memory(long rounds);

/* A round is 2 additions and 2 multiplications: of one double, of one float, or of 128-bit vectors. */
void loop_double(long rounds);
void loop_float(long rounds);
void loop_double_vector(long rounds);
void loop_float_vector(long rounds);

/* A round is 16 operations on doubles, all in fused multiply-adds of vectors. */
void loop_fused(long rounds);
bool loop_fused_can_run(void);

/* A round is 1 direct jump, 2 indirect jumps, 3 direct calls, 1 indirect call and 4 returns. */
void loop_calls(long rounds);
/* A round is 1 division, 2 square roots and 3 estimates of a reciprocal. */
void loop_divisions(long rounds);

/* A round is 2 additions and 2 multiplications, in shapes that only one architecture has. */
#ifdef __x86_64__
void loop_float_256(long rounds); /* where loop_fused can run */
void loop_x87(long rounds);
#else
void loop_float_64(long rounds);
/* A round is 2 additions in half precision: of one number, or of 128-bit vectors. */
void loop_half(long rounds);
void loop_half_vector(long rounds);
bool loop_half_can_run(void);
#endif
#endif

#endif
