#include "sampling/ring.h"

#include <string.h>
#include <unistd.h>

enum { RING_PAGES = 1 };

/* The start of any record. A sample has no more than this. */
struct ring_record {
    struct perf_event_header header;
    void *address;
};

int ring_open(struct ring *ring, const struct interrupt *source)
{
    *ring = (struct ring){.fd = source->fd, .skips = source->skips, .is_exact = source->is_exact};
    const int error = kernel_perf_map(ring->fd, RING_PAGES, &ring->page);
    /* Take the ring's page faults now, rather than while faults are counted. */
    if (!error) {
        ring->page->data_tail = 0;
        (void)((const volatile char *)ring->page)[getpagesize()];
    }
    return error;
}

void ring_close(struct ring *ring, bool forked)
{
    if (ring->page && !forked)
        kernel_perf_unmap(ring->page, RING_PAGES);
    ring->page = NULL;
}

/* Reads the record at `*at`, and moves past it. A record may wrap around the end of the ring. */
static struct ring_record record_take(const struct ring *ring, uint64_t *at, uint64_t end)
{
    const size_t page_size = getpagesize(), mask = RING_PAGES * page_size - 1;
    const char *const data = (const char *)ring->page + page_size;
    struct ring_record record;
    memcpy(&record.header, data + (*at & mask), sizeof record.header);
    memcpy(&record.address, data + ((*at + sizeof record.header) & mask), sizeof record.address);
    *at = record.header.size >= sizeof record.header ? *at + record.header.size : end;
    return record;
}

static bool record_is_of_user_mode(const struct ring_record *record)
{
    return (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

static struct ring_news ring_scan(const struct ring *ring, uint64_t head)
{
    struct ring_news news = {0};
    for (uint64_t at = __atomic_load_n(&ring->page->data_tail, __ATOMIC_RELAXED); at < head;) {
        const struct ring_record record = record_take(ring, &at, head);
        news.throttles += record.header.type == PERF_RECORD_THROTTLE;
        if (record.header.type == PERF_RECORD_SAMPLE) {
            news.samples++;
            news.in_kernel = !record_is_of_user_mode(&record);
        }
    }
    return news;
}

struct ring_news ring_peek(const struct ring *ring)
{
    return ring_scan(ring, __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE));
}

struct ring_news ring_drain(struct ring *ring)
{
    ring->cursor = __atomic_load_n(&ring->page->data_tail, __ATOMIC_RELAXED);
    ring->drain_end = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    const struct ring_news news = ring_scan(ring, ring->drain_end);
    __atomic_store_n(&ring->page->data_tail, ring->drain_end, __ATOMIC_RELEASE);
    ring->credit = news.samples < ring->credit ? ring->credit - news.samples : 0;
    return news;
}

void *ring_next_address(struct ring *ring)
{
    while (ring->cursor < ring->drain_end) {
        const struct ring_record record = record_take(ring, &ring->cursor, ring->drain_end);
        if (record.header.type == PERF_RECORD_SAMPLE && record_is_of_user_mode(&record))
            return record.address;
    }
    return NULL;
}

int ring_route(struct ring *ring, pid_t tid, int signal)
{
    const int error = signal == ring->signal ? 0 : kernel_perf_signal(ring->fd, tid, signal);
    ring->signal = error ? -1 : signal;
    return error;
}

int ring_set_period(struct ring *ring, uint64_t period)
{
    const int error = kernel_perf_ioctl(ring->fd, PERF_EVENT_IOC_PERIOD, (unsigned long)&period);
    ring->period = error ? 0 : period;
    return error;
}

void ring_pause(struct ring *ring)
{
    if (!ring->paused && ring_peek(ring).samples < ring->credit)
        kernel_perf_ioctl(ring->fd, PERF_EVENT_IOC_DISABLE, 0);
    ring->paused = true;
}

int ring_resume(struct ring *ring, int credit)
{
    int error = 0;
    /* A refresh adds to the credit that is left, and enables the event too. */
    if (ring->credit <= credit / 2) {
        error = kernel_perf_ioctl(ring->fd, PERF_EVENT_IOC_REFRESH, credit - ring->credit);
        ring->credit = error ? ring->credit : credit;
    } else if (ring->paused) {
        error = kernel_perf_ioctl(ring->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    ring->paused = error != 0;
    return error;
}
