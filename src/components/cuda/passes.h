/* Which of a set's events can be counted in the same run of the GPU's work. */
#pragma once

#include "components/cuda/events.h"

struct pass_plan {
    int count;
    struct pass_member {
        const struct native *native;
        int pass; /* from 0 for the counters; PASS_OF_TRACING for an activity */
    } events[GPU_TERMS_MAX];
};

enum { PASS_OF_TRACING = -1 };

static inline const struct gpu_term *plan_term(const struct pass_plan *plan, int index)
{
    return &((const struct cuda_event *)plan->events[index].native->encoding)->term;
}

/* Puts the event in the first pass that has room. Without `allows_passes` there is only one, and a clash
 * gives PAPI_EMULPASS. After any failure the plan is as it was. */
int plan_add(struct pass_plan *plan, const struct native *native, bool allows_passes);
/* Writes the plan for the injected library. Tracing comes last, so that it shares a run with the times. */
void plan_publish(const struct pass_plan *plan, struct gpu_session *session);
