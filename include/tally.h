/* Tally's additions to PAPI. Results are PAPI_OK or a PAPI_E* code, as in <papi.h>.
 *
 * A struct that a call fills starts with `size`, which the caller sets to its sizeof. Later releases
 * add fields only at the end of a struct, and values only at the end of an enum. */
#ifndef TALLY_H
#define TALLY_H

#include "papi.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
/* In C++, GCC would warn that tally_event_facts names both a struct and a call, as `stat` does. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#endif

/* ---- Failures ---- */

/* Why the last call that failed on this thread did so, and what to do about it.
 * Never NULL. The text lasts until this thread's next call into the library. */
const char *tally_last_error(void);

/* What sort of thing went wrong. It says more than the result code: PAPI_ENOEVNT, for one, stands both
 * for a misspelt name and for a machine with no counters. */
enum tally_failure_kind {
    TALLY_FAILURE_NONE,               /* no call has failed on this thread */
    TALLY_FAILURE_BAD_INPUT,          /* an argument, a formula or a file is wrong */
    TALLY_FAILURE_WRONG_STATE,        /* the call came at the wrong time, as a stop before a start */
    TALLY_FAILURE_UNKNOWN_EVENT,      /* no event has that name or code */
    TALLY_FAILURE_NO_PMU,             /* the machine has no hardware counters, as in most virtual machines */
    TALLY_FAILURE_UNSUPPORTED,        /* this CPU, kernel or component cannot do it */
    TALLY_FAILURE_PERMISSION,         /* this user may not do it */
    TALLY_FAILURE_NO_COUNTER,         /* every counter that could count the event is taken */
    TALLY_FAILURE_COMPONENT_DISABLED, /* the event's component is turned off, or lacks its device or driver */
    TALLY_FAILURE_STUCK_COUNTER,      /* the counter opens, but would never move */
    TALLY_FAILURE_COUNTS_LOST,        /* counting began, and its results cannot be had */
    TALLY_FAILURE_SHORTAGE,           /* memory or file descriptors ran out, which may pass */
    TALLY_FAILURE_SYSTEM /* a system call failed for another reason, or the library is at fault */
};

/* A failure, taken apart. No string is NULL, and they last as long as tally_last_error()'s. */
struct tally_failure {
    size_t size;
    int code; /* the PAPI_E* result */
    enum tally_failure_kind kind;
    const char *sentence; /* all of it, as tally_last_error() gives it */
    const char *cause;    /* why, in the same words for every event that fails for that reason */
    const char *remedy;   /* what to do about it, or "" */
};

/* Describes the last call that failed on this thread. Needs no PAPI_library_init. It gives PAPI_EINVAL
 * if `failure` is NULL or its size is not set, and never replaces the failure that it describes.
 *
 *     struct tally_failure failure = {.size = sizeof failure};
 *     tally_last_failure(&failure);
 */
int tally_last_failure(struct tally_failure *failure);

/* PAPI_OK if the component with this index works here. Otherwise it fails, with the component's
 * `disabled` code and its reason, which tally_last_failure can then take apart. */
int tally_query_component(int component);

/* ---- What an event's numbers mean ---- */

/* What one reading covers. Readings of threads or processes add up. Those of any later scope take in
 * every program, so two threads that read one at once have counted the same thing twice. */
enum tally_scope {
    TALLY_SCOPE_THREAD,  /* one thread */
    TALLY_SCOPE_PROCESS, /* a process, or a thread with the threads and processes that it creates */
    TALLY_SCOPE_PACKAGE, /* one processor package */
    TALLY_SCOPE_MACHINE, /* the whole machine */
    TALLY_SCOPE_DEVICE,  /* one device, such as a GPU */
    TALLY_SCOPE_CPU      /* whatever runs on one CPU */
};

