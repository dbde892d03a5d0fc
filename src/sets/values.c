#include "sets/values.h"

#include "os/failure.h"
#include "sets/parts.h"

#include <math.h>

/* The coverage of all the channels behind one member. */
struct exposure {
    uint64_t enabled, running;
    uint64_t longest; /* the most that one channel was due */
    uint64_t missed;  /* time due to channels that never ran, for which there is no estimate */
};

struct reading_pair {
    const struct eventset *set;
    const uint64_t *now, *baseline;
    enum value_detail detail;
};

/* Adds the channel's times to `exposure`, and returns them; running < enabled means "scale". */
static struct coverage channel_expose(const struct reading_pair *interval, int channel,
                                      struct exposure *exposure)
{
    const struct coverage *const now = row_coverage(interval->set, interval->now);
    if (!now)
        return (struct coverage){0};
    const struct coverage *const then = row_coverage(interval->set, interval->baseline);
    struct coverage times = {now[channel].enabled - then[channel].enabled,
                             now[channel].running - then[channel].running};
    if (times.enabled < times.running)
        times.enabled = times.running;
    exposure->enabled += times.enabled;
    exposure->running += times.running;
    exposure->missed += times.running ? 0 : times.enabled;
    if (exposure->longest < times.enabled)
        exposure->longest = times.enabled;
    return times;
}

static int term_present(const struct reading_pair *interval, const struct slot *slot, struct operand *term)
{
    const struct part *const part = &interval->set->parts[slot->part];
    const int channel = slot_channel(interval->set, slot);
    uint64_t value;
    const int type = part->component->present(part->counters, slot->channel, interval->now[channel],
                                              interval->baseline[channel], &value);
    if (type < 0)
        return type;
    *term = type == PAPI_DATATYPE_FP64 ? (struct operand){.is_real = true, .real = real_from_bits(value)}
                                       : (struct operand){.whole = (long long)value};
    return PAPI_OK;
}

static int term_compute(const struct reading_pair *interval, const struct slot *slot, struct operand *term,
                        struct exposure *exposure)
{
    const struct native *const native = slot->native;
    if (native->component->present && interval->detail != VALUES_RAW)
        return term_present(interval, slot, term);

    uint64_t whole = 0;
    double real = 0;
    const int first = slot_channel(interval->set, slot);
    for (int channel = first; channel < first + slot->channels; channel++) {
        const uint64_t now = interval->now[channel], then = native->gauge ? 0 : interval->baseline[channel];
        const struct coverage times = channel_expose(interval, channel, exposure);
        const bool scaled = times.running > 0 && times.running < times.enabled;
        if (native->data_type == PAPI_DATATYPE_FP64)
            real += (real_from_bits(now) - real_from_bits(then)) *
                    (scaled ? (double)times.enabled / (double)times.running : 1);
        else
            whole += scaled ? (uint64_t)((unsigned __int128)(now - then) * times.enabled / times.running)
                            : now - then;
    }
    *term = (struct operand){
        .is_real = native->data_type == PAPI_DATATYPE_FP64, .whole = (long long)whole, .real = real};
    return PAPI_OK;
}

static struct value value_from_count(const struct definition *definition, long long count)
{
    const bool is_unsigned = definition->data_type == PAPI_DATATYPE_UINT64;
    return (struct value){
        .count = count, .real = is_unsigned ? (double)(uint64_t)count : (double)count, .share = 1};
}

static struct value value_from_terms(const struct definition *definition, const struct operand *terms,
                                     enum value_detail detail)
{
    const struct formula *const formula = definition->formula;
    struct value value = {
        .share = 1, .is_real = formula ? definition->data_type == PAPI_DATATYPE_FP64 : terms[0].is_real};
    if (value.is_real) {
        value.real = formula ? formula_eval_real(formula, terms) : terms[0].real;
        value.count = formula && isnan(value.real) ? 0 : (long long)real_to_bits(value.real);
    } else if (formula) {
        value.count = formula_eval(formula, terms);
        value.real = detail == VALUES_FULL ? formula_eval_real(formula, terms) : 0;
    } else {
        value = value_from_count(definition, terms[0].whole);
    }
    return value;
}

