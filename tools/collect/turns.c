#include "collect/turns.h"

#include "collect/count.h"
#include "common/catalog.h"
#include "common/message.h"

#include <fcntl.h>
#include <unistd.h>

/* A run that failed did other work than it should, so it ends the comparison. */
static bool turn_take(struct stat_selection *selection, char *command, struct model *result)
{
    struct model run;
    int ending = 0;
    const struct count_plan plan = {.command = (char *[]){"sh", "-c", command, NULL}, .runs = 1};
    const bool ok =
        count(selection, &plan, &run, &ending) == 0 &&
        (ending == 0 || !message_error("'%s' did not succeed, so its counts cannot be compared", command));
    if (ok)
        merge_repeat(result, &run);
    model_free(&run);
    return ok;
}

bool turns_count(char *const commands[2], const struct event_list *events, long long runs,
                 struct model *const results[2])
{
    struct stat_selection selection;
    catalog_open();
    selection_init(&selection);
    for (int side = 0; side < 2; side++)
        model_init(results[side], MODEL_EMPTY);
    bool ok = true;
    for (size_t i = 0; ok && i < events->count; i++)
        if (model_choose_metric(&selection.model, events->names[i]) == NONE)
            ok = selection_add_named(&selection, events->names[i]);
    if (selection.count == 0)
        selection_add_defaults(&selection, false);
    const int report = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    /* A B B A, so that neither always has the other's caches before it. */
    for (long long turn = 0; ok && turn < 2 * runs; turn++) {
        const int side = (int)((turn + 1) / 2 % 2);
        ok = turn_take(&selection, commands[side], results[side]);
    }
    dup2(report, STDOUT_FILENO);
    close(report);
    selection_free(&selection);
    return ok;
}
