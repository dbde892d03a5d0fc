/* A program closes the library's descriptors, and gets their numbers again for files of its own. */
#include "support/work.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NUMBERS = 64, FILE_SIZE = 4096 };

/* One event for each way of keeping a descriptor: a group, a group of two, and a file under /proc. */
static const char *const kinds[][2] = {{"page-faults"}, {"page-faults", "task-clock"}, {"io:::rchar"}};

/* Bit N stands for descriptor N. */
typedef uint64_t number_set;
// NOLINTBEGIN(bugprone-macro-parentheses): `fd` is being declared
#define FOR_EACH_NUMBER(fd, numbers)                                                                         \
    for (int fd = 0; (fd) < NUMBERS; (fd)++)                                                                 \
        if ((numbers) >> (fd)&1)
// NOLINTEND(bugprone-macro-parentheses)

static number_set numbers_open(void)
{
    number_set numbers = 0;
    for (int fd = 0; fd < NUMBERS; fd++)
        numbers |= (number_set)(fcntl(fd, F_GETFD) >= 0) << fd;
    return numbers;
}

/* Makes a set, and tells which descriptors that opened. */
static int set_of_kind(int kind, number_set *numbers)
{
    const number_set before = numbers_open();
    const int set = set_of(kinds[kind][0], kinds[kind][1]);
    *numbers = numbers_open() & ~before;
    assert_true(*numbers != 0);
    return set;
}

static void numbers_close(number_set numbers)
{
    FOR_EACH_NUMBER (fd, numbers)
        assert_int_equal(close(fd), 0);
}

static void numbers_replace(number_set numbers, int file)
{
    FOR_EACH_NUMBER (fd, numbers)
        assert_int_equal(dup2(file, fd), fd);
}

static int file_new(void)
{
    const int file = memfd_create("the program's", 0);
    assert_int_equal(ftruncate(file, FILE_SIZE), 0);
    return file;
}

static void assert_untouched(number_set numbers)
{
    FOR_EACH_NUMBER (fd, numbers)
        assert_int_equal(lseek(fd, 0, SEEK_CUR), 0);
}

/* The program's own counter, which reads just as a set of one event does. */
static int counter_new(bool running)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = !running,
        .exclude_kernel = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
}

static long long counter_faults_of_work(int fd)
{
    long long before[4], after[4];
    assert_int_equal(read(fd, before, sizeof before), sizeof before);
    pages_touch(PAGES);
    assert_int_equal(read(fd, after, sizeof after), sizeof after);
    return after[3] - before[3];
}

static void assert_set_counts(int set)
{
    long long counts[2];
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_ok(PAPI_stop(set, counts));
    assert_faults(counts[0], PAGES);
}

static void no_call_touches_the_file_that_has_the_number(void **state)
{
    (void)state;
    const int file = file_new();
    for (int kind = 0; kind < LENGTH(kinds); kind++) {
        number_set numbers;
        long long counts[2] = {0};
        const int set = set_of_kind(kind, &numbers);
        assert_ok(PAPI_start(set));
        numbers_close(numbers);
        assert_refused(PAPI_read(set, counts), PAPI_ESYS, "the program closed");
        numbers_replace(numbers, file);
        assert_refused(PAPI_read(set, counts), PAPI_ESYS, "the program closed");
        assert_int_equal(errno, EBADF);
        assert_code(PAPI_accum(set, counts), PAPI_ESYS);
        assert_code(PAPI_reset(set), PAPI_ESYS);
        assert_code(PAPI_stop(set, counts), PAPI_ESYS);
        assert_ok(PAPI_start(set));
        assert_ok(PAPI_stop(set, counts));
        set_free(set);
        assert_untouched(numbers);
        numbers_close(numbers);
    }
    close(file);
}

static void a_stopped_set_opens_new_descriptors(void **state)
{
    (void)state;
    const int file = file_new();
    for (int way = 0; way < 2 * LENGTH(kinds); way++) {
        number_set numbers;
        const int set = set_of_kind(way / 2, &numbers);
        /* Enough restarts for the set to leave its counters running between them. */
        for (int run = 0; run < way % 2 * 500; run++) {
            assert_ok(PAPI_start(set));
            assert_ok(PAPI_stop(set, NULL));
        }
        numbers_replace(numbers, file);
        assert_ok(PAPI_start(set));
        assert_ok(PAPI_stop(set, (long long[2]){0}));
        set_free(set);
        assert_untouched(numbers);
        numbers_close(numbers);
    }
    close(file);
}

