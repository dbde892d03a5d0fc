/* `tally report`: shows counts, regions or a profile. */
#include "commands.h"

#include "common/alloc.h"
#include "common/message.h"
#include "common/output.h"
#include "common/text.h"
#include "formats/files.h"
#include "formats/load.h"
#include "formats/pprof.h"
#include "formats/trace.h"
#include "model/phase.h"
#include "papi_json.h"
#include "symbols/symbols.h"
#include "views/show.h"
#include "views/source.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEPTH_MAX = 1000, CALLERS_DEPTH = 6, SECONDS_MAX = 1000000000 };

static const char usage[] =
    "Usage: tally report [OPTION]... [DIR | FILE]...\n\n"
    "Show a profile from 'tally record', the regions that a program marked, or the counts from\n"
    "'tally stat --json', with all threads and ranks merged. The default is " DEFAULT_FOLDER ",\n"
    "or else " REGIONS_FOLDER ". A FILE of - is standard input.\n\n"
    "Options:\n"
    "      --csv           print CSV, with exact values\n"
    "      --json          print JSON\n"
    "      --html [FILE]   write a page that stands alone\n"
    "  -o, --output FILE   write to FILE\n"
    "  -h, --help          show this help\n\n"
    "For profiles and regions:\n"
    "      --flat          each function or region, by its own cost; a profile's default\n"
    "      --top-down      the tree of calls\n"
    "      --bottom-up     each function or region, then the callers that its cost came through\n"
    "      --folded        lines of root;...;leaf COUNT, for other tools\n"
    "  -e, --event NAME    sort, fold, draw and compare ranks by this event\n"
    "      --spread NAME   the same as --event\n"
    "      --min PERCENT   leave out smaller rows (default 0.5 in a table of calls, otherwise 0)\n"
    "      --depth N       show at most N levels (default 6 with --bottom-up)\n\n"
    "For regions:\n"
    "      --papi-json DIR write PAPI's JSON there for each process, even one that was killed\n\n"
    "For profiles:\n"
    "      --lines         tell source lines apart\n"
    "      --source NAME   the source of a function, with each line's share\n"
    "      --asm NAME      its instructions, beside their lines\n"
    "      --source-path DIR  look for sources there, or with FROM=TO where a folder has moved\n"
    "      --symbols DIR   find binaries and debugging files there, by build id\n"
    "      --split WHAT    keep each host, rank, command, process or thread apart\n"
    "      --from SECONDS  leave out what came earlier, counted from the start of the run\n"
    "      --to SECONDS    leave out what came later\n"
    "      --pprof FILE    write one merged pprof file, with symbols\n"
    "      --trace FILE    write trace events for Perfetto, with a track for each thread\n";

struct report_options {
    struct report report;
    struct destination destination;
    struct source_request source;
    bool by_line;
    enum split split;
    const char *event, *pprof, *papi_json, *trace;
    double from, to;
    const char *needs_calls, *needs_profile; /* the last option that does */
};

enum {
    OPTION_VIEW = 512,
    OPTION_SPREAD = OPTION_VIEW + 8,
    OPTION_PAPI_JSON,
    OPTION_MIN,
    OPTION_DEPTH,
    OPTION_LINES,
    OPTION_SOURCE,
    OPTION_ASM,
    OPTION_SOURCE_PATH,
    OPTION_SYMBOLS,
    OPTION_SPLIT,
    OPTION_PPROF,
    OPTION_TRACE,
    OPTION_FROM,
    OPTION_TO
};

