#include "list/gpu.h"

#include "common/alloc.h"
#include "common/event_list.h"
#include "common/message.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool list_gpu_knows(const char *chip)
{
    char *chips = NULL;
    const char *name;
    bool is_known = false;
    for (int i = 0; tally_gpu_chip(i, &name) == PAPI_OK; i++) {
        is_known |= strcasecmp(name, chip) == 0;
        text_append(&chips, ", ", name);
    }
    if (!chips)
        message_error("%s", tally_last_error());
    else if (!is_known)
        message_error("this CUPTI knows no chip called '%s'. The chips are: %s", chip, chips);
    free(chips);
    return is_known;
}

static void metric_add(struct list_view *view, const struct tally_gpu_metric *metric, const char *pattern)
{
    const bool is_preset = metric->is_preset;
    char *const name = xasprintf("%s%s", is_preset ? "" : "cuda:::", metric->name);
    struct list_entry entry = {
        is_preset ? "preset" : "native", name, metric->description, .component = "cuda", .unit = metric->unit,
        .refusal = metric->refusal};
    char *const formula = metric->formula ? list_formula_text(metric->formula) : NULL;
    if (list_entry_matches(&entry, pattern)) {
        entry.formula = formula;
        if (!is_preset || formula)
            entry.passes = tally_gpu_passes(view->chip, &metric->name, 1);
        if (entry.passes < 0)
            entry.refusal = cause_of_last_failure();
        list_view_add(view, &entry, true);
    }
    free(formula);
    free(name);
}

static bool combination_add(struct list_view *view, const char *text)
{
    struct event_list events = {0};
    const int passes =
        event_list_split(&events, text)
            ? tally_gpu_passes(view->chip, (const char *const *)events.names, (int)events.count)
            : 0;
    event_list_free(&events);
    if (passes < 0)
        return !message_error("%s", tally_last_error());
    if (passes > 0)
        list_view_add(view, &(struct list_entry){"set", text, "Counted together", "cuda", .passes = passes},
                      true);
    list_view_end_section(view, "Passes");
    return true;
}

static void section_end(struct list_view *view, const char *what)
{
    char *const title = xasprintf("%s of the %s, which need not be in this machine", what, view->chip);
    list_view_end_section(view, title);
    free(title);
}

bool list_gpu(struct list_view *view, const char *pattern)
{
    struct tally_gpu_metric metric = {.size = sizeof metric};
    int result, index = 0;
    if (!pattern && isatty(STDERR_FILENO))
        message_note(
            "CUPTI takes milliseconds to work out each of some 3,000 metrics' passes; a pattern is quicker");
    for (bool in_presets = true; (result = tally_gpu_metric(view->chip, index++, &metric)) == PAPI_OK;) {
        if (in_presets && !(in_presets = metric.is_preset))
            section_end(view, "Presets");
        metric_add(view, &metric, pattern);
    }
    if (result != PAPI_ENOEVNT)
        return !message_error("%s", tally_last_error());
    section_end(view, "Metrics");
    return view->shown > 0 || !pattern || !strpbrk(pattern, ".,") || strpbrk(pattern, "*?[") ||
           combination_add(view, pattern);
}
