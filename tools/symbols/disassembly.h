/* Machine code as text, from Capstone, which is opened on first need. */
#pragma once

#include "symbols/binary.h"

struct disassembler;

struct disassembled {
    size_t size;
    char text[224];
    uint64_t target; /* of a direct call or jump, or 0. The text then ends in that number. */
};

/* For an ELF header's machine. NULL, with `why`, if that cannot be done. */
struct disassembler *disassembler_open(uint16_t machine, const char **why);
void disassembler_close(struct disassembler *disassembler);

/* The instruction at byte `at` of the code. False if Capstone does not know it. */
bool disassemble(struct disassembler *disassembler, const struct machine_code *code, size_t at,
                 struct disassembled *instruction);
