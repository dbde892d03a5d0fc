#include "events/native.h"

#include "components/instrument/instrument.h"
#include "components/perf_event/names.h"
#include "components/registry.h"
#include "os/failure.h"
#include "os/name_table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CPU_COMPONENT = 0, UNCORE_COMPONENT = 1, NESTING_MAX = 8 };

#define SEPARATOR ":::"

struct meaning {
    struct native native;
    struct definition definition; /* has no terms until native_define() */
};

struct native_entry {
    struct meaning *meaning; /* NULL until resolved */
    int component;           /* -1 if the name may go to any */
    int place;
    char name[];
};

/* A row's number is its code, less PAPI_NATIVE_MASK. */
static struct name_table entries;

static struct native_entry *entry_new(const char *name, int component)
{
    const size_t size = strlen(name) + 1;
    struct native_entry *const entry = malloc(sizeof *entry + size);
    if (entry) {
        *entry = (struct native_entry){.component = component};
        memcpy(entry->name, name, size);
    }
    return entry;
}

static void meaning_free(struct meaning *meaning)
{
    if (!meaning)
        return;
    definition_release(&meaning->definition);
    free(meaning->native.encoding);
    free(meaning->native.formula);
    free(meaning);
}

/* Takes over `entry`, which may be NULL for want of memory. Returns its row. */
static int entry_keep(struct native_entry *entry)
{
    const int row = entry ? name_table_add(&entries, entry->name, entry) : fail_memory();
    if (row < 0 && entry) {
        meaning_free(entry->meaning);
        free(entry);
    }
    return row;
}

/* Clients walk the natives from the bare mask, so that must be the first one listed. */
static int entries_ready(void)
{
    return entries.count ? PAPI_OK : entry_keep(entry_new(PERF_FIRST_NAME, CPU_COMPONENT));
}

static struct native_entry *entry_of(int code)
{
    if (entries_ready() != PAPI_OK)
        return NULL;
    if (IS_NATIVE(code) && code - PAPI_NATIVE_MASK < entries.count)
        return entries.rows[code - PAPI_NATIVE_MASK].item;
    definition_fail_code(code);
    return NULL;
}

int native_split_prefix(const char *name, int *component, const char **rest)
{
    const char *const separator = strstr(name, SEPARATOR);
    *component = -1;
    *rest = separator ? separator + strlen(SEPARATOR) : name;
    if (!separator)
        return PAPI_OK;
    char prefix[PAPI_MAX_STR_LEN];
    snprintf(prefix, sizeof prefix, "%.*s", (int)(separator - name), name);
    *component = component_find(prefix);
    if (*component < 0)
        return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT,
                       "unknown event '%.80s': " CAUSE "no component is named '%.40s'" REMEDY
                       "`tally doctor` lists them",
                       name, prefix);
    return PAPI_OK;
}

static int entry_offer(struct native_entry *entry, int index, const char *name, int code)
{
    const struct component *const component = component_at(index);
    struct meaning *const meaning = calloc(1, sizeof *meaning);
    if (!meaning)
        return fail_memory();
    meaning->native.component = component;
    meaning->native.name = name;
    meaning->native.code = meaning->definition.code = code;
    meaning->definition.name = entry->name;
    int result = component->resolve ? component->resolve(&meaning->native) : NAME_UNKNOWN;
    if (result == PAPI_OK && index == CPU_COMPONENT)
        result = instrument_take_over(&meaning->native);
    if (result == PAPI_OK)
        entry->meaning = meaning;
    else
        meaning_free(meaning);
    return result;
}

/* Starts the component that a name is meant for. */
static int owner_ready(int index, const char *name)
{
    const int result = component_ready(component_at(index));
    if (result == PAPI_OK || result_is_shortage(result))
        return result;
    return fail_within(result == PAPI_EPERM || result == PAPI_ECMP_DISABLED ? result : PAPI_ENOEVNT,
                       "'%.80s' needs the component %s: ", name, component_at(index)->name);
}

/* PAPI_ENOEVNT if this is an uncore name whose PMU or event is not here, and else NAME_UNKNOWN.
 * That component cannot start without a PMU, but its names need nothing from its start. */
