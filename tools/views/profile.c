#include "views/profile.h"

#include "common/alloc.h"
#include "common/json.h"
#include "common/text.h"
#include "model/functions.h"
#include "views/label.h"
#include "views/spreads.h"

#include <math.h>
#include <stdlib.h>

enum { COMMANDS_SHOWN = 4, FUNCTIONS_SHOWN = 8 };

struct census {
    struct hashset commands, processes, threads;
    bool has_more_threads, has_more_processes;
};

/* A process that ran several programs is still one. */
static struct census census_take(const struct model *model)
{
    struct thread_key {
        name_t host;
        int32_t pid, thread;
    };
    struct census census = {HASHSET_OF_WHOLE(name_t), HASHSET_OF(struct thread_key, thread),
                            HASHSET_OF_WHOLE(struct thread_key), false, false};
    for (const struct process *process = model->processes; process < model->processes + model->process_count;
         process++) {
        census.has_more_processes |= process->pid == 0;
        if (process->pid >= 0) {
            hashset_add(&census.commands, &process->command);
            hashset_add(&census.processes, &(struct thread_key){process->host, process->pid, 0});
        }
    }
    for (const struct sample *sample = model->samples; sample < model->samples + model->sample_count;
         sample++) {
        const struct process *const process = &model->processes[sample->track.process];
        census.has_more_threads |= sample->track.thread == 0;
        if (sample->track.thread > 0)
            hashset_add(&census.threads,
                        &(struct thread_key){process->host, process->pid, sample->track.thread});
    }
    return census;
}

static void census_free(struct census *census)
{
    hashset_free(&census->commands);
    hashset_free(&census->processes);
    hashset_free(&census->threads);
}

static void title_append(char **title, const char *separator, char *part)
{
    text_append(title, separator, part);
    free(part);
}

/* If they do not all fit, those that cost the most. */
static void commands_append(char **title, const struct model *model, struct hashset *commands)
{
    double *const costs = xcalloc(commands->count + 1, sizeof *costs);
    for (size_t i = 0; commands->count > COMMANDS_SHOWN && i < model->sample_count; i++) {
        const struct process *const process = &model->processes[model->samples[i].track.process];
        if (process->pid >= 0)
            costs[hashset_add(commands, &process->command)] +=
                fabs(model->values[i * model->metric_count + model->main_metric]);
    }
    for (uint32_t shown = 0; shown < commands->count && shown < COMMANDS_SHOWN; shown++) {
        uint32_t most = 0;
        for (uint32_t i = 1; i < commands->count; i++)
            most = costs[i] > costs[most] ? i : most;
        text_append(title, ", ", text_of(model, ((name_t *)commands->items)[most]));
        costs[most] = -1;
    }
    free(costs);
}

static char *title_of(const struct report *report)
{
    const struct model *const model = report->model;
    struct census census = census_take(model);
    char *title = NULL;
    commands_append(&title, model, &census.commands);
    if (census.commands.count > COMMANDS_SHOWN)
        title_append(&title, " and ", label_count(census.commands.count - COMMANDS_SHOWN, "other", "others"));
    if (title) {
        text_append(&title, ": ", model->metrics->is_sample_count ? "samples" : "counts");
        title_append(&title, census.has_more_threads ? " from over " : " from ",
                     label_count(census.threads.count, "thread", "threads"));
        title_append(&title, census.has_more_processes ? " in over " : " in ",
                     label_count(census.processes.count, "process", "processes"));
        if (model->hosts.count > 1)
            title_append(&title, " on ", label_count(model->hosts.count, "host", "hosts"));
    }
    census_free(&census);
    return title ? title : xstrdup(report->source);
}

/* Nanoseconds of `wall` in each state. False if the profile does not know the states. */
static bool states_sum(const struct model *model, double times[STATE_COUNT])
{
    const uint32_t wall = model_find_metric(model, NAME_WALL);
    bool any = false;
    for (size_t i = 0; wall != NONE && i < model->sample_count; i++) {
        times[model->samples[i].state] += values_of(model, i)[wall];
        any |= model->samples[i].state != STATE_UNKNOWN;
    }
    return any;
}

