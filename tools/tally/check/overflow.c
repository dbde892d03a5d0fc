#include "check/check.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/workload.h"

#include <limits.h>
#include <math.h>

/* A trial ends after ENOUGH_CALLS, or after TRIAL_NS of CPU time: several ticks of any timer. */
enum { ENOUGH_CALLS = 10, TRIAL_NS = 100000000, CONCLUSIVE_CALLS = 3 };
/* Linux refuses a shorter period on some of Intel's CPUs. */
enum { LEAST_THRESHOLD = 128 };

static volatile sig_atomic_t calls;

static void overflow_note(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    calls++;
}

/* Counts one round of work, or with `until_enough` a whole trial. */
static int work_count(int set, int code, bool until_enough, double *count)
{
    long long end = PAPI_get_virt_nsec() + TRIAL_NS, value;
    calls = 0;
    int result = PAPI_start(set);
    if (result != PAPI_OK)
        return result;
    do
        workload_mixed();
    while (until_enough && calls < ENOUGH_CALLS && PAPI_get_virt_nsec() < end);
    if ((result = PAPI_stop(set, &value)) == PAPI_OK)
        *count = catalog_number(value, catalog_describe(code)->data_type);
    return result;
}

static enum overflow_means overflow_arm(int set, const struct probe *probe)
{
    int threshold = (int)probe->threshold;
    struct tally_event_facts facts = {.size = sizeof facts};
    if (tally_event_facts(set, probe->code, &facts) == PAPI_OK && facts.can_interrupt &&
        PAPI_overflow(set, probe->code, threshold, 0, overflow_note) == PAPI_OK)
        return OVERFLOW_BY_INTERRUPT;
    if (PAPI_overflow(set, probe->code, threshold, PAPI_OVERFLOW_FORCE_SW, overflow_note) == PAPI_OK)
        return OVERFLOW_BY_TIMER;
    return OVERFLOW_NEVER;
}

/* After the last three verdicts, the library has the reason unless the probe does. */
static enum probe_verdict probe_judge(struct probe *probe, int set)
{
    double count;
    if (PAPI_add_event(set, probe->code) != PAPI_OK)
        return PROBE_UNAVAILABLE;
    workload_mixed();
    if (work_count(set, probe->code, false, &count) != PAPI_OK)
        return PROBE_FAILED;
    probe->threshold = (long long)fmin(INT_MAX, fmax(LEAST_THRESHOLD, count));
    if ((probe->means = overflow_arm(set, probe)) == OVERFLOW_NEVER)
        return PROBE_COUNTS_ONLY;
    if (work_count(set, probe->code, true, &count) != PAPI_OK)
        return PROBE_FAILED;
    probe->calls = calls;
    probe->expected_calls = (long long)(count / (double)probe->threshold);
    if (probe->calls > 0)
        return PROBE_OVERFLOWED;
    if (probe->expected_calls < CONCLUSIVE_CALLS)
        return PROBE_TOO_RARE;
    probe->reason =
        xstrdup("it counts, but no interrupt arrives; in a virtual machine, the host must pass them on");
    return PROBE_FAILED;
}

void probe_run(struct probe *probe)
{
    int set = trial_set_new();
    probe->is_derived = catalog_is_derived(catalog_describe(probe->code));
    probe->verdict = probe_judge(probe, set);
    if (probe->verdict >= PROBE_COUNTS_ONLY && !probe->reason)
        probe->reason = xstrdup(cause_of_last_failure());
    trial_set_free(set);
}
