#include "events/preset_table.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From data/presets, through cmake/Embed.cmake. */
extern const char preset_files[];

enum { LINE_SIZE = 512, ANCESTORS_MAX = 8 };

/* Finds the next line after `*cursor` that starts with `key` and a space, and copies the rest
 * of it. The cursor moves to that line's end. A file's first line is a comment, never a key. */
static bool next_line(const char **cursor, const char *key, char line[LINE_SIZE])
{
    char start[LINE_SIZE];
    const int key_length = snprintf(start, sizeof start, "\n%s ", key);
    const char *found = strstr(*cursor, start);
    if (!found)
        return false;
    found += key_length;
    found += strspn(found, " ");
    *cursor = strchrnul(found, '\n');
    snprintf(line, LINE_SIZE, "%.*s", (int)(*cursor - found), found);
    return true;
}

static bool first_line(const struct preset_table *table, const char *key, char line[LINE_SIZE])
{
    const char *cursor = table->text;
    return next_line(&cursor, key, line);
}

/* Words end at a space or a comma. */
static bool next_word(const char **cursor, char *word, size_t size)
{
    const char *start = *cursor + strspn(*cursor, " ,");
    const size_t length = strcspn(start, " ,");
    snprintf(word, size, "%.*s", (int)length, start);
    *cursor = start + length;
    return length > 0;
}

static bool has_word(const char *line, const char *wanted)
{
    char word[PAPI_MAX_STR_LEN];
    while (next_word(&line, word, sizeof word))
        if (strcmp(word, wanted) == 0)
            return true;
    return false;
}

/* The value after `key`, which is like " models="; or "". */
static void attribute(const char *line, const char *key, char value[PRESET_WORD_SIZE])
{
    const char *found = strstr(line, key);
    found = found ? found + strlen(key) : "";
    snprintf(value, PRESET_WORD_SIZE, "%.*s", (int)strcspn(found, " "), found);
}

/* ---- Finding a table ---- */

/* Steps to the next table, or to the first from one that is all zero. */
static bool table_next(struct preset_table *table)
{
    const char *name = table->text ? strchr(table->text, '\0') + 1 : preset_files;
    if (!*name)
        return false;
    *table = (struct preset_table){name, strchr(name, '\0') + 1};
    return true;
}

bool preset_table_at(int index, struct preset_table *table)
{
    *table = (struct preset_table){0};
    while (index >= 0 && table_next(table))
        if (index-- == 0)
            return true;
    return false;
}

static bool names_agree(const char *left, const char *right)
{
    for (;; left++, right++) {
        left += strspn(left, "-_ ");
        right += strspn(right, "-_ ");
        if (tolower((unsigned char)*left) != tolower((unsigned char)*right))
            return false;
        if (!*left)
            return true;
    }
}

static bool has_name(const char *list, const char *name)
{
    char word[PRESET_WORD_SIZE];
    while (next_word(&list, word, sizeof word))
        if (names_agree(word, name))
            return true;
    return false;
}

static bool table_is_called(const struct preset_table *table, const char *name)
{
    char line[LINE_SIZE];
    return names_agree(table->name, name) || (first_line(table, "names", line) && has_name(line, name));
}

/* "0x3c,0x45-0x46" */
static bool in_ranges(const char *line, const char *key, unsigned number)
{
    char ranges[PRESET_WORD_SIZE], range[PRESET_WORD_SIZE];
    attribute(line, key, ranges);
    for (const char *cursor = ranges; next_word(&cursor, range, sizeof range);) {
        char *end;
        const unsigned long first = strtoul(range, &end, 0);
        if (number >= first && number <= (*end == '-' ? strtoul(end + 1, NULL, 0) : first))
            return true;
    }
    return false;
}

static bool line_lists_cpu(const char *line, const struct cpu_identity *cpu)
{
    return has_word(line, cpu->vendor) && in_ranges(line, " family=", cpu->family) &&
           in_ranges(line, " models=", cpu->model) &&
           (!strstr(line, " steppings=") || in_ranges(line, " steppings=", cpu->stepping));
}

/* Whether a `cpu` line has this CPU and this libpfm4 name. NULL stands for any. */
static bool table_lists(const struct preset_table *table, const struct cpu_identity *cpu, const char *name)
{
    char line[LINE_SIZE], names[PRESET_WORD_SIZE];
    for (const char *cursor = table->text; next_line(&cursor, "cpu", line);) {
        attribute(line, " libpfm=", names);
        if ((!cpu || line_lists_cpu(line, cpu)) && (!name || has_name(names, name)))
            return true;
    }
    return false;
}

bool preset_table_find(const char *name, struct preset_table *table)
{
    for (*table = (struct preset_table){0}; table_next(table);)
        if (table_is_called(table, name))
            return true;
    for (*table = (struct preset_table){0}; table_next(table);)
        if (table_lists(table, NULL, name))
            return true;
    return false;
}

bool preset_table_of_cpu(const struct cpu_identity *cpu, struct preset_table *table)
{
    for (*table = (struct preset_table){0}; table_next(table);)
        if (table_lists(table, cpu, NULL))
            return true;
    return false;
}

bool preset_table_names_cpu(const struct preset_table *table, const struct cpu_identity *cpu,
                            const char *name)
{
    return table_is_called(table, name) || table_lists(table, cpu, name);
}

