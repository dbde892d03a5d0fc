/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells from an instruction's bytes which kind of branch or arithmetic it is. Valgrind's translation cannot
 * tell: it splits, widens and emulates instructions. */
#pragma once

#include "core.h"

struct instruction {
    Addr address;
    UInt length;
    ULong counts;       /* a bit for each count that it raises, as a conditional branch does when not taken */
    UInt operations;    /* how far it raises its count of floating-point operations; the others rise by 1 */
    UInt operand_bytes; /* of a memory operand that Valgrind would load piece by piece, or 0 */
    bool touches_no_memory; /* although its translation does */
    bool reads_no_memory;   /* likewise */
};

#define BRANCH_BITS COUNT_BITS(COUNT_CONDITIONAL, COUNT_RETURNS - COUNT_CONDITIONAL + 1)

enum { NO_KIND = -1 };

/* Fills in all but loads and stores, given the address and the length. */
void instruction_decode(struct instruction *instruction);

enum unknown_kind { UNKNOWN_ON_PURPOSE, UNKNOWN_WIDE_VECTOR, UNKNOWN_OTHER };

/* For an instruction that Valgrind could not decode. */
enum unknown_kind instruction_classify_unknown(const UChar *bytes);

/* For the decoders. `kind` is a count such as COUNT_FP_ADD, or NO_KIND. */
static inline void instruction_set_arithmetic(struct instruction *instruction, Int kind,
                                              enum instrument_shape shape, UInt elements)
{
    instruction->counts |= COUNT_BIT(COUNT_FP_INSTRUCTIONS + shape) | COUNT_BIT(COUNT_FP_OPERATIONS + shape);
    if (kind != NO_KIND)
        instruction->counts |= COUNT_BIT(kind);
    instruction->operations = kind == COUNT_FP_FUSED ? 2 * elements : elements;
}
