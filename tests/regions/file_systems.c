/* File systems that cannot map a file, or that copy on write. This program stands in for them by replacing
 * three of libc's calls. */
#include "scene.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define COUNTING "PAPI_EVENTS=perf::PAGE-FAULTS"

enum { POPULATE_WRITE = 23, STEPS = 10000 };

static bool cannot_map, copies_on_write, is_full;

/* A sanitizer calls these before it is ready. */
#define PLAIN __attribute__((no_sanitize("address", "thread", "undefined"), visibility("default")))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
PLAIN void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (cannot_map && (flags & MAP_SHARED) && lseek(fd, 0, SEEK_CUR) == 0)
        return errno = ENODEV, MAP_FAILED;
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd,
                           offset); // NOLINT(performance-no-int-to-ptr)
}

PLAIN int fstatfs(int fd, struct statfs *system)
{
    const int result = (int)syscall(SYS_fstatfs, fd, system);
    if (copies_on_write) {
        system->f_type = 0x9123683e; /* Btrfs */
        system->f_bavail = 1;
    }
    return result;
}

PLAIN int madvise(void *address, size_t size, int advice)
{
    if (is_full && advice == POPULATE_WRITE)
        return errno = EFAULT, -1;
    return (int)syscall(SYS_madvise, address, size, advice);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static void unmapped(void)
{
    cannot_map = true;
    begin("outer");
    repeat("step", STEPS);
    end("outer");
    usleep(150000);
    repeat("last", 1);
    if (getenv("ABRUPT"))
        _exit(0);
    repeat("step", 1);
}

static void test_regions_are_written_where_files_cannot_be_mapped(void **state)
{
    (void)state;
    for (int totals = 0; totals < 2; totals++) {
        play(totals ? COUNTING " TALLY_REGIONS=totals" : COUNTING, "unmapped");
        json_t *root = merged(TALLY, ".", 0);
        assert_contains(outcome.out, "cannot map files");
        assert_is(number(at(context(root, "outer/step"), "calls")), STEPS);
        assert_is(number(at(context(root, "step"), "calls")), 1);

        play(totals ? COUNTING " ABRUPT=1 TALLY_REGIONS=totals" : COUNTING " ABRUPT=1", "unmapped");
        root = merged(TALLY, ".", 0);
        assert_is(number(at(context(root, "outer"), "calls")), 1);
        assert_is(number(at(context(root, "outer/step"), "calls")), STEPS);
    }
}

static void fills_under_a_mapping(void)
{
    copies_on_write = true;
    repeat("step", 5);
    is_full = true;
    begin("step");
    expect(PAPI_hl_region_end("step") == PAPI_ESYS);
    is_full = false;
    repeat("step", 5);
}

static void test_no_store_is_made_that_a_full_disk_would_refuse(void **state)
{
    (void)state;
    for (int totals = 0; totals < 2; totals++) {
        play(totals ? COUNTING " TALLY_REGIONS=totals" : COUNTING, "fills_under_a_mapping");
        assert_contains(outcome.err, "No space left");
        assert_is(number(at(context(merged(TALLY, ".", 0), "step"), "calls")), 10);
    }
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(unmapped), SCENE(fills_under_a_mapping), {0}}, argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_regions_are_written_where_files_cannot_be_mapped),
        stage_test(test_no_store_is_made_that_a_full_disk_would_refuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
