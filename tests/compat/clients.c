/* The sequences of calls that real clients make, on the real kernel. Each counts cycles and
 * instructions where a PMU works, and software events otherwise. */
#include <papiStdEventDefs.h> /* HPCToolkit's flat profiler includes it first */

#include "compat/work.h"
#include "support/pmu.h"

#include <pthread.h>
#include <string.h>

static int event_code(const char *hardware, const char *software)
{
    int code;
    const bool sound = PAPI_query_named_event(hardware) == PAPI_OK &&
                       (pmu_emulated() || (!pmu_counting_flaw(2) && !pmu_interrupt_flaw()));
    assert_ok(PAPI_event_name_to_code(sound ? hardware : software, &code));
    return code;
}

/* 100 ms of CPU time. The wall clock paces it, for the reason that support/work.c gives at cpu_spin. */
__attribute__((noinline)) static void spin(void)
{
    const long long end = PAPI_get_virt_usec() + 100000;
    for (long long left; (left = end - PAPI_get_virt_usec()) > 0;)
        for (const long long until = PAPI_get_real_usec() + left; PAPI_get_real_usec() < until;)
            for (volatile int i = 0; i < 200000; i++)
                continue;
}

/* GPTL, VampirTrace, Scalasca and HPCToolkit's flat profiler. */
static void init_only_if_needed(void **state)
{
    (void)state;
    int (*const is_initialized)(void) = PAPI_is_initialized;
    int (*const library_init)(int) = PAPI_library_init;
    PAPI_set_debug(0x3ff);
    assert_int_equal(is_initialized(), PAPI_NOT_INITED);
    assert_non_null(PAPI_strerror(PAPI_EINVAL));
    assert_int_equal(library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    assert_int_equal(is_initialized(), PAPI_LOW_LEVEL_INITED);
    assert_true(PAPI_get_hardware_info()->mhz * 1e6 > 1e7);
    PAPI_shutdown();
    assert_int_equal(is_initialized(), PAPI_NOT_INITED);
}

/* A benchmark's loop, then the clean-up of Extrae and PolyBench. */
static void count_again_and_again(void **state)
{
    (void)state;
    int set = PAPI_NULL, status;
    long_long values[2];
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_event(set, event_code("PAPI_TOT_CYC", "perf::TASK-CLOCK")));
    assert_ok(PAPI_add_named_event(set, "perf::PAGE-FAULTS"));
    for (int pages = 3000; pages > 0; pages -= 1000) {
        assert_ok(PAPI_start(set));
        pages_touch(pages);
        assert_ok(PAPI_stop(set, values));
        assert_ok(PAPI_reset(set));
        assert_true(values[0] > 0);
        assert_in_range(values[1], pages, pages + SLACK);
    }
    assert_ok(PAPI_start(set));
    assert_ok(PAPI_state(set, &status));
    assert_true(status & PAPI_RUNNING);
    assert_ok(PAPI_stop(set, NULL));

    char text[PAPI_MAX_STR_LEN];
    assert_ok(PAPI_perror(PAPI_destroy_eventset(&set), text, PAPI_MAX_STR_LEN));
    assert_string_equal(text, PAPI_strerror(PAPI_EINVAL));
    assert_ok(PAPI_cleanup_eventset(set));
    assert_ok(PAPI_destroy_eventset(&set));
    assert_code(PAPI_state(set, &status), PAPI_ENOEVST);
}

/* HPCToolkit and over-avail start from the bare masks, and size an array by PAPI_MAX_PRESET_EVENTS. */
static void list_from_the_bare_masks(void **state)
{
    (void)state;
    PAPI_event_info_t info;
    char name[PAPI_MAX_STR_LEN];
    int code = PAPI_PRESET_MASK, presets = 0, natives = 0, again;
    do {
        presets++;
        assert_ok(PAPI_event_code_to_name(code, name));
        assert_ok(PAPI_get_event_info(code, &info));
        assert_string_equal(name, info.symbol);
        assert_true(info.long_descr[0]);
        assert_int_equal(info.count != 0, PAPI_query_event(code) == PAPI_OK);
    } while (PAPI_enum_event(&code, PAPI_ENUM_EVENTS) == PAPI_OK);
    assert_in_range(presets, 108, PAPI_MAX_PRESET_EVENTS);

    code = PAPI_NATIVE_MASK;
    do {
        natives++;
        assert_ok(PAPI_query_event(code));
        assert_ok(PAPI_event_code_to_name(code, name));
        assert_ok(PAPI_event_name_to_code(name, &again));
        assert_int_equal(again, code);
    } while (PAPI_enum_event(&code, PAPI_ENUM_EVENTS) == PAPI_OK);
    assert_true(natives >= PAPI_get_component_info(0)->num_native_events);
}

