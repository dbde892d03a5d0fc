/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode.h"

#ifdef __x86_64__

enum opcode_map { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A };

/* In the order of a VEX prefix's field. */
enum simd_prefix { PREFIX_NONE, PREFIX_66, PREFIX_F3, PREFIX_F2 };

struct x86_opcode {
    enum opcode_map map;
    enum simd_prefix prefix;
    bool is_256, has_w;
    const UChar *bytes; /* the opcode, then any ModRM byte */
};

static const UChar *prefixes_skip(const UChar *bytes, enum simd_prefix *prefix)
{
    for (;; bytes++) {
        if (*bytes == 0xf2 || *bytes == 0xf3)
            *prefix = *bytes == 0xf2 ? PREFIX_F2 : PREFIX_F3;
        else if (*bytes == 0x66)
            *prefix = *prefix ? *prefix : PREFIX_66;
        else if ((*bytes & 0xe7) != 0x26 && (*bytes & 0xfc) != 0x64 && (*bytes & 0xf0) != 0x40 &&
                 *bytes != 0xf0) /* segments, address size, REX and LOCK */
            return bytes;
    }
}

static struct x86_opcode opcode_find(const UChar *bytes)
{
    struct x86_opcode opcode = {MAP_PLAIN, PREFIX_NONE, false, false, NULL};
    bytes = prefixes_skip(bytes, &opcode.prefix);
    if (bytes[0] == 0xc5)
        return (struct x86_opcode){MAP_0F, bytes[1] & 3, bytes[1] & 4, false, bytes + 2};
    if (bytes[0] == 0xc4)
        return (struct x86_opcode){bytes[1] & 0x1f, bytes[2] & 3, bytes[2] & 4, bytes[2] & 0x80, bytes + 3};
    if (bytes[0] == 0x0f)
        opcode.map = bytes[1] == 0x38 ? MAP_0F38 : bytes[1] == 0x3a ? MAP_0F3A : MAP_0F;
    opcode.bytes = bytes + (opcode.map == MAP_PLAIN ? 0 : opcode.map == MAP_0F ? 1 : 2);
    return opcode;
}

static Int modrm_extension(const struct x86_opcode *opcode)
{
    return opcode->bytes[1] >> 3 & 7;
}

static bool modrm_is_register(const struct x86_opcode *opcode)
{
    return opcode->bytes[1] >= 0xc0;
}

static Int branch_kind(const struct x86_opcode *opcode)
{
    const UChar code = opcode->bytes[0];
    if (opcode->map != MAP_PLAIN)
        return opcode->map == MAP_0F && (code & 0xf0) == 0x80 ? COUNT_CONDITIONAL : NO_KIND;
    if ((code & 0xf0) == 0x70 || (code & 0xfc) == 0xe0) /* Jcc, LOOP and JRCXZ */
        return COUNT_CONDITIONAL;
    if (code == 0xe9 || code == 0xeb)
        return COUNT_JUMPS;
    if (code == 0xe8)
        return COUNT_CALLS;
    if (code == 0xc2 || code == 0xc3)
        return COUNT_RETURNS;
    if (code == 0xff && modrm_extension(opcode) == 2)
        return COUNT_INDIRECT_CALLS;
    return code == 0xff && modrm_extension(opcode) == 4 ? COUNT_INDIRECT_JUMPS : NO_KIND;
}

static void simd_set(struct instruction *instruction, const struct x86_opcode *opcode, Int kind,
                     bool is_double, bool is_scalar)
{
    const UInt element = is_double ? 8 : 4, bytes = is_scalar ? element : opcode->is_256 ? 32 : 16;
    const enum instrument_shape vector = is_double ? SHAPE_DOUBLE_128 : SHAPE_SINGLE_128;
    const enum instrument_shape scalar = is_double ? SHAPE_DOUBLE : SHAPE_SINGLE;
    instruction_set_arithmetic(instruction, kind, is_scalar ? scalar : vector + opcode->is_256,
                               bytes / element);
    instruction->operand_bytes = bytes;
}

