/* `tally diff`: two runs side by side, and a gate for CI. */
#include "commands.h"

#include "common/alloc.h"
#include "common/event_list.h"
#include "common/message.h"
#include "formats/load.h"
#include "model/functions.h"
#include "symbols/symbols.h"
#include "views/show.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* As with diff(1), 1 is kept for the verdict. */
enum { EXIT_ABOVE_LIMIT = 1, EXIT_TROUBLE = 2 };

static const char usage[] =
    "Usage: tally diff [OPTION]... BEFORE AFTER\n\n"
    "Compare two runs: their regions, their profiles, or their counts from 'tally stat --json'.\n"
    "The exit status is 1 if a figure is over the limit, and 2 if the runs cannot be compared.\n\n"
    "Options:\n"
    "      --fail-above PERCENT  fail if a time or a count rose by more than PERCENT\n"
    "  -e, --events LIST         compare only these events; `time` stands for the elapsed time\n"
    "      --region NAME         compare only this region, by name or path; may be repeated\n"
    "      --function NAME       the same, for a profile's function\n"
    "      --min-time SECONDS    let pass what took less than this in both runs\n"
    "      --symbols DIR         find a profile's binaries there, by build id\n"
    "      --csv                 print CSV, with exact values\n"
    "      --json                print JSON\n"
    "      --html [FILE]         write a page that stands alone\n"
    "  -o, --output FILE         write to FILE\n"
    "  -h, --help                show this help\n";

struct diff_options {
    struct destination destination;
    struct event_list metrics, contexts;
    double limit, least_seconds;
};

static bool option_apply(struct diff_options *options, int option, char **argv)
{
    switch (option) {
    case 'f':
        return usage_parse_amount("--fail-above", optarg, "%", DBL_MAX, &options->limit);
    case 't':
        return usage_parse_amount("--min-time", optarg, "s", DBL_MAX, &options->least_seconds);
    case 'e':
        return event_list_split(&options->metrics, optarg) || !usage_error("-e has an empty name");
    case 's':
        return symbols_add_folder(optarg);
    case 'r':
        event_list_add(&options->contexts, optarg);
        return true;
    default:
        return destination_has_option(option) ? destination_apply(&options->destination, option, argv)
                                              : !usage_bad_option(option, argv);
    }
}

/* Returns -1 to go on, or the exit status. */
static int options_parse(struct diff_options *options, int argc, char **argv)
{
    static const struct option known[] = {
        {"fail-above", required_argument, NULL, 'f'},
        {"events", required_argument, NULL, 'e'},
        {"region", required_argument, NULL, 'r'},
        {"function", required_argument, NULL, 'r'},
        {"min-time", required_argument, NULL, 't'},
        {"symbols", required_argument, NULL, 's'},
        DESTINATION_OPTIONS,
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":e:o:h", known, NULL)) != -1;) {
        if (option == 'h')
            return fputs(usage, stdout), EXIT_SUCCESS;
        if (!option_apply(options, option, argv))
            return EXIT_USAGE;
    }
    if (argc - optind != 2)
        return usage_error("give two runs to compare: the earlier, and then the later");
    return destination_is_safe(options->destination.path, argv + optind, 2) ? -1 : EXIT_USAGE;
}

/* A gate that had nothing to look at must not pass. */
static int verdict(const struct comparison *comparison)
{
    if (isnan(comparison->limit))
        return EXIT_SUCCESS;
    /* What is missing from a sum would pass for a gain. The same share of both jobs will do. */
    const struct model *const before = comparison->before, *const after = comparison->after;
    if (before->lost_calls || after->lost_calls || before->is_partial || after->is_partial ||
        before->missing_ranks != after->missing_ranks) {
        message_error("calls or ranks are missing from a run, so its sums cannot be held to a limit");
        return EXIT_TROUBLE;
    }
    if (before->target.status != after->target.status) {
        message_error(
            "the command ended differently in the two runs, so their counts cannot be held to a limit");
        return EXIT_TROUBLE;
    }
    if (comparison->failures > 0) {
        message_error("%zu of %zu figures rose by more than %g%%", comparison->failures, comparison->compared,
                      comparison->limit);
        return EXIT_ABOVE_LIMIT;
    }
    if (comparison->compared == 0)
        message_error("the runs have no figure in common to hold to the limit");
    else if (comparison->uncounted > 0)
        message_error(
            "some figures were counted in only one of the runs; choose the others with -e or --region");
    return comparison->uncounted > 0 || comparison->compared == 0 ? EXIT_TROUBLE : EXIT_SUCCESS;
}

struct side {
    struct model model;
    struct model functions; /* a profile is compared by these */
};

/* Free both models in any case. False after a message. */
static bool side_load(struct side *side, char *const *path)
{
    bool is_mixed;
    char *const error = load(&side->model, path, 1, &is_mixed);
    if (!error && side->model.kind == MODEL_PROFILE) {
        struct call_tree calls;
        symbols_resolve(&side->model, DETAIL_FUNCTIONS);
        calls_build(&calls, &side->model, false, SPLIT_NONE);
        functions_fold(&side->functions, &calls, false);
        calls_free(&calls);
    } else {
        model_init(&side->functions, MODEL_EMPTY);
    }
    if (error)
        message_error("%s", error);
    free(error);
    return !error;
}

static const struct model *figures_of(const struct side *side)
{
    return side->model.kind == MODEL_PROFILE ? &side->functions : &side->model;
}

static int sides_compare(struct side sides[2], char *const paths[2], const struct diff_options *options)
{
    if (sides[0].model.kind != sides[1].model.kind)
        return usage_error("%s holds %s and %s holds %s; compare two of one kind", paths[0],
                           kind_name(sides[0].model.kind), paths[1], kind_name(sides[1].model.kind));
    if (sides[0].model.kind == MODEL_COUNTS && options->contexts.count)
        return usage_error(
            "--region and --function are for regions and profiles, and %s holds the counts of a whole run",
            paths[0]);
    const struct comparison_rules rules = {
        .before_name = paths[0],
        .after_name = paths[1],
        .metrics = options->metrics.names,
        .metric_count = options->metrics.count,
        .contexts = options->contexts.names,
        .context_count = options->contexts.count,
        .limit = options->limit,
        .least_time = options->least_seconds * 1e9,
    };
    struct comparison comparison;
    char *const fault = comparison_make(&comparison, figures_of(&sides[0]), figures_of(&sides[1]), &rules);
    char *const title = xasprintf("From %s to %s", paths[0], paths[1]);
    const struct graph graph = {.model = &sides[1].model, .before = &sides[0].model};
    int status = EXIT_TROUBLE;
    if (fault)
        message_error("%s", fault);
    else if (comparison_show(&comparison, title, graph.model->kind == MODEL_COUNTS ? NULL : &graph,
                             &options->destination))
        status = verdict(&comparison);
    free(fault);
    free(title);
    comparison_free(&comparison);
    return status;
}

int diff_main(int argc, char **argv)
{
    struct diff_options options = {.limit = NAN};
    int status = options_parse(&options, argc, argv);
    if (status < 0) {
        char *const *const paths = argv + optind;
        struct side sides[2];
        const bool has_before = side_load(&sides[0], paths), has_after = side_load(&sides[1], paths + 1);
        status = has_before && has_after ? sides_compare(sides, paths, &options) : EXIT_TROUBLE;
        for (int i = 0; i < 2; i++) {
            model_free(&sides[i].model);
            model_free(&sides[i].functions);
        }
    }
    event_list_free(&options.metrics);
    event_list_free(&options.contexts);
    return status;
}
