/* `tally report` on profiles with exact, made-up values. */
#include "folded.h"

#include "common/alloc.h"
#include "formats/load.h"
#include "formats/pprof.h"
#include "model/functions.h"

#include <stdlib.h>

#define HOSTILE "</script><img src=x onerror=\"document.title='run'\">&amp;\033[2J\xff"

struct stack {
    const char *frames; /* separated by spaces; ! stands for HOSTILE */
    double time, misses;
};

static void profile_make(const char *file, int rank, const struct stack *stacks, size_t count)
{
    struct model profile;
    model_init(&profile, MODEL_PROFILE);
    struct metric metrics[] = {metric_plain("time", "count"), metric_plain("misses", "count")};
    metrics[0].period = 10;
    metrics[1].period = 0;
    assert_true(model_use_metrics(&profile, metrics, 2, 0));
    const struct process process = {0, model_name(&profile, rank == 2 ? "far" : "near"),
                                    model_name(&profile, "made"), rank, 100 + rank};
    const struct track track = {model_add_process(&profile, &process), 7};
    for (size_t i = 0; i < count; i++) {
        char *frames = xstrdup(stacks[i].frames), *rest = frames;
        uint32_t context = NONE;
        for (const char *name; (name = strsep(&rest, " "));)
            context = model_named_context(&profile, context, *name == '!' ? HOSTILE : name);
        model_add_sample(&profile, (struct sample){.context = context, .track = track},
                         (double[]){stacks[i].time, stacks[i].misses});
        free(frames);
    }
    FILE *out = fopen(file, "w");
    assert_non_null(out);
    assert_true(pprof_write(&profile, true, fileno(out)));
    assert_int_equal(fclose(out), 0);
    model_free(&profile);
}

static void usual_profile_make(void)
{
    static const struct stack stacks[] = {{"main a leaf", 500, 1},
                                          {"main b leaf", 200, 9},
                                          {"main b", 100, 0},
                                          {"main r r r", 150, 0},
                                          {"main r", 50, 0}};
    expect(0, "rm -rf p; mkdir p");
    profile_make("p/one.pb.gz", -1, stacks, COUNT_OF(stacks));
}

#define HEADING "depth,function,file,line,module,time total,time self,misses total,misses self\n"

static void each_view_has_exact_values(void **state)
{
    (void)state;
    usual_profile_make();
    assert_string_equal(expect(0, "tally report --csv p")->out,
                        HEADING "0,leaf,,,,700,700,10,10\n0,r,,,,200,200,0,0\n0,b,,,,300,100,9,0\n"
                                "0,main,,,,1000,0,10,0\n0,a,,,,500,0,1,0\n");
    assert_string_equal(expect(0, "tally report --csv --top-down p")->out,
                        HEADING "0,main,,,,1000,0,10,0\n1,a,,,,500,0,1,0\n2,leaf,,,,500,500,1,1\n"
                                "1,b,,,,300,100,9,0\n2,leaf,,,,200,200,9,9\n1,r,,,,200,200,0,0\n");
    assert_contains(
        expect(0, "tally report --csv --bottom-up -e misses p")->out,
        HEADING "0,leaf,,,,700,700,10,10\n1,b,,,,200,200,9,9\n2,main,,,,200,200,9,9\n1,a,,,,500,500,1,1\n");
    assert_string_equal(expect(0, "tally report --folded p")->out,
                        "main;a;leaf 500\nmain;b 100\nmain;b;leaf 200\nmain;r 50\nmain;r;r;r 150\n");
    assert_contains(expect(0, "tally report --top-down p")->out, "r (recursive, 3 deep)");
    assert_lacks(expect(0, "tally report --top-down --min 25 p")->out, "recursive");
    assert_lacks(expect(0, "tally report --top-down --depth 2 p")->out, "leaf");
    assert_contains(expect(2, "tally report -e cycles p")->err, "no event 'cycles', only time, misses");
}

