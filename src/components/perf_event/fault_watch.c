#include "components/perf_event/fault_watch.h"

#include <errno.h>

/* Arming it, and the record at the fault, together cost as much as about five reads. */
enum { QUIET_READS = 32 };
/* The second half of them must come within this time, or there is too little to save. */
enum { QUICK_NS = 1000000 };

bool fault_watch_update(struct fault_watch *watch, const uint64_t *totals)
{
    watch->confirmed = false;
    watch->quiet_reads++;
    for (uint32_t rest = watch->channels; rest; rest &= rest - 1) {
        const int channel = __builtin_ctz(rest);
        if (watch->counts[channel] != totals[channel])
            watch->quiet_reads = 0;
        watch->counts[channel] = totals[channel];
    }
    if (watch->armed) {
        watch->quiet_reads = 0;
        /* Never set here, since a signal handler may have restarted the set meanwhile. */
        if (fault_watch_head(watch) != watch->head)
            watch->armed = false;
        watch->confirmed = watch->armed;
    }
    if (watch->quiet_reads == QUIET_READS / 2)
        watch->halfway_ns = kernel_raw_ns();
    if (watch->quiet_reads < QUIET_READS)
        return false;
    watch->quiet_reads = 0;
    return !watch->refused && kernel_raw_ns() - watch->halfway_ns < QUICK_NS;
}

/* Every minor or major fault is first counted as a page fault. */
static bool watch_open(struct fault_watch *watch)
{
    const struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = 1,
        .disabled = 1,
        .exclude_kernel = !watch->in_kernel,
    };
    const int saved = errno;
    watch->fd = kernel_perf_open(&attr, 0, -1, -1);
    if (watch->fd >= 0 && kernel_perf_map_overwriting(watch->fd, &watch->page) < 0)
        kernel_perf_close(watch->fd);
    errno = saved;
    return watch->page != NULL;
}

void fault_watch_arm(struct fault_watch *watch)
{
    /* REFRESH adds to the records that it may write, so one that was stopped unused needs only enabling. */
    const bool unused = watch->page && fault_watch_head(watch) == watch->head;
    if (watch->page || watch_open(watch)) {
        watch->head = fault_watch_head(watch);
        watch->armed = kernel_perf_ioctl(watch->fd, unused ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_REFRESH,
                                         !unused) == 0;
    }
    watch->refused = !watch->armed;
}

void fault_watch_close(struct fault_watch *watch, bool forked)
{
    if (watch->page && !forked)
        kernel_perf_unmap(watch->page, 1);
    if (watch->page)
        kernel_perf_close(watch->fd);
    *watch = (struct fault_watch){0};
}