static int uncore_objection(const char *name)
{
    struct native native = {.component = component_at(UNCORE_COMPONENT), .name = name};
    const int result = native.component->resolve(&native);
    free(native.encoding);
    free(native.formula);
    return result == PAPI_ENOEVNT || result_is_shortage(result) ? result : NAME_UNKNOWN;
}

/* An objection does not keep the name from the next component. It beats "unknown", and yields to
 * the answer of a component that claims the name. */
static int entry_offer_all(struct native_entry *entry, int code)
{
    struct failure objection;
    int outcome = NAME_UNKNOWN;
    for (int index = 0; index < component_count(); index++) {
        const struct component *const component = component_at(index);
        if (component->claims && !component->claims(entry->name))
            continue;
        int result = owner_ready(index, entry->name);
        if (result == PAPI_OK)
            result = entry_offer(entry, index, entry->name, code);
        else if (index == UNCORE_COMPONENT && result == PAPI_ENOEVNT)
            result = uncore_objection(entry->name);
        else if (!component->claims && index != CPU_COMPONENT && !result_is_shortage(result))
            continue;
        if (result == PAPI_OK || result_is_shortage(result))
            return result;
        if (outcome == NAME_UNKNOWN || component->claims) {
            outcome = result;
            failure_save(&objection);
        }
    }
    return outcome == NAME_UNKNOWN ? outcome : failure_restore(&objection);
}

static int entry_resolve(struct native_entry *entry, int code)
{
    if (entry->meaning)
        return PAPI_OK;
    int index;
    const char *rest;
    int result = native_split_prefix(entry->name, &index, &rest);
    if (result != PAPI_OK)
        return result;
    if (index < 0)
        index = entry->component;
    if (index < 0)
        result = entry_offer_all(entry, code);
    else if ((result = owner_ready(index, entry->name)) == PAPI_OK)
        result = entry_offer(entry, index, rest, code);
    return result;
}

int native_look_up(const char *name, int *code)
{
    int result = entries_ready();
    if (result != PAPI_OK)
        return result;
    if (!*name)
        return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT, "the event's name is empty");
    if (strnlen(name, EVENT_NAME_MAX + 1) > EVENT_NAME_MAX)
        return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT, "the event name '%.40s...' is longer than %d bytes", name,
                       EVENT_NAME_MAX);
    int component;
    const char *rest;
    if ((result = native_split_prefix(name, &component, &rest)) != PAPI_OK)
        return result;
    if (component == CPU_COMPONENT && !strstr(rest, SEPARATOR))
        name = rest;

    int row = name_table_find(&entries, name);
    struct native_entry *const entry = row >= 0 ? entries.rows[row].item : entry_new(name, component);
    if (!entry)
        return fail_memory();
    result = entry_resolve(entry, PAPI_NATIVE_MASK + (row >= 0 ? row : entries.count));
    if (row < 0 && result != PAPI_OK)
        free(entry);
    else if (row < 0 && (row = entry_keep(entry)) < 0)
        result = row;
    if (result == PAPI_OK)
        *code = PAPI_NATIVE_MASK + row;
    return result;
}

static int unknown_fail(const char *name)
{
    return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT, "unknown event" ASIDE(" '%.128s'"), name);
}

int native_find(const char *name, int *code)
{
    const int result = native_look_up(name, code);
    return result == NAME_UNKNOWN ? unknown_fail(name) : result;
}

static bool name_is_out_of_reach(const char *name)
{
    int owner;
    const char *rest;
    if (native_split_prefix(name, &owner, &rest) != PAPI_OK)
        return false;
    for (int index = 0; index < component_count(); index++) {
        const struct component *const component = component_at(index);
        if ((owner >= 0 ? index == owner : component->claims && component->claims(name)) &&
            component_ready(component) != PAPI_OK)
            return true;
    }
    const char *const slash = strchr(rest, '/');
    return (!slash || strchr(slash + 1, '/')) && uncore_objection(rest) == PAPI_ENOEVNT;
}

int native_excuse(const char *name, int result, int *code)
{
    if (result != PAPI_ENOEVNT && result != PAPI_EPERM && result != PAPI_ECMP_DISABLED)
        return result;
    struct failure failure;
    failure_save(&failure);
    if (strlen(name) > EVENT_NAME_MAX || (result == PAPI_ENOEVNT && !name_is_out_of_reach(name)))
        return failure_restore(&failure);
    int row = name_table_find(&entries, name);
    if (row < 0 && (row = entry_keep(entry_new(name, -1))) < 0)
        return row;
    *code = PAPI_NATIVE_MASK + row;
    return PAPI_OK;
}

