/* Regions are set up once in a process and reported at its end, so each test runs its own
 * program again, to play one scene in a temporary folder, and then reads what it left. */
#pragma once

#include "support/work.h"

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

struct scene {
    const char *name;
    void (*play)(void);
};

/* A test program's list ends with {0}. */
// clang-format off
#define SCENE(function) {#function, function}
// clang-format on

/* Call first in main. With the argument of a scene it plays that, and exits. */
void scenes_dispatch(const struct scene *scenes, int argc, char **argv);

/* In a scene: exits with status 3 and a message unless the condition holds. */
#define expect(condition) scene_expect(condition, #condition, __LINE__)
void scene_expect(bool holds, const char *condition, int line);
#define begin(name) expect(PAPI_hl_region_begin(name) == PAPI_OK)
#define end(name)   expect(PAPI_hl_region_end(name) == PAPI_OK)
/* `count` empty calls. */
void repeat(const char *name, long count);

/* cmocka set-up and tear-down: the test runs in a new folder. */
int stage_up(void **state);
int stage_down(void **state);
#define stage_test(function) cmocka_unit_test_setup_teardown(function, stage_up, stage_down)

/* What the last command or scene did; it lasts until the next. */
struct outcome {
    int status; /* from wait */
    char *out, *err;
};
extern struct outcome outcome;

/* Runs a shell command, in which $SELF is this program. Returns its exit status, or 128 + signal. */
__attribute__((format(printf, 1, 2))) int shell(const char *format, ...);
/* Plays a scene with variables such as "A=1 B=2". It must exit with 0. */
void play(const char *variables, const char *scene);

/* How many paths match. */
size_t paths_count(const char *pattern);
/* The JSON in the nth match, in sorted order. It lasts until the test ends. */
json_t *json_in(const char *pattern, size_t index);
json_t *json_printed(void);
/* The only report in papi_hl_output. */
json_t *report(void);

/* What `tally report --json` prints for `path`. It must exit with `status`. */
json_t *merged(const char *tally, const char *path, int status);
/* In that, the region with a path such as "solve/halo". */
json_t *context(json_t *root, const char *path);

/* The value at a path such as "threads/0/regions"; NULL if there is none. */
__attribute__((format(printf, 2, 3))) json_t *at(json_t *root, const char *path, ...);
/* A number, quoted or not. */
double number(const json_t *value);
/* The first region of that name in any thread, or NULL. */
json_t *region(json_t *root, const char *name);
double count(json_t *root, const char *name, const char *event);
size_t regions_named(json_t *root, const char *name);

/* Runs a shell command, which must leave `runs` folders, each with reports from these `ranks`. They are
 * written as in "0/2 1/2", with no size where it is unknown, and "-" for a process with no rank. */
void runs_check(const char *command, size_t runs, const char *ranks);
/* For such a command. Hydra dies of SIGPIPE if its ranks are gone by the time it tells them of its input's
 * end. */
#define HYDRA_EXEC "mpiexec.hydra <>endless_input -localhost 127.0.0.1 "
/* A scene with one region. With COMPANY=N, it lasts until N processes are in it. */
void meet(void);

#define assert_is(value, expected) assert_between(value, expected, expected)

/* A sanitizer's shadow memory and quarantine have page faults and a size of their own. */
void skip_if_sanitized(void);
