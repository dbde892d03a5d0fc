#include "collect/count.h"

#include "collect/counters.h"
#include "collect/gpu_command.h"
#include "collect/instrumentation.h"
#include "collect/readings.h"
#include "common/alloc.h"
#include "common/executable.h"
#include "common/launch.h"
#include "model/notes.h"
#include "os/launcher.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MS = 50, SAMPLE_MS = 10 };

/* The part of a run that is counted. Times are launch_clock's. */
struct counted_time {
    bool is_paused, has_failed;
    long long resume_at; /* or LAUNCH_FOREVER */
    long long changed, before_change;
};

struct counting {
    struct stat_selection *selection;
    const struct count_plan *plan;
    struct model *result;
    struct reading *readings;
    struct measure *measures;
    char *why_uncounted;
    struct job job;
    struct control control;
    struct counted_time time;
    struct gpu_command gpu;
    int gpu_passes;
    bool missed_gpu, lacks_named_gpu_event;
    double uncounted_seconds;
    long long failed_runs;
    int ending;
    bool is_interrupted, was_cut_short, lacks_end, never_started;
};

static void mode_note(struct model *model, struct metric *metric, bool uses_rusage)
{
    if (model->target.cpus && *metric->note)
        model_note(model, "The clock of a CPU runs while it is idle too.");
    if (uses_rusage && metric_is_shown(metric)) {
        metric->note = model_text(model, "from getrusage");
        model_note(model, "getrusage stands in for events that the kernel refuses this user. It counts user "
                          "and kernel mode, and misses processes that nothing waited for.");
    } else if (model->target.user_only && metric_is_shown(metric) && metric_lacks_kernel(metric)) {
        metric->note = model_text(model, "user mode only");
        if (!instrumentation_is_active()) /* no privilege would add the kernel */
            model_note(model, NOTE_USER_ONLY);
    }
}

/* A model with the selection's metrics, for a run, an interval or the result. */
static struct merge *model_begin(struct model *model, const struct counting *counting)
{
    const struct stat_selection *const selection = counting->selection;
    model_init(model, MODEL_EMPTY);
    counts_init(model);
    model->target.user_only = selection->model.target.user_only;
    if (counting->plan->cpus.count)
        model->target.cpus = model_text(model, counting->plan->cpus.description);
    model->expected_ranks = counting->job.size;
    for (uint32_t i = 0; i < selection->count; i++) {
        const uint32_t metric = model_add_metric(model, selection_metric(selection, i));
        mode_note(model, &model->metrics[metric], selection->choices[i].uses_rusage);
    }
    return merge_begin(model);
}

static void model_end(struct model *model, struct merge *merge, const struct counting *counting)
{
    struct utsname system = {0};
    uname(&system);
    merge_end_thread(merge);
    merge_end_process(merge, &(struct process){.run = model_name(model, counting->job.run),
                                               .host = model_name(model, system.nodename),
                                               .rank = counting->job.rank,
                                               .pid = -1});
    merge_finish(merge);
}

/* From the readings, over `seconds`. */
static void measures_fill(struct counting *counting, struct model *model, double seconds)
{
    memset(counting->measures, 0, model->metric_count * sizeof *counting->measures);
    counting->measures[TIME_ELAPSED] = measure_of(seconds, seconds);
    for (uint32_t i = 0; i < counting->selection->count; i++) {
        struct reading *const reading = &counting->readings[i];
        if (counting->selection->choices[i].time == TIME_ELAPSED)
            *reading = (struct reading){.value = round(seconds * 1e9), .share = 1};
        if (*model->metrics[TIMES + i].why_missing)
            continue;
        counting->measures[TIMES + i] = counts_measure(reading->value, reading->share, seconds);
        counting->measures[TIMES + i].below = reading->below;
        counting->measures[TIMES + i].above = reading->above;
        model->metrics[TIMES + i].divides_by_zero = isnan(reading->value) && reading->share > 0;
    }
}

static long long time_counted(const struct counted_time *time)
{
    return time->before_change + (time->is_paused ? 0 : launch_clock() - time->changed);
}

