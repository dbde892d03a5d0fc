#include "components/rusage/rusage.h"

#include "components/perf_event/encoding.h"
#include "components/perf_event/facts.h"
#include "components/rusage/accounts.h"
#include "os/arch/arch.h"
#include "os/array.h"
#include "os/failure.h"
#include "os/kernel.h"
#include "os/tid.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define WITHOUT_PERF "without perf_event, "
#define ALLOW_PERF   "allow perf_event as `tally doctor` says"

enum { SWITCHES_BIT = 1U << CONTEXT_SWITCHES };

struct rusage_counters {
    struct target target;
    uintptr_t owner;       /* the thread that is counted, if it opened the counters; or 0 */
    bool opened_by_target; /* with `threads_only`, these counters then stand for all of the process */
    struct task_identity task;
    unsigned *channels; /* for each, the accounts that add up to it, as bits */
    int channel_count;
    unsigned wanted; /* by any channel */

    /* Of a tree of processes; see tree_settle. */
    atomic_bool awaits_baseline;
    atomic_ulong readers, readings;
    _Atomic uint64_t highest[ACCOUNTS], departed[ACCOUNTS];
};

/* 0 if the accounts do not have the event. */
static unsigned accounts_needed(const struct perf_encoding *encoding)
{
    if (encoding->lanes[0].type != PERF_TYPE_SOFTWARE || encoding->cpu >= 0 || encoding->refusal)
        return 0;
    switch (perf_lane_role(&encoding->lanes[0])) {
    case TALLY_ROLE_CLOCK:
        return 1U << CPU_NS;
    case TALLY_ROLE_PAGE_FAULTS:
        return 1U << MINOR_FAULTS | 1U << MAJOR_FAULTS;
    case TALLY_ROLE_MINOR_FAULTS:
        return 1U << MINOR_FAULTS;
    case TALLY_ROLE_MAJOR_FAULTS:
        return 1U << MAJOR_FAULTS;
    case TALLY_ROLE_CONTEXT_SWITCHES:
        return SWITCHES_BIT;
    default:
        return 0;
    }
}

static int fail_reading(int error, pid_t tid, int code_if_gone)
{
    if (error == -ESRCH && code_if_gone == PAPI_EINVAL) {
        errno = ESRCH;
        return fail(PAPI_EINVAL, "there is no thread %d in /proc", tid);
    }
    if (error == -ESRCH)
        return fail(code_if_gone,
                    WITHOUT_PERF "the counts of thread %d went with it when it ended" REMEDY
                                 "stop counting before then, or " ALLOW_PERF,
                    tid);
    if (error == -ENOTSUP)
        return fail(PAPI_ENOSUPP, WITHOUT_PERF "this needs `children` and `schedstat` in /proc, and this "
                                               "kernel lacks one" REMEDY ALLOW_PERF);
    if (error == -ELOOP)
        return fail(PAPI_ECLOST,
                    WITHOUT_PERF "only 64 generations of processes are followed" REMEDY ALLOW_PERF);
    return fail_system(-error, "cannot read the kernel's accounts of thread %d", tid);
}

/* The accounts are kept for one thread or for a whole process, and never for a thread with what it creates.
 */
static int inheritance_check(const struct rusage_counters *self)
{
    const pid_t process = self->task.process;
    if (process == getpid() && (self->task.threads > 1 || caller_has_children()))
        return fail(PAPI_ENOSUPP, WITHOUT_PERF
                    "an inheriting set would also count the threads and children that this "
                    "process already has" REMEDY "add its events before creating any, or " ALLOW_PERF);
    if (process != self->target.tid)
        return fail(PAPI_ENOSUPP,
                    WITHOUT_PERF "an inheriting set counts a whole process, and %d is only one thread" REMEDY
                                 "attach to process %d, or " ALLOW_PERF,
                    self->target.tid, process);
    return PAPI_OK;
}

static int rusage_create(const struct target *target, counters_t **counters)
{
    struct rusage_counters *const self = calloc(1, sizeof *self);
    if (!self)
        return fail_memory();
    self->target = *target;
    self->task.process = getpid();
    int status = PAPI_OK;
    if (target->threads_only) {
        self->opened_by_target = target->tid == current_tid();
    } else if (target->attached || target->inherit) {
        const int error = task_identify(target->tid, &self->task);
        status = error             ? fail_reading(error, target->tid, PAPI_EINVAL)
                 : target->inherit ? inheritance_check(self)
                                   : PAPI_OK;
    } else {
        self->owner = arch_thread();
    }
    if (status == PAPI_OK)
        *counters = self;
    else
        free(self);
    return status;
}

static bool counts_other_process(const struct rusage_counters *self)
{
    return self->target.inherit && self->task.process != getpid();
}

