#include "os/file.h"

#include "os/array.h"
#include "os/kernel.h"
#include "os/own_io.h"
#include "os/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((format(printf, 2, 0))) static int open_formatted(int flags, const char *format,
                                                                va_list arguments)
{
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof path, format, arguments) >= (int)sizeof path)
        return -ENAMETOOLONG;
    return kernel_open(path, flags);
}

/* Opens the path given by the caller's `format` and the arguments after it. */
#define OPEN_PATH(fd, flags, format)                                                                         \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        (fd) = open_formatted(flags, format, arguments);                                                     \
        va_end(arguments);                                                                                   \
    } while (0)

/* Stops short of `size` only at the end of the file. */
static ssize_t read_fully(int fd, char *text, size_t size)
{
    size_t length = 0;
    while (length < size) {
        const ssize_t got = read(fd, text + length, size - length);
        own_io_note(got);
        if (got == 0)
            break;
        if (got > 0)
            length += got;
        else if (errno != EINTR)
            return -errno;
    }
    return (ssize_t)length;
}

/* Takes the result of an open, and closes it. */
static ssize_t read_trimmed(int fd, char *text, size_t size)
{
    text[0] = '\0';
    if (fd < 0)
        return fd;
    ssize_t length = read_fully(fd, text, size);
    close(fd);
    if (length < 0 || (size_t)length == size) {
        text[0] = '\0';
        return length < 0 ? length : -EFBIG;
    }
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return length;
}

ssize_t file_read(char *text, size_t size, const char *path, ...)
{
    int fd;
    OPEN_PATH(fd, O_RDONLY, path);
    return read_trimmed(fd, text, size);
}

int file_read_number(long long *number, const char *path, ...)
{
    int fd;
    char text[64], *end;
    OPEN_PATH(fd, O_RDONLY, path);
    const ssize_t length = read_trimmed(fd, text, sizeof text);
    if (length < 0)
        return length == -EFBIG ? -EINVAL : (int)length;
    errno = 0;
    const long long value = strtoll(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    if (errno || end == text || end != text + length)
        return -EINVAL;
    *number = value;
    return 0;
}

ssize_t file_load(char **text, size_t limit, const char *path, ...)
{
    int fd;
    OPEN_PATH(fd, O_RDONLY, path);
    *text = NULL;
    if (fd < 0)
        return fd;
    char *memory = NULL;
    size_t length = 0;
    ssize_t result;
    for (size_t room = 8192;; room *= 2) {
        char *const larger = realloc(memory, room);
        if (!larger) {
            result = -ENOMEM;
            break;
        }
        memory = larger;
        result = read_fully(fd, memory + length, room - length);
        if (result >= 0 && (length += result) > limit)
            result = -EFBIG;
        if (result < 0 || length < room)
            break;
    }
    close(fd);
    if (result < 0) {
        free(memory);
        return result;
    }
    memory[length] = '\0';
    *text = memory;
    return (ssize_t)length;
}

static int names_compare(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static int names_append(struct file_names *list, const char *name)
{
    char **const names = array_extend(list->names, list->count, sizeof *names);
    if (!names)
        return -ENOMEM;
    list->names = names;
    names[list->count] = strdup(name);
    if (!names[list->count])
        return -ENOMEM;
    list->count++;
    return 0;
}

int file_list(struct file_names *list, const char *path, ...)
{
    int fd;
    OPEN_PATH(fd, O_RDONLY | O_DIRECTORY, path);
    *list = (struct file_names){0};
    if (fd < 0)
        return fd;
    DIR *const folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return -ENOMEM;
    }
    int error = 0;
    for (const struct dirent *entry; !error && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            error = names_append(list, entry->d_name);
    closedir(folder);
    if (error)
        file_names_free(list);
    else if (list->count > 1)
        qsort(list->names, list->count, sizeof *list->names, names_compare);
    return error;
}

void file_names_free(struct file_names *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct file_names){0};
}

int file_read_cpus(int **cpus, const char *path, ...)
{
    int fd;
    char text[4097];
    OPEN_PATH(fd, O_RDONLY, path);
    *cpus = NULL;
    const ssize_t length = read_trimmed(fd, text, sizeof text);
    const int count = length < 0 ? (int)length : text_to_cpus(text, NULL);
    if (count <= 0)
        return count;
    *cpus = calloc(count, sizeof **cpus);
    return *cpus ? text_to_cpus(text, *cpus) : -ENOMEM;
}
