/* Tries each thing that users need. */
#ifndef DOCTOR_EXAMINE_H
#define DOCTOR_EXAMINE_H

#include "doctor/findings.h"

/* Returns whether anything can be counted. */
bool doctor_examine(struct findings *findings);

#endif
