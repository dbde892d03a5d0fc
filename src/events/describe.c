/* Fills PAPI_event_info_t. Clients tell the kinds of event apart by `count` and `derived`. */
#include "components/registry.h"
#include "events/catalog.h"
#include "events/event.h"
#include "events/native.h"
#include "events/preset_catalog.h"
#include "events/user.h"
#include "events/user_file.h"
#include "os/failure.h"
#include "os/lock.h"

#include <stdio.h>
#include <string.h>

#define FIELD_SET(field, text) field_set(field, sizeof(field), text)

/* Cuts a long text between characters, so that it stays valid UTF-8. */
static void field_set(char *field, size_t size, const char *text)
{
    if (!text)
        return;
    size_t length = strnlen(text, size - 1);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    *(char *)mempcpy(field, text, length) = '\0';
}

static void note_append(PAPI_event_info_t *info, const char *sentence)
{
    const size_t length = strlen(info->note);
    snprintf(info->note + length, sizeof info->note - length, "%s%s", length ? "; " : "", sentence);
}

static void source_describe(const struct native *native, PAPI_event_info_t *info)
{
    info->component_index = component_index(native->component);
    info->location = native->location;
    if (native->gauge) {
        info->value_type = PAPI_VALUETYPE_ABSOLUTE;
        info->timescope = PAPI_TIMESCOPE_POINT;
    }
}

/* The first sentence, or as many of its words as fit. */
static void summary_set(PAPI_event_info_t *info)
{
    FIELD_SET(info->short_descr, info->long_descr);
    char *end = strstr(info->short_descr, ". ");
    const char next = info->long_descr[strlen(info->short_descr)];
    if (!end && next && next != ' ')
        end = strrchr(info->short_descr, ' ');
    if (end)
        *end = '\0';
}

static int native_describe(int code, PAPI_event_info_t *info)
{
    const struct native *native;
    const int result = native_resolve(code, &native);
    if (result != PAPI_OK)
        return result;
    source_describe(native, info);
    FIELD_SET(info->long_descr, native->description);
    /* Programs look for the kernel's name here, to tell software events from the rest. */
    const size_t length = strlen(info->long_descr);
    if (native->kernel_name[0])
        snprintf(info->long_descr + length, sizeof info->long_descr - length, " The kernel calls it %s.",
                 native->kernel_name);
    FIELD_SET(info->units, native->units);
    summary_set(info);
    info->data_type = native->data_type;
    return PAPI_OK;
}

static const char *derivation_name(const struct definition *definition)
{
    if (!definition->formula)
        return "NOT_DERIVED";
    if (formula_is_first_term(definition->formula))
        return "DERIVED_CMPD";
    if (formula_is_chain(definition->formula, '+', definition->term_count))
        return "DERIVED_ADD";
    return formula_is_chain(definition->formula, '-', definition->term_count) ? "DERIVED_SUB"
                                                                              : "DERIVED_POSTFIX";
}

static void terms_describe(const struct definition *definition, PAPI_event_info_t *info)
{
    const struct formula *const formula = definition->formula;
    source_describe(definition->terms[0], info);
    info->data_type = definition->data_type;
    FIELD_SET(info->derived, derivation_name(definition));
    if (formula && !formula_print(formula, info->postfix, sizeof info->postfix))
        note_append(info, "the formula is too long to show");
    if (definition->term_count > PAPI_MAX_INFO_TERMS)
        note_append(info, "it has more native events than can be shown");
    for (int i = 0; i < definition->term_count && i < PAPI_MAX_INFO_TERMS; i++, info->count++) {
        info->code[i] = definition->terms[i]->code;
        FIELD_SET(info->name[i], native_name(definition->terms[i]->code));
    }
    FIELD_SET(info->units, definition->units);
}

static int derived_describe(int code, PAPI_event_info_t *info)
{
    const struct user_event *const user = user_event_of(code);
    if (IS_PRESET(code)) {
        const struct component_preset label = preset_catalog_label(code);
        info->component_index = preset_catalog_owner(code);
        FIELD_SET(info->short_descr, label.short_description);
        FIELD_SET(info->long_descr, label.description);
        info->event_type = label.categories;
    }
    if (user) {
        FIELD_SET(info->short_descr, user->notes.short_description);
        FIELD_SET(info->long_descr, user->notes.description);
        FIELD_SET(info->units, user->notes.units);
        if (!info->long_descr[0])
            FIELD_SET(info->long_descr, user->notes.short_description);
        if (!info->short_descr[0])
            summary_set(info);
    }
    const struct definition *definition;
    const int result = event_query(code);
    if (result == PAPI_OK)
        FIELD_SET(info->note, user ? user->notes.note : preset_catalog_note(code));
    else
        FIELD_SET(info->note, failure_text());
    /* Terms that do not fit on the counters together can still take turns. */
    if ((result == PAPI_OK || result == PAPI_ECNFLCT) && event_define(code, &definition) == PAPI_OK)
        terms_describe(definition, info);
    else
        FIELD_SET(info->derived, "NOT_DERIVED");
    return result_is_shortage(result) ? result : PAPI_OK;
}

int event_describe(int code, PAPI_event_info_t *info)
{
    lock_take(LOCK_CATALOG);
    if (!IS_NATIVE(code))
        user_events_ready();
    const char *const name = catalog_name(code);
    int result = name ? PAPI_OK : failure_code();
    if (name) {
        memset(info, 0, sizeof *info);
        info->event_code = code;
        FIELD_SET(info->symbol, name);
        result = IS_NATIVE(code) ? native_describe(code, info) : derived_describe(code, info);
    }
    lock_release(LOCK_CATALOG);
    return result;
}
