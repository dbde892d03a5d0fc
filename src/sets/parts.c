#include "sets/parts.h"

#include "os/arch/arch.h"
#include "os/array.h"
#include "os/failure.h"
#include "os/ticker.h"
#include "sets/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool follows_caller(const struct target *target)
{
    return !target->attached && target->granularity == PAPI_GRN_THR;
}

static bool parts_suit_caller(const struct eventset *set)
{
    return set->open && (!follows_caller(&set->target) || (set->thread && set->thread == thread_current()));
}

bool parts_are_current(const struct eventset *set)
{
    return !set->spoilt && parts_suit_caller(set);
}

static void rows_free(struct eventset *set)
{
    free(set->words);
    set->words = NULL;
    set->direct_read = NULL;
    set->direct_owner = 0;
    set->reads_freely = false;
    set->prepared = false;
}

static void parts_forget(struct eventset *set)
{
    set->parts = NULL;
    set->slots = NULL;
    set->part_count = set->slot_count = set->channel_count = 0;
}

static void part_close(const struct part *part, bool forked)
{
    const int saved = errno;
    part->component->destroy(part->counters, forked);
    /* The parent's set goes on counting a forked child. */
    if (part->inherits && !forked)
        ticker_resume();
    errno = saved;
}

void parts_close(struct eventset *set, bool forked)
{
    const int saved = errno;
    if (set->sampler)
        set->sampler->close(set, forked);
    for (int i = 0; i < set->part_count; i++)
        part_close(&set->parts[i], forked);
    free(set->parts);
    free(set->slots);
    rows_free(set);
    parts_forget(set);
    set->open = set->spoilt = set->awaits_stop = false;
    if (set->thread)
        thread_disown(set);
    errno = saved;
}

static int part_obtain(struct eventset *set, const struct component *component)
{
    for (int i = 0; i < set->part_count; i++)
        if (set->parts[i].component == component)
            return i;
    struct part *const parts = array_extend(set->parts, set->part_count, sizeof *parts);
    if (!parts)
        return fail_memory();
    set->parts = parts;
    parts[set->part_count] = (struct part){.component = component, .inherits = set->target.inherit};
    if (set->target.inherit)
        ticker_suspend();
    const int status = component->create(&set->target, &parts[set->part_count].counters);
    if (set->target.inherit && status != PAPI_OK)
        ticker_resume();
    return status == PAPI_OK ? set->part_count++ : status;
}

/* A component that can interrupt gets a period only if its counters are to do the sampling. */
static uint64_t period_of(const struct eventset *set, const struct native *native)
{
    if (native->component->interrupts && !eventset_counters_sample(set))
        return 0;
    for (const struct member *member = set->members; member < set->members + set->member_count; member++)
        if (member->threshold && !member->definition->formula && member->definition->terms[0] == native &&
            !(member->by_timer && native->component->interrupts))
            return member->threshold;
    return 0;
}

/* Only those that its component states. */
static struct tally_event_facts native_facts(const struct eventset *set, const struct native *native)
{
    struct tally_event_facts facts = {.kind = TALLY_EVENT_SOFTWARE};
    if (native->component->facts)
        native->component->facts(native, &set->target, &facts);
    return facts;
}

/* Returns the number of channels, and in `index` the part. */
static int part_add(struct eventset *set, const struct component *component,
                    const struct counter_request *request, int *index)
{
    const int before = set->part_count;
    *index = part_obtain(set, component);
    const int channels = *index < 0 ? *index : component->add(set->parts[*index].counters, request);
    if (channels < 0 && set->part_count > before)
        part_close(&set->parts[--set->part_count], false);
    return channels;
}

