/* A set's counters in the kernel: the operations on counters of every component whose
 * natives are a struct perf_encoding. open.c builds them, run.c toggles them, and read.c reads. */
#pragma once

#include "components/component.h"
#include "components/perf_event/facts.h"
#include "components/perf_event/fault_watch.h"
#include "components/perf_event/group.h"
#include "components/perf_event/probe.h"
#include "components/perf_event/switch_counts.h"
#include "components/perf_event/task_clock.h"

#include <stdatomic.h>

enum { USER_READS_MAX = WATCHED_CHANNELS_MAX };

/* What a user-space read needs of one event, packed for the loop. */
struct user_counter {
    const volatile struct perf_event_mmap_page *page;
    uint64_t unused_bits;
};

struct perf_channel {
    double scale; /* 0 for none */
    bool real;    /* reported as the bits of a double */
};

struct perf_counters {
    /* The one thread whose CPU holds these counters, if all can be read there; else 0. */
    uintptr_t reader;
    const struct user_counter *user_end;
    struct user_counter user[USER_READS_MAX]; /* by channel */
    /* In place of `reader`, if some channels are a clock, page faults or switches, which that thread can
     * often work out from its last read through the kernel. */
    uintptr_t software_reader;
    atomic_bool running;
    atomic_bool synchronizing; /* that thread is changing `clock`, `faults` and `switches` */
    int clock_channel;
    struct task_clock clock;
    struct fault_watch faults;
    struct switch_counts switches;

    struct target target;
    struct group *groups;
    int group_count;
    struct perf_channel *channels;
    int channel_count;
    int bundle;
    struct counter_demand demand; /* on the core PMU, unless the CPU is hybrid */
    bool hybrid;
    bool plain; /* one group, whose events are the channels, unscaled */

    /* See run.c. */
    bool competes; /* holds counters of the core PMU on this thread */
    uint64_t mark, proven_beside;
    _Atomic uint64_t *running_in;
    bool shares;  /* has counters of the core PMU that any thread's lease could take from it */
    bool sharing; /* and is running */
    bool may_lease;
    struct lease *lease; /* it may have ended since */
    int stops;           /* by system call, since `stops_since` */
    int64_t stops_since;
};

/* Only then are the counters on the CPU that runs the caller. On a hybrid CPU the thread
 * could move, mid-read, to a core that faults on the other type's counter number. */
static inline bool counts_caller_alone(const struct perf_counters *self)
{
    const struct target *const target = &self->target;
    return target->granularity == PAPI_GRN_THR && !target->attached && !target->inherit &&
           !target->multiplex && !self->hybrid;
}

int perf_counters_create(const struct target *target, counters_t **counters);
int perf_counters_add(counters_t *counters, const struct counter_request *request);
void perf_counters_destroy(counters_t *counters, bool forked);
int perf_counters_interrupts(counters_t *counters, int channel, struct interrupt *sources, int room);
bool perf_sampling_attr(const struct native *native, int domain, int index, struct perf_event_attr *attr);

void perf_counters_prepare(counters_t *counters, bool sampled);
int perf_counters_start(counters_t *counters);
int perf_counters_stop(counters_t *counters);
bool perf_counters_linger(counters_t *counters);
int perf_counters_recover(counters_t *counters);
/* Whether a running set may hold counters of the core PMU on the calling thread. */
bool perf_thread_is_crowded(void);
/* Notes that the events changed, so that earlier proofs no longer hold. */
void perf_counters_changed(struct perf_counters *counters, bool proven);
/* Disables any groups that a stop left enabled. */
void perf_counters_settle(struct perf_counters *counters);
void perf_counters_leave(struct perf_counters *counters, bool forked);

/* After an add, reads go through the kernel until perf_counters_map finds a quicker way. */
void perf_counters_read_path_reset(struct perf_counters *counters);
void perf_counters_map(struct perf_counters *counters, bool software_too);
bool perf_counters_read_freely(const counters_t *counters);
int perf_counters_read(counters_t *counters, uint64_t *totals, struct coverage *coverage);
int perf_counters_stop_and_read(counters_t *counters, uint64_t *totals);

/* These ask the kernel whether this user may count the target, or count in kernel mode. */
int perf_target_check(const struct target *target);
int perf_kernel_mode_check(void);

#define PERF_COUNTER_OPERATIONS                                                                              \
    .create = perf_counters_create, .add = perf_counters_add, .start = perf_counters_start,                  \
    .stop = perf_counters_stop, .recover = perf_counters_recover, .read = perf_counters_read,                \
    .destroy = perf_counters_destroy, .facts = perf_facts, .pauses = true
