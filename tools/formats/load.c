#include "formats/load.h"

#include "common/alloc.h"
#include "formats/files.h"
#include "formats/foreign.h"
#include "formats/input.h"
#include "formats/pprof.h"
#include "formats/recording.h"
#include "formats/region_journal.h"
#include "formats/region_json.h"
#include "formats/stat_json.h"
#include "model/notes.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct loader {
    struct model *model;
    struct merge *merge;
    struct hashset seen; /* of struct identity, so that a file that is given twice counts once */
    const char *first;   /* the argument that set the model's kind */
    const char *argument;
    bool is_mixed;
    char *damage; /* the first, which is the error if nothing at all could be read */
};

struct identity {
    uint64_t device, inode;
};

const char *kind_name(enum model_kind kind)
{
    return kind == MODEL_COUNTS ? "counts" : kind == MODEL_REGIONS ? "regions" : "profiles";
}

static enum model_kind folder_list(struct file_list *files, const char *path)
{
    files_list_profiles(files, path);
    if (files->count > 0)
        return MODEL_PROFILE;
    files_list_regions_within(files, path);
    return files->count > 0 ? MODEL_REGIONS : MODEL_EMPTY;
}

enum model_kind folder_kind(const char *path)
{
    struct file_list files = {0};
    const enum model_kind kind = folder_list(&files, path);
    file_list_free(&files);
    return kind;
}

static const char *profile_read(struct model *model, gzFile file)
{
    char *bytes;
    size_t size;
    const char *problem = input_read_all(file, &bytes, &size);
    if (!problem)
        problem = (strncmp(bytes, JOURNAL_MAGIC, strlen(JOURNAL_MAGIC)) == 0 ? recording_read : pprof_read)(
            model, (uint8_t *)bytes, size);
    free(bytes);
    return problem;
}

const char *load_profile(struct model *model, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return "it is not a regular file";
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return strerror(errno);
    const char *const problem = profile_read(model, file);
    gzclose(file);
    return problem;
}

/* The key that follows the notes, which both kinds of JSON have. Only a key ends in a bare quote and a colon.
 */
static const char *key_after_notes(const char *key)
{
    const char *const notes = key + strlen("\"notes\""), *end = notes;
    while ((end = strstr(end + 1, "\":")) && end[-1] == '\\')
        continue;
    const char *const next = end ? memrchr(notes, '"', end - notes) : NULL;
    return next ? next : key;
}

/* JSON is known by its first key, and any other text is left to the JSON reader to name. */
static enum model_kind head_kind(const char *head, size_t length, const char *path)
{
    const char *key = head + strspn(head, " \t\r\n");
    if (*key != '{') {
        const bool is_named_json =
            strcasestr(basename(path), ".json") || strncmp(basename(path), "rank_", 5) == 0;
        return is_named_json || (length == 0 && !strstr(basename(path), ".pb")) ? MODEL_REGIONS
                                                                                : MODEL_PROFILE;
    }
    key += 1 + strspn(key + 1, " \t\r\n");
    if (strncmp(key, "\"notes\":", strlen("\"notes\":")) == 0)
        key = key_after_notes(key);
    return *key == '"' && stat_json_has_key(key + 1, strcspn(key + 1, "\"")) ? MODEL_COUNTS : MODEL_REGIONS;
}

/* PAPI's files give their rank only in their names, rank_N or rank_N.json. Those in one folder are one run.
 */
static struct process process_of_path(struct model *model, const char *path)
{
    const char *const name = basename(path);
    struct process process = PROCESS_UNKNOWN;
    char *end, *const folder = xasprintf("%.*s./", (int)(name - path), path);
    process.run = model_name(model, folder);
    free(folder);
    if (strncmp(name, "rank_", 5) == 0 && isdigit((unsigned char)name[5])) {
        const long long number = strtoll(name + 5, &end, 10);
        if (number <= INT32_MAX && (!*end || *end == '.' || *end == '_'))
            process.rank = (int32_t)number;
    }
    return process;
}

static char *kind_check(struct loader *loader, enum model_kind kind)
{
    struct model *const model = loader->model;
    loader->first = loader->first ? loader->first : loader->argument;
    if (kind == MODEL_PROFILE && model->kind == MODEL_EMPTY)
        model->kind = kind;
    loader->is_mixed = model->kind != MODEL_EMPTY && model->kind != kind;
    return loader->is_mixed
               ? xasprintf("%s holds %s and %s holds %s; report on each by itself", loader->first,
                           kind_name(model->kind), loader->argument, kind_name(kind))
               : NULL;
}

static void profile_leave_out(struct model *model, const char *path, const char *problem)
{
    if (problem) {
        model_note(model, "%s is left out: %s.", path, problem);
        model->is_partial = true;
    }
}

/* Turns a fault that is only damage into a note. */
static char *damage_note(struct loader *loader, const char *path, char *fault, bool is_damage)
{
    if (!fault || !is_damage)
        return fault;
    model_note(loader->model, "%s is damaged, and is read only up to there: %s.", path, fault);
    loader->model->is_partial = true;
    if (!loader->damage)
        loader->damage = xasprintf("%s: %s", path, fault);
    free(fault);
    return NULL;
}

