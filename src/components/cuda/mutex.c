#include "components/cuda/mutex.h"

#include "components/cuda/launches.h"
#include "components/cuda/libraries.h"
#include "os/failure.h"
#include "os/local.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int saved_errno, cancel_state;
static THREAD_LOCAL volatile sig_atomic_t inside;

int cuda_enter(void)
{
    /* First, since a thread that the child does not have may have held the mutex. */
    const int result = libcuda_check_process();
    if (result != PAPI_OK)
        return result;
    if (inside || launches_include_caller())
        return fail_as(WRONG_STATE, PAPI_ECNFLCT,
                       "cuda events cannot be used in a signal handler" REMEDY "use them after it returns");
    inside = true;
    pthread_mutex_lock(&mutex);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    saved_errno = errno;
    return PAPI_OK;
}

int cuda_leave(int result)
{
    const int state = cancel_state;
    errno = saved_errno;
    pthread_mutex_unlock(&mutex);
    inside = false;
    pthread_setcancelstate(state, NULL);
    return result;
}
