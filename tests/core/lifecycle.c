/* Init, shutdown, result codes and components, as PAPI's clients rely on them. */
#include "support/work.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static unsigned long id_zero(void)
{
    return 0;
}

static void init_repeats_and_survives_a_wrong_version(void **state)
{
    (void)state;
    PAPI_shutdown();
    assert_int_equal(PAPI_is_initialized(), PAPI_NOT_INITED);
    assert_code(PAPI_set_debug(0x3ff), PAPI_EINVAL);
    assert_refused(PAPI_library_init(-1), PAPI_EINVAL, "version");
    assert_int_equal(PAPI_is_initialized(), PAPI_NOT_INITED);
    for (int round = 0; round < 2; round++) {
        assert_code(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
        const int set = set_of("page-faults");
        assert_int_equal(set, 0);
        assert_code(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
        assert_int_equal(PAPI_num_events(set), 1);
        assert_int_equal(PAPI_is_initialized(), 1);
        assert_ok(PAPI_thread_init(pthread_self));
        assert_ok(PAPI_thread_init(id_zero));
        assert_ok(PAPI_register_thread());
        assert_ok(PAPI_register_thread());
        assert_int_equal(PAPI_is_initialized(), 5);
        PAPI_shutdown();
        assert_int_equal(PAPI_is_initialized(), PAPI_NOT_INITED);
    }
}

static void every_result_has_its_own_phrase_even_before_init(void **state)
{
    (void)state;
    for (int code = 0; code > -PAPI_NUM_ERRORS; code--) {
        assert_non_null(PAPI_strerror(code));
        for (int other = 0; other > code; other--)
            assert_string_not_equal(PAPI_strerror(code), PAPI_strerror(other));
    }
    assert_null(PAPI_strerror(-PAPI_NUM_ERRORS));
    assert_null(PAPI_strerror(1));
    assert_null(PAPI_strerror(INT_MIN));
}

static void components_are_known_and_can_be_disabled_before_init(void **state)
{
    (void)state;
    assert_true(PAPI_num_components() >= 2);
    assert_int_equal(PAPI_get_component_index("perf_event"), 0);
    assert_int_equal(PAPI_get_component_index("perf_event_uncore"), 1);
    assert_code(PAPI_get_component_index("rocm"), PAPI_ENOCMP);
    assert_ok(PAPI_disable_component_by_name("perf_event_uncore"));
    assert_code(PAPI_disable_component(PAPI_num_components()), PAPI_ENOCMP);

    assert_int_equal(library_up(NULL), 0);
    assert_true(PAPI_disable_component(0) < 0);
    assert_int_not_equal(PAPI_get_component_info(1)->disabled, 0);
    const PAPI_component_info_t *const info = PAPI_get_component_info(0);
    assert_string_equal(info->name, "perf_event");
    assert_int_equal(info->disabled, 0);
    assert_int_equal(info->hardware_intr_sig, 36);
    assert_true(info->attach && info->inherit);
    assert_int_equal(info->hardware_intr && info->cpu, perf_event_works());
    assert_true(info->num_native_events > 0);
    assert_true(PAPI_num_hwctrs() > 0); /* PAPI.jl does not load otherwise */
    for (int i = 0; i < PAPI_num_components(); i++) {
        const PAPI_component_info_t *const each = PAPI_get_component_info(i);
        assert_int_equal(each->CmpIdx, i);
        assert_int_equal(PAPI_get_component_index(each->name), i);
        assert_true(!each->disabled || (each->disabled_reason[0] && each->num_native_events == 0));
    }
    assert_null(PAPI_get_component_info(-1));
    assert_null(PAPI_get_component_info(PAPI_num_components()));
}

static void session_run(void)
{
    assert_int_equal(library_up(NULL), 0);
    set_of("task-clock");
    assert_ok(PAPI_start(set_of("page-faults", "perf::CPU-CLOCK:u")));
    assert_int_not_equal(PAPI_query_named_event("no-such-event"), PAPI_OK);
    PAPI_query_event(PAPI_TOT_CYC);
    assert_ok(PAPI_set_thr_specific(PAPI_USR1_TLS, &errno));
    assert_non_null(PAPI_get_component_info(0));
    PAPI_shutdown();
}

static void repeated_init_and_shutdown_leaks_nothing(void **state)
{
    (void)state;
    const int descriptors = descriptors_open();
    session_run();
    const size_t heap = heap_used();
    for (int i = 0; i < 100; i++)
        session_run();
    /* The smallest block, lost once a round, would come to 3,200 bytes. */
    assert_between(heap_used(), 0, heap + 3000);
    assert_int_equal(descriptors_open(), descriptors);
    assert_int_equal(perf_mappings(), 0);
}

static void counting_takes_no_thread_and_no_signal(void **state)
{
    (void)state;
    struct sigaction before[NSIG] = {0}, after[NSIG] = {0};
    for (int signal = 1; signal < NSIG; signal++)
        sigaction(signal, NULL, &before[signal]);
    const int descriptors = descriptors_open();
    assert_int_equal(library_up(NULL), 0);
    assert_int_equal(descriptors_open(), descriptors);
    assert_ok(PAPI_start(set_of("page-faults", "task-clock")));
    for (int signal = 1; signal < NSIG; signal++) {
        sigaction(signal, NULL, &after[signal]);
        assert_ptr_equal(after[signal].sa_handler, before[signal].sa_handler);
    }
    char status[8192] = "";
    FILE *const file = fopen("/proc/self/status", "re");
    assert_true(fread(status, 1, sizeof status - 1, file) > 0);
    fclose(file);
    assert_contains(status, "Threads:\t1\n");
}

/* What `function` prints on stderr. */
static const char *printed_by(void (*function)(void))
{
    static char text[4096];
    const int saved = dup(STDERR_FILENO), file = memfd_create("stderr", 0);
    dup2(file, STDERR_FILENO);
    function();
    dup2(saved, STDERR_FILENO);
    const ssize_t length = pread(file, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    close(saved);
    close(file);
    return text;
}

static void name_mistake(void)
{
    PAPI_add_named_event(set_new(), "page-falts");
}

static void mistake_print(void)
{
    PAPI_perror("my program");
    PAPI_perror(NULL);
}

static void failures_are_printed_only_on_request(void **state)
{
    (void)state;
    assert_string_equal(printed_by(name_mistake), "");
    const char *const text = printed_by(mistake_print);
    assert_true(strncmp(text, "my program: ", 12) == 0);
    assert_contains(strchr(text, '\n'), "page-falts");
    assert_ok(PAPI_set_debug(PAPI_VERB_ECONT));
    assert_contains(printed_by(name_mistake), "page-falts");
    assert_ok(PAPI_set_debug(PAPI_QUIET));
    assert_string_equal(printed_by(name_mistake), "");
}

static void filtered_add(void *unused)
{
    (void)unused;
    assert_true(perf_event_refuse(EPERM));
    assert_int_equal(library_up(NULL), 0);
    assert_refused(PAPI_add_named_event(set_new(), "cpu-migrations"), PAPI_EPERM, "seccomp");
}

static void a_real_seccomp_filter_is_named(void **state)
{
    (void)state;
    in_child(filtered_add, NULL);
}

static void timers_tell_wall_time_from_this_threads_cpu_time(void **state)
{
    (void)state;
    const long long real = PAPI_get_real_nsec(), cycles = PAPI_get_real_cyc(), virt = PAPI_get_virt_nsec();
    const long long virt_cycles = PAPI_get_virt_cyc();
    usleep(30000);
    assert_between(PAPI_get_virt_nsec() - virt, 0, 15 * MS);
    cpu_spin(20 * MS);
    const long long real_usec = PAPI_get_real_usec(), virt_usec = PAPI_get_virt_usec();
    assert_between(real_usec, (real + 50 * MS) / 1e3 - 1, PAPI_get_real_nsec() / 1e3 + 1);
    assert_between(virt_usec, (virt + 20 * MS) / 1e3 - 1, PAPI_get_virt_nsec() / 1e3 + 1);
    assert_near(PAPI_get_virt_nsec(), cpu_time(), 2 * MS);

    /* Clients turn cycles into time with `mhz`. */
    const double per_ns = PAPI_get_hardware_info()->mhz / 1e3;
    assert_between((PAPI_get_virt_cyc() - virt_cycles) / per_ns, 19 * MS,
                   (PAPI_get_virt_nsec() - virt) * 1.05);
    const double by_cycles = (PAPI_get_real_cyc() - cycles) / per_ns;
    assert_between(by_cycles, 48 * MS, (PAPI_get_real_nsec() - real) * 1.02);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(counting_takes_no_thread_and_no_signal, library_down),
        cmocka_unit_test_teardown(init_repeats_and_survives_a_wrong_version, library_down),
        cmocka_unit_test(every_result_has_its_own_phrase_even_before_init),
        cmocka_unit_test_teardown(repeated_init_and_shutdown_leaks_nothing, library_down),
        library_test(failures_are_printed_only_on_request),
        cmocka_unit_test(a_real_seccomp_filter_is_named),
        library_test(timers_tell_wall_time_from_this_threads_cpu_time),
        cmocka_unit_test_teardown(components_are_known_and_can_be_disabled_before_init, library_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
