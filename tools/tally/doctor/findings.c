#include "doctor/findings.h"

#include "common/alloc.h"
#include "common/json.h"
#include "common/table.h"
#include "common/text.h"

#include <stdlib.h>

enum { JSON_FORMAT_VERSION = 1 };

bool findings_add(struct findings *findings, enum finding_section section, const char *subject, bool works,
                  char *detail)
{
    findings->items = array_grow(findings->items, findings->count, sizeof *findings->items);
    findings->items[findings->count++] = (struct finding){section, xstrdup(subject), works, detail};
    return works;
}

void findings_print(const struct findings *findings)
{
    static const char *const titles[SECTIONS] = {"This machine", "Counting a program", "Other components"};
    for (enum finding_section section = MACHINE; section < SECTIONS; section++) {
        struct table *table = table_new("llw");
        for (const struct finding *item = findings->items; item < findings->items + findings->count; item++) {
            if (item->section != section)
                continue;
            table_row(table);
            table_cell(table, "%s", section == MACHINE ? "" : item->works ? "yes" : "no");
            table_style(table, item->works ? STYLE_GOOD : STYLE_WARNING);
            table_cell(table, "%s", item->subject);
            table_cell(table, "%s", item->detail);
        }
        if (section != MACHINE)
            putchar('\n');
        text_heading(stdout, titles[section]);
        table_finish(table, stdout, 2);
    }
}

void findings_print_json(const struct findings *findings)
{
    json_t *sections[SECTIONS] = {json_object(), json_array(), json_array()};
    for (const struct finding *item = findings->items; item < findings->items + findings->count; item++) {
        if (item->section == MACHINE)
            json_object_set_new(sections[MACHINE], item->subject, json_text(item->detail));
        else
            json_array_append_new(sections[item->section],
                                  json_pack("{so sb so}", "name", json_text(item->subject), "works",
                                            item->works, "detail", json_text(item->detail)));
    }
    json_finish(json_pack("{si so so so}", "version", JSON_FORMAT_VERSION, "machine", sections[MACHINE],
                          "counting", sections[COUNTING], "components", sections[COMPONENTS]),
                stdout, false);
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].subject);
        free(findings->items[i].detail);
    }
    free(findings->items);
}
