/* The recorder's table of samples and its journal, on runs that are only imagined to be long. */
#include "collect/sample_table.h"
#include "command/run.h"
#include "common/alloc.h"
#include "formats/load.h"
#include "formats/pprof.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECOND 1000000000LL

static off_t file_size(const char *path)
{
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    return file.st_size;
}

/* A steady program with 3,000 call paths, a few of them hot. Leaves run.pb.gz and run.journal. */
static void run_imagine(int seconds, int rate)
{
    struct model model;
    struct sample_table table;
    const struct metric clock = metric_plain("task-clock", "nanoseconds");
    model_init(&model, MODEL_PROFILE);
    model_add_metric(&model, &clock);
    model_add_process(&model, &(struct process){.rank = -1, .pid = 1});
    sample_table_init(&table, &model, xstrdup("./run.journal"));
    uint64_t random = 1;
    const int64_t step = SECOND / rate;
    for (int64_t time = table.origin + step; time <= table.origin + seconds * SECOND; time += step) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        char name[16];
        snprintf(name, sizeof name, "f%d", (int)((random >> 33) % (1 + (random >> 20) % 3000)));
        const uint32_t context = model_named_context(&model, model_named_context(&model, NONE, "main"), name);
        sample_table_add(&table, &(struct charge){context, {0, 1}, STATE_USER, time - step, time},
                         &(double){(double)step});
        sample_table_tend(&table, time);
    }
    sample_table_finish(&table, table.origin + seconds * SECOND);
    assert_true(model.slices.count > 8);
    const int fd = open("run.pb.gz", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    assert_true(pprof_write(&model, true, fd));
    close(fd);
    sample_table_free(&table);
    model_free(&model);
}

/* In seconds; or -1 if the file is refused. */
static double total_in(const char *path)
{
    struct model model;
    model_init(&model, MODEL_PROFILE);
    const double total = load_profile(&model, path) ? -1 : model_sampled(&model, 0) / SECOND;
    model_free(&model);
    return total;
}

static void an_hour_is_not_much_larger_than_a_minute(void **state)
{
    (void)state;
    run_imagine(60, 250);
    const off_t minute = file_size("run.pb.gz");
    run_imagine(3600, 250);
    assert_true(file_size("run.pb.gz") < 4 * minute);
    assert_true(file_size("run.journal") < 10 << 20);
    assert_near(total_in("run.pb.gz"), 3600, 0.001);
    assert_near(total_in("run.journal"), 3600, 0.001);
}

static void a_damaged_journal_is_read_up_to_the_damage(void **state)
{
    (void)state;
    run_imagine(2, 1000);
    expect(0, "printf damage | dd of=run.journal bs=1 seek=100000 conv=notrunc");
    const double total = total_in("run.journal");
    assert_true(total > 0.1 && total < 1.9);
    assert_contains(expect(1, "tally report --folded run.journal >/dev/null")->err,
                    "the end of its run is missing");
    expect(0, "truncate -s 60 run.journal");
    assert_true(total_in("run.journal") < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_hour_is_not_much_larger_than_a_minute),
        cmocka_unit_test(a_damaged_journal_is_read_up_to_the_damage),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
