/* What `tally doctor` finds, and how it is written. */
#ifndef DOCTOR_FINDINGS_H
#define DOCTOR_FINDINGS_H

#include <stdbool.h>
#include <stddef.h>

enum finding_section { MACHINE, COUNTING, COMPONENTS, SECTIONS };

struct finding {
    enum finding_section section;
    char *subject;
    bool works;
    char *detail;
};

struct findings {
    struct finding *items;
    size_t count;
};

/* Takes over `detail`, and returns `works`. */
bool findings_add(struct findings *findings, enum finding_section section, const char *subject, bool works,
                  char *detail);

void findings_print(const struct findings *findings);
void findings_print_json(const struct findings *findings);
void findings_free(struct findings *findings);

#endif
