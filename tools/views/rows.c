#include "views/rows.h"

#include "common/alloc.h"

#include <math.h>
#include <stdlib.h>

struct row_maker {
    const struct report *report;
    row_visitor *visit;
    void *context;
    bool has_hidden;
};

bool rows_weigh(const struct report *report, uint32_t metric)
{
    return calls_have(report->calls, metric) &&
           (metric == report->model->main_metric || !report->model->metrics[metric].is_sample_count);
}

/* A row stays if it is large enough in any metric. */
static bool row_matters(struct row_maker *maker, const double *total, const double *self)
{
    const struct report *const report = maker->report;
    for (uint32_t i = 0; i < report->model->metric_count; i++) {
        const double least = report->least_percent / 100 * fabs(total_of(report->calls, 0)[i]);
        const double size = fmax(fabs(total[i]), fabs(self[i]));
        if ((report->least_percent == 0 ? calls_have(report->calls, i) : rows_weigh(report, i)) && size > 0 &&
            size >= least)
            return true;
    }
    maker->has_hidden = report->least_percent > 0;
    return false;
}

static struct call_row row_new(const struct call_tree *calls, uint32_t site, int depth)
{
    double *const values = xcalloc(calls->model->metric_count, 2 * sizeof *values);
    return (struct call_row){
        .site = site, .depth = depth, .total = values, .self = values + calls->model->metric_count};
}

/* Frees the row's values. */
static void row_emit(const struct row_maker *maker, struct call_row *row)
{
    maker->visit(row, maker->context);
    free(row->total);
}

static void values_add(const struct call_tree *calls, double *sums, const double *values)
{
    for (uint32_t i = 0; i < calls->model->metric_count; i++)
        sums[i] += values[i];
}

/* Top down */

struct descent {
    struct row_maker *maker;
    int depth;
    bool *folded; /* calls that were shown in their parent's row */
};

static uint32_t only_child(const struct call_tree *calls, uint32_t call)
{
    const uint32_t first = calls->first_child[call];
    return calls->first_child[call + 1] == first + 1 ? calls->children[first] : NONE;
}

static bool descent_enter(const struct call_tree *calls, uint32_t call, void *context)
{
    struct descent *descent = context;
    if (descent->folded[call])
        return true;
    if (descent->depth >= descent->maker->report->depth ||
        !row_matters(descent->maker, total_of(calls, call), self_of(calls, call)))
        return false;
    struct call_row row = row_new(calls, call_at(calls, call)->site, descent->depth++);
    row.inlined = call_at(calls, call)->inlined;
    values_add(calls, row.total, total_of(calls, call));
    values_add(calls, row.self, self_of(calls, call));
    while ((call = only_child(calls, call)) != NONE && call_at(calls, call)->site == row.site) {
        descent->folded[call] = true;
        row.repeats++;
        values_add(calls, row.self, self_of(calls, call));
    }
    row_emit(descent->maker, &row);
    return true;
}

static bool descent_leave(const struct call_tree *calls, uint32_t call, void *context)
{
    (void)calls;
    struct descent *descent = context;
    descent->depth -= !descent->folded[call];
    return true;
}

static void top_down_visit(struct row_maker *maker)
{
    struct descent descent = {.maker = maker,
                              .folded = xcalloc(maker->report->calls->nodes.count, sizeof(bool))};
    calls_walk(maker->report->calls, descent_enter, descent_leave, &descent);
    free(descent.folded);
}

/* Flat and bottom up */

/* One call of a function, and how far up its callers we have come. */
struct climber {
    uint32_t call, reached;
    bool outermost; /* of its function on the path; only those count in a total, or recursion would count
                       twice */
};

struct gathering {
    struct climber *climbers;
    size_t count;
    uint32_t *active; /* for each site, how often it is on the path */
};

static bool gather_enter(const struct call_tree *calls, uint32_t call, void *context)
{
    struct gathering *gathering = context;
    gathering->climbers[gathering->count++] =
        (struct climber){call, call, gathering->active[call_at(calls, call)->site]++ == 0};
    return true;
}

static bool gather_leave(const struct call_tree *calls, uint32_t call, void *context)
{
    ((struct gathering *)context)->active[call_at(calls, call)->site]--;
    return true;
}

static int by_site_reached(const void *a, const void *b, void *calls)
{
    const uint32_t x = call_at(calls, ((const struct climber *)a)->reached)->site;
    const uint32_t y = call_at(calls, ((const struct climber *)b)->reached)->site;
    return (x > y) - (x < y);
}

