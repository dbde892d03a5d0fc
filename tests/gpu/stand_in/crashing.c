/* CUPTI 13.2 where there is no driver: every call crashes. */
#include "components/cuda/nvidia.h"

#include <stdlib.h>

#define CRASHING(field, symbol, ...)                                                                         \
    void symbol(void);                                                                                       \
    void symbol(void)                                                                                        \
    {                                                                                                        \
        abort();                                                                                             \
    }

CUPTI_FUNCTIONS(CRASHING)
CRASHING(, cuptiProfilerHostGetSinglePassSets, )
