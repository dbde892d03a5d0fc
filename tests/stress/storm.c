/* Threads, forks and overflow signals all at once, for the sanitizers and as a soak.
 *
 *     stress_storm [SECONDS]
 *
 * The run has ten rounds. Memory and descriptors must be flat from the third on. */
#include "support/work.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORKERS = 4, ROUNDS = 10, TOUCHED = 40 };

static double seconds = 1.5;
static int shared; /* a set of the main thread's that everyone reads */
static atomic_bool finished;
static atomic_long samples, wrong, threads, forks;

static void handler(int set, void *address, long long vector, void *context)
{
    (void)address, (void)context;
    long long values[3];
    int position, number = 1;
    samples++;
    if (PAPI_read(set, values) != PAPI_OK || PAPI_get_overflow_event_index(set, vector, &position, &number))
        wrong++;
}

static int sampling_start(uint64_t *seed)
{
    const int set = set_of("page-faults", "task-clock", "minor-faults");
    const int flags = random_next(seed) % 4 ? 0 : PAPI_OVERFLOW_FORCE_SW;
    assert_ok(PAPI_overflow(set, code_of("page-faults"), 1 + random_next(seed) % 20, flags, handler));
    assert_ok(PAPI_overflow(set, code_of("task-clock"), 200000, flags, handler));
    assert_ok(PAPI_start(set));
    return set;
}

static void sampled_work_run(int set)
{
    long long sums[3] = {0};
    pages_touch(TOUCHED);
    assert_ok(PAPI_accum(set, sums));
    assert_between(sums[0], TOUCHED, 1e6);
    assert_true(set_read(shared) >= 0);
    instructions_run(2000);
}

struct job {
    uint64_t seed;
    int set;
};

/* Exits with its set running, and signals on the way. */
static void *job_run(void *argument)
{
    struct job *const job = argument;
    sampled_work_run(job->set = sampling_start(&job->seed));
    return NULL;
}

static void child_run(void *seed)
{
    alarm(120);
    assert_int_equal(perf_descriptors_open(), 0);
    assert_ok(PAPI_start(shared));
    sampled_work_run(sampling_start(seed));
    assert_int_equal(wrong, 0);
    PAPI_shutdown();
}

static void *worker_run(void *number)
{
    uint64_t seed = (uintptr_t)number;
    do {
        const int set = sampling_start(&seed);
        sampled_work_run(set);
        const uint64_t choice = random_next(&seed) % 16;
        if (choice == 0) {
            in_child(child_run, &seed);
            forks++;
        } else if (choice < 6) {
            struct job job = {.seed = random_next(&seed)};
            in_thread(job_run, &job);
            set_free(job.set);
            threads++;
        } else if (choice < 9) {
            assert_code(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
            assert_ok(PAPI_query_named_event("perf::CPU-CLOCK"));
            assert_ok(PAPI_list_threads(NULL, &(int){0}));
        }
        assert_ok(PAPI_stop(set, NULL));
        set_free(set);
    } while (!finished);
    return NULL;
}

static void round_run(uintptr_t round)
{
    pthread_t workers[WORKERS];
    finished = false;
    for (uintptr_t i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&workers[i], NULL, worker_run, (void *)(round * WORKERS + i)), 0);
    for (const double end = PAPI_get_real_nsec() + seconds / ROUNDS * 1e9; PAPI_get_real_nsec() < end;) {
        set_read(shared);
        usleep(2000);
    }
    finished = true;
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}

static void threads_forks_and_signals_together(void **state)
{
    (void)state;
    for (int i = 0; i < 300; i++) /* the table of handles grows until they are reused */
        set_free(set_new());
    assert_ok(PAPI_start(shared = set_of("page-faults")));
    const int descriptors = descriptors_open();
    size_t heap = 0;
    PAPI_dmem_info_t memory, settled = {0};
    for (int round = 1; round <= ROUNDS; round++) {
        round_run(round);
        assert_ok(PAPI_get_dmem_info(&memory));
        print_message("round %2d: %ld samples, %ld threads, %ld forks; heap %zu B, resident %lld KiB\n",
                      round, samples, threads, forks, heap_used(), memory.resident);
        assert_int_equal(wrong, 0);
        assert_int_equal(descriptors_open(), descriptors);
        assert_int_equal(perf_mappings(), 0);
        if (round == 3) {
            heap = heap_used();
            settled = memory;
        }
    }
    assert_true(samples > 0 && threads > 0 && forks > 0);
    if (heap) { /* a sanitizer has its own heap, which keeps what was freed */
        assert_between(heap_used(), 0, heap + 64 * 1024);
        assert_between(memory.resident, 0, settled.resident + 4096);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && (seconds = strtod(argv[1], NULL)) <= 0) {
        fprintf(stderr, "usage: %s [SECONDS]\n", argv[0]);
        return 2;
    }
    const struct CMUnitTest tests[] = {library_test(threads_forks_and_signals_together)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
