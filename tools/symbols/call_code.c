#include "symbols/call_code.h"

#include <string.h>

enum {
    TAIL_CALLER_SIZE = 256,
    SYSTEM_CALL_REACH = 96, /* from the start of the C library's function for it */
};

bool follows_call(const struct unwind_target *target, uint64_t address, uint64_t *callee)
{
    uint8_t code[7];
    uint32_t last;
    *callee = 0;
    if (!is_code(target, address - 1) || !bytes_load(target, address - sizeof code, code, sizeof code))
        return false;
    memcpy(&last, code + sizeof code - sizeof last, sizeof last);
    if (IS_ARM64)
        return (last & 0xfc000000) == 0x94000000 || (last & 0xfefff000) == 0xd63f0000; /* bl, blr */
    if (code[2] == 0xe8) {
        *callee = address + (int32_t)last;
        return true;
    }
    /* ff /2, with 0 to 5 bytes of address after it */
    for (size_t i = 0; i + 1 < sizeof code; i++)
        if (code[i] == 0xff && (code[i + 1] & 0x38) == 0x10)
            return true;
    return false;
}

uint64_t variables_size(const struct unwind_target *target, uint64_t function, uint64_t length)
{
    uint8_t code[48] = {0};
    bytes_load(target, function, code, length < sizeof code ? length : sizeof code);
    for (const uint8_t *at = code; at + 7 <= code + sizeof code; at++) {
        int32_t size;
        memcpy(&size, at + 3, sizeof size);
        if (at[0] == 0x48 && (at[1] == 0x83 || at[1] == 0x81) && at[2] == 0xec) /* sub $N, %rsp */
            return at[1] == 0x83 ? at[3] & 0x7f : size > 0 ? size : 0;
    }
    return 0;
}

bool is_stub(const struct unwind_target *target, uint64_t address)
{
    uint8_t code[7];
    return bytes_load(target, address, code, sizeof code) && memmem(code, sizeof code, "\xff\x25", 2);
}

/* The function that a call to `address` reaches. */
static uint64_t stub_follow(const struct unwind_target *target, uint64_t address)
{
    uint8_t code[11];
    int32_t distance;
    if (!is_stub(target, address) || !bytes_load(target, address, code, sizeof code))
        return address;
    const uint8_t *const jump = memmem(code, sizeof code, "\xff\x25", 2);
    uint64_t function;
    memcpy(&distance, jump + 2, sizeof distance);
    return word_load(target, address + (jump - code) + 6 + distance, &function) ? function : address;
}

static bool function_holds(const struct unwind_target *target, uint64_t function, uint64_t address)
{
    struct code_site start;
    return function <= address && target->site_find(target->context, function, &start) && start.tables &&
           unwind_tables_cover(start.tables, start.offset, start.offset + address - function);
}

/* Steps through the functions that `function` ends by jumping to. `end` starts at 0. Returns 0 after the
 * last. */
static uint64_t tail_callee_next(const struct unwind_target *target, uint64_t function, size_t *end)
{
    enum { JUMP_SIZE = 5 };
    uint8_t code[TAIL_CALLER_SIZE];
    const size_t size = bytes_load(target, function, code, sizeof code) ? sizeof code : 0;
    for (*end += JUMP_SIZE; *end <= size; ++*end) {
        int32_t distance;
        memcpy(&distance, code + *end - sizeof distance, sizeof distance);
        if (code[*end - JUMP_SIZE] == 0xe9 && function_holds(target, function, function + *end - 1))
            return stub_follow(target, function + *end + distance);
    }
    return 0;
}

bool call_leads_to(const struct unwind_target *target, uint64_t return_address, uint64_t address)
{
    uint64_t function;
    if (!follows_call(target, return_address, &function))
        return false;
    if (!function || function_holds(target, function = stub_follow(target, function), address))
        return true;
    size_t end = 0;
    for (uint64_t callee; (callee = tail_callee_next(target, function, &end));)
        if (function_holds(target, callee, address))
            return true;
    return false;
}

/* `syscall`, and then the comparison with which the C library tells an error. For a yield, its number comes
 * before them. */
static bool makes_system_call(const struct unwind_target *target, enum wanted_call wanted, uint64_t function)
{
    static const char yield[] = "\xb8\x18\0\0\0\x0f\x05\x48\x3d";
    const size_t size = wanted == CALL_YIELD ? sizeof yield - 1 : 4;
    uint8_t code[SYSTEM_CALL_REACH];
    const uint8_t *const call = bytes_load(target, function, code, sizeof code)
                                    ? memmem(code, sizeof code, yield + sizeof yield - 1 - size, size)
                                    : NULL;
    return call && function_holds(target, function, function + (call - code));
}

uint64_t system_call_function(const struct unwind_target *target, enum wanted_call wanted, uint64_t address)
{
    const uint64_t function = stub_follow(target, address);
    size_t end = 0;
    uint64_t callee = function;
    while (callee && !makes_system_call(target, wanted, callee))
        callee = wanted == CALL_YIELD ? tail_callee_next(target, function, &end) : 0;
    return callee;
}
