/* Finds and opens the CUDA driver and CUPTI, and explains their errors. Neither is ever unloaded, since both
 * start threads. Results are PAPI_OK or a code from fail(). */
#pragma once

#include "components/cuda/nvidia.h"

#define FUNCTION_FIELD(field, symbol, ...) int (*field)(__VA_ARGS__);

extern struct libcuda_functions {
    DRIVER_FUNCTIONS(FUNCTION_FIELD)
} libcuda;

extern struct libcupti_functions {
    CUPTI_FUNCTIONS(FUNCTION_FIELD)
} libcupti;

/* Loads the driver's library, and calls nothing in it. */
int libcuda_load(void);
/* Loads and initialises it. Success proves that CUPTI may be called. */
int libcuda_start(void);
/* Fails in a process that was forked after that. */
int libcuda_check_process(void);

/* Opens CUPTI for its host API, which needs no driver. `fallback` is a file to try before the search, or
 * NULL. */
int libcupti_open(const char *fallback);
/* The same from a call that the driver makes, which is proof enough of it. */
int libcupti_open_within_driver(const char *fallback);
/* Fails if the open CUPTI needs a newer driver than this. */
int libcupti_check_driver(void);
/* Comes before any call for counters or their names, and fails where that would end the process. */
int libcupti_prepare_counters(void);
/* These need it open. The release is 1301 for CUDA 13.1, and 1200 for any of CUDA 12. */
int libcupti_release(void);
const char *libcupti_path(void);

/* PAPI_OK for a `result` of 0. `doing` finishes "cannot ...", as in "start the range profiler". */
int libcuda_check(int result, const char *doing);
int libcupti_check(int result, const char *doing);
