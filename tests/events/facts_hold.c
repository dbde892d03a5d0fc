/* What tally_event_facts says, against what the kernel at hand then does. */
#include "support/pmu.h"
#include "support/work.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static struct tally_event_facts facts_in(int set, int code)
{
    struct tally_event_facts facts = {.size = sizeof facts};
    assert_ok(tally_event_facts(set, code, &facts));
    return facts;
}

static int empty_set(void)
{
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    return set;
}

static void on_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

static void what_can_interrupt_does(void **state)
{
    (void)state;
    skip_on(pmu_present() ? pmu_interrupt_flaw() : NULL);
    const char *const names[] = {"task-clock", "page-faults", "cycles", "PAPI_TOT_INS", "msr/tsc/", "BOTH"};
    assert_ok(tally_define_events("EVENT,BOTH,FORMULA,minor-faults + major-faults", "test"));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const int set = empty_set();
        if (i > 1 && PAPI_query_named_event(names[i]) != PAPI_OK)
            continue;
        const int code = code_of(names[i]);
        assert_ok(PAPI_add_event(set, code));
        const bool interrupts =
            PAPI_overflow(set, code, INT_MAX, PAPI_OVERFLOW_HARDWARE, on_overflow) == PAPI_OK;
        if (facts_in(set, code).can_interrupt != interrupts)
            fail_msg("%s %s, against its facts", names[i], interrupts ? "interrupts" : "does not interrupt");
        assert_ok(PAPI_cleanup_eventset(set));
    }
}

enum { WRITES = 100 };

static void *write_bytes(void *file)
{
    for (int i = 0; i < WRITES; i++)
        assert_int_equal(write(fileno(file), "x", 1), 1);
    return NULL;
}

static void another_threads_work_counts_only_in_a_wider_scope(void **state)
{
    (void)state;
    if (PAPI_query_named_event("io:::wchar") != PAPI_OK)
        skip_because("this kernel keeps no I/O accounts");
    const int code = code_of("io:::wchar");
    FILE *const sink = fopen("/dev/null", "w");
    assert_non_null(sink);
    for (int inherit = 0; inherit < 2; inherit++) {
        const int set = empty_set();
        assert_ok(PAPI_add_event(set, code));
        assert_ok(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, inherit}}));
        long long bytes;
        pthread_t thread;
        assert_ok(PAPI_start(set));
        assert_int_equal(pthread_create(&thread, NULL, write_bytes, sink), 0);
        pthread_join(thread, NULL);
        assert_ok(PAPI_stop(set, &bytes));
        assert_int_equal(facts_in(set, code).scope, inherit ? TALLY_SCOPE_PROCESS : TALLY_SCOPE_THREAD);
        assert_int_equal(bytes, inherit ? WRITES : 0);
    }
    fclose(sink);
}

static void the_formula_over_its_terms_gives_the_events_value(void **state)
{
    (void)state;
    assert_ok(tally_define_events(
        "EVENT,MS,FORMULA,task-clock / 1e6\nEVENT,RATE,FORMULA,(page-faults + 0.5) / MS", "test"));
    const struct tally_event_facts facts = facts_in(PAPI_NULL, code_of("RATE"));
    const int set = empty_set();
    assert_int_equal(facts.term_count, 2);
    assert_ok(PAPI_add_events(set, (int *)facts.terms, facts.term_count));
    assert_ok(PAPI_add_named_event(set, "RATE"));
    double values[3];
    assert_ok(PAPI_start(set));
    instructions_run(10000);
    assert_ok(tally_read(set, NULL, values, NULL));
    struct tally_formula *formula;
    assert_ok(tally_formula_compile(facts.formula, &formula));
    assert_true(values[2] > 0);
    assert_float_equal(tally_formula_evaluate(formula, values) / values[2], 1, 1e-6);
    tally_formula_free(formula);
}

static void the_raw_code_for_instructions_counts_them(void **state)
{
    (void)state;
    skip_on(pmu_present() ? pmu_counting_flaw(2) : "this machine has no PMU");
    const char *const raw_codes[] = {"r8", "rc0", "r2"};
    int found = 0;
    for (size_t i = 0; i < sizeof raw_codes / sizeof *raw_codes; i++) {
        if (facts_in(PAPI_NULL, code_of(raw_codes[i])).role != TALLY_ROLE_INSTRUCTIONS)
            continue;
        const int set = empty_set();
        long long count;
        assert_ok(PAPI_add_named_event(set, raw_codes[i]));
        assert_ok(PAPI_start(set));
        instructions_run(10000);
        assert_ok(PAPI_stop(set, &count));
        assert_in_range(count, 1000000, 1010000);
        found++;
    }
    assert_int_equal(found, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(what_can_interrupt_does),
        library_test(another_threads_work_counts_only_in_a_wider_scope),
        library_test(the_formula_over_its_terms_gives_the_events_value),
        library_test(the_raw_code_for_instructions_counts_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
