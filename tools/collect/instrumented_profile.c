#include "collect/instrumented_profile.h"

#include "collect/call_paths.h"
#include "collect/instrument/paths_file.h"
#include "collect/instrumentation.h"
#include "collect/profile_folder.h"
#include "collect/selection.h"
#include "common/alloc.h"
#include "common/catalog.h"
#include "common/escape.h"
#include "common/message.h"
#include "common/number.h"
#include "common/output.h"
#include "formats/pprof.h"
#include "os/launcher.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define NAME_CALLS "calls"

/* The library alone knows which of the tool's counts make up an event. So this thread is given a record in
 * the session, and the event is read as each count there is raised in turn. That also has the tool take them.
 */
static bool weights_measure(struct instrument_thread *record, int code, struct count_weights *weights)
{
    enum { STEP = 1 << 20 };
    const int set = trial_set_new();
    bool ok = PAPI_add_event(set, code) == PAPI_OK && PAPI_start(set) == PAPI_OK;
    for (int count = 0; ok && count < COUNTS; count++) {
        record->counts[count] = STEP;
        ok = tally_read(set, NULL, &weights->of[count], NULL) == PAPI_OK;
        weights->of[count] /= STEP;
        record->counts[count] = 0;
    }
    if (!ok)
        message_error("%s", tally_last_error());
    trial_set_free(set);
    return ok;
}

static bool event_check(const char *name, int code)
{
    struct tally_event_facts facts = {.size = sizeof facts};
    if (tally_event_facts(PAPI_NULL, code, &facts) != PAPI_OK)
        return !message_error("%s", tally_last_error());
    if (facts.kind != TALLY_EVENT_HARDWARE)
        return !message_error(
            "%s is not one of the CPU's events, so it cannot be charged to instructions; record it "
            "without --instrument",
            name);
    if (facts.aggregation != TALLY_AGGREGATION_SUM)
        return !message_error("%s does not add up over a call path; record its terms", name);
    return true;
}

static bool events_choose(struct model *profile, struct instrument_session *session,
                          const struct event_list *events, struct count_weights *weights)
{
    struct instrument_thread *const record = &session->threads[session->thread_count++];
    *record = (struct instrument_thread){.tid = getpid(), .creator = -1, .stage = STAGE_ENDED};
    struct stat_selection selection;
    selection_init(&selection);
    bool ok = events->count > 0 || selection_add_named(&selection, "instructions");
    for (size_t i = 0; ok && i < events->count; i++)
        ok = strchr(events->names[i], '@')
                 ? !message_error("--instrument counts every event, so '%s' can have no threshold",
                                  events->names[i])
                 : selection_add_named(&selection, events->names[i]);
    if (ok && selection.count >= PROFILE_EVENTS_MAX)
        ok = !message_error("a profile holds at most %d events", PROFILE_EVENTS_MAX - 1);
    struct metric metrics[PROFILE_EVENTS_MAX];
    for (uint32_t i = 0; ok && i < selection.count; i++) {
        metrics[i] = *selection_metric(&selection, i);
        ok = event_check(metrics[i].name, selection.choices[i].code) &&
             weights_measure(record, selection.choices[i].code, &weights[i]);
    }
    if (ok) {
        metrics[selection.count] = metric_plain(NAME_CALLS, "");
        model_use_metrics(profile, metrics, selection.count + 1, 0);
    }
    selection_free(&selection);
    return ok;
}

/* Those that SIGKILL ended, and those that are still running. */
static void missing_note(struct model *profile, const struct instrument_session *session)
{
    uint32_t missing = 0;
    for (uint32_t i = 0; i < session->thread_count && i < INSTRUMENT_THREADS_MAX; i++)
        missing +=
            session->threads[i].stage == STAGE_RUNNING && session->threads[i].tid == session->threads[i].pid;
    if (missing)
        model_note(profile,
                   "%u of the processes were killed or were still running, and their counts are missing.",
                   missing);
}

static bool profile_gather(struct model *profile, const struct instrumentation *instrumentation,
                           const struct count_weights *weights)
{
    const struct job job = launcher_job();
    struct utsname system = {0};
    uname(&system);
    const struct process like = {.host = model_name(profile, system.nodename), .rank = job.rank};
    struct file_list files = {0};
    files_list(&files, instrumentation->folder, PATHS_PREFIX, "");
    const bool is_whole = call_paths_read(profile, &files, weights, &like);
    file_list_free(&files);
    profile->expected_ranks = job.size;
    const uint32_t known = profile->notes.count;
    if (!is_whole)
        model_note(profile, "Some processes' counts could not be saved, and are missing.");
    missing_note(profile, instrumentation->session);
    for (uint32_t i = known; i < profile->notes.count; i++)
        message_note("%s", note_at(profile, i));
    instrumentation_mark(instrumentation, profile);
    if (instrumentation->session->wanted & MODELLED_BITS)
        model_note(profile, "Between two branches, a modelled event is all charged to one instruction.");
    return is_whole;
}

static bool profile_save(struct model *profile, const char *path, const char *folder)
{
    struct output output;
    if (profile->process_count == 0)
        return !message_error("no profile was written, because the command left no counts");
    if (!output_open(&output, path, NULL) ||
        !output_commit_if(&output, pprof_write(profile, true, fileno(output.file))))
        return false;
    char *const next = escape_command((char *const[]){"tally", "report", (char *)folder, NULL});
    if (launcher_job().rank <= 0)
        fprintf(stderr, "%s: %s %s in %u process%s. Next: %s\n", message_tool(),
                number_fixed(model_sampled(profile, 0), 0).text, profile->metrics->name,
                profile->process_count, profile->process_count == 1 ? "" : "es", next);
    free(next);
    return true;
}

int instrumented_profile_record(char **command, const struct event_list *events, const char *caches,
                                const char *folder, int *ending)
{
    struct instrumentation instrumentation;
    int status = instrumentation_open(&instrumentation, command, caches);
    if (status != 0)
        return status;
    instrumentation.session->by_path = true;
    catalog_open();
    struct count_weights weights[PROFILE_EVENTS_MAX];
    struct model profile;
    struct profile_folder place = {0};
    struct timespec now;
    model_init(&profile, MODEL_PROFILE);
    clock_gettime(CLOCK_REALTIME, &now);
    model_note_start(&profile, now.tv_sec * 1000000000LL + now.tv_nsec);
    status = events_choose(&profile, instrumentation.session, events, weights) &&
                     profile_folder_open(&place, folder)
                 ? instrumentation_run(&instrumentation, ending)
                 : EXIT_FAILURE;
    if (status == 0) {
        char *const path =
            profile_folder_file(&place, place.path, basename(command[0]), getpid(), place.job.rank);
        const bool is_whole = profile_gather(&profile, &instrumentation, weights);
        if ((!profile_save(&profile, path, folder) || !is_whole) && *ending == 0)
            status = EXIT_FAILURE;
        free(path);
    }
    profile_folder_free(&place);
    model_free(&profile);
    instrumentation_close(&instrumentation, *ending);
    return status;
}
