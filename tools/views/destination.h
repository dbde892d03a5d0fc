/* The form that a report takes and the file that it goes to. Each subcommand has the same options for these.
 */
#pragma once

#include "common/output.h"

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>

enum form { FORM_TEXT, FORM_CSV, FORM_JSON, FORM_HTML };

struct destination {
    enum form form;
    const char *path; /* NULL for the standard stream */
};

/* For getopt_long, along with "o:". */
enum { OPTION_FORM = 256 };
#define DATA_OPTIONS                                                                                         \
    {"csv", no_argument, NULL, OPTION_FORM + FORM_CSV},                                                      \
        {"json", no_argument, NULL, OPTION_FORM + FORM_JSON},                                                \
    {                                                                                                        \
        "output", required_argument, NULL, 'o'                                                               \
    }
#define DESTINATION_OPTIONS                                                                                  \
    DATA_OPTIONS,                                                                                            \
    {                                                                                                        \
        "html", optional_argument, NULL, OPTION_FORM + FORM_HTML                                             \
    }

static inline bool destination_has_option(int option)
{
    return option == 'o' || (option > OPTION_FORM && option <= OPTION_FORM + FORM_HTML);
}

static inline bool destination_is_for_people(const struct destination *destination)
{
    return destination->form == FORM_TEXT || destination->form == FORM_HTML;
}

/* These return false after a usage error. */
bool destination_apply(struct destination *destination, int option, char **argv);

/* Whether writing to `path`, which may be NULL, would leave what was measured alone. It may not, after
 * `--html *.pb.gz`. A profile that was merged from others may be replaced. */
bool destination_is_safe(const char *path, char *const *inputs, size_t count);

/* Opens its file, or standard output. False after a message. */
bool destination_open(const struct destination *destination, struct output *output);
