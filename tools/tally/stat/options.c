#include "stat/options.h"

#include "collect/groups.h"
#include "collect/instrumentation.h"
#include "common/alloc.h"
#include "common/executable.h"
#include "common/message.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS_MAX = 1000000, INTERVAL_MAX_MS = 86400000, EVENTS_MAX = 1000 };
enum { OPTION_CONTROL = OPTION_CACHES + 1, OPTION_TOPDOWN, OPTION_PASSES };

/* perf's names for what Tally's groups show. */
static const struct {
    const char *name, *group;
} perf_metrics[] = {
    {"CPI", "ipc"},           {"Summary", "ipc"},       {"Branches", "branch"},  {"BrMispredicts", "branch"},
    {"CacheMisses", "cache"}, {"MemoryTLB", "tlb"},     {"GFLOPs", "flops"},     {"Power", "energy"},
    {"MemoryBW", "memory"},   {"TopdownL1", "topdown"}, {"TopdownL2", "topdown"}};

/* The options of `perf stat` that Tally lacks, each between spaces, and what to do instead. */
static const struct {
    const char *options, *way;
} perf_only[] = {
    {" -t --tid ", "count the thread's process with -p"},
    {" -A --no-aggr --per-core --per-socket --per-die --per-node --per-cache --per-cluster ",
     "choose CPUs with -C, in one run for each choice"},
    {" --per-thread ", "`tally record` and `tally report --split thread` tell threads apart"},
    {" --for-each-cgroup ", "give -G one control group, in one run for each"},
    {" --all-user --all-kernel ", "put :u or :k after an event, or after a group in braces"},
    {" -n --null ", "`-e duration_time` counts nothing but time"},
    {" -v --verbose ", "`tally doctor` and `tally list EVENT` say what is counted, and how"},
    {" --log-fd --append ", "give -o - and redirect the output, or give -o /dev/fd/N"},
    {" --timeout --interval-count ", "put `timeout SECONDS` before the command"},
    {" --pre --post -S --sync ", "repeat `tally stat` in a loop of the shell's"},
    {" --pfm-events ", "-e takes libpfm4's names too"},
    {" --input ", "`tally report FILE` shows what `tally stat --json -o FILE` saved"},
    {" --table ", "with -r, --json has the value of each run"},
    {" -B --big-num --no-big-num --metric-only --scale --no-scale ", "--csv and --json give plain numbers"},
    {" -i --no-inherit -T --transaction -b --bpf-prog --bpf-counters --smi-cost --iostat --filter --td-level "
     "--interval-clear --summary --no-merge --hybrid-merge --cputype -q --quiet --bpf-attr-map "
     "--metric-no-group "
     "--metric-no-merge --metric-no-threshold --no-csv-summary --percore-show-thread --record-tpebs ",
     "it has no way to do that"},
};

static void help_print(void)
{
    char *groups = groups_join_names();
    printf("Usage: tally stat [OPTION]... [--] COMMAND [ARGUMENT]...\n"
           "       tally stat [OPTION]... -p PID|-a|-C LIST|-G NAME [[--] COMMAND [ARGUMENT]...]\n\n"
           "Count events in COMMAND, with its threads and children, and report on stderr.\n"
           "The exit status is the command's.\n\n"
           "Options:\n"
           "  -e, --events LIST   events to count, from 'tally list'; NAME=FORMULA defines one\n"
           "  -g, --group LIST    groups of metrics: %s\n"
           "  -r, --runs N        run N times, and show the mean and the standard deviation\n"
           "  -I, --interval MS   report every MS milliseconds\n"
           "  -p, --pid PID       count a running process, until it or COMMAND ends, or Ctrl-C\n"
           "  -a, --all-cpus      count all that runs on every CPU, until COMMAND ends, or Ctrl-C\n"
           "  -C, --cpu LIST      the same, on CPUs such as 0-3,8\n"
           "  -G, --cgroup NAME   the same, for the work of one control group\n"
           "  -d, --detailed      add cache events; give it up to three times for more\n"
           "  -D, --delay MS      start counting after MS milliseconds, or for -1 when told to\n"
           "      --control SPEC  take enable and disable from fifo:CONTROL[,ACK] or fd:N[,N]\n"
           "      --passes        run COMMAND once for each pass that the cuda events need\n"
           "      --instrument    count under Valgrind, with no hardware counters; see 'tally instrument'\n"
           "      --caches LIST   with --instrument, the caches to model\n"
           "  -o, --output FILE   write the report to FILE, or to stdout for -\n"
           "      --json          report as JSON\n"
           "      --csv           report as CSV\n"
           "  -h, --help          show this help\n\n"
           "For those who come from perf:\n"
           "  -x, --field-separator TEXT  report in perf's columns\n"
           "  -j, --json-output           report in perf's lines of JSON\n"
           "  -M, --metrics LIST          the same as -g; so is --topdown, for that group\n"
           "      --event, --repeat, --interval-print  the same as -e, -r and -I\n\n"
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
    case 'M':
        return list_parse(&options->groups, option == 'g' ? "-g" : "-M", optarg);
    case OPTION_TOPDOWN:
        return list_parse(&options->groups, "--topdown", "topdown");
    case 'd':
        return ++options->detail;
    case 'C':
    case 'G':
        if (*(option == 'C' ? &options->cpu_list : &options->cgroup))
            return !usage_error("-%c can be given only once", option);
        *(option == 'C' ? &options->cpu_list : &options->cgroup) = optarg;
        return options->counts_cpus = true;
    case 'a':
        return options->counts_cpus = true;
    case 'D':
        return usage_parse_integer("-D", optarg, -1, INTERVAL_MAX_MS, &options->plan.delay_ms);
    case OPTION_CONTROL:
        return (options->control = optarg);
    case 'x':
    case 'j':
        options->separator = option == 'j' ? NULL : strcmp(optarg, "\\t") == 0 ? "\t" : optarg;
        return options->as_perf = true;
    case 'r':
        return usage_parse_integer("-r", optarg, 1, RUNS_MAX, &options->plan.runs);
    case 'I':
        return usage_parse_integer("-I", optarg, 1, INTERVAL_MAX_MS, &options->plan.interval_ms);
    case 'p':
        if (options->plan.pid || strchr(optarg, ','))
            return !usage_error("-p takes one process; give each a `tally stat` of its own");
        return usage_parse_integer("-p", optarg, 1, INT_MAX, &options->plan.pid);
    case OPTION_PASSES:
        return options->plan.allows_passes = true;
    case OPTION_INSTRUMENT:
        return options->is_instrumented = true;
    case OPTION_CACHES:
        options->caches = optarg;
        return true;
    default:
        return destination_apply(&options->destination, option, NULL);
    }
}

