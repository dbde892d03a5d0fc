/* As descriptors.c, in a program that cannot have a perf event of its own. There the library starts and stops
 * its counters without first checking their descriptors. So this links nothing that imports syscall(). */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <papi.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char text[] = "the program's own text, which is longer than a reading of one counter";

static int counter_descriptor(void)
{
    for (int fd = 0; fd < 64; fd++) {
        char path[32], target[32] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "perf_event"))
            return fd;
    }
    return -1;
}

static void assert_runs(int set)
{
    long long time = 0;
    assert_int_equal(PAPI_start(set), PAPI_OK);
    assert_int_equal(PAPI_stop(set, &time), PAPI_OK);
    assert_true(time > 0);
}

static int set_new(void)
{
    int set = PAPI_NULL;
    assert_int_equal(PAPI_create_eventset(&set), PAPI_OK);
    assert_int_equal(PAPI_add_named_event(set, "perf::TASK-CLOCK"), PAPI_OK);
    assert_runs(set);
    return set;
}

/* `file` has the text waiting to be read. */
static void assert_left_alone(int file)
{
    int set = set_new();
    const int first = counter_descriptor();
    assert_int_equal(dup2(file, first), first);
    assert_runs(set);

    assert_int_equal(PAPI_start(set), PAPI_OK);
    const int second = counter_descriptor();
    assert_int_equal(dup2(file, second), second);
    assert_int_equal(PAPI_stop(set, &(long long){0}), PAPI_ESYS);
    assert_int_equal(PAPI_cleanup_eventset(set), PAPI_OK);

    char found[sizeof text] = "";
    assert_int_equal(fcntl(file, F_SETFL, O_NONBLOCK), 0);
    assert_int_equal(read(file, found, sizeof found), sizeof text);
    assert_string_equal(found, text);
    assert_int_equal(close(first) | close(second), 0);
}

static void a_file_a_pipe_and_a_socket_that_get_the_number_are_left_alone(void **state)
{
    (void)state;
    const int file = fileno(tmpfile());
    int pipe_ends[2], sockets[2];
    assert_int_equal(pipe(pipe_ends) | socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    assert_int_equal(pwrite(file, text, sizeof text, 0), sizeof text);
    assert_int_equal(write(pipe_ends[1], text, sizeof text), sizeof text);
    assert_int_equal(write(sockets[1], text, sizeof text), sizeof text);
    assert_left_alone(file);
    assert_left_alone(pipe_ends[0]);
    assert_left_alone(sockets[0]);
}

int main(void)
{
    int set = PAPI_NULL;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) != PAPI_OK)
        return 1;
    PAPI_add_named_event(set, "perf::TASK-CLOCK");
    if (counter_descriptor() < 0) {
        puts("skipped: this needs perf_event");
        return 77;
    }
    PAPI_cleanup_eventset(set);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_a_pipe_and_a_socket_that_get_the_number_are_left_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