static int event_check(const struct rusage_counters *self, const struct native *native, unsigned needed)
{
    const struct perf_encoding *const encoding = native->encoding;
    const int domain = encoding->domain ? encoding->domain : self->target.domain;
    if (!encoding->in_kernel && !(domain & (PAPI_DOM_USER | PAPI_DOM_KERNEL)))
        return fail(PAPI_EINVAL_DOM,
                    THE_EVENT " leaves out both user and kernel mode, so it would count nothing",
                    native->name);
    if (needed != SWITCHES_BIT && needed != 1U << CPU_NS && !(domain & PAPI_DOM_USER))
        return fail(PAPI_EPERM,
                    "cannot count %.128s: " CAUSE WITHOUT_PERF
                    "faults in kernel mode cannot be told from the rest" REMEDY
                    "count both modes, or " ALLOW_PERF,
                    native->name);
    if (needed == SWITCHES_BIT && counts_other_process(self) && self->task.parent != getpid())
        return fail(PAPI_EPERM,
                    "cannot count %.128s: " CAUSE
                    "this user may not count the kernel's events, and getrusage "
                    "gives a process's switches only to its parent" REMEDY ALLOW_PERF,
                    native->name);
    struct accounts trial = {0};
    const int error = self->owner || self->target.inherit
                          ? 0
                          : accounts_of_thread(self->task.process, self->target.tid, needed, &trial);
    return error ? fail_reading(error, self->target.tid, PAPI_EINVAL) : PAPI_OK;
}

static int rusage_add(counters_t *counters, const struct counter_request *request)
{
    struct rusage_counters *const self = counters;
    const unsigned needed = accounts_needed(request->native->encoding);
    const int status = event_check(self, request->native, needed);
    if (status != PAPI_OK)
        return status;
    unsigned *const channels = array_extend(self->channels, self->channel_count, sizeof *channels);
    if (!channels)
        return fail_memory();
    self->channels = channels;
    channels[self->channel_count++] = needed;
    self->wanted |= needed;
    return 1;
}

static int rusage_start(counters_t *counters)
{
    struct rusage_counters *const self = counters;
    self->awaits_baseline = self->target.on_exec && self->target.inherit;
    return PAPI_OK;
}

/* Keeps a tree's totals from falling. They dip for a while when a child's time joins its parent's, which
 * /proc gives in whole ticks. They drop for good, faults and all, when a process leaves the tree without
 * being waited for; what it had done is then kept in `departed`. That takes readings in a known order. */
static void tree_settle(struct rusage_counters *self, struct accounts *now, bool is_in_order)
{
    const bool has_lost = is_in_order && !now->is_short &&
                          now->of[MINOR_FAULTS] + self->departed[MINOR_FAULTS] < self->highest[MINOR_FAULTS];
    for (int i = 0; i < ACCOUNTS; i++) {
        uint64_t highest = self->highest[i];
        const uint64_t total = now->of[i] + self->departed[i];
        if (has_lost && total < highest)
            self->departed[i] += highest - total;
        while (total > highest && !atomic_compare_exchange_weak(&self->highest[i], &highest, total))
            continue;
        now->of[i] = total > highest ? total : highest;
    }
}

static int tree_read(struct rusage_counters *self, struct accounts *now)
{
    const pid_t process = self->task.process;
    if (atomic_exchange(&self->awaits_baseline, false) && accounts_of_new_process(process, now))
        return 0;
    const bool is_in_order = self->readers++ == 0;
    const unsigned long begun = ++self->readings;
    const int error = accounts_of_tree(process, now);
    if (!error)
        tree_settle(self, now, is_in_order && self->readings == begun);
    self->readers--;
    return error;
}

static int rusage_read(counters_t *counters, uint64_t *totals, struct coverage *coverage)
{
    (void)coverage;
    struct rusage_counters *const self = counters;
    const struct target *const target = &self->target;
    struct accounts now = {0};
    int error = target->threads_only           ? (self->opened_by_target ? accounts_of_own_threads(&now) : 0)
                : self->owner == arch_thread() ? accounts_of_caller(self->wanted, &now)
                : target->inherit              ? tree_read(self, &now)
                                  : accounts_of_thread(self->task.process, target->tid, self->wanted, &now);
    if (!error && target->attached && !target->threads_only)
        error = task_check_same(target->tid, &self->task);
    if (error)
        return fail_reading(error, target->tid, PAPI_ECLOST);
    if (now.lacks_switches && self->wanted & SWITCHES_BIT)
        return fail(PAPI_ECLOST,
                    "getrusage gives the context switches of process %d only once it has ended" REMEDY
                    "read the set then, or " ALLOW_PERF,
                    now.lacks_switches);
    for (int channel = 0; channel < self->channel_count; channel++) {
        totals[channel] = 0;
        for (int i = 0; i < ACCOUNTS; i++)
            totals[channel] += self->channels[channel] >> i & 1 ? now.of[i] : 0;
    }
    return PAPI_OK;
}

static void rusage_destroy(counters_t *counters, bool forked)
{
    (void)forked;
    struct rusage_counters *const self = counters;
    free(self->channels);
    free(self);
}

static void rusage_facts(const struct native *native, const struct target *target,
                         struct tally_event_facts *facts)
{
    perf_facts(native, target, facts);
    facts->modes = PAPI_DOM_USER | PAPI_DOM_KERNEL;
    facts->can_interrupt = false;
    facts->from_rusage = true;
    facts->needs_children_ended =
        target->inherit && !target->threads_only && accounts_needed(native->encoding) == SWITCHES_BIT;
}

static const struct component rusage_component = {
    .name = "perf_event",
    .facts = rusage_facts,
    .create = rusage_create,
    .add = rusage_add,
    .start = rusage_start,
    .read = rusage_read,
    .destroy = rusage_destroy,
    .leaves_out_handlers = true,
};

const struct component *rusage_fallback(const struct native *native, const struct target *target)
{
    const struct perf_encoding *const encoding = native->encoding;
    const bool serves = target->granularity <= PAPI_GRN_THR && accounts_needed(encoding) &&
                        kernel_perf_is_refused(encoding->in_kernel);
    return serves ? &rusage_component : NULL;
}
