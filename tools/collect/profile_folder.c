#include "collect/profile_folder.h"

#include "common/alloc.h"
#include "common/message.h"
#include "common/output.h"
#include "formats/files.h"
#include "formats/pprof.h"
#include "formats/recording.h"
#include "os/hash.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The names that we give. Any other file is the user's. */
#define PROFILE_PATTERN "*-[0-9]*-??????*" PROFILE_SUFFIX

static void mark_make(struct profile_folder *folder)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    const struct job *job = &folder->job;
    uint64_t hash = hash_add(hash_add_bytes(job->size, job->run, strlen(job->run)), job->rank >= 0);
    for (int i = 0; i < RUN_MARK_LENGTH; i++, hash /= sizeof letters - 1)
        folder->mark[i] = letters[hash % (sizeof letters - 1)];
}

/* "rank3-", "task3-" or "", to free. */
static char *place_prefix(const struct profile_folder *folder, int32_t rank)
{
    return rank >= 0                      ? xasprintf("rank%d-", rank)
           : folder->job.array_index >= 0 ? xasprintf("task%d-", folder->job.array_index)
                                          : xstrdup("");
}

static char *file_name(const struct profile_folder *folder, const char *command, int32_t pid, int32_t rank)
{
    char host[HOST_NAME_MAX + 1] = "", *prefix = place_prefix(folder, rank);
    gethostname(host, sizeof host - 1);
    char *name = xasprintf("%s%.100s-%s-%d-%s", prefix, command, host, pid, folder->mark);
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && (c == name || !strchr("+-.", *c)))
            *c = '_';
    free(prefix);
    return name;
}

static char *path_unused(const char *parent, const char *prefix, char *name, const char *suffix)
{
    char *path = xasprintf("%s/%s%s%s", parent, prefix, name, suffix);
    for (int attempt = 2; access(path, F_OK) == 0; attempt++) {
        free(path);
        path = xasprintf("%s/%s%s-%d%s", parent, prefix, name, attempt, suffix);
    }
    free(name);
    return path;
}

char *profile_folder_journal(const struct profile_folder *folder)
{
    return path_unused(folder->path, RECORDING_PREFIX, file_name(folder, "tally", getpid(), folder->job.rank),
                       JOURNAL_SUFFIX);
}

char *profile_folder_file(const struct profile_folder *folder, const char *parent, const char *command,
                          int32_t pid, int32_t rank)
{
    return path_unused(parent, "", file_name(folder, command, pid, rank), PROFILE_SUFFIX);
}

void profile_folder_stamp(int fd)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    futimens(fd, (struct timespec[]){now, now});
}

/* An earlier run */

static bool is_being_recorded(const char *path)
{
    const int fd =
        strstr(basename(path), RECORDING_PREFIX) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    const bool is_open = fd >= 0 && journal_is_being_written(fd);
    if (fd >= 0)
        close(fd);
    return is_open;
}

/* The files of recordings that have ended. */
static struct file_list results_list(const char *folder)
{
    struct file_list files = {0};
    files_list(&files, folder, RECORDING_PREFIX, "");
    const size_t journals = files.count;
    files_list(&files, folder, "", PROFILE_SUFFIX);
    size_t kept = 0;
    for (size_t i = 0; i < files.count; i++) {
        if (i < journals || fnmatch(PROFILE_PATTERN, basename(files.paths[i]), 0) == 0)
            files.paths[kept++] = files.paths[i];
        else
            free(files.paths[i]);
    }
    files.count = kept;
    return files;
}

/* A file's name tells its job and its rank, and its time tells when it was finished. */
static bool is_of_earlier_run(const struct profile_folder *folder, const char *path, bool is_of_own_rank)
{
    struct stat file;
    if (lstat(path, &file) != 0 || is_being_recorded(path))
        return false;
    if (!strstr(basename(path), folder->mark))
        return true;
    struct job own = folder->job, other = own;
    own.task = 0; /* a rank's second `tally record` is a second run */
    other.rank = is_of_own_rank ? own.rank : own.rank + 1;
    /* A journal's time is not kept up, so it counts only against its own rank. */
    const bool is_journal = *basename(path) == '.';
    return (!is_journal || is_of_own_rank) &&
           job_follows(&own, &other, file.st_mtim.tv_sec * 1000000000LL + file.st_mtim.tv_nsec);
}

static bool is_of_own_place(const struct profile_folder *folder, const char *path)
{
    char *prefix = place_prefix(folder, folder->job.rank);
    const char *name = basename(path);
    name += *name == '.' ? strlen(RECORDING_PREFIX) : 0;
    const bool is_own = strncmp(name, prefix, strlen(prefix)) == 0;
    free(prefix);
    return is_own;
}