/* How readings combine. */
enum tally_aggregation {
    TALLY_AGGREGATION_SUM,   /* a count, which adds up over time, and over whatever its scope keeps apart */
    TALLY_AGGREGATION_LEVEL, /* a gauge, such as a temperature, which holds only for the time of reading */
    TALLY_AGGREGATION_RATIO  /* a formula that does not add up: combine its terms, and work it out again */
};

/* Which well-known quantity an event is, however its name is spelt. An event that counts only a part of
 * one, such as the cycles of one type of core, has no role. */
enum tally_role {
    TALLY_ROLE_NONE,
    TALLY_ROLE_CLOCK,            /* nanoseconds on a CPU */
    TALLY_ROLE_CYCLES,           /* at the core's changing rate */
    TALLY_ROLE_REFERENCE_CYCLES, /* at a fixed rate */
    TALLY_ROLE_INSTRUCTIONS,
    TALLY_ROLE_BRANCHES,
    TALLY_ROLE_BRANCH_MISSES,
    TALLY_ROLE_CACHE_REFERENCES, /* at the level that the kernel's generic event counts */
    TALLY_ROLE_CACHE_MISSES,     /* at the same level */
    TALLY_ROLE_FP_OPERATIONS,    /* of every precision */
    TALLY_ROLE_FP_INSTRUCTIONS,
    TALLY_ROLE_CONTEXT_SWITCHES,
    TALLY_ROLE_PAGE_FAULTS, /* minor and major */
    TALLY_ROLE_ENERGY,      /* of any part of the machine, in the event's unit */
    TALLY_ROLE_MIGRATIONS,
    TALLY_ROLE_MINOR_FAULTS,
    TALLY_ROLE_MAJOR_FAULTS,
    TALLY_ROLE_POWER /* what a device is drawing, and not a limit on that */
};

/* How a reading is arrived at. tally_read tells for how much of the time each was really counted. */
enum tally_basis {
    TALLY_BASIS_COUNTED,
    TALLY_BASIS_ESTIMATED, /* the set multiplexes it, so it is scaled up from any part of the time */
    TALLY_BASIS_MODELLED,  /* a model or a simulation works it out */
    /* It is measured while the program runs under instrumentation, and takes in what that costs. */
    TALLY_BASIS_INSTRUMENTED
};

/* What raises an event. */
enum tally_event_kind {
    TALLY_EVENT_HARDWARE,   /* a CPU core */
    TALLY_EVENT_SOFTWARE,   /* the kernel, as one of perf's software events */
    TALLY_EVENT_TRACEPOINT, /* a tracepoint in the kernel */
    TALLY_EVENT_UNCORE,     /* another PMU, such as a memory controller's */
    TALLY_EVENT_SYSTEM,     /* a sensor, a driver, or the kernel's accounts in /proc and /sys */
    TALLY_EVENT_PROGRAM,    /* the program's own libraries */
    TALLY_EVENT_MIXED       /* several of those, through a formula */
};

/* All that is needed to read an event's numbers rightly. What it points to lasts until PAPI_shutdown. */
struct tally_event_facts {
    size_t size;
    const char *name;
    const char *unit;        /* such as "ns" or "bytes"; "" for a plain count */
    const char *description; /* may be "" */
    enum tally_event_kind kind;
    enum tally_scope scope; /* of a formula, the widest among its terms */
    enum tally_aggregation aggregation;
    enum tally_role role;
    enum tally_basis basis;
    /* Which of PAPI_DOM_USER and PAPI_DOM_KERNEL are really counted, after the name's modifiers, the set's
     * domain and what the kernel does regardless: the clocks always count both. Of a formula, those of
     * any term. 0 where modes mean nothing, as for energy. */
    int modes;
    int data_type; /* the PAPI_DATATYPE_* of what PAPI_read gives */
    /* Whether PAPI_overflow can follow it by interrupt rather than by timer. A PMU whose interrupt is
     * missing, as in some virtual machines, shows only when it is tried. */
    int can_interrupt;
    /* Whether the scheduler raises it, so that a signal for each overflow would cut sleeps short. */
    int in_scheduler;
    /* Infix over the names of native events, as in "{a} + 2 * {b}", for tally_formula_compile. NULL for
     * a plain event. */
    const char *formula;
    /* The codes of those native events, in the order of tally_formula_term. A plain event has one. */
    int term_count;
    const int *terms;
    /* For any spelling of one of the kernel's generic events, with no modifier, the name that perf gives
     * it, such as "task-clock". Otherwise NULL. */
    const char *generic_name;
    /* Whether the kernel refuses this user the event, or a term of it, so that it comes from the CPU clocks
     * and getrusage instead. */
    int from_rusage;
    /* Whether it can be read only when the other processes that it counts have ended. */
    int needs_children_ended;
};

