/* A region with 4,000 operations on doubles. */
#include "check/loops.h"

#include <papi.h>

int main(void)
{
    const int begun = PAPI_hl_region_begin("flops");
    loop_double(1000);
    return begun != PAPI_OK || PAPI_hl_region_end("flops") != PAPI_OK;
}
