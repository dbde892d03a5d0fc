#include "model/phase.h"

#include "common/alloc.h"
#include "model/units.h"

#include <math.h>

struct slice phase_whole(const struct model *model)
{
    if (model->slices.count < 2)
        return (struct slice){0};
    struct slice whole = *slice_at(model, 1);
    for (uint32_t i = 2; i < model->slices.count; i++) {
        whole.start = slice_at(model, i)->start < whole.start ? slice_at(model, i)->start : whole.start;
        whole.end = slice_at(model, i)->end > whole.end ? slice_at(model, i)->end : whole.end;
    }
    if (model->started > 0 && model->started < whole.end)
        whole.start = model->started;
    return whole;
}

char *phase_select(struct model *model, double from, double to)
{
    const struct slice whole = phase_whole(model);
    const double length = (double)(whole.end - whole.start) / 1e9;
    if (length == 0)
        return xstrdup(
            "its samples have no times; it was merged, or recorded by another tool or an earlier release");
    if (from >= length)
        return xasprintf("the run lasted only %s", unit_amount(length, "s").text);
    const int64_t first = from > 0 ? whole.start + llround(from * 1e9) : 0,
                  last = to < length ? whole.start + llround(to * 1e9) : INT64_MAX;
    const size_t count = model->sample_count;
    int64_t widest_cut = 0;
    bool has_untimed = false;
    model->sample_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct slice slice = *slice_at(model, model->samples[i].slice);
        const struct slice kept = {slice.start > first ? slice.start : first,
                                   slice.end < last ? slice.end : last};
        has_untimed |= model->samples[i].slice == 0;
        if (kept.end <= kept.start)
            continue;
        const double share = (double)(kept.end - kept.start) / (double)(slice.end - slice.start);
        if (share < 1 && slice.end - slice.start > widest_cut)
            widest_cut = slice.end - slice.start;
        for (uint32_t metric = 0; metric < model->metric_count; metric++)
            model->values[model->sample_count * model->metric_count + metric] =
                share * values_of(model, i)[metric];
        model->samples[model->sample_count] = model->samples[i];
        model->samples[model->sample_count++].slice = model_slice(model, kept.start, kept.end);
    }
    model_note(model, "This is the part from %.3f s to %.3f s of a run of %.3f s.", from, fmin(to, length),
               length);
    if (widest_cut > 0)
        model_note(
            model,
            "The profile keeps time in steps of %s, so the ends of that part are only as sharp as that.",
            unit_amount((double)widest_cut, "ns").text);
    if (has_untimed)
        model_note(model, "Counts that belong to no particular time are left out.");
    return NULL;
}
