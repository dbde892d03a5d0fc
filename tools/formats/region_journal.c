#include "formats/region_journal.h"

#include "common/alloc.h"
#include "formats/files.h"
#include "formats/region_json.h"
#include "regions/report.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct region_journal {
    int fd;
    struct region_replay *replay;
    struct report_facts facts;
    int pipe; /* the end that is written */
};

bool region_journal_is_one(const char *path, const char *head, size_t length)
{
    return file_is_region_journal(path) || replay_head(head, length, NULL);
}

const char *region_journal_open(struct region_journal **journal, const char *path)
{
    *journal = NULL;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return strerror(errno);
    const bool is_growing = journal_is_being_written(fd);
    struct region_replay *replay;
    struct stat status;
    const int error = fstat(fd, &status) != 0 ? errno : replay_open(&replay, fd, is_growing);
    if (error) {
        close(fd);
        return error == ENODATA || (error == EBADMSG && is_growing) ? NULL
               : error == EBADMSG ? "the start of the journal is damaged, or is from a newer Tally"
               : error == ESPIPE  ? "a journal must be a regular file"
                                  : strerror(error);
    }
    *journal = xcalloc(1, sizeof **journal);
    **journal = (struct region_journal){
        .fd = fd,
        .replay = replay,
        .facts = {.finished = status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec,
                  .unfinished = is_growing ? "running" : "ended"},
    };
    return NULL;
}

void region_journal_close(struct region_journal *journal)
{
    if (journal) {
        replay_close(journal->replay);
        close(journal->fd);
        free(journal);
    }
}

bool region_journal_is_growing(const struct region_journal *journal)
{
    return journal->replay->is_growing;
}

bool region_journal_is_damaged(const struct region_journal *journal)
{
    return journal->replay->is_damaged;
}

bool region_journal_write(struct region_journal *journal, int fd)
{
    int64_t open_regions;
    return (errno = region_report_write(journal->replay, &journal->facts, fd, &open_regions)) == 0;
}

static void *pipe_fill(void *argument)
{
    struct region_journal *const journal = argument;
    region_journal_write(journal, journal->pipe);
    close(journal->pipe);
    return NULL;
}

/* The text goes through a pipe, since it may be far larger than memory. */
char *region_journal_read(struct region_journal *journal, struct model *model, struct merge *merge,
                          struct process process, bool *is_damage)
{
    int ends[2];
    *is_damage = false;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return xasprintf("cannot make a pipe: %s", strerror(errno));
    journal->pipe = ends[1];
    gzFile text = must_have(gzdopen(ends[0], "rb"));
    pthread_t writer;
    const int error = pthread_create(&writer, NULL, pipe_fill, journal);
    char *const fault = error ? xasprintf("cannot start a thread: %s", strerror(error))
                              : region_json_read(model, merge, text, process, is_damage);
    gzclose(text);
    if (error)
        close(ends[1]);
    else
        pthread_join(writer, NULL);
    return fault;
}
