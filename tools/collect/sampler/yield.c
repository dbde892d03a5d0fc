#include "collect/sampler/hidden.h"
#include "collect/sampler/sampler.h"
#include "collect/sampler/system_call.h"
#include "collect/sampler/yield_mark.h"

#include <errno.h>
#include <sched.h>

INTERPOSED int sched_yield(void)
{
    uint64_t pc, sp, fp, extra;
    volatile struct yield_mark mark;
    /* Naming the mark keeps this after the instructions that make room for it. */
#ifdef __x86_64__
    __asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2; mov %%rbx, %3"
                     : "=a"(pc), "=c"(sp), "=d"(fp), "=S"(extra)
                     : "D"(&mark)
                     : "memory");
#else
    __asm__ volatile("adr %0, .; mov %1, sp; mov %2, x29; mov %3, x30"
                     : "=&r"(pc), "=&r"(sp), "=&r"(fp), "=&r"(extra)
                     : "r"(&mark)
                     : "memory");
#endif
    mark.pc = pc;
    mark.sp = sp;
    mark.fp = fp;
    mark.extra = extra;
    mark.seal = yield_seal((uintptr_t)&mark);
    const long result = hidden.sched_yield ? hidden.sched_yield(0) : CALL(SYS_sched_yield);
    mark.seal = 0;
    if (result == 0 || hidden.sched_yield)
        return (int)result;
    errno = (int)-result;
    return -1;
}
