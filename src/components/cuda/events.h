/* The names of the cuda component: metrics and presets on this process's GPUs, and the traced activities. */
#pragma once

#include "components/component.h"
#include "components/cuda/protocol.h"

/* The encoding of a native. */
struct cuda_event {
    struct gpu_term term;
    const char *refusal; /* NULL, or why it cannot be counted truly */
};

bool cuda_events_claim(const char *name);
int cuda_events_resolve(struct native *native);
int cuda_events_list(name_visitor *visit, void *context);
int cuda_events_list_masks(const struct native *native, name_visitor *visit, void *context);
/* On the first GPU that can count it. */
int cuda_events_preset(int preset, const char **formula);
