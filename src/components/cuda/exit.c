#include "components/cuda/exit.h"

#include "components/cuda/libraries.h"
#include "os/failure.h"

#include <stdlib.h>

static void (*_Atomic last_call)(void);
static atomic_bool has_exited;

static void on_exit_of_cuda(void)
{
    void (*const last_use)(void) = atomic_exchange(&last_call, NULL);
    /* A forked child has this handler too, but none of the work. */
    if (last_use && !has_exited && libcuda_check_process() == PAPI_OK)
        last_use();
    has_exited = true;
}

void cuda_exit_arm(atomic_bool *is_done)
{
    if (!*is_done && !has_exited)
        *is_done = atexit(on_exit_of_cuda) == 0;
}

void cuda_exit_call(void (*last_use)(void))
{
    last_call = last_use;
}

bool cuda_has_exited(void)
{
    return has_exited;
}

int cuda_exit_check(void)
{
    return !has_exited
               ? PAPI_OK
               : fail_as(WRONG_STATE, PAPI_ECLOST,
                         "the GPU was used while the process was exiting, when CUPTI no longer works" REMEDY
                         "finish with the GPU before main returns");
}
