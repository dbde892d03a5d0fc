#include "doctor/examine.h"

#include "doctor/gpus.h"

#include "collect/instrumentation.h"
#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/text.h"
#include "common/workload.h"

#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { TRIAL_PAGES = 64 };

/* Records the result of a call into the library. */
static bool tried(struct findings *findings, const char *subject, int result, const char *benefit)
{
    return findings_add(findings, COUNTING, subject, result == PAPI_OK,
                        xstrdup(result == PAPI_OK ? benefit : cause_of_last_failure()));
}

/* LONG_MIN if it cannot be read. */
static long setting_read(const char *path)
{
    char text[32], *end;
    FILE *file = fopen(path, "re");
    if (!file)
        return LONG_MIN;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    long value = strtol(text, &end, 10);
    return end == text ? LONG_MIN : value;
}

static void machine_examine(struct findings *findings)
{
    const PAPI_hw_info_t *hw = PAPI_get_hardware_info();
    if (hw)
        findings_add(findings, MACHINE, "CPU", true,
                     xasprintf("%s, %d CPU%s%s", hw->model_string, hw->totalcpus,
                               hw->totalcpus == 1 ? "" : "s",
                               hw->virtualized ? ", in a virtual machine" : ""));
    struct utsname system = {0};
    uname(&system);
    char *kernel = xasprintf("%s %s on %s", system.sysname, system.release, system.machine);
    long paranoid = setting_read("/proc/sys/kernel/perf_event_paranoid");
    findings_add(findings, MACHINE, "Kernel", true,
                 paranoid == LONG_MIN ? xstrdup(kernel)
                                      : xasprintf("%s, perf_event_paranoid %ld", kernel, paranoid));
    free(kernel);
    findings_add(findings, MACHINE, "User", true,
                 geteuid() == 0 ? xstrdup("root") : xasprintf("uid %u", geteuid()));

    Dl_info library;
    char *path = dladdr(PAPI_strerror(PAPI_OK), &library) ? realpath(library.dli_fname, NULL) : NULL;
    findings_add(findings, MACHINE, "Library", true,
                 xasprintf("Tally %s%s%s", TALLY_VERSION, path ? ", " : "", path ? path : ""));
    free(path);
}

/* Counts over a little work, in a set that is then freed. A zero would be a counter that only
 * pretends, as under some hypervisors. */
static bool counting_try(struct findings *findings, const char *subject, int set, const char *event,
                         const char *benefit)
{
    long long count = 0;
    int result = PAPI_add_named_event(set, event);
    if (result == PAPI_OK && (result = PAPI_start(set)) == PAPI_OK) {
        workload_page_faults(TRIAL_PAGES);
        result = PAPI_stop(set, &count);
    }
    bool works =
        result == PAPI_OK && count == 0
            ? findings_add(findings, COUNTING, subject, false,
                           xasprintf("%s opens, but stays at 0; `tally check` tests each event", event))
            : tried(findings, subject, result, benefit);
    trial_set_free(set);
    return works;
}

static bool hardware_try(struct findings *findings)
{
    const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
    char *pmus = cpu ? catalog_pmu_names(cpu) : xstrdup("");
    char *benefit = xasprintf("%d at once (%s)", catalog_hardware_counters(), pmus);
    bool works = counting_try(findings, "Hardware counters", trial_set_new(), "cycles", benefit);
    free(benefit);
    free(pmus);
    return works;
}

static void presets_examine(struct findings *findings)
{
    int total = 0, available = 0;
    for (struct walk walk = walk_presets(); walk_next(&walk); total++)
        available += PAPI_query_event(walk.code) == PAPI_OK;
    findings_add(findings, COUNTING, "Presets", available > 0,
                 xasprintf("%d of %d; `tally list --all preset` says why not the rest", available, total));
}

static void fast_reads_examine(struct findings *findings)
{
#ifdef __aarch64__
    static const char fix[] = "run `sudo sysctl kernel.perf_user_access=1`, which needs Linux 5.17";
#else
    static const char fix[] = "run `echo 1 | sudo tee /sys/bus/event_source/devices/cpu*/rdpmc`";
#endif
    const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
    bool works = cpu && cpu->fast_counter_read;
    findings_add(findings, COUNTING, "User-space reads", works,
                 works ? xstrdup("PAPI_read makes no system call")
                       : xasprintf("each read is a system call; %s", fix));
}

static void watchdog_examine(struct findings *findings)
{
    if (setting_read("/proc/sys/kernel/nmi_watchdog") == 1)
        findings_add(findings, COUNTING, "Every counter free", false,
                     xstrdup("the NMI watchdog holds one; run `sudo sysctl kernel.nmi_watchdog=0`"));
}

static void vendor_names_examine(struct findings *findings)
{
    void *library = dlopen("libpfm.so.4", RTLD_LAZY);
    findings_add(
        findings, COUNTING, "Vendor event names", library,
        xstrdup(library ? "from libpfm4" : "libpfm4 is missing; on Debian, run `sudo apt install libpfm4`"));
    if (library)
        dlclose(library);
}

