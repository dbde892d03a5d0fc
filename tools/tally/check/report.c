#include "check/check.h"
#include "check/loops.h"

#include "common/alloc.h"
#include "common/causes.h"
#include "common/json.h"
#include "common/number.h"
#include "common/table.h"
#include "common/text.h"

/* Past these, the unavailable presets would bury the results. */
enum { UNAVAILABLE_SHOWN = 10, CAUSES_SHOWN = 3 };

struct verdict {
    const char *word;
    enum table_style style;
};

static const struct verdict answer_verdicts[] = {
    [ANSWER_RIGHT] = {"right", STYLE_GOOD},
    [ANSWER_WRONG] = {"wrong", STYLE_BAD},
    [ANSWER_FAILED] = {"failed", STYLE_BAD},
    [ANSWER_UNAVAILABLE] = {"unavailable", STYLE_DIM},
};

static const struct verdict probe_verdicts[] = {
    [PROBE_OVERFLOWED] = {"overflowed", STYLE_GOOD},  [PROBE_TOO_RARE] = {"too rare", STYLE_WARNING},
    [PROBE_COUNTS_ONLY] = {"counts only", STYLE_DIM}, [PROBE_FAILED] = {"failed", STYLE_BAD},
    [PROBE_UNAVAILABLE] = {"unavailable", STYLE_DIM},
};

static const char *const means_words[] = {
    [OVERFLOW_NEVER] = "no", [OVERFLOW_BY_INTERRUPT] = "by interrupt", [OVERFLOW_BY_TIMER] = "by timer"};

size_t checkup_count_failures(const struct checkup *checkup)
{
    size_t count = 0;
    for (size_t i = 0; i < checkup->answer_count; i++)
        count += checkup->answers[i].verdict == ANSWER_WRONG || checkup->answers[i].verdict == ANSWER_FAILED;
    for (size_t i = 0; i < checkup->probe_count; i++)
        count += checkup->probes[i].verdict == PROBE_FAILED;
    return count;
}

static void heading_row(struct table *table, const char *const *words)
{
    table_heading(table);
    for (; *words; words++)
        table_cell(table, "%s", *words);
}

static void verdict_cell(struct table *table, struct verdict verdict)
{
    table_cell(table, "%s", verdict.word);
    table_style(table, verdict.style);
}

static void causes_show(struct causes *causes, const char *label)
{
    if (causes->count == 0)
        return;
    causes_print(causes, stdout, label);
    putchar('\n');
}

static void section_print(const char *title, struct table *table)
{
    if (!table_is_empty(table)) {
        text_heading(stdout, title);
        table_row(table);
    }
    table_finish(table, stdout, 2);
}

/* Returns how many were tried. */
static size_t answers_print(const struct checkup *checkup)
{
    struct table *table = table_new("llrrrl");
    struct causes failed = {0}, wrong = {0};
    size_t tried = 0;
    for (size_t i = 0; i < checkup->answer_count; i++) {
        const struct answer *answer = &checkup->answers[i];
        if (answer->verdict == ANSWER_UNAVAILABLE)
            continue;
        if (tried++ == 0)
            heading_row(table,
                        (const char *[]){"Event", "Work", "Expected", "Counted", "Error", "Verdict", NULL});
        table_row(table);
        table_cell(table, "%s", answer->question->event);
        table_cell(table, "%s", answer->question->work);
        table_cell(table, "%s", number_integer(answer->expected).text);
        if (answer->verdict == ANSWER_FAILED) {
            causes_add(&failed, answer->question->event, answer->reason);
            table_skip(table);
            table_skip(table);
        } else {
            if (answer->reason)
                causes_add(&wrong, answer->question->event, answer->reason);
            table_cell(table, "%s", number_integer(answer->counted).text);
            table_cell(table, "%+.2f%%",
                       100 * (double)(answer->counted - answer->expected) / (double)answer->expected);
        }
        verdict_cell(table, answer_verdicts[answer->verdict]);
    }
    section_print("Known answers", table);
    causes_show(&wrong, "Wrong");
    causes_show(&failed, "Failed");
    return tried;
}

