#include "collect/recorder.h"

#include "collect/convert.h"
#include "collect/plan.h"
#include "collect/pool.h"
#include "collect/program.h"
#include "common/alloc.h"
#include "common/escape.h"
#include "common/launch.h"
#include "common/message.h"
#include "common/number.h"
#include "common/output.h"
#include "formats/files.h"
#include "formats/pprof.h"
#include "os/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct recording {
    const char *folder;
    char **command;
    bool quiet;
    char *absolute_folder, *journals;
    struct recording_settings settings;
    struct remainder remainder;
};

/* A name for the sampler that LD_PRELOAD can hold. Free it. NULL after a message. */
static char *sampler_find(void)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *wanted =
        xasprintf("%.*s/" SAMPLER_FROM_TOOL, self ? (int)(strrchr(self, '/') - self) : 0, self ? self : "");
    char *path = realpath(wanted, NULL);
    if (!path)
        message_error("cannot find the sampler, %s: %s", wanted, strerror(errno));
    free(self);
    free(wanted);
    /* The loader splits the variable at spaces and colons, expands dollars, and has no quoting. */
    if (path && strpbrk(path, " :$")) {
        const int fd = open(path, O_RDONLY | O_CLOEXEC);
        free(path);
        path = xasprintf("/proc/%d/fd/%d", getpid(), fd);
    }
    return path;
}

static bool environment_prepare(const struct recording *recording)
{
    char *sampler = sampler_find();
    if (!sampler)
        return false;
    /* The user's own come first, as they did before. */
    const char *others = getenv("LD_PRELOAD");
    char *preload = others && *others ? xasprintf("%s:%s", others, sampler) : xstrdup(sampler);
    if (setenv("LD_PRELOAD", preload, true) != 0 ||
        setenv(RECORDING_VARIABLE, recording->journals, true) != 0)
        must_have(NULL);
    free(preload);
    free(sampler);
    return true;
}

/* Other ranks may be making it at the same moment. */
static bool folder_make(const char *folder)
{
    char *path = xstrdup(folder);
    for (char *slash = path + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
    free(path);
    return mkdir(folder, 0777) == 0 || errno == EEXIST;
}

static bool folders_prepare(struct recording *recording)
{
    struct stat folder;
    if (folder_make(recording->folder) && (recording->absolute_folder = realpath(recording->folder, NULL)) &&
        stat(recording->folder, &folder) == 0) {
        recording->journals = xasprintf("%s/" RECORDING_PREFIX "XXXXXX", recording->absolute_folder);
        if (mkdtemp(recording->journals)) {
            chmod(recording->journals, folder.st_mode & (S_ISGID | 0755));
            return true;
        }
    }
    message_error("cannot write to %s: %s", recording->folder, strerror(errno));
    return false;
}

static bool settings_write(const struct recording *recording)
{
    struct output output;
    char *programs = xasprintf("%s/" RECORDING_PROGRAMS, recording->journals);
    char *settings = xasprintf("%s/" RECORDING_SETTINGS, recording->journals);
    bool written = output_open(&output, programs, NULL) && output_commit(&output) &&
                   output_open(&output, settings, NULL);
    if (written) {
        fwrite(&recording->settings, sizeof recording->settings, 1, output.file);
        written = output_commit(&output);
    }
    free(programs);
    free(settings);
    return written;
}

static void earlier_profiles_note(const char *folder)
{
    struct file_list earlier = {0};
    files_list(&earlier, folder, "", PROFILE_SUFFIX);
    if (earlier.count)
        message_note(
            "%s already holds profiles, which a report will merge with these; -o names another folder",
            folder);
    file_list_free(&earlier);
}

static void outcome_print(const struct recording *recording, const struct conversion *outcome)
{
    char *next = escape_command((char *const[]){"tally", "report", (char *)recording->folder, NULL});
    fprintf(stderr, "%s: %s sample%s from %s process%s%s. Next: %s\n", message_tool(),
            number_fixed(outcome->samples, 0).text, outcome->samples == 1 ? "" : "s",
            number_integer((long long)outcome->processes).text, outcome->processes == 1 ? "" : "es",
            launcher_job().rank == 0 ? " of rank 0" : "", next);
    free(next);
    if (outcome->samples == 0)
        message_note("no thread reached the threshold in its own code; run for longer, or lower it with -e "
                     "EVENT@THRESHOLD");
}

/* Returns an exit status of our own, or 0 with the command's wait status in `ended`. */
static int command_record(struct recording *recording, int *ended)
{
    struct pool *pool = NULL;
    struct launch launch = {0};
    int status = EXIT_FAILURE;
    const bool fit = program_check(recording->command[0]);
    if (pool_join(&pool, recording->absolute_folder, &recording->settings) && settings_write(recording) &&
        environment_prepare(recording) && launch_hold(&launch, recording->command, NULL)) {
        long long next = pool_feed(pool);
        status = launch_release(&launch);
        while (status == 0 && !launch_wait(&launch, next))
            next = pool_feed(pool);
    }
    recording->remainder.problem = pool_leave(pool, recording->remainder.unclaimed);
    const struct conversion outcome =
        journals_convert(recording->journals, recording->folder, &recording->remainder);
    if (status != 0)
        return status;

    if (outcome.processes == 0 && !outcome.failed && fit)
        message_error("no profile was written, because the sampler did not start in %s",
                      recording->command[0]);
    else if (outcome.processes > 0 && !recording->quiet)
        outcome_print(recording, &outcome);
    *ended = launch.status;
    return launch.status == 0 && (outcome.failed || outcome.processes == 0) ? EXIT_FAILURE : 0;
}

int record(char **command, const struct event_list *events, const char *folder, int *ended)
{
    const struct job job = launcher_job();
    /* Thousands of ranks would all say the same. */
    struct recording recording = {.folder = folder,
                                  .command = command,
                                  .quiet = job.rank > 0,
                                  .settings.version = RECORDING_VERSION,
                                  .remainder.ranks = job.size};
    int status = plan_events(&recording.settings, events, recording.remainder.formulas, recording.quiet);
    if (status == 0) {
        if (!recording.quiet)
            earlier_profiles_note(folder);
        status = folders_prepare(&recording) ? command_record(&recording, ended) : EXIT_FAILURE;
    }
    for (size_t i = 0; i < RECORDING_EVENTS_MAX; i++)
        free(recording.remainder.formulas[i]);
    free(recording.remainder.problem);
    free(recording.absolute_folder);
    free(recording.journals);
    return status;
}
