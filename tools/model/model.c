#include "model/model.h"

#include "common/alloc.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void model_init(struct model *model, enum model_kind kind)
{
    *model = (struct model){
        .kind = kind,
        .strings = HASHSET_OF_STRINGS,
        .mappings = HASHSET_OF(struct mapping, start),
        .locations = HASHSET_OF(struct location, frame),
        .frames = HASHSET_OF_WHOLE(struct frame),
        .contexts = HASHSET_OF_WHOLE(struct context),
        .notes = HASHSET_OF_WHOLE(name_t),
        .hosts = HASHSET_OF_WHOLE(name_t),
        .slices = HASHSET_OF_WHOLE(struct slice),
        .thread_names = HASHSET_OF(struct thread_name, name),
        .elapsed = NONE,
    };
    model_name(model, "");
    model_slice(model, 0, 0);
}

void model_free(struct model *model)
{
    for (name_t name = 0; name < model->strings.count; name++)
        free((char *)text_of(model, name));
    struct hashset *const sets[] = {&model->strings, &model->mappings, &model->locations,
                                    &model->frames,  &model->contexts, &model->notes,
                                    &model->hosts,   &model->slices,   &model->thread_names};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        hashset_free(sets[i]);
    for (uint32_t i = 0; i < model->metric_count; i++) {
        tally_formula_free(model->metrics[i].ratio);
        free(model->metrics[i].terms);
    }
    free(model->metrics);
    free(model->processes);
    free(model->target.argv);
    free(model->samples);
    free(model->values);
    for (uint32_t i = 0; i < model->summary_count; i++) {
        for (uint32_t metric = 0; metric < model->summaries[i].figure_count; metric++)
            free(model->summaries[i].figures[metric].run_values);
        free(model->summaries[i].figures);
        free(model->summaries[i].rank_times);
    }
    free(model->summaries);
    free(model->tree_order);
}

name_t model_name(struct model *model, const char *text)
{
    const name_t name = hashset_find(&model->strings, &text);
    return name != NONE ? name : hashset_add(&model->strings, &(char *){xstrdup(text)});
}

const char *model_text(struct model *model, const char *text)
{
    const name_t name = text ? model_name(model, text) : 0;
    return text_of(model, name);
}

void model_note(struct model *model, const char *format, ...)
{
    char text[2048] = "There are more notes than these.";
    va_list arguments;
    va_start(arguments, format);
    if (model->notes.count < NOTES_MAX)
        vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hashset_add(&model->notes, &(name_t){model_name(model, text)});
}

void model_set_metric(struct model *model, uint32_t index, const struct metric *metric)
{
    struct metric copy = *metric;
    const char **const texts[] = {&copy.name,  &copy.unit, &copy.description, &copy.formula,
                                  &copy.group, &copy.note, &copy.term,        &copy.why_missing};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = model_text(model, *texts[i]);
    copy.ratio = model->metrics[index].ratio;
    copy.terms = model->metrics[index].terms;
    model->metrics[index] = copy;
}

uint32_t model_add_metric(struct model *model, const struct metric *metric)
{
    if (model->metric_count == METRICS_MAX)
        return NONE;
    model->metrics = array_grow(model->metrics, model->metric_count, sizeof *metric);
    model_set_metric(model, model->metric_count, metric);
    return model->metric_count++;
}

static uint32_t term_find(const struct model *model, const char *name)
{
    for (uint32_t i = 0; i < model->metric_count; i++)
        if (strcmp(model->metrics[i].term, name) == 0 &&
            model->metrics[i].aggregation != TALLY_AGGREGATION_RATIO)
            return i;
    return NONE;
}

void model_link_ratios(struct model *model)
{
    for (struct metric *metric = model->metrics; metric < model->metrics + model->metric_count; metric++) {
        struct tally_formula *formula;
        if (metric->ratio || metric->aggregation != TALLY_AGGREGATION_RATIO ||
            tally_formula_compile(metric->formula, &formula) != PAPI_OK)
            continue;
        const int count = tally_formula_term_count(formula);
        uint32_t *const terms = xcalloc(count, sizeof *terms);
        int found = 0;
        while (found < count && (terms[found] = term_find(model, tally_formula_term(formula, found))) != NONE)
            found++;
        if (found == count) {
            metric->ratio = formula;
            metric->terms = terms;
        } else {
            tally_formula_free(formula);
            free(terms);
        }
    }
}

uint32_t model_find_metric(const struct model *model, const char *name)
{
    /* An event may be called "time", too. */
    for (uint32_t i = 0; i < model->metric_count; i++)
        if (!model->metrics[i].is_time && strcmp(model->metrics[i].name, name) == 0)
            return i;
    return NONE;
}

/* "perf_event:::perf::CYCLES" and "papi::CYCLES" give "CYCLES". */
static const char *without_prefix(const char *name)
{
    for (const char *colons; (colons = strstr(name, "::"));)
        name = colons + strspn(colons, ":");
    return name;
}

uint32_t model_choose_metric(const struct model *model, const char *name)
{
    if (strcmp(name, "time") == 0 && model->elapsed != NONE)
        return model->elapsed;
    uint32_t found = model_find_metric(model, name);
    for (uint32_t i = 0; found == NONE && i < model->metric_count; i++)
        if (!*model->metrics[i].term &&
            strcasecmp(without_prefix(model->metrics[i].name), without_prefix(name)) == 0)
            found = i;
    return found;
}

