/* Keeps users' events. An operand is bound when its line is read, and a name that has been
 * used cannot be defined again, so no cycle can form. */
#include "events/user.h"

#include "events/native.h"
#include "events/preset_catalog.h"
#include "events/preset_meanings.h"
#include "os/failure.h"
#include "os/name_table.h"
#include "os/text.h"

#include <stdlib.h>
#include <string.h>

struct user_slot {
    struct user_event *event;
    bool used; /* as an operand */
};

static struct name_table slots = {.any_case = true};
static struct user_slot preset_slots[PRESET_COUNT];

static struct user_slot *slot_of(int code)
{
    const int index = code & PAPI_UE_AND_MASK;
    if (IS_PRESET(code))
        return index < PRESET_COUNT ? &preset_slots[index] : NULL;
    return IS_USER_DEFINED(code) && index < slots.count ? slots.rows[index].item : NULL;
}

int user_event_count(void)
{
    return slots.count;
}

bool user_event_find(const char *name, int *code)
{
    const int row = name_table_find(&slots, name);
    if (row >= 0)
        *code = PAPI_UE_MASK + row;
    return row >= 0;
}

const struct user_event *user_event_of(int code)
{
    const struct user_slot *const slot = slot_of(code);
    return slot ? slot->event : NULL;
}

int user_or_library_define(int code, const struct definition **definition)
{
    if (IS_NATIVE(code))
        return native_define(code, definition);
    const struct user_event *const user = user_event_of(code);
    if (!user)
        return preset_catalog_owner(code) >= 0 ? preset_catalog_define(code, definition)
                                               : definition_fail_code(code);
    if (user->failure) {
        failure_restore(user->failure);
        return fail_within(user->failure->code, "%s is unavailable: ", user->definition.name);
    }
    *definition = &user->definition;
    return PAPI_OK;
}

static void event_free(struct user_event *event)
{
    while (event) {
        struct user_event *const replaced = event->replaced;
        definition_release(&event->definition);
        free(event->failure);
        free(event);
        event = replaced;
    }
}

/* The event and its strings, in one block. */
static struct user_event *event_new(const struct user_request *request, int code)
{
    const char *strings[] = {request->name,
                             request->source,
                             request->notes.short_description,
                             request->notes.description,
                             request->notes.note,
                             request->notes.units};
    enum { COUNT = sizeof strings / sizeof *strings };
    size_t size = 0;
    for (int i = 0; i < COUNT; i++)
        size += strings[i] ? strlen(strings[i]) + 1 : 0;
    struct user_event *const event = calloc(1, sizeof *event + size);
    if (!event)
        return NULL;
    char *space = (char *)(event + 1);
    for (int i = 0; i < COUNT; i++) {
        char *const copy = space;
        if (strings[i]) {
            space = stpcpy(copy, strings[i]) + 1;
            strings[i] = copy;
        }
    }
    event->definition.code = code;
    event->definition.name = IS_PRESET(code) ? preset_meaning(code & PAPI_UE_AND_MASK)->name : strings[0];
    event->source = strings[1];
    event->notes = (struct user_notes){strings[2], strings[3], strings[4], strings[5]};
    return event;
}

/* An operand that this machine lacks is no fault of the line: the event is kept, as unavailable. */
static int event_compose(struct user_event *event, const struct user_request *request)
{
    const struct definition *operands[EVENT_TERMS_MAX];
    for (int i = 0; i < request->operand_count; i++) {
        const struct user_event *const inner = user_event_of(request->operands[i]);
        if (request->operands[i] == event->definition.code)
            return fail(PAPI_EINVAL, "'%s' is defined in terms of itself, which is a cycle", request->name);
        if (inner && inner->nesting > event->nesting)
            event->nesting = inner->nesting;
    }
    if (++event->nesting > USER_NESTING_MAX)
        return fail(PAPI_EINVAL, "'%s' nests events more than %d deep", request->name, USER_NESTING_MAX);
    for (int i = 0; i < request->operand_count; i++) {
        const int result = user_or_library_define(request->operands[i], &operands[i]);
        if (result == PAPI_OK)
            continue;
        if (result_is_shortage(result))
            return result;
        if (!(event->failure = malloc(sizeof *event->failure)))
            return fail_memory();
        failure_save(event->failure);
        return PAPI_OK;
    }
    struct definition *const definition = &event->definition;
    const int result = definition_compose(definition, request->formula, operands, request->operand_count);
    const struct user_notes *const notes = &event->notes;
    if (notes->description || notes->short_description)
        definition->description = notes->description ? notes->description : notes->short_description;
    if (notes->units)
        definition->units = notes->units;
    if (preset_catalog_role(definition->code))
        definition->role = preset_catalog_role(definition->code);
    return result;
}

