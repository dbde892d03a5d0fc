/* Why the last call on this thread failed.
 *
 * The code that knows the cause writes the sentence, once, and its callers pass the code up. Marks in
 * the format say which words are the cause and which the remedy:
 *
 *     return fail(PAPI_EPERM, "cannot count %s: " CAUSE "the level is %d" REMEDY "lower it", name, level);
 *
 * Without marks, the whole sentence is the cause. */
#pragma once

#include <stdbool.h>
#include <tally.h>

/* The cause starts here, after words that only say what was being done. */
#define CAUSE "\1"
/* Takes an event's name, for which the cause says "it". */
#define THE_EVENT "\2%.128s\3"
/* Words that the cause leaves out. A format may have either this or THE_EVENT, once. */
#define ASIDE(format) "\5" format "\3"
/* The cause ends here, and the rest is the remedy. */
#define REMEDY "\4; "

enum { FAILURE_SIZE = 1024, FAILURE_MARKS = 5 };

/* A failure, in a form that can be kept and raised again. */
struct failure {
    int code;
    enum tally_failure_kind kind;
    short marks[FAILURE_MARKS]; /* where each falls in the sentence; -1 if it has none */
    char sentence[FAILURE_SIZE];
};

/* Records a failure of the kind that usually goes with `code`, and returns `code`. Keeps errno. Safe in
 * a signal handler when it formats only strings and integers. Quote users' text with a precision, as
 * in '%.80s'. */
#define fail(code, ...) (failure_record(code, __VA_ARGS__), (code))
/* The same with another kind, such as NO_PMU for TALLY_FAILURE_NO_PMU. */
#define fail_as(kind, code, ...) (failure_record_as(TALLY_FAILURE_##kind, code, __VA_ARGS__), (code))
/* Puts words before the last failure's sentence, and returns `code`. Its kind, cause and remedy stay,
 * except that a CAUSE among the new words makes the cause start there. */
#define fail_within(code, ...) (failure_prefix(code, __VA_ARGS__), (code))
/* Puts a remedy after the last failure's sentence, and returns `code`. */
#define fail_with_remedy(code, ...) (failure_add_remedy(code, __VA_ARGS__), (code))
/* The last failure under another code. */
#define fail_again(code) fail_within(code, "%s", "")

/* For a failed system call: the sentence, then ": " and the meaning of `error`.
 * Sets errno, and returns PAPI_ENOMEM, PAPI_EPERM or PAPI_ESYS to suit it. */
__attribute__((cold, format(printf, 2, 3))) int fail_system(int error, const char *format, ...);

#define fail_memory() fail(PAPI_ENOMEM, "out of memory")

__attribute__((cold, format(printf, 2, 3))) void failure_record(int code, const char *format, ...);
__attribute__((cold, format(printf, 3, 4))) void failure_record_as(enum tally_failure_kind kind, int code,
                                                                   const char *format, ...);
__attribute__((cold, format(printf, 2, 3))) void failure_prefix(int code, const char *format, ...);
__attribute__((cold, format(printf, 2, 3))) void failure_add_remedy(int code, const char *format, ...);

const char *failure_text(void);
int failure_code(void);
enum tally_failure_kind failure_kind(void);
/* Fills all but the size. */
void failure_describe(struct tally_failure *parts);

/* Copies the last failure, and makes such a copy the last failure again, returning its code. */
void failure_save(struct failure *failure);
int failure_restore(const struct failure *failure);

/* Whether a failure came of too little memory or too few descriptors. That may pass, and says nothing
 * of the event or the machine. The first takes a negative errno value, the second a code from fail(). */
bool error_is_shortage(long long error);
bool result_is_shortage(int result);