static void a_split_keeps_the_parts_apart_in_each_view(void **state)
{
    (void)state;
    expect(0, "rm -rf p; mkdir p");
    profile_make("p/0.pb.gz", 0, &(struct stack){"main leaf", 100, 0}, 1);
    profile_make("p/1.pb.gz", 1, &(struct stack){"main leaf", 300, 0}, 1);
    assert_string_equal(expect(0, "tally report --csv --split rank p")->out,
                        HEADING "0,rank 1,,,,300,0,0,0\n1,leaf,,,,300,300,0,0\n1,main,,,,300,0,0,0\n"
                                "0,rank 0,,,,100,0,0,0\n1,leaf,,,,100,100,0,0\n1,main,,,,100,0,0,0\n");
    assert_contains(expect(0, "tally report --csv --split rank --bottom-up p")->out,
                    HEADING "0,rank 1,,,,300,0,0,0\n1,leaf,,,,300,300,0,0\n2,main,,,,300,300,0,0\n"
                            "1,main,,,,300,0,0,0\n0,rank 0,");
}

/* Where the period varies: a second of dense samples, and `sparse` in four samples or in sixteen. */
static void varied_profile_make(const char *file, double sparse_samples)
{
    struct model profile;
    model_init(&profile, MODEL_PROFILE);
    struct metric metrics[] = {metric_plain(NAME_SAMPLES, "count"),
                               metric_plain("task-clock", "nanoseconds")};
    metrics[0].is_sample_count = true;
    metrics[1].period = -1;
    assert_true(model_use_metrics(&profile, metrics, 2, 1));
    const struct track track = {model_add_process(&profile, &(struct process){.rank = -1, .pid = 1}), 1};
    model_add_sample(&profile,
                     (struct sample){.context = model_named_context(&profile, NONE, "dense"), .track = track},
                     (double[]){1000, 1e9});
    model_add_sample(
        &profile, (struct sample){.context = model_named_context(&profile, NONE, "sparse"), .track = track},
        (double[]){sparse_samples, 16e6});
    FILE *out = fopen(file, "w");
    assert_true(out && pprof_write(&profile, true, fileno(out)) && fclose(out) == 0);
    model_free(&profile);
}

static double sparse_interval_reach(double samples)
{
    varied_profile_make("varied.pb.gz", samples);
    size_t i;
    json_t *row, *rows = json_object_get(parse(expect(0, "tally diff --json varied.pb.gz varied.pb.gz")->out),
                                         "functions");
    json_array_foreach(rows, i, row) if (strcmp(json_string_value(json_object_get(row, "path")), "sparse") ==
                                         0) return json_number_value(json_object_get(row, "high_percent"));
    return 0;
}

static void fewer_samples_of_the_same_time_are_trusted_less(void **state)
{
    (void)state;
    const double of_sixteen = sparse_interval_reach(16);
    assert_true(of_sixteen > 0);
    assert_between(sparse_interval_reach(4) / of_sixteen, 1.7, 2.1);
}

/* One thread sets up for a second, and then solves for three with a second thread, which is idle half the
 * time. */
static void timed_profile_make(void)
{
    static const int64_t began = 1700000000000000000, second = 1000000000;
    struct model profile;
    model_init(&profile, MODEL_PROFILE);
    assert_true(model_use_metrics(&profile, (struct metric[]){metric_plain("cpu", "nanoseconds")}, 1, 0));
    const uint32_t process = model_add_process(
        &profile, &(struct process){0, model_name(&profile, "near"), model_name(&profile, "made"), 3, 100});
    const uint32_t top = model_named_context(&profile, NONE, "main");
    model_note_start(&profile, began);
    model_name_thread(&profile, (struct track){process, 101}, "worker");
    for (int64_t i = 0; i < 4; i++) {
        const uint32_t slice = model_slice(&profile, began + i * second, began + (i + 1) * second);
        const uint32_t context = model_named_context(&profile, top, i ? "solve" : "set_up");
        model_add_sample(&profile, (struct sample){context, {process, 100}, slice, STATE_USER},
                         (double[]){1e9});
        if (i > 0)
            model_add_sample(&profile, (struct sample){context, {process, 101}, slice, STATE_USER},
                             (double[]){5e8});
    }
    FILE *out = fopen("timed.pb.gz", "w");
    assert_true(out && pprof_write(&profile, true, fileno(out)) && fclose(out) == 0);
    model_free(&profile);
}

