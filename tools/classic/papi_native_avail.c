#include "classic.h"

#include "common/text.h"

#include <dlfcn.h>
#include <sde_lib.h>
#include <unistd.h>

const char classic_help[] =
    "Usage: papi_native_avail [OPTION]...\n"
    "List the native events that this machine can count, by component.\n\n"
    "  -e EVENT     describe one event; the exit status is 1 if it cannot be counted\n"
    "  -i TEXT      only events whose names contain TEXT\n"
    "  -x TEXT      leave out events whose names contain TEXT\n"
    "  -c, --check  also list the events that cannot be counted, marked <NA>\n"
    "  --noqual     leave out unit masks\n"
    "  -sde FILE    first load the software-defined events of a shared library\n"
    "  -h, --help   show this help\n";

enum { TEXT_WIDTH = 65 };

struct native_avail_options {
    const char *event, *included, *excluded;
    bool with_uncountable, without_masks, needs_other_cpu;
};

/* The library stays loaded, and the table in place: its events point into both. */
static void sde_library_load(const char *path)
{
    static papi_sde_fptr_struct_t functions;
    char *file = xasprintf("%s%s", strchr(path, '/') || access(path, F_OK) != 0 ? "" : "./", path);
    void *library = dlopen(file, RTLD_NOW | RTLD_GLOBAL);
    free(file);
    if (!library)
        exit(message_error("cannot load %s", dlerror()));
    papi_handle_t (*hook)(papi_sde_fptr_struct_t *) = dlsym(library, "papi_sde_hook_list_events");
    if (!hook)
        exit(message_error("%s does not define papi_sde_hook_list_events", path));
    POPULATE_SDE_FPTR_STRUCT(functions);
    hook(&functions);
}

static struct native_avail_options options_parse(int argc, char **argv)
{
    static const struct option words[] = {
        {"help", no_argument, NULL, 'h'},      {"check", no_argument, NULL, 'c'},
        {"noqual", no_argument, NULL, 'q'},    {"nomasks", no_argument, NULL, 'q'},
        {"sde", required_argument, NULL, 's'}, {"nogroups", no_argument, NULL, 'g'},
        {"darr", no_argument, NULL, 'o'},      {"dear", no_argument, NULL, 'o'},
        {"iarr", no_argument, NULL, 'o'},      {"iear", no_argument, NULL, 'o'},
        {"opcm", no_argument, NULL, 'o'},      {0}};
    struct native_avail_options options = {0};
    for (int option; (option = classic_option(argc, argv, ":hce:i:x:", words)) != -1;) {
        options.with_uncountable |= option == 'c';
        options.without_masks |= option == 'q';
        options.needs_other_cpu |= option == 'o'; /* Itanium's features, which no event here has */
        if (option == 'e')
            options.event = optarg;
        else if (option == 'i')
            options.included = optarg;
        else if (option == 'x')
            options.excluded = optarg;
        else if (option == 's')
            sde_library_load(optarg);
    }
    classic_refuse_operands(argc, argv);
    return options;
}

static int event_print(const char *name)
{
    int code;
    classic_require(PAPI_event_name_to_code(name, &code));
    classic_require(PAPI_query_event(code));
    const PAPI_event_info_t *info = catalog_describe(code);
    printf("Event name:     %s\nDescription:    %s\n", info->symbol, info->long_descr);
    if (*info->units)
        printf("Units:          %s\n", info->units);
    const char *heading = "\nQualifiers:         Name -- Description\n";
    for (struct walk masks = walk_unit_masks(code); walk_next(&masks); heading = "") {
        info = catalog_describe(masks.code);
        printf("%s      Info:   %10s -- %s\n", heading, catalog_mask_suffix(info->symbol), info->long_descr);
    }
    return EXIT_SUCCESS;
}

static void box_print_text(const char *text)
{
    while (*text) {
        size_t length = text_line_length(text, TEXT_WIDTH);
        printf("|            %-*.*s |\n", TEXT_WIDTH, (int)length, text);
        text += length + strspn(text + length, " ");
    }
}

static void box_print_event(int code, bool is_mask, const struct native_avail_options *options)
{
    const char *mark = options->with_uncountable && PAPI_query_event(code) != PAPI_OK ? "<NA>" : "";
    const PAPI_event_info_t *info = catalog_describe(code);
    if (is_mask)
        printf("|     %-69s%4s|\n", catalog_mask_suffix(info->symbol), mark);
    else
        printf("| %-73s%4s|\n", info->symbol, mark);
    box_print_text(info->long_descr);
    if (*info->units && !is_mask)
        printf("|     Units: %-66s|\n", info->units);
}

static bool is_wanted(const char *name, const struct native_avail_options *options)
{
    return !options->needs_other_cpu && (!options->included || strstr(name, options->included)) &&
           !(options->excluded && strstr(name, options->excluded));
}

static int component_print(int index, const struct native_avail_options *options)
{
    const PAPI_component_info_t *component = catalog_component(index);
    if (!component || component->disabled)
        return 0;
    classic_print_rule('=');
    printf(" Native Events in Component: %s\n", component->name);
    classic_print_rule('=');
    int count = 0;
    for (struct walk walk = walk_natives(index, options->with_uncountable); walk_next(&walk);) {
        if (!is_wanted(catalog_describe(walk.code)->symbol, options))
            continue;
        box_print_event(walk.code, false, options);
        for (struct walk masks = walk_unit_masks(walk.code); !options->without_masks && walk_next(&masks);)
            box_print_event(masks.code, true, options);
        classic_print_rule('-');
        count++;
    }
    return count;
}

int classic_main(int argc, char **argv)
{
    struct native_avail_options options = options_parse(argc, argv);
    classic_print_header("Native events, and the hardware.");
    if (options.event)
        return event_print(options.event);
    int count = 0;
    for (int i = 0; i < PAPI_num_components(); i++)
        count += component_print(i, &options);
    printf("\nTotal events reported: %d\n", count);
    return EXIT_SUCCESS;
}
