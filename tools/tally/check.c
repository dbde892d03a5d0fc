/* `tally check`: whether this machine's counters are right, and which events can be sampled. */
#include "check/check.h"
#include "commands.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/event_list.h"
#include "common/json.h"
#include "common/message.h"

#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

static const char help[] =
    "Usage: tally check [--json] [EVENT]...\n\n"
    "Count work whose answer is known, and try to sample each EVENT on overflow. With no EVENT,\n"
    "try every preset, task-clock and page-faults. The exit status is 1 if a count is wrong, an\n"
    "overflow never arrives, or a named event is unavailable.\n\n"
    "Options:\n"
    "  -e, --events LIST  the same as naming them\n"
    "      --json         write JSON\n"
    "  -h, --help         show this help\n";

static void progress_show(size_t done, size_t total, const char *name)
{
    if (!isatty(STDERR_FILENO))
        return;
    if (name)
        fprintf(stderr, "\r\033[KChecking %zu of %zu: %.40s", done + 1, total, name);
    else
        fputs("\r\033[K", stderr);
}

static bool probes_choose(struct checkup *checkup, struct event_list *names)
{
    checkup->has_every_preset = names->count == 0;
    if (checkup->has_every_preset) {
        for (struct walk walk = walk_presets(); walk_next(&walk);)
            event_list_add(names, catalog_describe(walk.code)->symbol);
        event_list_add(names, "task-clock");
        event_list_add(names, "page-faults");
    }
    checkup->probes = xcalloc(names->count, sizeof *checkup->probes);
    for (; checkup->probe_count < names->count; checkup->probe_count++) {
        struct probe *probe = &checkup->probes[checkup->probe_count];
        probe->name = names->names[checkup->probe_count];
        if (PAPI_event_name_to_code(probe->name, &probe->code) != PAPI_OK) {
            message_error("%s", tally_last_error());
            return false;
        }
    }
    return true;
}

static void questions_choose(struct checkup *checkup)
{
    const struct question *question;
    for (size_t i = 0; (question = question_at(i)); i++) {
        int code = PAPI_NULL;
        size_t probe = 0;
        /* A native event with a known answer is asked about wherever it can be counted. */
        const bool is_extra = PAPI_event_name_to_code(question->event, &code) == PAPI_OK &&
                              checkup->has_every_preset && IS_NATIVE(code) &&
                              PAPI_query_event(code) == PAPI_OK;
        while (probe < checkup->probe_count && checkup->probes[probe].code != code)
            probe++;
        if (probe == checkup->probe_count && !is_extra)
            continue;
        checkup->answers = array_grow(checkup->answers, checkup->answer_count, sizeof *checkup->answers);
        checkup->answers[checkup->answer_count++].question = question;
    }
}

/* Returns how many of the events are available. */
static size_t checkup_run(struct checkup *checkup)
{
    size_t total = checkup->answer_count + checkup->probe_count, available = 0;
    for (size_t i = 0; i < checkup->answer_count; i++) {
        progress_show(i, total, checkup->answers[i].question->event);
        checkup->answers[i] = answer_find(checkup->answers[i].question);
    }
    for (size_t i = 0; i < checkup->probe_count; i++) {
        progress_show(checkup->answer_count + i, total, checkup->probes[i].name);
        probe_run(&checkup->probes[i]);
        available += checkup->probes[i].verdict != PROBE_UNAVAILABLE;
    }
    progress_show(total, total, NULL);
    return available;
}

static int events_check(struct event_list *names, bool as_json)
{
    struct checkup checkup = {0};
    size_t needed = names->count ? names->count : 1;
    catalog_open();
    bool ok = probes_choose(&checkup, names);
    if (ok) {
        questions_choose(&checkup);
        ok = checkup_run(&checkup) >= needed && checkup_count_failures(&checkup) == 0;
        if (!as_json)
            checkup_print(&checkup);
        else
            checkup_print_json(&checkup);
    }
    for (size_t i = 0; i < checkup.answer_count; i++)
        free(checkup.answers[i].reason);
    for (size_t i = 0; i < checkup.probe_count; i++)
        free(checkup.probes[i].reason);
    free(checkup.answers);
    free(checkup.probes);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int arguments_run(int argc, char **argv, struct event_list *names)
{
    enum { OPERAND = 1 };
    static const struct option words[] = {{"events", required_argument, NULL, 'e'},
                                          {"json", no_argument, NULL, 'J'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    bool as_json = false;
    for (int option; (option = getopt_long(argc, argv, "-:e:h", words, NULL)) != -1;) {
        if (option == '?' || option == ':')
            return usage_bad_option(option, argv);
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_SUCCESS;
        }
        as_json |= option == 'J';
        if ((option == 'e' || option == OPERAND) && !event_list_split(names, optarg))
            return usage_error("there is an empty name in '%s'", optarg);
    }
    for (int i = optind; i < argc; i++)
        event_list_add(names, argv[i]);
    return events_check(names, as_json);
}

int check_main(int argc, char **argv)
{
    struct event_list names = {0};
    int status = arguments_run(argc, argv, &names);
    event_list_free(&names);
    return status;
}