/* To ask for a fallback takes a system call, so the event's own component is simply tried. */
static int counter_add(struct eventset *set, const struct native *native, bool with_previous, int *index)
{
    const struct counter_request request = {
        .native = native,
        .with_previous = with_previous,
        .period = period_of(set, native),
        /* A set that overflows is opened afresh at each add. */
        .stays_alone = set->sampler && set->member_count == 1 && set->members[0].definition->term_count == 1,
    };
    const int channels = part_add(set, native->component, &request, index);
    const struct component *const counting =
        channels >= 0 ? native->component : component_counting(native, &set->target);
    return counting == native->component ? channels : part_add(set, counting, &request, index);
}

/* Returns the index of the new slot. */
static int slot_open(struct eventset *set, const struct native *native, bool with_previous)
{
    if (set->sampler && native->component->unsafe_in_handlers)
        return fail(PAPI_ENOSUPP,
                    THE_EVENT " cannot be read in a signal handler, so its set cannot overflow" REMEDY
                              "give it a set of its own",
                    native->name);
    struct slot *const slots = array_extend(set->slots, set->slot_count, sizeof *slots);
    if (!slots)
        return fail_memory();
    set->slots = slots;
    if (native_facts(set, native).role == TALLY_ROLE_CONTEXT_SWITCHES)
        ticker_note_switch_counter();
    int index;
    const int channels = counter_add(set, native, with_previous, &index);
    if (channels < 0)
        return channels;

    struct part *const part = &set->parts[index];
    slots[set->slot_count++] = (struct slot){native, index, part->channel_count, channels};
    part->channel_count += channels;
    set->channel_count += channels;
    for (int later = index + 1; later < set->part_count; later++)
        set->parts[later].first_channel += channels;
    part->first_channel = index ? part[-1].first_channel + part[-1].channel_count : 0;
    if (set->channel_count > CHANNELS_MAX)
        return fail(PAPI_ECOUNT,
                    THE_EVENT " would take the set past %d separate counts" REMEDY "use several sets",
                    native->name, CHANNELS_MAX);
    return set->slot_count - 1;
}

/* When multiplexing, each member's terms take turns together, so none are shared. */
static int slot_find(const struct eventset *set, const struct native *native)
{
    for (int i = 0; i < set->slot_count && !set->target.multiplex; i++)
        if (set->slots[i].native == native)
            return i;
    return -1;
}

static int member_open(struct eventset *set, struct member *member)
{
    const struct definition *const definition = member->definition;
    unsigned begun = 0; /* the components in which this member has a term */
    for (int i = 0; i < definition->term_count; i++) {
        const struct native *const native = definition->terms[i];
        const unsigned bit = 1U << component_index(native->component);
        /* Estimates of terms that take separate turns could make a difference negative. */
        const bool follows = begun & bit;
        const bool separable =
            follows && set->target.multiplex && !formula_splits_difference(definition->formula, i);
        const bool together = follows ? !(separable && member->terms_apart) : member->with_previous;
        int slot = slot_find(set, native);
        if (slot < 0)
            slot = slot_open(set, native, together);
        if (slot == PAPI_ECNFLCT && together && separable)
            slot = slot_open(set, native, false);
        if (slot < 0)
            return slot;
        member->slots[i] = (unsigned short)slot;
        begun |= bit;
    }
    return PAPI_OK;
}

static int members_open(struct eventset *set, int first)
{
    int status = PAPI_OK;
    for (int i = first; i < set->member_count && status == PAPI_OK; i++)
        status = member_open(set, &set->members[i]);
    return status;
}

static int owner_choose(struct eventset *set)
{
    struct thread_record *thread;
    const int status = thread_enlist(&thread);
    if (status != PAPI_OK || set->target.attached)
        return status;
    set->target.tid = thread->tid;
    if (follows_caller(&set->target))
        thread_adopt(thread, set);
    return PAPI_OK;
}

/* If the target starts a thread while a group is being built, the kernel may hand the leader to
 * that thread, and then refuses the next member as it would one that does not fit. */
static bool worth_another_try(const struct target *target, int status, int *attempts)
{
    enum { ATTEMPTS_MAX = 32 };
    return status == PAPI_ECNFLCT && target->attached && target->inherit && ++*attempts < ATTEMPTS_MAX;
}

