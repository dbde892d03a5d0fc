#include "collect/sampler/sampler.h"

struct sampler sampler;

__typeof__(&dlsym) libc_dlsym(void)
{
    static __typeof__(&dlsym) _Atomic found;
    if (!found)
        found = (__typeof__(&dlsym))dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    return found;
}
