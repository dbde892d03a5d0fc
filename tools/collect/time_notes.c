#include "collect/time_notes.h"

#include "collect/pace.h"
#include "collect/ticks.h"
#include "model/notes.h"
#include "model/units.h"

#include <sys/param.h>

static void cpu_notes_add(const struct tracker *tracker, double cpu_time)
{
    const struct cpu_ledger *const cpu = &tracker->cpu;
    struct model *const model = tracker->tasks.model;
    if (pace_is_storm(cpu->switches, (int64_t)cpu_time))
        model_note(model,
                   "A thread was switched out after every %.0f microseconds of CPU time. Recording makes "
                   "each switch dearer, most of all in a virtual machine, so the kernel's time may be "
                   "several times what it is otherwise.",
                   cpu_time / 1e3 / (double)cpu->switches);
    if ((double)cpu->kernel_in_gaps > MAX(2 * NOTEWORTHY * cpu_time, 1e8))
        model_note(model,
                   "%s in the kernel could not be sampled. It is shown as " NAME_KERNEL_NEARBY
                   " by the samples around it, or as " NAME_KERNEL ". %s",
                   unit_amount((double)cpu->kernel_in_gaps, "ns").text,
                   !kernel_ticks_are_harmless()
                       ? "On this kernel, only root can sample it without harm to the program."
                       : "Only root can sample it in a static, sandboxed or already running program.");
}

/* For a run in which the timer was to take all the samples. */
static void timer_note_add(const struct tracker *tracker, double cpu_time, bool has_sampler,
                           bool has_met_filter)
{
    struct model *const model = tracker->tasks.model;
    if (!has_sampler)
        model_note(model, "The timer runs only in a command that is linked with this machine's C library, so "
                          "the CPU time has no call paths.");
    else if (has_met_filter)
        model_note(model, "The timer keeps out of a process that may install a seccomp filter, so its CPU "
                          "time has no call paths.");
    else if (cpu_time > MAX(4 * (double)tracker->cpu.sampled, 2e8))
        model_note(model, "The timer did not run in the programs that took most of the CPU time, so that has "
                          "no call paths. The manual's page on profiling says which it keeps out of.");
}

static void wall_notes_add(const struct tracker *tracker, double wall)
{
    enum { BRIEF_THREADS_MIN = 20 };
    struct model *const model = tracker->tasks.model;
    if ((double)tracker->waits.refused > NOTEWORTHY * wall)
        model_note(model, "Waits are shown as " NAME_WAITING
                          ", with no call path, where this user may not trace the process.");
    const bool was_starved =
        tracker->waits.doubtful > 0 && model->lost_samples > tracker->tasks.table->totals[0];
    if (was_starved || (double)tracker->waits.doubtful > MAX(NOTEWORTHY * wall, 1e9))
        model_note(model, "The machine was crowded, and threads ended before their time without a CPU could "
                          "be read. So the split between waiting and ready is inexact.");
    if (tracker->ended_unseen >= BRIEF_THREADS_MIN && (double)tracker->time_unseen > NOTEWORTHY * wall)
        model_note(model,
                   "Many threads were short, and without perf_event what a thread waits after the last "
                   "look at it is not seen. So the wall time is too low.");
}

void time_notes_add(const struct tracker *tracker, bool has_sampler, bool has_met_filter)
{
    const struct event_plan *const plan = tracker->tasks.plan;
    const double *const totals = tracker->tasks.table->totals;
    cpu_notes_add(tracker, totals[1 + plan->clock]);
    if (!tracker->cpu.has_samples)
        timer_note_add(tracker, totals[1 + plan->clock], has_sampler, has_met_filter);
    wall_notes_add(tracker, totals[plan->wall]);
}
