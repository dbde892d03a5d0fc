#include "components/meter/wrap.h"

#include "os/failure.h"

/* A 32-bit counter that seems to have gone round by more than this was more likely reset. */
#define LONGEST_32_BIT_STEP (UINT64_C(1) << 30)

static enum wrap_verdict reading_check(const struct wrap_rule *rule, uint64_t reading)
{
    if (rule->range && reading > rule->range)
        return WRAP_OUT_OF_RANGE;
    return rule->ceiling && reading == rule->ceiling ? WRAP_STUCK : WRAP_OK;
}

enum wrap_verdict wrap_begin(struct wrap *wrap, const struct wrap_rule *rule, uint64_t reading, int64_t now)
{
    wrap->total = reading;
    wrap->read_at = now;
    wrap->wide = reading > UINT32_MAX;
    wrap->lost = WRAP_OK;
    return reading_check(rule, reading);
}

/* How far the counter has moved. False if it went back. */
static bool step_measure(struct wrap *wrap, const struct wrap_rule *rule, uint64_t total, uint64_t reading,
                         uint64_t *step)
{
    if (rule->range) {
        const uint64_t last = total % rule->range;
        reading %= rule->range;
        *step = reading >= last ? reading - last : rule->range - last + reading;
        return true;
    }
    if (reading > UINT32_MAX)
        wrap->wide = true;
    if (rule->maybe_32_bits && !wrap->wide) {
        *step = (uint32_t)(reading - total);
        return reading >= (uint32_t)total || *step <= LONGEST_32_BIT_STEP;
    }
    *step = reading - total;
    return (int64_t)*step >= 0;
}

enum wrap_verdict wrap_advance(struct wrap *wrap, const struct wrap_rule *rule, uint64_t reading, int64_t now,
                               uint64_t *total)
{
    uint64_t step = 0;
    enum wrap_verdict verdict = wrap->lost ? (enum wrap_verdict)wrap->lost : reading_check(rule, reading);
    if (verdict == WRAP_OUT_OF_RANGE)
        return verdict;
    if (verdict == WRAP_OK && rule->patience_ns && now - wrap->read_at > rule->patience_ns)
        verdict = WRAP_UNWATCHED;
    if (verdict == WRAP_OK && !step_measure(wrap, rule, *total, reading, &step))
        verdict = WRAP_FELL;

    /* Even a bad verdict stands only if it was measured from the latest total. */
    uint64_t expected = *total;
    if (!atomic_compare_exchange_strong(&wrap->total, &expected, *total + (verdict == WRAP_OK ? step : 0)))
        return WRAP_RACED;
    if (verdict != WRAP_OK) {
        wrap->lost = verdict;
        return verdict;
    }
    wrap->read_at = now;
    *total += step;
    return WRAP_OK;
}

int wrap_explain(enum wrap_verdict verdict, const char *what)
{
    switch (verdict) {
    case WRAP_OUT_OF_RANGE:
        return fail(PAPI_ECLOST, "%s holds a number beyond the counter's range", what);
    case WRAP_FELL:
        return fail(PAPI_ECLOST,
                    "%s went backwards, so it was reset or its device replaced" REMEDY "start the set again",
                    what);
    case WRAP_STUCK:
        return fail_as(STUCK_COUNTER, PAPI_ECLOST,
                       "%s is full and has stopped counting" REMEDY
                       "clear it, for InfiniBand with `perfquery -R`",
                       what);
    case WRAP_UNWATCHED:
        return fail(PAPI_ECLOST,
                    "%s went unread for long enough to wrap unseen, as when the process is stopped" REMEDY
                    "start the set again",
                    what);
    default:
        return PAPI_OK;
    }
}