static const struct option known[] = {
    DESTINATION_OPTIONS,
    {"flat", no_argument, NULL, OPTION_VIEW + VIEW_FLAT},
    {"top-down", no_argument, NULL, OPTION_VIEW + VIEW_TOP_DOWN},
    {"bottom-up", no_argument, NULL, OPTION_VIEW + VIEW_BOTTOM_UP},
    {"folded", no_argument, NULL, OPTION_VIEW + VIEW_FOLDED},
    {"event", required_argument, NULL, 'e'},
    {"spread", required_argument, NULL, OPTION_SPREAD},
    {"min", required_argument, NULL, OPTION_MIN},
    {"depth", required_argument, NULL, OPTION_DEPTH},
    {"lines", no_argument, NULL, OPTION_LINES},
    {"source", required_argument, NULL, OPTION_SOURCE},
    {"asm", required_argument, NULL, OPTION_ASM},
    {"source-path", required_argument, NULL, OPTION_SOURCE_PATH},
    {"symbols", required_argument, NULL, OPTION_SYMBOLS},
    {"split", required_argument, NULL, OPTION_SPLIT},
    {"pprof", required_argument, NULL, OPTION_PPROF},
    {"trace", required_argument, NULL, OPTION_TRACE},
    {"from", required_argument, NULL, OPTION_FROM},
    {"to", required_argument, NULL, OPTION_TO},
    {"papi-json", required_argument, NULL, OPTION_PAPI_JSON},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static bool split_parse(const char *text, enum split *split)
{
    static const char *const names[] = {[SPLIT_HOST] = "host",
                                        [SPLIT_RANK] = "rank",
                                        [SPLIT_COMMAND] = "command",
                                        [SPLIT_PROCESS] = "process",
                                        [SPLIT_THREAD] = "thread"};
    for (*split = SPLIT_HOST; *split < COUNT_OF(names); ++*split)
        if (strcmp(text, names[*split]) == 0)
            return true;
    return !usage_error("--split takes host, rank, command, process or thread, not '%s'", text);
}

static bool option_apply(struct report_options *options, int option)
{
    long long depth;
    if (option == OPTION_PAPI_JSON)
        return (options->papi_json = optarg);
    const struct option *named = known;
    while (named->val != option)
        named++;
    *(option >= OPTION_LINES ? &options->needs_profile : &options->needs_calls) = named->name;
    switch (option) {
    case 'e':
    case OPTION_SPREAD:
        options->report.has_chosen_event = true;
        return (options->event = optarg);
    case OPTION_PPROF:
        return (options->pprof = optarg);
    case OPTION_TRACE:
        return (options->trace = optarg);
    case OPTION_FROM:
        return usage_parse_amount("--from", optarg, "s", SECONDS_MAX, &options->from);
    case OPTION_TO:
        return usage_parse_amount("--to", optarg, "s", SECONDS_MAX, &options->to);
    case OPTION_LINES:
        return options->by_line = true;
    case OPTION_SOURCE:
    case OPTION_ASM:
        if (options->source.function || !*optarg)
            return !usage_error("give one function's name, to one of --source and --asm");
        options->source.wants_instructions = option == OPTION_ASM;
        return (options->source.function = optarg);
    case OPTION_SOURCE_PATH:
        return source_paths_add(&options->source.paths, optarg) ||
               !usage_error("--source-path can be given only %d times", SOURCE_RULES_MAX);
    case OPTION_SYMBOLS:
        return symbols_add_folder(optarg);
    case OPTION_SPLIT:
        return split_parse(optarg, &options->split);
    case OPTION_MIN:
        return usage_parse_amount("--min", optarg, "%", 100, &options->report.least_percent);
    case OPTION_DEPTH:
        return usage_parse_integer("--depth", optarg, 1, DEPTH_MAX, &depth) &&
               (options->report.depth = (int)depth);
    default:
        if (options->report.view != VIEW_OWN)
            return !usage_error("choose one of --flat, --top-down, --bottom-up and --folded");
        options->report.view = option - OPTION_VIEW;
        return true;
    }
}

/* Returns -1 to go on, or an exit status. */
static int options_parse(struct report_options *options, int argc, char **argv)
{
    for (int option; (option = getopt_long(argc, argv, ":e:o:h", known, NULL)) != -1;) {
        if (option == 'h')
            return fputs(usage, stdout), EXIT_SUCCESS;
        if (option == '?' || option == ':')
            return usage_bad_option(option, argv);
        if (!(destination_has_option(option) ? destination_apply(&options->destination, option, argv)
                                             : option_apply(options, option)))
            return EXIT_USAGE;
    }
    if (options->report.view == VIEW_FOLDED && options->destination.form != FORM_TEXT)
        return usage_error("--folded is a form of its own, and cannot go with --csv, --json or --html");
    if (options->source.function &&
        (options->report.view != VIEW_OWN || options->split || options->report.depth))
        return usage_error(
            "--source and --asm show one function, and cannot go with another view, --split or --depth");
    return options->from < options->to ? -1 : usage_error("--to must be later than --from");
}

static const char *default_choose(const struct report_options *options)
{
    const bool has_profiles = folder_kind(DEFAULT_FOLDER) == MODEL_PROFILE,
               has_regions = folder_kind(REGIONS_FOLDER) == MODEL_REGIONS;
    if (!has_profiles && !has_regions)
        return access(REGIONS_FOLDER, F_OK) == 0   ? REGIONS_FOLDER
               : access(DEFAULT_FOLDER, F_OK) == 0 ? DEFAULT_FOLDER
                                                   : NULL;
    if (!has_profiles || !has_regions)
        return has_profiles ? DEFAULT_FOLDER : REGIONS_FOLDER;
    /* With both here, the options say which is more likely meant. */
    if (options->needs_profile || (options->needs_calls && strcmp(options->needs_calls, "spread") != 0))
        return DEFAULT_FOLDER;
    const bool means_regions = options->needs_calls || options->destination.form == FORM_JSON ||
                               (options->destination.path && options->destination.form != FORM_HTML);
    message_note("this is %s; `tally report %s` shows the %s",
                 means_regions ? REGIONS_FOLDER : DEFAULT_FOLDER,
                 means_regions ? DEFAULT_FOLDER : REGIONS_FOLDER, means_regions ? "profile" : "regions");
    return means_regions ? REGIONS_FOLDER : DEFAULT_FOLDER;
}

static bool outputs_are_safe(const struct report_options *options, char *const *paths, size_t count)
{
    const char *const outputs[] = {options->destination.path, options->pprof, options->trace};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        const char *const next = outputs[(i + 1) % COUNT_OF(outputs)];
        if (outputs[i] && next && strcmp(outputs[i], next) == 0)
            return !usage_error("two outputs would go to %s; give each a file of its own", next);
    }
    for (size_t i = 0; options->pprof && i < count; i++)
        if (file_belongs_to(options->pprof, paths[i]))
            return !usage_error(
                "later reports of %s would add %s to the profiles that it merges; write it to another folder",
                paths[i], options->pprof);
    return destination_is_safe(options->destination.path, paths, count) &&
           destination_is_safe(options->pprof, paths, count) &&
           destination_is_safe(options->trace, paths, count);
}

