/* Starts and stops a set's groups, and keeps the sets of one thread from displacing each other.
 *
 * When pinned groups do not all fit, the kernel fails the one that was opened last, which may
 * be the one already running. So a set that starts beside others first proves, with a copy,
 * that it fits. Each set has a random mark, and the marks of a thread's running sets are
 * XORed together, so that a proof is made once per combination.
 *
 * An inheriting set may run on any thread, and is not pinned, so even an instant's proof of
 * another group would displace it. It is company for them all, and for forked children. */
#include "components/perf_event/counters.h"
#include "os/failure.h"
#include "os/local.h"

static THREAD_LOCAL _Atomic uint64_t running_here;
static _Atomic uint64_t running_everywhere;

enum { UNPROVEN = 1 };

static uint64_t company_now(void)
{
    return atomic_load_explicit(&running_here, memory_order_relaxed) ^
           atomic_load_explicit(&running_everywhere, memory_order_relaxed);
}

bool perf_thread_is_crowded(void)
{
    return company_now() != 0;
}

static uint64_t mark_make(void)
{
    static _Atomic uint64_t sequence;
    uint64_t mark = (atomic_fetch_add_explicit(&sequence, 1, memory_order_relaxed) + 1) * 0x9e3779b97f4a7c15;
    mark = (mark ^ mark >> 31) * 0xbf58476d1ce4e5b9;
    return mark ^ mark >> 29;
}

static bool group_competes(const struct perf_counters *self, const struct group *group)
{
    return group->pmu && group->pmu->core && group->pid == 0 && (group->pinned || !self->target.multiplex);
}

void perf_counters_changed(struct perf_counters *counters, bool proven)
{
    counters->competes = false;
    for (int i = 0; i < counters->group_count; i++)
        counters->competes |= group_competes(counters, &counters->groups[i]);
    if (counters->competes)
        counters->mark = mark_make();
    counters->proven_beside = proven && counters->proven_beside != UNPROVEN ? 0 : UNPROVEN;
}

void perf_counters_leave(struct perf_counters *counters, bool forked)
{
    if (forked)
        running_here = 0;
    else if (counters->running_in)
        atomic_fetch_xor_explicit(counters->running_in, counters->mark, memory_order_relaxed);
    counters->running_in = NULL;
}

__attribute__((cold)) static int company_prove(struct perf_counters *self, uint64_t company)
{
    const bool yielding = running_everywhere && !self->hybrid;
    for (const struct group *group = self->groups; group < self->groups + self->group_count; group++) {
        const int status = group_competes(self, group)
                               ? group_prove_copy(group, "this set", yielding && group->cpu < 0)
                               : PAPI_OK;
        if (status == PAPI_ECNFLCT && company)
            return fail(status, "there is no free counter for this set beside the others that are running on "
                                "this thread" REMEDY "stop one of them, or multiplex");
        if (status != PAPI_OK)
            return status;
    }
    self->proven_beside = company;
    return PAPI_OK;
}

static int company_join(struct perf_counters *self)
{
    const uint64_t company = company_now();
    if (company != self->proven_beside && (company || self->proven_beside == UNPROVEN)) {
        const int status = company_prove(self, company);
        if (status != PAPI_OK)
            return status;
    }
    self->running_in = self->target.inherit ? &running_everywhere : &running_here;
    atomic_fetch_xor_explicit(self->running_in, self->mark, memory_order_relaxed);
    return PAPI_OK;
}

/* Stops the first `count` groups, last first, and goes on past a failure. */
static int groups_stop(struct perf_counters *self, int count)
{
    int status = PAPI_OK;
    atomic_store_explicit(&self->clock.enabled, false, memory_order_relaxed);
    while (count-- > 0) {
        const int stopped = group_toggle(&self->groups[count], false);
        status = status != PAPI_OK ? status : stopped;
    }
    perf_counters_leave(self, false);
    return status;
}

void perf_counters_prepare(counters_t *counters, bool sampled)
{
    /* A sampled set is read mostly just after a pause, and its rings need the locked memory more. */
    perf_counters_map(counters, !sampled);
}

int perf_counters_start(counters_t *counters)
{
    struct perf_counters *const self = counters;
    int status = self->competes ? company_join(self) : PAPI_OK;
    for (int i = 0; i < self->group_count && status == PAPI_OK; i++) {
        if (!self->groups[i].on_exec)
            status = group_toggle(&self->groups[i], true);
        if (status != PAPI_OK)
            groups_stop(self, i);
    }
    atomic_store_explicit(&self->clock.enabled, status == PAPI_OK, memory_order_relaxed);
    return status;
}

int perf_counters_stop(counters_t *counters)
{
    struct perf_counters *const self = counters;
    return groups_stop(self, self->group_count);
}

int perf_counters_recover(counters_t *counters)
{
    struct perf_counters *const self = counters;
    int status = PAPI_OK;
    for (int i = 0; i < self->group_count && status == PAPI_OK; i++)
        status = group_recover(&self->groups[i]);
    return status;
}