static int option_refuse(int result, char *const *argv)
{
    const char *const name = usage_option_name(argv);
    char *const key = xasprintf(" %.*s ", (int)strcspn(name, "="), name);
    size_t i = 0;
    while (i < COUNT_OF(perf_only) && (result != '?' || !strstr(perf_only[i].options, key)))
        i++;
    const int status = i < COUNT_OF(perf_only)
                           ? usage_error("Tally lacks the%sof `perf stat`; %s", key, perf_only[i].way)
                           : usage_bad_option(result, argv);
    free(key);
    return status;
}

static bool group_check(char **name)
{
    for (size_t i = 0; i < COUNT_OF(perf_metrics); i++)
        if (strcasecmp(*name, perf_metrics[i].name) == 0) {
            free(*name);
            *name = xstrdup(perf_metrics[i].group);
        }
    if (metric_group_find(*name))
        return true;
    char *const names = groups_join_names();
    usage_error("there is no group '%s'; the groups are %s", *name, names);
    free(names);
    return false;
}

static bool is_perf_verb(const char *word)
{
    if (strcmp(word, "record") != 0 && strcmp(word, "report") != 0)
        return false;
    char *const program = executable_find(word);
    const bool is_program = program;
    free(program);
    return !is_program;
}

/* NULL, or why the options do not go together. */
static const char *options_conflict(const struct stat_options *options)
{
    const struct count_plan *const plan = &options->plan;
    if (!plan->command && !plan->pid && !options->counts_cpus)
        return "give a command to run, or -p PID, or -a";
    if (plan->command && is_perf_verb(*plan->command))
        return "Tally lacks `perf stat record` and `report`; save with --json -o FILE, and show that with "
               "`tally report FILE`";
    if (plan->pid && options->counts_cpus)
        return "-p counts a process, and cannot go with -a, -C or -G";
    if (plan->runs > 1 && (plan->interval_ms || !plan->command))
        return "-r needs a command, and cannot go with -I";
    if (options->is_instrumented && plan->pid)
        return "--instrument must start the command itself, and cannot go with -p";
    if (options->is_instrumented && (options->counts_cpus || plan->delay_ms || options->control))
        return "--instrument counts the whole command, and cannot go with -a, -C, -G, -D or --control";
    if (options->caches && !options->is_instrumented)
        return "--caches needs --instrument";
    if (plan->delay_ms < 0 && !options->control)
        return "-D -1 waits to be told, so it needs --control";
    if (options->as_perf && options->destination.form != FORM_TEXT)
        return "choose one of the forms, such as --csv, --json, -x or -j";
    return NULL;
}

int stat_options_parse(struct stat_options *options, int argc, char **argv)
{
    static const struct option words[] = {{"events", required_argument, NULL, 'e'},
                                          {"group", required_argument, NULL, 'g'},
                                          {"metrics", required_argument, NULL, 'M'},
                                          {"topdown", no_argument, NULL, OPTION_TOPDOWN},
                                          {"detailed", no_argument, NULL, 'd'},
                                          {"runs", required_argument, NULL, 'r'},
                                          {"repeat", required_argument, NULL, 'r'},
                                          {"interval", required_argument, NULL, 'I'},
                                          {"interval-print", required_argument, NULL, 'I'},
                                          {"pid", required_argument, NULL, 'p'},
                                          {"all-cpus", no_argument, NULL, 'a'},
                                          {"cpu", required_argument, NULL, 'C'},
                                          {"cgroup", required_argument, NULL, 'G'},
                                          {"delay", required_argument, NULL, 'D'},
                                          {"control", required_argument, NULL, OPTION_CONTROL},
                                          {"passes", no_argument, NULL, OPTION_PASSES},
                                          {"field-separator", required_argument, NULL, 'x'},
                                          {"json-output", no_argument, NULL, 'j'},
                                          DATA_OPTIONS,
                                          INSTRUMENT_OPTIONS,
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    for (int option; (option = getopt_long(argc, argv, "+:e:g:M:dr:I:p:aC:G:D:x:jo:h", words, NULL)) != -1;) {
        if (option == '?' || option == ':')
            return option_refuse(option, argv);
        if (option == 'h') {
            help_print();
            return EXIT_SUCCESS;
        }
        if (!option_apply(options, option))
            return EXIT_USAGE;
    }
    options->plan.command = optind < argc ? argv + optind : NULL;
    if (options_conflict(options))
        return usage_error("%s", options_conflict(options));
    for (size_t i = 0; i < options->groups.count; i++)
        if (!group_check(&options->groups.names[i]))
            return EXIT_USAGE;
    return KEEP_GOING;
}
