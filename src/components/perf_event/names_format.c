/* Encodes "event=0x3c,umask=1" through a PMU's format/ and events/ folders in sysfs. */
#include "components/perf_event/names_parts.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/text.h"

#include <errno.h>
#include <float.h>
#include <stdio.h>
#include <string.h>

enum { TERM_SIZE = PAPI_MAX_STR_LEN };

static uint64_t *field_find(struct perf_lane *lane, const char *name, size_t length)
{
    if (text_spells(name, length, "config"))
        return &lane->config;
    if (text_spells(name, length, "config1"))
        return &lane->config1;
    return text_spells(name, length, "config2") ? &lane->config2 : NULL;
}

/* "0-7,32-35" as a mask; 0 if it is malformed. */
static uint64_t ranges_read(const char *text)
{
    for (uint64_t mask = 0;; text++) {
        uint64_t first, last;
        if (!(text = text_to_unsigned(text, 10, &first)))
            return 0;
        last = first;
        if (*text == '-' && !(text = text_to_unsigned(text + 1, 10, &last)))
            return 0;
        if (first > last || last > 63)
            return 0;
        mask |= UINT64_MAX >> (63 - last) & UINT64_MAX << first;
        if (*text != ',')
            return *text ? 0 : mask;
    }
}

int format_place(const char *format, const char *term, uint64_t value, struct perf_lane *lane)
{
    const size_t length = strcspn(format, ":");
    const uint64_t mask = format[length] ? ranges_read(format + length + 1) : 0;
    uint64_t *const field = field_find(lane, format, length);
    if (mask && !field && value == 0)
        return PAPI_OK;
    if (!mask || !field)
        return fail(PAPI_ENOSUPP,
                    "the term '%.40s' has the format '%.40s', which is not one that Tally can encode", term,
                    format);
    uint64_t placed = 0, rest = value;
    for (uint64_t bits = mask; bits; bits &= bits - 1, rest >>= 1)
        placed |= rest & 1 ? bits & -bits : 0;
    if (rest)
        return fail(PAPI_EATTR, "%.40s=%#llx does not fit: the PMU has %d bits for it", term,
                    (unsigned long long)value, __builtin_popcountll(mask));
    *field = (*field & ~mask) | placed;
    return PAPI_OK;
}

/* Safe to put in a path. */
static bool word_copy(char word[TERM_SIZE], const char *text, size_t length)
{
    if (length == 0 || length >= TERM_SIZE || *text == '.' || memchr(text, '/', length))
        return false;
    *(char *)mempcpy(word, text, length) = '\0';
    return true;
}

bool alias_is_event(const char *file)
{
    const char *const dot = strrchr(file, '.');
    return !dot || (strcmp(dot, ".scale") != 0 && strcmp(dot, ".unit") != 0 && strcmp(dot, ".per-pkg") != 0 &&
                    strcmp(dot, ".snapshot") != 0);
}

int alias_find(const struct pmu *pmu, const char *name, size_t length, char spelling[PAPI_MAX_STR_LEN])
{
    if (!word_copy(spelling, name, length))
        return NAME_UNKNOWN;
    int result = files_ready();
    if (result != PAPI_OK)
        return result;
    if (files_find(spelling, NULL))
        return files_find(spelling, pmu) ? PAPI_OK : NAME_UNKNOWN;
    struct file_names files;
    const int error = file_list(&files, PMU_FOLDER "/%s/events", pmu->name);
    if (error < 0 && error != -ENOENT)
        return fail_system(-error, "cannot list the events of %s", pmu->name);
    result = NAME_UNKNOWN;
    for (int i = 0; i < files.count && result != PAPI_OK; i++)
        if (text_same(files.names[i], spelling) && alias_is_event(files.names[i]) &&
            word_copy(spelling, files.names[i], length))
            result = PAPI_OK;
    file_names_free(&files);
    return result;
}

struct encoder {
    struct naming *naming;
    struct perf_lane *lane;
    const char *given, *given_end; /* the user's terms */
    bool has_alias, in_alias;
};

