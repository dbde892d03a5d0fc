#include "components/rusage/procfs.h"

#include "os/arch/arch.h"
#include "os/own_io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A file that is read a piece at a time, since a list of groups or children can have any length. */
struct proc_file {
    int fd, error, next, length;
    char piece[256];
};

static int path_open(pid_t process, pid_t tid, const char *name)
{
    char path[64];
    if (tid)
        snprintf(path, sizeof path, "/proc/%d/task/%d/%s", process, tid, name);
    else
        snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    const int saved = errno;
    const long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    const int error = errno == ENOENT ? ESRCH : errno;
    errno = saved;
    return fd < 0 ? -error : (int)fd;
}

static void file_begin(struct proc_file *file, pid_t process, pid_t tid, const char *name)
{
    const int fd = path_open(process, tid, name);
    *file = (struct proc_file){.fd = fd, .error = fd < 0 ? fd : 0};
}

static int file_end(const struct proc_file *file)
{
    if (file->fd >= 0)
        arch_syscall(SYS_close, file->fd, 0, 0);
    return file->error;
}

static int character_take(struct proc_file *file)
{
    if (file->next == file->length) {
        if (file->error)
            return EOF;
        const ssize_t length = arch_syscall(SYS_read, file->fd, (long)file->piece, sizeof file->piece);
        own_io_note(length);
        if (length <= 0) {
            file->error = (int)length;
            return EOF;
        }
        file->next = 0;
        file->length = (int)length;
    }
    return (unsigned char)file->piece[file->next++];
}

/* Takes the next run of digits, and the character after it. */
static bool number_take(struct proc_file *file, uint64_t *number)
{
    int character;
    do
        character = character_take(file);
    while (character != EOF && (character < '0' || character > '9'));
    const bool found = character != EOF;
    for (*number = 0; character >= '0' && character <= '9'; character = character_take(file))
        *number = *number * 10 + (character - '0');
    return found;
}

/* Takes the number after `label`, which starts with a line break. */
static uint64_t labelled_take(struct proc_file *file, const char *label)
{
    uint64_t number = 0;
    const char *expected = label;
    for (int character; *expected && (character = character_take(file)) != EOF;)
        expected = character == *expected ? expected + 1 : label + (character == '\n');
    if ((*expected || !number_take(file, &number)) && !file->error)
        file->error = -ENODATA;
    /* The line break that ended the number starts the next label. */
    file->next -= file->next > 0;
    return number;
}

int proc_read_stat(pid_t process, pid_t tid, struct proc_stat *stat)
{
    /* As proc(5) numbers them. */
    enum {
        PPID = 4,
        MINFLT = 10,
        CMINFLT,
        MAJFLT,
        CMAJFLT,
        CUTIME = 16,
        CSTIME,
        THREADS = 20,
        STARTTIME = 22
    };
    struct proc_file file;
    uint64_t fields[STARTTIME + 1];
    file_begin(&file, process, tid, "stat");
    /* The name may hold anything, but it ends within the first piece, at the last parenthesis. */
    const char *const name_end = character_take(&file) == EOF ? NULL : memrchr(file.piece, ')', file.length);
    const int state_at = name_end ? (int)(name_end - file.piece) + 2 : file.length;
    bool whole = state_at < file.length;
    const char state = whole ? file.piece[state_at] : '\0';
    file.next = state_at;
    for (int i = PPID; whole && i <= STARTTIME; i++)
        whole = number_take(&file, &fields[i]);
    const int error = file_end(&file);
    if (error || !whole)
        return error ? error : -ENODATA;
    *stat = (struct proc_stat){.state = state,
                               .parent = (pid_t)fields[PPID],
                               .minor_faults = fields[MINFLT],
                               .major_faults = fields[MAJFLT],
                               .threads = fields[THREADS],
                               .start_time = fields[STARTTIME],
                               .children_minor_faults = fields[CMINFLT],
                               .children_major_faults = fields[CMAJFLT],
                               .children_ticks = fields[CUTIME] + fields[CSTIME]};
    /* The kernel writes zeros for a thread that was released after the file was opened. */
    return stat->threads ? 0 : -ESRCH;
}

int proc_read_status(pid_t process, pid_t tid, struct proc_status *status)
{
    struct proc_file file;
    file_begin(&file, process, tid, "status");
    status->process = (pid_t)labelled_take(&file, "\nTgid:");
    status->switches = labelled_take(&file, "\nvoluntary_ctxt_switches:");
    status->switches += labelled_take(&file, "\nnonvoluntary_ctxt_switches:");
    return file_end(&file);
}

/* A file that is missing beside a thread's `stat` is one that this kernel was built without. */
static int absence_explain(int error, pid_t process, pid_t tid)
{
    struct proc_stat stat;
    return error == -ESRCH && proc_read_stat(process, tid, &stat) == 0 ? -ENOTSUP : error;
}

int proc_read_run_time(pid_t process, pid_t tid, uint64_t *ns)
{
    struct proc_file file;
    uint64_t waited, turns = 0;
    file_begin(&file, process, tid, "schedstat");
    const bool whole = number_take(&file, ns) && number_take(&file, &waited) && number_take(&file, &turns);
    const int error = absence_explain(file_end(&file), process, tid);
    if (error || !whole)
        return error ? error : -ENODATA;
    /* Where the statistics are turned off, even a thread that has been switched out shows no turn. */
    struct proc_status status;
    return turns == 0 && proc_read_status(process, tid, &status) == 0 && status.switches > 1 ? -ENOTSUP : 0;
}

static int thread_children_visit(pid_t process, pid_t tid, child_visitor *visit, void *context)
{
    struct proc_file file;
    file_begin(&file, process, tid, "children");
    int result = 0;
    for (uint64_t child; result == 0 && number_take(&file, &child);)
        result = visit((pid_t)child, context);
    const int error = absence_explain(file_end(&file), process, tid);
    return result ? result : error == -ESRCH ? 0 : error;
}

int proc_visit_children(pid_t process, child_visitor *visit, void *context)
{
    const int folder = path_open(process, 0, "task");
    if (folder < 0)
        return folder;
    struct dirent64 entries;
    int result = 0;
    for (long length;
         !result && (length = arch_syscall(SYS_getdents64, folder, (long)&entries, sizeof entries));) {
        if (length < 0)
            result = length == -ENOENT ? -ESRCH : (int)length;
        for (const char *entry = (const char *)&entries;
             !result && entry < (const char *)&entries + length;) {
            const pid_t tid = (pid_t)strtol(entry + offsetof(struct dirent64, d_name), NULL, 10);
            if (tid)
                result = thread_children_visit(process, tid, visit, context);
            unsigned short size;
            memcpy(&size, entry + offsetof(struct dirent64, d_reclen), sizeof size);
            entry += size;
        }
    }
    arch_syscall(SYS_close, folder, 0, 0);
    return result;
}