static size_t probes_print(const struct checkup *checkup)
{
    struct table *table = table_new("lllrrrl");
    struct causes unavailable = {.names_shown = UNAVAILABLE_SHOWN}, unsampled = {0};
    size_t available = 0;
    for (size_t i = 0; i < checkup->probe_count; i++) {
        const struct probe *probe = &checkup->probes[i];
        if (probe->verdict == PROBE_UNAVAILABLE) {
            causes_add(&unavailable, probe->name, probe->reason);
            continue;
        }
        if (available++ == 0)
            heading_row(table, (const char *[]){"Event", "Derived", "Can overflow", "Threshold", "Expected",
                                                "Calls", "Verdict", NULL});
        table_row(table);
        table_cell(table, "%s", probe->name);
        table_cell(table, "%s", probe->is_derived ? "yes" : "no");
        table_cell(table, "%s", means_words[probe->means]);
        const long long numbers[] = {probe->threshold, probe->expected_calls, probe->calls};
        for (size_t n = 0; n < COUNT_OF(numbers); n++)
            table_cell(table, "%s", probe->means == OVERFLOW_NEVER ? "" : number_integer(numbers[n]).text);
        verdict_cell(table, probe_verdicts[probe->verdict]);
        if (probe->reason)
            causes_add(&unsampled, probe->name, probe->reason);
    }
    section_print("Sampling on overflow", table);
    causes_show(&unsampled, "Not sampled");
    if (checkup->has_every_preset && unavailable.count > CAUSES_SHOWN) {
        causes_free(&unavailable);
        puts("  The other presets are unavailable: `tally list --all preset` says why.\n");
    }
    causes_show(&unavailable, "Unavailable");
    return available;
}

void checkup_print(const struct checkup *checkup)
{
    size_t tried = answers_print(checkup), available = probes_print(checkup);
    size_t right = 0, overflowed = 0, failures = checkup_count_failures(checkup);
    for (size_t i = 0; i < checkup->answer_count; i++)
        right += checkup->answers[i].verdict == ANSWER_RIGHT;
    for (size_t i = 0; i < checkup->probe_count; i++)
        overflowed += checkup->probes[i].verdict == PROBE_OVERFLOWED;
    if (checkup->answer_count > 0)
        printf("Known answers: %zu right of %zu tried; %zu could not be tried here.\n", right, tried,
               checkup->answer_count - tried);
#ifndef HAVE_LOOPS
    puts("No hardware event was compared with a known answer: those loops exist only for x86-64 and arm64.");
#endif
    printf("Events: %zu available of %zu; %zu overflowed.\n", available, checkup->probe_count, overflowed);
    if (failures > 0)
        printf("%zu %s failed.\n", failures, failures == 1 ? "check" : "checks");
}

enum { JSON_FORMAT_VERSION = 1 };

static json_t *answer_json(const struct answer *answer)
{
    return json_pack("{ss ss sI so ss so}", "event", answer->question->event, "work", answer->question->work,
                     "expected", (json_int_t)answer->expected, "counted",
                     answer->verdict >= ANSWER_FAILED ? json_null() : json_integer(answer->counted),
                     "verdict", answer_verdicts[answer->verdict].word, "reason", json_text(answer->reason));
}

static json_t *probe_json(const struct probe *probe)
{
    json_t *object =
        json_pack("{so sb sb sb sb ss so}", "name", json_text(probe->name), "available",
                  probe->verdict != PROBE_UNAVAILABLE, "derived", probe->is_derived, "can_overflow",
                  probe->means != OVERFLOW_NEVER, "overflowed", probe->calls > 0, "verdict",
                  probe_verdicts[probe->verdict].word, "reason", json_text(probe->reason));
    if (probe->means != OVERFLOW_NEVER)
        json_object_set_new(object, "overflow",
                            json_pack("{sb sI sI sI}", "by_timer", probe->means == OVERFLOW_BY_TIMER,
                                      "threshold", (json_int_t)probe->threshold, "expected",
                                      (json_int_t)probe->expected_calls, "calls", (json_int_t)probe->calls));
    return object;
}

void checkup_print_json(const struct checkup *checkup)
{
    json_t *answers = json_array(), *events = json_array();
    for (size_t i = 0; i < checkup->answer_count; i++)
        json_array_append_new(answers, answer_json(&checkup->answers[i]));
    for (size_t i = 0; i < checkup->probe_count; i++)
        json_array_append_new(events, probe_json(&checkup->probes[i]));
    json_finish(json_pack("{si sI so so}", "version", JSON_FORMAT_VERSION, "failures",
                          (json_int_t)checkup_count_failures(checkup), "known_answers", answers, "events",
                          events),
                stdout, false);
}
