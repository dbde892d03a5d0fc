/* Opening, controlling and reading events, with the checks of the kernel's
 * kernel/events/core.c, arch/x86/events and drivers/perf, in their order. */
#include "state.h"

#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Not from the heap, where tests inject faults. A free slot has no PMU. */
static struct sim_event slots[EVENTS_MAX];

static struct sim_event *event_numbered(int fd)
{
    for (int i = 0; i < sim.event_count; i++)
        if (sim.events[i]->opened.fd == fd)
            return sim.events[i];
    return NULL;
}

struct sim_event *sim_event_find(int fd)
{
    return descriptor_is_intact(fd) ? event_numbered(fd) : NULL;
}

const struct sim_pmu *sim_group_pmu(const struct sim_event *leader)
{
    for (int i = 0; i < sim.event_count; i++)
        if (sim.events[i]->leader == leader && sim.events[i]->pmu->kind != PMU_SOFTWARE)
            return sim.events[i]->pmu;
    return NULL;
}

static bool is_generic(uint32_t type)
{
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
}

static const struct sim_pmu *pmu_choose(const struct perf_event_attr *attr)
{
    const uint32_t extended =
        is_generic(attr->type) && sim.release >= RELEASE(5, 13) ? attr->config >> 32 : 0;
    const uint32_t type = extended ? extended : is_generic(attr->type) ? PERF_TYPE_RAW : attr->type;
    for (int i = 0; i < sim.pmu_count; i++) {
        const struct sim_pmu *const pmu = &sim.pmus[i];
        if (pmu->type == type)
            return !extended || pmu->kind == PMU_X86 || (pmu->kind == PMU_ARM && sim.release >= RELEASE(6, 6))
                       ? pmu
                       : NULL;
        if (pmu->kind == PMU_ARM && type == PERF_TYPE_RAW)
            return pmu;
    }
    return NULL;
}

int sim_pmu_code(const struct sim_pmu *pmu, uint32_t type, uint64_t config, uint64_t *code)
{
    *code = is_generic(type) ? (uint32_t)config : config;
    if (type == PERF_TYPE_HARDWARE) {
        if (*code >= GENERIC_MAX)
            return -EINVAL;
        *code = pmu->generic[*code];
        return *code ? 0 : -ENOENT;
    }
    if (type == PERF_TYPE_HW_CACHE) {
        const unsigned cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16 & 0xff;
        if (cache >= PERF_COUNT_HW_CACHE_MAX || operation >= PERF_COUNT_HW_CACHE_OP_MAX ||
            result >= PERF_COUNT_HW_CACHE_RESULT_MAX)
            return -EINVAL;
        *code = CODE_CACHE(*code);
        return pmu->caches >> cache & 1 ? 0 : -ENOENT;
    }
    if (pmu->kind == PMU_X86) /* the kernel owns the USR, OS, INT and EN bits */
        *code &= ~0x530000ULL;
    if (pmu->kind == PMU_ARM)
        *code &= 0xffff;
    return 0;
}

static int core_check(const struct sim_event *event)
{
    const struct sim_opened *const opened = &event->opened;
    const struct sim_pmu *const pmu = event->pmu;
    if (opened->cpu >= 0 && !(pmu->cpus >> opened->cpu & 1))
        return -ENOENT;
    if (pmu->kind == PMU_ARM && opened->attr.config1 & 2) {
        if (opened->tid == -1)
            return -EINVAL;
        if (opened->attr.config1 & 1 && opened->code != pmu->generic[PERF_COUNT_HW_CPU_CYCLES])
            return -EOPNOTSUPP;
    }
    const bool metric = pmu->fixed >> FIXED_SLOTS & 1 && (opened->code & ~0x700ULL) == 0x8000;
    if (metric && (event->leader->opened.code != CODE_SLOTS || opened->attr.sample_period))
        return -EINVAL;
    return 0;
}