int native_enrol(int component, const char *name, int *code)
{
    const int result = entries_ready();
    if (result != PAPI_OK)
        return result;
    char full[EVENT_NAME_MAX + 1];
    if (component != CPU_COMPONENT) {
        snprintf(full, sizeof full, "%s" SEPARATOR "%s", component_at(component)->name, name);
        name = full;
    }
    int row = name_table_find(&entries, name);
    if (row < 0 && (row = entry_keep(entry_new(name, component))) < 0)
        return row;
    *code = PAPI_NATIVE_MASK + row;
    return PAPI_OK;
}

const char *native_name(int code)
{
    const struct native_entry *const entry = entry_of(code);
    return entry ? entry->name : NULL;
}

int native_owner(int code)
{
    const struct native_entry *const entry = entry_of(code);
    if (!entry)
        return -1;
    return entry->meaning ? component_index(entry->meaning->native.component) : entry->component;
}

int *native_place(int code)
{
    struct native_entry *const entry = entries.rows[code - PAPI_NATIVE_MASK].item;
    return &entry->place;
}

static int meaning_of(int code, struct meaning **meaning)
{
    struct native_entry *const entry = entry_of(code);
    if (!entry)
        return entries.count ? PAPI_ENOEVNT : PAPI_ENOMEM;
    const int result = entry_resolve(entry, code);
    *meaning = entry->meaning;
    return result == NAME_UNKNOWN ? unknown_fail(entry->name) : result;
}

int native_resolve(int code, const struct native **native)
{
    struct meaning *meaning;
    const int result = meaning_of(code, &meaning);
    if (result == PAPI_OK)
        *native = &meaning->native;
    return result;
}

struct operands {
    const struct definition *definitions[EVENT_TERMS_MAX];
    int count;
};

static int operand_lookup(const char *name, const struct formula **constant, void *context)
{
    (void)constant;
    struct operands *const operands = context;
    const struct definition *definition = NULL;
    int code, result = native_find(name, &code);
    if (result != PAPI_OK || (result = native_define(code, &definition)) != PAPI_OK)
        return result;
    for (int i = 0; i < operands->count; i++)
        if (operands->definitions[i] == definition)
            return i;
    if (operands->count == EVENT_TERMS_MAX)
        return fail(PAPI_ECOUNT, "the formula names more than %d events", EVENT_TERMS_MAX);
    operands->definitions[operands->count] = definition;
    return operands->count++;
}

int native_compose(struct definition *definition, const char *text)
{
    static int nesting;
    if (nesting == NESTING_MAX)
        return fail(PAPI_EBUG, "'%.80s' is defined in terms of itself", definition->name);
    struct operands operands = {.count = 0};
    struct formula *formula = NULL;
    nesting++;
    int result = formula_compile(text, FORMULA_INFIX, operand_lookup, &operands, &formula);
    nesting--;
    if (result == PAPI_OK)
        result = definition_compose(definition, formula, operands.definitions, operands.count);
    free(formula);
    return result;
}

int native_define(int code, const struct definition **definition)
{
    struct meaning *meaning;
    int result = meaning_of(code, &meaning);
    if (result != PAPI_OK)
        return result;
    if (!meaning->definition.term_count) {
        if (!meaning->native.formula)
            meaning->definition.terms[meaning->definition.term_count++] = &meaning->native;
        else if ((result = native_compose(&meaning->definition, meaning->native.formula)) != PAPI_OK)
            return result;
        meaning->definition.data_type = meaning->native.data_type;
        meaning->definition.description = meaning->native.description;
        meaning->definition.units = meaning->native.units;
        meaning->definition.role = meaning->native.role;
    }
    *definition = &meaning->definition;
    return PAPI_OK;
}

void natives_shutdown(void)
{
    for (int row = 0; row < entries.count; row++) {
        struct native_entry *const entry = entries.rows[row].item;
        meaning_free(entry->meaning);
        entry->meaning = NULL;
        entry->place = 0;
    }
}