static void a_phase_has_its_share_of_each_slice(void **state)
{
    (void)state;
    timed_profile_make();
    assert_string_equal(expect(0, "tally report --folded --to 1 timed.pb.gz")->out,
                        "main;set_up 1000000000\n");
    const struct outcome *outcome = expect(0, "tally report --folded --from 0.75 --to 2s timed.pb.gz");
    assert_string_equal(outcome->out, "main;solve 1500000000\nmain;set_up 250000000\n");
    assert_contains(outcome->err, "steps of 1.00 s");
    assert_contains(expect(0, "tally report --split thread --from 3 timed.pb.gz")->out,
                    "thread 101 (worker)");
    assert_contains(expect(2, "tally report --from 4 timed.pb.gz")->err, "lasted only 4.00 s");
    assert_contains(expect(2, "tally report --from 2 --to 1 timed.pb.gz")->err, "must be later");
    usual_profile_make();
    assert_contains(expect(2, "tally report --from 1 p")->err, "have no times");
    assert_contains(expect(2, "tally report --trace t.json p")->err, "have no times");
}

static void a_trace_has_a_track_for_each_thread(void **state)
{
    (void)state;
    timed_profile_make();
    json_t *events =
        json_object_get(parse(expect(0, "tally report --trace - --to 3 timed.pb.gz")->out), "traceEvents");
    char seen[1024] = "";
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i), *time = json_object_get(event, "ts");
        const char *name =
            json_string_value(json_object_get(time ? event : json_object_get(event, "args"), "name"));
        char *end = seen + strlen(seen);
        if (time)
            snprintf(end, seen + sizeof seen - end, "%s@%g ", name ? name : "end",
                     json_number_value(time) / 1e6);
        else if (name)
            snprintf(end, seen + sizeof seen - end, "[%s] ", name);
    }
    assert_string_equal(seen,
                        "[rank 3: made 100 on near] [thread 100] main@0 set_up@0 end@1 solve@1 end@3 end@3 "
                        "[worker 101] main@1 solve@1 end@1.5 end@1.5 main@2 solve@2 end@2.5 end@2.5 ");
}

/* Process 100 runs `command` for one second, from `start`. */
static void program_profile_make(const char *file, const char *command, int64_t start)
{
    struct model profile;
    model_init(&profile, MODEL_PROFILE);
    assert_true(model_use_metrics(&profile, (struct metric[]){metric_plain("cpu", "nanoseconds")}, 1, 0));
    const struct process process = {0, model_name(&profile, "near"), model_name(&profile, command), -1, 100};
    const struct sample sample = {model_named_context(&profile, NONE, "main"),
                                  {model_add_process(&profile, &process), 100},
                                  model_slice(&profile, start * 1000000000, (start + 1) * 1000000000),
                                  STATE_USER};
    model_note_start(&profile, start * 1000000000);
    model_add_sample(&profile, sample, (double[]){1e9});
    FILE *out = fopen(file, "w");
    assert_true(out && pprof_write(&profile, true, fileno(out)) && fclose(out) == 0);
    model_free(&profile);
}

static void a_trace_names_a_process_for_its_last_program(void **state)
{
    (void)state;
    program_profile_make("sh.pb.gz", "sh", 1700000000);
    program_profile_make("gzip.pb.gz", "gzip", 1700000001);
    assert_contains(expect(0, "tally report --trace - sh.pb.gz gzip.pb.gz")->out, "gzip 100 on near");
    assert_contains(expect(0, "tally report --trace - gzip.pb.gz sh.pb.gz")->out, "gzip 100 on near");
    assert_contains(expect(2, "tally report --trace - --min 5 sh.pb.gz")->err, "do not apply");
}

static void a_merged_profile_reports_the_same(void **state)
{
    (void)state;
    usual_profile_make();
    expect(0, "cp p/one.pb.gz p/two.pb.gz; tally report --pprof merged.pb.gz p p/one.pb.gz");
    assert_contains(expect(0, "tally report --folded merged.pb.gz")->out, "main;a;leaf 1000\nmain;b 200\n");
}

static void outputs_do_not_spoil_the_recording(void **state)
{
    (void)state;
    usual_profile_make();
    expect(0, "cp p/one.pb.gz p/two.pb.gz");
    assert_contains(expect(2, "tally report --html p/*")->err,
                    "would write over the recorded profile or regions in p/one");
    assert_contains(expect(2, "tally report --pprof p/*")->err, "would write over the recorded profile");
    assert_contains(expect(2, "cd p; tally report --pprof all.pb.gz ../p")->err,
                    "write it to another folder");
    expect(0, "for again in 1 2; do tally report --pprof all.pb.gz --html p/page.html p || exit; done");
    assert_contains(expect(0, "tally report --folded p")->out, "main;a;leaf 1000\n");
}

