/* The call that describes the machine. */
#include "api/api.h"

#include "os/hardware.h"
#include "os/lock.h"

#include <stddef.h>

static bool known;

static void hardware_forget(void)
{
    lock_take(LOCK_CATALOG);
    known = false;
    lock_release(LOCK_CATALOG);
}

const PAPI_hw_info_t *PAPI_get_hardware_info(void)
{
    /* Static, since callers keep the pointer past PAPI_shutdown. */
    static PAPI_hw_info_t hardware;
    static struct shutdown_hook hook = {.run = hardware_forget};
    if (api_result(api_ready()))
        return NULL;
    api_on_shutdown(&hook);
    lock_take(LOCK_CATALOG);
    const int result = known ? PAPI_OK : hardware_read(&hardware);
    known = result == PAPI_OK;
    lock_release(LOCK_CATALOG);
    return api_result(result) ? NULL : &hardware;
}
