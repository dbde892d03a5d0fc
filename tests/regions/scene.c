#include "scene.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct outcome outcome;
static char folder[PATH_MAX];
static json_t *loaded;

void scenes_dispatch(const struct scene *scenes, int argc, char **argv)
{
    for (; argc > 1 && scenes->name; scenes++) {
        if (strcmp(scenes->name, argv[1]) == 0) {
            scenes->play();
            exit(0);
        }
    }
    expect(argc == 1);

    /* The suite itself may be running in a batch job. */
    static const char *const prefixes[] = {"PAPI_", "TALLY_REGION", "SLURM_", "SALLOC_", "SBATCH_",
                                           "OMPI_", "PMI",          "MPI_",   "I_MPI_",  "MV2_",
                                           "FLUX_", "PALS_",        "ALPS_",  "RANK",    "TORCHELASTIC_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        for (char **variable = environ; *variable;) {
            char name[256];
            snprintf(name, sizeof name, "%.*s", (int)strcspn(*variable, "="), *variable);
            if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0 && unsetenv(name) == 0)
                variable = environ;
            else
                variable++;
        }
    }
    char self[PATH_MAX] = "";
    expect(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    setenv("SELF", self, 1);
}

void scene_expect(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s does not hold; the last error is: %s\n", line, condition,
            tally_last_error());
    _exit(3);
}

void repeat(const char *name, long count)
{
    for (long i = 0; i < count; i++) {
        begin(name);
        end(name);
    }
}

