#include "support/pmu.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { COUNTERS_MAX = 40, KNOWN = 100000000, TRIES = 3, PERIOD = 1000000 };

#define NO_PERF_EVENT "this needs perf_event, which the kernel refuses this user"

static char flaw[256];

__attribute__((noinline)) void instructions_run(unsigned long hundreds)
{
#if defined(__aarch64__)
    __asm__ volatile("1: .rept 98\n nop\n .endr\n subs %0, %0, 1\n b.ne 1b" : "+r"(hundreds) : : "cc");
#elif defined(__x86_64__)
    __asm__ volatile("1: .rept 98\n nop\n .endr\n dec %0\n jnz 1b" : "+r"(hundreds) : : "cc");
#elif defined(__powerpc__)
    __asm__ volatile("1: .rept 98\n nop\n .endr\n addic. %0, %0, -1\n bne 1b"
                     : "+r"(hundreds)
                     :
                     : "cc", "xer");
#elif defined(__riscv)
    __asm__ volatile("1: .rept 98\n nop\n .endr\n addi %0, %0, -1\n bnez %0, 1b" : "+r"(hundreds));
#else
#error "The tests need a loop of known length for this CPU; -DBUILD_TESTING=OFF builds without them"
#endif
}

int kernel_refusal(unsigned type, unsigned long long config, bool kernel_mode, pid_t pid, int cpu)
{
    struct perf_event_attr attr = {
        .size = sizeof attr, .type = type, .config = config, .disabled = 1, .exclude_kernel = !kernel_mode};
    const int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, 0L);
    if (fd < 0)
        return errno;
    close(fd);
    return 0;
}

bool perf_event_works(void)
{
    return kernel_refusal(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, false, 0, -1) == 0;
}

bool perf_event_refuse(int error)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    /* Root needs no promise to gain no privileges, which would keep set-uid programs from working. */
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 ||
           (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

bool pmu_present(void)
{
    return kernel_refusal(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, false, 0, -1) == 0;
}

bool pmu_emulated(void)
{
    return getenv("TALLY_TEST_EMULATED") != NULL;
}

/* The emulated machine is there so that nothing is skipped. */
static void require(bool met, const char *reason)
{
    if (met)
        return;
    printf("skipped: %s\n", reason);
    exit(pmu_emulated() ? EXIT_FAILURE : EXIT_SKIPPED);
}

void require_counting(void)
{
    require(perf_event_works(), NO_PERF_EVENT);
}

void skip_without_perf_event(void)
{
    if (!perf_event_works())
        skip_because(NO_PERF_EVENT);
}

void require_pmu(void)
{
    require_counting();
    require(pmu_present(), "this machine has no PMU; `make test-pmu` runs this on an emulated one");
}

void require_user_reads(void)
{
#if !defined(__x86_64__) && !defined(__aarch64__)
    skip_because("only x86-64 and arm64 read in user space");
#endif
}

bool pmu_hybrid(void)
{
    glob_t found = {0};
    glob("/sys/bus/event_source/devices/*/cpus", 0, NULL, &found);
    const bool several = found.gl_pathc > 1;
    globfree(&found);
    return several;
}

static int counter_open(unsigned config, int leader, uint64_t period)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_HARDWARE,
        .config = config,
        .sample_period = period,
        .read_format = PERF_FORMAT_GROUP,
        .disabled = leader < 0,
        .pinned = leader < 0,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
}

/* The sleep makes the kernel save and restore the counters. */
static void loop_count(int leader, unsigned long hundreds)
{
    ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
    instructions_run(hundreds / 2);
    usleep(100);
    instructions_run(hundreds / 2);
    ioctl(leader, PERF_EVENT_IOC_DISABLE, 0);
}

/* False if they do not all run at once. The counts begin at reading[1]. */
static bool copies_count(int copies, unsigned long hundreds, uint64_t reading[1 + COUNTERS_MAX])
{
    int fds[COUNTERS_MAX], opened = 0;
    while (opened < copies && opened < COUNTERS_MAX &&
           (fds[opened] = counter_open(PERF_COUNT_HW_INSTRUCTIONS, opened ? fds[0] : -1, 0)) >= 0)
        opened++;
    bool ran = opened > 0 && opened == copies;
    if (ran) {
        loop_count(fds[0], hundreds);
        ran = read(fds[0], reading, (1 + COUNTERS_MAX) * sizeof *reading) > 0;
    }
    while (opened > 0)
        close(fds[--opened]);
    return ran;
}

int pmu_counters(void)
{
    uint64_t reading[1 + COUNTERS_MAX];
    int count = 0;
    while (copies_count(count + 1, 2, reading))
        count++;
    return count;
}

const char *pmu_counting_flaw(int counters)
{
    uint64_t reading[1 + COUNTERS_MAX];
    for (int try = 0; try < TRIES; try++) {
        if (!copies_count(counters, KNOWN / 100, reading)) {
            snprintf(flaw, sizeof flaw, "this machine does not have %d free counters", counters);
            return flaw;
        }
        /* These count on one type of core only. KVM gives the guests of a hybrid CPU no PMU. */
        if (pmu_hybrid())
            return NULL;
        for (int i = 1; i <= counters; i++) {
            if (reading[i] >= KNOWN && reading[i] <= KNOWN + KNOWN / 10000)
                continue;
            snprintf(flaw, sizeof flaw,
                     "without Tally, counter %d of %d gives %llu for %d instructions; see `tally check`", i,
                     counters, (unsigned long long)reading[i], KNOWN);
            return flaw;
        }
    }
    return NULL;
}

const char *pmu_interrupt_flaw(void)
{
    const int fd = counter_open(PERF_COUNT_HW_CPU_CYCLES, -1, PERIOD);
    if (fd < 0)
        return "this machine's counters cannot interrupt";
    const size_t size = 2 * (size_t)getpagesize();
    struct perf_event_mmap_page *const page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_true(page != MAP_FAILED);
    loop_count(fd, KNOWN / 100);
    const bool sampled = page->data_head > 0;
    munmap(page, size);
    close(fd);
    return sampled || pmu_hybrid() ? NULL : "without Tally, an overflow of cycles brings no interrupt";
}

const char *sample_rate_flaw(long per_second)
{
    char text[32] = "";
    FILE *const file = fopen("/proc/sys/kernel/perf_event_max_sample_rate", "re");
    if (!file)
        return NULL;
    /* The limit is kept as samples in a tick, and the sample that reaches it is the last. */
    const bool low = fgets(text, sizeof text, file) && strtol(text, NULL, 10) < 2 * per_second + 1000;
    fclose(file);
    snprintf(flaw, sizeof flaw, "kernel.perf_event_max_sample_rate is %ld, too low for %ld samples a second",
             strtol(text, NULL, 10), per_second);
    return low ? flaw : NULL;
}

const char *instructions_spelt(unsigned way)
{
    static char name[32];
    snprintf(name, sizeof name, "perf::INSTRUCTIONS");
    for (char *letter = name + strlen("perf::"); way; way /= 2, letter++)
        if (way % 2)
            *letter = (char)tolower(*letter);
    return name;
}

int estimate_tries(void)
{
    return pmu_emulated() ? 1 : 5;
}
