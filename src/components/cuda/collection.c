#include "components/cuda/collection.h"

#include "components/cuda/activity.h"
#include "components/cuda/exit.h"
#include "components/cuda/launches.h"
#include "components/cuda/ranges.h"
#include "os/failure.h"

#include <stdlib.h>
#include <string.h>

enum { CONTEXTS_MAX = 256 };

struct gpu_run {
    uint64_t devices; /* those whose series it uses, as bits */
    bool traces;
    uint64_t escaped;
    int count;
    struct run_term {
        struct gpu_term term;
        long double origin;
        uint64_t losses;
    } terms[];
};

/* All of this changes only while launches are held. */

static struct counted_device {
    struct range_series *series;
    int users;
    bool is_retained; /* its primary context is ours to release */
    atomic_bool has_work;
} counted[CUDA_DEVICES_MAX];

/* Those that have been given work. One that cannot be described is here too, with no device. */
static struct gpu_context contexts[CONTEXTS_MAX];
static int context_count;

static int run_count;
static bool has_late_work; /* since the exit began */
static const struct injection_hooks *injected;

static int capture_fail(void)
{
    return fail_as(
        WRONG_STATE, PAPI_ECNFLCT,
        "a stream is being captured into a CUDA graph, and to wait for the GPU would spoil that" REMEDY
        "start, read and stop outside the capture");
}

/* Only what is watched can be known to have been idle. */
static bool idle_take(int device)
{
    return !atomic_exchange(&counted[device].has_work, false) && launches_are_watched();
}

static void trace_settle(void)
{
    if (!activity_is_on() || cuda_has_exited())
        return;
    for (int i = 0; i < context_count; i++)
        if (contexts[i].device < 0 || context_wait(&contexts[i]) != PAPI_OK)
            activity_lose();
    activity_flush();
}

/* Following the program */

static const struct gpu_context *context_find(const void *handle)
{
    for (int i = 0; i < context_count; i++)
        if (contexts[i].handle == handle)
            return &contexts[i];
    return NULL;
}

static bool series_must_move(const struct gpu_context *context)
{
    const struct range_series *const series = context->device < 0 ? NULL : counted[context->device].series;
    const struct gpu_context *const followed = series ? series_context(series) : NULL;
    return series && !(followed && followed->handle == context->handle) && !series_has_failed(series);
}

static bool work_is_admitted(void *handle)
{
    if (cuda_has_exited())
        return has_late_work;
    const struct gpu_context *const context = context_find(handle);
    if (!context || series_must_move(context))
        return false;
    if (context->device >= 0)
        atomic_store_explicit(&counted[context->device].has_work, true, memory_order_relaxed);
    return true;
}

/* Takes in all that has been counted, and lets go of every context. The next work takes one up again. */
static void contexts_release(void)
{
    if (launches_are_captured())
        return;
    for (int device = 0; device < devices_count(); device++)
        if (counted[device].series)
            series_pause(counted[device].series, idle_take(device));
    trace_settle();
    context_count = 0;
}

static const struct gpu_context *context_add(void *handle)
{
    if (context_count == CONTEXTS_MAX)
        contexts_release();
    if (context_count == CONTEXTS_MAX) {
        activity_lose();
        context_count = 0;
    }
    struct gpu_context *const context = &contexts[context_count];
    if (devices_list() != PAPI_OK || context_describe(handle, context) != PAPI_OK) {
        *context = (struct gpu_context){.handle = handle, .device = -1};
        for (int device = 0; device < devices_count(); device++)
            if (counted[device].series)
                series_fail(counted[device].series);
    }
    if (injected && context->device < 0)
        injected->on_failure();
    else if (injected)
        injected->on_work(context->device);
    static atomic_bool is_armed;
    cuda_exit_arm(&is_armed);
    context_count++;
    return context;
}

static void work_prepare(void *handle)
{
    if (cuda_exit_check() != PAPI_OK) {
        has_late_work = true;
        if (injected)
            injected->on_failure();
        return;
    }
    const struct gpu_context *context = context_find(handle);
    if (!context)
        context = context_add(handle);
    if (!series_must_move(context))
        return;
    struct range_series *const series = counted[context->device].series;
    if (launches_are_captured()) {
        failure_record(PAPI_ECLOST, "the program changed contexts while it captured a CUDA graph, when the "
                                    "counters cannot follow" REMEDY "use one context for each GPU");
        series_fail(series);
        return;
    }
    series_pause(series, idle_take(context->device));
    series_follow(series, context);
}