static void pause_set(struct counted_time *time, struct counted_sets *counters, bool is_paused)
{
    time->resume_at = LAUNCH_FOREVER;
    if (is_paused == time->is_paused)
        return;
    time->has_failed |= !counters_pause(counters, is_paused);
    time->before_change = time_counted(time);
    time->changed = launch_clock();
    time->is_paused = is_paused;
}

/* True once the run is over, and false at the deadline. Until then it pauses and resumes as it is told. */
static bool deadline_await(struct counting *counting, struct counted_sets *counters, struct launch *launch,
                           long long deadline)
{
    const struct count_plan *const plan = counting->plan;
    struct counted_time *const time = &counting->time;
    do {
        const bool resumes_first =
            time->resume_at != LAUNCH_FOREVER && (deadline == LAUNCH_FOREVER || time->resume_at < deadline);
        const long long next = resumes_first ? time->resume_at : deadline;
        launch_wake_on(counting->control.is_open ? counting->control.commands : -1);
        const bool is_over = plan->command ? launch_wait_unreaped(launch, next)
                                           : launch_watch(plan->pid ? (pid_t)plan->pid : getpid(), next);
        launch_wake_on(-1);
        if (is_over)
            return true;
        if (time->resume_at != LAUNCH_FOREVER && launch_clock() >= time->resume_at)
            pause_set(time, counters, false);
        for (enum control_command command;
             counting->control.is_open && (command = control_next(&counting->control)) != CONTROL_NONE;) {
            pause_set(time, counters, command == CONTROL_DISABLE);
            control_acknowledge(&counting->control);
        }
    } while (deadline == LAUNCH_FOREVER || launch_clock() < deadline);
    return false;
}

/* The same, while it takes the reads that the intervals of estimates rest on. With many sets it takes fewer,
 * so that they use at most a twentieth of a CPU. */
static bool end_await(struct counting *counting, struct counted_sets *counters, struct launch *launch,
                      long long deadline)
{
    for (long long cost = 0; counters_are_multiplexed(counters);) {
        const long long next = launch_clock() + (long long)fmax(SAMPLE_MS * 1e6, 20 * (double)cost);
        if (deadline != LAUNCH_FOREVER && next >= deadline)
            break;
        if (deadline_await(counting, counters, launch, next))
            return true;
        const long long before = PAPI_get_virt_nsec();
        counters_sample(counters);
        cost = PAPI_get_virt_nsec() - before;
    }
    return deadline_await(counting, counters, launch, deadline);
}

/* Counts that would go with the process are read as it runs, so that little of them is lost. */
static void whole_run_await(struct counting *counting, struct counted_sets *counters, struct launch *launch)
{
    bool polls = counters_end_with_process(counters);
    do
        polls = polls && counters_read(counters, counting->readings, false) && !counters_are_gone(counters);
    while (!end_await(counting, counters, launch,
                      polls ? launch_clock() + POLL_MS * 1000000LL : LAUNCH_FOREVER));
}

