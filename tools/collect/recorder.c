#include "collect/recorder.h"

#include "collect/pace.h"
#include "collect/profile_files.h"
#include "collect/rings.h"
#include "collect/ticks.h"
#include "collect/time_notes.h"
#include "collect/tracker.h"
#include "common/alloc.h"
#include "common/escape.h"
#include "common/executable.h"
#include "common/launch.h"
#include "common/message.h"
#include "common/number.h"
#include "common/output.h"
#include "common/threads.h"
#include "model/notes.h"
#include "os/clock.h"
#include "symbols/elfutils.h"
#include "symbols/kernel_symbols.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    /* In nanoseconds, on average. It varies, so that looks do not fall in step with a program's own timer. */
    ROUND_INTERVAL = 8000000,
    /* Looks are spaced out so that they take at most one part in this many of the running threads' time. */
    LOOK_COST_DIVISOR = 60,
    LOOK_THREADS_COUNTED = 16,
    /* Waking is most of our cost. So once the threads have only computed for a while, a filling ring does it.
     */
    CALM_TIME = 250000000,
    CALM_INTERVAL = 20000000,
};

#define NAME_EXITS "[exits and switches]"

struct recorder {
    const struct record_request *request;
    struct profile_folder folder;
    struct event_plan plan;
    struct model model;
    struct sample_table table;
    struct tracker tracker;
    struct rings *rings; /* NULL where there is no perf_event */
    struct ticks *ticks;
    struct pool *pool;
    struct launch launch;
    bool has_sampler;
};

/* Taking in what has happened */

static void observations_take(struct recorder *recorder, int64_t now)
{
    struct observation tick, seen;
    if (recorder->rings)
        rings_gather(recorder->rings, now);
    ticks_gather(recorder->ticks, now);
    for (bool has_tick = true; has_tick;) {
        has_tick = ticks_next(recorder->ticks, &tick);
        while (recorder->rings && rings_next(recorder->rings, has_tick ? tick.time : now, &seen))
            tracker_observe(&recorder->tracker, &seen);
        if (has_tick)
            tracker_observe(&recorder->tracker, &tick);
    }
    proxies_charge(recorder->tracker.proxies);
}

/* Returns when to look next. */
static int64_t threads_look(struct recorder *recorder, int64_t now)
{
    struct wait_ledger *waits = &recorder->tracker.waits;
    const int64_t before = clock_thread_ns();
    const size_t running = tracker_look(&recorder->tracker, now);
    const int64_t affordable = (clock_thread_ns() - before) * LOOK_COST_DIVISOR /
                               (int64_t)MIN(MAX(running, 1), LOOK_THREADS_COUNTED);
    /* The first look at a program is dear, since it reads the unwind tables. So the interval moves slowly. */
    waits->interval += (MIN(MAX(affordable, ROUND_INTERVAL), 3 * waits->interval) - waits->interval) / 4;
    const uint64_t chance = (uint64_t)now * 0x9e3779b97f4a7c15u >> 32;
    return now + waits->interval / 2 + (int64_t)(chance % (uint64_t)waits->interval);
}

static bool is_over(struct recorder *recorder, bool has_signal)
{
    const struct record_request *request = recorder->request;
    if (request->pid && !process_find(&recorder->tracker.tasks, request->pid))
        return true;
    return has_signal &&
           (request->command ? launch_wait_unreaped(&recorder->launch, 0) : launch_watch(request->pid, 0));
}

