#include "common/message.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *tool;

void message_set_tool(const char *name)
{
    tool = name;
}

const char *message_tool(void)
{
    return tool ? tool : program_invocation_short_name;
}

/* One write per message, so that those of many ranks do not interleave. */
__attribute__((format(printf, 2, 0))) static void message_print(const char *label, const char *format,
                                                                va_list arguments)
{
    char text[4096];
    if (vsnprintf(text, sizeof text, format, arguments) >= (int)sizeof text)
        memcpy(text + sizeof text - sizeof "...", "...", sizeof "...");
    /* It may quote a file, whose bytes must not steer the terminal. */
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' && *c != '\n')
            *c = '?';
    /* With 2>&1, it would otherwise land in the middle of a buffered line. */
    fflush(stdout);
    fprintf(stderr, "%s: %s%s\n", message_tool(), label, text);
}

int message_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    message_print("", format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

void message_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    message_print("note: ", format, arguments);
    va_end(arguments);
}

int usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    message_print("", format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", message_tool());
    return EXIT_USAGE;
}

const char *usage_option_name(char *const *argv)
{
    static char letter[] = "-?";
    const char *const word = argv[optind - 1];
    letter[1] = (char)optopt;
    return optopt > ' ' && optopt <= '~' && strncmp(word, "--", 2) != 0 ? letter : word;
}

int usage_bad_option(int result, char *const *argv)
{
    return usage_error(result == ':' ? "%s needs a value" : "unknown option %s", usage_option_name(argv));
}

bool usage_parse_integer(const char *option, const char *text, long long least, long long most,
                         long long *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (errno == 0 && end != text && *end == '\0' && *value >= least && *value <= most)
        return true;
    usage_error("%s takes a whole number from %lld to %lld, not '%s'", option, least, most, text);
    return false;
}

bool usage_parse_amount(const char *option, const char *text, const char *unit, double most, double *value)
{
    char *end;
    *value = strtod(text, &end);
    if (end > text && *value >= 0 && *value <= most && (!*end || strcmp(end, unit) == 0))
        return true;
    if (end > text && !*end && *value > most)
        usage_error("%s takes at most %g, not '%s'", option, most, text);
    else
        usage_error("%s needs a number that is 0 or more, such as 2.5, and not '%s'", option, text);
    return false;
}