static int term_unknown(const struct encoder *encoder, const char *term)
{
    const char *const pmu = encoder->lane->pmu->name;
    char known[FAILURE_SIZE / 2] = "";
    struct file_names files;
    file_list(&files, PMU_FOLDER "/%s/format", pmu);
    for (int i = 0; i < files.count; i++) {
        const size_t length = strlen(known);
        snprintf(known + length, sizeof known - length, "%s, ", files.names[i]);
    }
    file_names_free(&files);
    return fail_as(
        UNKNOWN_EVENT, PAPI_ENOEVNT,
        "the PMU %s has no event or term '%.80s'; its terms are %sconfig, config1, config2 and name", pmu,
        term, known);
}

/* NAME_UNKNOWN if the PMU has no such term. */
static int term_set(struct perf_lane *lane, const char *term, uint64_t value)
{
    const char *const pmu = lane->pmu->name;
    uint64_t *const field = field_find(lane, term, strlen(term));
    if (field) {
        *field = value;
        return PAPI_OK;
    }
    char format[PAPI_2MAX_STR_LEN];
    const ssize_t length = file_read(format, sizeof format, PMU_FOLDER "/%s/format/%s", pmu, term);
    if (length == -ENOENT || length == -ENOTDIR)
        return text_same(term, "period") || text_same(term, "freq") ? PAPI_OK : NAME_UNKNOWN;
    if (length < 0)
        return fail_system((int)-length, "cannot read the format of '%.40s' on %s", term, pmu);
    return format_place(format, term, value, lane);
}

static int list_encode(struct encoder *encoder, const char *text, const char *end);

/* `text` is the scale, and then any units. */
static int scale_apply(struct naming *naming, const char *text)
{
    struct decimal number;
    const char *const units = text_to_decimal(text, &number);
    const double scale = units ? decimal_value(&number) : 0;
    if (!(scale > 0 && scale <= DBL_MAX))
        return fail(PAPI_ENOSUPP, "the scale of '%.80s' is '%.40s', which is no positive number",
                    naming->native->name, text);
    naming->encoding.scale = scale == 1 ? 0 : scale;
    if (*units)
        snprintf(naming->native->units, sizeof naming->native->units, "%s", units);
    return PAPI_OK;
}

/* Reads the file beside an alias that has this ending. `text` is empty if there is none. */
static int companion_read(const char *pmu, const char *alias, const char *ending, char text[PAPI_MIN_STR_LEN])
{
    const ssize_t length =
        file_read(text, PAPI_MIN_STR_LEN, PMU_FOLDER "/%s/events/%s.%s", pmu, alias, ending);
    if (length < 0 && length != -ENOENT)
        return fail_system((int)-length, "cannot read the %s of %s/%.80s/", ending, pmu, alias);
    return PAPI_OK;
}

static int alias_measure(struct naming *naming, const char *pmu, const char *alias)
{
    char snapshot[PAPI_MIN_STR_LEN], scale[PAPI_MIN_STR_LEN];
    int result = companion_read(pmu, alias, "unit", naming->native->units);
    if (result != PAPI_OK || (result = companion_read(pmu, alias, "snapshot", snapshot)) != PAPI_OK ||
        (result = companion_read(pmu, alias, "scale", scale)) != PAPI_OK)
        return result;
    naming->native->gauge = snapshot[0] == '1';
    return scale[0] ? scale_apply(naming, scale) : PAPI_OK;
}

static int alias_encode(struct encoder *encoder, const char *alias)
{
    struct naming *const naming = encoder->naming;
    const char *const pmu = encoder->lane->pmu->name;
    if (encoder->has_alias)
        return fail(PAPI_EATTR, "'%.80s' names two events" REMEDY "give each its own %s/.../",
                    naming->native->name, pmu);
    const struct file_event *const listed = files_find(alias, encoder->lane->pmu);
    char text[PAPI_HUGE_STR_LEN];
    const ssize_t length = listed ? snprintf(text, sizeof text, "%s", listed->terms)
                                  : file_read(text, sizeof text, PMU_FOLDER "/%s/events/%s", pmu, alias);
    if (length < 0)
        return fail_system((int)-length, "cannot read the event %s/%.80s/", pmu, alias);
    encoder->has_alias = encoder->in_alias = true;
    const int result = list_encode(encoder, text, text + strlen(text));
    encoder->in_alias = false;
    if (result != PAPI_OK || !listed)
        return result == PAPI_OK ? alias_measure(naming, pmu, alias) : result;
    if (!naming->native->description[0])
        naming_describe(naming, "%s", listed->description);
    return listed->scale[0] ? scale_apply(naming, listed->scale) : PAPI_OK;
}