static void run_follow(struct recorder *recorder)
{
    struct cpu_ledger *cpu = &recorder->tracker.cpu;
    sigset_t awaited;
    launch_awaited_signals(&awaited);
    struct pollfd sources[] = {
        {.fd = signalfd(-1, &awaited, SFD_CLOEXEC), .events = POLLIN},
        {.fd = recorder->rings ? rings_descriptor(recorder->rings) : -1, .events = POLLIN}};
    int64_t now = launch_clock(), next_look = now + ROUND_INTERVAL / 4, next_feed = pool_feed(recorder->pool);
    recorder->tracker.waits.interval = ROUND_INTERVAL;
    recorder->tracker.last_change = recorder->tracker.steady_since = now;
    /* If we may, so that a crowd of the program's threads cannot keep us from the rings. */
    const int own_nice = getpriority(PRIO_PROCESS, 0);
    setpriority(PRIO_PROCESS, 0, own_nice - 20);
    do {
        const bool is_calm = cpu->has_samples && now - recorder->tracker.last_change > CALM_TIME;
        int64_t wait = is_calm ? CALM_INTERVAL : MIN(next_look - now, 2 * ROUND_INTERVAL);
        if (next_feed != LAUNCH_FOREVER)
            wait = MIN(wait, next_feed - now);
        ppoll(sources, COUNT_OF(sources), &(struct timespec){.tv_nsec = MAX(wait, 0)}, NULL);
        now = launch_clock();
        observations_take(recorder, now);
        if (now >= next_look)
            next_look = threads_look(recorder, now);
        if (next_feed != LAUNCH_FOREVER && now >= next_feed)
            next_feed = pool_feed(recorder->pool);
        if (cpu->has_samples && recorder->plan.clock != NONE)
            pace_choose(&recorder->tracker, recorder->rings, recorder->ticks, now);
        sample_table_tend(&recorder->table, now);
    } while (!is_over(recorder, sources[0].revents || sources[0].fd < 0));
    setpriority(PRIO_PROCESS, 0, own_nice);
    if (sources[0].fd >= 0)
        close(sources[0].fd);
}

/* Starting */

/* Since Linux 6.12, a thread that asks for short turns gets the CPU sooner when it wakes, and no more of it.
 * That keeps the rings from filling up on a busy machine. */