/* The facts of an event as `set` counts it, or would if it were added. With PAPI_NULL for `set`, they
 * are those under the default options. No counter is opened, so success does not show that the event
 * can be counted. It fails for a preset or a user's event that this machine has no formula for.
 *
 *     struct tally_event_facts facts = {.size = sizeof facts};
 *     tally_event_facts(set, PAPI_TOT_CYC, &facts);
 */
int tally_event_facts(int set, int code, struct tally_event_facts *facts);

/* For a profiler that opens its own sampling events: fills in the type, the configuration, the precision and
 * the modes of a plain event that can interrupt, and clears the rest. Set attr->size first. A hybrid CPU has
 * one for each type of core, from `index` 0; past the last, the result is PAPI_ENOEVNT. */
struct perf_event_attr;
int tally_event_attr(int code, int index, struct perf_event_attr *attr);

/* The words that files hold for these values, such as "thread", "sum", "branch-misses", "counted",
 * "hardware" and "no-pmu". Values run from 0, and the word is NULL past the last. */
const char *tally_scope_name(enum tally_scope scope);
const char *tally_aggregation_name(enum tally_aggregation aggregation);
const char *tally_role_name(enum tally_role role);
const char *tally_basis_name(enum tally_basis basis);
const char *tally_event_kind_name(enum tally_event_kind kind);
const char *tally_failure_kind_name(enum tally_failure_kind kind);

/* ---- Formulas ----
 *
 * The engine that derived events run on, for any numbers. These calls need no PAPI_library_init, and
 * threads may share a compiled formula. */

struct tally_formula;

/* Compiles infix text, such as "100 * {branch-misses} / branches". It may hold numbers, parentheses, the
 * operators + - * / %, `#` for the CPU's clock rate in hertz, and terms. A term is any text in braces,
 * or a bare name. A hyphen between a bare name and a letter is part of the name, so write "a - b" to
 * subtract. Text that is no formula gives PAPI_EINVAL, and too many terms give PAPI_ECOUNT. */
int tally_formula_compile(const char *text, struct tally_formula **formula);

/* The formula's distinct terms, in the order in which they first appear, and without their braces. The
 * name is NULL past the last. */
int tally_formula_term_count(const struct tally_formula *formula);
const char *tally_formula_term(const struct tally_formula *formula, int index);

/* The formula's value, given one number for each term. NaN after a division by zero, or from a NaN. */
double tally_formula_evaluate(const struct tally_formula *formula, const double *terms);

/* The same value, with the interval that it has when each term lies between its entries in `lows` and
 * `highs`. An end that is not known, as when a divisor may be zero, is infinite. */
double tally_formula_interval(const struct tally_formula *formula, const double *terms, const double *lows,
                              const double *highs, double *low, double *high);

/* Releases a formula and its terms' names. NULL is allowed. */
void tally_formula_free(struct tally_formula *formula);

/* ---- Counting ---- */

/* PAPI_read with more to say. `values` get ratios unrounded, and NaN for a
 * division by zero. `shares` get the part of the time, from 0 to 1, that each
 * event was on a counter; one that never was has share 0 and value NaN.
 * `counts` get what PAPI_read gives. Any of the three may be NULL. */
