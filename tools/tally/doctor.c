/* `tally doctor`: tries each thing that users need, and for what fails gives the cause and the fix. */
#include "commands.h"
#include "doctor/examine.h"

#include "common/catalog.h"
#include "common/message.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] = "Usage: tally doctor [--json]\n\n"
                           "Say what this user can count on this machine, what not, and how to fix that.\n"
                           "The exit status is 1 if not even software events work.\n\n"
                           "Options:\n"
                           "      --json  write JSON\n"
                           "  -h, --help  show this help\n";

int doctor_main(int argc, char **argv)
{
    static const struct option words[] = {
        {"json", no_argument, NULL, 'J'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool as_json = false;
    for (int option; (option = getopt_long(argc, argv, ":h", words, NULL)) != -1; as_json = true) {
        if (option == '?' || option == ':')
            return usage_bad_option(option, argv);
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_SUCCESS;
        }
    }
    if (optind < argc)
        return usage_error("unexpected argument '%s'", argv[optind]);

    struct findings findings = {0};
    catalog_open();
    const bool can_count = doctor_examine(&findings);
    if (as_json)
        findings_print_json(&findings);
    else
        findings_print(&findings);
    findings_free(&findings);
    return can_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
