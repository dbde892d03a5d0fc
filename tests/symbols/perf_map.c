/* The input is a perf map. */
#include "jit_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return jit_fuzz(perf_map_read, data, size);
}
