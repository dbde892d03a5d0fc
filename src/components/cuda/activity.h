/* Adds up the records of CUPTI's Activity API: kernels and copies. It needs no privilege. The caller must be
 * CUPTI's subscriber, since a process has only one set of buffers. */
#pragma once

#include "components/cuda/protocol.h"

/* Results are PAPI_OK or a code from fail(). */

/* Tracing lasts until each start has had its stop. */
int activity_start(void);
void activity_stop(void);
bool activity_is_on(void);

/* Takes in the records that CUPTI holds. The GPUs must have finished their work. */
void activity_flush(void);
/* Notes that records are missing. */
void activity_lose(void);

/* A total from any origin. */
uint64_t activity_total(int device, enum gpu_activity activity);
/* How often a record that this activity needs has been lost, from any origin. */
uint64_t activity_losses(enum gpu_activity activity);
