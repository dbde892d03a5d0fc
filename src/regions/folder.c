#include "regions/folder.h"

#include "os/descriptor.h"
#include "os/failure.h"
#include "regions/report.h"
#include "regions/runs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

static void stem_make(struct folder_claim *claim, int attempt)
{
    /* papi_hl_output_writer takes digits and underscores as one number, so each file has its own. */
    const int pid = getpid(), place = job.rank >= 0 ? job.rank : job.array_index;
    const int number = place >= 0 ? place : pid;
    if (attempt == 0 && (place < 0 || pid == first_pid))
        snprintf(claim->stem, sizeof claim->stem, "rank_%06d", number);
    else
        snprintf(claim->stem, sizeof claim->stem, "rank_%06d_%07d_%d", number, pid, attempt);
    snprintf(claim->path, sizeof claim->path, "%s/%s" JOURNAL_SUFFIX, path, claim->stem);
}

struct claim_names {
    char journal[80], report[80], draft[80];
};

static struct claim_names names_of(const struct folder_claim *claim)
{
    struct claim_names names;
    snprintf(names.journal, sizeof names.journal, "%s" JOURNAL_SUFFIX, claim->stem);
    snprintf(names.report, sizeof names.report, "%s.json", claim->stem);
    snprintf(names.draft, sizeof names.draft, REPORT_DRAFT, claim->stem);
    return names;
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
    struct folder_claim own;
    stem_make(&own, 0);
    runs_separate(path, &job, own.stem);

    const int fd = folder_make();
    if (fd >= 0 && *job.run)
        held = descriptor_keep(fd);
    else if (fd >= 0)
        close(fd);
    return PAPI_OK;
}

/* A report appears before its journal goes, so a name that has neither is free. */
static int journal_create(int folder, const struct claim_names *names)
{
    const int fd = openat(folder, names->journal, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return -errno;
    if (faccessat(folder, names->report, F_OK, 0) != 0)
        return fd;
    close(fd);
    unlinkat(folder, names->journal, 0);
    return -EEXIST;
}

int folder_claim(struct folder_claim *claim)
{
    stem_make(claim, 0);
    const int folder = folder_open();
    if (folder < 0)
        return folder;
    int fd = -EEXIST;
    for (int attempt = 0; fd == -EEXIST && attempt < ATTEMPTS; attempt++) {
        stem_make(claim, attempt);
        const struct claim_names names = names_of(claim);
        if (faccessat(folder, names.report, F_OK, 0) != 0)
            fd = journal_create(folder, &names);
    }
    close(folder);
    return fd;
}

bool folder_find_claim(struct folder_claim *claim, const struct journal *journal)
{
    stem_make(claim, 0);
    const char *const slash = strrchr(journal->path, '/');
    const int folder = slash ? folder_open() : -1;
    if (folder < 0)
        return false;
    snprintf(claim->stem, sizeof claim->stem, "%.*s", (int)strcspn(slash + 1, "."), slash + 1);
    struct stat status;
    /* Where there are no locks, `tally report --papi-json` may have taken this process for finished. */
    const bool found = fstatat(folder, slash + 1, &status, 0) == 0
                           ? status.st_dev == journal->device && status.st_ino == journal->inode
                           : runs_report_is_own(folder, names_of(claim).report);
    close(folder);
    return found;
}

void folder_abandon(const struct folder_claim *claim)
{
    const int folder = folder_open();
    if (folder >= 0) {
        unlinkat(folder, names_of(claim).journal, 0);
        close(folder);
    }
}

int folder_begin_report(const struct folder_claim *claim)
{
    const int folder = folder_open();
    if (folder < 0)
        return folder;
    const int fd =
        openat(folder, names_of(claim).draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    const int error = errno;
    close(folder);
    return fd < 0 ? -error : fd;
}

int folder_finish_report(const struct folder_claim *claim, int error)
{
    const int folder = folder_open();
    if (folder < 0)
        return -folder;
    const struct claim_names names = names_of(claim);
    if (!error && renameat(folder, names.draft, folder, names.report) != 0)
        error = errno;
    unlinkat(folder, error ? names.draft : names.journal, 0);
    close(folder);
    return error;
}
