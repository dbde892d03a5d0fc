/* `tally list --gpu`: the presets and metrics of an NVIDIA chip, which need not be in this machine. */
#ifndef LIST_GPU_H
#define LIST_GPU_H

#include "list/view.h"

/* Whether CUPTI knows the chip. If not, a message says why, and lists those that it does know. */
bool list_gpu_knows(const char *chip);
/* Adds all that match `pattern`, which may be NULL. One that matches nothing may be events with commas
 * between them, whose passes together are then shown. False after a message. */
bool list_gpu(struct list_view *view, const char *pattern);

#endif
