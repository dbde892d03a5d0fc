#include "collect/sampler/sampler.h"

#include "os/loaded_object.h"

#include <gnu/libc-version.h>

struct sampler sampler;

__typeof__(&dlsym) libc_dlsym(void)
{
    static __typeof__(&dlsym) _Atomic found;
    if (!found)
        found = (__typeof__(&dlsym))dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    return found;
}

static int libc_search(struct dl_phdr_info *object, size_t size, void *found)
{
    (void)size;
    if (!object_holds(object, (uintptr_t)gnu_get_libc_version()))
        return 0;
    *(struct dl_phdr_info *)found = *object;
    return 1;
}

/* The first call comes as the program starts, so a forked child does not take the loader's lock. */
bool libc_holds(const void *address)
{
    static struct dl_phdr_info libc;
    if (!libc.dlpi_phnum)
        dl_iterate_phdr(libc_search, &libc);
    return object_holds(&libc, (uintptr_t)address);
}
