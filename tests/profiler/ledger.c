/* How an ordinary user's CPU time is put on call paths, for a thread that is only imagined. So the clock's
 * samples, the kernel's ticks and the page faults all come exactly when they are due. */
#include "collect/cpu_time.h"
#include "collect/waits.h"
#include "command/run.h"
#include "common/alloc.h"

/* In nanoseconds. The thread is followed in steps. */
enum { MS = 1000000, STEP = 2000, PERIOD = MS, TICK = 4 * MS, RUN_MS = 30000 };

struct activity {
    const char *name;
    enum { COMPUTING, IN_CALL, FAULTING } kind; /* a fault takes one step */
    int64_t mean_length;
    double spent, found;
};

struct imagined_run {
    struct model model;
    struct event_plan plan;
    struct sample_table table;
    struct task_set tasks;
    struct cpu_ledger ledger;
    struct traced_thread *thread;
    int64_t elapsed, faults;
    struct observation tick; /* what has gathered for the next one */
};

static void run_begin(struct imagined_run *run, bool has_ticks)
{
    *run = (struct imagined_run){.plan = {.events = {{.threshold = PERIOD}}, .count = 1, .wall = 2}};
    struct metric metrics[] = {metric_plain("samples", "count"), metric_plain("task-clock", "nanoseconds"),
                               metric_plain("wall", "nanoseconds")};
    metrics->is_sample_count = true;
    model_init(&run->model, MODEL_PROFILE);
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        model_add_metric(&run->model, &metrics[i]);
    sample_table_init(&run->table, &run->model, xstrdup("./run.journal"));
    task_set_init(&run->tasks, &run->plan, &run->table, -1);
    cpu_ledger_init(&run->ledger, &run->tasks);
    run->ledger.has_samples = run->ledger.has_history = true;
    run->ledger.has_kernel_ticks = has_ticks;
    run->thread = thread_add(&run->tasks, 1, 1, NULL, STATE_RUNNING, run->table.origin);
    run->thread->cpus = 1;
}

/* The signal of a tick comes when the thread is next in user mode. */
static void tick_deliver(struct imagined_run *run, uint32_t context)
{
    run->tick.time = run->thread->clock;
    if (run->ledger.has_kernel_ticks && run->tick.tick.system > 0)
        cpu_time_tick(&run->ledger, run->thread, context, &run->tick);
    run->tick.tick.system = 0;
}

static void activity_run(struct imagined_run *run, struct activity *activity, int64_t length)
{
    struct traced_thread *const thread = run->thread;
    const uint32_t context =
        model_named_context(&run->model, model_named_context(&run->model, NONE, "main"), activity->name);
    for (; length > 0; length -= STEP) {
        activity->spent += STEP;
        thread_advance(thread, run->table.origin + (run->elapsed += STEP));
        /* The clock and the tick are not in phase. */
        if (run->elapsed % TICK == PERIOD / 2 && activity->kind != COMPUTING)
            run->tick.tick.system += TICK;
        if (run->elapsed % PERIOD == 0 && activity->kind == COMPUTING)
            cpu_time_sample(&run->ledger, thread,
                            (struct sighting){context, context, STATE_USER, thread->clock},
                            &(struct observation){.time = thread->clock});
        if (activity->kind == FAULTING && ++run->faults % FAULTS_PER_SAMPLE == 0 && !thread->has_ticks)
            kernel_gaps_see_faults(&thread->gaps, context, thread->cpu_time,
                                   (int64_t)FAULTS_PER_SAMPLE * STEP);
        if (activity->kind == FAULTING)
            tick_deliver(run, context);
    }
    tick_deliver(run, context);
}

