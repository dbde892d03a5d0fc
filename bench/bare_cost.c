/* What call_cost measures, done with no library, and with one read of the group for each reading.
 *
 *   bare_cost software|hardware */
#include "measure.h"
#include "os/arch/arch.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { EVENTS = 4 };

struct group {
    int fds[EVENTS];
    const volatile struct perf_event_mmap_page *pages[EVENTS];
    bool user_reads;
};

static char *kind;
static bool hardware;
static struct group set, other;
static uint64_t values[3 + EVENTS];
static volatile double sink;

static void fill(struct group *group)
{
    static const int software[] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
                                   PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ};
    group->user_reads = hardware;
    for (int i = 0; i < EVENTS; i++) {
        struct perf_event_attr attr = {
            .size = sizeof attr,
            .type = hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
            .config = !hardware ? software[i]
                      : i % 2   ? PERF_COUNT_HW_INSTRUCTIONS
                                : PERF_COUNT_HW_CPU_CYCLES,
            .read_format =
                PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .disabled = i == 0,
            .exclude_kernel = 1,
            .exclude_hv = 1,
        };
#ifdef __aarch64__
        attr.config1 = hardware ? 2 : 0; /* asks for user-space reads */
#endif
        group->fds[i] =
            (int)syscall(SYS_perf_event_open, &attr, 0, -1, i ? group->fds[0] : -1, PERF_FLAG_FD_CLOEXEC);
        MUST(group->fds[i] < 0);
        if (hardware) {
            group->pages[i] = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, group->fds[i], 0);
            MUST(group->pages[i] == MAP_FAILED);
            group->user_reads &= group->pages[i]->cap_user_rdpmc;
        }
    }
}

static void drop(const struct group *group)
{
    for (int i = EVENTS - 1; i >= 0; i--) {
        if (hardware)
            munmap((void *)group->pages[i], getpagesize());
        close(group->fds[i]);
    }
}

static void kernel_read(const struct group *group)
{
    MUST(arch_syscall(SYS_read, group->fds[0], (long)values, sizeof values) != sizeof values);
}

static void toggle(const struct group *group, unsigned long request)
{
    MUST(arch_syscall(SYS_ioctl, group->fds[0], (long)request, 0));
}

static inline void group_read(const struct group *group)
{
    for (int i = 0; group->user_reads && i < EVENTS; i++) {
        const volatile struct perf_event_mmap_page *const page = group->pages[i];
        uint32_t lock;
        do {
            lock = page->lock;
            const uint32_t index = page->index, unused = 64 - page->pmc_width;
            if (index == 0) {
                kernel_read(group);
                return;
            }
            values[i] = page->offset + ((int64_t)(arch_counter(index - 1) << unused) >> unused);
        } while (page->lock != lock);
    }
    if (!group->user_reads)
        kernel_read(group);
}

static void do_read(void)
{
    group_read(&set);
}

static void do_kernel_read(void)
{
    kernel_read(&set);
}

static void start_stop(const struct group *group)
{
    toggle(group, PERF_EVENT_IOC_ENABLE);
    group_read(group);
    toggle(group, PERF_EVENT_IOC_DISABLE);
}

static void do_start_stop(void)
{
    start_stop(&set);
}

static void do_switch(void)
{
    start_stop(&set);
    start_stop(&other);
}

static void do_read_twice(void)
{
    do_read();
    do_read();
}

static void do_clock(void)
{
    sink = now();
}

static void do_region(void)
{
    do_clock();
    do_read_twice();
    do_clock();
}

static void do_build(void)
{
    struct group group;
    fill(&group);
    drop(&group);
}

static void do_process(void)
{
    spawn_and_wait("/proc/self/exe", (char *[]){"bare_cost", kind, "once", NULL});
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: bare_cost software|hardware\n");
        return 2;
    }
    kind = argv[1];
    hardware = strcmp(kind, "hardware") == 0;
    fill(&set);
    if (argc > 2) {
        do_start_stop();
        return 0;
    }
    fill(&other);

    measure("process", do_process, 1);
    measure("build_set", do_build, 5);
    measure_rare("start_stop_rare", do_start_stop);
    if (hardware)
        measure("switch_sets", do_switch, 20);
    toggle(&set, PERF_EVENT_IOC_ENABLE);
    measure("start_stop", do_read_twice, 100);
    measure("read", do_read, 500);
    measure("accum", do_read, 250);
    measure("read_reset", do_read_twice, 250);
    measure("real_nsec", do_clock, 1000);
    drop(&other);
    measure("read_attached", do_kernel_read, 500);
    measure("region_pair", do_region, 150);
    return 0;
}
