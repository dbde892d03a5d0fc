#include "formats/input.h"

#include "common/alloc.h"

#include <errno.h>
#include <string.h>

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
