#include "collect/convert.h"

#include "collect/program.h"
#include "common/alloc.h"
#include "common/message.h"
#include "common/output.h"
#include "formats/files.h"
#include "formats/load.h"
#include "formats/pprof.h"
#include "model/notes.h"
#include "symbols/symbols.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

struct converter {
    const char *recording, *folder;
    const struct remainder *remainder;
    struct model troubles; /* of all the processes, so that each is told once */
    struct conversion outcome;
    size_t running;
};

static void programs_check(const char *path)
{
    FILE *list = fopen(path, "re");
    if (!list)
        return;
    struct model seen;
    model_init(&seen, MODEL_PROFILE);
    char *program = NULL;
    for (size_t room = 0; getdelim(&program, &room, '\0', list) > 0;) {
        const name_t next = seen.strings.count;
        if (model_name(&seen, program) == next)
            program_check(program);
    }
    free(program);
    model_free(&seen);
    fclose(list);
}

static bool journal_in_use(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool locked = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return locked;
}

/* The journals of one process differ only after this much of their paths. */
static size_t process_part(const char *path)
{
    size_t length = strlen(path) - strlen(JOURNAL_SUFFIX);
    while (length > 0 && isdigit((unsigned char)path[length - 1]))
        length--;
    return length;
}

/* It ends in the recording's random letters, so no other `tally record` can choose the same. */
static char *profile_path_choose(const struct converter *converter, const struct model *profile)
{
    const struct process *process = &profile->processes[profile->process_count - 1];
    char rank[32] = "", again[16] = "";
    if (process->rank >= 0)
        snprintf(rank, sizeof rank, "rank%d-", process->rank);
    for (int attempt = 2;; attempt++) {
        char *name = xasprintf("%s%s-%s-%d-%s%s", rank, text_of(profile, process->command),
                               text_of(profile, process->host), process->pid,
                               basename(converter->recording) + strlen(RECORDING_PREFIX), again);
        for (char *c = name; *c; c++)
            if (!isalnum((unsigned char)*c) && (c == name || !strchr("+-.", *c)))
                *c = '_';
        char *path = xasprintf("%s/%s" PROFILE_SUFFIX, converter->folder, name);
        free(name);
        if (access(path, F_OK) != 0)
            return path;
        free(path);
        snprintf(again, sizeof again, "-%d", attempt);
    }
}

static void remainder_add(const struct remainder *remainder, struct model *profile)
{
    double values[1 + RECORDING_EVENTS_MAX] = {0};
    bool any = false;
    for (int i = 0; i < RECORDING_EVENTS_MAX; i++)
        any |= (values[1 + i] = remainder->unclaimed[i]) != 0;
    if (any)
        model_add_sample(profile,
                         (struct sample){model_named_context(profile, NONE, NAME_UNSAMPLED),
                                         {profile->process_count - 1, -1},
                                         0},
                         values);
    if (remainder->problem)
        model_note(profile, "%s", remainder->problem);
}

static bool profile_save(struct converter *converter, struct model *profile)
{
    if (converter->outcome.processes == 0)
        remainder_add(converter->remainder, profile);
    for (uint32_t i = 1; i < profile->metric_count; i++)
        profile->metrics[i].formula = model_text(profile, converter->remainder->formulas[i - 1]);
    profile->expected_ranks = converter->remainder->ranks;
    for (uint32_t i = 0; i < profile->notes.count; i++)
        model_note(&converter->troubles, "%s", note_at(profile, i));
    converter->troubles.throttled += profile->throttled;
    profile_symbolize(profile);

    struct output output;
    char *path = profile_path_choose(converter, profile);
    const bool saved = output_open(&output, path, NULL) &&
                       output_commit_if(&output, pprof_write(profile, true, fileno(output.file)));
    free(path);
    converter->outcome.processes += saved;
    converter->outcome.samples += saved ? model_sampled(profile, 0) : 0;
    return saved;
}

static void process_convert(struct converter *converter, char **journals, size_t count)
{
    struct model profile;
    model_init(&profile, MODEL_PROFILE);
    converter->running += journal_in_use(journals[count - 1]);
    bool *finished = xcalloc(count, sizeof *finished);
    for (size_t i = 0; i < count; i++) {
        const char *problem = file_is_blank_journal(journals[i]) ? NULL : load_profile(&profile, journals[i]);
        if (problem)
            message_error("cannot read %s: %s", journals[i], problem);
        finished[i] = !problem;
    }
    const bool saved = profile.metric_count == 0 || profile_save(converter, &profile);
    for (size_t i = 0; i < count; i++) {
        if (saved && finished[i])
            unlink(journals[i]);
        else
            converter->outcome.failed = true;
    }
    free(finished);
    model_free(&profile);
}

struct conversion journals_convert(const char *recording, const char *folder,
                                   const struct remainder *remainder)
{
    struct converter converter = {.recording = recording, .folder = folder, .remainder = remainder};
    model_init(&converter.troubles, MODEL_PROFILE);
    char *settings = xasprintf("%s/" RECORDING_SETTINGS, recording);
    char *programs = xasprintf("%s/" RECORDING_PROGRAMS, recording);
    unlink(settings);
    programs_check(programs);
    unlink(programs);
    free(settings);
    free(programs);

    struct file_list journals = {0};
    files_list(&journals, recording, "", JOURNAL_SUFFIX);
    for (size_t first = 0, end; first < journals.count; first = end) {
        const char *path = journals.paths[first];
        for (end = first + 1;
             end < journals.count && strncmp(path, journals.paths[end], process_part(path)) == 0;)
            end++;
        process_convert(&converter, journals.paths + first, end - first);
    }
    file_list_free(&journals);
    rmdir(recording);

    model_note_figures(&converter.troubles);
    for (uint32_t i = 0; i < converter.troubles.notes.count; i++)
        message_note("%s", note_at(&converter.troubles, i));
    model_free(&converter.troubles);
    if (converter.running)
        message_note("the command left %zu process%s running, profiled only up to now", converter.running,
                     converter.running == 1 ? "" : "es");
    if (converter.outcome.failed)
        message_note("what could not be written stays in %s, where 'tally report' finds it", recording);
    return converter.outcome;
}