static void value_qualify(struct value *value, const struct exposure *exposure)
{
    /* A moment on the other type of core must not void the rest. */
    if (exposure->missed > exposure->longest / 100)
        *value = (struct value){.real = NAN, .is_real = value->is_real};
    else if (exposure->running < exposure->enabled)
        value->share = (double)exposure->running / (double)exposure->enabled;
}

/* A later estimate may be lower than an earlier one, but callers subtract successive reads. */
static void value_hold_up(struct value *value, uint64_t *floor)
{
    if (*floor && value->count < (long long)*floor) {
        value->count = (long long)*floor;
        value->real = (double)value->count;
    } else if (value->count > 0) {
        *floor = value->count;
    }
}

int values_compute(const struct eventset *set, const uint64_t *now, uint64_t *baseline,
                   enum value_detail detail, struct value *values)
{
    const struct reading_pair interval = {set, now, baseline, detail};
    int absent = 0;
    for (int i = 0; i < set->member_count; i++) {
        const struct member *const member = &set->members[i];
        struct operand terms[member->definition->term_count];
        struct exposure exposure = {0};
        int term = 0, status;
        do
            status = term_compute(&interval, &set->slots[member->slots[term]], &terms[term], &exposure);
        while (status == PAPI_OK && ++term < member->definition->term_count);
        if ((status == PAPI_ENOEVNT || status == PAPI_ECLOST) && ++absent < set->member_count) {
            values[i] = (struct value){.count = -1, .real = NAN};
            continue;
        }
        if (status != PAPI_OK)
            return status;

        values[i] = value_from_terms(member->definition, terms, detail);
        value_qualify(&values[i], &exposure);
        if (exposure.enabled && member->only_grows && values[i].share > 0)
            value_hold_up(&values[i], &row_floors(set, baseline)[i]);
    }
    return PAPI_OK;
}

static struct progress channel_progress(const struct reading_pair *interval, int channel)
{
    const struct coverage times = channel_expose(interval, channel, &(struct exposure){0});
    return (struct progress){interval->now[channel] - interval->baseline[channel], times.enabled,
                             times.running};
}

void values_note_spans(const struct eventset *set, const uint64_t *now, uint64_t *baseline)
{
    const struct reading_pair interval = {set, now, baseline, VALUES_RAW};
    for (int channel = 0; channel < set->channel_count; channel++)
        spans_extend(&row_spans(set, baseline)[channel], channel_progress(&interval, channel));
}

static struct bounds term_bounds(const struct reading_pair *interval, const struct slot *slot,
                                 const struct operand *term, const struct exposure *exposure)
{
    const double value = term->is_real ? term->real : (double)term->whole;
    if (exposure->running == exposure->enabled)
        return (struct bounds){value, value};
    if (term->is_real || slot->native->gauge || exposure->running == 0)
        return (struct bounds){-INFINITY, INFINITY};
    /* A moment on a type of core where it never ran is not in the estimate. */
    struct bounds bounds = {value, value + 2 * value * (double)exposure->missed / (double)exposure->longest};
    const int first = slot_channel(interval->set, slot);
    for (int channel = first; channel < first + slot->channels; channel++) {
        const struct progress now = channel_progress(interval, channel);
        if (now.running == 0 || now.running == now.enabled)
            continue;
        const struct margins margins =
            spans_margins(&row_spans(interval->set, interval->baseline)[channel], now);
        bounds.low -= margins.below;
        bounds.high += margins.above;
    }
    return bounds;
}

struct bounds value_bounds_plain(const struct member *member, const struct value *value)
{
    if (value->share == 1 || isnan(value->real))
        return (struct bounds){value->real, value->real};
    return (struct bounds){member->definition->formula ? -INFINITY : 0, INFINITY};
}

