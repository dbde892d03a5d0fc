/* A program that makes a call for which it must have one thread is never given a second. This is built once
 * for each way of making the call, with lone_call.c in the program or in a PLUGIN. */
#include "support/work.h"

#include <dlfcn.h>
#include <errno.h>

int unshare_nothing(void);

static void unshare_works_amid_quick_restarts(void **state)
{
    (void)state;
    /* The library has looked at the program once before the call arrives. */
    assert_ok(PAPI_start(set_of("perf::TASK-CLOCK")));
#ifdef PLUGIN
    void *const plugin = dlopen(PLUGIN, RTLD_NOW);
    assert_non_null(plugin);
    int (*const call)(void) = (int (*)(void))dlsym(plugin, "unshare_nothing");
#else
    int (*const call)(void) = unshare_nothing;
#endif
    if (call() != 0)
        skip_because(call() == EINVAL ? "a sanitizer has a thread of its own" : "unshare is forbidden here");
    const int set = set_of("perf::PAGE-FAULTS");
    for (int i = 0; i < 2000; i++) {
        assert_ok(PAPI_start(set));
        assert_ok(PAPI_stop(set, NULL));
        assert_int_equal(call(), 0);
    }
}

int main(void)
{
    require_counting();
    const struct CMUnitTest tests[] = {library_test(unshare_works_amid_quick_restarts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
