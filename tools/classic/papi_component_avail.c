#include "classic.h"

const char classic_help[] = "Usage: papi_component_avail [-d]\n"
                            "List the library's components, and why any of them cannot work here.\n\n"
                            "  -d          show more about each\n"
                            "  -h, --help  show this help\n";

#define INDENT "                                "

static void name_print(const PAPI_component_info_t *component)
{
    printf("Name:   %-23s %s\n", component->name, component->description);
}

static void compiled_print(const PAPI_component_info_t *component, bool in_detail)
{
    name_print(component);
    if (component->disabled)
        printf("   \\-> Disabled: %s\n", component->disabled_reason);
    else if (component->partially_disabled)
        printf("   \\-> Partially disabled: %s\n", component->partially_disabled_reason);
    if (!in_detail)
        return;
    printf(INDENT "Version:\t\t\t%s\n", component->version);
    printf(INDENT "Number of native events:\t%d\n", component->num_native_events);
    printf(INDENT "Number of preset events:\t%d\n\n", component->num_preset_events);
}

static void active_print(const PAPI_component_info_t *component, bool in_detail)
{
    name_print(component);
    printf(INDENT "Native: %d, Preset: %d, Counters: %d\n", component->num_native_events,
           component->num_preset_events, component->num_cntrs);
    char *pmus = catalog_pmu_names(component);
    if (*pmus)
        printf(INDENT "PMUs supported: %s\n", pmus);
    free(pmus);
    if (in_detail) {
        printf(INDENT "Version:\t\t\t%s\n", component->version);
        printf(INDENT "Fast counter read:\t\t%d\n", component->fast_counter_read);
    }
    putchar('\n');
}

int classic_main(int argc, char **argv)
{
    bool in_detail = false;
    while (classic_option(argc, argv, ":hd", NULL) != -1)
        in_detail = true;
    classic_refuse_operands(argc, argv);

    classic_print_header("Components, and the hardware.");
    const PAPI_component_info_t *component;
    puts("Compiled-in components:");
    for (int i = 0; (component = catalog_component(i)); i++)
        compiled_print(component, in_detail);
    puts("\nActive components:");
    for (int i = 0; (component = catalog_component(i)); i++)
        if (!component->disabled)
            active_print(component, in_detail);
    classic_print_rule('-');
    return EXIT_SUCCESS;
}
