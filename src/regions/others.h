/* Notices regions during which the process's other threads did most of the work, as around a parallel loop.
 *
 * The CPU clocks take two system calls, so a thread reads them at the start of at most one region in a
 * millisecond, and at the end of that one or of a long one. A program with one thread never reads them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The CPU times at about the start of a region. */
struct others_mark {
    int64_t own, others;
    int64_t least_time; /* of a region that they are recent enough to judge */
};

struct others_watch {
    const volatile char *is_off;
    int64_t due;
    struct others_mark latest;
    struct others_sum {
        uint64_t name_hash;
        int64_t own, others;
        bool is_told;
    } sums[16];
};

void others_start(struct others_watch *watch, bool is_wanted);
/* `now` is from clock_real_ns. */
void others_sample(struct others_watch *watch, struct others_mark *mark, int64_t now);
/* True when the calls of this region first show that others do most of its work. This one took `time`. */
bool others_judge(struct others_watch *watch, const struct others_mark *mark, const char *name, int64_t time);

static inline bool others_sample_is_due(const struct others_watch *watch, int64_t now)
{
    return !*watch->is_off && now >= watch->due;
}

static inline bool others_can_judge(const struct others_watch *watch, const struct others_mark *mark,
                                    int64_t time)
{
    return !*watch->is_off && time >= mark->least_time;
}
