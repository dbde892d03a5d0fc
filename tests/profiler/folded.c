#include "folded.h"

#include "support/pmu.h"

#include "collect/ticks.h"
#include "common/alloc.h"

#include <regex.h>
#include <stdlib.h>

#define TIMER_NOTE                                                                                           \
    "tally report: note: CPU time was sampled by timer, at the kernel's tick, since perf_event is not "      \
    "available.\n"

static char *folded;

int profiler_up(void **state)
{
    const int result = runner_up(state);
    char *path = xasprintf("%s:%s", PROGRAMS, getenv("PATH"));
    setenv("PATH", path, 1);
    setenv("PROGRAMS", PROGRAMS, 1);
    free(path);
    ticks_await(false);
    return result;
}

void fold(const char *options)
{
    fold_noting(options, NULL);
}

void fold_noting(const char *options, const char *note)
{
    const struct outcome *outcome = expect(0, "tally report --folded %s p", options);
    if (strstr(outcome->err, "Sampling was slowed"))
        skip_on(sample_rate_flaw(10000));
    if (note)
        assert_contains(outcome->err, note);
    else if (perf_event_works())
        assert_string_equal(outcome->err, "");
    else
        assert_string_equal(outcome->err, TIMER_NOTE);
    free(folded);
    folded = xstrdup(outcome->out);
}

double weight(const char *pattern)
{
    regex_t expression;
    assert_int_equal(regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB), 0);
    double sum = 0;
    char *lines = xstrdup(folded), *rest = lines;
    for (char *line; *(line = strsep(&rest, "\n"));) {
        char *count = strrchr(line, ' ');
        assert_non_null(count);
        *count++ = '\0';
        if (regexec(&expression, line, 0, NULL, 0) == 0)
            sum += strtod(count, NULL);
    }
    free(lines);
    regfree(&expression);
    return sum;
}

double percent(const char *pattern)
{
    return 100 * weight(pattern) / weight("");
}

int profiles_in_p(void)
{
    assert_string_equal(run("ls -A p | grep -v '\\.pb\\.gz$'")->out, "");
    return atoi(expect(0, "ls p | wc -l")->out);
}

void ticks_await(bool does)
{
    expect(0, does || !perf_event_works() ? "head -c 8 /dev/zero >overtime && chmod 666 overtime"
                                          : "rm -f overtime");
}

double overtime(void)
{
    const double stolen =
        10 * strtod(expect(0, "echo $(($( " STOLEN_TICKS ") - $(cat .stolen)))")->out, NULL);
    return stolen + strtod(run("od -An -td8 overtime")->out, NULL) / 1e6;
}

double measured(const char *name)
{
    return strtod(
        expect(0, "awk '$1 == \"%s\" { n += $2 } END { print n / 1e6; exit !n }' measured", name)->out, NULL);
}

void require_program(const char *name)
{
    if (run("command -v %s", name)->status != 0)
        skip_because(run("printf '%s is not installed or was not built'", name)->out);
}

void require_sampling(void)
{
    skip_without_perf_event();
}

void require_kernel_ticks(void)
{
    if (!kernel_ticks_are_harmless())
        skip_because("this kernel's CPU timers would cut system calls short");
}