int stage_up(void **state)
{
    (void)state;
    const char *const base = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/regions.XXXXXX", base ? base : "/tmp");
    loaded = json_array();
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int entry_remove(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void outcome_clear(void)
{
    free(outcome.out);
    free(outcome.err);
    outcome = (struct outcome){0};
}

int stage_down(void **state)
{
    (void)state;
    json_decref(loaded);
    outcome_clear();
    return chdir("/") || nftw(folder, entry_remove, 16, FTW_DEPTH | FTW_PHYS);
}

static char *captured(FILE *file)
{
    char *text = NULL;
    size_t room = 0;
    rewind(file);
    if (getdelim(&text, &room, '\0', file) < 0) {
        free(text);
        text = strdup("");
    }
    fclose(file);
    return text;
}

int shell(const char *format, ...)
{
    char command[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);

    outcome_clear();
    FILE *const out = tmpfile(), *const err = tmpfile();
    const pid_t child = fork();
    if (child == 0) {
        dup2(fileno(out), STDOUT_FILENO);
        dup2(fileno(err), STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    assert_int_equal(waitpid(child, &outcome.status, 0), child);
    outcome.out = captured(out);
    outcome.err = captured(err);
    return WIFEXITED(outcome.status) ? WEXITSTATUS(outcome.status) : 128 + WTERMSIG(outcome.status);
}

void play(const char *variables, const char *scene)
{
    const int status = shell("%s exec \"$SELF\" %s", variables, scene);
    if (status != 0)
        fail_msg("%s ended with %d: %s", scene, status, outcome.err);
}

size_t paths_count(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static json_t *json_keep(json_t *root, const json_error_t *error)
{
    if (!root)
        fail_msg("%s is no JSON: line %d: %s", error->source, error->line, error->text);
    json_array_append_new(loaded, root);
    return root;
}

json_t *json_in(const char *pattern, size_t index)
{
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) != 0 || index >= found.gl_pathc)
        fail_msg("too few files match %s; stderr has: %s", pattern, outcome.err);
    json_error_t error;
    json_t *const root = json_load_file(found.gl_pathv[index], JSON_REJECT_DUPLICATES, &error);
    globfree(&found);
    return json_keep(root, &error);
}

json_t *json_printed(void)
{
    json_error_t error;
    const char *const start = strchr(outcome.out, '{');
    if (!start)
        fail_msg("nothing was printed; stderr has: %s", outcome.err);
    return json_keep(json_loads(start, JSON_REJECT_DUPLICATES, &error), &error);
}

json_t *report(void)
{
    json_t *const root = json_in("papi_hl_output/*", 0);
    assert_int_equal(paths_count("papi_hl_output/*"), 1);
    return root;
}

json_t *merged(const char *tally, const char *path, int status)
{
    if (shell("%s report --json %s", tally, path) != status)
        fail_msg("tally report did not exit with %d: %s", status, outcome.err);
    return json_printed();
}

json_t *context(json_t *root, const char *path)
{
    json_t *each;
    for (size_t i = 0; (each = json_array_get(at(root, "regions"), i)); i++)
        if (strcmp(json_string_value(at(each, "path")), path) == 0)
            return each;
    fail_msg("there is no region %s", path);
    return NULL;
}

json_t *at(json_t *root, const char *path, ...)
{
    char steps[512];
    va_list arguments;
    va_start(arguments, path);
    vsnprintf(steps, sizeof steps, path, arguments);
    va_end(arguments);
    for (char *rest = steps, *step; (step = strsep(&rest, "/"));)
        root =
            json_is_array(root) ? json_array_get(root, strtoul(step, NULL, 10)) : json_object_get(root, step);
    return root;
}

double number(const json_t *value)
{
    if (!json_is_string(value) && !json_is_number(value))
        fail_msg("a number is missing");
    return json_is_string(value) ? strtod(json_string_value(value), NULL) : json_number_value(value);
}

static size_t regions_find(json_t *root, const char *name, json_t **first)
{
    size_t found = 0;
    const char *thread_key, *key;
    json_t *thread, *each;
    json_object_foreach(at(root, "threads"), thread_key, thread)
    {
        json_t *const regions = at(thread, "regions");
        json_object_foreach(regions, key, each)
        {
            if (strcmp(json_string_value(json_object_get(each, "name")), name) == 0 && found++ == 0)
                *first = each;
        }
    }
    return found;
}

json_t *region(json_t *root, const char *name)
{
    json_t *first = NULL;
    regions_find(root, name, &first);
    return first;
}

size_t regions_named(json_t *root, const char *name)
{
    json_t *first;
    return regions_find(root, name, &first);
}

double count(json_t *root, const char *name, const char *event)
{
    json_t *const value = json_object_get(region(root, name), event);
    if (!value)
        fail_msg("region '%s' is missing, or has no %s; stderr has: %s", name, event, outcome.err);
    return number(json_is_object(value) ? at(value, "region_value") : value);
}

/* The ranks and sizes in the folders that match, as in "0/2 1/2". A process with no rank is "-". */
static const char *ranks_in(const char *pattern)
{
    static char text[1024];
    char files[PATH_MAX];
    snprintf(files, sizeof files, "%s/*", pattern);
    size_t used = 0;
    text[0] = '\0';
    for (size_t i = 0; i < paths_count(files); i++) {
        json_t *const head = at(json_in(files, i), "tally");
        const char *const rank = json_string_value(at(head, "rank"));
        const char *const size = json_string_value(at(head, "ranks"));
        used += snprintf(text + used, sizeof text - used, "%s%s%s%s", i ? " " : "", rank ? rank : "-",
                         size ? "/" : "", size ? size : "");
        assert_true(used < sizeof text);
    }
    return text;
}

void runs_check(const char *command, size_t runs, const char *ranks)
{
    if (shell("rm -rf papi_hl_output* endless_input; mkfifo endless_input; export "
              "PAPI_EVENTS=perf::PAGE-FAULTS; %s",
              command) != 0)
        fail_msg("%s failed: %s%s", command, outcome.out, outcome.err);
    glob_t folders = {0};
    glob("papi_hl_output*", 0, NULL, &folders);
    if (folders.gl_pathc != runs)
        fail_msg("%s left %zu folders, not %zu: %s", command, folders.gl_pathc, runs,
                 ranks_in("papi_hl_output*"));
    for (size_t i = 0; i < runs; i++)
        if (strcmp(ranks_in(folders.gl_pathv[i]), ranks) != 0)
            fail_msg("%s left the ranks '%s', not '%s'", command, ranks_in(folders.gl_pathv[i]), ranks);
    globfree(&folders);
}

void meet(void)
{
    begin("step");
    const char *const company = getenv("COMPANY");
    char name[64];
    snprintf(name, sizeof name, "arrived_%d", (int)getpid());
    expect(!company || close(creat(name, 0644)) == 0);
    while (company && paths_count("arrived_*") % strtoul(company, NULL, 10) != 0)
        usleep(1000);
    end("step");
}

void skip_if_sanitized(void)
{
    if (sanitized())
        skip_because("a sanitizer adds memory and page faults of its own");
}
