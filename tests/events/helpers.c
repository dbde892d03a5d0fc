#include "helpers.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void machine_start(enum sim_machine machine)
{
    PAPI_shutdown();
    sim_boot(machine);
    assert_int_equal(library_up(NULL), 0);
}

int machine_stop(void **state)
{
    unsetenv("TALLY_EVENT_FILES");
    unsetenv("PAPI_USER_EVENTS_FILE");
    return library_down(state);
}

int code_of(const char *name)
{
    int code = 0;
    check_code(PAPI_event_name_to_code(name, &code), PAPI_OK, name, __FILE__, __LINE__);
    return code;
}

const struct definition *definition_of(const char *name)
{
    const struct definition *definition = NULL;
    if (event_define(code_of(name), &definition) != PAPI_OK)
        fail_msg("%s has no definition: %s", name, tally_last_error());
    return definition;
}

const struct perf_encoding *encoding_of(const char *name)
{
    const struct definition *const definition = definition_of(name);
    assert_int_equal(definition->term_count, 1);
    return definition->terms[0]->encoding;
}

const PAPI_event_info_t *info_of(const char *name)
{
    static PAPI_event_info_t info;
    assert_ok(PAPI_get_event_info(code_of(name), &info));
    return &info;
}

const char *walk_names(int code, int first, int next)
{
    static char names[1 << 18];
    char *end = stpcpy(names, "|");
    int result = PAPI_enum_event(&code, first);
    for (; result == PAPI_OK; result = PAPI_enum_event(&code, next)) {
        assert_true(end + PAPI_MAX_STR_LEN + 2 < names + sizeof names);
        assert_ok(PAPI_event_code_to_name(code, end));
        end = stpcpy(end + strlen(end), "|");
    }
    assert_code(result, PAPI_ENOEVNT);
    return names;
}

const char *scratch_file(const char *name, const char *text)
{
    static char paths[8][PATH_MAX];
    static unsigned turn;
    char *const path = paths[turn++ % 8], inside[PATH_MAX];
    snprintf(inside, sizeof inside, "/dev/scratch/%s", name);
    sim_file(inside, "%s", text);
    snprintf(path, PATH_MAX, "%s", sim_path(inside));
    return path;
}

void libpfm_require(void)
{
#ifndef __x86_64__
    skip_because("libpfm4 has Intel's tables only on x86");
#endif
    if (!dlopen("libpfm.so.4", RTLD_LAZY))
        skip_because("libpfm4 is not installed");
}

const char *stderr_capture(void (*action)(void))
{
    static char text[4096];
    FILE *const file = tmpfile();
    assert_non_null(file);
    const int saved = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    action();
    dup2(saved, STDERR_FILENO);
    close(saved);
    rewind(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}
