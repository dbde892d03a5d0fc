/* Runs the tools as a user would, from a shell in a temporary folder, and reads what they write. */
#ifndef TESTS_COMMAND_RUN_H
#define TESTS_COMMAND_RUN_H

#include "support/check.h"

#include "common/json.h"

#include <string.h>

/* Set-up and tear-down for a group of tests. The tools are on the PATH, and $SUBJECT is subject.c. */
int runner_up(void **state);
int runner_down(void **state);

/* Lasts until the next run. */
struct outcome {
    int status; /* the exit status, or minus the signal */
    char *out, *err;
};

const struct outcome *run(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These apply to the next run only. The second skips the test if that user cannot run the tools. */
void next_run_simulates(const char *machine);
void next_run_is_ordinary(void);

/* Fails unless the status is `status`. Returns the outcome. */
#define expect(status, ...) outcome_check(run(__VA_ARGS__), status, __FILE__, __LINE__)
const struct outcome *outcome_check(const struct outcome *outcome, int status, const char *file, int line);

/* Lasts until the group's tear-down. */
json_t *parse(const char *text);

/* Runs `tally stat --json ARGUMENTS`, which must succeed, and parses the report. */
#define stat_json(...) parse(expect(0, "tally stat --json " __VA_ARGS__)->err)

/* The item of report[list] with this name, or NULL. */
json_t *item_find(json_t *report, const char *list, const char *name);
/* A field of it, which must exist. */
json_t *item_field(json_t *report, const char *list, const char *name, const char *field);
double event_value(json_t *report, const char *name);
double event_ratio(json_t *report, const char *name);

#define assert_lacks(text, words) assert_null(strstr(text, words))

/* Starts the subject as $!, with its input on descriptor 3, and waits until it is ready. */
#define SERVER(steps)                                                                                        \
    "rm -f in out; mkfifo in out; \"$SUBJECT\" " steps " <in >out & exec 3>in 4<out; read line <&4; "

/* Skips the test unless this user can count the event. */
void require_event(const char *name);

#endif