static void states_show(const struct model *model, struct document *document)
{
    static const struct {
        enum thread_state state;
        const char *name, *meaning;
    } rows[] = {{STATE_USER, "user", "running the program's own code and its libraries"},
                {STATE_KERNEL, "kernel", "running in system calls and page faults"},
                {STATE_RUNNING, "unsampled", "running where no sample fell, in either mode"},
                {STATE_READY, "ready", "waiting for a CPU"},
                {STATE_WAITING, "waiting", "asleep, or blocked on a lock, a child or I/O"}};
    double times[STATE_COUNT] = {0};
    if (!states_sum(model, times))
        return;
    const uint32_t wall = model_find_metric(model, NAME_WALL);
    const double whole = model_sampled(model, wall);
    struct table *const table = table_new("rrll");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const double time = times[rows[i].state];
        if (time == 0 && (rows[i].state == STATE_RUNNING || rows[i].state == STATE_READY))
            continue;
        table_row(table);
        table_cell(table, "%s", label_value(model, wall, time).text);
        table_cell(table, "%.1f%%", whole > 0 ? 100 * time / whole : 0);
        table_cell(table, "%s", rows[i].name);
        table_cell(table, "%s", rows[i].meaning);
        table_style(table, STYLE_DIM);
    }
    document_table(document, table, 2);
}

static void totals_show(const struct report *report, struct document *document)
{
    const struct model *const model = report->model;
    struct table *const table = table_new("rll");
    for (uint32_t i = 0; i < model->metric_count; i++) {
        const struct metric *const metric = &model->metrics[i];
        const char *const modes = metric_lacks_kernel(metric) ? "; user mode only" : "";
        table_row(table);
        table_cell(table, "%s", label_value(model, i, total_of(report->calls, 0)[i]).text);
        table_cell(table, "%s", metric->name);
        if (i == model_find_metric(model, NAME_WALL))
            table_cell(table, "the elapsed time of all the threads; -e wall shows where they waited");
        else if (metric->period > 0)
            table_cell(table, "sampled every %s%s", label_value(model, i, metric->period).text, modes);
        else if (metric_is_of_host(metric))
            table_cell(table, "by proxy; the whole %s's, other programs included",
                       tally_scope_name(metric->scope));
        else if (metric->period == 0)
            table_cell(table, "by proxy%s", modes);
        else
            continue;
        table_style(table, STYLE_DIM);
    }
    if (model->lost_samples > 0) {
        table_row(table);
        table_cell(table, "%s", number_fixed(model->lost_samples, 0).text);
        table_cell(table, "samples missed");
        table_cell(table, "they are on no call path");
        table_style(table, STYLE_DIM);
    }
    document_table(document, table, 2);
}

/* Ranks that wait in MPI usually spin, so all of them count about the same. The one that holds the others up
 * is the one that counts most outside MPI. */
struct balance {
    struct model functions;
    uint32_t rows[CONTEXT_FIRST_FUNCTION + FUNCTIONS_SHOWN],
        count; /* contexts; none unless there are several ranks */
};

static const struct spread *ranks_at(const struct model *functions, uint32_t context)
{
    return &figure_at(functions, context, functions->main_metric)->ranks;
}

static int by_excess(const void *one, const void *other, void *functions)
{
    const double a = spread_excess(ranks_at(functions, *(const uint32_t *)one));
    const double b = spread_excess(ranks_at(functions, *(const uint32_t *)other));
    return (a < b) - (a > b);
}