static char *regions_read(struct loader *loader, gzFile file, struct region_journal *journal,
                          const char *path)
{
    struct model *const model = loader->model;
    const struct process process = process_of_path(model, path);
    const long damaged = model->damaged_journals;
    bool is_damage;
    char *const fault = journal ? region_journal_read(journal, model, loader->merge, process, &is_damage)
                                : region_json_read(model, loader->merge, file, process, &is_damage);
    if (model->damaged_journals > damaged) {
        model_note(model,
                   journal ? "%s is damaged, and the regions in that part are missing."
                           : "%s was made from a damaged journal, and lacks some regions.",
                   path);
        model->is_partial = true;
    }
    return damage_note(loader, path, fault, is_damage);
}

static char *region_journal_load(struct loader *loader, const char *path)
{
    struct region_journal *journal;
    const char *const problem = region_journal_open(&journal, path);
    char *const fault = journal ? regions_read(loader, NULL, journal, path)
                                : damage_note(loader, path, problem ? xstrdup(problem) : NULL, true);
    region_journal_close(journal);
    return fault;
}

static char *json_load(struct loader *loader, gzFile file, enum model_kind kind, const char *path)
{
    if (kind == MODEL_REGIONS)
        return regions_read(loader, file, NULL, path);
    char *text;
    size_t size;
    const char *const problem = input_read_all(file, &text, &size);
    char *const error =
        problem ? xstrdup(problem) : stat_json_read(loader->model, loader->merge, text, size, path);
    free(text);
    return error;
}

/* `kind` is MODEL_EMPTY for a file that was named by itself. */
static char *file_load(struct loader *loader, const char *path, enum model_kind kind)
{
    struct stat status;
    const uint32_t next = loader->seen.count;
    if (stat(path, &status) == 0 &&
        hashset_add(&loader->seen, &(struct identity){status.st_dev, status.st_ino}) != next)
        return NULL;
    if (kind == MODEL_PROFILE) {
        profile_leave_out(loader->model, path,
                          file_is_blank_journal(path) ? NULL : load_profile(loader->model, path));
        return NULL;
    }
    gzFile file = gzopen(path, "rbe");
    if (!file && errno == ENOENT && file_is_region_journal(path)) {
        /* Its process has just exited. */
        char *const report = file_report_of_journal(path), *const error = file_load(loader, report, kind);
        free(report);
        return error;
    }
    if (!file)
        return xasprintf("cannot read %s: %s", path, strerror(errno));
    char head[1024];
    const size_t length = input_peek(file, head, sizeof head);
    if (foreign_format(head, length)) {
        gzclose(file);
        return xasprintf("%s is %s", path, foreign_format(head, length));
    }
    const bool is_journal = region_journal_is_one(path, head, length);
    kind = is_journal ? MODEL_REGIONS : head_kind(head, length, path);
    char *error = kind_check(loader, kind), *fault = NULL;
    if (!error && kind == MODEL_PROFILE)
        profile_leave_out(loader->model, path, profile_read(loader->model, file));
    else if (!error &&
             (fault = is_journal ? region_journal_load(loader, path) : json_load(loader, file, kind, path)))
        error = xasprintf("%s: %s", path, fault);
    free(fault);
    gzclose(file);
    return error;
}

static char *argument_load(struct loader *loader, const char *path)
{
    struct stat status;
    const char *const problem = strcmp(path, "-") == 0 ? input_spool() : NULL;
    if (problem)
        return xasprintf("cannot read standard input: %s", problem);
    loader->argument = path = input_path(path);
    if (stat(path, &status) != 0 || faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0)
        return xasprintf("cannot read %s: %s", path, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return file_load(loader, path, MODEL_EMPTY);
    struct file_list files = {0};
    const enum model_kind kind = folder_list(&files, path);
    char *error =
        kind != MODEL_EMPTY
            ? kind_check(loader, kind)
            : xasprintf("%s holds no profiles and no regions (rank_*.json or rank_*.journal)", path);
    for (size_t i = 0; !error && i < files.count; i++)
        error = file_load(loader, files.paths[i], kind);
    file_list_free(&files);
    return error;
}

/* A name that was given to every rank of `tally stat` stands for all their files. */
static char *only_argument_load(struct loader *loader, const char *path)
{
    struct file_list ranks = {0};
    files_list_ranks(&ranks, path);
    char *error = NULL;
    if (ranks.count > 0 && access(path, F_OK) != 0) {
        for (size_t i = 0; !error && i < ranks.count; i++)
            error = argument_load(loader, ranks.paths[i]);
    } else if (!(error = argument_load(loader, path)) && ranks.count > 0) {
        model_note(loader->model, "The ranks' files beside %s, such as %s, are not in this report.", path,
                   ranks.paths[0]);
    }
    file_list_free(&ranks);
    return error;
}

char *load(struct model *model, char *const *paths, size_t count, bool *is_mixed)
{
    model_init(model, MODEL_EMPTY);
    struct loader loader = {
        .model = model, .merge = merge_begin(model), .seen = HASHSET_OF_WHOLE(struct identity)};
    char *error = NULL;
    for (size_t i = 0; !error && i < count; i++)
        error = (count == 1 ? only_argument_load : argument_load)(&loader, paths[i]);
    hashset_free(&loader.seen);
    *is_mixed = loader.is_mixed;
    merge_finish(loader.merge);
    if (!error && loader.damage && model->contexts.count == 0)
        return loader.damage;
    free(loader.damage);
    if (error)
        return error;
    if (model->metric_count == 0)
        return xstrdup(model->notes.count ? note_at(model, 0) : "no process has written its results yet");
    model_note_ranks(model);
    model_note_figures(model);
    return NULL;
}
