/* A program that links a call for which it must have one thread is never given a second. */
#include "support/work.h"

#include <errno.h>
#include <sched.h>

static void unshare_works_amid_quick_restarts(void **state)
{
    (void)state;
    /* It changes nothing and needs no privilege, but has the same condition as CLONE_NEWUSER. */
    if (unshare(CLONE_THREAD) != 0)
        skip_because(errno == EINVAL ? "a sanitizer has a thread of its own" : "unshare is forbidden here");
    const int set = set_of("perf::PAGE-FAULTS");
    for (int i = 0; i < 2000; i++) {
        assert_ok(PAPI_start(set));
        assert_ok(PAPI_stop(set, NULL));
        assert_int_equal(unshare(CLONE_THREAD), 0);
    }
}

int main(void)
{
    require_counting();
    const struct CMUnitTest tests[] = {library_test(unshare_works_amid_quick_restarts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