static void the_slowest_rank_is_the_one_that_others_wait_for(void **state)
{
    (void)state;
    expect(0, "rm -rf p; mkdir p");
    for (int rank = 0; rank < 4; rank++) {
        const double work = rank == 2 ? 500 : 100;
        char name[32];
        snprintf(name, sizeof name, "p/%d.pb.gz", rank);
        profile_make(
            name, rank,
            (struct stack[]){{"main solve", work, 0}, {"main PMPI_Barrier poll", 510 - work + rank, 0}}, 2);
    }
    const char *report = expect(0, "tally report p | tr -s ' '")->out;
    assert_contains(report, "in 4 processes on 2 hosts");
    assert_contains(report, "Of 4 ranks, the slowest is rank 2 on far, by time outside MPI");
    assert_contains(report, " solve 4 100 200 500 150.0% rank 2 on far\n");
}

/* -1 if the file is refused, and then it must have added nothing. */
static double total_loaded(const uint8_t *bytes, size_t size)
{
    FILE *file = fopen("tried.pb.gz", "w");
    assert_true(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    struct model profile;
    model_init(&profile, MODEL_PROFILE);
    const double total = load_profile(&profile, "tried.pb.gz") ? -1 : model_sampled(&profile, 0);
    assert_true(total >= 0 || profile.sample_count == 0);
    model_free(&profile);
    return total;
}

static void no_cut_or_flipped_file_is_misread(void **state)
{
    (void)state;
    usual_profile_make();
    uint8_t bytes[4096];
    FILE *file = fopen("p/one.pb.gz", "r");
    assert_non_null(file);
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    for (size_t i = 0; i < size; i++) {
        assert_near(total_loaded(bytes, i), -1, 0);
        bytes[i] ^= 4;
        /* Some bits of gzip's header mean nothing. */
        const double total = total_loaded(bytes, size);
        assert_true(total == -1 || total == 1000);
        bytes[i] ^= 4;
    }
    const struct outcome *outcome = expect(1, "head -c 100 p/one.pb.gz >p/cut.pb.gz; : >p/empty.pb.gz; "
                                              "mkfifo p/pipe.pb.gz; tally report --folded p");
    assert_contains(outcome->err, "p/cut.pb.gz is left out: it is cut short");
    assert_contains(outcome->err, "p/empty.pb.gz is left out: it is empty");
    assert_contains(outcome->err, "p/pipe.pb.gz is left out: it is not a regular file");
    assert_contains(outcome->out, "main;a;leaf 500\n");
    assert_contains(expect(1, "mkdir none; tally report none")->err, "none holds no profiles");
}

static void other_events_are_not_merged(void **state)
{
    (void)state;
    require_sampling();
    expect(0, RECORD "-e task-clock true");
    expect(0, "tally record -o other -e page-faults true && mv other/* p");
    assert_contains(expect(1, "tally report p")->err, "it has other events");
}

static void a_profile_outlasts_its_binaries(void **state)
{
    (void)state;
    static const char *const plugins[][2] = {{"profiler_plugin_a", "profiler_plugin_b"},
                                             {"profiler_no_id", "profiler_no_id"}};
    for (size_t i = 0; i < COUNT_OF(plugins); i++) {
        expect(0,
               "cp \"$PROGRAMS/%s.so\" it.so; " RECORD
               "-e task-clock profiler_subject plugins ./it.so ./it.so",
               plugins[i][0]);
        assert_contains(expect(0, "tally report --folded p")->out, "plugin_run;work_a");
        expect(0, "cp \"$PROGRAMS/%s.so\" it.so", plugins[i][1]);
        fold("");
        assert_true(weight("plugin_run;work_a") > 0);
    }
    assert_contains(expect(0, "rm it.so; tally report --folded p")->out, "plugin_run;work_a");
}

static void functions_of_one_name_are_kept_apart(void **state)
{
    (void)state;
    require_sampling();
    expect(0, RECORD "-e page-faults@1 profiler_namesakes");
    fold("");
    assert_near(weight(";main;one;helper \\[one/util.c\\]"), 100, 5);
    assert_near(weight(";main;two;helper \\[two/util.c\\]"), 200, 5);
    assert_near(weight(";main;helper \\[main.c\\]"), 400, 5);
    /* Inlined ones too. A header's is one function, however each file spells the way to it. */
    assert_near(weight(";step \\[one/util.c\\];pages_touch$"), 100, 5);
    assert_near(weight(";pages_touch$"), 700, 15);

    static const char *const outputs[] = {
        "tally report p",
        "tally report --top-down p",
        "tally report --bottom-up --lines p",
        "tally report --csv p",
        "tally report --html page.html p && cat page.html",
        "tally report --pprof all.pb.gz p && tally report all.pb.gz",
    };
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        const char *output = expect(0, "%s", outputs[i])->out;
        assert_contains(output, "helper [one/util.c]");
        assert_contains(output, "helper [main.c]");
        assert_lacks(output, "pages_touch [");
    }

    expect(0, RECORD "-e page-faults@1 profiler_namesakes_no_debug");
    fold("");
    assert_near(weight(";helper \\[util.c\\]$"), 100, 5);
    assert_near(weight(";helper \\[util.c #2\\]$"), 200, 5);
    assert_near(weight(";main;helper \\[main.c\\]$"), 400, 5);
}

