#include "components/rapl/energy.h"

#include "os/array.h"
#include "os/failure.h"

#include <stdlib.h>

int energy_append(struct energy_counters *list, const struct energy_counter *counter)
{
    struct energy_counter *const counters = array_extend(list->counters, list->count, sizeof *counters);
    if (!counters)
        return fail_memory();
    list->counters = counters;
    counters[list->count++] = *counter;
    return PAPI_OK;
}

bool energy_has(const struct energy_counters *list, enum energy_domain domain, int package)
{
    for (int i = 0; i < list->count; i++)
        if (list->counters[i].domain == domain && list->counters[i].package == package)
            return true;
    return false;
}
