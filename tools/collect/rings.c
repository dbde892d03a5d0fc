#include "collect/rings.h"

#include "collect/procfs.h"
#include "collect/ring_record.h"
#include "common/alloc.h"
#include "common/launch.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In bytes. A sample takes the whole of its room for the stack, however little of that it fills. */
enum {
    RING_SIZE_MAX = 4 << 20,
    RING_SIZE_USEFUL = 64 << 10, /* under this, the sampler's timer is the better source of CPU time */
    RING_SIZE_MIN = 16 << 10,
    ALL_RINGS_MAX = 64 << 20,
    HISTORY_DIVISOR = 8,
    DISTANT_CPU_DIVISOR = 32, /* for the CPUs that we may not run on, where the program seldom will */
    SAMPLES_IN_RING = 16,
    STACK_MAX = RING_RECORD_MAX - 8,
    STACK_WHEN_FREQUENT = 16 << 10,
    RING_SIZE_FOR_FINE_CLOCK = 512 << 10,
};

/* Under these thresholds, samples may come faster than whole stacks can be copied. */
enum { FREQUENT_CLOCK = 500000, FREQUENT_EVENT = 100000 };

struct cpu_ring {
    int fd, cpu;
    bool is_history;
    struct perf_event_mmap_page *page;
    uint8_t *data;
    size_t size;
    uint64_t gathered; /* up to here */
};

struct queued_record {
    int64_t time;
    uint32_t ring;
    uint64_t position;
};

struct open_event {
    uint64_t id;
    uint32_t event; /* in the plan, or NONE for the history */
    int fd;
    enum clock_pace pace;
};

struct rings {
    const struct event_plan *plan;
    struct ring_abilities abilities;
    bool is_prompt;
    int64_t clock_offset; /* records have the time of no namespace */
    int poller;
    struct cpu_ring *rings;
    size_t count;
    struct hashset events;
    struct queued_record *queue;
    size_t queued, next, queue_room;
    struct cpu_ring *last; /* holds the record that is being looked at, */
    uint64_t last_end;     /* which ends here */
    uint64_t unwrapped[RING_RECORD_MAX / sizeof(uint64_t)];
};