static bool is_from_rusage(const char *event)
{
    int code;
    struct tally_event_facts facts = {.size = sizeof facts};
    return PAPI_event_name_to_code(event, &code) == PAPI_OK &&
           tally_event_facts(PAPI_NULL, code, &facts) == PAPI_OK && facts.from_rusage;
}

static void sample_ignore(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

static void sampling_try(struct findings *findings, const char *event)
{
    int set = trial_set_new(), code, result = PAPI_event_name_to_code(event, &code);
    if (result == PAPI_OK && (result = PAPI_add_event(set, code)) == PAPI_OK)
        result = PAPI_overflow(set, code, INT_MAX, 0, sample_ignore);
    if (result == PAPI_OK)
        result = PAPI_start(set);
    char *benefit = xasprintf("on %s%s, for PAPI_overflow and tally record", event,
                              is_from_rusage(event) ? ", by timer" : "");
    tried(findings, "Sampling", result, benefit);
    free(benefit);
    trial_set_free(set);
}

static void whole_cpu_try(struct findings *findings)
{
    int set = trial_set_new(), cpu = sched_getcpu();
    int result = PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, cpu < 0 ? 0 : cpu}});
    if (result == PAPI_OK)
        result = PAPI_add_named_event(set, "cpu-clock");
    tried(findings, "Whole CPUs", result, "everything that runs on a CPU");
    trial_set_free(set);
}

static void tracepoints_try(struct findings *findings)
{
    const int result = PAPI_query_named_event("sched:sched_switch");
    struct tally_failure failure = {.size = sizeof failure};
    tally_last_failure(&failure);
    /* Every kernel with tracepoints has this one, so the name is not at fault. */
    if (result != PAPI_OK && failure.kind == TALLY_FAILURE_UNKNOWN_EVENT)
        findings_add(findings, COUNTING, "Tracepoints", false, xstrdup(failure.remedy));
    else
        tried(findings, "Tracepoints", result, "such as sched:sched_switch");
}

static void user_events_examine(struct findings *findings)
{
    char *path = getenv("PAPI_USER_EVENTS_FILE");
    if (path && *path)
        tried(findings, "User-defined events",
              PAPI_set_opt(PAPI_USER_EVENTS_FILE, &(PAPI_option_t){.events_file = path}), path);
}

/* Every kernel with perf_event has alignment-faults, and nothing stands in for it. */
static bool fallback_examine(struct findings *findings)
{
    tried(findings, "perf_event", PAPI_query_named_event("alignment-faults"), "software events");
    const bool works =
        counting_try(findings, "Software events", trial_set_new(), "task-clock",
                     "only task-clock, page faults and context switches, from the CPU clocks and "
                     "getrusage, in user and kernel mode together");
    hardware_try(findings);
    if (works)
        sampling_try(findings, "task-clock");
    user_events_examine(findings);
    return works;
}

/* Returns whether anything can be counted. What depends on something that failed is not tried. */
static bool counting_examine(struct findings *findings)
{
    if (is_from_rusage("task-clock"))
        return fallback_examine(findings);
    if (!counting_try(findings, "Software events", trial_set_new(), "task-clock",
                      "task-clock, page-faults and the like"))
        return false;
    bool has_hardware = hardware_try(findings);
    if (has_hardware) {
        presets_examine(findings);
        vendor_names_examine(findings);
        fast_reads_examine(findings);
        watchdog_examine(findings);
    }
    sampling_try(findings, has_hardware ? "cycles" : "task-clock");
    tried(findings, "Kernel mode", PAPI_query_named_event("page-faults:k"),
          "work in the kernel, and context switches");
    if (is_from_rusage("context-switches"))
        tried(findings, "Context switches", PAPI_query_named_event("context-switches"), "from getrusage");
    whole_cpu_try(findings);
    tracepoints_try(findings);
    user_events_examine(findings);
    return true;
}

static void instrumentation_examine(struct findings *findings)
{
    const char *const why = instrumentation_why_missing();
    findings_add(
        findings, COUNTING, "Instrumentation", !why,
        xstrdup(why ? why
                : getenv(INSTRUMENT_SESSION_VARIABLE)
                    ? "in use; the CPU's events come from it"
                    : "counts with no hardware counters; run `tally instrument -- PROGRAM` or `tally stat "
                      "--instrument -- COMMAND`"));
}

static void components_examine(struct findings *findings)
{
    const PAPI_component_info_t *component;
    for (int i = 1; (component = catalog_component(i)); i++) {
        const int count = component->num_native_events;
        const bool works = tally_query_component(i) == PAPI_OK;
        char *detail =
            !works       ? xstrdup(cause_of_last_failure())
            : count == 0 ? xstrdup(component->description)
                         : xasprintf("%s (%d event%s)", component->description, count, count == 1 ? "" : "s");
        if (works && component->partially_disabled)
            text_append(&detail, "; ", component->partially_disabled_reason);
        findings_add(findings, COMPONENTS, component->name, works, detail);
    }
}

bool doctor_examine(struct findings *findings)
{
    machine_examine(findings);
    const bool can_count = counting_examine(findings);
    instrumentation_examine(findings);
    gpus_examine(findings);
    components_examine(findings);
    return can_count;
}
