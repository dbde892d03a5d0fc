#include "views/source_lines.h"

#include "common/alloc.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Lines around a sampled one. A gap of up to GAP_MAX more is shown too. */
enum { CONTEXT_LINES = 3, GAP_MAX = 4 };

struct source_file source_read(const struct model *model, name_t function, name_t file,
                               const struct source_paths *paths)
{
    const struct frame *best = NULL;
    for (uint32_t i = 0; i < model->frames.count && !(best && best->function == function); i++) {
        const struct frame *const frame = frame_at(model, i);
        if (frame->file == file && (!best || frame->function == function))
            best = frame;
    }
    return source_file_read(text_of(model, file), text_of(model, best ? best->file_version : 0), paths);
}

char *source_warning(const struct source_file *file)
{
    switch (file->state) {
    case SOURCE_CHANGED:
        return xasprintf("%s has changed since the program was built, so the lines may not match.",
                         file->path);
    case SOURCE_NEWER:
        return xasprintf("%s is newer than the program and may have changed, so the lines may not match.",
                         file->path);
    case SOURCE_MISSING:
        return xasprintf("Cannot read %s: %s. --source-path says where else to look.", file->path,
                         file->why_missing);
    default:
        return NULL;
    }
}

struct sampled_line {
    uint32_t site;
    double *self, *total;
};

static void values_add(double *sums, const double *values, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        sums[i] += values[i];
}

/* Fills `lines` with the sites of the function and of what is inlined into it. */
static void lines_sum(struct source_listing *listing, struct hashset *lines, const struct call_tree *calls)
{
    const uint32_t width = calls->model->metric_count;
    uint32_t *const nearest = xcalloc(calls->nodes.count, sizeof *nearest); /* such call at or above, or 0 */
    for (uint32_t number = 1; number < calls->nodes.count; number++) {
        const struct call *const call = call_at(calls, number);
        const struct site *const site = site_at(calls, call->site);
        uint32_t above = nearest[number] = nearest[call->parent];
        if (!(site->function == listing->function && site->module == listing->module) &&
            !(call->inlined && above && above == call->parent))
            continue;
        nearest[number] = number;
        const uint32_t place = hashset_add(lines, &(struct sampled_line){.site = call->site});
        struct sampled_line *const line = (struct sampled_line *)lines->items + place;
        if (!line->self) {
            line->self = xcalloc(2 * (size_t)width, sizeof(double));
            line->total = line->self + width;
        }
        values_add(line->self, self_of(calls, number), width);
        values_add(listing->self, self_of(calls, number), width);
        if (!above)
            values_add(listing->total, total_of(calls, number), width);
        while (above && call_at(calls, above)->site != call->site)
            above = nearest[call_at(calls, above)->parent];
        if (!above)
            values_add(line->total, total_of(calls, number), width);
    }
    free(nearest);
}

static int by_section(const struct site *x, const struct site *y)
{
    if (x->function != y->function)
        return x->function < y->function ? -1 : 1;
    return (x->line_file > y->line_file) - (x->line_file < y->line_file);
}

static int by_section_then_line(const void *a, const void *b, void *calls)
{
    const struct site *const x = site_at(calls, ((const struct sampled_line *)a)->site),
                             *const y = site_at(calls, ((const struct sampled_line *)b)->site);
    return by_section(x, y) ? by_section(x, y) : (x->line > y->line) - (x->line < y->line);
}

static int by_kind_then_cost(const void *a, const void *b)
{
    const struct source_section *x = a, *y = b;
    if (x->is_inlined != y->is_inlined)
        return x->is_inlined - y->is_inlined;
    if (!*x->path != !*y->path)
        return !*x->path - !*y->path;
    if (x->self != y->self)
        return x->self > y->self ? -1 : 1;
    return (x->function > y->function) - (x->function < y->function);
}

