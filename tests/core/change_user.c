/* A program that gives up root is not left with a thread that still has it. */
#include "support/work.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static nlink_t task_folder_links(void)
{
    struct stat folder;
    assert_int_equal(stat("/proc/self/task", &folder), 0);
    return folder.st_nlink;
}

static void restart_and_leave_root(void *unused)
{
    (void)unused;
    const int set = set_of("perf::PAGE-FAULTS");
    const nlink_t before = task_folder_links();
    for (int i = 0; i < 2000; i++) {
        assert_ok(PAPI_start(set));
        assert_ok(PAPI_stop(set, NULL));
        assert_int_equal(task_folder_links(), before);
    }
    /* Some containers have no other user. */
    assert_true(setuid(65534) == 0 || errno == EINVAL);
}

static void quick_restarts_start_no_thread_before_a_setuid(void **state)
{
    (void)state;
    if (geteuid() != 0)
        skip_because("only root can change its user");
    in_child(restart_and_leave_root, NULL);
}

int main(void)
{
    require_counting();
    const struct CMUnitTest tests[] = {library_test(quick_restarts_start_no_thread_before_a_setuid)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
