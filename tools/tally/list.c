/* `tally list`: the events that can be counted here, and why the rest cannot. */
#include "commands.h"
#include "list/gpu.h"
#include "list/search.h"

#include "common/catalog.h"
#include "common/message.h"

#include <getopt.h>
#include <stdlib.h>

static const char help[] =
    "Usage: tally list [OPTION]... [PATTERN]\n\n"
    "Show the events that this user can count on this machine. PATTERN is part of a name or a\n"
    "description, a component, or a glob such as 'PAPI_L2_*'. It also brings in unit masks and\n"
    "tracepoints.\n\n"
    "Options:\n"
    "  -a, --all        add the events that cannot be counted, and why\n"
    "      --cpu MODEL  show the presets of another CPU, such as zen4\n"
    "      --gpu CHIP   show the metrics of an NVIDIA chip, such as GH100, with their passes;\n"
    "                   it needs no GPU, and PATTERN may be events to count together\n"
    "      --json       write JSON\n"
    "  -h, --help       show this help\n";

int list_main(int argc, char **argv)
{
    static const struct option words[] = {
        {"all", no_argument, NULL, 'a'},       {"cpu", required_argument, NULL, 'M'},
        {"gpu", required_argument, NULL, 'G'}, {"json", no_argument, NULL, 'J'},
        {"help", no_argument, NULL, 'h'},      {0}};
    struct list_view view = {0};
    for (int option; (option = getopt_long(argc, argv, ":ah", words, NULL)) != -1;) {
        if (option == '?' || option == ':')
            return usage_bad_option(option, argv);
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_SUCCESS;
        }
        view.with_all |= option == 'a';
        view.as_json |= option == 'J';
        if (option == 'M')
            view.model = optarg;
        if (option == 'G')
            view.chip = optarg;
    }
    if (argc - optind > 1)
        return usage_error("give one pattern, and put a glob in quotes");
    if (view.model && view.chip)
        return usage_error("give --cpu or --gpu, and not both");

    catalog_open();
    if ((view.model && !catalog_knows_model(view.model)) || (view.chip && !list_gpu_knows(view.chip)))
        return EXIT_FAILURE;
    list_view_begin(&view);
    if (!view.chip)
        list_search(&view, argv[optind]);
    if (view.chip && !list_gpu(&view, argv[optind])) {
        list_view_discard(&view);
        return EXIT_FAILURE;
    }
    list_view_end(&view, argv[optind]);
    return EXIT_SUCCESS;
}
