/* The table of functions and lines that Go's runtime needs, and that even a stripped Go program therefore
 * has (.gopclntab). This reads the form that Go has written since 1.18. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct go_table {
    const uint8_t *bytes;
    size_t size;
    uint64_t text, text_size; /* of the section of code, for a table that does not say where its code is */
};

struct go_place {
    const char *function, *file; /* in the table. The file may be NULL. */
    uint32_t line;
    uint64_t low, high; /* of the function */
};

/* False if no function is there, or if the table is damaged or in another form. */
bool go_table_find(const struct go_table *table, uint64_t address, struct go_place *place);