/* Adds each interval to `run`. Returns how many there were, or 0 after a failure. */
static long long intervals_count(struct counting *counting, struct counted_sets *counters,
                                 struct launch *launch, long long start, struct model *run,
                                 struct merge *total)
{
    const struct count_plan *const plan = counting->plan;
    long long step = plan->interval_ms * 1000000, last = start, count = 0, counted = 0;
    for (bool is_over = false; !is_over; count++) {
        /* Deadlines keep to the grid, and those that were missed are passed over. */
        is_over = end_await(counting, counters, launch, last + step - (last - start) % step);
        const long long now = launch_clock(), length = time_counted(&counting->time) - counted;
        counted += length;
        if (!counters_read(counters, counting->readings, true)) {
            if (plan->command)
                launch_wait_unreaped(launch, LAUNCH_FOREVER);
            return 0;
        }
        struct model interval;
        struct merge *const merge = model_begin(&interval, counting);
        measures_fill(counting, &interval, (double)length / 1e9);
        merge_add(merge, 0, 1, counting->measures, interval.metric_count);
        model_end(&interval, merge, counting);
        plan->visit(&interval, (double)(now - start) / 1e9, count == 0, plan->context);
        model_free(&interval);
        counts_add_interval(run, total, counting->measures);
        last = now;
    }
    return count;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static struct measure time_measure(struct timeval time, long long intervals)
{
    struct measure measure = measure_of(seconds_of(time), 0);
    measure.calls = intervals ? (double)intervals : 1;
    return measure;
}

/* The kernel stops counting a process at the exec of a set-uid program, and says nothing. Its time still
 * reaches its parent's account. So does the last of each exit, with the freeing of its memory, which the
 * allowance is for. Every exit is a voluntary switch, and every page was a fault. */
static void uncounted_add(struct counting *counting, const struct rusage *usage, double counted_ns)
{
    const double used = seconds_of(usage->ru_utime) + seconds_of(usage->ru_stime);
    const double exits = 1e-4 * (double)usage->ru_nvcsw + 3e-6 * (double)usage->ru_minflt;
    const double allowance = 0.02 + 0.01 * used + fmin(0.5 * used, exits);
    if (used - counted_ns / 1e9 > allowance)
        counting->uncounted_seconds += used - counted_ns / 1e9;
}

static bool counts_whole_command(const struct count_plan *plan)
{
    return !plan->pid && !plan->cpus.count && !plan->delay_ms && !plan->control.is_open;
}

/* What is known only at the end: the times, and without intervals the counts too. */
static void run_close(struct counting *counting, const struct launch *launch, long long elapsed,
                      long long intervals, struct model *run, struct merge *merge)
{
    const struct rusage *const usage = &launch->usage;
    for (uint32_t i = 0; i < counting->selection->count; i++) {
        const uint32_t time = counting->selection->choices[i].time;
        if (time == TIME_USER || time == TIME_SYSTEM)
            counting->readings[i] = (struct reading){
                .value = round(1e9 * seconds_of(time == TIME_USER ? usage->ru_utime : usage->ru_stime)),
                .share = 1};
    }
    if (intervals)
        memset(counting->measures, 0, run->metric_count * sizeof *counting->measures);
    else
        measures_fill(counting, run, (double)elapsed / 1e9);
    if (counts_whole_command(counting->plan)) {
        counting->measures[TIME_USER] = time_measure(usage->ru_utime, intervals);
        counting->measures[TIME_SYSTEM] = time_measure(usage->ru_stime, intervals);
    }
    merge_add(merge, 0, !intervals, counting->measures, run->metric_count);
}

static void run_keep(struct counting *counting, const struct launch *launch, const struct model *run)
{
    struct model *const result = counting->result;
    counting->is_interrupted = launch->interruption || WIFSIGNALED(launch->status);
    if (counting->ending == 0 || counting->is_interrupted)
        counting->ending = launch->status;
    counting->was_cut_short = counting->is_interrupted && result->target.runs > 0;
    if (counting->was_cut_short)
        return;
    if (result->target.runs == 0) {
        /* Only now is it known which events can be counted, and how. */
        model_free(result);
        model_end(result, model_begin(result, counting), counting);
    }
    if (launch->status != 0 && counting->failed_runs++ == 0)
        result->target.status = launch->status;
    result->target.has_intervals = run->target.has_intervals;
    merge_repeat(result, run);
}

/* Returns 0, or the exit status of a failure. Only a first run can do without its GPU counts. */
static int gpu_judge(struct counting *counting, struct model *run)
{
    const char *const why = gpu_command_why_missing(&counting->gpu);
    counting->gpu_passes = gpu_command_passes(&counting->gpu);
    counting->missed_gpu |= gpu_command_missed_gpu(&counting->gpu);
    if (why && counting->result->target.runs > 0)
        return message_error("cannot count on the GPU: %s", why);
    for (uint32_t i = 0; why && i < counting->selection->count; i++) {
        if (!choice_needs_gpu(counting->selection, i))
            continue;
        selection_skip(counting->selection, i, why);
        run->metrics[TIMES + i].why_missing = model_text(run, why);
        counting->lacks_named_gpu_event |= !*run->metrics[TIMES + i].group;
    }
    return 0;
}

/* With the counters open, and any command held. Returns 0, or the exit status of a failure. */
static int run_measure(struct counting *counting, struct counted_sets *counters, struct launch *launch)
{
    const struct count_plan *const plan = counting->plan;
    struct model run;
    struct merge *const merge = model_begin(&run, counting);
    const long long start = launch_clock();
    counting->time = (struct counted_time){.is_paused = plan->delay_ms != 0,
                                           .resume_at = plan->delay_ms > 0 ? start + plan->delay_ms * 1000000
                                                                           : LAUNCH_FOREVER,
                                           .changed = start};
    int status = plan->command ? launch_release(launch) : 0;
    if (status == 0) {
        const long long intervals =
            plan->interval_ms ? intervals_count(counting, counters, launch, start, &run, merge) : 0;
        if (!plan->interval_ms)
            whole_run_await(counting, counters, launch);
        const long long elapsed = time_counted(&counting->time);
        status = (plan->interval_ms ? intervals > 0 : counters_read(counters, counting->readings, false)) &&
                         !counting->time.has_failed
                     ? 0
                     : EXIT_FAILURE;
        status = status ? status : gpu_judge(counting, &run);
        counting->lacks_end |= counters_are_gone(counters);
        if (plan->command)
            launch_reap(launch);
        uncounted_add(counting, &launch->usage, counters_cpu_time(counters));
        if (elapsed == 0)
            counting->never_started = true;
        run_close(counting, launch, elapsed, intervals, &run, merge);
    }
    model_end(&run, merge, counting);
    if (status == 0)
        run_keep(counting, launch, &run);
    model_free(&run);
    return status;
}

/* A pass before the last gives only its GPU counts. Returns 0, or the exit status of a failure. */
static int early_pass_run(struct counting *counting, struct launch *launch)
{
    const int status = launch_release(launch);
    if (status != 0)
        return status;
    launch_wait(launch, LAUNCH_FOREVER);
    gpu_command_end_pass(&counting->gpu);
    if (!launch->interruption && !WIFSIGNALED(launch->status))
        return 0;
    counting->is_interrupted = true;
    counting->ending = launch->status;
    message_error("pass %d of %d did not finish", counting->gpu.session->pass,
                  gpu_command_passes(&counting->gpu));
    return launch->status == 0 ? EXIT_FAILURE : 0;
}

static int pass_run(struct counting *counting, bool *is_last)
{
    const struct count_plan *const plan = counting->plan;
    struct launch launch = {0};
    if (!plan->pid)
        launch_adopt_orphans();
    if (plan->command && !launch_hold(&launch, plan->command, NULL))
        return EXIT_FAILURE;
    const struct subject subject = {.pid = plan->pid ? (pid_t)plan->pid : launch.pid,
                                    .cpus = plan->cpus.count ? &plan->cpus : NULL,
                                    .starts_paused = plan->delay_ms != 0,
                                    .has_pauses = plan->control.is_open,
                                    .is_held = !plan->pid && !plan->cpus.count,
                                    .has_intervals =
                                        plan->interval_ms > 0 || plan->delay_ms || plan->control.is_open,
                                    .why_uncounted = counting->why_uncounted};
    struct counted_sets *const counters = counters_open(counting->selection, &subject);
    int status = EXIT_FAILURE;
    if (counters && counters_start(counters))
        status = (*is_last = gpu_command_is_last_pass(&counting->gpu))
                     ? run_measure(counting, counters, &launch)
                     : early_pass_run(counting, &launch);
    else if (plan->command)
        launch_cancel(&launch);
    if (counters)
        counters_close(counters);
    return status;
}

static int run_once(struct counting *counting)
{
    const struct count_plan *const plan = counting->plan;
    const char *const why_no_gpu = counts_whole_command(plan) && !plan->interval_ms
                                       ? NULL
                                       : "a GPU's counts are known only for the whole run of a command; "
                                         "leave out -p, -a, -C, -G, -I, -D "
                                         "and --control";
    int status = gpu_command_open(&counting->gpu, counting->selection, why_no_gpu, plan->allows_passes)
                     ? 0
                     : EXIT_FAILURE;
    for (bool is_last = false; status == 0 && !is_last && !counting->is_interrupted;)
        status = pass_run(counting, &is_last);
    gpu_command_close(&counting->gpu);
    return status;
}

static void uncounted_note(const struct counting *counting)
{
    struct model *const result = counting->result;
    for (uint32_t i = TIMES; i < result->metric_count; i++)
        if (result->metrics[i].scope == TALLY_SCOPE_PROCESS &&
            !counting->selection->choices[i - TIMES].uses_rusage &&
            counting->selection->choices[i - TIMES].time == NONE)
            result->metrics[i].note = model_text(result, "some work is missing");
    model_note(
        result,
        "About %.2f s of CPU time is missing from the counts. The kernel does not count a set-uid program, "
        "such as sudo, or what it starts.",
        counting->uncounted_seconds / (double)(result->target.runs ? result->target.runs : 1));
}

static void target_describe(const struct counting *counting)
{
    struct model *const result = counting->result;
    char *const *const command = counting->plan->command;
    size_t count = 0;
    while (command && command[count])
        count++;
    if (command)
        result->target.argv = memcpy(xcalloc(count + 1, sizeof *command), command, count * sizeof *command);
    result->target.pid = (int32_t)counting->plan->pid;
    counts_note_ending(result, counting->failed_runs);
    if (counting->lacks_end)
        model_note(
            result,
            "Without perf_event the counts went with the process, so up to its last %lld ms are missing.",
            counting->plan->interval_ms ? (long long)counting->plan->interval_ms : POLL_MS);
    if (counting->uncounted_seconds > 0)
        uncounted_note(counting);
    if (counting->never_started)
        model_note(result, "The run ended before counting began.");
    else if (counting->plan->delay_ms || counting->control.is_open)
        model_note(result, "The counts and the elapsed time cover only the time when counting was on.");
    if (counting->gpu_passes > 1)
        model_note(
            result,
            "The GPU's events took %d runs of the command, one for each pass. The other counts and the "
            "times are those of the last.",
            counting->gpu_passes);
    if (counting->missed_gpu)
        model_note(result, "The command also used a GPU that no event was for. Choose one with :device=N.");
    if (counting->was_cut_short)
        model_note(result, "The last run did not finish, and is left out.");
    char *const outliving = counting->plan->pid ? NULL : launch_orphans();
    if (outliving)
        model_note(result, "The command left %s running, which is counted only up to the command's end.",
                   outliving);
    free(outliving);
    model_note_figures(result);
}

int count(struct stat_selection *selection, const struct count_plan *plan, struct model *result, int *ending)
{
    struct counting counting = {.selection = selection,
                                .plan = plan,
                                .result = result,
                                .readings = xcalloc(selection->count, sizeof(struct reading)),
                                .measures = xcalloc(selection->model.metric_count, sizeof(struct measure)),
                                .job = launcher_job(),
                                .control = plan->control};
    model_init(result, MODEL_EMPTY);
    selection->model.target.user_only = counters_are_user_only();
    const char *const why =
        plan->command && !plan->pid && !plan->cpus.count ? executable_why_uncounted(plan->command[0]) : NULL;
    if (why)
        counting.why_uncounted =
            xasprintf("the kernel does not count %s, since %s; count a plain copy, or run "
                      "tally as its owner, as in `sudo tally stat`",
                      plan->command[0], why);
    int status = 0;
    launch_hold_signals();
    for (long long run = 0; run < plan->runs && status == 0 && !counting.is_interrupted; run++)
        status = run_once(&counting);
    counting.was_cut_short |= status != 0;
    target_describe(&counting);
    *ending = counting.ending;
    free(counting.readings);
    free(counting.measures);
    free(counting.why_uncounted);
    return status == 0 && counting.ending == 0 && counting.lacks_named_gpu_event ? EXIT_FAILURE : status;
}
