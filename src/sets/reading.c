/* Reads a set and moves its baseline, in every case; direct.h has the common ones.
 *
 * Each step works on copies and is done again if another thread, or a signal handler, moved
 * the baseline meanwhile. So no count is lost or given twice. */
#include "os/failure.h"
#include "sets/gate.h"
#include "sets/parts.h"
#include "sets/values.h"

#include <signal.h>
#include <string.h>

/* From a step: it was overtaken. */
enum { AGAIN = 1 };
enum { TRIES_WITH_SIGNALS = 3 };

struct step_request {
    long long *counts;
    double *reals, *shares, *lows, *highs;
    const long long *written;
    bool strict;
};

typedef int step_function(const struct pass *pass, unsigned state, const struct step_request *request);

static int step_take(const struct pass *pass, step_function *step, const struct step_request *request)
{
    return step(pass, atomic_load_explicit(&pass->set->state, memory_order_acquire), request);
}

/* A handler that comes more often than a step takes would overtake it for ever. */
__attribute__((cold, noinline)) static int steps_run_alone(const struct pass *pass, step_function *step,
                                                           const struct step_request *request)
{
    /* The kernel kills a thread that faults with the signal blocked. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int status;
    do
        status = step_take(pass, step, request);
    while (status == AGAIN);
    eventset_leave(pass);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static int steps_run(const struct pass *pass, step_function *step, const struct step_request *request)
{
    int status = AGAIN;
    for (int tries = 0; status == AGAIN && tries < TRIES_WITH_SIGNALS; tries++)
        status = step_take(pass, step, request);
    if (status == AGAIN)
        return steps_run_alone(pass, step, request);
    eventset_leave(pass);
    return status;
}

static int baseline_move(const struct pass *pass, unsigned state, const uint64_t *baseline)
{
    const unsigned row = pass_spare_row(pass, state);
    row_store(pass->set, row, baseline);
    return eventset_commit(pass->set, state, state, row) ? PAPI_OK : AGAIN;
}

static int reading_take(const struct eventset *set, uint64_t *now)
{
    memset(now, 0, set->width * sizeof *now);
    return parts_read(set, now, false);
}

static void bounds_give(const struct step_request *request, int index, struct bounds bounds)
{
    request->lows[index] = bounds.low;
    request->highs[index] = bounds.high;
}

static int running_values(const struct pass *pass, unsigned state, const struct step_request *request,
                          struct value *values)
{
    const struct eventset *const set = pass->set;
    uint64_t now[set->width], baseline[set->width];
    row_load(set, state & STATE_BASELINE, baseline);
    int status = reading_take(set, now);
    if (status == PAPI_OK && !eventset_unchanged(set, state))
        return AGAIN;
    if (status == PAPI_OK)
        status = values_compute(set, now, baseline,
                                request->reals || request->lows ? VALUES_FULL : VALUES_COUNTS, values);
    if (status != PAPI_OK || !set->target.multiplex)
        return status;
    values_note_spans(set, now, baseline);
    for (int i = 0; request->lows && i < set->member_count; i++)
        bounds_give(request, i, value_bounds(set, now, baseline, &set->members[i], &values[i]));
    return baseline_move(pass, state, baseline);
}

static int stopped_values(const struct eventset *set, unsigned state, const struct step_request *request,
                          struct value *values)
{
    const int status = values_recall(set, values);
    for (int i = 0; request->lows && i < set->member_count; i++)
        bounds_give(request, i, (struct bounds){set->members[i].low, set->members[i].high});
    return status == PAPI_OK && !eventset_unchanged(set, state) ? AGAIN : status;
}

static int read_step(const struct pass *pass, unsigned state, const struct step_request *request)
{
    const struct eventset *const set = pass->set;
    struct value values[set->member_count + 1];
    const int status = state & STATE_RUNNING ? running_values(pass, state, request, values)
                                             : stopped_values(set, state, request, values);
    if (status != PAPI_OK)
        return status;
    /* Only an estimate from a multiplexed run has had its interval worked out. */
    for (int i = 0; request->lows && i < set->member_count; i++)
        if (!set->target.multiplex || values[i].share == 1 ||
            !(request->lows[i] <= values[i].real && values[i].real <= request->highs[i]))
            bounds_give(request, i, value_bounds_plain(&set->members[i], &values[i]));
    for (int i = 0; i < set->member_count; i++) {
        if (request->counts)
            request->counts[i] = values[i].count;
        if (request->reals)
            request->reals[i] = values[i].real;
        if (request->shares)
            request->shares[i] = values[i].share;
    }
    return request->strict ? values_check(set, values) : PAPI_OK;
}

static int request_read(int handle, const struct step_request *request)
{
    struct pass pass;
    int status = eventset_enter(handle, &pass);
    /* A multiplexed read leaves a mark, so that later estimates are no lower, and ends a span. */
    if (status == PAPI_OK && pass.set->target.multiplex) {
        eventset_leave(&pass);
        status = eventset_enter_writer(handle, &pass);
    }
    return status == PAPI_OK ? steps_run(&pass, read_step, request) : status;
}

int eventset_read_values(int handle, long long *counts, double *reals, double *shares, bool strict)
{
    return request_read(
        handle, &(struct step_request){.counts = counts, .reals = reals, .shares = shares, .strict = strict});
}

int eventset_read_intervals(int handle, long long *counts, double *reals, double *shares, double *lows,
                            double *highs)
{
    return request_read(
        handle, &(struct step_request){
                    .counts = counts, .reals = reals, .shares = shares, .lows = lows, .highs = highs});
}

