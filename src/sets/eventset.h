/* An event set: a list of events, the options that they are counted under, and their counters.
 *
 * The list and the options are the truth. The counters are a cache of them: any step may
 * close them, and the next start opens them again. */
#pragma once

#include "components/registry.h"
#include "events/event.h"

#include <stdatomic.h>

/* One distinct native event, and where its totals are in a reading. */
struct slot {
    const struct native *native;
    int part;
    int channel, channels; /* within the part */
};

/* The counters that the set has in one component. */
struct part {
    const struct component *component;
    counters_t *counters;
    int first_channel, channel_count;
    bool inherits; /* and so has suspended the library's own thread, which it would count */
};

struct member {
    const struct definition *definition;
    unsigned short slots[EVENT_TERMS_MAX]; /* for each term, while the counters are open */
    bool only_grows;                       /* a count, rather than a ratio or a level */
    bool terms_apart;        /* when multiplexing, only the terms of a difference share a turn */
    bool with_previous;      /* when multiplexing, it shares the turn of the member before it */
    uint64_t threshold;      /* overflow after this many; 0 for never */
    bool by_timer;           /* rather than by interrupt */
    struct trigger *trigger; /* the sampling layer's, if `threshold` is set */
    /* The value at the last stop. */
    atomic_llong count;
    _Atomic double real, share;
    _Atomic double low, high;        /* only when multiplexing */
    value_disposer *_Atomic dispose; /* set while `count` is an address that no caller has been given */
};

/* The bits of eventset.state. */
enum {
    STATE_BASELINE = 3, /* which of the four baselines is in force */
    STATE_RUNNING = 4,
    STATE_DIRECT = 8, /* running, and value i is total i less its baseline */
    STATE_IN_USE = 16,
    STATE_STEP = 32, /* the rest counts changes, so that a reader can tell that it was overtaken */
};

/* eventset.words holds these, each `width` long: the totals, then with `has_coverage` each
 * channel's coverage and each member's highest estimate, then when multiplexing each channel's spans. */
enum { ROW_BASELINES = 0, ROW_START = 4, ROW_STOP, ROW_COUNT };

enum { DIRECT_MAX = 16, CHANNELS_MAX = 2048 };

/* The members hold whole counts, and their `real` and `share` are out of date. */
enum { OUTCOME_COUNTS_ONLY = 1 };

struct eventset {
    /* The read path needs only this first cache line. */
    _Alignas(64) atomic_uint gate; /* see gate.h */
    atomic_uint state;
    int (*direct_read)(counters_t *counters, uint64_t *totals, struct coverage *coverage);
    counters_t *direct_counters;
    _Atomic uint64_t *words;
    size_t width;

    uintptr_t direct_owner; /* the thread that may start and stop it directly; or 0 */
    bool reads_freely;      /* that thread reads it while it runs, so ROW_STOP is not kept */
    bool lingers;           /* the last stop left counters moving, so ROW_STOP is out of date */

    int handle;
    int next_free;
    struct member *members;
    int member_count;

    const struct component *bound; /* from PAPI_assign_eventset_component */
    struct target target;          /* its domain and granularity are 0 until chosen */
    bool cpu_attached;

    struct part *parts;
    int part_count;
    struct slot *slots;
    int slot_count, channel_count;
    bool has_coverage; /* its counters may be off the PMU for part of the time */
    bool open;         /* every member has its counters */
    bool prepared;     /* and `words` is ready for a start */
    bool spoilt;       /* the counters must be opened afresh before the next start */

    /* The thread that the counters count, if they follow the caller. See threads.h. */
    struct thread_record *thread;
    struct eventset *thread_next, **thread_link;
    bool dispensable; /* nothing is lost if the counters close while it is stopped */
    bool has_run;     /* on these counters */
    bool awaits_stop; /* it was running when its thread ended, and the program has yet to stop it */

    atomic_int outcome; /* PAPI_OK, OUTCOME_COUNTS_ONLY, or why the members hold no values */

