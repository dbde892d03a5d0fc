#include "components/perf_event/refusal.h"

#include "components/perf_event/pmu.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/kernel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Intel's driver refuses shorter periods on Haswell and Broadwell. */
enum { HIGHEST_PERIOD_FLOOR = 128 };

#define BY_INSTRUMENTATION                                                                                   \
    "count by instrumentation, with `tally instrument -- PROGRAM` or `tally stat --instrument`"

static bool machine_is_virtual(void)
{
    uint32_t registers[4];
    return kernel_cpuid(1, 0, registers) && registers[2] >> 31;
}

int refusal_no_pmu(const char *event)
{
    const int status = pmu_cores_ready();
    if (status != PAPI_OK)
        return status;
    return fail_as(NO_PMU, PAPI_ENOEVNT,
                   "%.128s needs a hardware counter, and " CAUSE "%s" REMEDY BY_INSTRUMENTATION ", or "
                   "use a bare-metal machine or turn on the VM's virtual PMU, or count software events such "
                   "as task-clock and page-faults",
                   event,
                   machine_is_virtual() ? "there is no PMU in this virtual machine"
                                        : "the kernel reports no PMU, as in most virtual machines");
}

static const char *watchdog_advice(void)
{
    long long watchdog = 0;
    file_read_number(&watchdog, "/proc/sys/kernel/nmi_watchdog");
    return watchdog ? ". The NMI watchdog holds one, which `sudo sysctl kernel.nmi_watchdog=0` frees" : "";
}

int refusal_no_counter(const char *event, int held)
{
    return fail(PAPI_ECNFLCT, "there is no free counter for " THE_EVENT " %s" REMEDY "%s%s", event,
                held ? "beside the set's other events" : "because other sets or programs hold them all",
                held ? "count fewer at once, or call PAPI_set_multiplex" : "stop one of those",
                watchdog_advice());
}

int refusal_terms_do_not_fit(const char *event)
{
    return fail(PAPI_ECNFLCT,
                "cannot count %.128s: " CAUSE
                "the terms of a difference must be counted at the same time, even when "
                "multiplexing, and there are too few free counters for that" REMEDY
                "count the terms as separate events%s",
                event, watchdog_advice());
}

int refusal_branch_trace(const char *event)
{
    return fail(PAPI_ENOSUPP,
                THE_EVENT
                " cannot overflow at every branch, because Intel's driver would then trace branches "
                "and not interrupt" REMEDY "use a threshold of 2 or more",
                event);
}

/* Before Linux 5.8, counting had no capability of its own. */
static const char *capability_name(void)
{
    enum { PERFMON = 38 };
    long long last = PERFMON;
    file_read_number(&last, "/proc/sys/kernel/cap_last_cap");
    return last < PERFMON ? "SYS_ADMIN" : "PERFMON";
}

int refusal_of_encoding(const char *event, const struct perf_encoding *encoding)
{
    if (encoding->refusal_kind == TALLY_FAILURE_NO_PMU)
        return refusal_no_pmu(event);
    failure_record_as(encoding->refusal_kind, PAPI_ENOEVNT, "cannot count %.128s: " CAUSE "%s", event,
                      encoding->refusal);
    return encoding->refusal_remedy ? fail_with_remedy(PAPI_ENOEVNT, "%s", encoding->refusal_remedy)
                                    : PAPI_ENOEVNT;
}

static bool process_is_filtered(void)
{
    char *status;
    if (file_load(&status, 1 << 20, "/proc/self/status") < 0)
        return true;
    const char *const line = strstr(status, "Seccomp:");
    const bool filtered = line && strtol(line + strlen("Seccomp:"), NULL, 10) != 0;
    free(status);
    return filtered;
}

static bool needs_core_pmu(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
           attr->type == PERF_TYPE_RAW;
}

/* For a user who is kept from perf_event altogether. It is the same for every event, so that reports can say
 * it once. */
static const char *instrumentation_advice(pid_t pid)
{
    return pid != -1 ? ", or for a hardware event " BY_INSTRUMENTATION : "";
}

static int refusal_by_filter(const char *event, const char *advice)
{
    return fail(PAPI_EPERM,
                "cannot count %.128s: " CAUSE
                "a seccomp filter, such as a container's, blocks perf_event_open" REMEDY
                "start the container with `--cap-add %s`, or with a seccomp profile that allows the call%s",
                event, capability_name(), advice);
}

