/* The spellings of perf_event names, one names_*.c file each. For those files only. */
#pragma once

#include "components/component.h"
#include "components/perf_event/encoding.h"
#include "components/perf_event/pmu.h"

#include <stddef.h>

/* PERF_COUNT_SW_CGROUP_SWITCHES, which headers before Linux 5.13 lack. */
enum { SW_CGROUP_SWITCHES = 11 };

/* A name on its way to an encoding. */
struct naming {
    struct native *native;
    bool system_wide; /* the kind of PMU that is wanted */
    struct perf_encoding encoding;
    char refusal[2 * PAPI_2MAX_STR_LEN];
    int domains_on, domains_off; /* from modifiers */
    int guest, host;             /* 1 if asked for, -1 if declined */
};

/* Each gives PAPI_OK, a failure, or NAME_UNKNOWN with `naming` untouched. */
typedef int name_reader(struct naming *naming, const char *name);
name_reader generic_read, raw_read, sysfs_read, alias_read, energy_read, libpfm_read, tracepoint_read;

/* names.c */

/* The new lane, or NULL with the failure recorded. */
struct perf_lane *naming_add_lane(struct naming *naming, const struct pmu *pmu, uint32_t type);
/* The event will be refused when opened. The first reason stands. `remedy` is a constant, or NULL. */
__attribute__((format(printf, 4, 5))) void naming_refuse(struct naming *naming, enum tally_failure_kind kind,
                                                         const char *remedy, const char *format, ...);
__attribute__((format(printf, 2, 3))) void naming_describe(struct naming *naming, const char *format, ...);
__attribute__((format(printf, 3, 4))) int name_visit(name_visitor *visit, void *context, const char *format,
                                                     ...);

/* names_modifiers.c */

/* Applies one modifier, such as "u", "k=0" or "ukp", or gives NAME_UNKNOWN. With `as_perf`, capital
 * letters have perf's meanings; otherwise case does not matter, as in libpfm4. */
int modifier_apply(struct naming *naming, const char *text, size_t length, bool as_perf);
int modifier_fail(const struct naming *naming, const char *text, size_t length);
/* Applies all of ":u:k=0". Anything else there is a failure. */
int modifiers_apply(struct naming *naming, const char *text, bool as_perf);
int modifiers_finish(struct naming *naming);

/* names_generic.c */

int generic_list(bool hardware, name_visitor *visit, void *context);
/* Visits nothing unless `name` is a generic event with masks. */
int generic_list_masks(const char *name, name_visitor *visit, void *context);
/* Encodes a generic hardware event for one PMU. False if `name` is not one. */
bool generic_encode(const char *name, struct perf_lane *lane);

/* names_format.c */

/* Puts `value` in the bits that a format file gives, as in "config:0-7,32-35". */
int format_place(const char *format, const char *term, uint64_t value, struct perf_lane *lane);
/* Applies "event=0x3c,umask=1,edge" to a lane of a known PMU. `naming` gets what aliases say of
 * scale and units, and the name= term. */
int terms_encode(struct naming *naming, struct perf_lane *lane, const char *terms, size_t length);
/* Finds the PMU's alias of this name, in any case, and gives its own spelling; or NAME_UNKNOWN. */
int alias_find(const struct pmu *pmu, const char *name, size_t length, char spelling[PAPI_MAX_STR_LEN]);
/* Whether this file in a PMU's events/ is an event, rather than a scale or the like. */
bool alias_is_event(const char *file);

/* names_sysfs.c */

int aliases_list(bool system_wide, name_visitor *visit, void *context);
/* Whether `pmu` is `unit`, or one of its boxes: uncore_imc_0 is a box of "uncore_imc" and of "imc". */
bool pmu_is_of_unit(const struct pmu *pmu, const char *unit, size_t length);

/* names_files.c */

struct file_event {
    const char *name, *terms, *description;
    const char *unit;        /* its PMU; "" for any core's */
    const char *scale;       /* a number and then units, as in "64Bytes"; or "" */
    struct file_event *next; /* of the same name, on another PMU */
};

/* Loads $TALLY_EVENT_FILES. Only a shortage fails it; other faults are reported on stderr. */
int files_ready(void);
/* `pmu` may be NULL for any. */
const struct file_event *files_find(const char *name, const struct pmu *pmu);
int files_list(bool system_wide, name_visitor *visit, void *context);
/* "; " and why the event was left out, or else why the first list that was skipped was; or "". */
const char *files_fault(const char *name);
void files_forget(void);

/* names_libpfm.c */

bool libpfm_ready(void);
bool libpfm_has_table(const char *name);
int libpfm_list(bool system_wide, name_visitor *visit, void *context);
int libpfm_list_masks(const char *name, name_visitor *visit, void *context);
void libpfm_forget(void);

/* names_tracepoint.c */

int tracepoints_list(name_visitor *visit, void *context);

/* names_arm.c */

/* Refuses an event that an Arm PMU would accept and never count, and respells one that the kernel lacks. */
int arm_check(struct naming *naming, struct perf_lane *lane);
void arm_forget(void);

/* names_energy.c: refuses the events of a power PMU that measures nothing. */
int energy_check(struct naming *naming, const struct pmu *pmu);
