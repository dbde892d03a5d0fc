#include "peek.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096, KERNEL_SIGSET_SIZE = 8 };

static bool page_readable(struct peeker *peeker, uintptr_t page)
{
    uintptr_t *known = &peeker->pages[page % (sizeof peeker->pages / sizeof *peeker->pages)];
    if (page == 0)
        return false;
    if (*known == page)
        return true;
    /* The kernel copies the set in before it refuses the action. Unlike process_vm_readv, no
     * container forbids this. */
    if (syscall(SYS_rt_sigprocmask, -1, page * SMALLEST_PAGE, NULL, KERNEL_SIGSET_SIZE) == 0 ||
        errno != EINVAL)
        return false;
    *known = page;
    return true;
}

bool peek(struct peeker *peeker, uintptr_t address, void *buffer, size_t size)
{
    if (address + size <= address)
        return size == 0;
    for (uintptr_t page = address / SMALLEST_PAGE; page <= (address + size - 1) / SMALLEST_PAGE; page++)
        if (!page_readable(peeker, page))
            return false;
    /* Not memcpy, which a sanitizer in the program would check. */
    for (size_t i = 0; i < size; i++)
        ((char *)buffer)[i] = ((const volatile char *)address)[i];
    return true;
}