/* Runs */

static int term_read(const struct gpu_term *term, long double *value)
{
    if (term->activity) {
        *value = (long double)activity_total(term->device, term->activity);
        return PAPI_OK;
    }
    const struct range_series *const series = counted[term->device].series;
    *value = series_total(series, series_find(series, term->metric));
    return series_status(series);
}

static bool run_uses(const struct gpu_run *run, int device)
{
    return run->devices >> device & 1;
}

/* Brings the totals that the run uses up to date. */
static void run_settle(const struct gpu_run *run, bool is_ending)
{
    for (int device = 0; device < devices_count(); device++) {
        if (run_uses(run, device) && is_ending && counted[device].users == 1)
            series_pause(counted[device].series, idle_take(device));
        else if (run_uses(run, device))
            series_lap(counted[device].series, idle_take(device));
    }
    if (run->traces)
        trace_settle();
}

/* Most of the wait comes before launches are held, so that other threads go on meanwhile. */
static void run_await(const struct gpu_run *run)
{
    launches_share();
    for (int i = 0; i < context_count && !launches_are_captured(); i++)
        if (contexts[i].device >= 0 && (run->traces || run_uses(run, contexts[i].device)))
            context_wait(&contexts[i]);
    launches_release();
}

static int run_values(const struct gpu_run *run, long double *values)
{
    if (has_late_work)
        return cuda_exit_check();
    if (launches_escaped() != run->escaped)
        return fail(PAPI_ECLOST, "a launch went ahead uncounted, after a reading had kept it waiting for too "
                                 "long" REMEDY "read when no kernel waits for another thread's");
    for (int i = 0; i < run->count; i++) {
        const struct run_term *const own = &run->terms[i];
        const int result = term_read(&own->term, &values[i]);
        if (result != PAPI_OK)
            return result;
        if (own->term.activity && activity_losses(own->term.activity) != own->losses)
            return fail(PAPI_ECLOST,
                        "CUPTI lost or could not time some of the records behind " THE_EVENT REMEDY
                        "check that the kernels ran without error, and that the GPU has memory to spare",
                        own->term.metric);
        values[i] -= own->origin;
    }
    return PAPI_OK;
}

/* Ends the series that no run uses. During a capture they must stay, until the next start or stop. */
static void series_trim(void)
{
    for (int device = 0; device < devices_count() && !launches_are_captured(); device++) {
        struct counted_device *const own = &counted[device];
        if (!own->series || own->users > 0)
            continue;
        series_destroy(own->series);
        own->series = NULL;
        if (own->is_retained) {
            /* This may destroy the context, and no callback tells of Tally's own calls. */
            for (int i = context_count; i-- > 0;)
                if (contexts[i].device == device)
                    contexts[i] = contexts[--context_count];
            context_release(device);
        }
        own->is_retained = false;
    }
}

static void run_free(struct gpu_run *run)
{
    struct failure failure;
    failure_save(&failure);
    for (int device = 0; device < devices_count(); device++)
        counted[device].users -= run_uses(run, device);
    series_trim();
    if (run->traces)
        activity_stop();
    if (--run_count == 0)
        context_count = 0;
    free(run);
    failure_restore(&failure);
}

static bool has_series(void)
{
    bool found = false;
    for (int device = 0; device < devices_count(); device++)
        found |= counted[device].series != NULL;
    return found;
}

static int conflict_check(const struct gpu_term *term)
{
    const struct range_series *const series = term->activity ? NULL : counted[term->device].series;
    if (term->activity ? has_series() : activity_is_on())
        return fail(PAPI_ECNFLCT,
                    "the GPU's counters and the tracing of kernels would change each other's "
                    "numbers, and another set is running with one" REMEDY "stop that set first");
    /* Unwatched, one thread's reading would lose the other's kernels. */
    if (series && (!launches_are_watched() || series_find(series, term->metric) < 0))
        return fail(PAPI_ECNFLCT,
                    "another set is running on GPU %d, which has one set of counters" REMEDY
                    "stop that set first, or put all the events in it",
                    term->device);
    return PAPI_OK;
}

