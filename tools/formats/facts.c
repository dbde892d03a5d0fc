#include "formats/facts.h"

#include "common/alloc.h"
#include "common/json.h"

#include <string.h>

static const struct {
    int domain;
    const char *word;
} modes[] = {{PAPI_DOM_USER, "user"}, {PAPI_DOM_KERNEL, "kernel"}, {PAPI_DOM_SUPERVISOR, "hypervisor"}};

/* Sets `field` to the value that `name_of` calls `word`. `found` says whether there is one. */
#define WORD_PARSE(field, name_of, word, found)                                                              \
    for (int value = 0; !(found) && name_of(value); value++)                                                 \
        if (((found) = strcmp(name_of(value), word) == 0))                                                   \
    (field) = value

bool fact_set(struct metric *metric, const char *key, const char *word, bool *is_unknown)
{
    bool found = false;
    if (strcmp(key, "scope") == 0) {
        WORD_PARSE(metric->scope, tally_scope_name, word, found);
    } else if (strcmp(key, "aggregation") == 0) {
        WORD_PARSE(metric->aggregation, tally_aggregation_name, word, found);
    } else if (strcmp(key, "basis") == 0) {
        WORD_PARSE(metric->basis, tally_basis_name, word, found);
    } else if (strcmp(key, "role") == 0) {
        WORD_PARSE(metric->role, tally_role_name, word, found);
        return true;
    } else {
        for (size_t i = 0; strcmp(key, "modes") == 0 && i < COUNT_OF(modes); i++)
            metric->modes |= strcmp(modes[i].word, word) == 0 ? modes[i].domain : 0;
        return strcmp(key, "modes") == 0;
    }
    *is_unknown |= !found;
    return true;
}

void facts_visit(const struct metric *metric, fact_visitor *visit, void *context)
{
    visit("scope", tally_scope_name(metric->scope), context);
    visit("aggregation", tally_aggregation_name(metric->aggregation), context);
    visit("role", tally_role_name(metric->role), context);
    visit("basis", tally_basis_name(metric->basis), context);
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (metric->modes & modes[i].domain)
            visit("modes", modes[i].word, context);
    if (*metric->formula)
        visit("formula", metric->formula, context);
}

static void member_add(const char *key, const char *word, void *object)
{
    if (strcmp(key, "modes") != 0) {
        json_object_set_new(object, key, json_text(word));
        return;
    }
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    json_array_append_new(json_object_get(object, key), json_text(word));
}

json_t *facts_json(json_t *object, const struct metric *metric)
{
    facts_visit(metric, member_add, object);
    return object;
}

json_t *notes_json(const struct model *model)
{
    json_t *const notes = json_array();
    for (uint32_t i = 0; i < model->notes.count; i++)
        json_array_append_new(notes, json_text(note_at(model, i)));
    return notes;
}

json_t *range_json(json_t *object, struct estimate_range range)
{
    if (!isnan(range.low)) {
        json_set(object, "low", isfinite(range.low) ? json_double(range.low) : json_null());
        json_set(object, "high", isfinite(range.high) ? json_double(range.high) : json_null());
    }
    return object;
}