static int uncore_check(const struct sim_event *event)
{
    const struct perf_event_attr *const attr = &event->opened.attr;
    if (event->opened.cpu < 0 || event->opened.tid != -1 || attr->sample_period)
        return -EINVAL;
    if (event->pmu->configs && (attr->config >= 64 || !(event->pmu->configs >> attr->config & 1)))
        return -EINVAL;
    if (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
        attr->exclude_host || attr->exclude_guest)
        return -EINVAL;
    return 0;
}

static int pmu_check(struct sim_event *event)
{
    const struct perf_event_attr *const attr = &event->opened.attr;
    event->pmu = pmu_choose(attr);
    if (!event->pmu ||
        (attr->type == PERF_TYPE_SOFTWARE && attr->config > (sim.release < RELEASE(5, 13) ? 10 : 11)))
        return -ENOENT;
    /* Only for a cache event did the drivers ignore the upper half. */
    if (attr->type == PERF_TYPE_HARDWARE && attr->config >> 32 && sim.release < RELEASE(5, 13))
        return -EINVAL;
    event->opened.pmu = event->pmu->type;
    const int error = sim_pmu_code(event->pmu, attr->type, attr->config, &event->opened.code);
    if (error || event->pmu->kind == PMU_SOFTWARE)
        return error;
    return event->pmu->kind == PMU_UNCORE ? uncore_check(event) : core_check(event);
}

static int group_check(const struct sim_event *event)
{
    const struct sim_opened *const opened = &event->opened, *const leader = &event->leader->opened;
    const struct sim_pmu *const pmu = sim_group_pmu(event->leader);
    if (event->leader->leader != event->leader || leader->tid != opened->tid || leader->cpu != opened->cpu ||
        opened->attr.pinned || opened->attr.exclusive ||
        leader->attr.use_clockid != opened->attr.use_clockid ||
        (opened->tid != -1 && leader->attr.inherit != opened->attr.inherit))
        return -EINVAL;
    return pmu && event->pmu->kind != PMU_SOFTWARE && event->pmu != pmu ? -EINVAL : 0;
}

/* By position, since old headers lack the newer names. */
static int attr_check(const struct perf_event_attr *attr)
{
    enum { FLAGS_WORD = 5 };
    static const struct {
        int release;
        unsigned size, flags, read_formats, sample_types;
    } limits[] = {
        {RELEASE(6, 3), 136, 38, 5, 25},
        {RELEASE(6, 0), 128, 38, 5, 25},
        {RELEASE(5, 13), 128, 38, 4, 25},
        {RELEASE(5, 5), 120, 32, 4, 21},
        {0, 112, 29, 4, 20},
    };
    int era = 0;
    while (limits[era].release > sim.release)
        era++;
    uint64_t words[sizeof *attr / sizeof(uint64_t)];
    memcpy(words, attr, sizeof words);
    for (size_t i = limits[era].size / sizeof *words; i < sizeof words / sizeof *words; i++)
        if (words[i])
            return -E2BIG;
    const bool known = !(words[FLAGS_WORD] >> limits[era].flags) &&
                       !(attr->read_format >> limits[era].read_formats) &&
                       !(attr->sample_type >> limits[era].sample_types);
    return known ? 0 : -EINVAL;
}

bool kernel_perf_is_refused(bool kernel_mode)
{
    sim_lock();
    return sim_leave(sim.seccomp || (!sim.privileged && sim.paranoid > (kernel_mode ? 1 : 2)));
}