static void run_end(struct imagined_run *run, struct activity *activities)
{
    struct model *const model = &run->model;
    const int64_t end = run->thread->clock;
    cpu_time_close(&run->ledger, run->thread, end);
    thread_remove(&run->tasks, run->thread);
    cpu_ledger_finish(&run->ledger);
    assert_near(run->table.totals[1], run->elapsed, 1000);
    sample_table_finish(&run->table, end);
    for (struct activity *it = activities; it->name; it++) {
        const uint32_t own = model_named_context(model, model_named_context(model, NONE, "main"), it->name);
        for (size_t i = 0; i < model->sample_count; i++) {
            const uint32_t context = model->samples[i].context;
            it->found +=
                context == own || context_at(model, context)->parent == own ? values_of(model, i)[1] : 0;
        }
    }
    task_set_free(&run->tasks);
    sample_table_free(&run->table);
    model_free(model);
}

/* They take turns, each for between a half and one and a half times its mean length. */
static void activities_imagine(struct activity *activities, bool has_ticks)
{
    struct imagined_run run;
    uint64_t random = 1;
    run_begin(&run, has_ticks);
    while (run.elapsed / MS < RUN_MS) {
        for (struct activity *it = activities; it->name; it++) {
            random = random * 6364136223846793005u + 1442695040888963407u;
            activity_run(&run, it, it->mean_length / 2 + (int64_t)(random >> 33) % it->mean_length);
        }
    }
    run_end(&run, activities);
}

#define assert_found(activity, share)                                                                        \
    assert_near((activity).found, (activity).spent, (share) * (activity).spent)

static void a_call_is_not_blamed_for_its_neighbours(void **state)
{
    (void)state;
    struct activity activities[] = {{.name = "compute", .kind = COMPUTING, .mean_length = 2 * MS},
                                    {.name = "alone", .kind = IN_CALL, .mean_length = MS},
                                    {.name = "compute_more", .kind = COMPUTING, .mean_length = 2 * MS},
                                    {.name = "long", .kind = IN_CALL, .mean_length = 3 * MS},
                                    {.name = "after_long", .kind = IN_CALL, .mean_length = MS},
                                    {0}};
    activities_imagine(activities, true);
    for (int i = 0; i < 5; i++)
        assert_found(activities[i], 0.12);
}

static void page_faults_are_placed_with_no_ticks(void **state)
{
    (void)state;
    for (int64_t length = MS; length <= 100 * MS; length *= 10) {
        struct activity activities[] = {
            {.name = "touch", .kind = FAULTING, .mean_length = length},
            {.name = "compute", .kind = COMPUTING, .mean_length = 4 * length},
            {.name = "call", .kind = IN_CALL, .mean_length = length},
            {.name = "compute_more", .kind = COMPUTING, .mean_length = 4 * length},
            {0}};
        activities_imagine(activities, false);
        assert_found(activities[0], 0.15);
        assert_found(activities[1], 0.03);
        assert_found(activities[3], 0.03);
    }
}

static void page_faults_are_not_blamed_for_the_calls_between_them(void **state)
{
    (void)state;
    struct activity activities[] = {{.name = "touch", .kind = FAULTING, .mean_length = MS / 10},
                                    {.name = "call", .kind = IN_CALL, .mean_length = MS / 5},
                                    {.name = "compute", .kind = COMPUTING, .mean_length = MS / 50},
                                    {0}};
    activities_imagine(activities, false);
    assert_found(activities[0], 0.15);
}

static void a_thread_is_charged_no_more_than_it_ran(void **state)
{
    (void)state;
    struct activity activities[] = {{.name = "compute"}, {0}};
    struct imagined_run run;
    run_begin(&run, true);
    const uint32_t context =
        model_named_context(&run.model, model_named_context(&run.model, NONE, "main"), "compute");
    run.thread->runs = 1000;
    /* It gets samples of its siblings' time at first, and they get some of its own later. */
    for (int i = 0; i < 150; i++) {
        thread_advance(run.thread, run.table.origin + (run.elapsed += i < 100 ? PERIOD / 2 : 3 * PERIOD / 2));
        cpu_time_sample(&run.ledger, run.thread,
                        (struct sighting){context, context, STATE_USER, run.thread->clock},
                        &(struct observation){.time = run.thread->clock});
    }
    run_end(&run, activities);
    assert_near(activities[0].found, 125 * MS, 1000);
}

