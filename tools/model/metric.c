#include "model/metric.h"

#include <string.h>

struct metric metric_plain(const char *name, const char *unit)
{
    return (struct metric){.name = name,
                           .unit = unit,
                           .scope = TALLY_SCOPE_THREAD,
                           .aggregation = TALLY_AGGREGATION_SUM,
                           .role = TALLY_ROLE_NONE,
                           .basis = TALLY_BASIS_COUNTED,
                           .period = -1};
}

struct metric metric_from_facts(const char *name, const struct tally_event_facts *facts)
{
    struct metric metric = metric_plain(name, facts->unit);
    metric.formula = facts->formula;
    metric.scope = facts->scope;
    metric.aggregation = facts->aggregation;
    metric.role = facts->role;
    metric.basis = facts->basis;
    metric.modes = facts->modes;
    return metric;
}

const char *metric_mismatch(const struct metric *one, const struct metric *other)
{
    if (metric_is_sum(one) != metric_is_sum(other))
        return "is a total in one, and a mean in the other";
    if (one->unit && other->unit && *one->unit && *other->unit && strcmp(one->unit, other->unit) != 0)
        return "has a different unit in each";
    if (one->modes && other->modes && (one->modes ^ other->modes) & (PAPI_DOM_USER | PAPI_DOM_KERNEL))
        return "counts different modes in each, such as the kernel in only one";
    if ((one->basis == TALLY_BASIS_INSTRUMENTED) != (other->basis == TALLY_BASIS_INSTRUMENTED))
        return "was measured under instrumentation in only one";
    if ((one->basis == TALLY_BASIS_MODELLED) != (other->basis == TALLY_BASIS_MODELLED))
        return "is modelled in one, and counted in the other";
    return NULL;
}
