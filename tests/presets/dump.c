/* Prints every rule of every table as the library reads it, between tabs, for check.py. */
#include "events/preset.h"
#include "events/preset_table.h"

#include <stdio.h>

static void print_rules(const struct preset_table *table, const char *preset)
{
    struct preset_rule rule;
    enum preset_entry entry;
    for (int choice = 0; (entry = preset_table_rule(table, preset, choice, &rule)) == PRESET_DEFINED;
         choice++) {
        printf("rule\t%s\t%s\n", preset, rule.note);
        for (const struct preset_term *term = rule.terms; term < rule.terms + rule.term_count; term++)
            printf("term\t%d\t%s\t%s\t%s\t%s\t%s\n", term->weight, term->name, term->fields, term->generic,
                   term->needs, term->errata);
    }
    if (entry != PRESET_ABSENT)
        printf("%s\t%s\t%s\n", entry == PRESET_OMITTED ? "omit" : "malformed", preset, rule.note);
}

int main(void)
{
    for (int index = 0; index < PRESET_COUNT; index++)
        printf("preset\t%s\n", preset_meaning(index)->name);
    struct preset_table table;
    for (int i = 0; preset_table_at(i, &table); i++) {
        printf("table\t%s\n", table.name);
        for (int index = 0; index < PRESET_COUNT; index++)
            print_rules(&table, preset_meaning(index)->name);
    }
    return 0;
}