static _Thread_local struct sampling {
    int clock, samples, errors;
    long long faults;
} * sampling;

/* Event 0 overflows, and event 1 is read by proxy. */
static void sample_take(int set, void *address, long long vector, void *context)
{
    long long values[2];
    int positions[2], count = 2;
    sampling->samples++;
    if (!address || !context || PAPI_read(set, values) || values[1] < sampling->faults ||
        PAPI_get_overflow_event_index(set, vector, positions, &count) || count != 1 || positions[0] != 0)
        sampling->errors++;
    else
        sampling->faults = values[1];
}

static void *thread_sample(void *record)
{
    int set = PAPI_NULL;
    long long values[2];
    sampling = record;
    sampling->errors += PAPI_register_thread() || PAPI_create_eventset(&set) ||
                        PAPI_add_event(set, sampling->clock) ||
                        PAPI_add_named_event(set, "perf::PAGE-FAULTS") ||
                        PAPI_overflow(set, sampling->clock, 1000000, 0, sample_take) || PAPI_start(set) ||
                        PAPI_read(set, values);
    pages_touch(500);
    spin();
    const int failed = PAPI_stop(set, values) || PAPI_unregister_thread();
    sampling->errors += failed;
    return NULL;
}

/* HPCToolkit's sample source. */
static void sample_in_each_thread(void **state)
{
    (void)state;
    assert_ok(PAPI_set_domain(PAPI_DOM_ALL));
    assert_ok(PAPI_thread_init(pthread_self));
    struct sampling records[2];
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        records[i] = (struct sampling){.clock = event_code("PAPI_TOT_CYC", "perf::TASK-CLOCK")};
        assert_int_equal(pthread_create(&threads[i], NULL, thread_sample, &records[i]), 0);
    }
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(records[i].errors, 0);
        assert_true(records[i].samples >= 10 && records[i].faults >= 500);
    }
}

/* HPCToolkit's flat profiler: a histogram over the executable's code. */
static void profile_the_executable(void **state)
{
    (void)state;
    const PAPI_address_map_t *const map = &PAPI_get_executable_info()->address_info;
    const size_t bytes = (char *)map->text_end - (char *)map->text_start;
    uint32_t *const buckets = calloc(bytes / 2, sizeof *buckets);
    PAPI_sprofil_t region = {buckets, bytes / 2 * sizeof *buckets, map->text_start, 0x10000};
    const int code = event_code("PAPI_TOT_CYC", "perf::TASK-CLOCK");
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_event(set, code));
    assert_code(PAPI_sprofil(&region, 1, set, code, 1000000, PAPI_PROFIL_DATA_EAR), PAPI_ENOSUPP);
    assert_ok(PAPI_sprofil(&region, 1, set, code, 1000000, PAPI_PROFIL_POSIX | PAPI_PROFIL_BUCKET_32));
    assert_ok(PAPI_start(set));
    spin();
    assert_ok(PAPI_stop(set, NULL));
    unsigned in_spin = 0;
    for (size_t i = ((char *)spin - (char *)map->text_start) / 2, end = i + 256; i < end && i < bytes / 2;
         i++)
        in_spin += buckets[i];
    free(buckets);
    assert_true(in_spin >= 10);
}

/* An energy library looks for a component by name, and trusts num_native_events. */
static void look_for_energy(void **state)
{
    (void)state;
    const PAPI_component_info_t *info = NULL;
    for (int i = 0; i < PAPI_num_components() && !(info && strstr(info->name, "rapl")); i++)
        assert_non_null(info = PAPI_get_component_info(i));
    assert_contains(info ? info->name : NULL, "rapl");
    if (!info || info->num_native_events == 0) {
        assert_int_not_equal(PAPI_query_named_event("PACKAGE_ENERGY:PACKAGE0"), PAPI_OK);
        return;
    }
    int code;
    PAPI_event_info_t event;
    assert_ok(PAPI_query_named_event("PACKAGE_ENERGY:PACKAGE0"));
    assert_ok(PAPI_event_name_to_code("PACKAGE_ENERGY:PACKAGE0", &code));
    assert_ok(PAPI_get_event_info(code, &event));
    assert_string_equal(event.units, "nJ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(init_only_if_needed),  library_test(count_again_and_again),
        library_test(list_from_the_bare_masks), library_test(sample_in_each_thread),
        library_test(profile_the_executable),   library_test(look_for_energy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
