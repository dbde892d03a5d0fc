#include "views/page.h"

#include "common/escape.h"
#include "common/json.h"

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

/* Writes the rest of the page, with each script in place of its name. */
static void scripts_write(const char *rest, FILE *out)
{
    static const char opening[] = "<script src=\"";
    while (strstr(rest, opening)) {
        rest = write_until(rest, opening, out);
        const char *file = page_js;
        while (strncmp(file, rest, strlen(file)) != 0 || rest[strlen(file)] != '.')
            file = text_of_file(text_of_file(file));
        fprintf(out, "<script>\n%s", text_of_file(file));
        rest = strchr(rest, '>') + 1;
    }
    fputs(rest, out);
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
    json_t *const graph = page->graph ? graph_json(page->graph) : json_null();
    json_dump_callback(graph, script_write, out, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(graph);
    scripts_write(rest, out);
}
