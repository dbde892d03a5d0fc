/* What a source of counts provides: names for its events, and counters for them.
 *
 * Operations return PAPI_OK, or a code from fail(). Those on names run under
 * LOCK_CATALOG. Those on counters take no lock, and `read` must be safe in a
 * signal handler and on several threads at once, unless the component is
 * `unsafe_in_handlers`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <tally.h>

/* One event of one component. It is constant once resolved, and lasts until shutdown. */
struct native {
    /* Set before `resolve`. */
    const struct component *component;
    const char *name; /* as the user spelt it, without "component:::" */
    int code;

    /* Set by `resolve`; all start as zero. */
    char description[PAPI_HUGE_STR_LEN];
    char units[PAPI_MIN_STR_LEN];
    int data_type; /* PAPI_DATATYPE_*; an FP64 reading is the bits of a double */
    int location;  /* PAPI_LOCATION_* */
    bool gauge;    /* a level, such as a temperature: no baseline is taken off */
    bool writable; /* PAPI_write goes to the component */
    enum tally_role role;
    /* For one of the kernel's generic events: perf's name for it, and the kernel's. */
    char generic_name[32], kernel_name[48];
    void *encoding; /* the component's own, in one block that is released with free() */
    /* Or, in place of an encoding: infix over other native events, as in
     * "100 * {a} / {b}". Released with free(). */
    char *formula;
};

/* Whose events are counted. A component of machine-wide events may ignore it. */
struct target {
    pid_t tid;       /* the thread to count */
    bool attached;   /* false if `tid` is the thread that opens and starts the counters */
    int granularity; /* PAPI_GRN_THR, PAPI_GRN_SYS for all on `cpu`, or PAPI_GRN_SYS_CPU for all CPUs */
    int cpu;
    bool in_cgroup; /* on `cpu`, count only the control group whose folder is open as `cgroup` */
    int cgroup;
    int domain;        /* PAPI_DOM_* */
    bool inherit;      /* add the threads and processes that it creates */
    bool threads_only; /* but not the processes. Each thread of the caller has such a target, and they add up
                        */
    bool multiplex;    /* events may take turns */
    bool on_exec;      /* `start` only prepares; counting begins at the target's exec */
};

struct counter_request {
    const struct native *native;
    bool with_previous; /* when multiplexing, take turns together with the last event added */
    bool stays_alone;   /* the counters have no other event, and will get none */
    uint64_t period;    /* overflow after this many events; 0 just counts */
};

/* Nanoseconds that a channel should have been counting, and was. */
struct coverage {
    uint64_t enabled, running;
};

struct interrupt {
    int fd;
    bool skips;    /* it passes over the overflows that fall outside its domain, as the clocks do */
    bool is_exact; /* its samples are taken at the very event, with no skid */
};

/* A portable name for something that a component counts in different ways on different machines. */
struct component_preset {
    const char *name; /* such as "PAPI_CUDA_FP32_FMA" */
    const char *short_description, *description;
    unsigned categories; /* PAPI_PRESET_BIT_* */
};

/* Gets each name. A result other than PAPI_OK ends the walk and is returned. */
typedef int name_visitor(const char *name, void *context);

/* From `resolve`: the name is not of this component, and no failure was recorded. */
enum { NAME_UNKNOWN = 1 };

/* A set's open counters in one component. Each component has its own type behind this. */
typedef void counters_t;

/* Frees what a value is the address of. */
typedef void value_disposer(void *address);

struct component {
    const char *name;
    const char *short_name;
    const char *description;

    /* Whether `init` would cost a program too much to run only for PAPI_get_component_info, which then gives
     * PAPI_EDELAY_INIT until an event is used. Optional. */
    bool (*starts_late)(void);
    /* Runs once, on first use. A failure disables the component, with that reason. */
    int (*init)(void);
    /* Undoes a successful `init`. Optional. */
    void (*shutdown)(void);
    /* Adjusts the defaults in `info`. It may set `disabled` to a code from fail(). Optional. */
    void (*describe)(PAPI_component_info_t *info);

    /* Whether a name with no prefix has this component's shape. Needs no `init`, so that a
     * look-up starts only the components that it must. Optional. */
    bool (*claims)(const char *name);
    /* Fills `native` from its name, whether or not it can be counted here. */
    int (*resolve)(struct native *native);
    /* Visits every name worth listing, countable or not, in a stable order. */
    int (*list)(name_visitor *visit, void *context);
    /* Visits the full name of each unit mask of `native`'s event. Optional. */
    int (*list_masks)(const struct native *native, name_visitor *visit, void *context);
    /* Set if it has too many names to try each in a walk, and so lists only those that it expects to count.
     */
    bool lists_untried;
    /* Corrects `facts` for a native with an encoding, counted under `target`, without opening it. They
     * arrive as those of a counted, machine-wide or package-wide sensor, with the native's role. Optional. */
    void (*facts)(const struct native *native, const struct target *target, struct tally_event_facts *facts);
    /* Its presets, which have codes, and names that start with PAPI_, even where it cannot start. Optional.
     */
    const struct component_preset *presets;
    int preset_count;
    /* Gives this machine's formula for presets[index], as infix over native events, or fails with the
     * reason that it has none. The text is read at once, and not released. */
    int (*preset_formula)(int index, const char **formula);
    /* Set if the program itself adds events as it runs, so that lists are not cached. */
    bool changes;

