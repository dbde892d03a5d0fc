/* The loop that region_cost.py compares itself with. */
#include <papi.h>
#include <stdlib.h>

void pairs(int calls);

void pairs(int calls)
{
    for (int i = 0; i < calls; i++)
        if (PAPI_hl_region_begin("r") != PAPI_OK || PAPI_hl_region_end("r") != PAPI_OK)
            abort();
}
