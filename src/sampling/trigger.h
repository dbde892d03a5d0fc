/* The sampling of one event of a set: its source of overflows, and how many calls are due.
 *
 * The source is, in order of preference:
 *
 *   - a dedicated counter for the same event, which may be paused without harm to the set's counts;
 *   - the set's own counter, when the PMU has none to spare;
 *   - a timer, at each tick of which the set is read.
 *
 * A dedicated counter pauses at an overflow, and stays so until the handler has returned. If the
 * signal is slow to arrive, the set's own count shows how many more overflows have passed. */
#pragma once

#include "sampling/exclusion.h"
#include "sampling/governor.h"
#include "sampling/ring.h"
#include "sets/eventset.h"

#include <time.h>

enum {
    RINGS_MAX = 4,      /* one per type of core */
    POSITIONS_MAX = 64, /* the bits of an overflow vector */
};

struct trigger {
    PAPI_overflow_handler_t handler;
    struct histogram *histogram;
    bool insists_on_interrupts;

    counters_t *dedicated;
    struct ring rings[RINGS_MAX];
    int ring_count; /* 0 for the timer */
    uint64_t period;

    /* These count overflows since the start. */
    atomic_llong accounted; /* those that were found due, and those that a clock skipped */
    atomic_llong delivered;
    long long sampled, skipped;
    uint64_t dedicated_origin; /* its count at the start */

    /* For the set's own counter: its total when the period was set, and how far into one this run began. */
    uint64_t period_origin;
    long long carried;

    bool is_late; /* the last signal came several overflows after its sample */
    void *last_address;

    long long backlog; /* calls that a slow handler left no time for; they get one more chance */

    /* What handlers do to this event. */
    uint64_t excluded;        /* their count of it, at the last resume */
    long long delivered_then; /* the calls made by that time */
    int clean_rounds;         /* how many times in a row they have caused none */
    bool handler_is_heavy;    /* a call causes a good part of a threshold */
    bool anticipated;         /* an overflow has been accounted for ahead of its sample */
    long long awaited;        /* the number of the overflow whose sample the last tick found missing */
};

/* What the triggers of one set share. */
struct sampling {
    atomic_bool armed;
    atomic_bool ending; /* the set is stopping, and calls are overdue */
    atomic_bool untrue; /* the kernel throttled one of the set's own counters */
    bool paused;        /* for handlers */
    bool interrupted;   /* a counter had taken a sample before this pause */
    bool has_counter_source, has_timer_source;
    int counter_signal; /* 0 if the counters can raise none, and the timer polls their rings */
    int timer_signal;   /* 0 if there is no timer */
    timer_t timer;
    struct exclusion *exclusion; /* NULL if no counter of the set follows the thread */
    struct governor governor;
};

/* Why a set is being looked at. */
enum occasion {
    OCCASION_INTERRUPT,
    OCCASION_UNBLOCKED, /* the program has let in the published signal */
    OCCASION_TICK,
    OCCASION_STOP,
};

/* The first member from `member` on that has a trigger, or NULL. */
static inline const struct member *member_triggered(const struct eventset *set, const struct member *member)
{
    while (member < set->members + set->member_count && !member->trigger)
        member++;
    return member < set->members + set->member_count ? member : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is being declared */
#define FOR_EACH_TRIGGER(each, set)                                                                          \
    for (const struct member *each = member_triggered(set, (set)->members); each;                            \
         each = member_triggered(set, each + 1))
#define FOR_EACH_RING(each, trigger)                                                                         \
    for (struct ring *each = (trigger)->rings; each < (trigger)->rings + (trigger)->ring_count; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* All of these are for the thread that is sampled, which has entered the set. */

/* Readies a stopped trigger for a run. */
int trigger_rewind(const struct eventset *set, const struct member *member);

/* Handlers run between these two. */
void trigger_pause(const struct eventset *set, const struct member *member);
void trigger_resume(const struct eventset *set, const struct member *member);
/* True only if the set is sure to have counted nothing since its overflows were collected. */
bool triggers_are_quiet(const struct eventset *set);
/* Doubles the period of a paused trigger. */
void trigger_slow_down(const struct member *member);

/* Each returns the overflows that have newly fallen due on a paused trigger. A timer's is given the
 * count since the start, and says how many thresholds ago the first of them passed. */
long long trigger_collect(const struct eventset *set, const struct member *member, enum occasion occasion,
                          const ucontext_t *context);
long long trigger_collect_timed(const struct member *member, long long count, double *lateness);

/* Where each of the overflows last collected happened, in turn; NULL if that is not known. */
void *trigger_next_address(struct trigger *trigger);

/* How far the accounts are behind this count since the start, in overflows. */
static inline long long trigger_arrears(const struct member *member, long long count)
{
    return (count + member->trigger->carried) / (long long)member->threshold - member->trigger->accounted;
}