/* A term with no value is a flag, an alias, a raw code or a generic event. */
static int word_encode(struct encoder *encoder, const char *word)
{
    struct perf_lane *const lane = encoder->lane;
    int result = term_set(lane, word, 1);
    if (result != NAME_UNKNOWN || encoder->in_alias)
        return result;
    char alias[PAPI_MAX_STR_LEN];
    if ((result = alias_find(lane->pmu, word, strlen(word), alias)) != NAME_UNKNOWN)
        return result == PAPI_OK ? alias_encode(encoder, alias) : result;
    uint64_t config;
    const char *const end =
        *word == 'r' ? text_to_unsigned(word + (text_after(word, "r0x") ? 3 : 1), 16, &config) : NULL;
    if (end && !*end) {
        lane->config = config;
        return PAPI_OK;
    }
    /* Other terms' bits would turn a generic event into a different one. */
    const bool alone = !memchr(encoder->given, ',', encoder->given_end - encoder->given);
    return alone && lane->pmu->core && generic_encode(word, lane) ? PAPI_OK : NAME_UNKNOWN;
}

/* An alias says "term=?" for what the user must supply. */
static int term_require(const struct encoder *encoder, const char *term)
{
    for (const char *at = encoder->given; at < encoder->given_end; at += strcspn(at, ",") + 1) {
        const char *const rest = text_after(at + strspn(at, " "), term);
        if (rest && *rest == '=')
            return PAPI_OK;
    }
    return fail(PAPI_EATTR, "'%.80s' needs a value for %.40s, as in %s/EVENT,%.40s=1/",
                encoder->naming->native->name, term, encoder->lane->pmu->name, term);
}

static int term_encode(struct encoder *encoder, const char *text, size_t length)
{
    char copy[PAPI_HUGE_STR_LEN], term[TERM_SIZE];
    snprintf(copy, sizeof copy, "%.*s", (int)length, text);
    char *value = strchr(copy, '=');
    if (value) {
        *value = '\0';
        value = text_trim(value + 1);
    }
    const char *const word = text_trim(copy);
    if (!word_copy(term, word, strlen(word)))
        return fail(PAPI_EATTR, "'%.80s' has an empty or malformed term", encoder->naming->native->name);
    int result;
    uint64_t number;
    const char *end;
    if (!value) {
        result = word_encode(encoder, term);
    } else if (text_same(term, "name")) {
        encoder->naming->native->description[0] = '\0';
        naming_describe(encoder->naming, "%s, on the PMU %s.", value, encoder->lane->pmu->name);
        result = PAPI_OK;
    } else if (encoder->in_alias && strcmp(value, "?") == 0) {
        result = term_require(encoder, term);
    } else if ((end = text_to_unsigned(value, 0, &number)) && !*end) {
        result = term_set(encoder->lane, term, number);
    } else {
        result =
            fail(PAPI_EATTR, "in '%.80s', %.40s needs a decimal or 0x number of at most 64 bits, not '%.40s'",
                 encoder->naming->native->name, term, value);
    }
    return result == NAME_UNKNOWN ? term_unknown(encoder, term) : result;
}

/* Words go first, so that a term with a value overrides an alias wherever it stands. */
static int list_encode(struct encoder *encoder, const char *text, const char *end)
{
    int result = PAPI_OK;
    for (int with_value = 0; with_value < 2; with_value++) {
        for (const char *at = text, *stop; at <= end && result == PAPI_OK; at = stop + 1) {
            stop = memchr(at, ',', end - at);
            stop = stop ? stop : end;
            if ((memchr(at, '=', stop - at) != NULL) == with_value)
                result = term_encode(encoder, at, stop - at);
        }
    }
    return result;
}

int terms_encode(struct naming *naming, struct perf_lane *lane, const char *terms, size_t length)
{
    struct encoder encoder = {naming, lane, terms, terms + length, false, false};
    return list_encode(&encoder, terms, terms + length);
}
