#include "formats/input.h"

#include "common/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char *input_error(gzFile file)
{
    int error;
    gzerror(file, &error);
    return error == Z_OK          ? NULL
           : error == Z_ERRNO     ? strerror(errno)
           : error == Z_BUF_ERROR ? "it is cut short"
                                  : "it is damaged";
}

size_t input_peek(gzFile file, char *head, size_t room)
{
    const int got = gzread(file, head, (unsigned)room - 1);
    size_t length = got > 0 ? got : 0;
    head[length] = '\0';
    if (strncmp(head, "\xef\xbb\xbf", 3) == 0)
        memmove(head, head + 3, (length -= 3) + 1);
    for (size_t i = length; i-- > 0;)
        gzungetc((unsigned char)head[i], file);
    return length;
}

const char *input_read_all(gzFile file, char **bytes, size_t *size)
{
    *bytes = NULL;
    *size = 0;
    for (size_t room = 1 << 16; room <= INPUT_SIZE_MAX; room *= 2) {
        *bytes = xreallocarray(*bytes, room + 1, 1);
        const int got = gzread(file, *bytes + *size, (unsigned)(room - *size));
        *size += got > 0 ? got : 0;
        (*bytes)[*size] = '\0';
        if (*size < room)
            return input_error(file);
    }
    return TOO_LARGE;
}

const char *input_spool(void)
{
    if (fcntl(STDIN_FILENO, F_GETFD) < 0)
        return "it is closed";
    if (isatty(STDIN_FILENO))
        return "it is a terminal";
    FILE *const copy = tmpfile();
    if (!copy)
        return strerror(errno);
    char bytes[1 << 16];
    for (size_t size;
         (size = fread(bytes, 1, sizeof bytes, stdin)) > 0 && fwrite(bytes, 1, size, copy) == size;)
        continue;
    const bool ok =
        !ferror(stdin) && !ferror(copy) && fflush(copy) == 0 && dup2(fileno(copy), STDIN_FILENO) >= 0;
    const char *const problem = ok ? NULL : strerror(errno);
    fclose(copy);
    return problem;
}

const char *input_path(const char *path)
{
    return strcmp(path, "-") == 0 ? "/dev/stdin" : path;
}