static int event_check(struct sim_event *event)
{
    const struct sim_opened *const opened = &event->opened;
    const int paranoid = sim.privileged ? -1 : sim.paranoid;
    if (sim.seccomp > 0)
        return -sim.seccomp;
    const int unknown = attr_check(&opened->attr);
    if (unknown)
        return unknown;
    if (paranoid > 2 || (paranoid > 1 && !opened->attr.exclude_kernel))
        return -EACCES;
    if (opened->attr.sample_period >> 63)
        return -EINVAL;
    if (!event->leader)
        return -EBADF;
    if (opened->tid != -1 && sched_getscheduler(opened->tid) < 0)
        return -ESRCH;
    if (opened->cpu >= SIM_CPUS || opened->cpu < -1 || (opened->cpu == -1 && opened->tid == -1))
        return -EINVAL;
    const int error = pmu_check(event);
    if (error)
        return error;
    if (opened->tid == -1 && paranoid > 0)
        return -EACCES;
    return event->leader == event ? 0 : group_check(event);
}

static int event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader)
{
    if (sim.event_count == EVENTS_MAX)
        return -EMFILE;
    struct sim_event *event = slots;
    while (event->pmu)
        event++;
    *event = (struct sim_event){
        .opened = {.attr = *attr, .leader = leader, .tid = pid ? pid : current_tid(), .cpu = cpu},
        .leader = leader == -1 ? event : sim_event_find(leader),
        .state = attr->disabled && !(attr->enable_on_exec && sim.last_tick) ? EVENT_OFF : EVENT_INACTIVE,
        .id = ++sim.sequence,
    };
    event->turn = event->id;
    int result = event_check(event);
    if (!result && (!event->pmu || !event->leader))
        abort(); /* the check finds both */
    sim.calls.grace_periods += !result && sim.release < RELEASE(6, 2) && event->leader != event &&
                               event->pmu->kind != PMU_SOFTWARE && !sim_group_pmu(event->leader);
    sim.events[sim.event_count++] = event;
    if (!result && !sim_group_fits(event->leader))
        result = -EINVAL;
    /* A real descriptor, so that limits, leaks and exec are the real kernel's. */
    if (!result) {
        const int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
        result = fd < 0 ? -errno : descriptor_keep(fd);
    }
    if (result < 0) {
        sim.event_count--;
        event->pmu = NULL;
        return result;
    }
    event->opened.fd = result;
    event->left = sim_event_period(event);
    if (event->leader && event->leader->state != EVENT_OFF)
        sim_schedule(event->opened.tid, cpu);
    return result;
}

/* As a kernel built without CONFIG_CGROUP_PERF. */
int kernel_perf_open_cgroup(const struct perf_event_attr *attr, int cgroup, int cpu, int leader)
{
    (void)attr, (void)cgroup, (void)cpu, (void)leader;
    return -EINVAL;
}

int kernel_perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader)
{
    const int error = sim_enter(&sim.calls.open);
    return (int)sim_leave(error ? error : event_open(attr, pid, cpu, leader));
}

void kernel_perf_close(int fd)
{
    sim_enter(&sim.calls.close);
    struct sim_event *const event = event_numbered(fd);
    if (!event)
        sim_abort("closing %d, which is not an open event", fd);
    int kept = 0;
    for (int i = 0; i < sim.event_count; i++) {
        struct sim_event *const other = sim.events[i];
        if (other->leader == event) { /* siblings go on as groups of one */
            other->leader = other;
            other->opened.leader = -1;
        }
        if (other != event)
            sim.events[kept++] = other;
    }
    sim.event_count = kept;
    event->pmu = NULL;
    descriptor_release(fd);
    sim_schedule(event->opened.tid, event->opened.cpu);
    sim_unlock();
}

static int event_control(struct sim_event *event, unsigned long request, unsigned long argument)
{
    switch (request) {
    case PERF_EVENT_IOC_REFRESH:
        if (event->opened.attr.inherit || !event->opened.attr.sample_period)
            return -EINVAL;
        event->budget += (long)argument;
        /* fall through */
    case PERF_EVENT_IOC_ENABLE:
        if (event->state < EVENT_INACTIVE)
            event->state = EVENT_INACTIVE;
        return 0;
    case PERF_EVENT_IOC_DISABLE:
        if (event->state != EVENT_ERROR)
            event->state = EVENT_OFF;
        return 0;
    case PERF_EVENT_IOC_RESET:
        event->count = 0;
        return 0;
    case PERF_EVENT_IOC_PERIOD:
        if (!event->opened.attr.sample_period || *(const int64_t *)argument <= 0)
            return -EINVAL;
        event->left = event->opened.attr.sample_period = *(const uint64_t *)argument;
        return 0;
    case PERF_EVENT_IOC_ID:
        *(uint64_t *)argument = event->id;
        return 0;
    default:
        return -ENOTTY;
    }
}

