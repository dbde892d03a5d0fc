#include "collect/kernel_gaps.h"

#include "common/alloc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* After this many samples in user mode, an entry into the kernel no longer explains a gap. */
enum { ENTRY_LIFETIME = 8 };

/* In nanoseconds. The calls that samples find returning are the frequent ones, which leave no such gap. */
enum { LONG_GAP = 16000000 };

/* Page faults and quick calls drop a sample here and there. A gap this long is a slow call. One that has been
 * found to recur explains so many such gaps, and must then be found again. */
enum { SLOW_CALL_GAP = 2500000, SLOW_CALL_CREDIT = 16 };

/* Gaps come a period at a time, so sampled faults may wait for theirs with this much to their credit. */
enum { FAULT_CREDIT_KEPT = 4000000 };

void kernel_gaps_see_sample(struct kernel_gaps *gaps, uint32_t context)
{
    gaps->last_seen = context;
    gaps->was_waiting = false;
    gaps->has_left_slow_call = true;
    gaps->samples_since_fault += gaps->samples_since_fault <= ENTRY_LIFETIME;
    gaps->fault_credit =
        gaps->samples_since_fault > ENTRY_LIFETIME ? 0 : MIN(gaps->fault_credit, FAULT_CREDIT_KEPT);
    if (gaps->entry_count > 0 && ++gaps->samples_since_entry > ENTRY_LIFETIME)
        gaps->entry_count = 0;
}

void kernel_gaps_see_entry(struct kernel_gaps *gaps, uint32_t context, bool is_inside)
{
    gaps->was_inside = is_inside;
    memmove(gaps->entries + 1, gaps->entries, sizeof gaps->entries - sizeof *gaps->entries);
    gaps->entries[0] = context;
    gaps->entry_count += gaps->entry_count < ENTRIES_KEPT;
    if (is_inside) {
        if (context != gaps->last_slow_call)
            gaps->slow_call_credit = 0;
        else if (gaps->has_left_slow_call)
            gaps->slow_call_credit = SLOW_CALL_CREDIT;
        gaps->last_slow_call = context;
        gaps->has_left_slow_call = false;
    }
    gaps->samples_since_entry = 0;
}

/* A wait is no entry: looks find the calls that block, which need not be those that work. */
void kernel_gaps_see_wait(struct kernel_gaps *gaps, uint32_t context)
{
    gaps->last_seen = context;
    gaps->was_waiting = true;
}

bool kernel_gaps_are_faults(const struct kernel_gaps *gaps, int64_t cpu_time)
{
    return cpu_time <= gaps->faulting_until;
}

/* A fault's cost varies. So faults get all the time between their samples if that is not much more than they
 * would cost. Otherwise the thread may have been in system calls as well. */
void kernel_gaps_see_faults(struct kernel_gaps *gaps, uint32_t context, int64_t cpu_time, int64_t cost)
{
    const int64_t spacing = cpu_time - gaps->fault_time, most = cost * 3 / 2;
    gaps->fault_credit += spacing <= most ? spacing : cost;
    gaps->faulting_until = spacing <= 2 * most ? cpu_time + 2 * most : 0;
    gaps->last_fault = context;
    gaps->fault_time = cpu_time;
    gaps->samples_since_fault = 0;
}

void kernel_gaps_forget_entries(struct kernel_gaps *gaps)
{
    gaps->entry_count = 0;
    gaps->last_slow_call = NONE;
    gaps->slow_call_credit = 0;
    gaps->fault_credit = 0;
}

void kernel_gaps_forget_paths(struct kernel_gaps *gaps)
{
    kernel_gaps_forget_entries(gaps);
    gaps->last_seen = NONE;
}

static uint32_t parent_of(const struct model *model, uint32_t context)
{
    return context_at(model, context)->parent;
}

static int depth_of(const struct model *model, uint32_t context)
{
    int depth = 0;
    for (; context != NONE; context = parent_of(model, context))
        depth++;
    return depth;
}

/* Where two paths part, they are at two places in the function that one call entered. This gives the first's.
 */