/* Applies the options that depend on what was loaded. False after a message. */
static bool options_fit(struct report_options *options, struct model *model)
{
    struct report *const report = &options->report;
    if (options->needs_profile && model->kind != MODEL_PROFILE)
        return !usage_error("--%s is for profiles, and %s holds %s, which keep no code, no single threads "
                            "and no times of day",
                            options->needs_profile, report->source, kind_name(model->kind));
    if (options->needs_calls && model->kind == MODEL_COUNTS)
        return !usage_error("--%s is for profiles and regions, and %s holds counts, which have no call paths",
                            options->needs_calls, report->source);
    if (options->event && (model->main_metric = model_choose_metric(model, options->event)) == NONE) {
        char *names = NULL;
        for (uint32_t i = 0; i < model->metric_count; i++)
            if (metric_is_shown(&model->metrics[i]))
                text_append(&names, ", ", model->metrics[i].name);
        usage_error("%s has no event '%s', only %s", report->source, options->event, names);
        free(names);
        return false;
    }
    if (!metric_is_sum(&model->metrics[model->main_metric]) &&
        (report->view != VIEW_OWN || report->least_percent > 0))
        return !usage_error("%s is a level or a ratio, so it cannot be shared out among regions",
                            options->event);
    if (model->kind == MODEL_PROFILE && report->view == VIEW_OWN)
        report->view = VIEW_FLAT;
    report->is_cut = report->least_percent >= 0 || report->depth;
    if (report->least_percent < 0)
        report->least_percent = report->view != VIEW_OWN && !options->source.function &&
                                        destination_is_for_people(&options->destination) &&
                                        report->view != VIEW_FOLDED
                                    ? 0.5
                                    : 0;
    if (!report->depth)
        report->depth = report->view == VIEW_BOTTOM_UP ? CALLERS_DEPTH : INT_MAX;
    return true;
}

