#include "sets/spans.h"

#include <math.h>

/* A rate over less time than this is mostly noise. */
enum { RUNNING_MIN_NS = 1000000 };
enum { SPANS_MIN = 5 };

/* By Newton's method, since libpapi does not link libm. */
static double square_root(double square)
{
    for (double root = square + 1;;) {
        const double next = (root + square / root) / 2;
        if (!(next < root))
            return root;
        root = next;
    }
}

void spans_extend(struct span_summary *spans, struct progress now)
{
    const int64_t enabled = (int64_t)(now.enabled - spans->end.enabled),
                  running = (int64_t)(now.running - spans->end.running), missed = enabled - running;
    if (running < RUNNING_MIN_NS || missed <= 0)
        return;
    const double rate = (double)(now.count - spans->end.count) / (double)running,
                 change = spans->count ? rate - spans->last_rate : 0;
    /* Half the square of a change estimates the variance of a rate, whatever slow trend lies under it. */
    spans->variance += change * change / 2 * (double)enabled * (double)missed;
    spans->estimate += rate * (double)enabled;
    if (spans->peak_rate < rate)
        spans->peak_rate = rate;
    if (spans->most_missed < (uint64_t)missed)
        spans->most_missed = (uint64_t)missed;
    spans->last_rate = rate;
    spans->end = now;
    spans->count++;
}

static double margin_of(struct span_summary spans, struct progress now)
{
    spans_extend(&spans, now);
    if (spans.count < SPANS_MIN)
        return INFINITY;
    const double scale = (double)now.enabled / (double)now.running;
    /* What follows the last span is too short to have a rate of its own. */
    const double rest_counted = (double)(now.count - spans.end.count),
                 rest_missed =
                     (double)(now.enabled - now.running) - (double)(spans.end.enabled - spans.end.running);
    /* The estimate leans towards the phases in which the event had more of its turns. */
    const double lean =
        spans.estimate + rest_counted + spans.last_rate * rest_missed - (double)now.count * scale;
    /* A whole phase may have passed between two turns, and left no trace. */
    const double unseen =
        spans.peak_rate * (rest_missed > (double)spans.most_missed ? rest_missed : (double)spans.most_missed);
    /* Rare events fall in a turn or out of it by chance, even at a steady rate. */
    const double chance = ((double)now.count + 1) * scale * (scale - 1);
    /* A little above Student's t, since neighbouring changes share a span. */
    const double t = 2 + 6 / (double)spans.count;
    return (lean < 0 ? -lean : lean) + square_root(t * t * (spans.variance + chance) + unseen * unseen);
}

struct margins spans_margins(const struct span_summary *spans, struct progress now)
{
    const double margin = margin_of(*spans, now),
                 uncounted = (double)now.count * (double)(now.enabled - now.running) / (double)now.running;
    /* Bursts make the error lopsided: the fewer of them were seen, the smaller the margin comes out. */
    return (struct margins){margin < uncounted ? margin : uncounted,
                            margin * (1 + 2 * margin / ((double)now.count + uncounted + 1))};
}
