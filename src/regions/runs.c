#include "regions/runs.h"

#include "os/failure.h"
#include "regions/notes.h"
#include "regions/replay.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* A rank opens only so many journals and reports, so that its work here does not grow with the job. */
enum { JOURNALS_MAX = 64, REPORTS_MAX = 16, ATTEMPTS = 10000 };

/* What the start of a journal or a report says of its run. PAPI's reports say nothing. */
struct file_head {
    struct job job;
    int64_t finished; /* for a journal, its first region */
    int64_t ancestry[ANCESTRY_SIZE];
    bool is_local, is_being_written;
};

struct newcomer {
    const struct job *job;
    int64_t ancestry[ANCESTRY_SIZE];
    struct utsname system;
};

static bool is_journal(const char *name)
{
    const char *const suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, JOURNAL_SUFFIX) == 0;
}

static const char *field_text(const char *text, const char *key)
{
    const char *const found = strstr(text, key);
    return found ? found + strlen(key) : "";
}

static int64_t field_number(const char *text, const char *key, int64_t otherwise)
{
    const char *const value = field_text(text, key);
    return *value ? strtoll(value, NULL, 10) : otherwise;
}

static void description_parse(const char *text, struct process_description *process)
{
    process->rank = (int)field_number(text, "\"rank\":\"", -1);
    process->ranks = (int)field_number(text, "\"ranks\":\"", 0);
    process->array_index = (int)field_number(text, "\"array_index\":\"", -1);
    process->task = field_number(text, "\"task\":\"", 0);
    process->started = field_number(text, "\"finished_nsec\":\"", 0);
    sscanf(field_text(text, "\"job\":\""), "%23[0-9]", process->job);
    sscanf(field_text(text, "\"host\":\""), "%71[^\"]", process->host);
    char *next = (char *)field_text(text, "\"ancestry\":\"");
    for (int i = 0; i < ANCESTRY_SIZE; i++)
        process->ancestry[i] = strtoll(next, &next, 10);
}

/* False if it is no result, or if its writer has only just created it. */
static bool head_read(const struct newcomer *self, int folder, const char *name, struct file_head *head)
{
    const int fd =
        strncmp(name, "rank_", 5) == 0 ? openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    char text[1024];
    const ssize_t length = read(fd, text, sizeof text - 1);
    const bool is_being_written = is_journal(name) && journal_is_being_written(fd);
    close(fd);
    struct process_description process = {0};
    if (length <= 0 || (is_journal(name) && !replay_head(text, length, &process)))
        return false;
    text[length] = '\0';
    if (!is_journal(name))
        description_parse(text, &process);
    *head = (struct file_head){
        .job = {.rank = process.rank,
                .size = process.ranks,
                .array_index = process.array_index,
                .task = process.task},
        .finished = process.started,
        .is_local = strncmp(process.host, self->system.nodename, sizeof process.host) == 0,
        .is_being_written = is_being_written,
    };
    memcpy(head->job.run, process.job, sizeof head->job.run);
    memcpy(head->ancestry, process.ancestry, sizeof head->ancestry);
    return true;
}

static bool ancestry_has(const int64_t ancestry[ANCESTRY_SIZE], int64_t process)
{
    for (int i = 0; process && i < ANCESTRY_SIZE; i++)
        if (ancestry[i] == process)
            return true;
    return false;
}

/* Whether the file's process started this one or became it, or the other way round. A pool's worker looks
 * like a shell's command, so it has to say that its parent's other descendants are of its run. */
static bool is_related(const struct newcomer *self, const struct file_head *head)
{
    const char *const run = secure_getenv("TALLY_RUN");
    const int owner = !run ? 0 : strcmp(run, "parent") == 0 ? 1 : strcmp(run, "grandparent") == 0 ? 2 : 0;
    return head->is_local && (ancestry_has(self->ancestry, head->ancestry[0]) ||
                              ancestry_has(head->ancestry, self->ancestry[owner]));
}

/* Clocks are compared only within a host. */
static bool is_contemporary(const struct newcomer *self, const struct file_head *head)
{
    return head->is_being_written || is_related(self, head) ||
           (head->is_local && head->finished > self->job->started);
}

static bool follows(const struct newcomer *self, const struct file_head *head)
{
    return job_follows(self->job, &head->job, head->finished);
}

/* One file speaks for the launch, along with the one that this rank wrote. `head` gets the one that told. */
static bool holds_other_launch(const struct newcomer *self, DIR *folder, const char *own_report,
                               struct file_head *head)
{
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found = head_read(self, dirfd(folder), entry->d_name, head);
    if (!found || follows(self, head))
        return found;
    static const char *const suffixes[] = {".json", JOURNAL_SUFFIX};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%s%s", own_report, suffixes[i]);
        if (head_read(self, dirfd(folder), name, head) && follows(self, head))
            return true;
    }
    return false;
}

static bool holds_contemporary(const struct newcomer *self, DIR *folder, struct file_head *head)
{
    int journals = 0, reports = 0;
    rewinddir(folder);
    for (const struct dirent *entry; journals < JOURNALS_MAX && (entry = readdir(folder));)
        if ((is_journal(entry->d_name) ? ++journals : ++reports <= REPORTS_MAX) &&
            head_read(self, dirfd(folder), entry->d_name, head) && is_contemporary(self, head))
            return true;
    return false;
}

/* Every process that saw the old folder tries the same names in the same order, and rename
 * never replaces a folder that has files. So a latecomer cannot move the new one away. */
