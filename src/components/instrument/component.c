/* The instrument component: reads the counts that Tally's Valgrind tool keeps for each thread. */
#include "components/instrument/events.h"
#include "components/instrument/instrument.h"
#include "components/instrument/session.h"
#include "components/registry.h"
#include "os/failure.h"

#include "os/array.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { NO_RECORD = -1 };

struct instrument_channel {
    struct instrument_sum sum;
    uint64_t period;
};

struct instrument_counters {
    struct instrument_session *session;
    struct target target;
    atomic_int record; /* the target's, which a command that is held before its exec does not have yet */
    int first_heir;    /* threads with earlier records were there before the set, and do not inherit it */
    uint64_t wanted;
    int count;
    struct instrument_channel *channels;
};

static int instrument_init(void)
{
    if (session_find())
        return PAPI_OK;
    return fail(PAPI_ENOSUPP, "this program does not run under instrumentation" REMEDY
                              "start it with `tally instrument -- COMMAND`");
}

static void instrument_describe(PAPI_component_info_t *info)
{
    info->available_domains = PAPI_DOM_USER;
    info->hardware_intr = info->attach = info->inherit = 1;
}

static bool instrument_claims(const char *name)
{
    (void)name;
    return false;
}

static void instrument_facts(const struct native *native, const struct target *target,
                             struct tally_event_facts *facts)
{
    const struct instrument_sum *const sum = &((const struct instrument_encoding *)native->encoding)->sum;
    facts->kind = TALLY_EVENT_HARDWARE;
    facts->scope = target->inherit ? TALLY_SCOPE_PROCESS : TALLY_SCOPE_THREAD;
    facts->basis = (sum->plus | sum->minus) & MODELLED_BITS ? TALLY_BASIS_MODELLED : TALLY_BASIS_COUNTED;
    facts->modes = PAPI_DOM_USER;
    facts->can_interrupt = true;
}

static int records_count(const struct instrument_session *session)
{
    const uint32_t count = __atomic_load_n(&session->thread_count, __ATOMIC_ACQUIRE);
    return count < INSTRUMENT_THREADS_MAX ? (int)count : INSTRUMENT_THREADS_MAX;
}

/* The newest, since the kernel uses ids again. */
static int record_find(const struct instrument_session *session, pid_t tid, int oldest)
{
    int record = records_count(session) - 1;
    while (record >= oldest && session->threads[record].tid != tid)
        record--;
    return record >= oldest ? record : NO_RECORD;
}

static int instrument_create(const struct target *target, counters_t **counters)
{
    if (target->granularity != PAPI_GRN_THR)
        return fail(PAPI_ENOSUPP, "instrumentation counts threads, and not whole CPUs");
    struct instrument_counters *const self = *counters = calloc(1, sizeof *self);
    if (!self)
        return fail_memory();
    self->session = session_find();
    self->target = *target;
    self->first_heir = records_count(self->session);
    self->record = record_find(self->session, target->tid, 0);
    if (self->record != NO_RECORD && target->on_exec &&
        self->session->threads[self->record].stage == STAGE_ENDED)
        self->record = NO_RECORD;
    return PAPI_OK;
}

static int instrument_add(counters_t *counters, const struct counter_request *request)
{
    struct instrument_counters *const self = counters;
    const struct instrument_encoding *const encoding = request->native->encoding;
    if (!((encoding->domain ? encoding->domain : self->target.domain) & PAPI_DOM_USER))
        return fail(PAPI_ENOSUPP, "cannot count %.128s: " CAUSE "instrumentation sees only user mode",
                    request->native->name);
    struct instrument_channel *const channels = array_extend(self->channels, self->count, sizeof *channels);
    if (!channels)
        return fail_memory();
    self->channels = channels;
    channels[self->count++] = (struct instrument_channel){encoding->sum, request->period};
    self->wanted |= encoding->sum.plus | encoding->sum.minus;
    return 1;
}