static int event_ioctl(struct sim_event *event, unsigned long request, unsigned long argument)
{
    if (!event)
        return -EBADF;
    const int result = event_control(event, request, argument);
    const bool toggles = request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE;
    if ((toggles || request == PERF_EVENT_IOC_RESET) && argument & PERF_IOC_FLAG_GROUP)
        for (int i = 0; i < sim.event_count; i++)
            if (sim.events[i]->leader == event->leader)
                event_control(sim.events[i], request, 0);
    sim_schedule(event->opened.tid, event->opened.cpu);
    return result;
}

int kernel_perf_ioctl(int fd, unsigned long request, unsigned long argument)
{
    const int error = sim_enter(&sim.calls.ioctl);
    return (int)sim_leave(error ? error : event_ioctl(sim_event_find(fd), request, argument));
}

struct reading {
    uint64_t *words;
    size_t length, room;
};

static void reading_add(struct reading *reading, bool wanted, uint64_t word)
{
    if (wanted && reading->length++ < reading->room)
        reading->words[reading->length - 1] = word;
}

static ssize_t event_read(const struct sim_event *event, void *buffer, size_t size)
{
    if (!event)
        return -EBADF;
    if (event->state == EVENT_ERROR)
        return 0;
    const uint64_t format = event->opened.attr.read_format;
    const bool group = format & PERF_FORMAT_GROUP;
    const struct sim_event *const first = group ? event->leader : event;
    uint64_t members = 0;
    for (int i = 0; i < sim.event_count; i++)
        members += sim.events[i]->leader == first;

    struct reading reading = {buffer, 0, size / sizeof(uint64_t)};
    reading_add(&reading, true, group ? members : event->count);
    /* Some time always passes between two calls, which shows only in a group that has never had its counters.
     */
    const bool waits = first->state == EVENT_INACTIVE && !first->enabled && !first->opened.attr.pinned;
    reading_add(&reading, format & PERF_FORMAT_TOTAL_TIME_ENABLED, first->enabled + waits);
    reading_add(&reading, format & PERF_FORMAT_TOTAL_TIME_RUNNING, first->running);
    for (int i = 0; i < sim.event_count; i++) {
        const struct sim_event *const member = sim.events[i];
        if (group ? member->leader != first : member != event)
            continue;
        reading_add(&reading, group, member->count);
        reading_add(&reading, format & PERF_FORMAT_ID, member->id);
        reading_add(&reading, format & 1 << 4 /* PERF_FORMAT_LOST */, member->lost);
    }
    return reading.length > reading.room ? -ENOSPC : (ssize_t)(reading.length * sizeof(uint64_t));
}

ssize_t kernel_perf_read(int fd, void *buffer, size_t size)
{
    const int error = sim_enter(&sim.calls.read);
    return sim_leave(error ? error : event_read(sim_event_find(fd), buffer, size));
}

ssize_t kernel_perf_read_after_ioctl(int fd, void *buffer, size_t size)
{
    return kernel_perf_read(fd, buffer, size);
}

int kernel_perf_signal(int fd, pid_t tid, int signal)
{
    const int error = sim_enter(&sim.calls.signal);
    struct sim_event *const event = sim_event_find(fd);
    if (error || !event)
        return (int)sim_leave(error ? error : -EBADF);
    event->signal_tid = tid;
    event->signal = signal;
    return (int)sim_leave(0);
}
