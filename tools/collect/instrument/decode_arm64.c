/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The groups and their fields are named as in the encoding index of Arm's architecture manual. */
#include "decode.h"

#ifdef __aarch64__

enum { NOT_ARITHMETIC = -2 };

static UInt field(UInt word, Int high, Int low)
{
    return word >> low & ((2U << (high - low)) - 1);
}

static Int branch_kind(UInt word)
{
    if ((word & 0x7c000000) == 0x14000000)
        return word >> 31 ? COUNT_CALLS : COUNT_JUMPS;
    if ((word & 0x7c000000) == 0x34000000 || word >> 24 == 0x54) /* CBZ, TBZ and their opposites; B.cond */
        return COUNT_CONDITIONAL;
    if ((word & 0xfe800000) != 0xd6000000)
        return NO_KIND;
    static const Int by_register[4] = {COUNT_INDIRECT_JUMPS, COUNT_INDIRECT_CALLS, COUNT_RETURNS, NO_KIND};
    return by_register[field(word, 22, 21)];
}

static void arithmetic_set(struct instruction *instruction, Int kind, UInt element, UInt bytes)
{
    enum instrument_shape shape = bytes == element ? SHAPE_DOUBLE : SHAPE_DOUBLE_128;
    if (element == 2)
        shape = bytes == element ? SHAPE_HALF : SHAPE_HALF_VECTOR;
    else if (element == 4)
        shape = bytes == element ? SHAPE_SINGLE : bytes == 8 ? SHAPE_SINGLE_64 : SHAPE_SINGLE_128;
    if (kind != NOT_ARITHMETIC)
        instruction_set_arithmetic(instruction, kind, shape, bytes / element);
}

/* Floating-point data-processing, with one, two or three sources. */
static Int scalar_kind(UInt word)
{
    static const Int two_sources[9] = {COUNT_FP_MULTIPLY, COUNT_FP_DIVIDE, COUNT_FP_ADD,
                                       COUNT_FP_ADD,      NO_KIND,         NO_KIND,
                                       NO_KIND,           NO_KIND,         COUNT_FP_MULTIPLY};
    if (field(word, 24, 24))
        return COUNT_FP_FUSED;
    if ((word & 0x200c00) == 0x200800 && field(word, 15, 12) < 9)
        return two_sources[field(word, 15, 12)];
    return (word & 0x3ffc00) == 0x21c000 ? COUNT_FP_ROOT : NOT_ARITHMETIC;
}

/* Advanced SIMD three same, by the last three bits of its opcode. */
static Int three_same_kind(UInt word)
{
    const bool u = field(word, 29, 29), a = field(word, 23, 23);
    switch (field(word, 13, 11)) {
    case 0: /* FMAXNM, FMAX and their kin */
    case 6:
        return NO_KIND;
    case 1: /* FMLA and FMLS */
        return u ? NOT_ARITHMETIC : COUNT_FP_FUSED;
    case 2: /* FADD, FSUB, FADDP and FABD */
        return COUNT_FP_ADD;
    case 3:
        return a ? NOT_ARITHMETIC : COUNT_FP_MULTIPLY;
    case 7: /* FRECPS and FRSQRTS multiply and subtract */
        return u ? COUNT_FP_DIVIDE : COUNT_FP_FUSED;
    default:
        return NOT_ARITHMETIC;
    }
}

/* Advanced SIMD two-register miscellaneous. */
static Int two_register_kind(UInt word)
{
    if (!field(word, 23, 23))
        return NOT_ARITHMETIC;
    if (field(word, 16, 12) == 0x1d)
        return COUNT_FP_RECIPROCAL;
    if (field(word, 16, 12) == 0x1f)
        return field(word, 29, 29) ? COUNT_FP_ROOT : COUNT_FP_RECIPROCAL;
    return NOT_ARITHMETIC;
}

