/* What may follow a name: libpfm4's :u:k=0:period=1000, and perf's letters, as in :ukp. */
#include "components/perf_event/names_parts.h"
#include "os/failure.h"
#include "os/text.h"

#include <limits.h>
#include <string.h>

enum modifier {
    USER,
    KERNEL,
    HYPERVISOR,
    GUEST,
    HOST,
    EXCLUSIVE,
    PINNED,
    PRECISE,
    CPU,
    PERIOD,
    FREQUENCY,
    COUNT
};

static const struct {
    char word[8];
    char letter;
    uint64_t most;
} modifiers[COUNT] = {
    {"u", 'u', 1},          {"k", 'k', 1},
    {"h", 'h', 1},          {"mg", 'G', 1},
    {"mh", 'H', 1},         {"excl", 'e', 1},
    {"pinned", 'D', 1},     {"precise", 'p', 3},
    {"cpu", 0, INT_MAX},    {"period", 0, LLONG_MAX},
    {"freq", 0, LLONG_MAX},
};

static void modifier_set(struct naming *naming, enum modifier modifier, uint64_t value)
{
    static const int domains[] = {PAPI_DOM_USER, PAPI_DOM_KERNEL, PAPI_DOM_SUPERVISOR};
    switch (modifier) {
    case USER:
    case KERNEL:
    case HYPERVISOR:
        *(value ? &naming->domains_on : &naming->domains_off) |= domains[modifier];
        break;
    case GUEST:
    case HOST:
        *(modifier == GUEST ? &naming->guest : &naming->host) = value ? 1 : -1;
        break;
    case EXCLUSIVE:
        naming->encoding.exclusive = value;
        break;
    case PRECISE:
        naming->encoding.precise = (uint8_t)value;
        break;
    case CPU:
        naming->encoding.cpu = (int)value;
        break;
    default:
        /* The set decides on pinning, and PAPI_overflow on the period. */
        break;
    }
}

static int letters_apply(struct naming *naming, const char *text, size_t length, bool as_perf)
{
    /* perf's P, S, W and b change how it samples or reads an event, and not what the event counts. */
    if (length == 0 || strspn(text, as_perf ? "ukhpeGHDUKPSWb" : "ukhp") < length)
        return NAME_UNKNOWN;
    unsigned precise = 0;
    for (const char *letter = text; letter < text + length; letter++) {
        const char c = (char)(*letter == 'U' || *letter == 'K' ? text_lower(*letter) : *letter);
        if (c == 'p' && ++precise > modifiers[PRECISE].most)
            return fail(PAPI_EATTR, "'%.80s' has more than three p's", naming->native->name);
        for (enum modifier modifier = 0; modifier < COUNT; modifier++)
            if (modifiers[modifier].letter == c)
                modifier_set(naming, modifier, c == 'p' ? precise : 1);
    }
    return PAPI_OK;
}

/* libpfm4 takes y, n, t and f for a flag. */
static bool value_read(const char *text, const char *end, uint64_t most, uint64_t *value)
{
    if (most == 1 && end == text + 1 && strchr("ytnf", text_lower(*text))) {
        *value = strchr("yt", text_lower(*text)) != NULL;
        return true;
    }
    return text_to_unsigned(text, 0, value) == end && *value <= most;
}

int modifier_apply(struct naming *naming, const char *text, size_t length, bool as_perf)
{
    const int result = letters_apply(naming, text, length, as_perf);
    if (result != NAME_UNKNOWN)
        return result;
    const char *const equals = memchr(text, '=', length);
    for (enum modifier modifier = 0; modifier < COUNT; modifier++) {
        if (!text_spells(text, equals ? (size_t)(equals - text) : length, modifiers[modifier].word))
            continue;
        uint64_t value = 1;
        if (!equals && modifier >= CPU)
            return NAME_UNKNOWN;
        if (equals && !value_read(equals + 1, text + length, modifiers[modifier].most, &value))
            return fail(PAPI_EATTR, "in '%.80s', %s takes a number from 0 to %llu", naming->native->name,
                        modifiers[modifier].word, (unsigned long long)modifiers[modifier].most);
        modifier_set(naming, modifier, value);
        return PAPI_OK;
    }
    return NAME_UNKNOWN;
}

int modifier_fail(const struct naming *naming, const char *text, size_t length)
{
    return fail(PAPI_EATTR,
                "'%.80s' has the unknown mask or modifier '%.*s'" REMEDY
                "the modifiers are u, k, h, mg, mh, excl, pinned, precise=N, cpu=N, period=N and freq=N",
                naming->native->name, length < 40 ? (int)length : 40, text);
}

int modifiers_apply(struct naming *naming, const char *text, bool as_perf)
{
    while (*text) {
        text += *text == ':';
        const size_t length = strcspn(text, ":");
        const int result = modifier_apply(naming, text, length, as_perf);
        if (result == NAME_UNKNOWN)
            return modifier_fail(naming, text, length);
        if (result != PAPI_OK)
            return result;
        text += length;
    }
    return PAPI_OK;
}

int modifiers_finish(struct naming *naming)
{
    struct perf_encoding *const encoding = &naming->encoding;
    const int usual = PAPI_DOM_USER | PAPI_DOM_KERNEL;
    const bool chooses = naming->domains_on || (naming->domains_off & usual);
    if (chooses)
        encoding->domain = (naming->domains_on ? naming->domains_on : usual) & ~naming->domains_off;
    encoding->exclude_guest = naming->guest < 0 || (!naming->guest && naming->host > 0);
    encoding->exclude_host = naming->host < 0 || (!naming->host && naming->guest > 0);
    if ((chooses && !encoding->domain) || (encoding->exclude_guest && encoding->exclude_host))
        return fail(PAPI_EATTR, "the modifiers of '%.80s' leave nothing to count", naming->native->name);
    return PAPI_OK;
}