static void a_preemption_after_a_long_wait_is_not_charged_to_what_came_before(void **state)
{
    (void)state;
    struct activity activities[] = {{.name = "before", .kind = COMPUTING}, {0}};
    struct imagined_run run;
    run_begin(&run, true);
    activity_run(&run, activities, 10 * MS);
    struct wait_ledger waits = {.tasks = &run.tasks};
    const int64_t woken = run.thread->clock + 500 * MS;
    thread_change_state(&waits, run.thread, STATE_WAITING, run.thread->clock);
    cpu_time_resume(run.thread, woken);
    thread_change_state(&waits, run.thread, STATE_RUNNING, woken);
    backlog_add(&run.thread->preempting, MS, woken);
    run.elapsed += MS;
    cpu_time_look(&run.ledger, run.thread, woken + MS);
    run_end(&run, activities);
    assert_found(activities[0], 0.01);
}

static void lost_samples_are_not_taken_for_kernel_time(void **state)
{
    (void)state;
    struct activity activities[] = {{.name = "call", .kind = IN_CALL}, {0}};
    struct imagined_run run;
    run_begin(&run, true);
    run.ledger.last_loss = run.table.origin + 200 * MS;
    thread_advance(run.thread, run.table.origin + (run.elapsed += 100 * MS));
    activity_run(&run, activities, TICK);
    run_end(&run, activities);
    assert_found(activities[0], 0.01);
}

static void a_threads_last_wakes_are_delayed_as_its_others_were(void **state)
{
    (void)state;
    struct imagined_run run;
    run_begin(&run, true);
    struct wait_ledger waits = {.tasks = &run.tasks, .delays = {500. * MS, 1}};
    run.thread->delays = (struct wake_delays){90. * MS, 3};
    thread_change_state(&waits, run.thread, STATE_WAITING, run.table.origin);
    thread_change_state(&waits, run.thread, STATE_RUNNING, run.table.origin + 40 * MS);
    waits_close(&waits, run.thread, run.thread->clock);
    assert_int_equal(run.thread->ready.amount, 30 * MS);
    assert_near(run.table.totals[2], 10 * MS, 1);
    run_end(&run, (struct activity[]){{0}});
}

static void calls_that_take_turns_leave_a_gap_to_their_caller(void **state)
{
    (void)state;
    struct model model;
    struct kernel_gaps gaps = KERNEL_GAPS_NONE;
    model_init(&model, MODEL_PROFILE);
    /* A path has one step for each call, from the place where it is made. */
    const uint32_t top = model_named_context(&model, NONE, "_start"),
                   calls[] = {
                       model_named_context(&model, model_named_context(&model, top, "main:1"), "read"),
                       model_named_context(&model, model_named_context(&model, top, "main:2"), "write")};
    for (int i = 0; i < 6; i++)
        kernel_gaps_see_entry(&gaps, calls[i >= 3], true);
    kernel_gaps_add(&gaps, &model, MS, NONE, 0);
    assert_int_equal(kernel_gaps_take(&gaps, MS).context, calls[1]);
    for (int i = 0; i < 3; i++)
        kernel_gaps_see_entry(&gaps, calls[i % 2], true);
    kernel_gaps_add(&gaps, &model, MS, NONE, 0);
    assert_int_equal(context_at(&model, kernel_gaps_take(&gaps, MS).context)->parent, top);
    kernel_gaps_free(&gaps);
    model_free(&model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_is_not_blamed_for_its_neighbours),
        cmocka_unit_test(page_faults_are_placed_with_no_ticks),
        cmocka_unit_test(page_faults_are_not_blamed_for_the_calls_between_them),
        cmocka_unit_test(a_thread_is_charged_no_more_than_it_ran),
        cmocka_unit_test(a_preemption_after_a_long_wait_is_not_charged_to_what_came_before),
        cmocka_unit_test(lost_samples_are_not_taken_for_kernel_time),
        cmocka_unit_test(a_threads_last_wakes_are_delayed_as_its_others_were),
        cmocka_unit_test(calls_that_take_turns_leave_a_gap_to_their_caller),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
