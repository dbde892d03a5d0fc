/* Allocation for tools. Running out of memory ends the tool, with a message. */
#ifndef TOOL_ALLOC_H
#define TOOL_ALLOC_H

#include <stdarg.h>
#include <stddef.h>

/* Returns `pointer`, unless it is NULL. */
void *must_have(void *pointer) __attribute__((returns_nonnull));

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *xvasprintf(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

/* Returns `array`, which holds `count` items, with a zeroed item after them. The array must
 * have been NULL at first, and have grown only through this function. */
void *array_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
