#include "core/lingering.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* The library promises 20 ms; the rest is for a busy machine. */
enum { PATIENCE_MS = 1000 };

int set;

int threads_alive(void)
{
    struct stat folder;
    assert_int_equal(stat("/proc/self/task", &folder), 0);
    return (int)folder.st_nlink - 2;
}

bool any_group_is_enabled(void)
{
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++) {
        char path[32], target[32] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        uint64_t before[32], after[32];
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "perf_event") &&
            read(fd, before, sizeof before) > 0 && read(fd, after, sizeof after) > 0 && after[1] > before[1])
            return true;
    }
    return false;
}

void restart_often(int handle)
{
    for (int i = 0; i < RESTARTS; i++) {
        assert_ok(PAPI_start(handle));
        assert_ok(PAPI_stop(handle, NULL));
    }
}

void linger(void)
{
    for (int tries = 0; tries < 1000; tries++) {
        restart_often(set);
        if (any_group_is_enabled())
            return;
    }
    fail_msg("quick restarts never left the counters enabled");
}

bool file_mentions(const char *path, const char *word)
{
    char text[8192] = "";
    FILE *const file = fopen(path, "r");
    const bool mentions = file && fread(text, 1, sizeof text - 1, file) > 0 && strstr(text, word);
    if (file)
        fclose(file);
    return mentions;
}

/* Whether a limit leaves fewer than twice the tasks that the library keeps clear of. */
static bool tasks_may_be_short(void)
{
    enum { SPARE = 2048 };
    struct sysinfo machine;
    struct rlimit limit;
    if (sysinfo(&machine) != 0 || getrlimit(RLIMIT_NPROC, &limit) != 0 ||
        limit.rlim_cur < machine.procs + (rlim_t)SPARE)
        return true;
    char command[512];
    snprintf(command, sizeof command,
             "for group in $(sed -n 's,^0::,,p; s,.*:pids:,/pids,p' /proc/self/cgroup); do"
             "  while cd /sys/fs/cgroup$group; [ $(($(cat pids.current) + %d)) -gt $(cat pids.max) ] && exit;"
             "  [ $group ]; do group=${group%%/*}; done; done 2>/dev/null; exit 1",
             SPARE);
    return system(command) == 0; // NOLINT(cert-env33-c)
}

void require_leases(void)
{
#if !defined(__x86_64__) && !defined(__aarch64__)
    skip_because("only x86-64 and arm64 leave counters enabled");
#endif
    if (sanitized())
        skip_because("a sanitized library never leaves counters enabled");
    if (prctl(PR_GET_SECCOMP) > 0)
        skip_because("under a seccomp filter the library never leaves counters enabled");
    /* Once, since a test may go on to set a limit of its own. */
    static int is_short = -1;
    if (is_short < 0)
        is_short = tasks_may_be_short();
    if (is_short)
        skip_because("near a limit on tasks the library never leaves counters enabled");
}

void lingering_begin(const char *event)
{
    require_leases();
    set = set_of(event);
    linger();
}

void millisecond_sleep(void)
{
    assert_int_equal(usleep(1000), 0);
}

void millisecond_spin(void)
{
    for (const long long end = cpu_time() + MS; cpu_time() < end;)
        instructions_run(100);
}

void assert_let_go(void (*millisecond)(void))
{
    for (int waited = 0; any_group_is_enabled() || threads_alive() > 1; waited++) {
        assert_true(waited < PATIENCE_MS);
        millisecond();
    }
}
