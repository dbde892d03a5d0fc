/* Writing users' text so that it stays text in CSV, HTML, XML and shell commands. */
#ifndef TOOL_ESCAPE_H
#define TOOL_ESCAPE_H

#include <stdio.h>

/* One text field of RFC 4180 CSV, with no separator. Text that a spreadsheet would run as a
 * formula gets an apostrophe in front, so write numbers with fprintf. */
void escape_csv(FILE *out, const char *text);

/* A comma, and then a field. A number keeps every digit if it is whole, and is empty for NaN. */
void csv_text(FILE *out, const char *text);
void csv_number(FILE *out, long double value);

/* For an element's content or a quoted attribute, in HTML or XML. Not for a script. */
void escape_html(FILE *out, const char *text);

/* A NULL-terminated command as a shell would need it typed. Free the result. */
char *escape_command(char *const *argv);

#endif