void preset_table_title(const struct preset_table *table, char title[PAPI_MAX_STR_LEN])
{
    char line[LINE_SIZE];
    snprintf(title, PAPI_MAX_STR_LEN, "%s", first_line(table, "title", line) ? line : table->name);
}

/* Tables refer to each other by the file's exact name. */
static bool table_of_file(const char *name, struct preset_table *table)
{
    for (*table = (struct preset_table){0}; table_next(table);)
        if (strcmp(table->name, name) == 0)
            return true;
    return false;
}

int preset_table_cores(const struct preset_table *table, struct preset_core cores[PRESET_CORES_MAX])
{
    char line[LINE_SIZE], name[PRESET_WORD_SIZE];
    int count = 0;
    for (const char *cursor = table->text; count < PRESET_CORES_MAX && next_line(&cursor, "core", line);) {
        const char *words = line;
        next_word(&words, cores[count].pmu, sizeof cores[count].pmu);
        next_word(&words, name, sizeof name);
        count += table_of_file(name, &cores[count].table);
    }
    return count;
}

/* ---- Reading a rule ---- */

/* A table, then those that it extends. */
struct table_lineage {
    struct preset_table tables[ANCESTORS_MAX];
    int count;
};

static struct table_lineage lineage_of(const struct preset_table *table)
{
    struct table_lineage lineage = {{*table}, 1};
    char name[LINE_SIZE];
    while (lineage.count < ANCESTORS_MAX && first_line(&lineage.tables[lineage.count - 1], "extends", name) &&
           table_of_file(name, &lineage.tables[lineage.count]))
        lineage.count++;
    return lineage;
}

/* Appends the indented text under each `key` line that lists the preset. */
static bool collect_text(const struct preset_table *table, const char *key, const char *preset,
                         char text[PAPI_HUGE_STR_LEN])
{
    char line[LINE_SIZE];
    bool found = false;
    for (const char *cursor = table->text; next_line(&cursor, key, line);) {
        if (!has_word(line, preset))
            continue;
        found = true;
        while (strncmp(cursor, "\n ", 2) == 0) {
            const char *start = cursor + strspn(cursor, "\n ");
            const size_t used = strlen(text);
            cursor = strchrnul(start, '\n');
            snprintf(text + used, PAPI_HUGE_STR_LEN - used, "%s%.*s", used ? " " : "", (int)(cursor - start),
                     start);
        }
    }
    return found;
}

/* Errata belong to one model, so they are not inherited. */
static void find_errata(const struct preset_table *table, struct preset_term *term)
{
    char line[LINE_SIZE];
    for (const char *cursor = table->text; next_line(&cursor, "errata", line);)
        if (has_word(line, term->name))
            snprintf(term->errata, sizeof term->errata, "%.*s", (int)strcspn(line, " "), line);
}

static bool find_event(const struct table_lineage *lineage, struct preset_term *term)
{
    char key[LINE_SIZE / 2], line[LINE_SIZE];
    snprintf(key, sizeof key, "event %s", term->name);
    for (int i = 0; i < lineage->count; i++) {
        if (!first_line(&lineage->tables[i], key, line))
            continue;
        attribute(line, "", term->fields);
        attribute(line, " generic=", term->generic);
        attribute(line, " needs=", term->needs);
        find_errata(&lineage->tables[0], term);
        return true;
    }
    return false;
}

/* "= A + 2 * B - C", which may go on over indented lines. */
static bool parse_formula(const struct table_lineage *lineage, const char *text, struct preset_rule *rule)
{
    for (char sign = '='; *text == sign || (sign == '+' && *text == '-'); sign = '+') {
        if (rule->term_count == PRESET_TERMS_MAX)
            return false;
        struct preset_term *term = &rule->terms[rule->term_count++];
        *term = (struct preset_term){.weight = *text++ == '-' ? -1 : 1};
        char *end;
        const long factor = strtol(text, &end, 10);
        if (strncmp(end, " * ", 3) == 0) {
            term->weight *= (int)factor;
            text = end + 3;
        }
        text += strspn(text, " ");
        const size_t length = strcspn(text, " \n");
        snprintf(term->name, sizeof term->name, "%.*s", (int)length, text);
        if (!find_event(lineage, term))
            return false;
        text += length;
        text += strncmp(text, "\n ", 2) == 0;
        text += strspn(text, " ");
    }
    return rule->term_count > 0 && (*text == '\n' || *text == '\0');
}

enum preset_entry preset_table_rule(const struct preset_table *table, const char *preset, int choice,
                                    struct preset_rule *rule)
{
    const struct table_lineage lineage = lineage_of(table);
    char line[LINE_SIZE];
    rule->term_count = 0;
    rule->note[0] = '\0';
    for (int i = 0; i < lineage.count; i++) {
        if (collect_text(&lineage.tables[i], "omit", preset, rule->note))
            return PRESET_OMITTED;
        const char *cursor = lineage.tables[i].text;
        if (!next_line(&cursor, preset, line))
            continue;
        /* The nearest table that has the preset hides all its ancestors' rules. */
        while (choice-- > 0)
            if (!next_line(&cursor, preset, line))
                return PRESET_ABSENT;
        for (int nearer = i; nearer >= 0; nearer--)
            collect_text(&lineage.tables[nearer], "note", preset, rule->note);
        return parse_formula(&lineage, cursor - strlen(line), rule) ? PRESET_DEFINED : PRESET_MALFORMED;
    }
    return PRESET_ABSENT;
}
