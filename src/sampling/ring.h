/* One perf event that samples, and its ring buffer. At each overflow the kernel writes a record
 * to the ring and raises a signal.
 *
 * Signals may merge, come late or go to someone else, so only the ring says that a sample was taken. */
#pragma once

#include "components/component.h"
#include "os/kernel.h"

/* The samples that a ring is sure to have room for, beside the kernel's other records. */
enum { RING_CAPACITY = 240 };

struct ring {
    int fd;
    int signal;           /* 0 for none */
    bool skips, is_exact; /* as in struct interrupt */
    bool paused;
    struct perf_event_mmap_page *page;
    uint64_t period;            /* as last set, or 0 */
    int credit;                 /* the samples left before the kernel pauses the event by itself */
    uint64_t cursor, drain_end; /* the records of the last drain that ring_next_address has yet to visit */
};

struct ring_news {
    int samples, throttles;
    bool in_kernel; /* the last sample was taken there */
};

/* The functions that return an int give 0 or a negative errno value. */
int ring_open(struct ring *ring, const struct interrupt *source);
void ring_close(struct ring *ring, bool forked);

/* What a drain would find. Any thread may ask; the rest is for the thread that is sampled. */
struct ring_news ring_peek(const struct ring *ring);
struct ring_news ring_drain(struct ring *ring);
/* Where the program was at each sample of the last drain, in turn; NULL if that is not known. */
void *ring_next_address(struct ring *ring);

int ring_route(struct ring *ring, pid_t tid, int signal);
/* Also begins the period anew. The event must not be running. */
int ring_set_period(struct ring *ring, uint64_t period);

void ring_pause(struct ring *ring);
/* Sets a drained event running, with at least this much credit. Credit cannot be taken back. */
int ring_resume(struct ring *ring, int credit);
