#include "libc.h"

#include <stdatomic.h>
#include <stdbool.h>

const struct libc *libc(void)
{
    static struct libc functions;
    static atomic_bool found;
    /* No pthread_once: a sanitizer's start-up calls us before its own pthread_once works. */
    if (!atomic_load_explicit(&found, memory_order_acquire)) {
#define X(name) functions.name = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);
        LIBC_FUNCTIONS(X)
#undef X
        atomic_store_explicit(&found, true, memory_order_release);
    }
    return &functions;
}