uint32_t model_clock(const struct model *model)
{
    for (uint32_t i = 0; model->elapsed == NONE && i < model->metric_count; i++)
        if (model->metrics[i].role == TALLY_ROLE_CLOCK)
            return i;
    return model->elapsed;
}

bool model_use_metrics(struct model *model, const struct metric *metrics, uint32_t count,
                       uint32_t main_metric)
{
    if (model->metric_count == 0) {
        for (uint32_t i = 0; i < count; i++)
            model_add_metric(model, &metrics[i]);
        model->main_metric = main_metric;
    }
    if (count != model->metric_count)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(metrics[i].name, model->metrics[i].name) != 0 ||
            metric_mismatch(&metrics[i], &model->metrics[i]))
            return false;
    for (uint32_t i = 0; i < count; i++)
        if (metrics[i].period != model->metrics[i].period)
            model->metrics[i].period = -1;
    return true;
}

uint32_t model_location(struct model *model, uint32_t mapping, uint64_t offset, uint32_t frame)
{
    return hashset_add(&model->locations, &(struct location){offset, mapping, frame, frame});
}

uint32_t model_context(struct model *model, uint32_t parent, uint32_t location)
{
    return hashset_add(&model->contexts, &(struct context){parent, location});
}

uint32_t model_named_context(struct model *model, uint32_t parent, const char *name)
{
    const struct frame frame = {.function = model_name(model, name), .outer = NONE};
    return model_context(model, parent, model_location(model, NONE, 0, hashset_add(&model->frames, &frame)));
}

uint32_t model_find_context(const struct model *model, uint32_t parent, const char *name)
{
    const struct frame frame = {.function = hashset_find(&model->strings, &name), .outer = NONE};
    const struct location location = {.mapping = NONE, .given = hashset_find(&model->frames, &frame)};
    return hashset_find(&model->contexts,
                        &(struct context){parent, hashset_find(&model->locations, &location)});
}

const struct figure *figure_at(const struct model *model, uint32_t context, uint32_t metric)
{
    static const struct figure none = {.total = NAN, .all = {.least = NAN, .most = NAN}};
    const struct summary *const summary = context < model->summary_count ? &model->summaries[context] : NULL;
    return summary && metric < summary->figure_count && summary->figures[metric].all.calls > 0
               ? &summary->figures[metric]
               : &none;
}

char *context_path(const struct model *model, uint32_t context)
{
    enum { PATH_DEPTH = 64, PATH_BYTES = 4096 };
    const char *shown[PATH_DEPTH];
    size_t count = 0, length = 0;
    for (; context != NONE && count < PATH_DEPTH; context = context_at(model, context)->parent) {
        const char *const name = context_name(model, context);
        if (count > 0 && length + strlen(name) >= PATH_BYTES)
            break;
        shown[count++] = name;
        length += strlen(name) + 1;
    }
    char *const path = xcalloc(length + sizeof ".../", 1);
    char *end = stpcpy(path, context != NONE ? ".../" : "");
    while (count-- > 0)
        end = stpcpy(stpcpy(end, shown[count]), count ? "/" : "");
    return path;
}

uint32_t model_add_process(struct model *model, const struct process *process)
{
    model->processes = array_grow(model->processes, model->process_count, sizeof *process);
    model->processes[model->process_count] = *process;
    if (process->host)
        hashset_add(&model->hosts, &process->host);
    return model->process_count++;
}

uint32_t model_slice(struct model *model, int64_t start, int64_t end)
{
    return hashset_add(&model->slices, &(struct slice){start, end});
}

void model_name_thread(struct model *model, struct track track, const char *name)
{
    const uint32_t number = hashset_add(&model->thread_names, &(struct thread_name){track, 0});
    ((struct thread_name *)model->thread_names.items)[number].name = model_name(model, name);
}

const char *model_thread_name(const struct model *model, struct track track)
{
    const uint32_t number = hashset_find(&model->thread_names, &(struct thread_name){track, 0});
    return text_of(model,
                   number == NONE ? 0 : ((const struct thread_name *)model->thread_names.items)[number].name);
}

const char *thread_state_name(enum thread_state state)
{
    static const char *const names[STATE_COUNT] = {"", "user", "kernel", "running", "ready", "waiting"};
    return names[state];
}

void model_add_sample(struct model *model, struct sample sample, const double *values)
{
    const size_t count = model->sample_count++, size = model->metric_count * sizeof *values;
    model->samples = array_grow(model->samples, count, sizeof sample);
    model->values = array_grow(model->values, count, size);
    model->samples[count] = sample;
    memcpy(model->values + count * model->metric_count, values, size);
}

void model_note_start(struct model *model, int64_t started)
{
    if (started > 0 && (model->started == 0 || started < model->started))
        model->started = started;
}

double model_sampled(const struct model *model, uint32_t metric)
{
    double total = 0;
    for (size_t i = 0; i < model->sample_count; i++)
        total += values_of(model, i)[metric];
    return total;
}