static void balance_find(struct balance *balance, const struct report *report)
{
    struct model *const functions = &balance->functions;
    functions_fold(functions, report->calls, FOLD_BALANCE);
    /* A rank may be held up by a disk or a busy CPU as well as by work. */
    const uint32_t wall = model_find_metric(functions, NAME_WALL);
    if (!report->has_chosen_event && wall != NONE &&
        functions->metrics[functions->main_metric].role == TALLY_ROLE_CLOCK)
        functions->main_metric = wall;
    balance->count = 0;
    if (functions->rank_count < 2 || ranks_at(functions, CONTEXT_WHOLE)->sum == 0)
        return;
    for (uint32_t i = CONTEXT_WHOLE;
         i < (ranks_at(functions, CONTEXT_IN_MPI)->sum != 0 ? CONTEXT_FIRST_FUNCTION : 1); i++)
        balance->rows[balance->count++] = i;
    const uint32_t count = functions->summary_count - CONTEXT_FIRST_FUNCTION;
    uint32_t *const order = xcalloc(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = CONTEXT_FIRST_FUNCTION + i;
    qsort_r(order, count, sizeof *order, by_excess, functions);
    for (uint32_t i = 0; i < count && i < FUNCTIONS_SHOWN; i++)
        if (spread_excess(ranks_at(functions, order[i])) >
            fabs(ranks_at(functions, CONTEXT_WHOLE)->mean) / 100)
            balance->rows[balance->count++] = order[i];
    free(order);
}

static const char *row_name(const struct model *functions, uint32_t context)
{
    static const char *const names[] = {"whole rank", "in MPI", "outside MPI"};
    return context < CONTEXT_FIRST_FUNCTION ? names[context] : context_name(functions, context);
}

static void balance_show(const struct balance *balance, struct document *document)
{
    const struct model *const functions = &balance->functions;
    const struct process *const slowest =
        &functions->processes[ranks_at(functions, CONTEXT_OUTSIDE_MPI)->most_at.process];
    const char *const event = functions->metrics[functions->main_metric].name;
    const char *const where = ranks_at(functions, CONTEXT_IN_MPI)->sum != 0 ? " outside MPI" : "";
    const struct number count = number_integer(functions->rank_count);
    if (spread_imbalance(ranks_at(functions, CONTEXT_OUTSIDE_MPI)) < IMBALANCE_NOTICEABLE)
        document_heading(document, xasprintf("The %s ranks are even, by %s%s.", count.text, event, where));
    else
        document_heading(document,
                         xasprintf("Of %s ranks, the slowest is rank %d on %s, by %s%s.", count.text,
                                   slowest->rank, text_of(functions, slowest->host), event, where));
    struct table *const table = spread_table(functions, "Part", true, false);
    for (const uint32_t *row = balance->rows; row < balance->rows + balance->count; row++) {
        table_row(table);
        table_cell(table, "%s", row_name(functions, *row));
        table_branch(table, *row >= CONTEXT_FIRST_FUNCTION, 2);
        spread_cells(table, functions, functions->main_metric, ranks_at(functions, *row),
                     functions->rank_count);
    }
    document_table(document, table, 2);
}

void profile_document(const struct report *report, struct document *document)
{
    struct balance balance;
    document_title(document, title_of(report));
    states_show(report->model, document);
    totals_show(report, document);
    balance_find(&balance, report);
    /* A page works the balance out again for each event and range. */
    if (balance.count > 0 && !document->is_page)
        balance_show(&balance, document);
    model_free(&balance.functions);
}

void profile_json(const struct report *report, json_t *head)
{
    const struct model *const model = report->model;
    struct census census = census_take(model);
    json_set(head, "processes", json_integer(census.processes.count));
    json_set(head, "threads", json_integer(census.threads.count));
    census_free(&census);
    json_set(head, "missed_samples", json_exact(model->lost_samples));
    double times[STATE_COUNT] = {0};
    if (states_sum(model, times)) {
        json_t *const states = json_object();
        for (enum thread_state state = STATE_USER; state < STATE_COUNT; state++)
            json_set(states, thread_state_name(state), json_exact(times[state]));
        json_set(head, "states_ns", states);
    }
    struct balance balance;
    balance_find(&balance, report);
    json_t *const rows = json_array();
    for (const uint32_t *row = balance.rows; row < balance.rows + balance.count; row++)
        json_array_append_new(
            rows, json_pack("{so so}", "name", json_text(row_name(&balance.functions, *row)), "ranks",
                            spread_json(&balance.functions, ranks_at(&balance.functions, *row))));
    json_set(head, "balance", rows);
    model_free(&balance.functions);
}
