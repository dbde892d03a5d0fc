#include "common/output.h"

#include "common/alloc.h"
#include "common/message.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_failed(const char *name)
{
    message_error("cannot write %s: %s", name, strerror(errno));
    return false;
}

static bool flush_whole(FILE *file)
{
    errno = 0;
    if (fflush(file) == 0 && !ferror(file))
        return true;
    if (errno == 0) {
        /* An earlier write failed, and its errno is gone. Another will most likely fail alike. */
        fputc('\n', file);
        if (fflush(file) == 0 && errno == 0)
            errno = EIO;
    }
    return false;
}

/* /dev/stdout and its like name an open file, which must be neither replaced nor emptied. */
static bool names_descriptor(const char *path)
{
    return strncmp(path, "/dev/std", 8) == 0 || strncmp(path, "/dev/fd/", 8) == 0 ||
           strncmp(path, "/proc/self/fd/", 14) == 0;
}

static bool names_stream(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

bool output_open_log(struct output *output, const char *path, FILE *standard)
{
    *output = (struct output){.file = path ? stdout : standard};
    if (names_stream(path))
        return true;
    output->file = fopen(path, names_descriptor(path) ? "ae" : "we");
    if (!output->file)
        return write_failed(path);
    output->path = xstrdup(path);
    return true;
}

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

bool output_open(struct output *output, const char *path, FILE *standard)
{
    struct stat old;
    bool exists = !names_stream(path) && stat(path, &old) == 0;
    if (names_stream(path) || !*path || names_descriptor(path) || (exists && !S_ISREG(old.st_mode)))
        return output_open_log(output, path, standard);

    *output = (struct output){0};
    if (exists && access(path, W_OK) != 0)
        return write_failed(path);
    char *target = realpath(path, NULL); /* a symbolic link stays one */
    output->path = target ? target : xstrdup(path);
    const char *slash = strrchr(output->path, '/');
    char *temporary =
        xasprintf("%.*s.tally-XXXXXX", slash ? (int)(slash + 1 - output->path) : 0, output->path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0) {
        write_failed(path);
        free(temporary);
        output_discard(output);
        return false;
    }
    (void)fchmod(fd, exists ? old.st_mode & 0777 : new_file_mode());
    output->temporary = temporary;
    output->file = must_have(fdopen(fd, "w"));
    return true;
}

bool output_commit(struct output *output)
{
    return output_commit_if(output, true);
}

bool output_commit_if(struct output *output, bool is_written)
{
    bool ok = is_written && flush_whole(output->file);
    if (ok && output->path) {
        ok = fclose(output->file) == 0;
        output->file = NULL;
    }
    if (ok && output->temporary && (ok = rename(output->temporary, output->path) == 0)) {
        free(output->temporary);
        output->temporary = NULL;
    }
    if (!ok)
        write_failed(output->path ? output->path : "the output");
    output_discard(output);
    return ok;
}

void output_discard(struct output *output)
{
    if (output->file && output->path)
        fclose(output->file);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (struct output){0};
}

bool output_make_folder(const char *folder)
{
    char *const path = xasprintf("%s/", folder);
    int error = 0;
    for (char *slash = path + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        error = mkdir(path, 0777) == 0 || errno == EEXIST ? 0 : errno;
    }
    if (!error && access(path, W_OK | X_OK) != 0)
        error = errno;
    free(path);
    return !error || !message_error("cannot write to %s: %s", folder, strerror(error));
}

int output_exit_status(int status)
{
    if (status != EXIT_SUCCESS || flush_whole(stdout))
        return status;
    write_failed("the output");
    return EXIT_FAILURE;
}
