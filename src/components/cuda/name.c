#include "components/cuda/name.h"

#include "os/failure.h"
#include "os/text.h"

#include <string.h>

#define fail_name(text, cause, remedy, ...)                                                                  \
    fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT, "'%.128s': " CAUSE cause REMEDY remedy, text, __VA_ARGS__)

static const char stat_words[STATS][12] = {"", "avg", "max", "min", "sum", "max_rate", "pct", "ratio"};

const char *cuda_stat_word(enum cuda_stat stat)
{
    return stat_words[stat];
}

static enum cuda_stat stat_find(const char *text, size_t length)
{
    enum cuda_stat stat = STATS - 1;
    while (stat > STAT_UNSAID && !text_spells(text, length, stat_words[stat]))
        stat--;
    return stat;
}

static size_t metric_length(const char *text)
{
    size_t length = 0;
    while (text_is_letter(text[length]) || text_is_digit(text[length]) || text[length] == '_' ||
           text[length] == '.')
        length++;
    return length;
}

bool cuda_name_is_metric(const char *text)
{
    const size_t length = metric_length(text);
    return text_is_letter(*text) && memmem(text, length, "__", 2) && (!text[length] || text[length] == ':');
}

/* A base may have dots of its own, as in TPC.TriageCompute.sm__cycles_active, but none after its "__". */
static int metric_parse(const char *text, size_t length, struct cuda_name *name)
{
    const char *const end = text + length, *const middle = memmem(text, length, "__", 2);
    const char *at = middle ? middle : text;
    while (at < end && *at != '.')
        at++;
    if (at == text || at - text >= CUDA_BASE_SIZE || end - at > CUDA_SUBMETRIC_SIZE || end[-1] == '.')
        return fail_name(text, "%s", "`tally list cuda` shows the names", "it is not the name of a metric");
    memcpy(name->base, text, at - text);
    at += at < end;
    const size_t word = strcspn(at, ".:");
    if ((name->stat = stat_find(at, word)))
        at += word + (at + word < end);
    for (char *copy = name->submetric; at < end;)
        *copy++ = text_lower(*at++);
    return PAPI_OK;
}

static int qualifier_parse(const char *text, const char *qualifier, int length, struct cuda_name *name)
{
    const char *const stat = text_after(qualifier, "stat="), *const device = text_after(qualifier, "device=");
    const char *const end = qualifier + length;
    const bool is_real = text_spells(qualifier, length, "real");
    uint64_t number;
    if ((stat && name->stat) || (device && name->device >= 0) || (is_real && name->is_real))
        return fail_name(text, "':%.*s' says again what the name has already said", "leave it out",
                         length < 40 ? length : 40, qualifier);
    if (stat && (name->stat = stat_find(stat, end - stat)))
        return PAPI_OK;
    if (device && end - device <= CUDA_DEVICE_DIGITS && text_to_unsigned(device, 10, &number) == end) {
        name->device = (int)number;
        return PAPI_OK;
    }
    name->is_real |= is_real;
    return is_real ? PAPI_OK
                   : fail_name(text, "':%.*s' is not a qualifier of cuda events",
                               "they take :stat= with sum, avg, min, max, pct, ratio or max_rate, :device= "
                               "with a number, and :real",
                               length < 40 ? length : 40, qualifier);
}

int cuda_name_parse(const char *text, struct cuda_name *name)
{
    *name = (struct cuda_name){.device = -1};
    const char *at = text + metric_length(text);
    int result = metric_parse(text, *at && *at != ':' ? 0 : (size_t)(at - text), name);
    while (result == PAPI_OK && *at++ == ':') {
        const size_t length = strcspn(at, ":");
        result = qualifier_parse(text, at, (int)length, name);
        at += length;
    }
    return result;
}
