/* Form feeds divide the input into this process's variables and its stat file, and then the stat, environ
 * and cmdline files of every other process. A newline stands for the zero byte after a variable or argument.
 */
#include "fuzz/fuzz.h"
#include "os/launcher.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { VARIABLES, OWN_STAT, STAT, ENVIRON, CMDLINE, PARTS, VARIABLES_MAX = 64 };

static struct {
    char *text;
    size_t size;
} parts[PARTS];
static int files_opened;

int __wrap_open(const char *path, int flags,
                ...); // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

int __wrap_open(const char *path, int flags,
                ...) // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
{
    (void)flags;
    char *name;
    require(strncmp(path, "/proc/", 6) == 0);
    const long pid = strtol(path + 6, &name, 10);
    const int part = strcmp(name, "/stat") == 0      ? (pid == getpid() ? OWN_STAT : STAT)
                     : strcmp(name, "/environ") == 0 ? ENVIRON
                                                     : CMDLINE;
    const int fd = memfd_create("proc", 0);
    require(pwrite(fd, parts[part].text, parts[part].size, 0) == (ssize_t)parts[part].size);
    files_opened++;
    return fd;
}

static void parts_split(char *rest)
{
    for (int i = 0; i < PARTS; i++) {
        parts[i].text = rest ? strsep(&rest, "\f") : "";
        parts[i].size = strlen(parts[i].text);
        for (size_t at = 0; i != OWN_STAT && i != STAT && at < parts[i].size; at++)
            if (parts[i].text[at] == '\n')
                parts[i].text[at] = '\0';
    }
}

static int first_free_descriptor(void)
{
    const int fd = dup(STDERR_FILENO);
    close(fd);
    return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *const text = input_text(data, size), **const own = environ;
    parts_split(text);
    char *variables[VARIABLES_MAX + 1] = {0};
    for (size_t at = 0, count = 0; at < parts[VARIABLES].size && count < VARIABLES_MAX;
         at += strlen(text + at) + 1)
        variables[count++] = text + at;

    const int free_before = first_free_descriptor();
    files_opened = 0;
    environ = variables;
    errno = EDOM;
    const struct job job = launcher_job();
    require(errno == EDOM);
    environ = own;

    require(first_free_descriptor() == free_before);
    require(job.rank < 0 || files_opened > 0);
    require(job.rank >= -1 && job.array_index >= -1 && (job.size == 0 || job.size > job.rank));
    require(job.task >= 0 && job.launched >= 0);
    require(strspn(job.run, "0123456789") == strnlen(job.run, sizeof job.run));
    /* A process that has yet to end is of its own run. */
    require(!job_follows(&job, &job, INT64_MAX));
    free(text);
    return 0;
}
