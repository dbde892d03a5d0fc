/* `tally`: finds the subcommand and runs it. */
#include "commands.h"

#include "common/alloc.h"
#include "common/message.h"
#include "common/output.h"
#include "common/text.h"

#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct subcommand {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} subcommands[] = {
    {"stat", stat_main, "count events while a command runs"},
    {"record", record_main, "sample a command's call paths"},
    {"instrument", instrument_main, "run a PAPI program on a machine with no hardware counters"},
    {"report", report_main, "show a profile, a program's regions, or saved counts"},
    {"diff", diff_main, "compare two runs"},
    {"list", list_main, "show what can be counted here"},
    {"doctor", doctor_main, "say what works here, what does not, and the fix"},
    {"check", check_main, "test this machine's counters against known answers"},
};

static void help_print(FILE *out)
{
    fputs("Usage: tally COMMAND [OPTION]...\n\n"
          "Count and sample what a program does to the machine.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        fprintf(out, "  %-11s %s\n", subcommands[i].name, subcommands[i].summary);
    fputs("\nOptions:\n"
          "  -h, --help     show this help; 'tally COMMAND --help' shows a command's\n"
          "      --version  show the version\n",
          out);
}

static int subcommand_run(int argc, char **argv)
{
    static char tool[32];
    const char *names[COUNT_OF(subcommands)];
    for (size_t i = 0; i < COUNT_OF(subcommands); i++) {
        names[i] = subcommands[i].name;
        if (strcmp(argv[0], names[i]) != 0)
            continue;
        snprintf(tool, sizeof tool, "tally %s", names[i]);
        message_set_tool(tool);
        return subcommands[i].run(argc, argv);
    }
    if (argv[0][0] == '-')
        return usage_error("unknown option %s", argv[0]);
    const char *nearest = text_nearest(argv[0], names, COUNT_OF(names));
    if (nearest)
        return usage_error("unknown command '%s'; did you mean '%s'?", argv[0], nearest);
    return usage_error("unknown command '%s'", argv[0]);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        help_print(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("tally %s (PAPI %d.%d interface)\n", TALLY_VERSION, PAPI_VERSION_MAJOR(PAPI_VERSION),
               PAPI_VERSION_MINOR(PAPI_VERSION));
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        return subcommand_run(2, (char *[]){argv[2], "--help", NULL});
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        help_print(stdout);
        return EXIT_SUCCESS;
    }
    return subcommand_run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    message_set_tool("tally");
    return output_exit_status(dispatch(argc, argv));
}
