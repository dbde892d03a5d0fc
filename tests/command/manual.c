/* The manual page and the bash completion keep up with each subcommand's --help. */
#include "command/run.h"

#include "common/alloc.h"

#include <stdlib.h>

#define SUBCOMMANDS "tally --help | sed -n '/^Commands/,/^$/s/^  \\([a-z]*\\) .*/\\1/p'"
#define OPTIONS     "tally $command --help | grep -E '^ +-' | grep -oE -e '--[a-z][a-z-]*'"

static void manual_has_every_option(void **state)
{
    (void)state;
    const char *text = expect(0, "for command in $(" SUBCOMMANDS "); do echo checked $command; "
                                 "sed -n \"/^.SH TALLY $(echo $command | tr a-z A-Z)/,/^.SH/p\" " SOURCE_DIR
                                 "/man/tally.1 | "
                                 "tr -d '\\\\' >section; test -s section || echo missing: $command; "
                                 "for option in $(" OPTIONS " | grep -vx -e --help); do "
                                 "grep -q -e $option section || echo missing: $command $option; done; done")
                           ->out;
    assert_contains(text, "checked stat");
    if (strstr(text, "missing"))
        fail_msg("%s", text);
}

static void assert_completes(const char *line, const char *expected)
{
    setenv("COMP_LINE", line, 1);
    const char *text =
        expect(0, "bash -c '. " SOURCE_DIR "/tools/tally/completion.bash; COMP_POINT=${#COMP_LINE}; "
                  "_tally tally; echo \"${COMPREPLY[*]}\"'")
            ->out;
    assert_string_equal(text, expected);
}

static void completion_offers_the_right_words(void **state)
{
    (void)state;
    if (run("bash -c true")->status != 0)
        skip_because("there is no bash");
    expect(0, "touch notes.txt");
    assert_completes("tally s", "stat\n");
    assert_completes("tally stat --cs", "--csv\n");
    assert_completes("tally stat -g ipc,to", "ipc,topdown\n");
    assert_completes("tally stat -o note", "notes.txt\n");
    assert_completes("tally stat -r 3 papi_vers", "papi_version\n");
    assert_completes("tally stat -- cat --j", "\n");
    assert_completes("tally list --cpu zen3", "zen3\n");
    next_run_simulates("intel");
    assert_completes("tally stat -e cycles,PAPI_TOT_I", "cycles,PAPI_TOT_INS\n");
    next_run_simulates("none");
    assert_completes("tally check perf::TASK", "TASK-CLOCK\n"); /* bash breaks words at colons */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(manual_has_every_option),
        cmocka_unit_test(completion_offers_the_right_words),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
