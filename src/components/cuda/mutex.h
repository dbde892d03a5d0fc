/* One thread at a time is inside the cuda component, since CUPTI does not say that more may be. */
#pragma once

#include <papi.h>

/* Fails, with a code from fail(), in a forked child and in a signal handler that interrupts CUDA. It comes
 * after LOCK_CATALOG. */
int cuda_enter(void);
/* Returns `result`. */
int cuda_leave(int result);

/* Evaluates to the call's result, or to why it could not be made. */
#define LOCKED(call)                                                                                         \
    __extension__({                                                                                          \
        const int entered = cuda_enter();                                                                    \
        entered == PAPI_OK ? cuda_leave(call) : entered;                                                     \
    })
