/* Events that cannot be counted, gathered by cause so that each cause is told once. */
#ifndef TOOL_CAUSES_H
#define TOOL_CAUSES_H

#include "common/table.h"

/* Starts as all zeros. */
struct causes {
    struct cause {
        char *text, *names;
        size_t count;
    } * items;
    size_t count;
    size_t names_shown; /* for each cause; 0 for all */
};

/* The cause and the remedy of the library's last failure, which do not depend on which event was asked
 * for. The text lasts until the next call. */
const char *cause_of_last_failure(void);

/* Events with the same `text` go together. */
void causes_add(struct causes *causes, const char *name, const char *text);

/* For each cause, `label` and the names, and then the cause: as rows of an "lw" table, or as a
 * table of their own. Both leave the list empty. */
void causes_rows(struct causes *causes, struct table *table, const char *label);
void causes_print(struct causes *causes, FILE *out, const char *label);

void causes_free(struct causes *causes);

#endif
