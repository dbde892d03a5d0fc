/* Defines a metric by a formula, asks the library what it means, and reads it without rounding.
 *
 *     cc -O2 own_metric.c $(pkg-config --cflags --libs papi) && ./a.out */
#include <stdio.h>
#include <tally.h>

static volatile char memory[1 << 24];

int main(void)
{
    static const char definition[] = "EVENT,FAULT_COST,FORMULA,\"{task-clock} / {page-faults}\",UNITS,ns";
    int set = PAPI_NULL, code;
    struct tally_event_facts facts = {.size = sizeof facts};
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
        tally_define_events(definition, "") != PAPI_OK ||
        PAPI_event_name_to_code("FAULT_COST", &code) != PAPI_OK || PAPI_create_eventset(&set) != PAPI_OK ||
        PAPI_add_event(set, code) != PAPI_OK || tally_event_facts(set, code, &facts) != PAPI_OK ||
        PAPI_start(set) != PAPI_OK) {
        fprintf(stderr, "%s\n", tally_last_error());
        return 1;
    }
    for (size_t i = 0; i < sizeof memory; i += 4096)
        memory[i] = 1;
    double cost = 0;
    tally_read(set, NULL, &cost, NULL);
    PAPI_stop(set, NULL);
    printf("%s is a %s of %s, for one %s: %.1f %s.\n", facts.name, tally_aggregation_name(facts.aggregation),
           facts.formula, tally_scope_name(facts.scope), cost, facts.unit);
    return !(cost > 0);
}
