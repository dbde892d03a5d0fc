#include "classic.h"

const char classic_help[] =
    "Usage: papi_avail [OPTION]...\n"
    "List the preset and user-defined events, and whether this machine can count each.\n\n"
    "  -a, --avail   only those that it can count\n"
    "  -c, --check   the same: availability always comes from asking the kernel\n"
    "  -d, --detail  add each event's formula and native events\n"
    "  -e EVENT      describe one event\n"
    "  -h, --help    show this help\n\n"
    "Only the presets in any of these categories:\n"
    "  --br --cache --cnd --fp --ins --idl --l1 --l2 --l3 --mem --msc --tlb\n\n"
    "With LIBPFM_FORCE_PMU=MODEL set, show that CPU model's presets instead.\n";

struct avail_options {
    bool only_available, in_detail;
    unsigned categories;
    const char *event, *model;
};

struct avail_totals {
    int possible, available, derived;
};

/* An event as one CPU model counts it. */
struct avail_entry {
    PAPI_event_info_t info;
    bool is_available;
    char formula[PAPI_HUGE_STR_LEN]; /* for another machine's model, which has no native codes here */
};

/* A category's option is its bit, moved clear of the letters. */
enum { CATEGORY_SHIFT = 8 };
#define CATEGORY(word, bit)                                                                                  \
    {                                                                                                        \
        word, no_argument, NULL, (bit) << CATEGORY_SHIFT                                                     \
    }

static struct avail_options options_parse(int argc, char **argv)
{
    static const struct option words[] = {{"help", no_argument, NULL, 'h'},
                                          {"avail", no_argument, NULL, 'a'},
                                          {"check", no_argument, NULL, 'c'},
                                          {"detail", no_argument, NULL, 'd'},
                                          CATEGORY("br", PAPI_PRESET_BIT_BR),
                                          CATEGORY("cache", PAPI_PRESET_BIT_CACH),
                                          CATEGORY("cnd", PAPI_PRESET_BIT_CND),
                                          CATEGORY("fp", PAPI_PRESET_BIT_FP),
                                          CATEGORY("ins", PAPI_PRESET_BIT_INS),
                                          CATEGORY("idl", PAPI_PRESET_BIT_IDL),
                                          CATEGORY("l1", PAPI_PRESET_BIT_L1),
                                          CATEGORY("l2", PAPI_PRESET_BIT_L2),
                                          CATEGORY("l3", PAPI_PRESET_BIT_L3),
                                          CATEGORY("mem", PAPI_PRESET_BIT_MEM),
                                          CATEGORY("msc", PAPI_PRESET_BIT_MSC),
                                          CATEGORY("tlb", PAPI_PRESET_BIT_TLB),
                                          {0}};
    const char *model = getenv("LIBPFM_FORCE_PMU");
    struct avail_options options = {.model = model && *model ? model : NULL};
    for (int option; (option = classic_option(argc, argv, ":hacde:", words)) != -1;) {
        options.only_available |= option == 'a' || option == 'c';
        options.in_detail |= option == 'd';
        options.categories |= option >> CATEGORY_SHIFT;
        if (option == 'e')
            options.event = optarg;
    }
    classic_refuse_operands(argc, argv);
    return options;
}

static const struct avail_entry *entry_load(int code, const char *model)
{
    static struct avail_entry entry;
    entry.info = *catalog_describe(code);
    entry.formula[0] = '\0';
    if (!model || !IS_PRESET(code)) {
        entry.is_available = PAPI_query_event(code) == PAPI_OK;
        return &entry;
    }
    int result = tally_describe_preset(model, code, entry.formula, entry.info.note);
    if (result != PAPI_ENOEVNT)
        classic_require(result);
    entry.is_available = result == PAPI_OK;
    entry.info.count = entry.is_available;
    entry.info.postfix[0] = '\0';
    snprintf(entry.info.derived, sizeof entry.info.derived, "%s",
             strchr(entry.formula, ' ') ? "DERIVED_INFIX" : "NOT_DERIVED");
    if (!entry.is_available)
        entry.info.note[0] = entry.formula[0] = '\0';
    return &entry;
}

static void terms_print(const struct avail_entry *entry)
{
    if (*entry->formula) {
        printf(" Formula: |%s|\n", entry->formula);
        return;
    }
    for (unsigned i = 0; i < entry->info.count && i < PAPI_MAX_INFO_TERMS; i++)
        printf(" Native Code[%u]: %#x |%s|\n", i, entry->info.code[i], entry->info.name[i]);
}