static int parts_try(struct eventset *set, int first)
{
    if (first == 0)
        parts_close(set, false);
    const int slots = set->slot_count, parts = set->part_count;
    int status = first == 0 ? owner_choose(set) : PAPI_OK;
    if (status == PAPI_OK && first == 0 && set->sampler)
        status = set->sampler->open(set);
    if (status == PAPI_OK)
        status = members_open(set, first);

    if (status == PAPI_OK) {
        rows_free(set);
        set->open = true;
    } else if (first == 0 || set->slot_count != slots || set->part_count != parts) {
        parts_close(set, false);
    } else {
        /* Trying the event may have run the counters for an instant. */
        set->prepared = false;
    }
    return status;
}

int parts_open(struct eventset *set, int first)
{
    int status, attempts = 0;
    do
        status = parts_try(set, first);
    while (first == 0 && worth_another_try(&set->target, status, &attempts));
    return status;
}

/* Gives `to`, which has none, the counters of `from`. */
static void parts_move(struct eventset *to, struct eventset *from)
{
    to->parts = from->parts;
    to->slots = from->slots;
    to->part_count = from->part_count;
    to->slot_count = from->slot_count;
    to->channel_count = from->channel_count;
    parts_forget(from);
}

/* The threads that inherited the old counters can get no others, so those go only once the new are open. */
static int parts_exchange(struct eventset *set, const struct target *target)
{
    struct thread_record *thread;
    int status = thread_enlist(&thread);
    if (status != PAPI_OK)
        return status;
    const size_t size = set->member_count * sizeof *set->members;
    struct eventset trial = {.members = malloc(size), .member_count = set->member_count, .target = *target};
    if (!trial.members)
        return fail_memory();
    memcpy(trial.members, set->members, size);
    if (!target->attached)
        trial.target.tid = thread->tid;
    status = members_open(&trial, 0);
    if (status == PAPI_OK) {
        parts_close(set, false);
        parts_move(set, &trial);
        memcpy(set->members, trial.members, size);
        set->target = trial.target;
        set->open = true;
        if (follows_caller(target))
            thread_adopt(thread, set);
    }
    parts_close(&trial, false);
    free(trial.members);
    return status;
}

int parts_replace(struct eventset *set, const struct target *target)
{
    int status, attempts = 0;
    if (set->target.inherit && parts_are_current(set)) {
        do
            status = parts_exchange(set, target);
        while (worth_another_try(target, status, &attempts));
        return status;
    }
    const struct target before = set->target;
    set->target = *target;
    status = parts_open(set, 0);
    if (status != PAPI_OK)
        set->target = before;
    return status;
}

int parts_recover(struct eventset *set)
{
    if (!set->spoilt || !set->target.inherit || set->target.on_exec || !parts_suit_caller(set))
        return PAPI_OK;
    for (const struct part *part = set->parts; part < set->parts + set->part_count; part++) {
        const int status = part->component->recover ? part->component->recover(part->counters) : PAPI_OK;
        /* A shortage of counters may pass; after anything else they must be opened afresh. */
        if (status != PAPI_OK)
            return status == PAPI_ECNFLCT ? status : PAPI_OK;
    }
    set->spoilt = false;
    return PAPI_OK;
}

static bool set_is_direct(const struct eventset *set)
{
    const struct component *const component = set->parts[0].component;
    if (set->part_count != 1 || set->has_coverage || set->sampler || component->present || component->reset ||
        component->unsafe_in_handlers || set->member_count != set->channel_count ||
        set->member_count > DIRECT_MAX)
        return false;
    for (int i = 0; i < set->member_count; i++) {
        const struct definition *const definition = set->members[i].definition;
        if (definition->formula || set->members[i].slots[0] != i || definition->terms[0]->gauge ||
            definition->data_type == PAPI_DATATYPE_FP64)
            return false;
    }
    return true;
}