/* New counters would leave out the threads that it has by now. */
static void an_inheriting_set_fails_once_before_it_does(void **state)
{
    (void)state;
    const number_set before = numbers_open();
    const int set = set_new();
    assert_ok(set_inherit(set));
    set_add(set, "page-faults");
    numbers_close(numbers_open() & ~before);
    assert_refused(PAPI_start(set), PAPI_ESYS, "the program closed");
    assert_set_counts(set);
}

static void untouched_in_child(void *numbers)
{
    assert_untouched(*(const number_set *)numbers);
}

static void neither_fork_nor_shutdown_closes_it(void **state)
{
    const int file = file_new();
    number_set all = 0;
    for (int kind = 0; kind < LENGTH(kinds); kind++) {
        number_set numbers;
        assert_ok(PAPI_start(set_of_kind(kind, &numbers)));
        all |= numbers;
    }
    numbers_replace(all, file);
    in_child(untouched_in_child, &all);
    library_down(state);
    assert_untouched(all);
    numbers_close(all);
    close(file);
}

static void the_programs_own_counter_is_not_read_stopped_or_joined(void **state)
{
    (void)state;
    const int counter = counter_new(true);
    number_set running_numbers, stopped_numbers;
    const int running = set_of_kind(0, &running_numbers), stopped = set_of_kind(0, &stopped_numbers);
    assert_ok(PAPI_start(running));
    numbers_replace(running_numbers | stopped_numbers, counter);
    assert_refused(PAPI_read(running, &(long long){0}), PAPI_ESYS, "the program closed");
    assert_code(PAPI_stop(running, NULL), PAPI_ESYS);
    set_add(stopped, "task-clock");
    assert_set_counts(stopped);
    assert_faults(counter_faults_of_work(counter), PAGES);
    numbers_close(running_numbers | stopped_numbers);
    close(counter);
}

static void overflow_ignore(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

/* The program's counter even has the signal that the library's had. */
static void overflows_do_not_start_the_programs_counter(void **state)
{
    (void)state;
    const int counter = counter_new(false);
    const number_set before = numbers_open();
    const int set = set_of("page-faults");
    assert_ok(PAPI_overflow(set, code_of("page-faults"), 10, 0, overflow_ignore));
    assert_ok(PAPI_start(set));
    const number_set numbers = numbers_open() & ~before;
    FOR_EACH_NUMBER (fd, numbers)
        if (fcntl(fd, F_GETFL) & O_ASYNC)
            assert_int_equal(fcntl(counter, F_SETSIG, fcntl(fd, F_GETSIG)), 0);
    assert_true(fcntl(counter, F_GETSIG) > 0);
    numbers_replace(numbers, counter);
    assert_int_equal(counter_faults_of_work(counter), 0);
    assert_code(PAPI_stop(set, NULL), PAPI_ESYS);
    assert_set_counts(set);
    set_free(set);
    numbers_close(numbers);
    close(counter);
}

static void one_set_never_gets_the_counter_of_another(void **state)
{
    (void)state;
    number_set old_numbers, new_numbers;
    const int old = set_of_kind(0, &old_numbers);
    assert_ok(PAPI_start(old));
    numbers_close(old_numbers);
    const int new = set_of_kind(0, &new_numbers);
    assert_ok(PAPI_start(new));
    assert_refused(PAPI_read(old, &(long long){0}), PAPI_ESYS, "the program closed");
    numbers_replace(old_numbers, __builtin_ctzll(new_numbers));
    assert_code(PAPI_stop(old, NULL), PAPI_ESYS);
    set_free(old);
    pages_touch(PAGES);
    assert_faults(set_stop(new), PAGES);
    numbers_close(old_numbers);
}

static void count_without_input(void *unused)
{
    (void)unused;
    close(STDIN_FILENO);
    const int set = set_of("page-faults");
    assert_int_equal(open("/dev/null", O_RDONLY), STDIN_FILENO);
    assert_set_counts(set);
}

static void the_numbers_of_the_standard_streams_stay_free(void **state)
{
    (void)state;
    in_child(count_without_input, NULL);
}

int main(void)
{
    require_counting();
    const struct CMUnitTest tests[] = {
        library_test(no_call_touches_the_file_that_has_the_number),
        library_test(a_stopped_set_opens_new_descriptors),
        library_test(an_inheriting_set_fails_once_before_it_does),
        library_test(neither_fork_nor_shutdown_closes_it),
        library_test(the_programs_own_counter_is_not_read_stopped_or_joined),
        library_test(overflows_do_not_start_the_programs_counter),
        library_test(one_set_never_gets_the_counter_of_another),
        library_test(the_numbers_of_the_standard_streams_stay_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
