/* Tries the counters and the tracing of each NVIDIA GPU. */
#ifndef DOCTOR_GPUS_H
#define DOCTOR_GPUS_H

#include "doctor/findings.h"

/* It finds nothing if the cuda component cannot start, which has a finding of its own. */
void gpus_examine(struct findings *findings);

#endif