static int event_open(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Mapping the rings */

static void rings_unmap(struct rings *rings)
{
    for (struct cpu_ring *ring = rings->rings; ring < rings->rings + rings->count; ring++) {
        munmap(ring->page, getpagesize() + ring->size);
        close(ring->fd);
    }
    rings->count = 0;
}

/* A ring belongs to an idle event of our own, so that it outlasts any thread that writes to it. */
static int ring_add(struct rings *rings, int cpu, size_t size, bool is_history)
{
    size = MAX(size, (size_t)getpagesize());
    struct perf_event_attr attr = {.disabled = true, .watermark = true};
    ring_record_ask_history(&attr);
    attr.wakeup_watermark = rings->is_prompt && !is_history ? 1 : size / 4;
    const int fd = event_open(&attr, 0, cpu);
    if (fd < 0)
        return errno == ENODEV ? 0 : errno; /* the CPU is offline */
    void *page = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        close(fd);
        return ENOMEM;
    }
    rings->rings[rings->count++] =
        (struct cpu_ring){fd, cpu, is_history, page, (uint8_t *)page + getpagesize(), size, 0};
    epoll_ctl(rings->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
    return 0;
}

static int rings_map(struct rings *rings, int cpus, const cpu_set_t *allowed, size_t size)
{
    int error = 0;
    for (int cpu = 0; !error && cpu < cpus; cpu++) {
        const size_t own = CPU_ISSET_S(cpu, CPU_ALLOC_SIZE(cpus), allowed)
                               ? size
                               : MIN(size, MAX(size / DISTANT_CPU_DIVISOR, RING_SIZE_MIN));
        error = ring_add(rings, cpu, rings->abilities.has_samples ? own / HISTORY_DIVISOR : own, true);
        if (!error && rings->abilities.has_samples)
            error = ring_add(rings, cpu, own, false);
    }
    if (error)
        rings_unmap(rings);
    return error;
}

static bool samples_only_the_clock(const struct event_plan *plan)
{
    for (uint32_t i = 0; i < plan->count; i++)
        if (plan->events[i].method == METHOD_SAMPLED && i != plan->clock)
            return false;
    return true;
}

/* How much memory may be locked depends on the user's other recorders, so only a trial can tell. */
static int rings_map_largest(struct rings *rings)
{
    const int cpus = (int)sysconf(_SC_NPROCESSORS_CONF), room = MAX(cpus, 16 * CPU_SETSIZE);
    cpu_set_t *allowed = xcalloc(1, CPU_ALLOC_SIZE(room));
    sched_getaffinity(0, CPU_ALLOC_SIZE(room), allowed);
    size_t size = RING_SIZE_MAX;
    while (size > RING_SIZE_USEFUL * 8 && size * CPU_COUNT_S(CPU_ALLOC_SIZE(room), allowed) > ALL_RINGS_MAX)
        size /= 2;
    rings->rings = xcalloc(2 * (size_t)cpus, sizeof *rings->rings);
    const bool may_do_without = samples_only_the_clock(rings->plan);
    int error = ENOMEM;
    rings->abilities.has_samples = true;
    for (; error == ENOMEM && size >= (may_do_without ? RING_SIZE_USEFUL : RING_SIZE_MIN); size /= 2) {
        rings->abilities.has_fine_clock = size >= RING_SIZE_FOR_FINE_CLOCK && rings->plan->clock != NONE &&
                                          rings->plan->events[rings->plan->clock].threshold >= FREQUENT_CLOCK;
        error = rings_map(rings, cpus, allowed, size);
    }
    for (; error == ENOMEM && may_do_without && size >= RING_SIZE_MIN / 2; size /= 2) {
        rings->abilities.has_samples = false;
        error = rings_map(rings, cpus, allowed, size);
    }
    free(allowed);
    return error;
}

static bool may_sample_kernel(void)
{
    const struct perf_event_attr attr = {
        .size = sizeof attr, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = true};
    const int fd = event_open(&attr, 0, -1);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* Each event takes a descriptor for each thread and CPU, so the ones that only refine a profile may not fit.
 */
static bool has_room_for_every_pace(const struct rings *rings, size_t threads)
{
    enum { EVENTS_MAX = 32768 };
    const size_t events = threads * rings->count / 2 * (rings->plan->count + PACE_COUNT);
    return events <= MIN(descriptor_limit() / 2, EVENTS_MAX);
}

struct rings *rings_open(const struct event_plan *plan, bool is_prompt, size_t threads)
{
    struct rings *rings = xcalloc(1, sizeof *rings);
    rings->plan = plan;
    rings->is_prompt = is_prompt;
    rings->clock_offset = proc_own_clock_offset();
    rings->events = HASHSET_OF(struct open_event, event);
    rings->poller = epoll_create1(EPOLL_CLOEXEC);
    const int error = rings->poller < 0 ? errno : rings_map_largest(rings);
    if (error) {
        rings_close(rings);
        errno = error;
        return NULL;
    }
    rings->abilities.has_kernel = rings->abilities.has_samples && may_sample_kernel();
    const bool has_paces = rings->abilities.has_samples && has_room_for_every_pace(rings, threads);
    rings->abilities.has_fine_clock &= has_paces;
    rings->abilities.has_coarse_clock = has_paces && plan->has_coarse_clock;
    rings->abilities.has_fault_samples = has_paces && !rings->abilities.has_kernel;
    return rings;
}

void rings_close(struct rings *rings)
{
    if (!rings)
        return;
    for (uint32_t i = 0; i < rings->events.count; i++)
        close(((struct open_event *)rings->events.items)[i].fd);
    hashset_free(&rings->events);
    rings_unmap(rings);
    if (rings->poller >= 0)
        close(rings->poller);
    free(rings->rings);
    free(rings->queue);
    free(rings);
}

struct ring_abilities rings_abilities(const struct rings *rings)
{
    return rings ? rings->abilities : (struct ring_abilities){0};
}

int rings_descriptor(const struct rings *rings)
{
    return rings->poller;
}

/* Opening the events */

static int event_add(struct rings *rings, const struct cpu_ring *ring, struct perf_event_attr attr,
                     int32_t tid, struct open_event opened)
{
    attr.inherit = true;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    if ((opened.fd = event_open(&attr, tid, ring->cpu)) < 0)
        return errno;
    if (ioctl(opened.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        ioctl(opened.fd, PERF_EVENT_IOC_ID, &opened.id) != 0) {
        const int error = errno;
        close(opened.fd);
        return error;
    }
    hashset_add(&rings->events, &opened);
    return 0;
}

/* On a hybrid CPU, each type of core refuses the other's events. */
static int sampled_event_add(struct rings *rings, int32_t tid, bool from_exec, struct open_event opened)
{
    const struct planned_event *planned = &rings->plan->events[opened.event];
    const bool is_clock = opened.event == rings->plan->clock;
    const int64_t period = !is_clock                    ? planned->threshold
                           : opened.pace == PACE_FAULTS ? FAULTS_PER_SAMPLE
                                                        : plan_clock_period(rings->plan, opened.pace);
    const size_t stack =
        period < (is_clock ? FREQUENT_CLOCK : FREQUENT_EVENT) ? STACK_WHEN_FREQUENT : STACK_MAX;
    int result = ENOENT;
    for (const struct cpu_ring *ring = rings->rings; ring < rings->rings + rings->count; ring++) {
        for (int i = 0; !ring->is_history && i < planned->attr_count; i++) {
            struct perf_event_attr attr = planned->attrs[i];
            attr.config = opened.pace == PACE_FAULTS ? PERF_COUNT_SW_PAGE_FAULTS : attr.config;
            attr.sample_period = period;
            attr.disabled = from_exec || opened.pace != PACE_MAIN;
            attr.enable_on_exec = from_exec && opened.pace == PACE_MAIN;
            if (is_clock)
                attr.exclude_kernel = attr.exclude_hv = !rings->abilities.has_kernel;
            ring_record_ask_samples(&attr, MIN(stack, ring->size / SAMPLES_IN_RING));
            const int error = event_add(rings, ring, attr, tid, opened);
            if (error && error != ENOENT)
                return error;
            result = error ? result : 0;
        }
    }
    return result;
}

int rings_watch(struct rings *rings, int32_t tid, bool from_exec, const char **event)
{
    const struct event_plan *plan = rings->plan;
    struct perf_event_attr history = {.disabled = from_exec, .enable_on_exec = from_exec};
    ring_record_ask_history(&history);
    int error = 0;
    *event = NULL;
    for (const struct cpu_ring *ring = rings->rings; !error && ring < rings->rings + rings->count; ring++)
        if (ring->is_history)
            error = event_add(rings, ring, history, tid, (struct open_event){.event = NONE});
    const bool has_pace[PACE_COUNT] = {[PACE_MAIN] = true,
                                       [PACE_FINE] = rings->abilities.has_fine_clock,
                                       [PACE_COARSE] = rings->abilities.has_coarse_clock,
                                       [PACE_FAULTS] = rings->abilities.has_fault_samples};
    for (uint32_t i = 0; !error && rings->abilities.has_samples && i < plan->count; i++) {
        *event = plan->events[i].name;
        for (size_t pace = 0; !error && pace < (i == plan->clock ? PACE_COUNT : 1); pace++)
            if (plan->events[i].method == METHOD_SAMPLED && has_pace[pace])
                error =
                    sampled_event_add(rings, tid, from_exec, (struct open_event){.event = i, .pace = pace});
    }
    return error;
}

void rings_switch_clock(struct rings *rings, enum clock_pace pace, bool is_on)
{
    const struct open_event *events = rings->events.items;
    for (uint32_t i = 0; i < rings->events.count; i++)
        if (events[i].event == rings->plan->clock && events[i].pace == pace)
            ioctl(events[i].fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

double rings_stop(struct rings *rings, double counts[PLAN_EVENTS_MAX], double times[PLAN_EVENTS_MAX])
{
    const struct open_event *events = rings->events.items;
    double cpu_time = 0;
    for (uint32_t i = 0; i < rings->events.count; i++) {
        uint64_t reading[2];
        ioctl(events[i].fd, PERF_EVENT_IOC_DISABLE, 0);
        if (events[i].pace != PACE_MAIN || read(events[i].fd, reading, sizeof reading) != sizeof reading)
            continue;
        if (events[i].event != NONE)
            counts[events[i].event] += (double)reading[0];
        *(events[i].event == NONE ? &cpu_time : &times[events[i].event]) += (double)reading[1];
    }
    return cpu_time;
}

/* Reading */

/* Words never straddle the end of a ring. */
static const void *ring_at(const struct cpu_ring *ring, uint64_t position)
{
    return ring->data + (position & (ring->size - 1));
}

static void ring_gather(struct rings *rings, uint32_t number, int64_t until)
{
    struct cpu_ring *ring = &rings->rings[number];
    const uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    for (int64_t time = 0; ring->gathered < head;) {
        const struct perf_event_header *header = ring_at(ring, ring->gathered);
        /* An interrupt can put two records out of order, but they must be released in order. */
        time = MAX(time, *(const int64_t *)ring_at(ring, ring->gathered + ring_record_time_offset(header)) +
                             rings->clock_offset);
        if (time > until)
            break;
        if (rings->queued == rings->queue_room) {
            rings->queue_room = 2 * rings->queue_room + 64;
            rings->queue = xreallocarray(rings->queue, rings->queue_room, sizeof *rings->queue);
        }
        rings->queue[rings->queued++] = (struct queued_record){time, number, ring->gathered};
        ring->gathered += header->size;
    }
}

static int by_time(const void *a, const void *b)
{
    const struct queued_record *x = a, *y = b;
    if (x->time != y->time)
        return x->time < y->time ? -1 : 1;
    if (x->ring != y->ring)
        return x->ring < y->ring ? -1 : 1;
    return (x->position > y->position) - (x->position < y->position);
}

void rings_gather(struct rings *rings, int64_t time)
{
    rings->queued = rings->next = 0;
    for (uint32_t i = 0; i < rings->count; i++)
        ring_gather(rings, i, time);
    if (rings->queued)
        qsort(rings->queue, rings->queued, sizeof *rings->queue, by_time);
}

static const struct perf_event_header *record_whole(struct rings *rings, const struct cpu_ring *ring,
                                                    uint64_t position)
{
    const struct perf_event_header *header = ring_at(ring, position);
    const size_t before_end = ring->size - (position & (ring->size - 1));
    if (header->size <= before_end)
        return header;
    memcpy(rings->unwrapped, header, before_end);
    memcpy((uint8_t *)rings->unwrapped + before_end, ring->data, header->size - before_end);
    return (const void *)rings->unwrapped;
}

bool rings_next(struct rings *rings, int64_t time, struct observation *observation)
{
    for (;;) {
        if (rings->last)
            __atomic_store_n(&rings->last->page->data_tail, rings->last_end, __ATOMIC_RELEASE);
        rings->last = NULL;
        if (rings->next == rings->queued || rings->queue[rings->next].time > time)
            return false;
        const struct queued_record *queued = &rings->queue[rings->next++];
        struct cpu_ring *ring = rings->last = &rings->rings[queued->ring];
        const struct perf_event_header *record = record_whole(rings, ring, queued->position);
        rings->last_end = queued->position + record->size;
        struct open_event wanted;
        if (!ring_record_read(record, ring->is_history, observation, &wanted.id))
            continue;
        observation->cpu = ring->cpu;
        observation->time += rings->clock_offset;
        if (observation->kind != OBSERVED_SAMPLE)
            return true;
        observation->is_ring_full =
            __atomic_load_n(&ring->page->data_head, __ATOMIC_RELAXED) - queued->position + record->size >=
            ring->size;
        const uint32_t number = hashset_find(&rings->events, &wanted);
        if (number != NONE) {
            observation->event = ((const struct open_event *)rings->events.items)[number].event;
            observation->pace = ((const struct open_event *)rings->events.items)[number].pace;
            return true;
        }
    }
}
