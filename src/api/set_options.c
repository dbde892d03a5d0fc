/* The options of one set: whose events it counts, and how. */
#include "api/api.h"
#include "api/options.h"
#include "components/perf_event/counters.h"
#include "os/kernel.h"
#include "sets/gate.h"

#include <sched.h>

int domain_accept(int *domain)
{
    if ((*domain & ~PAPI_DOM_ALL) || !*domain)
        return fail(PAPI_EINVAL, "0x%x is not a domain" REMEDY "combine the PAPI_DOM_* bits",
                    (unsigned)*domain);
    if (!(*domain & (PAPI_DOM_USER | PAPI_DOM_KERNEL)))
        return fail(PAPI_EINVAL_DOM,
                    "a domain with neither PAPI_DOM_USER nor PAPI_DOM_KERNEL would count nothing");
    const int status = *domain & PAPI_DOM_KERNEL ? perf_kernel_mode_check() : PAPI_OK;
    /* What stands in for a perf_event that is refused altogether counts both modes. */
    if (status != PAPI_OK && *domain != PAPI_DOM_ALL && *domain & PAPI_DOM_USER &&
        kernel_perf_is_refused(false))
        return PAPI_OK;
    if (*domain != PAPI_DOM_ALL || (status != PAPI_EPERM && status != PAPI_ENOSUPP))
        return status;
    *domain = PAPI_DOM_USER;
    return PAPI_OK;
}

int granularity_check(int granularity)
{
    if (granularity == PAPI_GRN_THR || granularity == PAPI_GRN_SYS || granularity == PAPI_GRN_SYS_CPU)
        return PAPI_OK;
    if (granularity == PAPI_GRN_PROC || granularity == PAPI_GRN_PROCG)
        return fail(PAPI_ECMP, "the kernel counts threads and CPUs, not processes" REMEDY
                               "set PAPI_INHERIT before creating threads");
    return fail(PAPI_EINVAL, "0x%x is not a granularity" REMEDY "use one PAPI_GRN_* value",
                (unsigned)granularity);
}

bool option_is_of_set(int option)
{
    return option == PAPI_DOMAIN || option == PAPI_GRANUL || option == PAPI_INHERIT ||
           option == PAPI_ATTACH || option == PAPI_DETACH || option == PAPI_CPU_ATTACH ||
           option == PAPI_MULTIPLEX;
}

static int option_handle(int option, const PAPI_option_t *value)
{
    if (option == PAPI_DOMAIN)
        return value->domain.eventset;
    /* The other structs all begin with the handle. */
    return option == PAPI_GRANUL ? value->granularity.eventset : value->attach.eventset;
}

/* Whether a set is attached or multiplexed is the result; the rest are stored. */
static int option_read(const struct eventset *set, int option, PAPI_option_t *value)
{
    const struct target target = eventset_target(set);
    switch (option) {
    case PAPI_DOMAIN:
        value->domain.domain = target.domain;
        return PAPI_OK;
    case PAPI_GRANUL:
        value->granularity.granularity = target.granularity;
        return PAPI_OK;
    case PAPI_INHERIT:
        value->inherit.inherit = target.inherit;
        return PAPI_OK;
    case PAPI_CPU_ATTACH:
        value->cpu.cpu_num = set->cpu_attached ? target.cpu : 0;
        return set->cpu_attached;
    case PAPI_MULTIPLEX:
        value->multiplex.ns = value->multiplex.flags = 0;
        return target.multiplex;
    default:
        value->attach.tid = target.attached ? target.tid : 0;
        return option == PAPI_ATTACH ? target.attached : !target.attached;
    }
}

int set_option_get(int option, PAPI_option_t *value)
{
    struct pass pass;
    int result = eventset_enter(option_handle(option, value), &pass);
    if (result == PAPI_OK) {
        result = option_read(pass.set, option, value);
        eventset_leave(&pass);
    }
    return result;
}

static int target_attach(struct target *target, unsigned long tid)
{
    if (target->attached)
        return fail(PAPI_EINVAL, "the set is already attached to thread %d" REMEDY "call PAPI_detach first",
                    (int)target->tid);
    if (tid == 0 || tid > INT_MAX)
        return fail(PAPI_EINVAL, "%lu is not a thread id" REMEDY "pass what gettid() or fork() gives", tid);
    target->attached = true;
    target->tid = (pid_t)tid;
    if (!target->granularity)
        target->granularity = PAPI_GRN_THR;
    return PAPI_OK;
}

static int target_bind_cpu(struct target *target, unsigned cpu)
{
    if (cpu > INT_MAX)
        return fail(PAPI_EINVAL, "there is no CPU %u", cpu);
    target->granularity = PAPI_GRN_SYS;
    target->cpu = (int)cpu;
    return PAPI_OK;
}

