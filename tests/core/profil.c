/* PAPI_profil and PAPI_sprofil. Each page fault has a known address: the store that took it. */
#include "support/work.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CODE_SIZE = 512, BUCKETS = CODE_SIZE / 2, PER_TWO_BYTES = 0x10000, FAULTS = 4000, THRESHOLD = 10 };
enum { SAMPLES = FAULTS / THRESHOLD };

struct histogram {
    int width;
    union {
        uint16_t narrow[BUCKETS + 1];
        uint32_t medium[BUCKETS + 1];
        uint64_t wide[BUCKETS + 1];
    };
};

static uint64_t bucket(const struct histogram *histogram, int index)
{
    if (histogram->width == 2)
        return histogram->narrow[index];
    return histogram->width == 4 ? histogram->medium[index] : histogram->wide[index];
}

static int fullest(const struct histogram *histogram)
{
    int best = 0;
    for (int i = 0; i <= BUCKETS; i++)
        if (bucket(histogram, i) > bucket(histogram, best))
            best = i;
    return best;
}

static uint64_t most(const struct histogram *histogram)
{
    return bucket(histogram, fullest(histogram));
}

static int profil_start(struct histogram *histogram, unsigned scale, int flags)
{
    const int set = set_of("page-faults");
    assert_ok(PAPI_profil(histogram->wide, BUCKETS * histogram->width, (vptr_t)pages_touch, scale, set,
                          code_of("page-faults"), THRESHOLD, flags));
    assert_true(set_state(set) & PAPI_PROFILING);
    assert_ok(PAPI_start(set));
    return set;
}

static void profil_run(struct histogram *histogram, unsigned scale, int flags)
{
    const int set = profil_start(histogram, scale, flags);
    pages_touch(FAULTS);
    assert_faults(set_stop(set), FAULTS);
}

static void buckets_of_each_width_fill_and_saturate(void **state)
{
    (void)state;
    skip_without_perf_event();
    static const struct {
        int flag, width;
    } kinds[] = {{PAPI_PROFIL_POSIX, 2},
                 {PAPI_PROFIL_BUCKET_16, 2},
                 {PAPI_PROFIL_BUCKET_32, 4},
                 {PAPI_PROFIL_BUCKET_64, 8}};
    for (int i = 0; i < LENGTH(kinds); i++) {
        struct histogram histogram = {.width = kinds[i].width};
        profil_run(&histogram, PER_TWO_BYTES, kinds[i].flag);
        assert_near(most(&histogram), SAMPLES, 1);

        const int hot = fullest(&histogram);
        unsigned char *const bytes = (unsigned char *)histogram.wide + hot * histogram.width;
        memset(bytes, 0xff, histogram.width);
        const uint64_t full = bucket(&histogram, hot);
        bytes[0] -= 5;
        profil_run(&histogram, PER_TWO_BYTES, kinds[i].flag);
        assert_int_equal(bucket(&histogram, hot), full);
        assert_int_equal(bucket(&histogram, hot + 1), 0);
    }
}

static void *volatile last_address;

static void address_keep(int set, void *address, long long vector, void *context)
{
    (void)set, (void)vector, (void)context;
    last_address = address;
}

static uintptr_t store_offset(void)
{
    const int set = set_of("page-faults");
    assert_ok(PAPI_overflow(set, code_of("page-faults"), PAGES / 2 + 100, 0, address_keep));
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_ok(PAPI_stop(set, NULL));
    return (uintptr_t)last_address - (uintptr_t)pages_touch;
}

static void the_scale_maps_addresses_to_buckets(void **state)
{
    (void)state;
    skip_without_perf_event();
    const uintptr_t offset = store_offset();
    for (unsigned scale = PER_TWO_BYTES, bytes = 2; bytes <= 32; scale /= 4, bytes *= 4) {
        struct histogram histogram = {.width = 4};
        profil_run(&histogram, scale, PAPI_PROFIL_BUCKET_32);
        assert_int_equal(fullest(&histogram), offset / bytes);
    }
}

static void nothing_is_written_past_the_buffer(void **state)
{
    (void)state;
    skip_without_perf_event();
    const int set = set_of("page-faults");
    struct histogram histogram = {.width = 8};
    /* The buffer ends half-way through the bucket of the store. */
    assert_ok(PAPI_profil(histogram.wide, store_offset() / 2 * 8 + 4, (vptr_t)pages_touch, PER_TWO_BYTES, set,
                          code_of("page-faults"), THRESHOLD, PAPI_PROFIL_BUCKET_64));
    assert_ok(PAPI_start(set));
    pages_touch(FAULTS);
    assert_ok(PAPI_stop(set, NULL));
    assert_between(most(&histogram), 0, 1);
}

static void flags_thin_and_weigh_the_samples(void **state)
{
    (void)state;
    skip_without_perf_event();
    struct histogram random = {.width = 2}, weighted = {.width = 2}, compressed = {.width = 2};
    profil_run(&random, PER_TWO_BYTES, PAPI_PROFIL_RANDOM);
    assert_between(most(&random), SAMPLES * 0.6, SAMPLES * 0.9); /* a quarter are dropped */
    profil_run(&weighted, PER_TWO_BYTES, PAPI_PROFIL_WEIGHTED);
    assert_between(most(&weighted), SAMPLES - 1, UINT16_MAX);
    assert_int_equal(fullest(&weighted), fullest(&random));

    /* The fuller a bucket is, the fewer samples it takes. */
    profil_run(&compressed, PER_TWO_BYTES, PAPI_PROFIL_COMPRESS);
    assert_between(most(&compressed), SAMPLES * 0.9, SAMPLES + 1);
    compressed.narrow[fullest(&compressed)] = 50000;
    profil_run(&compressed, PER_TWO_BYTES, PAPI_PROFIL_COMPRESS);
    assert_between(most(&compressed), 50001, 50000 + SAMPLES * 0.5);
}

