/* The way to the Valgrind tool: its session, and the requests that it answers. */
#pragma once

#include "components/instrument/protocol.h"

/* NULL unless this process runs under the tool, or is the `tally` that has started it. */
struct instrument_session *session_find(void);

/* Valgrind knows these instructions for a request. A CPU does nothing with them, so the result is then 0. */
static inline uintptr_t session_request(enum instrument_request request, const void *argument)
{
    volatile uintptr_t words[6] = {request, (uintptr_t)argument};
#if defined(__x86_64__)
    uintptr_t result = 0;
    __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                     : "+d"(result)
                     : "a"(words)
                     : "cc", "memory");
    return result;
#elif defined(__aarch64__)
    register uintptr_t result __asm__("x3") = 0;
    register volatile uintptr_t *block __asm__("x4") = words;
    __asm__ volatile("ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61\n"
                     "orr x10, x10, x10"
                     : "+r"(result)
                     : "r"(block)
                     : "cc", "memory");
    return result;
#else
    (void)words;
    return 0;
#endif
}
