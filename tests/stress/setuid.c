/* A set-uid program ignores the environment variables that name files. The program is a copy of
 * this one that belongs to `nobody`, so running it as root gains no right. */
#include "support/work.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SAW_DEFINITIONS = 1, WAS_SECURE = 2, WENT_WRONG = 4 };

static char folder[] = "/tmp/tally-setuid-XXXXXX";

/* Leak checking needs ptrace, which the kernel denies to a set-uid program. */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return getauxval(AT_SECURE) != 0;
}

static int program_run(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
        PAPI_hl_region_begin("region") != PAPI_OK || PAPI_hl_region_end("region") != PAPI_OK)
        return WENT_WRONG;
    const bool defined = PAPI_event_name_to_code("FROM_THE_FILE", &(int){0}) == PAPI_OK;
    return (defined ? SAW_DEFINITIONS : 0) | (getauxval(AT_SECURE) ? WAS_SECURE : 0);
}

static int shell(const char *script)
{
    char command[1024];
    snprintf(command, sizeof command, "cd %s && %s", folder, script);
    const int status = system(command);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int folder_make(void **state)
{
    (void)state;
    return mkdtemp(folder) ? shell("cp /proc/$PPID/exe program && mkdir output && chown nobody . output && "
                                   "echo 'FROM_THE_FILE, page-faults|2|*' >events && chmod a+r events")
                           : -1;
}

static int folder_remove(void **state)
{
    (void)state;
    return shell("rm -r \"$PWD\"");
}

static void variables_that_name_files_are_ignored(void **state)
{
    (void)state;
    const char *const run =
        "PAPI_USER_EVENTS_FILE=$PWD/events PAPI_OUTPUT_DIRECTORY=$PWD/output ./program run";
    assert_int_equal(shell(run), SAW_DEFINITIONS);
    assert_int_equal(shell("rm -r output/* && chown nobody program && chmod u+s program"), 0);
    const int result = shell(run);
    if (result == SAW_DEFINITIONS)
        skip_because("set-uid bits have no effect here");
    assert_int_equal(result, WAS_SECURE);
    assert_int_equal(shell("rmdir output"), 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return program_run();
    if (geteuid() != 0) {
        puts("skipped: only root can make a set-uid program for another user");
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(variables_that_name_files_are_ignored, folder_make, folder_remove),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
