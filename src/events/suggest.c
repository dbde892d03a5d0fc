#include "events/suggest.h"

#include "components/perf_event/names.h"
#include "components/registry.h"
#include "events/catalog.h"
#include "events/preset.h"
#include "events/user.h"
#include "os/failure.h"
#include "os/text.h"

#include <stdio.h>
#include <string.h>

enum { NAME_SIZE = PAPI_MAX_STR_LEN };

struct search {
    const char *wanted;
    int length;
    int distance; /* of the best so far; at first, one more than is worth offering */
    char best[2 * NAME_SIZE];
};

/* Letter case and the choice of punctuation are not differences. */
static char letter_fold(char c)
{
    return (char)(c == '-' || c == '.' || c == ':' ? '_' : text_lower(c));
}

static bool letters_match(char left, char right)
{
    return letter_fold(left) == letter_fold(right);
}

static int least(int left, int right)
{
    return left < right ? left : right;
}

/* Insertions, deletions, changes and swaps of neighbours; or `limit` if it takes that many. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length, int limit)
{
    unsigned char rows[3][NAME_SIZE] = {{0}};
    for (int j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        unsigned char *const row = rows[i % 3];
        const unsigned char *const last = rows[(i + 2) % 3], *const older = rows[(i + 1) % 3];
        int lowest = row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            row[j] = least(least(last[j], row[j - 1]) + 1, last[j - 1] + !letters_match(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && letters_match(a[i - 1], b[j - 2]) && letters_match(a[i - 2], b[j - 1]))
                row[j] = least(row[j], older[j - 2] + 1);
            lowest = least(lowest, row[j]);
        }
        if (lowest >= limit)
            return limit;
    }
    return rows[a_length % 3][b_length];
}

static bool search_improve(struct search *search, const char *candidate, size_t size)
{
    const int length = (int)size;
    if (length >= NAME_SIZE || length - search->length >= search->distance ||
        search->length - length >= search->distance)
        return false;
    const int distance = edit_distance(search->wanted, search->length, candidate, length, search->distance);
    if (distance >= search->distance)
        return false;
    search->distance = distance;
    return true;
}

/* People leave out "perf::", "PAPI_" and unit masks. */
static int search_visit(const char *full_name, void *context)
{
    struct search *const search = context;
    const char *const separator = strstr(full_name, ":::");
    const char *const name = separator ? separator + 3 : full_name;
    const char *const colons = strstr(name, "::");
    const char *const tail = colons ? colons + 2 : text_after(name, "PAPI_");
    const char *const short_name = tail ? tail : name;
    const char *const mask = strchr(short_name, ':');
    bool nearer = search_improve(search, name, strlen(name));
    nearer |= tail && search_improve(search, tail, strlen(tail));
    nearer |= mask && search_improve(search, short_name, mask - short_name);
    if (nearer)
        snprintf(search->best, sizeof search->best, "%s", full_name);
    return PAPI_OK;
}

static void search_run(struct search *search, int only)
{
    for (int i = 0; only < 0 && i < PRESET_COUNT; i++)
        search_visit(preset_meaning(i)->name, search);
    for (int i = 0; only < 0 && i < user_event_count(); i++)
        search_visit(user_event_of(PAPI_UE_MASK + i)->definition.name, search);
    for (int index = 0; index < component_count(); index++) {
        const struct component *const component = component_at(index);
        /* A component that can tell that the name is not its own is not started for this. */
        const bool wanted =
            only >= 0 ? index == only : !component->claims || component->claims(search->wanted);
        if (wanted)
            catalog_visit_natives(index, search_visit, search);
    }
}

/* The length of "cycles" in "cycles:uk" or "cycles:u=1". */
static int stem_length(const char *name)
{
    int length = (int)strnlen(name, NAME_SIZE);
    for (int at = length - 1; at > 0; at--) {
        const int suffix = length - at - 1;
        if (name[at] == ':' &&
            (memchr(name + at, '=', suffix) || (int)strspn(name + at + 1, "ukhp") >= suffix))
            length = at;
    }
    return length;
}

int suggest_fail(const char *name, const char *bare, int component)
{
    char stem[NAME_SIZE + 1];
    struct search search = {.wanted = stem, .length = stem_length(bare)};
    snprintf(stem, sizeof stem, "%.*s", search.length, bare);
    search.distance = least(search.length / 3, 6) + 1;
    if (search.length < NAME_SIZE)
        search_run(&search, component);
    char offer[3 * NAME_SIZE] = "`tally list` shows what can be counted here";
    if (search.best[0])
        snprintf(offer, sizeof offer, "did you mean '%s'?", search.best);
    const char *const hint = component > 0 ? "" : perf_names_hint();
    return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT, "unknown event" ASIDE(" '%.128s'") REMEDY "%s%s%s", name,
                   hint + strspn(hint, "; "), hint[0] ? "; " : "", offer);
}