static int refusal_by_policy(const char *event, const struct perf_event_attr *attr, pid_t pid)
{
    const int needed = pid == -1 ? 0 : !attr->exclude_kernel ? 1 : 2;
    const char *const why[] = {"a whole CPU", "in kernel mode", "at all"};
    long long level;
    const bool known = file_read_number(&level, "/proc/sys/kernel/perf_event_paranoid") == 0;
    if (known && level > needed)
        /* Debian's and Ubuntu's levels above 2 ignore CAP_PERFMON. */
        return fail(PAPI_EPERM,
                    "cannot count %.128s: " CAUSE
                    "kernel.perf_event_paranoid is %lld, which forbids this user to count "
                    "%s" REMEDY "run `sudo sysctl kernel.perf_event_paranoid=%d`%s%s",
                    event, level, why[level > 2 ? 2 : needed], needed,
                    level > 2 ? instrumentation_advice(pid) : ", or give the program CAP_",
                    level > 2 ? "" : capability_name());
    if (pid > 0)
        return fail(PAPI_EPERM,
                    "cannot count %.128s in " CAUSE
                    "thread %d: it belongs to another user or is set-uid" REMEDY
                    "run as its owner, or with CAP_%s",
                    event, (int)pid, capability_name());
    return fail(PAPI_EPERM,
                "cannot count %.128s: " CAUSE
                "a security policy (SELinux, AppArmor or lockdown) or the PMU's driver "
                "forbids it" REMEDY "see the audit log, or run with CAP_%s",
                event, capability_name());
}

static bool cpu_is_online(int cpu)
{
    int *cpus;
    const int count = file_read_cpus(&cpus, "/sys/devices/system/cpu/online");
    bool online = count < 0;
    for (int i = 0; i < count; i++)
        online |= cpus[i] == cpu;
    free(cpus);
    return online;
}

static int refusal_choose(int error, const char *event, const struct perf_event_attr *attr, pid_t pid,
                          int cpu)
{
    if (error == EMFILE || error == ENFILE || error == ENOMEM)
        return fail_system(error, "cannot open a counter for " THE_EVENT, event);
    if (error == ESRCH)
        return fail(PAPI_EINVAL, "cannot count %.128s: " CAUSE "there is no thread %d", event, (int)pid);
    /* No permission would help without a PMU, so say that first. */
    const bool lacks_pmu = needs_core_pmu(attr) && pmu_core_count() == 0;
    if ((error == EPERM || error == ENOSYS) && process_is_filtered())
        return lacks_pmu ? refusal_no_pmu(event) : refusal_by_filter(event, instrumentation_advice(pid));
    if (error == ENOSYS)
        return fail(PAPI_ENOSUPP,
                    "cannot count %.128s: " CAUSE "this kernel has no perf_event_open" REMEDY
                    "use one built with CONFIG_PERF_EVENTS%s",
                    event, instrumentation_advice(pid));
    if (lacks_pmu)
        return refusal_no_pmu(event);
    if (error == EACCES || error == EPERM)
        return refusal_by_policy(event, attr, pid);
    if (error == EBUSY || error == ENOSPC)
        return refusal_no_counter(event, 0);
    if ((error == ENODEV || error == EINVAL) && cpu >= 0 && !cpu_is_online(cpu))
        return fail(PAPI_EINVAL, "cannot count " THE_EVENT " on CPU %d, which is offline or does not exist",
                    event, cpu);
    if (error != ENOENT && error != EOPNOTSUPP && error != EINVAL && error != ENODEV && error != ENXIO)
        return fail_system(error, "cannot open a counter for " THE_EVENT, event);
    if (attr->sample_period && error != ENOENT)
        return fail(
            PAPI_ENOSUPP,
            THE_EVENT " cannot interrupt on this machine" REMEDY "%ssample it with PAPI_OVERFLOW_FORCE_SW",
            event, attr->sample_period < HIGHEST_PERIOD_FLOOR ? "try a threshold of 128 or more, or " : "");
    return fail(PAPI_ENOEVNT,
                "this CPU and kernel do not count " THE_EVENT REMEDY "`tally list` shows what they do",
                event);
}

int refusal_explain(int error, const char *event, const struct perf_event_attr *attr, pid_t pid, int cpu)
{
    const int code = refusal_choose(error, event, attr, pid, cpu);
    errno = error;
    return code;
}
