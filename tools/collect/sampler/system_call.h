/* The sampler's own way into the kernel. It returns the negative of errno on failure.
 *
 * The C library's wrappers set errno, refuse our signal, and may have been replaced by the program's. */
#pragma once

#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>

__attribute__((always_inline)) static inline long system_call(long number, long a, long b, long c, long d,
                                                              long e, long f)
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#endif
}

#define CALL_PADDED(number, a, b, c, d, e, f, ...)                                                           \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define CALL(...) CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline rlim_t limit_of(int resource)
{
    struct rlimit limit = {0};
    CALL(SYS_prlimit64, 0, resource, 0, &limit);
    return limit.rlim_cur;
}
