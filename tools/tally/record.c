/* `tally record`: samples the call paths of a command. */
#include "commands.h"

#include "collect/instrumentation.h"
#include "collect/instrumented_profile.h"
#include "collect/recorder.h"
#include "common/launch.h"
#include "common/message.h"
#include "formats/files.h"

#include <getopt.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct record_options {
    struct event_list events;
    const char *folder;
    char **command;
    long long pid;
    bool is_instrumented;
    const char *caches;
};

static void help_print(void)
{
    fputs("Usage: tally record [OPTION]... [--] COMMAND [ARGUMENT]...\n"
          "  or:  tally record [OPTION]... -p PID [-- COMMAND [ARGUMENT]...]\n\n"
          "Find the call paths on which COMMAND, with its threads and children, runs and waits, and\n"
          "write them as pprof files. 'tally report' shows them. The exit status is the command's.\n\n"
          "Options:\n"
          "  -e, --events LIST   events, each as EVENT or EVENT@THRESHOLD; NAME=FORMULA defines one\n"
          "  -o, --output DIR    write to DIR, not to " DEFAULT_FOLDER "; an earlier run there is set aside\n"
          "  -p, --pid PID       profile a running process, until it ends, Ctrl-C or COMMAND's end\n"
          "      --instrument    count exactly on every call path, under Valgrind; see 'tally instrument'\n"
          "      --caches LIST   with --instrument, the caches to model\n"
          "  -h, --help          show this help\n\n"
          "A sample is taken every THRESHOLD events. With threshold 0, and for events that cannot\n"
          "interrupt, the change since the last sample is charged to each sample's path. The default\n"
          "is task-clock, 1,000 times a second, with wall, and cycles if there are hardware counters.\n"
          "That rate falls to a quarter during long stretches of steady computing.\n\n"
          "Examples:\n"
          "  tally record -- ./solver input.dat\n"
          "  tally record -e PAPI_TOT_CYC -e PAPI_L2_TCM@0 -o run1 -- ./solver\n"
          "  tally record -p 1234 -- sleep 10\n"
          "  mpirun -n 64 tally record -o run2 -- ./solver\n",
          stdout);
}

/* Returns -1 to go on, or an exit status. */
static int options_parse(struct record_options *options, int argc, char **argv)
{
    static const struct option known[] = {
        {"events", required_argument, NULL, 'e'}, {"output", required_argument, NULL, 'o'},
        {"pid", required_argument, NULL, 'p'},    INSTRUMENT_OPTIONS,
        {"help", no_argument, NULL, 'h'},         {0}};
    for (int option; (option = getopt_long(argc, argv, "+:e:o:p:h", known, NULL)) != -1;) {
        if (option == 'h') {
            help_print();
            return EXIT_SUCCESS;
        }
        if (option == 'p' && !usage_parse_integer("-p", optarg, 1, INT32_MAX, &options->pid))
            return EXIT_USAGE;
        if (option == 'p')
            continue;
        if (option == 'o')
            options->folder = optarg;
        else if (option == OPTION_INSTRUMENT)
            options->is_instrumented = true;
        else if (option == OPTION_CACHES)
            options->caches = optarg;
        else if (option != 'e')
            return usage_bad_option(option, argv);
        else if (!event_list_split(&options->events, optarg))
            return usage_error("-e has an empty name in '%s'", optarg);
    }
    options->command = optind < argc ? argv + optind : NULL;
    if (!*options->folder)
        return usage_error("-o needs the name of a folder");
    if (options->caches && !options->is_instrumented)
        return usage_error("--caches needs --instrument");
    if (options->pid && options->is_instrumented)
        return usage_error("--instrument cannot attach to a running process");
    return options->command || options->pid ? -1 : usage_error("no command to run");
}

int record_main(int argc, char **argv)
{
    struct record_options options = {.folder = DEFAULT_FOLDER};
    int status = options_parse(&options, argc, argv), ended = 0;
    if (status < 0 && options.is_instrumented)
        status = instrumented_profile_record(options.command, &options.events, options.caches, options.folder,
                                             &ended);
    if (status < 0 && !HAS_SAMPLER)
        status = message_error(
            "call paths can be recorded only on x86-64 and arm64; `tally stat` counts a command anywhere");
    if (status < 0)
        status = record(
            &(struct record_request){options.command, (pid_t)options.pid, &options.events, options.folder},
            &ended);
    event_list_free(&options.events);
    return status ? status : launch_pass_on(ended);
}