/* Only now does the tool begin to take these counts, so that a mere query slows nothing. */
static void instrument_prepare(counters_t *counters, bool sampled)
{
    (void)sampled;
    const struct instrument_counters *const self = counters;
    __atomic_fetch_or(&self->session->wanted, self->wanted, __ATOMIC_SEQ_CST);
    session_request(REQUEST_SESSION, NULL);
}

static int instrument_start(counters_t *counters)
{
    const struct instrument_counters *const self = counters;
    if (self->record != NO_RECORD || self->target.on_exec)
        return PAPI_OK;
    return fail(PAPI_ENOSUPP,
                "thread %d does not run under this instrumentation" REMEDY
                "start its program from the same `tally instrument`",
                (int)self->target.tid);
}

static bool record_inherits(const struct instrument_counters *self, int record, int target)
{
    while (record >= self->first_heir && record > target) {
        const int creator = self->session->threads[record].creator;
        if (creator == target)
            return true;
        record = creator < record ? creator : NO_RECORD;
    }
    return false;
}

static int heirs_add(const struct instrument_counters *self, int target, uint64_t *totals)
{
    if (self->session->thread_count > INSTRUMENT_THREADS_MAX)
        return fail(PAPI_ECLOST,
                    "the run has had more than %d threads and processes, and the rest are not counted",
                    INSTRUMENT_THREADS_MAX);
    for (int record = records_count(self->session) - 1; record >= self->first_heir; record--) {
        const bool inherits = record_inherits(self, record, target);
        for (int i = 0; inherits && i < self->count; i++)
            totals[i] += instrument_value(&self->channels[i].sum, self->session->threads[record].counts);
    }
    return PAPI_OK;
}

static int instrument_read(counters_t *counters, uint64_t *totals, struct coverage *coverage)
{
    (void)coverage;
    struct instrument_counters *const self = counters;
    int record = self->record;
    if (record == NO_RECORD)
        self->record = record = record_find(self->session, self->target.tid, self->first_heir);
    /* The caller's own record moves on while it reads, so it takes a copy. */
    uint64_t copy[COUNTS];
    const uint64_t *counts = copy;
    if (record == NO_RECORD)
        memset(copy, 0, sizeof copy);
    else if (session_request(REQUEST_READ, copy) != (uintptr_t)&self->session->threads[record])
        counts = self->session->threads[record].counts;
    for (int i = 0; i < self->count; i++)
        totals[i] = instrument_value(&self->channels[i].sum, counts);
    return self->target.inherit && record != NO_RECORD ? heirs_add(self, record, totals) : PAPI_OK;
}

/* A threshold for which the tool has no room is left to the library's timer. */
static void instrument_signal_overflows(counters_t *counters, int signal, const uint64_t *origins)
{
    const struct instrument_counters *const self = counters;
    session_request(REQUEST_NO_OVERFLOWS, self);
    for (int i = 0; signal && i < self->count; i++)
        if (self->channels[i].period)
            session_request(REQUEST_OVERFLOW,
                            &(struct instrument_overflow){self, self->channels[i].sum, origins[i],
                                                          self->channels[i].period, signal});
}

static void instrument_destroy(counters_t *counters, bool forked)
{
    (void)forked;
    struct instrument_counters *const self = counters;
    session_request(REQUEST_NO_OVERFLOWS, self);
    free(self->channels);
    free(self);
}

const struct component instrument_component = {
    .name = "instrument",
    .description = "The CPU's events, counted or modelled under `tally instrument`",
    .init = instrument_init,
    .describe = instrument_describe,
    .claims = instrument_claims,
    .resolve = instrument_resolve,
    .list = instrument_list,
    .facts = instrument_facts,
    .create = instrument_create,
    .add = instrument_add,
    .prepare = instrument_prepare,
    .start = instrument_start,
    .read = instrument_read,
    .signal_overflows = instrument_signal_overflows,
    .destroy = instrument_destroy,
};