struct bounds value_bounds(const struct eventset *set, const uint64_t *now, const uint64_t *baseline,
                           const struct member *member, const struct value *value)
{
    if (value->share == 1 || isnan(value->real))
        return value_bounds_plain(member, value);
    const struct reading_pair interval = {set, now, baseline, VALUES_FULL};
    const struct definition *const definition = member->definition;
    struct operand terms[definition->term_count];
    struct bounds of_terms[definition->term_count], bounds = {0};
    bool was_seen = false;
    for (int i = 0; i < definition->term_count; i++) {
        const struct slot *const slot = &set->slots[member->slots[i]];
        struct exposure exposure = {0};
        if (term_compute(&interval, slot, &terms[i], &exposure) != PAPI_OK)
            return value_bounds_plain(member, value);
        bounds = of_terms[i] = term_bounds(&interval, slot, &terms[i], &exposure);
        was_seen |= exposure.running < exposure.enabled && terms[i].whole != 0;
    }
    /* Turns in which nothing happened give no hint of the size of what they missed. */
    if (!was_seen)
        return value_bounds_plain(member, value);
    if (definition->formula)
        bounds = formula_bounds(definition->formula, definition->term_count, terms, of_terms);
    /* The value may have been held up by an earlier estimate. */
    if (bounds.high < value->real)
        bounds.high = value->real;
    return bounds;
}

int values_check(const struct eventset *set, const struct value *values)
{
    for (int i = 0; i < set->member_count && !set->target.multiplex; i++)
        if (values[i].share < 1 && !value_is_absent(&values[i]))
            return fail(PAPI_ECLOST, "this set was off its counters for some or all of the time, because "
                                     "another user of the PMU took them" REMEDY
                                     "stop that, or take estimates with tally_read or PAPI_set_multiplex");
    for (int i = 0; i < set->member_count; i++)
        if (values[i].share == 0 && !value_is_absent(&values[i]))
            return fail(PAPI_ECNFLCT,
                        THE_EVENT
                        " never had a turn on a counter in this interval, so there is no estimate" REMEDY
                        "measure for longer, or multiplex fewer events",
                        set->members[i].definition->name);
    return PAPI_OK;
}

void values_adopt(struct eventset *set)
{
    for (struct member *member = set->members; member < set->members + set->member_count; member++) {
        const struct slot *const slot = &set->slots[member->slots[0]];
        const struct part *const part = &set->parts[slot->part];
        if (part->component->disposer && !member->definition->formula)
            member->dispose = part->component->disposer(part->counters, slot->channel);
    }
}

static value_disposer *value_disown(struct member *member)
{
    return member->dispose ? atomic_exchange(&member->dispose, NULL) : NULL;
}

void value_release(struct member *member)
{
    value_disposer *const dispose = value_disown(member);
    if (dispose)
        dispose((void *)(uintptr_t)member->count); // NOLINT(performance-no-int-to-ptr)
}

void values_keep(struct eventset *set, const struct value *values)
{
    for (int i = 0; i < set->member_count; i++) {
        struct member *const member = &set->members[i];
        value_release(member);
        atomic_store_explicit(&member->count, values[i].count, memory_order_release);
        atomic_store_explicit(&member->real, values[i].real, memory_order_release);
        atomic_store_explicit(&member->share, values[i].share, memory_order_release);
    }
    atomic_store_explicit(&set->outcome, PAPI_OK, memory_order_release);
}

int values_recall(const struct eventset *set, struct value *values)
{
    const int outcome = set->outcome;
    if (outcome == PAPI_ENOTRUN)
        return fail_as(WRONG_STATE, outcome,
                       "this set's counts belong to the parent process" REMEDY
                       "call PAPI_start to count this one");
    if (outcome < 0)
        return fail(outcome,
                    "the set has no values, because its last run could not be read" REMEDY "start it again");
    for (int i = 0; i < set->member_count; i++) {
        struct member *const member = &set->members[i];
        value_disown(member);
        if (outcome == OUTCOME_COUNTS_ONLY)
            values[i] = value_from_count(member->definition, member->count);
        else
            values[i] = (struct value){member->count, member->real, member->share,
                                       member->definition->data_type == PAPI_DATATYPE_FP64};
    }
    return PAPI_OK;
}

void values_forget(struct eventset *set, int outcome)
{
    struct value zeros[set->member_count + 1];
    for (int i = 0; i < set->member_count; i++)
        zeros[i] = (struct value){.share = 1};
    values_keep(set, zeros);
    set->outcome = outcome;
}
