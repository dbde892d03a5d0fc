/* Random sequences of calls, valid and not, against a simple model of event sets. The kernel is
 * the simulated one, so every value is known exactly.
 *
 *     stress_model [FIRST_SEED [SEEDS]] */
#include "sim/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SETS = 5, STEPS = 3000, COUNTERS = 4 };

/* What the work consists of, and the events that can be made of it. */
enum { RAW_1, RAW_2, RAW_3, RAW_4, RAW_5, FAULTS, TIME, SOURCES };

static const struct {
    const char *name;
    int weights[SOURCES];
    int refusal;
    bool derived;
} kinds[] = {
    {"r0001", {[RAW_1] = 1}, .derived = false},
    {"r0002", {[RAW_2] = 1}, .derived = false},
    {"r0003", {[RAW_3] = 1}, .derived = false},
    {"r0004", {[RAW_4] = 1}, .derived = false},
    {"r0005", {[RAW_5] = 1}, .derived = false},
    {"page-faults", {[FAULTS] = 1}, .derived = false},
    {"task-clock", {[TIME] = 1}, .derived = false},
    {"GAP", {[RAW_1] = 1, [RAW_2] = -1}, .derived = true},
    {"MIX", {[RAW_5] = 3, [FAULTS] = 1}, .derived = true},
    {"no-such-event", .refusal = PAPI_ENOEVNT},
    {"cpu-migrations", .refusal = PAPI_EPERM},
};
static const char definitions[] = "GAP, r0001|r0002|-\nMIX, r0005|3|*|page-faults|+\n";

enum { KINDS = LENGTH(kinds) };

struct model {
    int handle; /* PAPI_NULL if there is no set */
    bool running;
    bool has_values; /* it has run since its events last changed */
    int count, events[KINDS];
    long long values[KINDS];
};

static struct model models[SETS];
static uint64_t first_seed = 1, seeds = 6, seed, current_seed;
static int step, counters;

static int pick(int choices)
{
    return (int)(random_next(&seed) % choices);
}

#define expect(call, expected) outcome_check(call, expected, #call)

/* Returns whether the call was to succeed. */
static bool outcome_check(int result, int expected, const char *call)
{
    if (result != expected)
        fail_msg("seed %llu, step %d: %s gave %d, not %d: %s", (unsigned long long)current_seed, step, call,
                 result, expected, tally_last_error());
    return expected == PAPI_OK;
}

static void values_check(const struct model *model, const long long *values, long long added)
{
    for (int i = 0; i < model->count; i++)
        if (values[i] != model->values[i] + added)
            fail_msg("seed %llu, step %d: %s is %lld, not %lld", (unsigned long long)current_seed, step,
                     kinds[model->events[i]].name, values[i], model->values[i] + added);
}

static int if_exists(const struct model *model, int outcome)
{
    return model->handle == PAPI_NULL ? PAPI_ENOEVST : outcome;
}

static int if_stopped(const struct model *model, int outcome)
{
    return if_exists(model, model->running ? PAPI_EISRUN : outcome);
}

static int position_of(const struct model *model, int kind)
{
    for (int i = 0; i < model->count; i++)
        if (model->events[i] == kind)
            return i;
    return -1;
}

/* Events of one set share the counter of a term that they have in common. */
static int counters_needed(const struct model *model)
{
    int needed = 0;
    for (int source = RAW_1; source <= RAW_5; source++) {
        bool used = false;
        for (int i = 0; i < model->count; i++)
            used |= kinds[model->events[i]].weights[source] != 0;
        needed += used;
    }
    return needed;
}

static void call_create(struct model *model)
{
    const int expected = model->handle == PAPI_NULL ? PAPI_OK : PAPI_EINVAL;
    expect(PAPI_create_eventset(&model->handle), expected);
}

static void call_destroy(struct model *model)
{
    const int stale = model->handle, expected = if_stopped(model, model->count ? PAPI_EINVAL : PAPI_OK);
    if (expect(PAPI_destroy_eventset(&model->handle), expected))
        expect(PAPI_start(stale), PAPI_ENOEVST);
}

static void call_cleanup(struct model *model)
{
    if (expect(PAPI_cleanup_eventset(model->handle), if_stopped(model, PAPI_OK)))
        *model = (struct model){.handle = model->handle};
}

static void call_add(struct model *model)
{
    const int kind = pick(KINDS);
    if (kinds[kind].refusal && if_stopped(model, PAPI_OK) != PAPI_OK)
        return; /* either error would be right */
    struct model after = *model;
    after.events[after.count++] = kind;
    after.has_values = false;
    const bool conflict = position_of(model, kind) >= 0 || counters_needed(&after) > counters;
    if (expect(PAPI_add_named_event(model->handle, kinds[kind].name),
               if_stopped(model, conflict ? PAPI_ECNFLCT : kinds[kind].refusal)))
        *model = after;
}

static void call_remove(struct model *model)
{
    const int kind = pick(KINDS - 2), position = position_of(model, kind);
    if (!expect(PAPI_remove_event(model->handle, code_of(kinds[kind].name)),
                if_stopped(model, position < 0 ? PAPI_EINVAL : PAPI_OK)))
        return;
    memmove(&model->events[position], &model->events[position + 1],
            (--model->count - position) * sizeof(int));
    model->has_values = false;
}