static int series_join(struct gpu_run *run, int device, const struct gpu_term *terms)
{
    struct counted_device *const own = &counted[device];
    const bool is_new = !own->series;
    if (is_new && !(own->series = series_create(device, terms, run->count)))
        return fail_memory();
    own->users++;
    run->devices |= UINT64_C(1) << device;
    struct gpu_context context;
    if (!is_new) {
        series_lap(own->series, idle_take(device));
    } else if (!injected) {
        const int result = context_choose(device, &context, &own->is_retained);
        if (result != PAPI_OK)
            return result;
        own->has_work = false;
        series_follow(own->series, &context);
    }
    return series_status(own->series);
}

static int term_join(struct gpu_run *run, int index, const struct gpu_term *terms)
{
    struct run_term *const own = &run->terms[index];
    own->term = terms[index];
    int result = PAPI_OK;
    if (own->term.activity && !run->traces) {
        trace_settle();
        run->traces = (result = activity_start()) == PAPI_OK;
    } else if (!own->term.activity && !run_uses(run, own->term.device)) {
        result = series_join(run, own->term.device, terms);
    }
    own->losses = activity_losses(own->term.activity);
    return result == PAPI_OK ? term_read(&own->term, &own->origin) : result;
}

int collection_start_held(const struct gpu_term *terms, int count, struct gpu_run **made)
{
    if (launches_are_captured())
        return capture_fail();
    series_trim();
    int result = PAPI_OK;
    for (int i = 0; i < count && result == PAPI_OK; i++)
        result = conflict_check(&terms[i]);
    if (result != PAPI_OK)
        return result;
    struct gpu_run *const run = calloc(1, sizeof *run + count * sizeof *run->terms);
    if (!run)
        return fail_memory();
    run_count++;
    run->count = count;
    run->escaped = launches_escaped();
    for (int i = 0; i < count && result == PAPI_OK; i++)
        result = term_join(run, i, terms);
    if (result == PAPI_OK)
        *made = run;
    else
        run_free(run);
    return result;
}

/* Gives CUPTI's callbacks back for other tools to use, once nothing is counted. */
static int hold_end(int result)
{
    const bool is_over = run_count == 0 && !has_series() && !injected;
    if (is_over)
        context_count = 0;
    launches_release();
    if (is_over)
        launches_unwatch();
    return result;
}

/* What is still running keeps the values that it has now. */
static void counts_freeze(void)
{
    if (launches_include_caller())
        return;
    launches_hold();
    contexts_release();
    launches_release();
    if (injected)
        injected->on_exit();
}

int collection_start(const struct gpu_term *terms, int count, struct gpu_run **run)
{
    static const struct launch_observer observer = {work_is_admitted, work_prepare, contexts_release, NULL};
    if (cuda_has_exited())
        return cuda_exit_check();
    cuda_exit_call(counts_freeze);
    /* If another tool has the callbacks, the counters still work, on one context as in PAPI. */
    const int watched = run_count > 0 && !terms->activity ? PAPI_OK : launches_watch(&observer);
    if (watched != PAPI_OK && terms->activity)
        return watched;
    launches_hold();
    return hold_end(collection_start_held(terms, count, run));
}

static int run_read(struct gpu_run *run, long double *values, bool is_ending)
{
    run_await(run);
    launches_hold();
    if (launches_are_captured())
        return capture_fail();
    run_settle(run, is_ending);
    return run_values(run, values);
}

int collection_read(struct gpu_run *run, long double *values)
{
    return hold_end(run_read(run, values, false));
}

int collection_stop(struct gpu_run *run, long double *values)
{
    const int result = run_read(run, values, true);
    run_free(run);
    return hold_end(result);
}

/* NVIDIA's own injection sample starts the profiler here, before the program loads any kernel. */
static void profiler_start_early(void)
{
    if (!activity_is_on())
        devices_start_profiler();
}

int collection_inject(bool traces, const struct injection_hooks *hooks)
{
    static const struct launch_observer observer = {work_is_admitted, work_prepare, contexts_release,
                                                    profiler_start_early};
    injected = hooks;
    cuda_exit_call(counts_freeze);
    const int result = launches_watch(&observer);
    return result == PAPI_OK && traces ? activity_start() : result;
}

uint64_t gpu_total_add(const struct gpu_term *term, uint64_t total, long double value)
{
    if (!term->is_real)
        return total + (uint64_t)(value + 0.5L);
    double real;
    memcpy(&real, &total, sizeof real);
    real += (double)value;
    memcpy(&total, &real, sizeof real);
    return total;
}
