/* Numbers for people to read, the same in every locale. */
#ifndef TOOL_NUMBER_H
#define TOOL_NUMBER_H

#include <stdbool.h>

/* Whether it is a whole number that a long long holds. */
bool number_is_whole(long double value);

/* Returned by value, so that `number_integer(n).text` can be an argument. It lasts to the end
 * of that statement. */
struct number {
    char text[48];
};

/* "1,234,567" */
struct number number_integer(long long value);

/* "1,234.57", or "-" for NaN. */
struct number number_fixed(double value, int decimals);

/* With at least three significant digits: "1,235", "12.35", "0.00123". */
struct number number_real(double value);

/* With an SI prefix: "1.23 GB/s" for the unit "B/s". */
struct number number_scaled(double value, const char *unit);

#endif
