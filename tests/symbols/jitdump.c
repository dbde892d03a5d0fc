/* The input is a jitdump. */
#include "jit_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return jit_fuzz(jitdump_read, data, size);
}
