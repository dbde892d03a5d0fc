/* The components, in the order that gives each its index. Clients hard-code the first two. */
#include "components/registry.h"

#include <string.h>

/* clang-format off */
#define COMPONENTS(X) \
    X(perf_event) \
    X(perf_event_uncore) \
    X(topdown) \
    X(rapl) \
    X(powercap) \
    X(io) \
    X(net) \
    X(stealtime) \
    X(coretemp) \
    X(infiniband) \
    X(nvml) \
    X(sde) \
    X(sysdetect) \
    X(instrument) \
    X(cuda) \
    /* A new component goes on the line above. */
/* clang-format on */

#define DECLARE(name) extern const struct component name##_component;
#define ADDRESS(name) &name##_component,
COMPONENTS(DECLARE)
static const struct component *const components[] = {COMPONENTS(ADDRESS)};

enum { COUNT = sizeof components / sizeof(void *) };
_Static_assert(COUNT <= (int)COMPONENTS_MAX, "raise COMPONENTS_MAX");

int component_count(void)
{
    return COUNT;
}

const struct component *component_at(int index)
{
    return index >= 0 && index < COUNT ? components[index] : NULL;
}

int component_index(const struct component *component)
{
    int index = 0;
    while (index < COUNT - 1 && components[index] != component)
        index++;
    return index;
}

int component_find(const char *name)
{
    for (int index = 0; index < COUNT; index++) {
        const char *const short_name = components[index]->short_name;
        if (strcmp(name, components[index]->name) == 0 || (short_name && strcmp(name, short_name) == 0))
            return index;
    }
    return -1;
}