static void short_turns_ask(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 && attributes.policy == 0) {
        attributes.runtime = 500000;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

static bool sources_open(struct recorder *recorder)
{
    const struct event_plan *plan = &recorder->plan;
    if (!pool_join(&recorder->pool, recorder->folder.path, plan))
        return false;
    pid_t *tids = NULL;
    const size_t threads = recorder->request->pid ? threads_list(recorder->request->pid, &tids) : 1;
    free(tids);
    recorder->rings = rings_open(plan, plan_uses(plan, METHOD_PROXY), threads);
    const int error = errno;
    const struct ring_abilities abilities = rings_abilities(recorder->rings);
    const char *why = error == ENOMEM ? "this user may lock no more memory; raise `ulimit -l`"
                                      : "perf_event is not available; see 'tally doctor'";
    for (uint32_t i = 0; !recorder->rings && i < plan->count; i++) {
        const enum counting_method method = plan->events[i].method;
        if (method != METHOD_PROXY && method != METHOD_POOL && i != plan->clock)
            return !message_error("cannot record %s: %s", plan->events[i].name, why);
    }
    if (!abilities.has_samples && plan->clock != NONE) {
        recorder->model.metrics[1 + plan->clock].period = -1;
        model_note(&recorder->model, "CPU time was sampled by timer, at the kernel's tick, since %s.",
                   recorder->rings || error == ENOMEM ? "too little memory may be locked"
                                                      : "perf_event is not available");
    }
    ticks_want(recorder->ticks, !abilities.has_samples, !abilities.has_kernel && kernel_ticks_are_harmless());
    return true;
}

static bool watch_failed(const struct recorder *recorder, const char *event, int error)
{
    const pid_t pid = recorder->request->pid;
    if (pid && !event && (error == EACCES || error == EPERM))
        return !message_error("cannot attach to process %d: only root, or a user who may trace it, can", pid);
    if (error == EMFILE)
        return !message_error(
            "too few files may be open to watch every thread on every CPU; raise `ulimit -Hn`");
    return !message_error("cannot sample %s%s: %s", event ? "with " : "the program", event ? event : "",
                          strerror(error));
}

/* A thread that starts meanwhile inherits the events of the one that made it, and the records tell of it. */
static bool process_attach(struct recorder *recorder, pid_t pid)
{
    struct tracker *tracker = &recorder->tracker;
    for (bool has_found = true; has_found;) {
        pid_t *tids = NULL;
        const size_t count = threads_list(pid, &tids);
        int error = 0;
        const char *event = NULL;
        has_found = false;
        for (size_t i = 0; (!error || error == ESRCH) && i < count; i++) {
            observations_take(recorder, launch_clock());
            if (thread_find(&tracker->tasks, tids[i]))
                continue;
            error = recorder->rings ? rings_watch(recorder->rings, tids[i], false, &event) : 0;
            if (!error)
                tracker_add_running(tracker, pid, tids[i], launch_clock());
            has_found |= !error;
        }
        free(tids);
        if (error && error != ESRCH)
            return watch_failed(recorder, event, error);
    }
    return tracker->tasks.process_count > 0 || !message_error("there is no process %d", pid);
}

static bool command_watch(struct recorder *recorder)
{
    const char *event, *program = recorder->request->command[0], *why = executable_why_uncounted(program);
    const int error = recorder->rings ? rings_watch(recorder->rings, recorder->launch.pid, true, &event) : 0;
    if (error)
        return watch_failed(recorder, event, error);
    /* With no records of forks, a process could be orphaned between two looks, and never be found. */
    if (!recorder->rings)
        launch_adopt_orphans();
    if (why)
        model_note(&recorder->model,
                   "The kernel hides %s from profilers, since %s. Profile a plain copy, or run as its owner.",
                   program, why);
    tracker_add_command(&recorder->tracker, recorder->launch.pid, basename(program));
    return true;
}

/* Ending */

static void outliving_note(struct recorder *recorder)
{
    const struct task_set *tasks = &recorder->tracker.tasks;
    struct hashset pids = HASHSET_OF_WHOLE(pid_t);
    for (size_t i = 0; i < tasks->thread_count; i++)
        hashset_add(&pids, &tasks->threads[i]->process->pid);
    char *names = recorder->rings ? processes_name(pids.items, pids.count) : launch_orphans();
    if (names)
        model_note(&recorder->model,
                   "The command left %s running, which is profiled only up to the command's end.", names);
    free(names);
    hashset_free(&pids);
}

static void gaps_note(struct recorder *recorder, const double times[PLAN_EVENTS_MAX], double cpu_time)
{
    const struct event_plan *plan = &recorder->plan;
    const struct tracker *tracker = &recorder->tracker;
    struct model *model = &recorder->model;
    const char *why = elfutils_open();
    if (why)
        model_note(model, "Call paths need elfutils' libdw: %s", why);
    if (tracker->has_lost_history)
        model_note(model,
                   "The kernel dropped records of context switches, so some time may be in the wrong state.");
    for (uint32_t i = 0; i < plan->count; i++)
        if (plan->events[i].method == METHOD_SAMPLED && plan->events[i].counters &&
            times[i] < (1 - NOTEWORTHY) * cpu_time)
            model_note(model, "%s had a counter for only %.0f%% of the time, so its total is too low.",
                       plan->events[i].name, 100 * times[i] / cpu_time);
    if (plan->clock != NONE)
        time_notes_add(tracker, recorder->has_sampler, ticks_have_met_filter(recorder->ticks));
}

/* What the kernel counted for the whole run, beyond what the threads were charged. */
static void remainders_charge(struct recorder *recorder, const double totals[PLAN_EVENTS_MAX], int64_t now)
{
    const struct event_plan *plan = &recorder->plan;
    struct sample_table *table = &recorder->table;
    double values[PLAN_VALUES_MAX] = {0};
    bool any = false;
    for (uint32_t i = 0; i < plan->count; i++)
        any |= (values[1 + i] = fmax(round(totals[i] - table->totals[1 + i]), 0)) > 0;
    if (plan->clock != NONE)
        values[plan->wall] = values[1 + plan->clock];
    if (any)
        sample_table_add(table,
                         &(struct charge){model_named_context(table->model, NONE, NAME_UNSAMPLED),
                                          {recorder->tracker.first_track.process, -1},
                                          STATE_RUNNING,
                                          table->origin,
                                          now},
                         values);
}

static double timeval_ns(struct timeval time)
{
    return 1e9 * (double)time.tv_sec + 1e3 * (double)time.tv_usec;
}

/* The kernel's account has the time that each thread took to exit and to be switched, when it cannot be
 * watched. More than all the kernel time must be something else, such as a set-uid program. */
static void exits_charge(struct recorder *recorder, double cpu_time, int64_t now)
{
    struct tracker *tracker = &recorder->tracker;
    const double rest = cpu_time - recorder->table.totals[1 + recorder->plan.clock];
    if (recorder->rings && !tracker->has_lost_history && rest > 0 &&
        rest <= timeval_ns(recorder->launch.usage.ru_stime))
        time_charge(&tracker->tasks, (struct track){tracker->first_track.process, -1},
                    sighting_named(&tracker->tasks, NONE, NAME_EXITS, STATE_KERNEL, now), llround(rest),
                    recorder->table.origin);
}

static void accounts_close(struct recorder *recorder, bool has_run)
{
    const struct event_plan *plan = &recorder->plan;
    struct tracker *tracker = &recorder->tracker;
    double totals[PLAN_EVENTS_MAX] = {0}, times[PLAN_EVENTS_MAX] = {0}, watched_time = 0;
    const int64_t now = launch_clock();
    if (recorder->rings)
        watched_time = rings_stop(recorder->rings, totals, times);
    observations_take(recorder, now);
    if (!recorder->rings)
        tracker_look(tracker, now);
    if (!recorder->request->pid)
        outliving_note(recorder);
    while (tracker->tasks.thread_count > 0)
        tracker_end_thread(tracker, tracker->tasks.threads[0], now);
    cpu_ledger_finish(&tracker->cpu);
    proxies_close(tracker->proxies, totals);

    for (uint32_t i = 0; i < plan->count; i++) {
        if (plan->events[i].method == METHOD_SAMPLED)
            totals[i] *= plan->events[i].scale;
        if (plan->events[i].method == METHOD_POOL)
            totals[i] = recorder->table.totals[1 + i];
    }
    char *problem = pool_leave(recorder->pool, totals);
    if (problem)
        model_note(&recorder->model, "%s", problem);
    free(problem);
    if (!has_run)
        return;
    if (!recorder->request->pid)
        launch_reap(&recorder->launch);
    if (plan->clock != NONE) {
        totals[plan->clock] =
            timeval_ns(recorder->launch.usage.ru_utime) + timeval_ns(recorder->launch.usage.ru_stime);
        exits_charge(recorder, totals[plan->clock], now);
    }
    remainders_charge(recorder, totals, now);
    gaps_note(recorder, times, watched_time);
    sample_table_finish(&recorder->table, now);
}

static void outcome_print(struct recorder *recorder, const char *folder)
{
    struct model *model = &recorder->model;
    const double samples = recorder->table.totals[0];
    const uint32_t processes = recorder->tracker.tasks.process_count;
    /* Thousands of ranks would all say the same. */
    if (recorder->folder.job.rank > 0 && folder == recorder->folder.name)
        return;
    model_note_figures(model);
    for (uint32_t i = 0; i < model->notes.count; i++)
        message_note("%s", note_at(model, i));
    char *next = escape_command((char *const[]){"tally", "report", (char *)folder, NULL});
    fprintf(stderr, "%s: %s sample%s from %s process%s%s. Next: %s\n", message_tool(),
            number_fixed(samples, 0).text, samples == 1 ? "" : "s", number_integer(processes).text,
            processes == 1 ? "" : "es", recorder->folder.job.rank == 0 ? " of rank 0" : "", next);
    free(next);
    if (samples == 0 && recorder->plan.clock == NONE)
        message_note("no thread reached the threshold; run for longer, or lower it with -e EVENT@THRESHOLD");
}

/* False if the profile is not where it was asked for. */
static bool profile_save(struct recorder *recorder)
{
    const struct profile_folder *folder = &recorder->folder;
    kernel_symbolize(&recorder->model);
    /* The command may have removed the folder. */
    if (output_make_folder(folder->path) && profile_files_write(&recorder->model, folder, folder->path)) {
        unlink(recorder->table.journal_path);
        outcome_print(recorder, folder->name);
        return true;
    }
    const char *temporary = getenv("TMPDIR");
    char *spare = xasprintf("%s/tally-profile-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (mkdtemp(spare) && profile_files_write(&recorder->model, folder, spare)) {
        message_note("the profile is in %s instead", spare);
        outcome_print(recorder, spare);
    } else {
        rmdir(spare);
        message_note("what could be written during the run stays in %s, where 'tally report' finds it",
                     folder->name);
    }
    free(spare);
    return false;
}

/* Returns an exit status of our own, or 0. */
static int run_record(struct recorder *recorder)
{
    const struct record_request *request = recorder->request;
    struct launch *launch = &recorder->launch;
    if (!sources_open(recorder)) {
        free(pool_leave(recorder->pool, (double[PLAN_EVENTS_MAX]){0}));
        if (request->command)
            launch_cancel(launch);
        return EXIT_FAILURE;
    }
    sample_table_init(&recorder->table, &recorder->model, profile_folder_journal(&recorder->folder));
    struct tracker *tracker = &recorder->tracker;
    tracker_init(tracker, &recorder->plan, &recorder->table, recorder->pool, recorder->folder.job.rank);
    tracker->tasks.regions = request->pid ? NULL : region_paths_open(&recorder->model);
    tracker->cpu.has_history = recorder->rings != NULL;
    tracker->cpu.has_samples = rings_abilities(recorder->rings).has_samples;
    tracker->cpu.has_kernel_samples = rings_abilities(recorder->rings).has_kernel;
    tracker->cpu.has_kernel_ticks = recorder->has_sampler && kernel_ticks_are_harmless();

    /* Before any sample, since the rings would fill up meanwhile. */
    elfutils_open();
    int status =
        (request->pid ? process_attach(recorder, request->pid) : command_watch(recorder)) ? 0 : EXIT_FAILURE;
    if (request->command && status == 0)
        status = launch_release(launch);
    else if (request->command)
        launch_cancel(launch);
    if (status == 0)
        run_follow(recorder);
    accounts_close(recorder, status == 0);
    ticks_close(recorder->ticks);
    rings_close(recorder->rings);
    recorder->ticks = NULL;
    if (status != 0)
        unlink(recorder->table.journal_path);
    const bool is_saved = status == 0 && profile_save(recorder);
    /* Beside -p, the command only sets the length of the run. */
    if (status == 0 && request->pid && request->command && !launch_wait(launch, 0)) {
        kill(launch->pid, SIGTERM);
        launch_wait(launch, LAUNCH_FOREVER);
        launch->status = 0;
    }
    region_paths_close(tracker->tasks.regions);
    task_set_free(&tracker->tasks);
    sample_table_free(&recorder->table);
    return status ? status : !is_saved && launch->status == 0 ? EXIT_FAILURE : 0;
}

int record(const struct record_request *request, int *ended)
{
    struct recorder recorder = {.request = request};
    model_init(&recorder.model, MODEL_PROFILE);
    int status = plan_events(&recorder.plan, &recorder.model, request->events, launcher_job().rank > 0);
    if (status == 0 && request->pid && !process_is_alive(request->pid))
        status = message_error("there is no process %d", request->pid);
    if (status == 0 && !profile_folder_open(&recorder.folder, request->folder))
        status = EXIT_FAILURE;
    if (status == 0 && !request->pid && recorder.plan.clock != NONE)
        recorder.has_sampler = (recorder.ticks = ticks_open(request->command[0])) != NULL;
    launch_hold_signals();
    if (status == 0 && request->command && !launch_hold(&recorder.launch, request->command, NULL))
        status = EXIT_FAILURE;
    if (status == 0) {
        /* Only now, so that the command does not inherit them. */
        descriptor_limit_raise();
        short_turns_ask();
        recorder.model.expected_ranks = recorder.folder.job.size;
        status = run_record(&recorder);
    }
    *ended = recorder.launch.status;
    ticks_close(recorder.ticks);
    profile_folder_free(&recorder.folder);
    plan_free(&recorder.plan);
    model_free(&recorder.model);
    return status;
}
