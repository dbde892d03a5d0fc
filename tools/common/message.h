/* Messages on stderr, and errors in a command line. Formats take no final newline. */
#ifndef TOOL_MESSAGE_H
#define TOOL_MESSAGE_H

#include <stdbool.h>

enum { EXIT_USAGE = 2 };

/* What messages start with, such as "tally stat". At first it is the program's name. */
void message_set_tool(const char *name);
const char *message_tool(void);

/* "TOOL: text". Returns EXIT_FAILURE. */
int message_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "TOOL: note: text". */
void message_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* An error, then a pointer to --help. Returns EXIT_USAGE. */
int usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The option that getopt_long has just refused, such as "-q" or "--sort=name". */
const char *usage_option_name(char *const *argv);

/* The usage error for a '?' or ':' from getopt_long, whose options must start with ":" or "+:". */
int usage_bad_option(int result, char *const *argv);

/* Parses the value of `option`. One that is no whole number in range is a usage error, and false. */
bool usage_parse_integer(const char *option, const char *text, long long least, long long most,
                         long long *value);

/* The same for any number from 0 to `most`, which `unit` may follow. */
bool usage_parse_amount(const char *option, const char *text, const char *unit, double most, double *value);

#endif