struct caller {
    struct call_row row;
    struct climber *climbers;
    size_t count;
};

static int by_self_then_total(const void *a, const void *b, void *metric)
{
    const struct call_row *x = a, *y = b;
    const uint32_t e = *(uint32_t *)metric;
    const double difference = x->self[e] != y->self[e] ? y->self[e] - x->self[e] : y->total[e] - x->total[e];
    return difference != 0 ? (difference > 0 ? 1 : -1) : (x->site > y->site) - (x->site < y->site);
}

/* Moves each climber to its caller, past direct recursion. */
static void climb(const struct call_tree *calls, struct caller *group)
{
    for (size_t i = 0; i < group->count; i++) {
        uint32_t *reached = &group->climbers[i].reached;
        while (call_at(calls, *reached)->site == group->row.site)
            *reached = call_at(calls, *reached)->parent;
        if (calls->is_split && *reached && call_at(calls, *reached)->parent == 0)
            *reached = 0;
    }
}

static void callers_visit(struct row_maker *maker, struct climber *climbers, size_t count, int depth,
                          int depth_limit)
{
    const struct call_tree *calls = maker->report->calls;
    qsort_r(climbers, count, sizeof *climbers, by_site_reached, (void *)calls);
    struct caller *groups = NULL;
    size_t group_count = 0;
    for (size_t i = 0; i < count && climbers[i].reached != 0;) {
        struct caller group = {.row = row_new(calls, call_at(calls, climbers[i].reached)->site, depth),
                               .climbers = &climbers[i]};
        for (; i < count && call_at(calls, climbers[i].reached)->site == group.row.site; i++, group.count++) {
            values_add(calls, group.row.self, self_of(calls, climbers[i].call));
            if (climbers[i].outermost)
                values_add(calls, group.row.total, total_of(calls, climbers[i].call));
        }
        if (row_matters(maker, group.row.total, group.row.self)) {
            groups = array_grow(groups, group_count, sizeof group);
            groups[group_count++] = group;
        } else {
            free(group.row.total);
        }
    }
    if (groups)
        qsort_r(groups, group_count, sizeof *groups, by_self_then_total, &calls->model->main_metric);
    for (size_t i = 0; i < group_count; i++) {
        row_emit(maker, &groups[i].row);
        if (depth + 1 < depth_limit) {
            climb(calls, &groups[i]);
            callers_visit(maker, groups[i].climbers, groups[i].count, depth + 1, depth_limit);
        }
    }
    free(groups);
}

/* Each host, thread or the like, over its own functions. Its calls follow it in `climbers`. */
static void parts_visit(struct row_maker *maker, struct climber *climbers, size_t count, int depth_limit)
{
    const struct call_tree *calls = maker->report->calls;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && call_at(calls, climbers[end].call)->parent != 0;)
            end++;
        struct call_row row = row_new(calls, call_at(calls, climbers[first].call)->site, 0);
        values_add(calls, row.total, total_of(calls, climbers[first].call));
        if (!row_matters(maker, row.total, row.self)) {
            free(row.total);
            continue;
        }
        row_emit(maker, &row);
        callers_visit(maker, climbers + first + 1, end - first - 1, 1, depth_limit + 1);
    }
}

static void bottom_up_visit(struct row_maker *maker, int depth_limit)
{
    const struct call_tree *calls = maker->report->calls;
    struct gathering gathering = {.climbers = xcalloc(calls->nodes.count, sizeof *gathering.climbers),
                                  .active = xcalloc(calls->sites.count + 1, sizeof *gathering.active)};
    calls_walk(calls, gather_enter, gather_leave, &gathering);
    if (calls->is_split)
        parts_visit(maker, gathering.climbers, gathering.count, depth_limit);
    else
        callers_visit(maker, gathering.climbers, gathering.count, 0, depth_limit);
    free(gathering.climbers);
    free(gathering.active);
}

bool rows_visit(const struct report *report, row_visitor *visit, void *context)
{
    struct row_maker maker = {report, visit, context, false};
    if (report->view == VIEW_TOP_DOWN)
        top_down_visit(&maker);
    else
        bottom_up_visit(&maker, report->view == VIEW_BOTTOM_UP ? report->depth : 1);
    return maker.has_hidden;
}
