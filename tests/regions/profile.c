/* Under tally record, call paths start with the regions that the thread was in. */
#include "scene.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Functions that differ, so that the compiler keeps each. */
#define WORK(name, rounds)                                                                                   \
    __attribute__((noinline)) static void name(long long microseconds)                                       \
    {                                                                                                        \
        const long long until = cpu_ns() + microseconds * 1000;                                              \
        while (cpu_ns() < until)                                                                             \
            for (volatile int i = 0; i < (rounds); i++)                                                      \
                continue;                                                                                    \
    }
WORK(work_inside, 10000)
WORK(work_outside, 10001)
WORK(work_odd, 10002)
WORK(work_even, 10003)
WORK(work_of_child, 10004)
WORK(work_of_thread, 10005)

static void *helps(void *unused)
{
    work_of_thread(50000);
    return unused;
}

static void phases(void)
{
    begin("solve");
    work_inside(50000);
    for (int i = 0; i < 500; i++) {
        begin("odd");
        work_odd(100);
        end("odd");
        begin("even");
        work_even(100);
        end("even");
    }
    begin("team");
    pthread_t thread;
    expect(pthread_create(&thread, NULL, helps, NULL) == 0 && pthread_join(thread, NULL) == 0);
    end("team");
    end("solve");
    work_outside(50000);
    const pid_t child = fork();
    if (child == 0) {
        begin("child");
        work_of_child(50000);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

/* Every path that has the function must start with these regions, and have no other. */
static void assert_under(const char *function, const char *regions)
{
    int paths = 0;
    char *const text = strdup(outcome.out);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (!strstr(line, function) || strstr(line, "[unknown region]"))
            continue;
        if (strncmp(line, regions, strlen(regions)) != 0 || strstr(line + strlen(regions), "[region "))
            fail_msg("%s is not under '%s' alone: %s", function, regions, line);
        paths++;
    }
    free(text);
    if (paths == 0)
        fail_msg("no path has %s: %s", function, outcome.out);
}

static void test_each_sample_is_under_its_regions(void **state)
{
    (void)state;
    for (int process = 0; process < 2; process++) {
        if (shell("rm -rf tally-profile; TALLY_REGION_SCOPE=%s " TALLY
                  " record -e task-clock -- \"$SELF\" phases && " TALLY
                  " report --folded -e task-clock tally-profile",
                  process ? "process" : "thread") != 0)
            fail_msg("%s", outcome.err);
        assert_under("work_inside", "[region solve];");
        assert_under("work_odd", "[region solve];[region odd];");
        assert_under("work_even", "[region solve];[region even];");
        assert_under("work_outside", "");
        assert_under("work_of_child", "[region child];");
        assert_under("work_of_thread", process ? "[region solve];[region team];" : "");
    }
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(phases), {0}}, argc, argv);
    require_counting();
    const struct CMUnitTest tests[] = {stage_test(test_each_sample_is_under_its_regions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
