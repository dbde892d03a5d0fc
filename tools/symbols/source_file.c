#include "symbols/source_file.h"

#include "common/alloc.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { SOURCE_SIZE_MAX = 64 << 20, TAB_WIDTH = 8 };

struct file_content {
    char *bytes; /* NULL, with errno, if it cannot be read */
    size_t size;
    long long time; /* in milliseconds since 1970 */
    unsigned long checksum;
};

static struct file_content content_read(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (struct file_content){0};
    errno = S_ISREG(status.st_mode) ? EFBIG : EINVAL;
    FILE *const file =
        S_ISREG(status.st_mode) && status.st_size <= SOURCE_SIZE_MAX ? fopen(path, "re") : NULL;
    if (!file)
        return (struct file_content){0};
    struct file_content content = {xcalloc(status.st_size + 1, 1),
                                   .time = status.st_mtim.tv_sec * 1000LL + status.st_mtim.tv_nsec / 1000000};
    content.size = fread(content.bytes, 1, status.st_size, file);
    content.checksum = crc32_z(0, (const Bytef *)content.bytes, content.size);
    fclose(file);
    return content;
}

char *source_file_version(const char *path, int64_t built)
{
    const long long milliseconds = built / 1000000;
    const struct file_content content = *path == '/' ? content_read(path) : (struct file_content){0};
    char *const version = content.bytes && content.time <= milliseconds
                              ? xasprintf("%lld:%lx", milliseconds, content.checksum)
                              : xasprintf("%lld", milliseconds);
    free(content.bytes);
    return version;
}

static enum source_state content_judge(const struct file_content *content, const char *version)
{
    char *rest;
    const long long built = strtoll(version, &rest, 10);
    if (*rest == ':')
        return strtoul(rest + 1, NULL, 16) == content->checksum ? SOURCE_UNCHANGED : SOURCE_CHANGED;
    return *version && content->time > built ? SOURCE_NEWER : SOURCE_UNCHANGED;
}

/* Writes the lines one after another, so that a first pass with no `to` gives their size. */
static size_t lines_expand(const struct file_content *content, char *to)
{
    size_t size = 0, column = 0;
    for (const char *c = content->bytes; c < content->bytes + content->size; c++) {
        const size_t count = *c == '\t' ? TAB_WIDTH - column % TAB_WIDTH : *c == '\r' && c[1] == '\n' ? 0 : 1;
        if (to)
            memset(to + size, *c == '\t' || *c == '\f' || !*c ? ' ' : *c, count);
        size += count;
        column = *c == '\n' ? 0 : column + count;
    }
    return size;
}

static void lines_split(struct source_file *file, const struct file_content *content)
{
    file->text = xcalloc(lines_expand(content, NULL) + 1, 1);
    lines_expand(content, file->text);
    for (char *rest = file->text; rest && *rest;) {
        file->lines = array_grow(file->lines, file->line_count, sizeof(void *));
        file->lines[file->line_count++] = strsep(&rest, "\n");
    }
}

/* Frees `path`. The first that can be read is kept, unless a later one is unchanged and it is not. */
static void candidate_try(struct source_file *file, char *path, const char *version)
{
    const struct file_content content =
        file->state == SOURCE_UNCHANGED ? (struct file_content){0} : content_read(path);
    if (content.bytes &&
        (file->state == SOURCE_MISSING || content_judge(&content, version) == SOURCE_UNCHANGED)) {
        source_file_free(file);
        *file = (struct source_file){.path = xstrdup(path), .state = content_judge(&content, version)};
        lines_split(file, &content);
    } else if (file->state == SOURCE_MISSING && (errno != ENOENT || !file->why_missing)) {
        file->why_missing = errno == EINVAL ? "It is not a regular file" : strerror(errno);
    }
    free(content.bytes);
    free(path);
}

static void rule_try(struct source_file *file, const char *rule, const char *path, const char *version)
{
    const char *const equals = strchr(rule, '=');
    if (equals) {
        /* Paths are kept with no "./" before them, and FROM must match whole folders. */
        rule += strncmp(rule, "./", 2) == 0 ? 2 : *rule == '.' && equals == rule + 1;
        const size_t length = equals - rule - (equals > rule && equals[-1] == '/');
        if (strncmp(path, rule, length) == 0 && (length == 0 || path[length] == '/'))
            candidate_try(file, xasprintf("%s/%s", equals + 1, path + length + (path[length] == '/')),
                          version);
        return;
    }
    for (const char *ending = path; ending; ending = strchr(ending, '/')) {
        ending += strspn(ending, "/");
        candidate_try(file, xasprintf("%s/%s", rule, ending), version);
    }
}

struct source_file source_file_read(const char *path, const char *version, const struct source_paths *paths)
{
    struct source_file file = {.path = xstrdup(path), .state = SOURCE_MISSING};
    for (size_t i = 0; paths && i < paths->count; i++)
        rule_try(&file, paths->rules[i], path, version);
    candidate_try(&file, xstrdup(path), version);
    return file;
}

void source_file_free(struct source_file *file)
{
    free(file->path);
    free(file->text);
    free(file->lines);
}
