/* `tally instrument`: runs a PAPI program so that its own calls count without hardware counters. */
#include "commands.h"

#include "collect/geometry.h"
#include "collect/instrumentation.h"
#include "common/launch.h"
#include "common/message.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
    "Usage: tally instrument [OPTION]... [--] COMMAND [ARGUMENT]...\n\n"
    "Run COMMAND, with its threads and children, under Valgrind, so that its PAPI calls and regions\n"
    "count on a machine with no hardware counters. Instructions, loads, stores, branches and flops\n"
    "are exact. Caches, TLBs, branch prediction and cycles are modelled. COMMAND runs several times\n"
    "slower, so the times that it takes are not its own. The exit status is the command's.\n\n"
    "Options:\n"
    "      --caches LIST   model other caches: `host` for this machine's, or changes to\n"
    "                      " GEOMETRY_DEFAULT "\n"
    "  -h, --help          show this help\n\n"
    "Examples:\n"
    "  tally instrument -- ./papi_program\n"
    "  tally instrument --caches l2=2M/16 -- ./papi_program\n"
    "  tally instrument -- tally list\n";

int instrument_main(int argc, char **argv)
{
    static const struct option known[] = {
        {"caches", required_argument, NULL, 'C'}, {"help", no_argument, NULL, 'h'}, {0}};
    const char *caches = NULL;
    for (int option; (option = getopt_long(argc, argv, "+:h", known, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_SUCCESS;
        }
        if (option != 'C')
            return usage_bad_option(option, argv);
        caches = optarg;
    }
    if (optind == argc)
        return usage_error("no command to run");
    struct instrumentation instrumentation;
    int status = instrumentation_open(&instrumentation, argv + optind, caches), ending = 0;
    if (status == 0)
        status = instrumentation_run(&instrumentation, &ending);
    instrumentation_close(&instrumentation, ending);
    return status ? status : launch_pass_on(ending);
}
