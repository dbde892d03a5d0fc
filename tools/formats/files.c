#include "formats/files.h"

#include "common/alloc.h"
#include "formats/pprof.h"
#include "formats/recording.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

void files_list(struct file_list *list, const char *folder, const char *prefix, const char *suffix)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const bool hidden = *name == '.' && *prefix != '.';
        if (!hidden && strncmp(name, prefix, strlen(prefix)) == 0 && ends_with(name, suffix)) {
            list->paths = array_grow(list->paths, list->count, sizeof *list->paths);
            list->paths[list->count++] = xasprintf("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
        }
        free(entries[i]);
    }
    free(entries);
}

void files_list_profiles(struct file_list *list, const char *folder)
{
    files_list(list, folder, "", PROFILE_SUFFIX);
    files_list(list, folder, RECORDING_PREFIX, JOURNAL_SUFFIX);
    struct file_list recordings = {0};
    files_list(&recordings, folder, RECORDING_PREFIX, "");
    for (size_t i = 0; i < recordings.count; i++)
        files_list(list, recordings.paths[i], "", JOURNAL_SUFFIX);
    file_list_free(&recordings);
}

bool file_is_region_journal(const char *path)
{
    return strncmp(basename(path), "rank_", 5) == 0 && ends_with(path, JOURNAL_SUFFIX);
}

char *file_report_of_journal(const char *path)
{
    return xasprintf("%.*s.json", (int)(strlen(path) - strlen(JOURNAL_SUFFIX)), path);
}

/* A report beside its own journal is at best the same, and may be older. The journal sorts first. */
static bool is_report_of(const char *path, const char *journal)
{
    char *const report = file_is_region_journal(journal) ? file_report_of_journal(journal) : NULL;
    const bool is_it = report && strcmp(report, path) == 0;
    free(report);
    return is_it;
}

/* PAPI 6.0's have no extension. Any but JSON's and a journal's is an editor's copy, or a profile. */
void files_list_regions(struct file_list *list, const char *folder)
{
    size_t kept = list->count;
    const size_t first = kept;
    files_list(list, folder, "rank_", "");
    for (size_t i = first; i < list->count; i++) {
        const char *const dot = strchr(basename(list->paths[i]), '.');
        if ((!dot || strcmp(dot, ".json") == 0 || strcmp(dot, ".json.gz") == 0 ||
             strcmp(dot, JOURNAL_SUFFIX) == 0) &&
            !(kept > first && is_report_of(list->paths[i], list->paths[kept - 1])))
            list->paths[kept++] = list->paths[i];
        else
            free(list->paths[i]);
    }
    list->count = kept;
}

void files_list_regions_within(struct file_list *list, const char *folder)
{
    const size_t before = list->count;
    files_list_regions(list, folder);
    if (list->count == before) {
        char *const inner = xasprintf("%s/" REGIONS_FOLDER, folder);
        files_list_regions(list, inner);
        free(inner);
    }
}

bool file_belongs_to(const char *path, const char *folder)
{
    const char *name = basename(path);
    char *parent = xasprintf("%.*s.", (int)(name - path), path);
    struct stat one, other;
    const bool same = stat(parent, &one) == 0 && stat(folder, &other) == 0 && one.st_dev == other.st_dev &&
                      one.st_ino == other.st_ino;
    free(parent);
    return same && *name != '.' && ends_with(name, PROFILE_SUFFIX);
}

void file_list_free(struct file_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->paths[i]);
    free(list->paths);
    *list = (struct file_list){0};
}

bool file_is_blank_journal(const char *path)
{
    const int fd = ends_with(path, JOURNAL_SUFFIX) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    char first = '\0';
    const bool blank = read(fd, &first, 1) >= 0 && first == '\0';
    close(fd);
    return blank;
}

static const char *extension_of(const char *path)
{
    const char *const name = basename(path), *const dot = strrchr(name, '.');
    return dot && dot > name ? dot : name + strlen(name);
}

char *file_name_for_rank(const char *path, int rank)
{
    struct stat file;
    const char *number = NULL;
    for (const char *c = path; *c; c++)
        if (isdigit((unsigned char)*c) && (c == path || !isdigit((unsigned char)c[-1])))
            number = c;
    if (strcmp(path, "-") == 0 || strncmp(path, "/dev/std", 8) == 0 || strncmp(path, "/dev/fd/", 8) == 0 ||
        (stat(path, &file) == 0 && !S_ISREG(file.st_mode)) || (number && strtol(number, NULL, 10) == rank))
        return NULL;
    return xasprintf("%.*s.rank%d%s", (int)(extension_of(path) - path), path, rank, extension_of(path));
}

void files_list_ranks(struct file_list *list, const char *path)
{
    const char *const name = basename(path), *const extension = extension_of(path);
    char *const folder = name > path ? xstrndup(path, name - path) : xstrdup(".");
    char *const prefix = xasprintf("%.*s.rank", (int)(extension - name), name);
    files_list(list, folder, prefix, extension);
    free(prefix);
    free(folder);
}
