#include "collect/pace.h"

#include "common/launch.h"

enum {
    DECISION_PERIODS = 16, /* of CPU time, between decisions on the fine clock */
    BRIEF_DIVISOR = 3,     /* it is on while brief threads have one part in this many */
    /* Once a steady stretch has this much elapsed time and CPU time, the coarse clock takes over. */
    STEADY_TIME = 1000000000,
    FAULTS_KEPT_ON = 1000000000, /* after they were last wanted */
};

static void fine_choose(struct cpu_ledger *cpu, struct rings *rings, struct ticks *ticks)
{
    if (cpu->recent < DECISION_PERIODS * plan_clock_period(cpu->tasks->plan, PACE_MAIN))
        return;
    const bool is_brief = cpu->of_brief * BRIEF_DIVISOR > cpu->recent;
    cpu->recent = cpu->of_brief = 0;
    if (is_brief == cpu->is_fine)
        return;
    cpu->is_fine = is_brief;
    cpu->switched = launch_clock();
    rings_switch_clock(rings, PACE_FINE, is_brief);
    /* With kernel samples too, the sampler adds little, and loading it is a large part of a short life. */
    ticks_skip_new_programs(ticks, is_brief && cpu->has_kernel_samples);
}

static void coarse_choose(struct tracker *tracker, struct rings *rings, int64_t now)
{
    const bool is_steady = now - tracker->steady_since > STEADY_TIME &&
                           tracker->cpu.sampled - tracker->sampled_before_steady > STEADY_TIME;
    if (is_steady == tracker->cpu.is_coarse)
        return;
    tracker->cpu.is_coarse = is_steady;
    rings_switch_clock(rings, is_steady ? PACE_MAIN : PACE_COARSE, false);
    rings_switch_clock(rings, is_steady ? PACE_COARSE : PACE_MAIN, true);
    tracker->tasks.model->metrics[1 + tracker->tasks.plan->clock].period = -1;
}

static void faults_choose(struct cpu_ledger *cpu, struct rings *rings, int64_t now)
{
    const bool is_wanted = cpu->faults_wanted && now - cpu->faults_wanted < FAULTS_KEPT_ON;
    if (is_wanted != cpu->samples_faults)
        rings_switch_clock(rings, PACE_FAULTS, is_wanted);
    cpu->samples_faults = is_wanted;
}

void pace_choose(struct tracker *tracker, struct rings *rings, struct ticks *ticks, int64_t now)
{
    if (rings_abilities(rings).has_fine_clock)
        fine_choose(&tracker->cpu, rings, ticks);
    if (tracker->tasks.plan->has_coarse_clock)
        coarse_choose(tracker, rings, now);
    faults_choose(&tracker->cpu, rings, now);
}