static void map_0f_decode(struct instruction *instruction, const struct x86_opcode *opcode)
{
    Int kind;
    switch (opcode->bytes[0]) {
    case 0xa3: /* BT, BTS, BTR and BTC, which Valgrind does on the stack */
    case 0xab:
    case 0xb3:
    case 0xbb:
        instruction->touches_no_memory = modrm_is_register(opcode);
        return;
    case 0x7c: /* HADD, HSUB and ADDSUB */
    case 0x7d:
    case 0xd0:
        simd_set(instruction, opcode, COUNT_FP_ADD, opcode->prefix == PREFIX_66, false);
        return;
    case 0x51:
        kind = COUNT_FP_ROOT;
        break;
    case 0x52:
    case 0x53:
        kind = COUNT_FP_RECIPROCAL;
        break;
    case 0x58:
    case 0x5c:
        kind = COUNT_FP_ADD;
        break;
    case 0x59:
        kind = COUNT_FP_MULTIPLY;
        break;
    case 0x5e:
        kind = COUNT_FP_DIVIDE;
        break;
    case 0x5d: /* MIN and MAX, which Intel's counters take for arithmetic too */
    case 0x5f:
        kind = NO_KIND;
        break;
    default:
        return;
    }
    simd_set(instruction, opcode, kind, opcode->prefix == PREFIX_66 || opcode->prefix == PREFIX_F2,
             opcode->prefix >= PREFIX_F3);
}

static void fused_decode(struct instruction *instruction, const struct x86_opcode *opcode)
{
    const UInt row = opcode->bytes[0] >> 4, column = opcode->bytes[0] & 15;
    if (row >= 9 && row <= 11 && column >= 6)
        simd_set(instruction, opcode, COUNT_FP_FUSED, opcode->has_w, column >= 9 && column % 2);
}

/* DPPS and DPPD multiply and add each element. The same opcodes in AMD's FMA4 are fused. */
static void map_0f3a_decode(struct instruction *instruction, const struct x86_opcode *opcode)
{
    const UChar code = opcode->bytes[0];
    if (code == 0x40 || code == 0x41) {
        simd_set(instruction, opcode, NO_KIND, code & 1, false);
        instruction->operations *= 2;
    } else if ((code & 0xfc) == 0x5c || (code & 0xe8) == 0x68) {
        simd_set(instruction, opcode, COUNT_FP_FUSED, code & 1, code >= 0x68 && code & 2);
    }
}

static void x87_decode(struct instruction *instruction, const struct x86_opcode *opcode)
{
    static const Int kinds[8] = {COUNT_FP_ADD, COUNT_FP_MULTIPLY, NO_KIND,         NO_KIND,
                                 COUNT_FP_ADD, COUNT_FP_ADD,      COUNT_FP_DIVIDE, COUNT_FP_DIVIDE};
    const UChar code = opcode->bytes[0];
    Int kind = NO_KIND;
    if (code == 0xd9 && opcode->bytes[1] == 0xfa)
        kind = COUNT_FP_ROOT;
    else if (code % 2 == 0 && !(code == 0xda && modrm_is_register(opcode)))
        kind = kinds[modrm_extension(opcode)];
    if (kind != NO_KIND)
        instruction_set_arithmetic(instruction, kind, SHAPE_X87, 1);
}

void instruction_decode(struct instruction *instruction)
{
    const struct x86_opcode opcode = opcode_find((const UChar *)instruction->address);
    const Int branch = branch_kind(&opcode);
    instruction->counts = COUNT_BIT(COUNT_INSTRUCTIONS);
    if (branch != NO_KIND)
        instruction->counts |= COUNT_BIT(branch);
    else if (opcode.map == MAP_0F)
        map_0f_decode(instruction, &opcode);
    else if (opcode.map == MAP_0F38)
        fused_decode(instruction, &opcode);
    else if (opcode.map == MAP_0F3A)
        map_0f3a_decode(instruction, &opcode);
    else if ((opcode.bytes[0] & 0xf8) == 0xd8)
        x87_decode(instruction, &opcode);
}

enum unknown_kind instruction_classify_unknown(const UChar *bytes)
{
    enum simd_prefix prefix = PREFIX_NONE;
    const struct x86_opcode opcode = opcode_find(bytes);
    const UChar first = *prefixes_skip(bytes, &prefix), code = opcode.bytes[0];
    if (first == 0x62)
        return UNKNOWN_WIDE_VECTOR;
    /* The instructions on AVX-512's mask registers have a VEX prefix. */
    if ((first == 0xc4 || first == 0xc5) && opcode.map == MAP_0F && (code >> 4 == 4 || code >> 4 == 9))
        return UNKNOWN_WIDE_VECTOR;
    const bool is_undefined = opcode.map == MAP_0F && (code == 0x0b || code == 0xb9 || code == 0xff);
    return is_undefined ? UNKNOWN_ON_PURPOSE : UNKNOWN_OTHER;
}

#endif
