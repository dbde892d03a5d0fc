/* CUPTI's plan for counting some metrics on a chip, and the passes that it takes. It needs no GPU. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CHIP_NAME_SIZE = 32 };

/* What CUPTI's host API is told of a GPU. */
struct chip_identity {
    char name[CHIP_NAME_SIZE];
    uint8_t *availability; /* which counters this one has; NULL for all of the chip's */
};

struct gpu_config {
    void *host; /* it also evaluates what was counted */
    uint8_t *image;
    size_t image_size;
    int passes;
};

/* Results are PAPI_OK or a code from fail(). */

int chip_host_open(const struct chip_identity *chip, void **host);
void chip_host_close(void *host);

/* `names` are CUPTI's, in full. PAPI_EMULPASS if no number of passes would count them in one session. */
int gpu_config_make(const struct chip_identity *chip, const char *const *names, int count,
                    struct gpu_config *config);
void gpu_config_free(struct gpu_config *config);
/* Only the number of passes, or the failure. */
int gpu_config_passes(const struct chip_identity *chip, const char *const *names, int count);
