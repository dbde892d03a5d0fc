/* Finding and reading a source file, and telling whether it is still what the program was built from. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A word to keep with a profile, by which a file can later be known as unchanged. It holds `built`, the time
 * of the binary in nanoseconds since 1970, and a checksum unless the file is missing or newer. Free it. */
char *source_file_version(const char *path, int64_t built);

/* Other places to look. Each is FROM=TO, for paths that start with the folder FROM, or a folder under which
 * ever shorter endings of a path are tried. */
enum { SOURCE_RULES_MAX = 32 };
struct source_paths {
    const char *rules[SOURCE_RULES_MAX];
    size_t count;
};

static inline bool source_paths_add(struct source_paths *paths, const char *rule)
{
    return paths->count < SOURCE_RULES_MAX && (paths->rules[paths->count++] = rule);
}

enum source_state {
    SOURCE_UNCHANGED,
    SOURCE_CHANGED,
    SOURCE_NEWER, /* than the binary, and there is no checksum to say more */
    SOURCE_MISSING,
};

struct source_file {
    char *path; /* where it was found, or else the one that was asked for */
    enum source_state state;
    const char *why_missing;
    char *text, **lines; /* the lines have no line ends, and spaces for tabs */
    uint32_t line_count;
};

/* `paths` may be NULL, and `version` empty. */
struct source_file source_file_read(const char *path, const char *version, const struct source_paths *paths);
void source_file_free(struct source_file *file);

/* Lines count from 1. One that the file lacks is empty. */
static inline const char *source_file_line(const struct source_file *file, uint32_t number)
{
    return number >= 1 && number <= file->line_count ? file->lines[number - 1] : "";
}
