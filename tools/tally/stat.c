/* `tally stat`: counts events while a command, or a running process, does its work. */
#include "commands.h"

#include "collect/count.h"
#include "collect/groups.h"
#include "collect/instrumentation.h"
#include "common/catalog.h"
#include "common/launch.h"
#include "common/message.h"
#include "common/output.h"
#include "formats/stat_json.h"
#include "views/counts.h"
#include "views/show.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

enum { RUNS_MAX = 1000000, INTERVAL_MAX_MS = 86400000, EVENTS_MAX = 1000, KEEP_GOING = -1 };

struct stat_options {
    struct event_list events, groups;
    struct count_plan plan;
    bool is_instrumented;
    const char *caches;
    struct instrumentation instrumentation;
    struct destination destination;
    struct output output; /* open from the start only if it is written in place */
};

static void help_print(void)
{
    char *groups = groups_join_names();
    printf("Usage: tally stat [OPTION]... [--] COMMAND [ARGUMENT]...\n"
           "       tally stat [OPTION]... -p PID [[--] COMMAND [ARGUMENT]...]\n\n"
           "Count events in COMMAND, with its threads and children, and report on stderr.\n"
           "The exit status is the command's.\n\n"
           "Options:\n"
           "  -e, --events LIST   events to count, from 'tally list'; NAME=FORMULA defines one\n"
           "  -g, --group LIST    groups of metrics: %s\n"
           "  -r, --runs N        run N times, and show the mean and the standard deviation\n"
           "  -I, --interval MS   report every MS milliseconds\n"
           "  -p, --pid PID       count a running process, until it or COMMAND ends, or Ctrl-C\n"
           "      --instrument    count under Valgrind, with no hardware counters; see 'tally instrument'\n"
           "      --caches LIST   with --instrument, the caches to model\n"
           "  -o, --output FILE   write the report to FILE, or to stdout for -\n"
           "      --json          report as JSON\n"
           "      --csv           report as CSV\n"
           "  -h, --help          show this help\n\n"
           "Examples:\n"
           "  tally stat -- make -j4\n"
           "  tally stat -r 5 -g cache -- ./solver input.dat\n"
           "  tally stat -e 'faults_per_ms=page-faults * 1e6 / task-clock' -- ./solver\n",
           groups);
    free(groups);
}

static bool list_parse(struct event_list *list, const char *option, const char *text)
{
    if (!event_list_split(list, text))
        usage_error("%s has an empty name in '%s'", option, text);
    else if (list->count > EVENTS_MAX)
        usage_error("%s takes at most %d names", option, EVENTS_MAX);
    else
        return true;
    return false;
}

static bool option_apply(struct stat_options *options, int option)
{
    switch (option) {
    case 'e':
        return list_parse(&options->events, "-e", optarg);
    case 'g':
        return list_parse(&options->groups, "-g", optarg);
    case 'r':
        return usage_parse_integer("-r", optarg, 1, RUNS_MAX, &options->plan.runs);
    case 'I':
        return usage_parse_integer("-I", optarg, 1, INTERVAL_MAX_MS, &options->plan.interval_ms);
    case 'p':
        if (options->plan.pid)
            return !usage_error("-p takes one process");
        return usage_parse_integer("-p", optarg, 1, INT_MAX, &options->plan.pid);
    case OPTION_INSTRUMENT:
        return options->is_instrumented = true;
    case OPTION_CACHES:
        options->caches = optarg;
        return true;
    default:
        return destination_apply(&options->destination, option, NULL);
    }
}