/* Adds the lines from `first` to `last` that the file has and the section has not yet reached. */
static void context_add(struct source_section *section, const struct source_file *file, int64_t first,
                        int64_t last)
{
    const int64_t next = section->line_count ? section->lines[section->line_count - 1].number + 1LL : 1;
    if (first < next + (section->line_count ? GAP_MAX + 1 : 0))
        first = next;
    for (int64_t number = first; number <= last && number <= file->line_count; number++) {
        section->lines = array_grow(section->lines, section->line_count, sizeof *section->lines);
        section->lines[section->line_count++] =
            (struct source_line){(uint32_t)number, .text = xstrdup(source_file_line(file, (uint32_t)number))};
    }
}

/* The section takes over the values of those of `sampled` that it shows. */
static void section_fill(struct source_section *section, const struct call_tree *calls,
                         const struct source_file *file, struct sampled_line *sampled, size_t count,
                         double least)
{
    const uint32_t metric = calls->model->main_metric;
    for (size_t i = 0; i < count; i++) {
        const int64_t number = site_at(calls, sampled[i].site)->line;
        section->self += sampled[i].self[metric];
        if (fabs(sampled[i].total[metric]) < least)
            continue;
        context_add(section, file, number - CONTEXT_LINES, number + CONTEXT_LINES);
        if (number == 0 || number > file->line_count) {
            section->lines = array_grow(section->lines, section->line_count, sizeof *section->lines);
            section->lines[section->line_count++] =
                (struct source_line){(uint32_t)number, .text = xstrdup("")};
        }
    }
    for (size_t i = 0, shown = 0; i < count; i++) {
        const uint32_t number = site_at(calls, sampled[i].site)->line;
        while (shown < section->line_count && section->lines[shown].number < number)
            shown++;
        if (shown < section->line_count && section->lines[shown].number == number) {
            section->lines[shown].self = sampled[i].self;
            section->lines[shown].total = sampled[i].total;
        } else {
            free(sampled[i].self);
        }
    }
}

struct source_listing source_listing_make(const struct call_tree *calls, name_t function, name_t module,
                                          const struct source_paths *paths, double least)
{
    const struct model *const model = calls->model;
    struct source_listing listing = {function, module,
                                     .self = xcalloc(2 * (size_t)model->metric_count, sizeof(double))};
    listing.total = listing.self + model->metric_count;
    struct hashset lines = {.item_size = sizeof(struct sampled_line), .key_size = sizeof(uint32_t)};
    lines_sum(&listing, &lines, calls);
    struct sampled_line *const sampled = lines.items;
    if (lines.count)
        qsort_r(sampled, lines.count, sizeof *sampled, by_section_then_line, (void *)calls);
    for (size_t first = 0, end = 0; first < lines.count; first = end) {
        const struct site *const site = site_at(calls, sampled[first].site);
        while (end < lines.count && by_section(site, site_at(calls, sampled[end].site)) == 0)
            end++;
        struct source_file file =
            source_read(model, site->function, site->line_file, site->line_file ? paths : NULL);
        struct source_section section = {site->function, site->function != function, .state = file.state};
        section_fill(&section, calls, &file, sampled + first, end - first, least);
        if (section.line_count) {
            section.path = xstrdup(file.path);
            section.warning = site->line_file ? source_warning(&file) : NULL;
            listing.sections = array_grow(listing.sections, listing.section_count, sizeof section);
            listing.sections[listing.section_count++] = section;
        }
        source_file_free(&file);
    }
    hashset_free(&lines);
    if (listing.section_count)
        qsort(listing.sections, listing.section_count, sizeof *listing.sections, by_kind_then_cost);
    return listing;
}

void source_listing_free(struct source_listing *listing)
{
    for (size_t i = 0; i < listing->section_count; i++) {
        struct source_section *const section = &listing->sections[i];
        for (size_t line = 0; line < section->line_count; line++) {
            free(section->lines[line].text);
            free(section->lines[line].self);
        }
        free(section->lines);
        free(section->path);
        free(section->warning);
    }
    free(listing->sections);
    free(listing->self);
}
