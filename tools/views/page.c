#include "views/page.h"

#include "common/escape.h"
#include "common/json.h"
#include "model/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each file's name, and then its text. */
extern const char page_html[], page_css[], page_js[];

static const char *text_of_file(const char *file)
{
    return file + strlen(file) + 1;
}

/* Writes up to `mark`, and returns what follows it. */
static const char *write_until(const char *text, const char *mark, FILE *out)
{
    const char *const found = strstr(text, mark);
    fwrite(text, 1, found - text, out);
    return found + strlen(mark);
}

/* In JSON, a '<' can be only in a string. Escaped, it cannot end the script element. */
static int script_write(const char *bytes, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '<')
            fputs("\\u003c", out);
        else
            fputc_unlocked(bytes[i], out);
    return 0;
}

/* The shape is Graph, in page.js. */
static json_t *graph_json(const struct call_tree *calls)
{
    const struct model *const model = calls->model;
    json_t *const events = json_array(), *const sites = json_array(), *const numbers = json_array();
    size_t chosen = 0;
    for (uint32_t i = 0; i < model->metric_count; i++) {
        const struct metric *const metric = &model->metrics[i];
        const struct unit *const unit = unit_find(metric->unit);
        if (i == model->main_metric && calls_have(calls, i))
            chosen = json_array_size(events);
        if (calls_have(calls, i))
            json_array_append_new(events, json_pack("{so so sf}", "name", json_text(metric->name), "unit",
                                                    json_text(unit ? unit->base : metric->unit), "perUnit",
                                                    unit ? unit->per_base : 0));
    }
    for (uint32_t site = 0; site < calls->sites.count; site++)
        json_array_append_new(sites, json_pack("[oo]", json_text_owned(site_text(calls, site)),
                                               json_text(text_of(model, site_at(calls, site)->module))));
    for (uint32_t number = 1; number < calls->nodes.count; number++) {
        const struct call *const call = call_at(calls, number);
        json_array_append_new(numbers, json_integer(call->parent));
        json_array_append_new(numbers, json_integer(call->site));
        json_array_append_new(numbers, json_integer(call->inlined));
        for (uint32_t i = 0; i < model->metric_count; i++)
            if (calls_have(calls, i))
                json_array_append_new(numbers, json_exact(self_of(calls, number)[i]));
    }
    return json_pack("{sb sI so so so}", "ofRegions", model->kind == MODEL_REGIONS, "event",
                     (json_int_t)chosen, "events", events, "sites", sites, "calls", numbers);
}

void page_write(const struct page *page, FILE *out)
{
    const char *rest = write_until(text_of_file(page_html), "Tally report", out);
    escape_html(out, page->title);
    rest = write_until(rest, "<link rel=\"stylesheet\" href=\"page.css\">", out);
    fprintf(out, "<style>\n%s</style>", text_of_file(page_css));
    rest = write_until(rest, "<!-- title -->", out);
    escape_html(out, page->title);
    rest = write_until(rest, "<!-- notes -->", out);
    for (size_t i = 0; i < page->note_count; i++) {
        fputs("<li>", out);
        escape_html(out, page->notes[i]);
        fputs("</li>", out);
    }
    rest = write_until(rest, "<!-- tables -->", out);
    fputs(page->body, out);
    rest = write_until(rest, "null", out);
    json_t *const graph = page->calls ? graph_json(page->calls) : json_null();
    json_dump_callback(graph, script_write, out, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(graph);
    rest = write_until(rest, "<script src=\"page.js\">", out);
    fprintf(out, "<script>\n%s%s", text_of_file(page_js), rest);
}
