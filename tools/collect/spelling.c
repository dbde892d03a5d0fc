#include "collect/spelling.h"

#include "common/alloc.h"
#include "common/message.h"

#include <stdlib.h>
#include <string.h>

/* Modifiers follow a PMU's terms directly, and a plain name after a colon. */
static char *with_modifiers(const char *name, const char *modifiers)
{
    const bool is_joined = !*modifiers || name[strlen(name) - 1] == '/';
    return xasprintf("%s%s%s", name, is_joined ? "" : ":", modifiers);
}

bool spelling_split_group(const char *word, struct event_list *members, bool *is_weak)
{
    *is_weak = false;
    if (*word != '{') {
        event_list_add(members, word);
        return true;
    }
    const char *const end = strrchr(word, '}');
    if (!end || (end[1] && end[1] != ':'))
        return !message_error("'%s' is not a group; write one as in {cycles,instructions}:u", word);
    char *const inner = xstrndup(word + 1, end - word - 1), *const modifiers = xstrdup(end + 1 + !!end[1]);
    char *const weak = strchr(modifiers, 'W');
    if ((*is_weak = weak))
        memmove(weak, weak + 1, strlen(weak));
    const bool ok = event_list_split(members, inner) || !message_error("'%s' has an empty name", word);
    for (size_t i = 0; i < members->count; i++) {
        char *const bare = members->names[i];
        members->names[i] = with_modifiers(bare, modifiers);
        free(bare);
    }
    free(inner);
    free(modifiers);
    return ok;
}

char *spelling_take_label(const char *word, char **label)
{
    static const char key[] = "name=";
    const char *const open = strchr(word, '/'), *const close = strrchr(word, '/');
    *label = NULL;
    if (open == close || open == word)
        return xstrdup(word);
    const char *term = open + 1;
    while (term < close && strncmp(term, key, strlen(key)) != 0)
        term += strcspn(term, ",/") + 1;
    const char *before = close, *after = close; /* the ends of what is left out */
    if (term < close) {
        const char *const value = term + strlen(key), *const quote = strchr(value + 1, '\'');
        const bool is_quoted = *value == '\'' && quote && quote < close;
        after = is_quoted ? quote + 1 : value + strcspn(value, ",/");
        if (after > value + 2 * is_quoted)
            *label = xstrndup(value + is_quoted, after - value - 2 * is_quoted);
        before = term - (*after != ',' && term > open + 1);
        after += *after == ',';
    }
    if (before > open + 1 || after < close)
        return xasprintf("%.*s%s", (int)(before - word), word, after);
    /* With no term left, what stands before the slashes is an event and not a PMU. */
    char *const bare = xstrndup(word, open - word), *const name = with_modifiers(bare, close + 1);
    free(bare);
    return name;
}

bool spelling_is_event(const char *name, const char *event)
{
    const size_t length = strcspn(name, ":");
    const char *const modifiers = name + length + (name[length] == ':');
    return strlen(event) == length && strncmp(name, event, length) == 0 &&
           !modifiers[strspn(modifiers, "ukhIGHpPSDWeb")];
}

char *spelling_complete_cache(const char *name)
{
    static const char *const caches[] = {"l1d",    "l1i", "LLC", "L2",  "dTLB", "iTLB",
                                         "branch", "bpu", "btb", "bpc", "node"};
    for (size_t i = 0; i < COUNT_OF(caches); i++)
        if (spelling_is_event(name, caches[i]))
            return xasprintf("%s-loads%s", caches[i], name + strlen(caches[i]));
    return xstrdup(name);
}