/* Only the last file and those of our own rank are examined, so that the work does not grow with the job. */
static bool holds_earlier_run(const struct profile_folder *folder, const struct file_list *files)
{
    bool holds = false;
    for (size_t i = 0; !holds && i < files->count; i++) {
        const bool is_own = is_of_own_place(folder, files->paths[i]);
        holds = (is_own || i + 1 == files->count) && is_of_earlier_run(folder, files->paths[i], is_own);
    }
    return holds;
}

/* How the names of folders for earlier results start: beside this one if they may go there, or else in it. */
static char *aside_stem(const struct profile_folder *folder)
{
    struct stat own, current;
    char *parent = xasprintf("%s/..", folder->path);
    const bool may_go_beside = stat(folder->path, &own) == 0 && stat(".", &current) == 0 &&
                               (own.st_dev != current.st_dev || own.st_ino != current.st_ino) &&
                               stat(parent, &current) == 0 && current.st_dev == own.st_dev &&
                               access(parent, W_OK) == 0;
    free(parent);
    return xasprintf(may_go_beside ? "%s" : "%s/earlier", folder->path);
}

static char *aside_make(const struct profile_folder *folder, char *path)
{
    struct stat own;
    mkdir(path, stat(folder->path, &own) == 0 ? own.st_mode & 07777 : 0777);
    return path;
}

/* Every rank moves the same files in the same order, so all of them name the new folder by the last. */
static char *aside_folder_make(const struct profile_folder *folder, const char *last)
{
    struct stat file;
    struct tm written;
    char when[32];
    if (lstat(last, &file) != 0 || !gmtime_r(&file.st_mtime, &written))
        return NULL;
    strftime(when, sizeof when, "%Y%m%d-%H%M%S", &written);
    char *stem = aside_stem(folder),
         *path = aside_make(folder, xasprintf("%s-%s-%03ld", stem, when, file.st_mtim.tv_nsec / 1000000));
    free(stem);
    return path;
}

static size_t own_results_count(const struct profile_folder *folder, const char *path)
{
    struct file_list files = results_list(path);
    size_t count = 0;
    for (size_t i = 0; i < files.count; i++)
        count += is_of_own_place(folder, files.paths[i]);
    file_list_free(&files);
    return count;
}

static char *task_folder_make(const struct profile_folder *folder)
{
    char *stem = aside_stem(folder), *path = NULL;
    for (int command = 1; !path || own_results_count(folder, path) > 0; command++) {
        free(path);
        path = aside_make(folder, xasprintf(ARRAY_FOLDER_FORMAT, stem, folder->job.run, command));
    }
    free(stem);
    return path;
}

static void earlier_run_set_aside(const struct profile_folder *folder)
{
    struct file_list files = results_list(folder->path);
    bool is_of_own_array = folder->job.array_index >= 0;
    for (size_t i = 0; i < files.count; i++)
        is_of_own_array &= strstr(basename(files.paths[i]), folder->mark) != NULL;
    char *aside = !holds_earlier_run(folder, &files) ? NULL
                  : is_of_own_array                  ? task_folder_make(folder)
                                    : aside_folder_make(folder, files.paths[files.count - 1]);
    int error = 0;
    for (size_t i = 0; aside && i < files.count; i++) {
        char *target = xasprintf("%s/%s", aside, basename(files.paths[i]));
        if ((!is_of_own_array || is_of_own_place(folder, files.paths[i])) &&
            !is_being_recorded(files.paths[i]) && rename(files.paths[i], target) != 0 && errno != ENOENT)
            error = errno;
        free(target);
    }
    if (error)
        message_note("cannot move the earlier profiles in %s aside: %s; a report will merge them with these",
                     folder->name, strerror(error));
    else if (aside && folder->job.rank <= 0)
        message_note("the earlier profile is now in %s", aside);
    free(aside);
    file_list_free(&files);
}

bool profile_folder_open(struct profile_folder *folder, const char *name)
{
    *folder = (struct profile_folder){.name = name, .job = launcher_job()};
    mark_make(folder);
    if (!output_make_folder(name))
        return false;
    if (!(folder->path = realpath(name, NULL))) {
        message_error("cannot write to %s: %s", name, strerror(errno));
        return false;
    }
    earlier_run_set_aside(folder);
    return true;
}

void profile_folder_free(struct profile_folder *folder)
{
    free(folder->path);
}
