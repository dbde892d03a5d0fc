/* `tally diff`: two runs side by side, and a gate for CI. */
#include "commands.h"

#include "collect/turns.h"
#include "common/alloc.h"
#include "common/event_list.h"
#include "common/message.h"
#include "formats/load.h"
#include "model/functions.h"
#include "model/merge.h"
#include "symbols/symbols.h"
#include "views/show.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* As with diff(1), 1 is kept for the verdict. */
enum { EXIT_ABOVE_LIMIT = 1, EXIT_TROUBLE = 2 };
enum { USUAL_RUNS = 10, RUNS_MAX = 1000000 };

static const char usage[] =
    "Usage: tally diff [OPTION]... BEFORE AFTER\n"
    "       tally diff [OPTION]... BEFORE... vs AFTER...\n"
    "       tally diff [OPTION]... --run 'COMMAND' 'COMMAND'\n\n"
    "Compare two runs: their regions, their profiles, or their counts from 'tally stat --json'.\n"
    "Several paths on each side are repeats of a run, from which the noise is judged.\n"
    "The exit status is 1 if a figure is over the limit, and 2 if the runs cannot be compared.\n\n"
    "Options:\n"
    "      --fail-above PERCENT  fail if a time or a count is shown to have risen by more\n"
    "      --run                 count two shell commands, in turns\n"
    "  -r, --runs N              run each of them N times (default 10)\n"
    "      --top-down            compare profiles by call path, not by function\n"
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
    bool takes_turns, by_path;
    long long runs;
    char *const *paths[2]; /* or the commands */
    size_t counts[2];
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
    case 'R':
        return options->takes_turns = true;
    case 'r':
        return usage_parse_integer("-r", optarg, 2, RUNS_MAX, &options->runs);
    case 'p':
        return options->by_path = true;
    case 'n':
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
        {"region", required_argument, NULL, 'n'},
        {"function", required_argument, NULL, 'n'},
        {"min-time", required_argument, NULL, 't'},
        {"symbols", required_argument, NULL, 's'},
        {"run", no_argument, NULL, 'R'},
        {"runs", required_argument, NULL, 'r'},
        {"top-down", no_argument, NULL, 'p'},
        DESTINATION_OPTIONS,
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":e:r:o:h", known, NULL)) != -1;) {
        if (option == 'h')
            return fputs(usage, stdout), EXIT_SUCCESS;
        if (!option_apply(options, option, argv))
            return EXIT_USAGE;
    }
    int middle = optind + 1;
    while (middle < argc - 1 && strcmp(argv[middle], "vs") != 0)
        middle++;
    const bool has_repeats = middle < argc - 1 && !options->takes_turns;
    options->paths[0] = argv + optind;
    options->counts[0] = middle - optind;
    options->paths[1] = argv + middle + has_repeats;
    options->counts[1] = argc - middle - has_repeats;
    if (argc - optind != 2 && !has_repeats)
        return usage_error(options->takes_turns
                               ? "give --run two commands, each in quotes"
                               : "give two runs to compare: the earlier, and then the later");
    if (options->runs && !options->takes_turns)
        return usage_error("-r goes with --run");
    return destination_is_safe(options->destination.path, argv + optind, argc - optind) ? -1 : EXIT_USAGE;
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
    if (before->running || after->running || before->unfinished != after->unfinished) {
        message_error("a run is still going or was cut short, so its sums cannot be held to a limit");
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
    else if (comparison->unmatched > 0)
        message_error("%zu of the regions are in only one of the runs; save a new baseline, or choose the "
                      "others with --region or --min-time",
                      comparison->unmatched);
    return comparison->uncounted > 0 || comparison->unmatched > 0 || comparison->compared == 0 ? EXIT_TROUBLE
                                                                                               : EXIT_SUCCESS;
}

struct side {
    struct model loaded;  /* the first path, which a page draws */
    struct model figures; /* those of a profile's functions, or the means of repeats; otherwise empty */
};

static const struct model *figures_of(const struct side *side)
{
    return side->figures.kind == MODEL_EMPTY ? &side->loaded : &side->figures;
}