    /* Gives the facts and the operations on counters to use in place of these, if the kernel refuses the
     * event and there is another way to count it; else NULL. Optional. */
    const struct component *(*fallback)(const struct native *native, const struct target *target);

    int (*create)(const struct target *target, counters_t **counters);
    /* Opens one more event while stopped, and proves that it can be counted beside the
     * others. Returns the number of channels that it appends to a reading: 1, except
     * under multiplexing, where each is scaled alone and they are then summed. On
     * failure nothing has changed. */
    int (*add)(counters_t *counters, const struct counter_request *request);
    /* Comes between the last `add` and the first start, for work that a mere probe should not pay for.
     * With `sampled`, the set raises overflows. Optional. */
    void (*prepare)(counters_t *counters, bool sampled);
    /* Both optional. A failed start leaves the counters stopped. */
    int (*start)(counters_t *counters);
    int (*stop)(counters_t *counters);
    /* `stop` and then `read`, with no coverage, where the two cost less together. Optional. */
    int (*stop_and_read)(counters_t *counters, uint64_t *totals);
    /* Offered in place of `stop`, where the set does not need its totals to stand still. True if the
     * component has left them moving, to make the next `start` cheap; it must then stop them by itself when
     * that does not come. `stop` may still follow. Optional. */
    bool (*linger)(counters_t *counters);
    /* Makes stopped counters usable after a failed read, in place of opening them afresh,
     * which would lose the threads that inherited them. Optional. */
    int (*recover)(counters_t *counters);
    /* One total per channel, from any origin, that wraps only at 2^64. Also called just
     * after `stop`. `coverage` is NULL unless the set multiplexes, or inherits hardware events; it arrives
     * zeroed, and a component whose events never take turns leaves it so. */
    int (*read)(counters_t *counters, uint64_t *totals, struct coverage *coverage);
    /* Makes the value that the caller gets from a channel's total and baseline, in place of
     * their difference, and returns its PAPI_DATATYPE_*. PAPI_ENOEVNT says that the event
     * does not exist yet, and PAPI_ECLOST that it has gone. Both leave the set its other values. Optional. */
    int (*present)(counters_t *counters, int channel, uint64_t total, uint64_t baseline, uint64_t *value);
    /* If `present` gave this channel an address for the caller to free, how; else NULL. Optional. */
    value_disposer *(*disposer)(counters_t *counters, int channel);
    /* The running set has been reset. Optional. */
    int (*reset)(counters_t *counters);
    /* For writable events. Optional. */
    int (*write)(counters_t *counters, int channel, long long value);
    /* With `forked`, this is a child's copy: release it without touching what the
     * parent still uses, and remember that the parent's other threads are gone. */
    void (*destroy)(counters_t *counters, bool forked);
    /* Totals move only between `start` and `stop`, so a restart needs no reading.
     * Such a component has both operations. */
    bool pauses;

    /* Its operations on counters may wait, take locks and allocate. So a set with its events cannot overflow,
     * and an overflow handler cannot start, read or stop one. */
    bool unsafe_in_handlers;
    /* PAPI_accum refuses the ratios of its events. It adds up any others, as programs expect of PAPI. */
    bool refuses_accum_of_ratios;

    /* What overflow handlers do is left out of its counts, as it is for a component that can interrupt. */
    bool leaves_out_handlers;

    /* Whether the calling thread can read them, while they run, with no system call. Optional. */
    bool (*reads_freely)(const counters_t *counters);

    /* The perf_event descriptors that interrupt for a channel added with a period;
     * returns how many. Optional: without it, overflow works by timer. */
    int (*interrupts)(counters_t *counters, int channel, struct interrupt *sources, int room);
    /* In place of `interrupts`: sends `signal` to the caller, as a tick of the timer, whenever a channel has
     * counted another period since its total in `origins`. Signal 0 ends that. Optional. */
    void (*signal_overflows)(counters_t *counters, int signal, const uint64_t *origins);
    /* What `interrupts` would open on the native's `index`th PMU; false past the last. Goes with it. */
    bool (*sampling_attr)(const struct native *native, int domain, int index, struct perf_event_attr *attr);
};

/* Whose counters an event gets under `target`. */
static inline const struct component *component_counting(const struct native *native,
                                                         const struct target *target)
{
    const struct component *const own = native->component;
    const struct component *const other = own->fallback ? own->fallback(native, target) : NULL;
    return other ? other : own;
}