/* Advanced SIMD x indexed element. */
static Int indexed_kind(UInt word)
{
    const UInt opcode = field(word, 15, 12);
    if (field(word, 10, 10) || field(word, 23, 22) == 1)
        return NOT_ARITHMETIC;
    if (opcode == 9)
        return COUNT_FP_MULTIPLY;
    return (opcode == 1 || opcode == 5) && !field(word, 29, 29) ? COUNT_FP_FUSED : NOT_ARITHMETIC;
}

/* Advanced SIMD scalar pairwise, and across lanes: either makes one number of several. */
static void reduction_decode(struct instruction *instruction, UInt word, UInt element, UInt bytes)
{
    const UInt opcode = field(word, 16, 12);
    if (opcode != 0xc && opcode != 0xd && opcode != 0xf)
        return;
    arithmetic_set(instruction, opcode == 0xd ? COUNT_FP_ADD : NO_KIND, element, bytes);
    instruction->operations -= bytes > element;
}

static void simd_decode(struct instruction *instruction, UInt word)
{
    const bool is_scalar = field(word, 28, 28);
    UInt element = field(word, 22, 22) ? 8 : 4;
    Int kind = NOT_ARITHMETIC;
    bool is_reduction = false;
    if (field(word, 24, 24)) {
        kind = indexed_kind(word);
        element = field(word, 23, 23) ? element : 2;
    } else if ((word & 0x20c400) == 0x20c400 || (word & 0x60c400) == 0x400400) {
        kind = three_same_kind(word);
        element = field(word, 21, 21) ? element : 2;
    } else if ((word & 0x3e0c00) == 0x200800 || (word & 0x7e0c00) == 0x780800) {
        kind = two_register_kind(word);
        element = field(word, 20, 20) ? 2 : element;
    } else if ((word & 0x3e0c00) == 0x300800) {
        is_reduction = true;
        element = field(word, 29, 29) ? element : 2;
    } else if ((word & 0x2020c400) == 0x2000c400) { /* FCMLA, and FCADD */
        kind = field(word, 13, 13) ? (field(word, 11, 11) ? NOT_ARITHMETIC : COUNT_FP_ADD) : COUNT_FP_FUSED;
        element = 1U << field(word, 23, 22);
    }
    const UInt bytes = is_scalar ? element : field(word, 30, 30) ? 16 : 8;
    if (is_reduction)
        reduction_decode(instruction, word, element, bytes);
    else
        arithmetic_set(instruction, kind, element, bytes);
}

void instruction_decode(struct instruction *instruction)
{
    static const UInt scalar_bytes[4] = {4, 8, 8, 2};
    const UInt word = *(const UInt *)instruction->address;
    const Int branch = branch_kind(word);
    instruction->counts = COUNT_BIT(COUNT_INSTRUCTIONS);
    if (branch != NO_KIND)
        instruction->counts |= COUNT_BIT(branch);
    else if ((word & 0xfe000000) == 0x1e000000)
        arithmetic_set(instruction, scalar_kind(word), scalar_bytes[field(word, 23, 22)],
                       scalar_bytes[field(word, 23, 22)]);
    else if ((word & 0x9e000000) == 0x0e000000 || (word & 0xde000000) == 0x5e000000)
        simd_decode(instruction, word);
    /* A load into the zero register leaves nothing in the translation. */
    else if ((word & 0x3e000000) == 0x38000000 && field(word, 23, 22) == 1)
        instruction->counts |= COUNT_BIT(COUNT_LOADS);
    /* A store-exclusive, of one register or of two, is translated to a compare-and-swap. */
    instruction->reads_no_memory = (word & 0x3fe00000) == 0x08000000 || (word & 0xbfe00000) == 0x88200000;
}

enum unknown_kind instruction_classify_unknown(const UChar *bytes)
{
    const UInt word = *(const UInt *)bytes;
    if (word >> 16 == 0)
        return UNKNOWN_ON_PURPOSE;
    return field(word, 28, 25) == 2 ? UNKNOWN_WIDE_VECTOR : UNKNOWN_OTHER;
}

#endif
