#include "regions/others.h"

#include "os/clock.h"
#include "os/hash.h"
#include "os/tid.h"

#include <sys/param.h>

/* The kernel brings a running thread's time up to date only at each tick, which may be 10 ms. */
enum { INTERVAL_NS = 1000000, LONG_NS = 5000000, TICK_NS = 10000000 };

static struct others_mark mark_now(void)
{
    const int64_t own = clock_thread_ns();
    return (struct others_mark){own, clock_ns(CLOCK_PROCESS_CPUTIME_ID) - own, LONG_NS};
}

void others_start(struct others_watch *watch, bool is_wanted)
{
    static const char off = true;
    *watch = (struct others_watch){.is_off = is_wanted ? single_threaded_flag() : &off, .latest = mark_now()};
}

void others_sample(struct others_watch *watch, struct others_mark *mark, int64_t now)
{
    watch->due = now + INTERVAL_NS;
    *mark = watch->latest = mark_now();
    mark->least_time = 0;
}

bool others_judge(struct others_watch *watch, const struct others_mark *mark, const char *name, int64_t time)
{
    const struct others_mark now = mark_now();
    const uint64_t hash = hash_add_bytes(1, name, strlen(name));
    struct others_sum *const sum =
        &watch->sums[(hash * 0x9e3779b97f4a7c15 >> 32) % (sizeof watch->sums / sizeof *watch->sums)];
    if (sum->name_hash != hash)
        *sum = (struct others_sum){.name_hash = hash};
    /* The mark may be old if the program had only this thread then. */
    sum->own += MIN(now.own - mark->own, time);
    sum->others += now.others - mark->others;
    const bool is_news = !sum->is_told && sum->others > TICK_NS + sum->own + sum->own / 4;
    sum->is_told |= is_news;
    return is_news;
}
