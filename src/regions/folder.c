#include "regions/folder.h"

#include "os/descriptor.h"
#include "os/failure.h"
#include "regions/notes.h"
#include "regions/sink.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { ATTEMPTS = 10000, OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

static char *path;
static struct job job;
static pid_t first_pid; /* any other is a forked child */

/* A launcher's job keeps to its own folder, even once a later job has moved that aside. */
static int held = -1;

const char *folder_path(void)
{
    return path;
}

const struct job *folder_job(void)
{
    return &job;
}

static bool same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* Opens the folder at `path`, making it and its parents if need be. */
static int folder_make(void)
{
    int fd = open(path, OPEN_FOLDER);
    for (int attempt = 0; fd < 0 && errno == ENOENT && attempt < 3; attempt++) {
        char part[PATH_MAX];
        snprintf(part, sizeof part, "%s", path);
        for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = '\0';
            if (access(part, F_OK) != 0 && mkdir(part, 0777) != 0 && errno != EEXIST)
                return -errno;
        }
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return -errno;
        fd = open(path, OPEN_FOLDER);
    }
    return fd < 0 ? -errno : fd;
}

static int folder_open(void)
{
    /* The program may have closed the descriptor, and the user may have removed the folder. */
    struct stat now;
    if (held < 0 || !descriptor_is_intact(held) || fstat(held, &now) != 0 || now.st_nlink == 0)
        return folder_make();
    const int fd = fcntl(held, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? -errno : fd;
}

/* What the head of a report says of its run. PAPI's say nothing. */
struct report_head {
    struct job job;
    int64_t finished;
};

static int64_t head_field(const char *text, const char *key, int64_t otherwise)
{
    const char *const found = strstr(text, key);
    return found ? strtoll(found + strlen(key), NULL, 10) : otherwise;
}

/* False if there is no such file, or if its writer has only just created it. */
static bool head_read(int folder, const char *name, struct report_head *head)
{
    const int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    char text[512];
    const ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    if (length <= 0)
        return false;
    text[length] = '\0';
    *head = (struct report_head){.job.rank = (int)head_field(text, "\"rank\":\"", -1),
                                 .job.size = (int)head_field(text, "\"ranks\":\"", 0),
                                 .job.array_index = (int)head_field(text, "\"array_index\":\"", -1),
                                 .job.task = head_field(text, "\"task\":\"", 0),
                                 .finished = head_field(text, "\"finished_nsec\":\"", 0)};
    const long long run = head_field(text, "\"job\":\"", 0);
    if (run)
        snprintf(head->job.run, sizeof head->job.run, "%lld", run);
    return true;
}

static void report_name(char name[FILE_NAME_SIZE], int attempt)
{
    /* papi_hl_output_writer takes digits and underscores as one number, so each file has its own. */
    const int pid = getpid(), place = job.rank >= 0 ? job.rank : job.array_index;
    const int number = place >= 0 ? place : pid;
    if (attempt == 0 && (place < 0 || pid == first_pid))
        snprintf(name, FILE_NAME_SIZE, "rank_%06d.json", number);
    else
        snprintf(name, FILE_NAME_SIZE, "rank_%06d_%07d_%d.json", number, pid, attempt);
}

/* One report speaks for them all, so that a rank's work here does not grow with the job. */
static bool holds_earlier_run(DIR *folder)
{
    struct report_head head;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found = strncmp(entry->d_name, "rank_", 5) == 0 && head_read(dirfd(folder), entry->d_name, &head);
    if (!found)
        return false;
    if (job_follows(&job, &head.job, head.finished))
        return true;
    char own[FILE_NAME_SIZE];
    report_name(own, 0);
    return head_read(dirfd(folder), own, &head) && job_follows(&job, &head.job, head.finished);
}

/* Every process that saw the old folder tries the same names in the same order, and rename
 * never replaces a folder that has files. So a latecomer cannot move the new one away. */
static int folder_move_aside(int folder)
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
        if (stat(path, &there) != 0 || !same_file(&there, &old))
            return 0;
        if (rename(path, target) == 0 || errno == ENOENT)
            return 0;
        const int error = errno;
        if (lstat(target, &there) != 0)
            return error;
    }
    return EEXIST;
}

static void earlier_run_move_aside(void)
{
    DIR *const folder = opendir(path);
    if (!folder)
        return;
    const int error = holds_earlier_run(folder) ? folder_move_aside(dirfd(folder)) : 0;
    if (error) {
        fail_system(error, "cannot move the earlier results in %.300s aside", path);
        note_say("%s; this run's will be added to them", failure_text());
    }
    closedir(folder);
}

int folder_prepare(void)
{
    const char *base = secure_getenv("PAPI_OUTPUT_DIRECTORY");
    if (!base)
        base = "";
    char *const current = *base == '/' ? NULL : getcwd(NULL, 0);
    const char *const start = *base == '/' ? "" : current ? current : ".";
    const int length = asprintf(&path, "%s%s%s/papi_hl_output", start, *start && *base ? "/" : "", base);
    free(current);
    if (length < 0) {
        path = NULL;
        return fail_memory();
    }
    first_pid = getpid();
    job = launcher_job();
    earlier_run_move_aside();

    const int fd = folder_make();
    if (fd < 0) {
        fail_system(-fd, "cannot make %.300s for the report on regions", path);
        say("%s; set PAPI_OUTPUT_DIRECTORY to a place that can be written", failure_text());
    } else if (*job.run) {
        held = descriptor_keep(fd);
    } else {
        close(fd);
    }
    return PAPI_OK;
}

int folder_create_report(char name[FILE_NAME_SIZE])
{
    report_name(name, 0);
    const int folder = folder_open();
    if (folder < 0)
        return folder;
    int fd = -EEXIST;
    for (int attempt = 0; fd == -EEXIST && attempt < ATTEMPTS; attempt++) {
        report_name(name, attempt);
        fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd < 0)
            fd = -errno;
    }
    close(folder);
    return fd;
}

void folder_remove_report(const char *name)
{
    const int folder = folder_open();
    if (folder >= 0) {
        unlinkat(folder, name, 0);
        close(folder);
    }
}

int folder_create_scratch(void)
{
    const int folder = folder_open();
    if (folder < 0)
        return folder;
    int fd = openat(folder, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    /* Where there is no O_TMPFILE, as on NFS, a name may linger: keep it out of the folder,
     * since papi_hl_output_writer takes every file there for a report. */
    for (int attempt = 0; fd < 0 && attempt < ATTEMPTS && (attempt == 0 || errno == EEXIST); attempt++) {
        char name[FILE_NAME_SIZE];
        snprintf(name, sizeof name, "../.papi_hl_scratch_%d_%d", (int)getpid(), attempt);
        fd = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0)
            unlinkat(folder, name, 0);
    }
    const int error = errno;
    close(folder);
    return fd < 0 ? -error : fd;
}