static void call_start(struct model *model)
{
    int needed = counters_needed(model);
    for (int i = 0; i < SETS; i++)
        needed += models[i].running ? counters_needed(&models[i]) : 0;
    const int outcome = !model->count ? PAPI_EINVAL : needed > counters ? PAPI_ECNFLCT : PAPI_OK;
    if (expect(PAPI_start(model->handle), if_stopped(model, outcome))) {
        model->running = model->has_values = true;
        memset(model->values, 0, sizeof model->values);
    } else if (!model->running) {
        model->has_values = false;
    }
}

static void call_stop(struct model *model)
{
    long long values[KINDS];
    if (expect(PAPI_stop(model->handle, values), if_exists(model, model->running ? PAPI_OK : PAPI_ENOTRUN)))
        values_check(model, values, 0);
    model->running = false;
}

static void call_read(struct model *model)
{
    long long values[KINDS];
    if (model->handle != PAPI_NULL && !model->has_values)
        PAPI_read(model->handle, values); /* unspecified, but harmless */
    else if (expect(PAPI_read(model->handle, values), if_exists(model, PAPI_OK)))
        values_check(model, values, 0);
}

static void call_accum(struct model *model)
{
    long long values[KINDS];
    for (int i = 0; i < KINDS; i++)
        values[i] = 17;
    if (model->running && expect(PAPI_accum(model->handle, values), PAPI_OK)) {
        values_check(model, values, 17);
        memset(model->values, 0, sizeof model->values);
    }
}

static void call_reset(struct model *model)
{
    if (expect(PAPI_reset(model->handle), if_exists(model, PAPI_OK)))
        memset(model->values, 0, sizeof model->values);
}

static void call_write(struct model *model)
{
    long long values[KINDS];
    bool derived = false;
    for (int i = 0; i < model->count; i++) {
        values[i] = pick(2000) - 1000;
        derived |= kinds[model->events[i]].derived;
    }
    if (model->running && expect(PAPI_write(model->handle, values), derived ? PAPI_ENOSUPP : PAPI_OK))
        memcpy(model->values, values, model->count * sizeof *values);
}

static void call_describe(struct model *model)
{
    int codes[KINDS], number = KINDS;
    if (!expect(PAPI_list_events(model->handle, codes, &number), if_exists(model, PAPI_OK)))
        return;
    expect(number, model->count);
    for (int i = 0; i < number; i++)
        expect(codes[i], code_of(kinds[model->events[i]].name));
    expect(set_state(model->handle), model->running ? PAPI_RUNNING : PAPI_STOPPED);
}

static void work_run(struct model *unused)
{
    (void)unused;
    long long amounts[SOURCES];
    for (int source = 0; source < SOURCES; source++)
        amounts[source] = 1 + (long long)(random_next(&seed) >> (24 + pick(40)));
    if (pick(3) == 0)
        sim_migrate(pick(SIM_CPUS));
    sim_run(amounts[TIME], SIM_RAW(1, amounts[RAW_1]), SIM_RAW(2, amounts[RAW_2]), SIM_RAW(3, amounts[RAW_3]),
            SIM_RAW(4, amounts[RAW_4]), SIM_RAW(5, amounts[RAW_5]), SIM_SW(PAGE_FAULTS, amounts[FAULTS]));
    for (struct model *model = models; model < models + SETS; model++)
        for (int i = 0; model->running && i < model->count; i++)
            for (int source = 0; source < SOURCES; source++)
                model->values[i] += kinds[model->events[i]].weights[source] * amounts[source];
}

static void library_restart(void)
{
    halt(NULL);
    assert_int_equal(library_up(NULL), 0);
    assert_ok(tally_define_events(definitions, "model"));
    for (int i = 0; i < SETS; i++)
        models[i] = (struct model){.handle = PAPI_NULL};
}

static void sequences_run(void)
{
    static void (*const calls[])(struct model *) = {
        call_create, call_destroy, call_cleanup, call_add,  call_add,  call_add,  call_add,
        call_remove, call_start,   call_start,   call_stop, call_stop, call_read, call_read,
        call_accum,  call_reset,   call_write,   work_run,  work_run,  work_run,  call_describe,
    };
    for (current_seed = first_seed; current_seed < first_seed + seeds; current_seed++) {
        seed = current_seed;
        for (step = 0; step < STEPS; step++) {
            if (step == 0 || pick(1000) == 0)
                library_restart();
            calls[pick(LENGTH(calls))](&models[pick(SETS)]);
        }
    }
}

static void through_system_calls(void **state)
{
    (void)state;
    sim_boot(SIM_AMD);
    sim_counters(counters = COUNTERS);
    sequences_run();
}

static void through_rdpmc(void **state)
{
    (void)state;
    sim_boot(SIM_INTEL);
    sim_counters(counters = COUNTERS);
    if (!sim_user_reads(false))
        skip_because("rdpmc cannot be simulated on this machine");
    sequences_run();
}

/* Counters are plentiful here: a conflict on the other core type can be found only there. */
static void on_a_hybrid_cpu(void **state)
{
    (void)state;
    sim_boot(SIM_HYBRID);
    sim_counters(counters = SETS * SOURCES);
    sequences_run();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        first_seed = strtoull(argv[1], NULL, 10);
    if (argc > 2)
        seeds = strtoull(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {
        sim_test(through_system_calls),
        sim_test(through_rdpmc),
        sim_test(on_a_hybrid_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
