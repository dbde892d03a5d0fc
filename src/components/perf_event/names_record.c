#include "components/perf_event/names_record.h"

#include "os/text.h"

#include <stdio.h>
#include <string.h>

const char *field_or(const struct json_record *record, const char *key, const char *otherwise)
{
    const char *const value = json_field(record, key);
    return value && *value ? value : otherwise;
}

/* Where a field lists alternatives, as in "0xB7, 0xBB", the kernel takes the first for either. */
static uint64_t field_number(struct record_terms *terms, const char *key)
{
    const char *const value = field_or(terms->record, key, "0");
    if (text_same(value, "true") || text_same(value, "false"))
        return text_same(value, "true");
    uint64_t number = 0;
    const char *const end = text_to_unsigned(value + strspn(value, " "), 0, &number);
    if (!end || !strchr(",", end[strspn(end, " ")]))
        terms->bad_key = key;
    return number;
}

static void term_append(struct record_terms *terms, const char *term, uint64_t value)
{
    const size_t length = strlen(terms->text);
    if (value || length == 0)
        snprintf(terms->text + length, sizeof terms->text - length, "%s%s=%#llx", length ? "," : "", term,
                 (unsigned long long)value);
}

/* The lists give Intel's fixed counters made-up codes, most of which the kernel does not know. */
static bool fixed_encode(struct record_terms *terms, const char *name)
{
    static const char fixed[][2][32] = {
        {"INST_RETIRED.ANY", "event=0xc0"},
        {"CPU_CLK_UNHALTED.THREAD", "event=0x3c"},
        {"CPU_CLK_UNHALTED.CORE", "event=0x3c"},
        {"CPU_CLK_UNHALTED.THREAD_ANY", "event=0x3c,any=1"},
        {"CPU_CLK_UNHALTED.REF", "event=0,umask=0x3"},
        {"TOPDOWN_BAD_SPECULATION.ALL", "event=0x73"},
        {"TOPDOWN_FE_BOUND.ALL", "event=0x9c,umask=0x1"},
        {"TOPDOWN_RETIRING.ALL", "event=0xc2,umask=0x2"},
    };
    if (field_number(terms, "EventCode") != 0 && !text_after(field_or(terms->record, "Counter", ""), "Fixed"))
        return false;
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        if (text_same(name, fixed[i][0]))
            return snprintf(terms->text, sizeof terms->text, "%s", fixed[i][1]) > 0;
    return false;
}

static void extras_encode(struct record_terms *terms)
{
    const uint64_t msr = field_number(terms, "MSRIndex");
    if (msr == 0x1a6 || msr == 0x1a7 || msr == 0x3f6 || msr == 0x3f7)
        term_append(terms, "config1", field_number(terms, "MSRValue"));
    else if (msr)
        terms->bad_key = "MSRIndex";
    const char *const filter = field_or(terms->record, "Filter", "");
    const size_t length = strlen(terms->text), room = sizeof terms->text - length;
    if (strchr(filter, '=') ? snprintf(terms->text + length, room, ",%s", filter) >= (int)room
                            : field_number(terms, "FILTER_VALUE") != 0)
        terms->bad_key = "Filter";
}

void record_encode(struct record_terms *terms, const char *name)
{
    static const char plain[][2][12] = {
        {"CounterMask", "cmask"},
        {"Invert", "inv"},
        {"EdgeDetect", "edge"},
        {"AnyThread", "any"},
        {"Equal", "eq"},
        {"PortMask", "ch_mask"},
        {"FCMask", "fc_mask"},
        {"NodeType", "type"},
        {"RdWrMask", "rdwrmask"},
        {"SliceId", "sliceid"},
        {"ThreadMask", "threadmask"},
        {"EnAllCores", "enallcores"},
        {"EnAllSlices", "enallslices"},
    };
    const struct json_record *const record = terms->record;
    if (fixed_encode(terms, name))
        return;
    if (json_field(record, "ConfigCode"))
        term_append(terms, "config", field_number(terms, "ConfigCode"));
    else if (json_field(record, "EventidCode"))
        term_append(terms, "eventid", field_number(terms, "EventidCode"));
    else if (json_field(record, "EventCode") || json_field(record, "UMask") || json_field(record, "Counter"))
        term_append(terms, "event", field_number(terms, "EventCode") | field_number(terms, "ExtSel") << 8);
    else
        terms->bad_key = "EventCode";
    /* Where Intel's lists give these two masks, UMaskExt repeats them. */
    const bool has_ports = field_number(terms, "PortMask") || field_number(terms, "FCMask");
    term_append(terms, "umask",
                field_number(terms, "UMask") | (has_ports ? 0 : field_number(terms, "UMaskExt") << 8));
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++)
        term_append(terms, plain[i][1], field_number(terms, plain[i][0]));
    extras_encode(terms);
}
