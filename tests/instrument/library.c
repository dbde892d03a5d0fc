/* The library's calls, in a program that runs under `tally instrument`. */
#include "check/check.h"
#include "check/loops.h"
#include "support/check.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 100000, WORK = 10 * ROUNDS, OVERHEAD_MAX = 1000 };

static int set_of(int code)
{
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_assign_eventset_component(set, 0));
    assert_ok(PAPI_add_event(set, code));
    return set;
}

static long long count_of(int set, void (*work)(long), long rounds)
{
    long long counts[100] = {0};
    assert_ok(PAPI_start(set));
    work(rounds);
    assert_ok(PAPI_stop(set, counts));
    return counts[0];
}

static void calls_add_a_small_fixed_amount(void **state)
{
    (void)state;
    const int set = set_of(PAPI_TOT_INS);
    count_of(set, loop_instructions, 1);
    const long long first = count_of(set, loop_instructions, ROUNDS);
    print_message("a start and a stop add %lld instructions\n", first - WORK);
    assert_in_range(first, WORK, WORK + OVERHEAD_MAX);
    for (int i = 0; i < 20; i++)
        assert_int_equal(count_of(set, loop_instructions, ROUNDS), first);
}

static void every_preset_fits_in_one_multiplexed_set(void **state)
{
    (void)state;
    assert_ok(PAPI_multiplex_init());
    const int set = set_of(PAPI_DP_OPS);
    assert_ok(PAPI_set_multiplex(set));
    assert_ok(PAPI_add_named_event(set, "task-clock"));
    for (int code = PAPI_PRESET_MASK; code < PAPI_PRESET_MASK + PAPI_MAX_PRESET_EVENTS; code++)
        PAPI_add_event(set, code);
    print_message("%d presets\n", PAPI_num_events(set) - 1);
    assert_in_range(PAPI_num_events(set), 46, 100);
    assert_int_equal(count_of(set, loop_double_vector, ROUNDS), 8 * ROUNDS);
}

/* What 1,000 more rounds add. */
static long long increase_of(const char *event, void (*work)(long))
{
    int code;
    assert_ok(PAPI_event_name_to_code(event, &code));
    const int set = set_of(code);
    count_of(set, work, 1);
    return count_of(set, work, 1001) - count_of(set, work, 1);
}

/* These are the questions of `tally check`, which takes too long on an emulated machine. */
static void every_exact_event_has_its_known_answer(void **state)
{
    (void)state;
    const struct question *question;
    int asked = 0;
    for (size_t i = 0; (question = question_at(i)); i++) {
        /* The emulated CPU has half precision, which Valgrind runs but leaves out of the CPU's features. */
        const bool can_run = !question->can_run || question->can_run() || getenv("TALLY_TEST_EMULATED");
        if (!can_run || strcmp(question->event, "page-faults") == 0)
            continue;
        const long long counted = increase_of(question->event, question->run);
        if (counted != 1000LL * question->per_round)
            fail_msg("%s is %lld for 1,000 rounds of %s", question->event, counted, question->work);
        asked++;
    }
    print_message("%d known answers\n", asked);
    assert_in_range(asked, 40, 100);
}

/* Four loads and three stores, of the kinds that Valgrind splits up or emulates. */
static void unusual_accesses(long rounds)
{
    static _Alignas(64) long cells[16];
    while (rounds-- > 0)
#ifdef __aarch64__
        __asm__ volatile("ldp x9, xzr, [%0]; ld4 {v0.4s-v3.4s}, [%0]; ldr xzr, [%0]; prfm pldl1keep, [%0]\n"
                         "stp x9, x9, [%0]; st2 {v0.4s, v1.4s}, [%0]; ldxr x9, [%0]; stxr w10, x9, [%0]"
                         :
                         : "r"(cells)
                         : "memory", "x9", "x10", "v0", "v1", "v2", "v3");
#else
        __asm__ volatile("lock incq (%0); xchg %%rax, (%0); fldt (%0); fstpt (%0); cmpps $0, (%0), %%xmm0"
                         :
                         : "r"(cells)
                         : "memory", "cc", "rax", "xmm0");
#endif
}

static void an_instruction_is_one_load_and_one_store_at_most(void **state)
{
    (void)state;
    assert_int_equal(increase_of("PAPI_LD_INS", unusual_accesses), 4000);
    assert_int_equal(increase_of("PAPI_SR_INS", unusual_accesses), 3000);
}

/* Nine lines that share a set of eight ways in L1, and no set in L2. */
static void one_set_overfill(long rounds)
{
    static volatile char bytes[9 * 4096];
    while (rounds-- > 0)
        for (size_t i = 0; i < sizeof bytes; i += 4096)
            (void)bytes[i];
}

static void the_caches_drop_their_least_recently_used_line(void **state)
{
    (void)state;
    assert_in_range(increase_of("PAPI_L1_DCM", one_set_overfill), 8990, 9010);
    assert_in_range(increase_of("PAPI_L2_DCM", one_set_overfill) + 10, 0, 20);
}