/* KEEP_GOING, or the exit status. */
static int options_parse(struct stat_options *options, int argc, char **argv)
{
    static const struct option words[] = {{"events", required_argument, NULL, 'e'},
                                          {"group", required_argument, NULL, 'g'},
                                          {"runs", required_argument, NULL, 'r'},
                                          {"interval", required_argument, NULL, 'I'},
                                          {"pid", required_argument, NULL, 'p'},
                                          DATA_OPTIONS,
                                          INSTRUMENT_OPTIONS,
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    for (int option; (option = getopt_long(argc, argv, "+:e:g:r:I:p:o:h", words, NULL)) != -1;) {
        if (option == '?' || option == ':')
            return usage_bad_option(option, argv);
        if (option == 'h') {
            help_print();
            return EXIT_SUCCESS;
        }
        if (!option_apply(options, option))
            return EXIT_USAGE;
    }
    options->plan.command = optind < argc ? argv + optind : NULL;
    if (!options->plan.command && !options->plan.pid)
        return usage_error("give a command to run, or -p PID");
    if (options->plan.runs > 1 && (options->plan.interval_ms || !options->plan.command))
        return usage_error("-r needs a command, and cannot go with -I");
    if (options->is_instrumented && options->plan.pid)
        return usage_error("--instrument must start the command itself, and cannot go with -p");
    if (options->caches && !options->is_instrumented)
        return usage_error("--caches needs --instrument");
    for (size_t i = 0; i < options->groups.count; i++) {
        if (metric_group_find(options->groups.names[i]))
            continue;
        char *names = groups_join_names();
        usage_error("there is no group '%s'; the groups are %s", options->groups.names[i], names);
        free(names);
        return EXIT_USAGE;
    }
    return KEEP_GOING;
}

static bool events_select(struct stat_selection *selection, const struct stat_options *options)
{
    for (size_t i = 0; i < options->events.count; i++)
        if (!selection_add_named(selection, options->events.names[i]))
            return false;
    for (size_t i = 0; i < options->groups.count; i++)
        if (!selection_add_group(selection, options->groups.names[i]))
            return false;
    if (selection->count == 0)
        selection_add_defaults(selection, options->is_instrumented);
    return true;
}

static void interval_print(struct model *interval, double time, bool is_first, void *context)
{
    const struct stat_options *options = context;
    FILE *out = options->output.file;
    instrumentation_mark(&options->instrumentation, interval);
    if (options->destination.form == FORM_JSON)
        stat_json_write(interval, time, out);
    else if (options->destination.form == FORM_CSV)
        counts_csv(interval, time, is_first, out);
    else
        counts_line(interval, time, is_first, out);
    fflush(out);
}

/* Finds out now whether the report can be written, but leaves no file for the command to meet. */
static bool output_prepare(struct stat_options *options)
{
    if (options->plan.interval_ms)
        return output_open_log(&options->output, options->destination.path, stderr);
    if (!output_open(&options->output, options->destination.path, stderr))
        return false;
    if (options->output.temporary)
        output_discard(&options->output);
    return true;
}

static bool result_print(struct stat_options *options, struct model *result)
{
    const struct destination *destination = &options->destination;
    struct report report = {.model = result};
    if (options->output.file || output_open(&options->output, destination->path, stderr)) {
        /* A program that adds up the intervals of CSV or JSON would count a total twice. */
        if (!options->plan.interval_ms || destination->form == FORM_TEXT)
            report_write(&report, false, SPLIT_NONE, destination->form, options->output.file);
        if (output_commit(&options->output))
            return true;
    }
    if (destination->path && !options->plan.interval_ms)
        report_write(&report, false, SPLIT_NONE, destination->form,
                     stderr); /* the run may have taken hours */
    return false;
}

static int stat_run(struct stat_options *options, int *ending)
{
    struct stat_selection selection;
    int status = EXIT_FAILURE;
    if (options->is_instrumented) {
        const int refusal =
            instrumentation_open(&options->instrumentation, options->plan.command, options->caches);
        if (refusal)
            return refusal;
        options->plan.command = options->instrumentation.command;
    }
    catalog_open();
    selection_init(&selection);
    if (events_select(&selection, options) && output_prepare(options)) {
        struct model result;
        status = count(&selection, &options->plan, &result, ending);
        instrumentation_mark(&options->instrumentation, &result);
        if (result.target.runs > 0 && !result_print(options, &result) && status == 0 && *ending == 0)
            status = EXIT_FAILURE;
        model_free(&result);
    }
    selection_free(&selection);
    instrumentation_close(&options->instrumentation, *ending);
    return status;
}

int stat_main(int argc, char **argv)
{
    struct stat_options options = {.plan = {.runs = 1, .visit = interval_print, .context = &options}};
    setvbuf(stderr, NULL, _IOLBF, 0); /* whole lines, among the command's own */
    int status = options_parse(&options, argc, argv), ending = 0;
    if (status == KEEP_GOING)
        status = stat_run(&options, &ending);
    output_discard(&options.output);
    event_list_free(&options.events);
    event_list_free(&options.groups);
    return status != 0 ? status : launch_pass_on(ending);
}