/* Initialises both models in any case. False after a message. */
static bool run_load(struct side *side, char *const *path, bool by_path)
{
    bool is_mixed;
    char *const error = load(&side->loaded, path, 1, &is_mixed);
    side->loaded.is_partial |= side->loaded.was_partial;
    if (!error && side->loaded.kind == MODEL_PROFILE) {
        struct call_tree calls;
        symbols_resolve(&side->loaded, DETAIL_FUNCTIONS);
        calls_build(&calls, &side->loaded, false, SPLIT_NONE);
        functions_fold(&side->figures, &calls, by_path ? FOLD_PATHS : FOLD_FUNCTIONS);
        calls_free(&calls);
    } else {
        model_init(&side->figures, MODEL_EMPTY);
    }
    if (error)
        message_error("%s", error);
    free(error);
    return !error;
}

static void side_free(struct side *side)
{
    model_free(&side->loaded);
    model_free(&side->figures);
}

static bool kinds_match(const struct side *one, const char *path, const struct side *other,
                        const char *other_path)
{
    return figures_of(one)->kind == figures_of(other)->kind ||
           !usage_error("%s holds %s and %s holds %s; compare two of one kind", path,
                        kind_name(figures_of(one)->kind), other_path, kind_name(figures_of(other)->kind));
}

static bool side_load(struct side *side, char *const *paths, size_t count, bool by_path)
{
    bool ok = run_load(side, paths, by_path);
    if (!ok || count == 1)
        return ok;
    struct model repeats;
    model_init(&repeats, MODEL_EMPTY);
    merge_repeat(&repeats, figures_of(side));
    for (size_t i = 1; ok && i < count; i++) {
        struct side next;
        if ((ok = run_load(&next, paths + i, by_path) && kinds_match(side, *paths, &next, paths[i])))
            merge_repeat(&repeats, figures_of(&next));
        side_free(&next);
    }
    model_free(&side->figures);
    side->figures = repeats;
    return ok;
}

static bool sides_fill(struct side sides[2], const struct diff_options *options)
{
    if (options->takes_turns) {
        model_init(&sides[0].loaded, MODEL_EMPTY);
        model_init(&sides[1].loaded, MODEL_EMPTY);
        return turns_count(options->paths[0], &options->metrics, options->runs ? options->runs : USUAL_RUNS,
                           (struct model *[]){&sides[0].figures, &sides[1].figures});
    }
    const bool has_before = side_load(&sides[0], options->paths[0], options->counts[0], options->by_path);
    return side_load(&sides[1], options->paths[1], options->counts[1], options->by_path) && has_before &&
           kinds_match(&sides[0], *options->paths[0], &sides[1], *options->paths[1]);
}

static int sides_compare(struct side sides[2], const struct diff_options *options)
{
    const enum model_kind kind = figures_of(sides)->kind;
    if (kind == MODEL_COUNTS && (options->contexts.count || options->by_path))
        return usage_error("--region, --function and --top-down are for regions and profiles, and counts are "
                           "of a whole run");
    const struct comparison_rules rules = {
        .before_name = *options->paths[0],
        .after_name = *options->paths[1],
        .metrics = options->metrics.names,
        .metric_count = options->metrics.count,
        .contexts = options->contexts.names,
        .context_count = options->contexts.count,
        .limit = options->limit,
        .in_turns = options->takes_turns,
        .least_time = options->least_seconds * 1e9,
    };
    struct comparison comparison;
    char *const fault = comparison_make(&comparison, figures_of(&sides[0]), figures_of(&sides[1]), &rules);
    char *const title =
        comparison.before->target.runs > 1 && comparison.after->target.runs > 1
            ? xasprintf("From %s to %s (means of %lld and %lld runs)", rules.before_name, rules.after_name,
                        comparison.before->target.runs, comparison.after->target.runs)
            : xasprintf("From %s to %s", rules.before_name, rules.after_name);
    const struct graph graph = {.model = &sides[1].loaded, .before = &sides[0].loaded};
    int status = EXIT_TROUBLE;
    if (fault)
        message_error("%s", fault);
    else if (comparison_show(&comparison, title, kind == MODEL_COUNTS ? NULL : &graph, &options->destination))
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
        struct side sides[2];
        status = sides_fill(sides, &options) ? sides_compare(sides, &options) : EXIT_TROUBLE;
        side_free(&sides[0]);
        side_free(&sides[1]);
    }
    event_list_free(&options.metrics);
    event_list_free(&options.contexts);
    return status;
}
