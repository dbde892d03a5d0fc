/* Deciding how `tally record` counts each event that was asked for. */
#pragma once

#include "common/event_list.h"
#include "model/model.h"

#include <linux/perf_event.h>

enum { PLAN_EVENTS_MAX = 16, PLAN_PMUS_MAX = 4 };

/* A sample has a value for the number of samples, for each event, and for `wall`. */
enum { PLAN_VALUES_MAX = PLAN_EVENTS_MAX + 2 };

enum counting_method {
    METHOD_SAMPLED,
    METHOD_PROXY,      /* the library reads it for each thread */
    METHOD_SWITCHES,   /* by proxy, from the kernel's records of context switches */
    METHOD_MIGRATIONS, /* likewise */
    METHOD_POOL,       /* by proxy, for the whole machine */
};

/* CPU time is sampled by three clocks and at page faults, which pace.h turns on and off. */
enum clock_pace { PACE_MAIN, PACE_FINE, PACE_COARSE, PACE_FAULTS, PACE_COUNT };

enum { FAULTS_PER_SAMPLE = 251 };

struct planned_event {
    char *name;
    enum counting_method method;
    int threshold;
    double scale; /* from the library's unit to the profile's */
    int counters; /* of the CPU's that it takes */
    struct perf_event_attr attrs[PLAN_PMUS_MAX];
    int attr_count;
};

/* Event N is the profile's metric N + 1. */
struct event_plan {
    struct planned_event events[PLAN_EVENTS_MAX];
    uint32_t count;
    uint32_t clock;        /* the sampled event that stands for CPU time, or NONE */
    uint32_t wall;         /* its metric; there is one if there is a clock */
    bool has_coarse_clock; /* the user named no events, and so asked for no rate */
    char *formulas;        /* definitions from the command line, or NULL */
};

/* Makes a plan from words of the form EVENT[@THRESHOLD] or NAME=FORMULA, proves that the events can be
 * counted together, and gives `model` its metrics. Returns 0, or an exit status after a message. With
 * `quiet`, choices made for the user go unsaid. Free the plan in either case. */
int plan_events(struct event_plan *plan, struct model *model, const struct event_list *words, bool quiet);
void plan_free(struct event_plan *plan);

bool plan_uses(const struct event_plan *plan, enum counting_method method);

/* The nanoseconds between samples of one of the clocks. */
int64_t plan_clock_period(const struct event_plan *plan, enum clock_pace pace);

/* Starts the library again, with the plan's definitions. */
void plan_library_open(const struct event_plan *plan);
