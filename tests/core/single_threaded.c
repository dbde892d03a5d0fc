/* A program that makes a call for which it must have one thread is never given a second. This is built once
 * for each way of making the call, with lone_call.c in the program, in a library or in a PLUGIN. */
#include "support/work.h"

#include <dlfcn.h>
#include <errno.h>

int unshare_nothing(void);

static int lone_call(void)
{
#ifdef PLUGIN
    void *const plugin = dlopen(PLUGIN, RTLD_NOW);
    assert_non_null(plugin);
    return ((int (*)(void))dlsym(plugin, "unshare_nothing"))();
#else
    return unshare_nothing();
#endif
}

static void unshare_works_amid_quick_restarts(void **state)
{
    (void)state;
    if (sanitized())
        skip_because("a sanitizer has a thread of its own");
    const int set = set_of("perf::PAGE-FAULTS");
    /* A plugin arrives only when the restarts are well under way. */
    for (int i = 0; i < 4000; i++) {
        assert_ok(PAPI_start(set));
        assert_ok(PAPI_stop(set, NULL));
        const int error = i < 2000 ? 0 : lone_call();
        if (error == EPERM || error == ENOSYS)
            skip_because("unshare is forbidden here");
        assert_int_equal(error, 0);
    }
}

int main(void)
{
    require_counting();
    const struct CMUnitTest tests[] = {library_test(unshare_works_amid_quick_restarts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