static int event_print(const struct avail_options *options)
{
    int code;
    classic_require(PAPI_event_name_to_code(options->event, &code));
    const struct avail_entry *entry = entry_load(code, options->model);
    const PAPI_event_info_t *info = &entry->info;
    printf("Event name:                   %s\n", info->symbol);
    printf("Event Code:                   %#x\n", info->event_code);
    if (IS_NATIVE(code)) {
        printf("Description:                 |%s|\n", info->long_descr);
    } else {
        if (!options->model)
            printf("Number of Native Events:      %u\n", info->count);
        printf("Short Description:           |%s|\n", info->short_descr);
        printf("Long Description:            |%s|\n", info->long_descr);
        printf("Developer's Notes:           |%s|\n", info->note);
        printf("Derived Type:                |%s|\n", info->derived);
        printf("Postfix Processing String:   |%s|\n", info->postfix);
        terms_print(entry);
    }
    if (!entry->is_available)
        printf("\n%s event %s is NOT available on this architecture!\n%s\n",
               IS_PRESET(code) ? "PRESET" : "The", info->symbol, tally_last_error());
    return EXIT_SUCCESS;
}

static void heading_print(const char *title, const struct avail_options *options)
{
    classic_print_rule('=');
    printf("  %s\n", title);
    classic_print_rule('=');
    if (options->in_detail)
        puts(
            "Symbol       Event Code Count   |Short Description|\n |Long Description|\n |Developer's Notes|\n"
            " |Derived|\n |PostFix|\n Native Code[n]: <hex> |name|");
    else
        printf("    Name        Code    %sDeriv Description (Note)\n",
               options->only_available ? "" : "Avail ");
}

static void entry_print(const struct avail_entry *entry, const struct avail_options *options)
{
    const PAPI_event_info_t *info = &entry->info;
    if (options->in_detail) {
        printf("%s\t%#x\t%u\t|%s|\n |%s|\n |%s|\n |%s|\n |%s|\n", info->symbol, info->event_code, info->count,
               info->short_descr, info->long_descr, info->note, info->derived, info->postfix);
        terms_print(entry);
        return;
    }
    classic_print_preset_start(info);
    if (!options->only_available)
        printf("%-6s", entry->is_available ? "Yes" : "No");
    classic_print_preset_end(info);
}

static void section_print(const char *title, struct walk walk, const struct avail_options *options,
                          struct avail_totals *totals)
{
    for (bool is_first = true; walk_next(&walk); is_first = false) {
        const struct avail_entry *entry = entry_load(walk.code, options->model);
        if (is_first)
            heading_print(title, options);
        if (options->categories && !(entry->info.event_type & options->categories))
            continue;
        totals->possible++;
        totals->available += entry->is_available;
        totals->derived += entry->is_available && catalog_is_derived(&entry->info);
        if (entry->is_available || !options->only_available)
            entry_print(entry, options);
    }
}

int classic_main(int argc, char **argv)
{
    struct avail_options options = options_parse(argc, argv);
    if (options.model && !catalog_knows_model(options.model))
        return EXIT_FAILURE;
    classic_print_header("Preset and user-defined events, and the hardware.");
    if (options.model)
        printf("LIBPFM_FORCE_PMU is set: these are the presets of %s, not this machine's.\n\n",
               options.model);
    if (options.event)
        return event_print(&options);

    struct avail_totals totals = {0};
    section_print("PAPI Preset Events", walk_presets(), &options, &totals);
    const int cuda = PAPI_get_component_index("cuda");
    if (!options.model && tally_query_component(cuda) == PAPI_OK)
        section_print("PAPI Component Preset Events", walk_component_presets(cuda), &options, &totals);
    if (!options.model)
        section_print("User Defined Events", walk_user_events(), &options, &totals);
    classic_print_rule('-');
    if (options.only_available)
        printf("Of %d available events, %d are derived.\n", totals.available, totals.derived);
    else
        printf("Of %d possible events, %d are available, of which %d are derived.\n", totals.possible,
               totals.available, totals.derived);
    if (!options.model && PAPI_query_event(PAPI_TOT_CYC) != PAPI_OK)
        message_note("%s", tally_last_error());
    return EXIT_SUCCESS;
}
