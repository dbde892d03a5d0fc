#include "common/alloc.h"

#include "common/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *must_have(void *pointer)
{
    if (!pointer) {
        message_error("out of memory");
        exit(EXIT_FAILURE);
    }
    return pointer;
}

void *xcalloc(size_t count, size_t size)
{
    return must_have(calloc(count ? count : 1, size));
}

void *xreallocarray(void *array, size_t count, size_t size)
{
    return must_have(reallocarray(array, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return must_have(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return must_have(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    return must_have(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void *array_grow(void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) == 0)
        array = xreallocarray(array, count ? 2 * count : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}