static int name_check(const char *name)
{
    if (strlen(name) >= PAPI_MAX_STR_LEN)
        return fail(PAPI_EINVAL, "the name '%.40s...' is longer than %d bytes", name, PAPI_MAX_STR_LEN - 1);
    struct decimal number;
    const char *const end = text_to_decimal(name, &number);
    if (!*name || (end && !*end))
        return fail(PAPI_EINVAL, "the event needs a name, other than a number");
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c <= ' ' || strchr("|{},\"\x7f", *c))
            return fail(PAPI_EINVAL, "the name '%s' has a space, a control character or one of | { } , \"",
                        name);
    return PAPI_OK;
}

/* The code that the request defines: a preset's, an earlier event's, or the next free one. */
static int code_choose(const struct user_request *request, int *code)
{
    const int preset = preset_find(request->name);
    if (preset < 0 && preset_catalog_find(request->name, code))
        return fail(PAPI_EINVAL, "'%s' is a component's preset" REMEDY "choose another name", request->name);
    if (preset >= 0 && !request->as_preset)
        return fail(PAPI_EINVAL,
                    "'%s' is a preset" REMEDY "choose another name, or redefine it on a PRESET line",
                    request->name);
    if (preset >= 0)
        *code = PAPI_PRESET_MASK + preset;
    else if (!user_event_find(request->name, code))
        *code = PAPI_UE_MASK + slots.count;
    if (*code == PAPI_UE_MASK + USER_EVENTS_MAX)
        return fail(PAPI_ECOUNT, "there are already %d user-defined events", USER_EVENTS_MAX);
    return PAPI_OK;
}

static int slot_fill(struct user_slot *slot, struct user_event *event)
{
    if (!slot) {
        slot = calloc(1, sizeof *slot);
        if (!slot || name_table_add(&slots, event->definition.name, slot) < 0) {
            free(slot);
            return fail_memory();
        }
    }
    event->replaced = slot->event;
    slot->event = event;
    return PAPI_OK;
}

int user_event_add(const struct user_request *request)
{
    int code, result = name_check(request->name);
    if (result != PAPI_OK || (result = code_choose(request, &code)) != PAPI_OK)
        return result;
    struct user_slot *const slot = slot_of(code);
    if (slot && slot->used) {
        if (slot->event && strcmp(slot->event->source, request->source) == 0)
            return PAPI_OK;
        return fail(PAPI_EINVAL,
                    "'%s' cannot be defined again once another event uses it, as that could form "
                    "a cycle",
                    request->name);
    }
    struct user_event *const event = event_new(request, code);
    if (!event)
        return fail_memory();
    if ((result = event_compose(event, request)) != PAPI_OK || (result = slot_fill(slot, event)) != PAPI_OK) {
        event_free(event);
        return result;
    }
    for (int i = 0; i < request->operand_count; i++) {
        struct user_slot *const operand = slot_of(request->operands[i]);
        if (operand)
            operand->used = true;
    }
    return PAPI_OK;
}

static void slot_free(void *item)
{
    struct user_slot *const slot = item;
    event_free(slot->event);
    free(slot);
}

void user_events_shutdown(void)
{
    name_table_clear(&slots, slot_free);
    for (int i = 0; i < PRESET_COUNT; i++) {
        event_free(preset_slots[i].event);
        preset_slots[i] = (struct user_slot){0};
    }
}
