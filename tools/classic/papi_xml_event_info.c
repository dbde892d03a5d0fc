#include "classic.h"

#include "common/escape.h"

const char classic_help[] =
    "Usage: papi_xml_event_info [-p | -n] [-c INDEX] [EVENT]...\n"
    "Describe in XML the hardware and the events that it can count beside any named ones.\n\n"
    "  -p          only presets\n"
    "  -n          only native events\n"
    "  -c INDEX    only this component\n"
    "  -h, --help  show this help\n";

static void attribute_print(const char *name, const char *text)
{
    printf(" %s=\"", name);
    escape_html(stdout, text);
    putchar('"');
}

static void hardware_print(void)
{
    const PAPI_hw_info_t *hw = classic_hardware();
    fputs("<hardware>\n  <vendor", stdout);
    attribute_print("string", hw->vendor_string);
    printf("/>\n  <vendorCode value=\"%d\"/>\n  <model", hw->vendor);
    attribute_print("string", hw->model_string);
    printf("/>\n  <modelCode value=\"%d\"/>\n  <cpuRevision value=\"%f\"/>\n", hw->model, hw->revision);
    printf("  <cpuID>\n    <family value=\"%d\"/>\n    <model value=\"%d\"/>\n    <stepping value=\"%d\"/>\n"
           "  </cpuID>\n",
           hw->cpuid_family, hw->cpuid_model, hw->cpuid_stepping);
    const struct {
        const char *tag;
        int value;
    } facts[] = {{"cpuMaxMegahertz", hw->cpu_max_mhz},
                 {"cpuMinMegahertz", hw->cpu_min_mhz},
                 {"threads", hw->threads},
                 {"cores", hw->cores},
                 {"sockets", hw->sockets},
                 {"nodes", hw->nnodes},
                 {"cpuPerNode", hw->ncpu},
                 {"totalCPUs", hw->totalcpus}};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        printf("  <%s value=\"%d\"/>\n", facts[i].tag, facts[i].value);
    puts("</hardware>");
}

static void event_print(int index, int code)
{
    const PAPI_event_info_t *info = catalog_describe(code);
    printf("    <event index=\"%d\"", index);
    attribute_print("name", info->symbol);
    attribute_print("desc", info->long_descr);
    puts(">");
    for (struct walk masks = walk_unit_masks(code); IS_NATIVE(code) && walk_next(&masks);) {
        info = catalog_describe(masks.code);
        fputs("        <modifier", stdout);
        attribute_print("name", catalog_mask_suffix(info->symbol) + 1);
        attribute_print("desc", info->long_descr);
        puts("> </modifier>");
    }
    puts("    </event>");
}

static void events_print(const char *type, struct walk walk, int component, int set)
{
    printf("  <eventset type=\"%s\">\n", type);
    bool is_alone = PAPI_num_events(set) == 0;
    for (int index = 0; walk_next(&walk); index++)
        if (PAPI_get_event_component(walk.code) == component &&
            (is_alone ? PAPI_query_event(walk.code) == PAPI_OK : trial_set_takes(set, walk.code)))
            event_print(index, walk.code);
    puts("  </eventset>");
}

int classic_main(int argc, char **argv)
{
    bool presets = false, natives = false;
    long long only = -1;
    for (int option; (option = classic_option(argc, argv, ":hpnc:", NULL)) != -1;) {
        presets |= option == 'p';
        natives |= option == 'n';
        if (option == 'c' && !usage_parse_integer("-c", optarg, 0, PAPI_num_components() - 1, &only))
            return EXIT_USAGE;
    }
    int set = trial_set_of(argv + optind, argc - optind);

    puts("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<eventinfo>");
    hardware_print();
    for (int i = 0; i < PAPI_num_components(); i++) {
        const PAPI_component_info_t *component = only < 0 || only == i ? catalog_component(i) : NULL;
        if (!component)
            continue;
        printf("<component index=\"%d\" type=\"%s\"", i, i == 0 ? "CPU" : "Unknown");
        attribute_print("id", component->name);
        puts(">");
        if (natives || !presets)
            events_print("NATIVE", walk_natives(i, false), i, set);
        if (presets || !natives)
            events_print("PRESET", walk_all_presets(), i, set);
        puts("</component>");
    }
    puts("</eventinfo>");
    return EXIT_SUCCESS;
}
