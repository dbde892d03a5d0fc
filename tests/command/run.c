#include "command/run.h"

#include "common/alloc.h"

#include <grp.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static char folder[] = "/tmp/tally-command-XXXXXX";
static struct outcome last;
static char *last_command;
static json_t *parsed;

static struct {
    const char *machine;
    bool is_ordinary;
} next;

static void last_run_show(void)
{
    fprintf(stderr, "$ %s\n%.4000s%.4000s", last_command, last.out, last.err);
}

int runner_up(void **state)
{
    (void)state;
    check_show_origin = last_run_show;
    const char *inherited = getenv("PATH");
    char *path = xasprintf("%s:%s", BIN_DIR, inherited ? inherited : "/usr/bin:/bin");
    setenv("PATH", path, 1);
    free(path);
    setenv("SUBJECT", SUBJECT, 1);
    parsed = json_array();
    return mkdtemp(folder) && chmod(folder, 0777) == 0 && chdir(folder) == 0 ? 0 : -1;
}

int runner_down(void **state)
{
    (void)state;
    json_decref(parsed);
    return run("cd / && rm -r %s", folder)->status;
}

void next_run_simulates(const char *machine)
{
    next.machine = machine;
}

void next_run_is_ordinary(void)
{
    next.is_ordinary = true;
    if (run("tally stat -e task-clock \"$SUBJECT\"")->status != 0)
        skip_because("an ordinary user cannot reach this build, or may count nothing");
    next.is_ordinary = true;
}

static _Noreturn void shell_become(const char *command, int out, int err)
{
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    signal(SIGINT, SIG_DFL); /* a background job starts with it ignored */
    setpgid(0, 0);           /* so that a test can signal the whole job, as a terminal does */
    if (next.machine) {
        setenv("LD_LIBRARY_PATH", SIM_DIR, 1);
        setenv("TALLY_SIM", next.machine, 1);
    }
    if (next.is_ordinary && geteuid() == 0 && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
        _exit(EXIT_FAILURE);
    execl("/bin/sh", "sh", "-c", command, NULL);
    _exit(EXIT_FAILURE);
}

static char *contents_take(int fd)
{
    off_t size = lseek(fd, 0, SEEK_END);
    char *text = xcalloc(size + 1, 1);
    assert_int_equal(pread(fd, text, size, 0), size);
    close(fd);
    return text;
}

const struct outcome *run(const char *format, ...)
{
    char *command;
    va_list arguments;
    va_start(arguments, format);
    assert_true(vasprintf(&command, format, arguments) >= 0);
    va_end(arguments);
    free(last_command);
    last_command = command;

    int out = memfd_create("out", MFD_CLOEXEC), err = memfd_create("err", MFD_CLOEXEC), status;
    pid_t shell = fork();
    if (shell == 0)
        shell_become(command, out, err);
    next.machine = NULL;
    next.is_ordinary = false;
    assert_int_equal(waitpid(shell, &status, 0), shell);
    free(last.out);
    free(last.err);
    last = (struct outcome){WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status), contents_take(out),
                            contents_take(err)};
    return &last;
}

const struct outcome *outcome_check(const struct outcome *outcome, int status, const char *file, int line)
{
    if (outcome->status != status) {
        last_run_show();
        print_error("the status is %d, not %d\n", outcome->status, status);
        _fail(file, line);
    }
    return outcome;
}

json_t *parse(const char *text)
{
    json_error_t error;
    json_t *value = json_loads(text, 0, &error);
    if (!value) {
        last_run_show();
        fail_msg("not JSON: %s", error.text);
    }
    json_array_append_new(parsed, value);
    return value;
}

json_t *item_find(json_t *report, const char *list, const char *name)
{
    json_t *items = json_object_get(report, list);
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        const char *own = json_string_value(json_object_get(item, "name"));
        if (own && strcmp(own, name) == 0)
            return item;
    }
    return NULL;
}

json_t *item_field(json_t *report, const char *list, const char *name, const char *field)
{
    json_t *value = json_object_get(item_find(report, list, name), field);
    if (!value) {
        last_run_show();
        fail_msg("%s has no %s with a %s", list, name, field);
    }
    return value;
}

static double number_of(json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

double event_value(json_t *report, const char *name)
{
    return number_of(item_field(report, "events", name, "value"));
}

double event_ratio(json_t *report, const char *name)
{
    return number_of(json_object_get(item_field(report, "events", name, "ratio"), "value"));
}

void require_event(const char *name)
{
    if (run("tally stat -e %s true", name)->status != 0)
        skip_because(last.err);
}