static uint32_t common_function(const struct model *model, uint32_t first, uint32_t second)
{
    int lead = depth_of(model, first) - depth_of(model, second);
    for (; lead > 0; lead--)
        first = parent_of(model, first);
    for (; lead < 0; lead++)
        second = parent_of(model, second);
    while (parent_of(model, first) != parent_of(model, second)) {
        first = parent_of(model, first);
        second = parent_of(model, second);
    }
    return first == second || parent_of(model, first) != NONE ? first : NONE;
}

/* The calls that are seen most need not be those that take longest. So where several take turns, the gap goes
 * only to a function that makes them all. */
static uint32_t place_by_entries(const struct kernel_gaps *gaps, const struct model *model)
{
    enum { CHANGES_MAX = 2 };
    uint32_t common = gaps->entries[0];
    int changes = 0;
    for (int i = 1; i < gaps->entry_count; i++) {
        changes += gaps->entries[i] != gaps->entries[i - 1];
        common = common == NONE ? NONE : common_function(model, common, gaps->entries[i]);
    }
    return changes > CHANGES_MAX ? common : gaps->entries[0];
}

/* For a gap that nothing in the kernel was seen to explain. */
static uint32_t place_between(const struct kernel_gaps *gaps, const struct model *model, uint32_t next)
{
    if (next == NONE || gaps->last_seen == NONE)
        return gaps->was_waiting ? gaps->last_seen : NONE;
    const uint32_t common = common_function(model, gaps->last_seen, next);
    /* Two samples in one function need not be in one call of it. */
    const bool is_innermost = common == gaps->last_seen && depth_of(model, common) == depth_of(model, next);
    return is_innermost && !gaps->was_waiting ? NONE : common;
}

static void gap_append(struct kernel_gaps *gaps, struct kernel_gap gap)
{
    if (gap.amount <= 0)
        return;
    gaps->pending = xreallocarray(gaps->pending, gaps->count + 1, sizeof *gaps->pending);
    gaps->pending[gaps->count++] = gap;
    gaps->total += gap.amount;
}

void kernel_gaps_add(struct kernel_gaps *gaps, const struct model *model, int64_t amount, uint32_t next,
                     int64_t time)
{
    const int64_t of_faults = MIN(amount, gaps->fault_credit);
    gaps->fault_credit -= of_faults;
    gap_append(gaps, (struct kernel_gap){gaps->last_fault, of_faults, time});

    struct kernel_gap rest = {.amount = amount - of_faults, .end = time};
    if (gaps->entry_count > 0 && (gaps->was_inside || rest.amount < LONG_GAP)) {
        rest.context = place_by_entries(gaps, model);
    } else if (gaps->slow_call_credit > 0 && rest.amount >= SLOW_CALL_GAP && rest.amount < LONG_GAP) {
        rest.context = gaps->last_slow_call;
        gaps->slow_call_credit--;
    } else {
        rest.context = place_between(gaps, model, next);
    }
    gap_append(gaps, rest);
}

struct kernel_gap kernel_gaps_take(struct kernel_gaps *gaps, int64_t most)
{
    struct kernel_gap taken = *gaps->pending;
    taken.amount = MIN(taken.amount, most);
    gaps->total -= taken.amount;
    gaps->pending->amount -= taken.amount;
    taken.end -= gaps->pending->amount;
    if (gaps->pending->amount == 0)
        memmove(gaps->pending, gaps->pending + 1, --gaps->count * sizeof *gaps->pending);
    return taken;
}

void kernel_gaps_limit(struct kernel_gaps *gaps, int64_t total)
{
    while (gaps->count > 0 && gaps->total > total) {
        struct kernel_gap *newest = &gaps->pending[gaps->count - 1];
        const int64_t dropped = MIN(newest->amount, gaps->total - total);
        gaps->total -= dropped;
        newest->amount -= dropped;
        gaps->count -= newest->amount == 0;
    }
}

void kernel_gaps_free(struct kernel_gaps *gaps)
{
    free(gaps->pending);
}