static void a_walk_through_the_cpus_events_ends(void **state)
{
    (void)state;
    int code = PAPI_NATIVE_MASK, steps = 0;
    for (int step = TALLY_ENUM_FIRST_KNOWN; PAPI_enum_cmp_event(&code, step, 0) == PAPI_OK;
         step = TALLY_ENUM_KNOWN) {
        assert_int_equal(PAPI_get_event_component(code), 0);
        assert_in_range(++steps, 1, 100000);
    }
    assert_true(steps > 0);
}

static void user_events_and_rates_count(void **state)
{
    (void)state;
    int code;
    assert_ok(tally_define_events("EVENT,TRAFFIC,DERIVED_INFIX,N0+2*N1,PAPI_LD_INS,PAPI_SR_INS\n", ""));
    assert_ok(PAPI_event_name_to_code("TRAFFIC", &code));
    assert_in_range(count_of(set_of(code), loop_memory, ROUNDS), 7 * ROUNDS, 7 * ROUNDS + OVERHEAD_MAX);
    float real, cpu, rate;
    long long operations;
    assert_ok(PAPI_flops_rate(PAPI_SP_OPS, &real, &cpu, &operations, &rate));
    loop_float_vector(ROUNDS);
    assert_ok(PAPI_flops_rate(PAPI_SP_OPS, &real, &cpu, &operations, &rate));
    assert_in_range(operations, 16 * ROUNDS, 16 * ROUNDS + 10);
    assert_ok(PAPI_rate_stop());
}

static void *thread_run(void *count)
{
    *(long long *)count = count_of(set_of(PAPI_DP_OPS), loop_double, ROUNDS);
    return NULL;
}

static void thread_and_child_run(long rounds)
{
    pthread_t thread;
    long long count = 0;
    assert_int_equal(pthread_create(&thread, NULL, thread_run, &count), 0);
    const pid_t child = fork();
    loop_double(rounds);
    if (child == 0)
        _exit(0);
    pthread_join(thread, NULL);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_int_equal(count, 4 * ROUNDS);
}

static void threads_count_apart_unless_they_inherit(void **state)
{
    (void)state;
    const int set = set_of(PAPI_DP_OPS);
    assert_int_equal(count_of(set, thread_and_child_run, 1000), 4000);
    assert_ok(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}}));
    assert_int_equal(count_of(set, thread_and_child_run, 1000), 4 * ROUNDS + 8000);
}

static void a_thread_outside_the_instrumentation_is_refused(void **state)
{
    (void)state;
    const int set = set_of(PAPI_TOT_INS);
    assert_ok(PAPI_attach(set, getppid()));
    assert_refused(PAPI_start(set), PAPI_ENOSUPP, "does not run under this instrumentation");
}

static long calls, calls_in_loop;

static void overflow_note(int set, void *address, long long vector, void *context)
{
    (void)set, (void)vector, (void)context;
    calls++;
    calls_in_loop += (uintptr_t)address - (uintptr_t)loop_double < 128;
    loop_double(100);
}

static void flops_then_other_work(long rounds)
{
    for (int i = 0; i < 4; i++) {
        loop_double(rounds / 4);
        loop_instructions(10 * rounds);
    }
}

static void overflows_come_where_the_events_are(void **state)
{
    (void)state;
    const int set = set_of(PAPI_DP_OPS);
    assert_ok(PAPI_overflow(set, PAPI_DP_OPS, 4001, 0, overflow_note));
    assert_int_equal(count_of(set, flops_then_other_work, ROUNDS), 4 * ROUNDS);
    assert_int_equal(calls, 99);
    assert_in_range(calls_in_loop, 90, 99);
}

static void a_histogram_gets_each_overflow(void **state)
{
    (void)state;
    unsigned short buckets[64] = {0};
    const int set = set_of(PAPI_TOT_INS);
    assert_ok(PAPI_profil(buckets, sizeof buckets, (vptr_t)loop_instructions, 65536, set, PAPI_TOT_INS, 9999,
                          PAPI_PROFIL_POSIX));
    count_of(set, loop_instructions, ROUNDS);
    long total = 0;
    for (int i = 0; i < 64; i++)
        total += buckets[i];
    assert_in_range(total, 99, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(calls_add_a_small_fixed_amount),
        library_test(every_preset_fits_in_one_multiplexed_set),
        library_test(every_exact_event_has_its_known_answer),
        library_test(an_instruction_is_one_load_and_one_store_at_most),
        library_test(the_caches_drop_their_least_recently_used_line),
        library_test(a_walk_through_the_cpus_events_ends),
        library_test(user_events_and_rates_count),
        library_test(threads_count_apart_unless_they_inherit),
        library_test(a_thread_outside_the_instrumentation_is_refused),
        library_test(overflows_come_where_the_events_are),
        library_test(a_histogram_gets_each_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
