/* Starts and stops a set's groups, and keeps the sets of one thread from displacing each other.
 *
 * When pinned groups do not all fit, the kernel fails the one that was opened last, which may
 * be the one already running. So a set that starts beside others first proves, with a copy,
 * that it fits. Each set has a random mark, and the marks of a thread's running sets are
 * XORed together, so that a proof is made once per combination.
 *
 * An inheriting set may run on any thread, and is not pinned, so even an instant's proof of
 * another group would displace it. It is company for them all, and for forked children.
 *
 * A set that is restarted quickly, again and again, takes a lease (lease.h) and leaves its groups enabled. */
#include "components/perf_event/counters.h"
#include "components/perf_event/lease.h"
#include "os/failure.h"
#include "os/local.h"

static THREAD_LOCAL _Atomic uint64_t running_here;
static _Atomic uint64_t running_everywhere;
/* How many running sets are multiplexed, or count other threads. No lease may hold hardware counters then. */
static atomic_int sharers;
static THREAD_LOCAL const struct perf_counters *_Atomic last_on_hardware;

enum { UNPROVEN = 1 };
/* So many stops within a tick earn a lease. The system calls then take a few per cent of the time, or more.
 */
enum { STOPS_FOR_LEASE = 32 };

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
    return group_is_on_core(group) && group->pid == 0 && (group->pinned || !self->target.multiplex);
}

void perf_counters_changed(struct perf_counters *counters, bool proven)
{
    counters->competes = counters->shares = false;
    counters->may_lease = true;
    for (int i = 0; i < counters->group_count; i++) {
        const struct group *const group = &counters->groups[i];
        const bool private = group_stays_here(group) && group->pinned;
        counters->competes |= group_competes(counters, group);
        counters->shares |= group_is_on_core(group) && !private;
        counters->may_lease &= private && (!group->pmu || group->pmu->core);
    }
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
    if (counters->sharing)
        sharers--;
    counters->sharing = false;
}

void perf_counters_settle(struct perf_counters *counters)
{
    if (!counters->lease)
        return;
    lease_end(counters->lease, counters);
    counters->lease = NULL;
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
    perf_counters_settle(self);
    atomic_store_explicit(&self->running, false, memory_order_relaxed);
    while (count-- > 0) {
        const int stopped = group_toggle(&self->groups[count], false);
        status = status != PAPI_OK ? status : stopped;
    }
    fault_watch_stop(&self->faults);
    perf_counters_leave(self, false);
    return status;
}

void perf_counters_prepare(counters_t *counters, bool sampled)
{
    /* A sampled set is read mostly just after a pause, and its rings need the locked memory more. */
    perf_counters_map(counters, !sampled);
    if (!sampled && ((struct perf_counters *)counters)->may_lease)
        ticker_prepare();
}

static bool restarts_are_quick(struct perf_counters *self)
{
    /* Sets that take turns on a thread's counters would only end each other's leases. */
    if (self->competes && atomic_load_explicit(&last_on_hardware, memory_order_relaxed) != self) {
        atomic_store_explicit(&last_on_hardware, self, memory_order_relaxed);
        self->stops = 0;
    }
    if (self->stops < STOPS_FOR_LEASE)
        return false;
    const int64_t now = kernel_raw_ns();
    const bool quick = self->stops_since && now - self->stops_since < TICK_NS;
    self->stops = 0;
    self->stops_since = now + 1;
    return quick;
}

static void groups_disable(const void *holder)
{
    const struct perf_counters *const self = holder;
    for (int i = 0; i < self->group_count; i++)
        group_disable(&self->groups[i]);
    fault_watch_stop(&self->faults);
}

__attribute__((cold)) static void lease_obtain(struct perf_counters *self)
{
    if (!self->may_lease || (self->competes && sharers))
        return;
    /* Else enabling the groups could end the new lease, in the place of an old one. */
    if (self->competes)
        leases_end_here();
    self->lease = lease_take(self, groups_disable);
    /* One that began meanwhile may have missed the new lease. */
    if (self->competes && sharers)
        perf_counters_settle(self);
}

__attribute__((noinline)) static int groups_start(struct perf_counters *self)
{
    perf_counters_settle(self);
    fault_watch_restart(&self->faults);
    /* Before the counters run, so that they do not count it. */
    if (restarts_are_quick(self))
        lease_obtain(self);
    self->sharing = self->shares;
    if (self->sharing)
        sharers++;
    for (int i = 0; i < self->group_count; i++) {
        const int status = self->groups[i].on_exec ? PAPI_OK : group_toggle(&self->groups[i], true);
        if (status != PAPI_OK) {
            groups_stop(self, i);
            return status;
        }
    }
    if (self->lease && self->competes)
        lease_mark_hardware(self->lease);
    return PAPI_OK;
}

int perf_counters_start(counters_t *counters)
{
    struct perf_counters *const self = counters;
    int status = self->competes ? company_join(self) : PAPI_OK;
    if (status == PAPI_OK && !(self->lease && lease_resume(self->lease, self)))
        status = groups_start(self);
    atomic_store_explicit(&self->running, status == PAPI_OK, memory_order_relaxed);
    return status;
}

bool perf_counters_linger(counters_t *counters)
{
    struct perf_counters *const self = counters;
    atomic_store_explicit(&self->running, false, memory_order_relaxed);
    if (!self->lease || !lease_stop(self->lease, self)) {
        self->stops++;
        return false;
    }
    perf_counters_leave(self, false);
    return true;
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
