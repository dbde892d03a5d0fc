#include "regions/notes.h"

#include "regions/sink.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { NOTE_SIZE = 1500, NOTES_SIZE = 32 * 1024 };

/* One after another, each with its zero byte. A note's first byte is stored last. */
static char notes[NOTES_SIZE + 1];
static atomic_size_t reserved;

static const char overflow[] = "there were more notes than fit in the report";

static void note_add(bool aloud, const char *format, va_list arguments)
{
    char text[NOTE_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    if (aloud)
        say("%s", text);
    const size_t size = strlen(text) + 1, start = atomic_fetch_add(&reserved, size);
    if (start + size > NOTES_SIZE)
        return;
    memcpy(notes + start + 1, text + 1, size - 1);
    __atomic_store_n(&notes[start], text[0], __ATOMIC_RELEASE);
}

void note_keep(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note_add(false, format, arguments);
    va_end(arguments);
}

void note_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note_add(true, format, arguments);
    va_end(arguments);
}

const char *note_next(const char *previous)
{
    if (previous == overflow)
        return NULL;
    const char *const next = previous ? previous + strlen(previous) + 1 : notes;
    if (__atomic_load_n(next, __ATOMIC_ACQUIRE))
        return next;
    return reserved > NOTES_SIZE ? overflow : NULL;
}
