/* Files of other tools, which people give to `tally report` by mistake. */
#pragma once

#include <stddef.h>

/* NULL, or what a file that begins so is, and what reads it. */
const char *foreign_format(const char *head, size_t length);
