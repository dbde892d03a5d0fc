/* Counts this process's work on its GPUs, for any number of runs at once.
 *
 * A GPU has one range profiler, which runs share if the first one's metrics include the others'. It moves to
 * whichever context is given work. Calls must not overlap, and results are PAPI_OK or a code from fail(). */
#pragma once

#include "components/cuda/protocol.h"

/* The counting of some terms, from a start to a stop. */
struct gpu_run;

/* The terms are copied. Those of each GPU must fit in one pass. */
int collection_start(const struct gpu_term *terms, int count, struct gpu_run **run);
/* These wait for the GPUs, and give each term's value since the start. A stop frees the run whatever fails.
 */
int collection_read(struct gpu_run *run, long double *values);
int collection_stop(struct gpu_run *run, long double *values);

/* For the injected library, which must not make a context, and cannot even list the GPUs until the program
 * uses one. */
struct injection_hooks {
    /* A context is about to get its first work. Launches are held, so it may call collection_start_held. */
    void (*on_work)(int device);
    /* Some work cannot be counted, for the reason in the last failure. */
    void (*on_failure)(void);
    /* The last moment for collection_stop. */
    void (*on_exit)(void);
};

/* Watches from now on, and traces if asked. */
int collection_inject(bool traces, const struct injection_hooks *hooks);
int collection_start_held(const struct gpu_term *terms, int count, struct gpu_run **made);

/* A value as the 64 bits that a term's totals are kept in, added to `total`. */
uint64_t gpu_total_add(const struct gpu_term *term, uint64_t total, long double value);