static int option_apply(const struct eventset *set, int option, const PAPI_option_t *value,
                        struct target *target)
{
    switch (option) {
    case PAPI_DOMAIN:
        target->domain = value->domain.domain;
        return domain_accept(&target->domain);
    case PAPI_GRANUL:
        /* A CPU that was chosen stays chosen. */
        if (!set->cpu_attached) {
            target->granularity = value->granularity.granularity;
            target->cpu = sched_getcpu();
        }
        return granularity_check(value->granularity.granularity);
    case PAPI_INHERIT:
        target->inherit = value->inherit.inherit != PAPI_INHERIT_NONE;
        return PAPI_OK;
    case PAPI_ATTACH:
        return target_attach(target, value->attach.tid);
    case PAPI_DETACH:
        target->attached = false;
        return set->target.attached ? PAPI_OK : fail(PAPI_EINVAL, "the set is not attached to a thread");
    case PAPI_CPU_ATTACH:
        return target_bind_cpu(target, value->cpu.cpu_num);
    default:
        target->multiplex = true;
        return set->target.multiplex ? fail(PAPI_EINVAL, "the set is already multiplexed") : PAPI_OK;
    }
}

/* An empty set opens nothing, but callers expect to hear of a bad target now. */
static int target_try(const struct eventset *set, struct target target)
{
    const bool elsewhere = target.attached || target.granularity > PAPI_GRN_THR;
    if (!elsewhere || set->member_count > 0 || (set->bound && component_index(set->bound) != 0))
        return PAPI_OK;
    target.domain = PAPI_DOM_USER;
    const int status = perf_target_check(&target);
    if (status == PAPI_OK || set->bound)
        return status;
    /* The set may be meant for another component, which needs no right to count a CPU, nor perf_event at all.
     */
    if (status == PAPI_EPERM && !target.attached)
        return PAPI_OK;
    const struct target caller = {.granularity = PAPI_GRN_THR, .domain = PAPI_DOM_USER};
    return perf_target_check(&caller) == PAPI_OK ? status : PAPI_OK;
}

static int target_check(const struct eventset *set, const struct target *target)
{
    const bool whole_cpu = target->granularity > PAPI_GRN_THR;
    if (target->attached && whole_cpu)
        return fail(PAPI_EINVAL, "a set counts either a thread or a CPU, not both");
    if (set->sampler && (target->attached || target->inherit || whole_cpu))
        return fail(PAPI_ECOMBO, "a set that overflows counts only the thread that starts it");
    return PAPI_OK;
}

int set_option_set(int option, const PAPI_option_t *value)
{
    struct eventset *set;
    int status = eventset_lock_stopped(option_handle(option, value), &set);
    if (status != PAPI_OK)
        return status;
    struct target target = set->target;
    status = option_apply(set, option, value, &target);
    if (status == PAPI_OK)
        status = target_check(set, &target);
    if (status == PAPI_OK && (option == PAPI_ATTACH || option == PAPI_CPU_ATTACH || option == PAPI_GRANUL))
        status = target_try(set, target);
    if (status == PAPI_OK)
        status = eventset_retarget(set, &target);
    if (status == PAPI_OK && option == PAPI_CPU_ATTACH)
        set->cpu_attached = true;
    eventset_unlock(set);
    return status;
}

int PAPI_attach(int set, unsigned long tid)
{
    return PAPI_set_opt(PAPI_ATTACH, &(PAPI_option_t){.attach = {set, tid}});
}

int PAPI_detach(int set)
{
    return PAPI_set_opt(PAPI_DETACH, &(PAPI_option_t){.attach = {set, 0}});
}

static int set_attach_cgroup(int handle, int folder)
{
    struct eventset *set;
    int status = eventset_lock_stopped(handle, &set);
    if (status != PAPI_OK)
        return status;
    struct target target = set->target;
    target.in_cgroup = true;
    target.cgroup = folder;
    status = set->cpu_attached ? eventset_retarget(set, &target)
                               : fail(PAPI_EINVAL, "a control group is counted one CPU at a time" REMEDY
                                                   "set PAPI_CPU_ATTACH first");
    eventset_unlock(set);
    return status;
}

int tally_attach_cgroup(int set, int folder)
{
    return api_set_result(set_attach_cgroup(set, folder));
}

int PAPI_set_multiplex(int set)
{
    return PAPI_set_opt(PAPI_MULTIPLEX, &(PAPI_option_t){.multiplex = {.eventset = set}});
}

/* The kernel does the multiplexing, so there is nothing to set up. */
int PAPI_multiplex_init(void)
{
    return api_result(api_ready());
}