int tally_read(int set, long long *counts, double *values, double *shares);

/* tally_read, with a 95% interval for each value in `lows` and `highs`, which must not be NULL. A value
 * that was counted all the time is both ends of its interval, and a NaN has NaN for both. An estimate's
 * interval rests on how its rate changed between the reads, of any kind, since the last start or reset.
 * So read a multiplexed set as it runs, best about every 10 ms. An end that the reads do not show is
 * infinite, as the upper one is after fewer than five. */
int tally_read_intervals(int set, long long *counts, double *values, double *shares, double *lows,
                         double *highs);

/* PAPI_start for an attached set, but counting begins at the target's next exec. Events that come from
 * getrusage cannot wait for that, and count at once. */
int tally_start_on_exec(int set);

/* PAPI_add_event, but if the set multiplexes, the event takes its turns together with the one before it.
 * It fails with PAPI_ECNFLCT if they do not fit on the counters at once. */
int tally_add_to_group(int set, int code);

/* Makes a set that has PAPI_CPU_ATTACH count only what one control group runs on that CPU. `folder` is a
 * descriptor of the group's folder, and must stay open while the set has events. Events of a whole package,
 * such as energy, still count all of it. */
int tally_attach_cgroup(int set, int folder);

/* Since the set was started: overflows for which no handler ran, whatever the cause,
 * and the times that sampling was slowed as too frequent. Either may be NULL. */
int tally_overflow_losses(int set, long long *lost, long long *throttled);

/* ---- Defining and listing events ---- */

/* Defines events from text in the format of $PAPI_USER_EVENTS_FILE. `origin`
 * stands for the file name in messages; if it is "", they give no file or line.
 * A bad line gives PAPI_EINVAL, and the other lines still load. */
int tally_define_events(const char *text, const char *origin);

/* For PAPI_enum_event: like PAPI_ENUM_FIRST and PAPI_ENUM_EVENTS, but native
 * events that cannot be counted here are included, as are components' presets and those newer than PAPI 7.2.
 */
enum { TALLY_ENUM_FIRST_KNOWN = 0x100, TALLY_ENUM_KNOWN };

/* The CPU models that have a preset table, from index 0; NULL past the last. */
const char *tally_cpu_model(int index);

/* How `model` counts a preset, or this machine if `model` is NULL: the formula
 * in the vendor's event names, and where it comes from. Both buffers hold
 * PAPI_HUGE_STR_LEN bytes. PAPI_ENOEVNT if it has no such preset. */
int tally_describe_preset(const char *model, int code, char *formula, char *origin);

/* ---- NVIDIA's chips ----
 *
 * These ask NVIDIA's CUPTI library about any chip that it knows, and need no GPU. A chip's name, such as
 * "GH100", may be in any letter case. One that CUPTI does not know gives PAPI_EINVAL. */

/* The name of a chip, from index 0. PAPI_ENOEVNT past the last, and PAPI_ENOSUPP with no usable CUPTI. */
int tally_gpu_chip(int index, const char **name);

/* A preset, or a metric in its usual form. The strings last until any thread's next tally_gpu_metric. */
struct tally_gpu_metric {
    size_t size;
    const char *name; /* a metric's is in CUPTI's spelling, without "cuda:::" */
    const char *unit, *description;
    const char *formula; /* of a preset that the chip has; otherwise NULL */
    const char *refusal; /* NULL, or why it cannot be counted truly */
    int is_preset;
};

/* A chip's presets and then its metrics, from index 0. PAPI_ENOEVNT past the last. */
int tally_gpu_metric(const char *chip, int index, struct tally_gpu_metric *metric);

/* Returns how many passes over the same work the chip needs for these metrics and presets together. An event
 * set has only one. PAPI_EMULPASS if CUPTI does not count them together in any number. */
int tally_gpu_passes(const char *chip, const char *const *names, int count);

#ifdef __GNUC__
#pragma GCC diagnostic pop
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