static int folder_move_aside(const char *path, int folder)
{
    struct stat old, there;
    struct tm written;
    if (fstat(folder, &old) != 0 || !gmtime_r(&old.st_mtime, &written))
        return errno;
    char when[32], target[PATH_MAX + 64];
    strftime(when, sizeof when, "%Y%m%d-%H%M%S", &written);
    for (int attempt = 1; attempt <= ATTEMPTS; attempt++) {
        if (attempt == 1)
            snprintf(target, sizeof target, "%s-%s", path, when);
        else
            snprintf(target, sizeof target, "%s-%s-%d", path, when, attempt);
        if (stat(path, &there) != 0 || there.st_dev != old.st_dev || there.st_ino != old.st_ino)
            return 0;
        if (rename(path, target) == 0 || errno == ENOENT)
            return 0;
        const int error = errno;
        if (lstat(target, &there) != 0)
            return error;
    }
    return EEXIST;
}

/* Steps through the files of a task, whose names start with `stem`. */
static const char *task_file_next(DIR *folder, const char *stem)
{
    const size_t length = strlen(stem);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strncmp(entry->d_name, stem, length) == 0 && strspn(entry->d_name + length, "._") > 0)
            return entry->d_name;
    return NULL;
}

static int task_move_aside(const struct newcomer *self, const char *path, DIR *folder, const char *stem)
{
    struct file_head head;
    rewinddir(folder);
    for (const char *name; (name = task_file_next(folder, stem));)
        if (head_read(self, dirfd(folder), name, &head) && is_contemporary(self, &head))
            return 0;
    DIR *aside = NULL;
    for (int command = 1; !aside; command++) {
        char target[PATH_MAX + 64];
        snprintf(target, sizeof target, ARRAY_FOLDER_FORMAT, path, self->job->run, command);
        if ((mkdir(target, 0777) != 0 && errno != EEXIST) || !(aside = opendir(target)))
            return errno;
        if (task_file_next(aside, stem)) {
            closedir(aside);
            aside = NULL;
        }
    }
    int error = 0;
    rewinddir(folder);
    for (const char *name; (name = task_file_next(folder, stem));)
        if (renameat(dirfd(folder), name, dirfd(aside), name) != 0 && errno != ENOENT)
            error = errno;
    closedir(aside);
    return error;
}

static bool is_descendant(const struct newcomer *self, int folder, const char *name)
{
    struct file_head head;
    return head_read(self, folder, name, &head) && head.is_local && head.job.rank == self->job->rank &&
           ancestry_has(head.ancestry, self->ancestry[0]);
}

static void descendants_take(const struct newcomer *self, int parent, const char *name, int folder)
{
    struct stat status;
    /* A file's time may be behind the clock's by a tick. */
    if (fstatat(parent, name, &status, 0) != 0 || status.st_mtime < self->job->started / 1000000000 - 1)
        return;
    const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *const aside = fd < 0 ? NULL : fdopendir(fd);
    if (!aside) {
        if (fd >= 0)
            close(fd);
        return;
    }
    bool has_taken = false;
    for (const struct dirent *entry; (entry = readdir(aside));)
        if (is_descendant(self, fd, entry->d_name) &&
            linkat(fd, entry->d_name, folder, entry->d_name, 0) == 0)
            has_taken |= unlinkat(fd, entry->d_name, 0) == 0;
    closedir(aside);
    if (has_taken)
        unlinkat(parent, name, AT_REMOVEDIR);
}

/* Helpers that ran before this process's first region could not know of it, so each moved the last aside. */
static void descendants_gather(const struct newcomer *self, const char *path, DIR *folder)
{
    bool has_descendant = false;
    rewinddir(folder);
    int count = 0;
    for (const struct dirent *entry; !has_descendant && count++ < REPORTS_MAX && (entry = readdir(folder));)
        has_descendant = is_descendant(self, dirfd(folder), entry->d_name);
    const char *const name = strrchr(path, '/') + 1;
    char above[PATH_MAX];
    snprintf(above, sizeof above, "%.*s", (int)(name - path), path);
    DIR *const parent = has_descendant ? opendir(above) : NULL;
    if (!parent)
        return;
    for (const struct dirent *entry; (entry = readdir(parent));)
        if (strncmp(entry->d_name, name, strlen(name)) == 0 && entry->d_name[strlen(name)] == '-')
            descendants_take(self, dirfd(parent), entry->d_name, dirfd(folder));
    closedir(parent);
}

bool runs_report_is_own(int folder, const char *name)
{
    struct newcomer self = {0};
    struct file_head head;
    launcher_ancestry(self.ancestry);
    uname(&self.system);
    return head_read(&self, folder, name, &head) && head.is_local && self.ancestry[0] &&
           head.ancestry[0] == self.ancestry[0];
}

void runs_separate(const char *path, const struct job *job, const char *own_report)
{
    DIR *const folder = opendir(path);
    if (!folder)
        return;
    struct newcomer self = {.job = job};
    launcher_ancestry(self.ancestry);
    uname(&self.system);
    struct file_head head;
    int error = 0;
    if (!holds_other_launch(&self, folder, own_report, &head)) {
        if (job->size <= 1 && job->array_index < 0)
            descendants_gather(&self, path, folder);
    } else if (job->array_index >= 0 && strcmp(job->run, head.job.run) == 0) {
        error = task_move_aside(&self, path, folder, own_report);
    } else if (!holds_contemporary(&self, folder, &head)) {
        error = folder_move_aside(path, dirfd(folder));
    } else if (!is_related(&self, &head)) {
        note_keep("Runs that were under way at the same time are added up here. To keep them apart, give "
                  "each a PAPI_OUTPUT_DIRECTORY.");
    }
    if (error) {
        fail_system(error, "cannot move the earlier results in %.300s aside", path);
        note_say("%s; this run's will be added to them", failure_text());
    }
    closedir(folder);
}