static void a_timer_fills_the_buckets_on_request(void **state)
{
    (void)state;
    const int set = set_of("task-clock");
    uint32_t buckets[BUCKETS] = {0}, sum = 0;
    assert_ok(PAPI_profil(buckets, sizeof buckets, (vptr_t)instructions_run, PER_TWO_BYTES, set,
                          code_of("task-clock"), 20 * MS, PAPI_PROFIL_FORCE_SW | PAPI_PROFIL_BUCKET_32));
    assert_ok(PAPI_start(set));
    cpu_spin(210 * MS);
    const long long ns = set_stop(set);
    for (int i = 0; i < BUCKETS; i++)
        sum += buckets[i];
    assert_between(sum, 7, ns / (20.0 * MS));
}

__attribute__((noinline, no_sanitize("address", "thread"), aligned(CODE_SIZE))) static void
pages_read(const volatile char *memory, int pages)
{
    for (size_t page = getpagesize(); pages--; memory += page)
        (void)*memory;
}

static void other_faults_take(int pages)
{
    const size_t size = (size_t)pages * getpagesize();
    char *const memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    pages_read(memory, pages);
    munmap(memory, size);
}

static void regions_events_and_the_overflow_bin(void **state)
{
    (void)state;
    skip_without_perf_event();
    struct histogram reads = {.width = 4}, stores = {.width = 4}, minor = {.width = 4};
    uint32_t rest = 0;
    PAPI_sprofil_t both[] = {{reads.medium, BUCKETS * 4, (vptr_t)pages_read, PER_TWO_BYTES},
                             {stores.medium, BUCKETS * 4, (vptr_t)pages_touch, PER_TWO_BYTES}};
    PAPI_sprofil_t one[] = {{minor.medium, BUCKETS * 4, (vptr_t)pages_read, PER_TWO_BYTES},
                            {&rest, sizeof rest, NULL, 2}};
    const int set = set_of("page-faults", "minor-faults");
    assert_ok(PAPI_sprofil(both, 2, set, code_of("page-faults"), THRESHOLD, PAPI_PROFIL_BUCKET_32));
    assert_ok(PAPI_sprofil(one, 2, set, code_of("minor-faults"), 2 * THRESHOLD, PAPI_PROFIL_BUCKET_32));
    assert_ok(PAPI_start(set));
    pages_touch(FAULTS);
    other_faults_take(FAULTS / 2);
    assert_ok(PAPI_stop(set, NULL));
    assert_near(most(&stores), SAMPLES, 1);
    assert_near(most(&reads), SAMPLES / 2.0, 1);
    assert_near(most(&minor), SAMPLES / 4.0, 1);
    assert_between(rest, SAMPLES / 2.0 - 1, (FAULTS + STRAY_FAULTS) / (2.0 * THRESHOLD));
}

static void threshold_0_ends_profiling(void **state)
{
    (void)state;
    skip_without_perf_event();
    struct histogram histogram = {.width = 2};
    const int set = profil_start(&histogram, PER_TWO_BYTES, 0);
    assert_ok(PAPI_stop(set, NULL));
    assert_ok(PAPI_profil(histogram.wide, BUCKETS * 2, (vptr_t)pages_touch, PER_TWO_BYTES, set,
                          code_of("page-faults"), 0, 0));
    assert_int_equal(set_state(set), PAPI_STOPPED);
    assert_ok(PAPI_start(set));
    pages_touch(FAULTS);
    assert_ok(PAPI_stop(set, NULL));
    assert_int_equal(most(&histogram), 0);
}

static void flags_that_cannot_be_served(void **state)
{
    (void)state;
    const int set = set_of("page-faults"), code = code_of("page-faults");
    uint64_t buckets[4];
    assert_code(PAPI_profil(buckets, 32, NULL, 2, set, code, 10, PAPI_PROFIL_DATA_EAR), PAPI_ENOSUPP);
    assert_code(PAPI_profil(buckets, 32, NULL, 2, set, code, 10, PAPI_PROFIL_INST_EAR), PAPI_ENOSUPP);
    assert_code(PAPI_profil(buckets, 32, NULL, 2, set, code, 10, PAPI_PROFIL_BUCKETS), PAPI_EINVAL);
    assert_code(PAPI_profil(buckets, 32, NULL, 2, set, code, 10, 0x10000), PAPI_EINVAL);
    assert_int_equal(set_state(set), PAPI_STOPPED);
}

static void the_executables_and_libraries_text_can_be_found(void **state)
{
    (void)state;
    const PAPI_address_map_t *const program = &PAPI_get_executable_info()->address_info;
    assert_between((uintptr_t)pages_touch, (uintptr_t)program->text_start, (uintptr_t)program->text_end);
    const PAPI_shlib_info_t *const libraries = PAPI_get_shared_lib_info();
    int found = 0;
    for (const PAPI_address_map_t *map = libraries->map; map < libraries->map + libraries->count; map++)
        found += strstr(map->name, "libpapi") && map->text_start <= (vptr_t)PAPI_read &&
                 (vptr_t)PAPI_read < map->text_end;
    assert_int_equal(found, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(buckets_of_each_width_fill_and_saturate),
        library_test(the_scale_maps_addresses_to_buckets),
        library_test(nothing_is_written_past_the_buffer),
        library_test(flags_thin_and_weigh_the_samples),
        library_test(a_timer_fills_the_buckets_on_request),
        library_test(regions_events_and_the_overflow_bin),
        library_test(threshold_0_ends_profiling),
        library_test(flags_that_cannot_be_served),
        library_test(the_executables_and_libraries_text_can_be_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