static int running_reset(const struct pass *pass, unsigned state, struct value *values)
{
    const struct eventset *const set = pass->set;
    uint64_t now[set->width], baseline[set->width];
    row_load(set, state & STATE_BASELINE, baseline);
    int status = reading_take(set, now);
    if (status == PAPI_OK && !eventset_unchanged(set, state))
        return AGAIN;
    if (status == PAPI_OK && values)
        status = values_compute(set, now, baseline, VALUES_COUNTS, values);
    /* If an event has not run yet, the baseline stays, and a later accum gets everything. */
    if (status == PAPI_OK && values)
        status = values_check(set, values);
    if (status == PAPI_OK)
        status = baseline_move(pass, state, now);
    for (const struct part *part = set->parts; part < set->parts + set->part_count && status == PAPI_OK;
         part++)
        if (part->component->reset)
            status = part->component->reset(part->counters);
    return status;
}

static int stopped_reset(struct eventset *set, struct value *values)
{
    int status = values ? values_recall(set, values) : PAPI_OK;
    if (status == PAPI_OK && values)
        status = values_check(set, values);
    if (status == PAPI_OK)
        values_forget(set, PAPI_OK);
    return status;
}

static int reset_step(const struct pass *pass, unsigned state, const struct step_request *request)
{
    struct eventset *const set = pass->set;
    long long *const sums = request->counts;
    for (const struct member *member = set->members; sums && member < set->members + set->member_count;
         member++)
        if (member->definition->terms[0]->component->refuses_accum_of_ratios && member->definition->formula &&
            !formula_is_linear(member->definition->formula))
            return fail(PAPI_ENOSUPP,
                        THE_EVENT " is a rate, which PAPI_accum cannot add up" REMEDY
                                  "use PAPI_read, or accumulate its terms",
                        member->definition->name);
    struct value values[set->member_count + 1];
    struct value *const wanted = sums ? values : NULL;
    const int status =
        state & STATE_RUNNING ? running_reset(pass, state, wanted) : stopped_reset(set, wanted);
    for (int i = 0; status == PAPI_OK && sums && i < set->member_count; i++)
        if (!value_is_absent(&values[i]))
            sums[i] =
                (long long)(values[i].is_real
                                ? real_to_bits(real_from_bits(sums[i]) + real_from_bits(values[i].count))
                                : (uint64_t)sums[i] + (uint64_t)values[i].count);
    return status;
}

int eventset_reset(int handle, long long *sums)
{
    struct pass pass;
    const int status = eventset_enter_writer(handle, &pass);
    return status == PAPI_OK ? steps_run(&pass, reset_step, &(struct step_request){.counts = sums}) : status;
}

static int write_check(const struct eventset *set, unsigned state)
{
    if (!(state & STATE_RUNNING))
        return fail(PAPI_ENOTRUN,
                    "set %d is not running, and starting it would undo a write" REMEDY "start it first",
                    set->handle);
    if (set->target.multiplex)
        return fail(PAPI_ENOSUPP, "a multiplexed set holds estimates, which cannot be written");
    for (int i = 0; i < set->member_count; i++)
        if (set->members[i].definition->formula)
            return fail(PAPI_ENOSUPP, "%.128s is derived from other events, so it cannot be written",
                        set->members[i].definition->name);
    return PAPI_OK;
}

static int write_step(const struct pass *pass, unsigned state, const struct step_request *request)
{
    const struct eventset *const set = pass->set;
    int status = write_check(set, state);
    if (status != PAPI_OK)
        return status;
    uint64_t now[set->width], baseline[set->width];
    row_load(set, state & STATE_BASELINE, baseline);
    status = reading_take(set, now);
    for (int i = 0; i < set->member_count && status == PAPI_OK; i++) {
        const struct slot *const slot = &set->slots[set->members[i].slots[0]];
        const struct part *const part = &set->parts[slot->part];
        const int channel = slot_channel(set, slot);
        const uint64_t value = request->written[i];
        if (slot->native->writable)
            status = part->component->write(part->counters, slot->channel, request->written[i]);
        else if (slot->native->data_type == PAPI_DATATYPE_FP64)
            baseline[channel] = real_to_bits(real_from_bits(now[channel]) - real_from_bits(value));
        else
            baseline[channel] = now[channel] - value;
    }
    return status == PAPI_OK ? baseline_move(pass, state, baseline) : status;
}

int eventset_write(int handle, const long long *counts)
{
    struct pass pass;
    const int status = eventset_enter_writer(handle, &pass);
    return status == PAPI_OK ? steps_run(&pass, write_step, &(struct step_request){.written = counts})
                             : status;
}

int eventset_since_start(const struct eventset *set, long long *counts)
{
    uint64_t now[set->width], start[set->width];
    struct value values[set->member_count];
    row_load(set, ROW_START, start);
    int status = PAPI_OK;
    if (eventset_is_running(set))
        status = reading_take(set, now);
    else
        row_load(set, ROW_STOP, now);
    if (status == PAPI_OK)
        status = values_compute(set, now, start, VALUES_RAW, values);
    for (int i = 0; i < set->member_count && status == PAPI_OK; i++)
        counts[i] = values[i].is_real
                        ? (values[i].real > 0 && values[i].real < 9e18 ? (long long)values[i].real : 0)
                        : values[i].count;
    return status;
}