static void profiles_and_regions_are_not_mistaken_for_each_other(void **state)
{
    (void)state;
    assert_contains(expect(1, "tally report")->err, "make one with `tally record");
    usual_profile_make();
    expect(0, "cp -r p tally-profile; cp -r '" SOURCE_DIR "/tests/regions/reports/job' papi_hl_output");
    assert_contains(expect(0, "tally report")->err, "`tally report papi_hl_output` shows the regions");
    assert_string_equal(expect(0, "tally report --folded")->err, "");
    assert_contains(expect(0, "tally report --json")->out, "\"regions\"");
    assert_contains(expect(2, "tally report papi_hl_output p")->err, "report on each by itself");
    assert_contains(expect(2, "tally report --lines papi_hl_output")->err, "--lines is for profiles");
    expect(0, "rm -r tally-profile papi_hl_output");
}

static void an_event_with_no_counts_keeps_its_heading(void **state)
{
    (void)state;
    expect(0, "rm -rf p; mkdir p");
    profile_make("p/one.pb.gz", -1, &(struct stack){"main", 0, 3}, 1);
    assert_contains(expect(0, "tally report p | tr -s ' '")->out, "time total self misses total self");
}

static void names_stay_text_in_a_terminal(void **state)
{
    (void)state;
    expect(0, "rm -rf p; mkdir p");
    profile_make("p/one.pb.gz", -1, &(struct stack){"main !", 1, 1}, 1);
    assert_lacks(expect(0, "tally report p; tally report --folded p")->out, "\033");
    assert_string_equal(expect(0, "tally report --folded p | tr -cd ';'")->out, ";");
}

static void only_the_programs_own_calls_count_as_mpi(void **state)
{
    (void)state;
    static const char *const calls[] = {"MPI_Wait", "PMPI_Wait", "pmpi_wait_", "ompi_wait_f",
                                        "ompi_mpi_finalize"};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_true(function_is_mpi(calls[i]));
    assert_false(function_is_mpi("ompi_errhandler_registration_callback") || function_is_mpi("mpi_setup"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_view_has_exact_values),
        cmocka_unit_test(a_split_keeps_the_parts_apart_in_each_view),
        cmocka_unit_test(a_phase_has_its_share_of_each_slice),
        cmocka_unit_test(a_trace_has_a_track_for_each_thread),
        cmocka_unit_test(a_trace_names_a_process_for_its_last_program),
        cmocka_unit_test(a_merged_profile_reports_the_same),
        cmocka_unit_test(fewer_samples_of_the_same_time_are_trusted_less),
        cmocka_unit_test(outputs_do_not_spoil_the_recording),
        cmocka_unit_test(the_slowest_rank_is_the_one_that_others_wait_for),
        cmocka_unit_test(no_cut_or_flipped_file_is_misread),
        cmocka_unit_test(only_the_programs_own_calls_count_as_mpi),
        cmocka_unit_test(other_events_are_not_merged),
        cmocka_unit_test(a_profile_outlasts_its_binaries),
        cmocka_unit_test(functions_of_one_name_are_kept_apart),
        cmocka_unit_test(profiles_and_regions_are_not_mistaken_for_each_other),
        cmocka_unit_test(an_event_with_no_counts_keeps_its_heading),
        cmocka_unit_test(names_stay_text_in_a_terminal),
    };
    return cmocka_run_group_tests(tests, profiler_up, runner_down);
}
