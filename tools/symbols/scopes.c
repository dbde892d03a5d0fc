#include "symbols/scopes.h"

#include "common/alloc.h"
#include "symbols/elfutils.h"

#include <dwarf.h>
#include <stdlib.h>

enum { REFERENCES_MAX = 16, SCOPES_MAX = 256 };

static bool is_cpp(Dwarf_Die *unit)
{
    const int language = elfutils.dwarf_srclang(unit);
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* Moves from a function's code to the entry that stands where it was declared. */
static void declaration_seek(Dwarf_Die *die)
{
    for (int i = 0; i < REFERENCES_MAX; i++) {
        Dwarf_Attribute reference;
        Dwarf_Die next;
        if ((!elfutils.dwarf_attr(die, DW_AT_abstract_origin, &reference) &&
             !elfutils.dwarf_attr(die, DW_AT_specification, &reference)) ||
            !elfutils.dwarf_formref_die(&reference, &next))
            return;
        *die = next;
    }
}

/* Moves to the child that holds the entry at `offset`. False if that entry is itself a child. */
static bool scope_enter(Dwarf_Die *scope, Dwarf_Off offset)
{
    Dwarf_Die child, next;
    if (elfutils.dwarf_child(scope, &child) != 0)
        return false;
    while (elfutils.dwarf_siblingof(&child, &next) == 0 && elfutils.dwarf_dieoffset(&next) <= offset)
        child = next;
    *scope = child;
    return elfutils.dwarf_dieoffset(&child) < offset;
}

static char *scope_append(const char *outer, Dwarf_Die *scope)
{
    Dwarf_Attribute attribute;
    const char *name = die_string(scope, DW_AT_name);
    if (name)
        return xasprintf("%s%s::", outer, name);
    if (elfutils.dwarf_tag(scope) == DW_TAG_namespace)
        return xasprintf("%s(anonymous namespace)::", outer);
    Dwarf_Word line = 0;
    elfutils.dwarf_formudata(elfutils.dwarf_attr(scope, DW_AT_decl_line, &attribute), &line);
    return xasprintf("%s{unnamed at line %llu}::", outer, (unsigned long long)line);
}

char *scopes_spell(Dwarf_Die *function)
{
    Dwarf_Die declaration = *function, scope;
    declaration_seek(&declaration);
    if (!elfutils.dwarf_diecu(&declaration, &scope, NULL, NULL) || !is_cpp(&scope))
        return NULL;
    char *text = NULL;
    for (int i = 0; i < SCOPES_MAX && scope_enter(&scope, elfutils.dwarf_dieoffset(&declaration)); i++) {
        if (elfutils.dwarf_tag(&scope) == DW_TAG_lexical_block)
            continue;
        char *longer = scope_append(text ? text : "", &scope);
        free(text);
        text = longer;
    }
    return text;
}
