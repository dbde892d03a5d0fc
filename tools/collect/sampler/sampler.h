/* The library that `tally record` preloads, for what cannot be seen from outside a program.
 *
 * An ordinary user gets no perf samples in kernel mode, and none from a thread that ends before its first
 * period. A timer on each thread's CPU time has neither gap: at each of the kernel's ticks it signals the
 * thread that was running, on its way back to user mode. The handler copies the registers and the stack into
 * the recorder's mailbox, and does nothing else.
 *
 * Wherever that could harm the program, the sampler stands down, and the recorder does without it. */
#pragma once

#include "collect/sampler/mailbox.h"

#include <dlfcn.h>

#define INTERPOSED __attribute__((visibility("default")))

#ifdef __x86_64__
#define FIRST_GLIBC   "GLIBC_2.2.5"
#define EXECVPE_GLIBC "GLIBC_2.11"
#else
#define FIRST_GLIBC   "GLIBC_2.17"
#define EXECVPE_GLIBC FIRST_GLIBC
#endif

bool libc_holds(const void *address);

/* The C library's own. Another library's may not work before its constructor has run. */
__typeof__(&dlsym) libc_dlsym(void);

/* The function that ours stands in front of. */
#define NEXT(name)                                                                                           \
    __extension__({                                                                                          \
        static void *_Atomic found;                                                                          \
        void *next = found;                                                                                  \
        if (!next)                                                                                           \
            found = next = libc_dlsym()(RTLD_NEXT, #name);                                                   \
        (__typeof__(&(name)))next;                                                                           \
    })

struct sampler {
    struct mailbox *mailbox; /* NULL if the sampler does nothing in this program */
    atomic_bool has_stopped; /* for good: the program may make no system call but its own */
    bool is_forked;    /* so the loader's list may be locked, by a thread that this process does not have */
    char library[512]; /* our name in LD_PRELOAD */
    char setting[64];  /* SAMPLER_VARIABLE, with its value */
};

extern struct sampler sampler;

static inline bool sampler_is_active(void)
{
    return sampler.mailbox && !sampler.has_stopped && !sampler.mailbox->is_closed;
}
