#include "views/source_match.h"

#include "common/alloc.h"
#include "common/message.h"
#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { SUGGESTIONS_MAX = 5 };

enum closeness { UNRELATED, CONTAINS, AFTER_SCOPE, WHOLE };

/* Whether what follows only says which function of that name it is. A lambda's name goes on with "::". */
static bool ends_name(const char *rest)
{
    if (*rest == '(' || *rest == '<' || *rest == '[') {
        int depth = 0;
        for (; *rest && (depth > 0 || strncmp(rest, "::", 2) != 0); rest++)
            depth += (strchr("(<[", *rest) != NULL) - (strchr(")>]", *rest) != NULL);
        return !*rest;
    }
    static const char *const starts[] = {" [", "._omp_fn.", ".omp_outlined", "::<", " /", ":/", " const"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(rest, starts[i], strlen(starts[i])) == 0)
            return true;
    return !*rest;
}

static enum closeness closeness_of(const char *name, const char *typed)
{
    const size_t length = strlen(typed);
    int depth = 0;
    for (const char *at = name; *at; at++) {
        const bool starts_word =
            at == name || (!isalnum((unsigned char)at[-1]) && at[-1] != '_' && at[-1] != '/');
        if (depth <= 0 && starts_word && strncmp(at, typed, length) == 0 && ends_name(at + length))
            return at == name ? WHOLE : AFTER_SCOPE;
        depth += (strchr("(<[", *at) != NULL) - (strchr(")>]", *at) != NULL);
    }
    return strcasestr(name, typed) ? CONTAINS : UNRELATED;
}

static int by_cost(const void *a, const void *b)
{
    const struct function_match *x = a, *y = b;
    if (x->cost != y->cost)
        return x->cost > y->cost ? -1 : 1;
    return (x->function > y->function) - (x->function < y->function);
}

/* Every function, costliest first. */
static struct function_match *functions_list(const struct call_tree *calls, size_t *count)
{
    struct hashset set = HASHSET_OF(struct function_match, cost);
    for (uint32_t call = 1; call < calls->nodes.count; call++) {
        const struct site *const site = site_at(calls, call_at(calls, call)->site);
        const uint32_t number = hashset_add(&set, &(struct function_match){site->function, site->module, 0});
        ((struct function_match *)set.items)[number].cost += total_of(calls, call)[calls->model->main_metric];
    }
    struct function_match *const functions = xcalloc(set.count + 1, sizeof *functions);
    if ((*count = set.count))
        qsort(memcpy(functions, set.items, set.count * sizeof *functions), set.count, sizeof *functions,
              by_cost);
    hashset_free(&set);
    return functions;
}

static void mismatch_explain(const struct model *model, const struct function_match *functions, size_t count,
                             const char *typed, bool contain_it)
{
    const char **const names = xcalloc(count + 1, sizeof(void *));
    char *list = NULL;
    for (size_t i = 0; i < count; i++) {
        names[i] = text_of(model, functions[i].function);
        if (contain_it && i < SUGGESTIONS_MAX)
            text_append(&list, "' or '", names[i]);
    }
    const char *const nearest = list ? list : text_nearest(typed, names, count);
    if (nearest)
        message_error("no function called '%s' has samples; did you mean '%s'?", typed, nearest);
    else
        message_error("no function called '%s' has samples; --min 0 lists those that do", typed);
    free(list);
    free(names);
}

struct function_match *functions_match(const struct call_tree *calls, const char *typed, size_t *count)
{
    size_t all;
    struct function_match *const functions = functions_list(calls, &all);
    enum closeness best = UNRELATED;
    *count = 0;
    for (size_t i = 0; i < all; i++) {
        const enum closeness closeness = closeness_of(text_of(calls->model, functions[i].function), typed);
        if (closeness > best) {
            best = closeness;
            *count = 0;
        }
        if (closeness == best)
            functions[(*count)++] = functions[i];
    }
    if (best >= AFTER_SCOPE)
        return functions;
    mismatch_explain(calls->model, functions, *count, typed, best == CONTAINS);
    free(functions);
    return NULL;
}
