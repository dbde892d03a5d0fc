/* One ELF file's .eh_frame and .debug_frame, as rules for getting from a frame to its caller's. */
#pragma once

#include "symbols/registers.h"

#include <stdbool.h>
#include <stddef.h>

struct unwind_tables;

/* How to work out a value. The CFA is DWARF's canonical frame address: the stack pointer before the call. */
struct unwind_expression {
    enum { VALUE_LOST, VALUE_IN_REGISTER, VALUE_SAVED_AT_CFA, VALUE_COMPUTED } kind;
    int number;     /* of the register; or how many operations compute it */
    int64_t offset; /* from that register, or from the CFA */
    struct unwind_operation {
        uint8_t code; /* DW_OP_* */
        uint64_t first, second;
    } * operations;
    bool is_address; /* the operations give the place of the value */
};

struct unwind_rule {
    bool is_signal_frame; /* the caller was interrupted, so its address is not a return address */
    bool is_outermost;
    struct unwind_expression cfa, pc, fp, extra;
};

/* The descriptor or the memory must outlast the tables. NULL unless it holds a 64-bit ELF file. */
struct unwind_tables *unwind_tables_open(int fd);
struct unwind_tables *unwind_tables_open_memory(void *image, size_t size);
/* Reads all that it will need, so that the descriptor may be closed. */
void unwind_tables_let_file_go(struct unwind_tables *tables);
void unwind_tables_close(struct unwind_tables *tables);

/* The file's build id in hexadecimal, or "". */
const char *unwind_tables_build_id(const struct unwind_tables *tables);

/* The rule for the code at this offset in the file, or NULL. It lasts as long as the tables. */
const struct unwind_rule *unwind_tables_rule(struct unwind_tables *tables, uint64_t offset);

/* Whether the tables cover all the code between two offsets, which is then one function as a rule. */
bool unwind_tables_cover(struct unwind_tables *tables, uint64_t from, uint64_t to);

/* On x86-64, how far `offset` is past the start of its function, which keeps a frame pointer; or 0. */
uint64_t unwind_tables_function_offset(struct unwind_tables *tables, uint64_t offset);
