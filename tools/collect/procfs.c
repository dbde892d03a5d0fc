#include "collect/procfs.h"

#include "common/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* False, with errno, if there is nothing to read. */
static bool thread_file_read(int32_t pid, int32_t tid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    const int error = length < 0 ? errno : ESRCH;
    if (fd >= 0)
        close(fd);
    if (length > 0)
        text[length] = '\0';
    errno = error;
    return length > 0;
}

/* For a file of any length. */
static FILE *thread_file_open(int32_t pid, int32_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return fopen(path, "re");
}

bool proc_scheduler_times(int32_t pid, int32_t tid, struct scheduler_times *times)
{
    char text[96], *rest;
    if (!thread_file_read(pid, tid, "schedstat", text, sizeof text))
        return false;
    times->running = strtoll(text, &rest, 10);
    times->ready = strtoll(rest, NULL, 10);
    return true;
}

/* The file has the call's number, its arguments if there is one, and then the two registers. */
enum blocked_result proc_blocked_call(int32_t pid, int32_t tid, struct blocked_call *call)
{
    if (!thread_file_read(pid, tid, "syscall", call->text, sizeof call->text))
        return errno == EPERM || errno == EACCES ? CALL_REFUSED : CALL_NOT_BLOCKED;
    const char *pc = strrchr(call->text, ' '), *sp = pc ? memrchr(call->text, ' ', pc - call->text) : NULL;
    if (!sp)
        return CALL_NOT_BLOCKED;
    call->registers = (struct registers){.known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP)};
    call->registers.values[REGISTER_PC] = strtoull(pc, NULL, 16);
    call->registers.values[REGISTER_SP] = strtoull(sp, NULL, 16);
    return call->registers.values[REGISTER_PC] ? CALL_FOUND : CALL_NOT_BLOCKED;
}

void proc_thread_name(int32_t pid, int32_t tid, char name[THREAD_NAME_SIZE])
{
    char text[THREAD_NAME_SIZE + 1];
    if (thread_file_read(pid, tid, "comm", text, sizeof text))
        snprintf(name, THREAD_NAME_SIZE, "%.*s", (int)strlen(text) - 1, text);
}

/* START-END MODE OFFSET DEVICE INODE PATH */
void proc_mappings(int32_t pid, int32_t tid, mapping_visitor *visit, void *context)
{
    FILE *file = thread_file_open(pid, tid, "maps");
    char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        char *rest;
        struct mapped_file mapping = {.start = strtoull(line, &rest, 16)};
        mapping.size = strtoull(rest + 1, &rest, 16) - mapping.start;
        if (strlen(rest) < sizeof " rwxp" || rest[3] != 'x')
            continue;
        mapping.offset = strtoull(rest + strlen(" rwxp"), &rest, 16);
        mapping.inode = strtoull(rest + 1 + strcspn(rest + 1, " "), &rest, 10);
        rest += strspn(rest, " ");
        rest[strcspn(rest, "\n")] = '\0';
        mapping.path = *rest ? rest : "//anon";
        visit(&mapping, context);
    }
    free(line);
    if (file)
        fclose(file);
}

bool proc_job(int32_t pid, struct job *job)
{
    FILE *file = thread_file_open(pid, pid, "environ");
    if (!file)
        return false;
    char **entries = NULL, *entry = NULL;
    size_t count = 0;
    bool is_empty = true;
    for (size_t room = 0; getdelim(&entry, &room, '\0', file) > 0; is_empty = false) {
        entries = array_grow(entries, count, sizeof *entries);
        entries[count++] = xstrdup(entry);
    }
    free(entry);
    fclose(file);
    char **own = environ;
    environ = entries = array_grow(entries, count, sizeof *entries);
    *job = launcher_job();
    environ = own;
    while (count > 0)
        free(entries[--count]);
    free(entries);
    return !is_empty;
}

uint64_t proc_first_sp(int32_t pid)
{
    enum { NAME_FIELD = 2, STACK_FIELD = 28 };
    char text[640];
    const char *at = thread_file_read(pid, pid, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    for (int field = NAME_FIELD; at && field < STACK_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

bool proc_is_runnable(int32_t pid, int32_t tid)
{
    char text[128];
    const char *name_end = thread_file_read(pid, tid, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

/* The first line is "monotonic SECONDS NANOSECONDS". */
int64_t proc_own_clock_offset(void)
{
    char text[128] = "", *rest;
    FILE *const file = fopen("/proc/self/timens_offsets", "re");
    if (file && !fgets(text, sizeof text, file))
        *text = '\0';
    if (file)
        fclose(file);
    const int64_t seconds = strtoll(text + strcspn(text, " "), &rest, 10);
    return seconds * 1000000000 + strtoll(rest, NULL, 10);
}