static void direct_open(struct eventset *set)
{
    const struct component *const component = set->parts[0].component;
    set->direct_read = component->read;
    set->direct_counters = set->parts[0].counters;
    if (component->pauses && follows_caller(&set->target) && !set->target.inherit) {
        set->direct_owner = arch_thread();
        set->reads_freely = component->reads_freely && component->reads_freely(set->direct_counters);
    }
}

static int part_read(const struct eventset *set, const struct part *part, uint64_t *row)
{
    if (part->component->unsafe_in_handlers && component_check_handler(part->component) != PAPI_OK)
        return failure_code();
    struct coverage *coverage = row_coverage(set, row);
    if (coverage) {
        coverage += part->first_channel;
        memset(coverage, 0, part->channel_count * sizeof *coverage);
    }
    if (set->sampling && part - set->parts == set->sampled_part)
        return set->sampler->read(set, row + part->first_channel, coverage);
    return part->component->read(part->counters, row + part->first_channel, coverage);
}

/* An inheriting set is not pinned to its counters, so whoever counts whole CPUs may take them. */
static bool set_needs_coverage(const struct eventset *set)
{
    for (const struct slot *slot = set->slots; set->target.inherit && slot < set->slots + set->slot_count;
         slot++) {
        const struct tally_event_facts facts = native_facts(set, slot->native);
        if (facts.kind == TALLY_EVENT_HARDWARE || facts.kind == TALLY_EVENT_UNCORE)
            return true;
    }
    return set->target.multiplex;
}

int parts_prepare(struct eventset *set)
{
    rows_free(set);
    set->has_coverage = set_needs_coverage(set);
    set->width = set->has_coverage ? 3 * set->channel_count + set->member_count : set->channel_count;
    if (set->target.multiplex)
        set->width += set->channel_count * sizeof(struct span_summary) / sizeof *set->words;
    set->words = calloc(ROW_COUNT * set->width, sizeof *set->words);
    if (!set->words)
        return fail_memory();
    uint64_t row[set->width];
    memset(row, 0, sizeof row);
    for (const struct part *part = set->parts; part < set->parts + set->part_count; part++) {
        const int status = part->component->pauses ? part_read(set, part, row) : PAPI_OK;
        if (status != PAPI_OK)
            return status;
    }
    /* Writing every row also takes their page faults now, before they could be counted. */
    for (unsigned i = 0; i < ROW_COUNT; i++)
        row_store(set, i, row);
    if (set_is_direct(set))
        direct_open(set);
    return PAPI_OK;
}

int parts_read(const struct eventset *set, uint64_t *row, bool moving_only)
{
    for (const struct part *part = set->parts; part < set->parts + set->part_count; part++) {
        /* A child forked during a stop may have missed it. */
        if (moving_only && part->component->pauses && !set->target.inherit)
            continue;
        const int status = part_read(set, part, row);
        if (status != PAPI_OK)
            return status;
    }
    return eventset_counters_sample(set) && !moving_only ? set->sampler->check(set) : PAPI_OK;
}

static int parts_stop_first(const struct eventset *set, int count, bool pausing)
{
    int status = PAPI_OK;
    for (const struct part *part = set->parts; part < set->parts + count; part++) {
        if (part->component->pauses != pausing || !part->component->stop)
            continue;
        int stopped = component_check_handler(part->component);
        if (stopped == PAPI_OK)
            stopped = part->component->stop(part->counters);
        status = status != PAPI_OK ? status : stopped;
    }
    return status;
}

int parts_stop(const struct eventset *set, bool pausing)
{
    return parts_stop_first(set, set->part_count, pausing);
}

int parts_start(const struct eventset *set, bool pausing)
{
    for (int i = 0; i < set->part_count; i++) {
        const struct part *const part = &set->parts[i];
        if (part->component->pauses != pausing || !part->component->start)
            continue;
        int status = component_check_handler(part->component);
        if (status == PAPI_OK)
            status = part->component->start(part->counters);
        if (status != PAPI_OK) {
            parts_stop_first(set, i, pausing);
            return status;
        }
    }
    return PAPI_OK;
}
