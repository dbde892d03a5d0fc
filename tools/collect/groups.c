#include "collect/groups.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

static bool add_if_countable(struct event_list *members, const char *name)
{
    if (PAPI_query_named_event(name) != PAPI_OK)
        return false;
    event_list_add(members, name);
    return true;
}

static void energy_discover(struct event_list *members)
{
    static const char *const domains[] = {"PACKAGE", "PP0", "PP1", "DRAM", "PSYS"};
    for (size_t i = 0; i < COUNT_OF(domains); i++) {
        char name[PAPI_MAX_STR_LEN];
        int package = 0;
        do
            snprintf(name, sizeof name, "rapl:::%s_ENERGY:PACKAGE%d", domains[i], package++);
        while (add_if_countable(members, name));
    }
    if (members->count == 0)
        event_list_add(members, "rapl:::PACKAGE_ENERGY:PACKAGE0");
}

static void memory_discover(struct event_list *members)
{
    static const char reads[] = "perf_event_uncore:::MEMORY_READ_BYTES";
    int code;
    bool tells_apart = PAPI_event_name_to_code(reads, &code) == PAPI_OK;
    event_list_add(members, tells_apart ? reads : "perf_event_uncore:::MEMORY_BYTES");
    if (tells_apart)
        event_list_add(members, "perf_event_uncore:::MEMORY_WRITE_BYTES");
}

static void topdown_discover(struct event_list *members)
{
    int component = PAPI_get_component_index("topdown");
    for (struct walk walk = walk_natives(component, false); component >= 0 && walk_next(&walk);) {
        const PAPI_event_info_t *info = catalog_describe(walk.code);
        if (strcmp(info->units, "%") == 0)
            event_list_add(members, info->symbol);
    }
    if (members->count == 0)
        event_list_add(members, "topdown:::TOPDOWN_RETIRING_PERC");
}

static void gpu_discover(struct event_list *members)
{
    event_list_split(members, "cuda:::kernel_launches,cuda:::kernel_time,cuda:::bytes_copied,"
                              "cuda:::bytes_to_device,cuda:::bytes_to_host,cuda:::copy_time");
}

/* The groups whose members depend on the machine. */
static const struct {
    const char *name;
    void (*discover)(struct event_list *members);
} discovered[] = {{"energy", energy_discover},
                  {"memory", memory_discover},
                  {"topdown", topdown_discover},
                  {"gpu", gpu_discover}};

static bool is_member(const struct derived_formula *definition, const struct metric_group *group)
{
    return definition->group && strcmp(definition->group, group->name) == 0;
}

void group_list_members(const struct metric_group *group, struct event_list *members)
{
    for (size_t i = 0; i < COUNT_OF(discovered); i++)
        if (strcmp(discovered[i].name, group->name) == 0)
            discovered[i].discover(members);
    for (size_t i = 0; derived_formula_at(i); i++)
        if (is_member(derived_formula_at(i), group))
            event_list_add(members, derived_formula_at(i)->event);
}

bool group_define(const struct metric_group *group)
{
    bool has_formulas = false;
    const struct derived_formula *definition;
    for (size_t i = 0; (definition = derived_formula_at(i)); i++) {
        if (!is_member(definition, group))
            continue;
        char *line =
            xasprintf("EVENT,%s,FORMULA,\"%s\",SDESC,\"%s\"%s%s\n", definition->event, definition->formula,
                      definition->description, *definition->unit ? ",UNITS," : "", definition->unit);
        /* One that names an event unknown here fails alone, and its metric is skipped. */
        tally_define_events(line, "");
        free(line);
        has_formulas = true;
    }
    return has_formulas;
}

char *groups_join_names(void)
{
    char *names = NULL;
    for (size_t i = 0; metric_group_at(i); i++)
        text_append(&names, ", ", metric_group_at(i)->name);
    return names;
}