    const struct sampler_operations *sampler; /* NULL unless a member has a threshold */
    struct sampling *sampling;                /* the sampling layer's, while its sources are open */
    int sampled_part;                         /* then, the part that `sampler` reads; or -1 */
    bool no_spare_counters;                   /* for sampling to have counters of its own */
};

/* How the sampling layer follows a set. The set is locked, except in `arm`, `disarm`, `read` and `check`. */
struct sampler_operations {
    /* Before the set's own counters open, and after. */
    int (*open)(const struct eventset *set);
    int (*prepare)(struct eventset *set);
    int (*arm)(struct eventset *set);
    void (*disarm)(const struct eventset *set);
    /* Stands in for the `read` of the sampled part, and leaves out the handlers' events. */
    int (*read)(const struct eventset *set, uint64_t *totals, struct coverage *coverage);
    /* Fails if sampling has made the counts untrue. */
    int (*check)(const struct eventset *set);
    void (*close)(struct eventset *set, bool forked);
    void (*forget)(struct member *member);
};

static inline _Atomic uint64_t *eventset_row(const struct eventset *set, unsigned row)
{
    return set->words + row * set->width;
}

/* Whether the set's own counters interrupt. Multiplexed ones cannot, being often off the PMU. */
static inline bool eventset_counters_sample(const struct eventset *set)
{
    return set->no_spare_counters && !set->target.multiplex;
}

static inline bool eventset_is_running(const struct eventset *set)
{
    return atomic_load_explicit(&set->state, memory_order_acquire) & STATE_RUNNING;
}

/* members.c: the caller has locked the set, and it is stopped. */
int eventset_add(struct eventset *set, int code);
int eventset_add_to_group(struct eventset *set, int code);
int eventset_remove(struct eventset *set, int code);
/* The member's position, or a failure. Needs only eventset_enter. */
int eventset_position(const struct eventset *set, int code);
int eventset_bind(struct eventset *set, int index);
/* Call after changing a threshold. */
void eventset_thresholds_changed(struct eventset *set);
/* Takes the component's defaults for what has not been chosen. */
struct target eventset_target(const struct eventset *set);
struct target target_complete(struct target target, const struct component *component);
/* Changes the options, and keeps the old ones if the events cannot be counted under the new. */
int eventset_retarget(struct eventset *set, const struct target *target);
/* Makes it as it was when new. */
void eventset_clear(struct eventset *set);

/* running.c: these find the set by its handle. */
int eventset_start(int handle, bool on_exec);
int eventset_stop(int handle, long long *counts);
/* For a locked set that may be running: stops it, keeping its values. */
void eventset_halt(struct eventset *set);

/* reading.c: these too. They take no lock, and are safe in a signal handler. */
int eventset_read_values(int handle, long long *counts, double *reals, double *shares, bool strict);
int eventset_read_intervals(int handle, long long *counts, double *reals, double *shares, double *lows,
                            double *highs);
/* With `sums`, adds the counts to them first. */
int eventset_reset(int handle, long long *sums);
int eventset_write(int handle, const long long *counts);
/* Each member's count since the start, whatever resets came between. The caller has entered. */
int eventset_since_start(const struct eventset *set, long long *counts);

/* lifetime.c */
int eventset_create(int *handle, bool is_private); /* as for table_claim */
int eventset_destroy(int handle);
/* Each start and stop makes the kernel visit all the thread's open events, even stopped ones. So
 * when it has very many idle sets, this closes the counters of the oldest. No set may be locked. */
void eventsets_trim(void);
/* For a stopped set whose descriptors the program has closed, so that its next start opens new ones.
 * False if that loses something: the threads that inherited the old ones. */
bool eventset_drop_counters(int handle);
/* False if a set could not be taken from a call that this one interrupted. */
bool eventsets_shutdown(void);
/* In the child of a fork. */
void eventsets_forked(void);
