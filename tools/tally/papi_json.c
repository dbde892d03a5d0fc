#include "papi_json.h"

#include "common/alloc.h"
#include "common/message.h"
#include "common/output.h"
#include "formats/files.h"
#include "formats/region_journal.h"
#include "regions/report.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool report_copy(const char *source, const char *target)
{
    FILE *const from = fopen(source, "re");
    if (!from)
        return !message_error("cannot read %s: %s", source, strerror(errno));
    struct output output;
    bool ok = output_open(&output, target, stdout);
    char bytes[1 << 16];
    for (size_t size; ok && (size = fread(bytes, 1, sizeof bytes, from)) > 0;)
        fwrite(bytes, 1, size, output.file);
    ok = ok && output_commit_if(&output, !ferror(from));
    fclose(from);
    return ok;
}

/* PAPI's script takes every file in a folder for a report, so a finished journal goes, as at a clean exit. */
static bool journal_convert(const char *source, const char *folder, bool is_in_place)
{
    struct region_journal *journal;
    const char *const problem = region_journal_open(&journal, source);
    if (problem)
        return !message_error("%s is left out: %s", source, problem);
    if (!journal)
        return true;
    char *const stem = xstrndup(basename(source), strcspn(basename(source), "."));
    char *const target = xasprintf("%s/%s.json", folder, stem), *const draft = xasprintf("%s/" REPORT_DRAFT,
                                                                                         folder, stem);
    struct output output;
    bool ok = output_open(&output, target, stdout) &&
              output_commit_if(&output, region_journal_write(journal, fileno(output.file)));
    if (ok && region_journal_is_damaged(journal)) {
        ok = !message_error("%s is damaged, and %s lacks the regions in that part", source, target);
    } else if (ok && is_in_place && !region_journal_is_growing(journal)) {
        unlink(source);
        unlink(draft);
    }
    region_journal_close(journal);
    free(stem);
    free(target);
    free(draft);
    return ok;
}

static bool folder_convert(const char *folder, const struct file_list *files)
{
    bool ok = true;
    size_t journals = 0;
    for (size_t i = 0; i < files->count; i++) {
        const char *const source = files->paths[i];
        char *const target = xasprintf("%s/%s", folder, basename(source));
        const bool is_in_place = is_same_file(source, target);
        if (file_is_region_journal(source)) {
            ok &= journal_convert(source, folder, is_in_place);
            journals++;
        } else if (!is_in_place) {
            ok &= report_copy(source, target);
        }
        free(target);
    }
    if (ok)
        message_note("%s has the reports of %zu process%s, %zu of them made from journals", folder,
                     files->count, files->count == 1 ? "" : "es", journals);
    return ok;
}

static bool sources_list(struct file_list *files, const char *path)
{
    struct stat status;
    const size_t before = files->count;
    if (stat(path, &status) != 0)
        return !message_error("cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode)) {
        files_list_regions_within(files, path);
    } else if (strncmp(basename(path), "rank_", 5) == 0) {
        files->paths = array_grow(files->paths, files->count, sizeof *files->paths);
        files->paths[files->count++] = xstrdup(path);
    }
    return files->count > before ||
           !message_error("%s holds no regions (rank_*.json or rank_*.journal)", path);
}

int papi_json_save(const char *folder, char *const *paths, size_t count)
{
    if (count > 1)
        return usage_error(
            "--papi-json takes one run at a time, since the files of two would have the same names");
    struct file_list files = {0};
    char *own = NULL;
    if (count == 0)
        files_list_regions_within(&files, folder);
    if (files.count > 0)
        folder = own = xstrndup(files.paths[0], basename(files.paths[0]) - files.paths[0] - 1);
    bool ok = files.count > 0 || sources_list(&files, count ? *paths : REGIONS_FOLDER);
    if (ok && mkdir(folder, 0777) != 0 && errno != EEXIST)
        ok = !message_error("cannot make %s: %s", folder, strerror(errno));
    ok = ok && folder_convert(folder, &files);
    file_list_free(&files);
    free(own);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