static bool pprof_save(struct model *model, const char *path)
{
    struct output output;
    return output_open(&output, path, stdout) &&
           output_commit_if(&output, pprof_write(model, false, fileno(output.file)));
}

static bool trace_save(const struct report_options *options, struct model *model)
{
    struct output output;
    if (!output_open(&output, options->trace, stdout))
        return false;
    /* A timeline shows waiting too, unless an event is named. */
    if (!options->event && model_find_metric(model, NAME_WALL) != NONE)
        model->main_metric = model_find_metric(model, NAME_WALL);
    struct call_tree calls;
    calls_build(&calls, model, options->by_line, SPLIT_NONE);
    trace_write(&calls, options->report.depth, output.file);
    calls_free(&calls);
    return output_commit(&output);
}

static bool phase_fits(const struct report_options *options, struct model *model)
{
    const bool is_part = options->from > 0 || options->to < INFINITY;
    char *const fault = is_part || (options->trace && phase_whole(model).end == 0)
                            ? phase_select(model, options->from, options->to)
                            : NULL;
    if (fault)
        usage_error("%s cannot be shown by time: %s", options->report.source, fault);
    free(fault);
    return !fault;
}

static int model_show(struct report_options *options, struct model *model)
{
    const bool only_saves = (options->pprof || options->trace) && options->report.view == VIEW_OWN &&
                            options->destination.form == FORM_TEXT && !options->destination.path &&
                            !options->source.function;
    if (only_saves && options->trace && (options->split || options->report.least_percent >= 0))
        return usage_error("a trace has a track for each thread and leaves out no call, so --split and --min "
                           "do not apply to it");
    if (!options_fit(options, model) || !phase_fits(options, model))
        return EXIT_USAGE;
    if (model->kind == MODEL_PROFILE)
        symbols_resolve(model, options->by_line                      ? DETAIL_LINES
                               : options->report.view == VIEW_FOLDED ? DETAIL_PATHS
                                                                     : DETAIL_FUNCTIONS);
    options->report.model = model;
    if (only_saves)
        notes_tell(model);
    const bool ok =
        (options->source.function ? source_show(&options->report, &options->source, &options->destination)
                                  : only_saves || report_show(&options->report, options->by_line,
                                                              options->split, &options->destination)) &&
        (!options->pprof || pprof_save(model, options->pprof)) &&
        (!options->trace || trace_save(options, model));
    return ok && !model->is_partial ? EXIT_SUCCESS : EXIT_FAILURE;
}

int report_main(int argc, char **argv)
{
    struct report_options options = {.report.least_percent = -1, .to = INFINITY};
    int status = options_parse(&options, argc, argv);
    if (status >= 0)
        return status;
    if (options.papi_json)
        return options.needs_calls || options.needs_profile || options.destination.path ||
                       options.destination.form != FORM_TEXT
                   ? usage_error("--papi-json goes with no other option")
                   : papi_json_save(options.papi_json, argv + optind, argc - optind);
    char *const usual = optind < argc ? NULL : (char *)default_choose(&options), *const *const paths =
                                                                                     optind < argc
                                                                                         ? argv + optind
                                                                                         : &usual;
    const size_t count = optind < argc ? argc - optind : 1;
    if (!*paths)
        return message_error("there is no " DEFAULT_FOLDER " or " REGIONS_FOLDER
                             " here; name a folder, or make one with `tally record -- COMMAND`");
    if (!outputs_are_safe(&options, paths, count))
        return EXIT_USAGE;
    char source[256];
    snprintf(source, sizeof source, count > 1 ? "%.200s and %zu more" : "%.200s",
             strcmp(*paths, "-") == 0 ? "standard input" : *paths, count - 1);
    options.report.source = source;
    options.report.source_paths = &options.source.paths;
    struct model model;
    bool is_mixed;
    char *const error = load(&model, paths, count, &is_mixed);
    status = !error     ? model_show(&options, &model)
             : is_mixed ? usage_error("%s", error)
                        : message_error("%s", error);
    free(error);
    model_free(&model);
    return status;
}
