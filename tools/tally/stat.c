/* `tally stat`: counts events while a command, a running process or a set of CPUs does its work. */
#include "commands.h"
#include "stat/options.h"

#include "collect/instrumentation.h"
#include "common/alloc.h"
#include "common/catalog.h"
#include "common/launch.h"
#include "common/message.h"
#include "common/output.h"
#include "formats/files.h"
#include "formats/stat_json.h"
#include "model/notes.h"
#include "os/launcher.h"
#include "views/counts.h"
#include "views/perf_rows.h"
#include "views/show.h"

#include <math.h>
#include <stdlib.h>

struct stat_run {
    struct stat_options options;
    struct instrumentation instrumentation;
    char *rank_path;
    struct output output; /* open from the start only if it is written in place */
};

static bool events_select(struct stat_selection *selection, const struct stat_options *options)
{
    for (size_t i = 0; i < options->events.count; i++)
        if (!selection_add_named(selection, options->events.names[i]))
            return false;
    for (size_t i = 0; i < options->groups.count; i++)
        if (!selection_add_group(selection, options->groups.names[i]))
            return false;
    if (selection->count == 0)
        selection_add_defaults(selection, options->is_instrumented);
    selection_add_details(selection, options->detail);
    return true;
}

static void interval_print(struct model *interval, double time, bool is_first, void *context)
{
    const struct stat_run *const run = context;
    FILE *const out = run->output.file;
    instrumentation_mark(&run->instrumentation, interval);
    if (run->options.as_perf)
        perf_rows_write(interval, time, run->options.separator, out);
    else if (run->options.destination.form == FORM_JSON)
        stat_json_write(interval, time, out);
    else if (run->options.destination.form == FORM_CSV)
        counts_csv(interval, time, is_first, out);
    else
        counts_line(interval, time, is_first, out);
    fflush(out);
}

/* Finds out now whether the report can be written, but leaves no file for the command to meet. */
static bool output_prepare(struct stat_run *run)
{
    struct destination *const destination = &run->options.destination;
    const struct job job = launcher_job();
    if (destination->path && job.rank >= 0 && job.size != 1 &&
        (run->rank_path = file_name_for_rank(destination->path, job.rank))) {
        if (job.rank == 0)
            message_note("each rank writes a file of its own, such as %s", run->rank_path);
        destination->path = run->rank_path;
    }
    if (run->options.plan.interval_ms)
        return output_open_log(&run->output, destination->path, stderr);
    if (!output_open(&run->output, destination->path, stderr))
        return false;
    if (run->output.temporary)
        output_discard(&run->output);
    return true;
}

static void result_write(const struct stat_options *options, struct model *result, FILE *out)
{
    if (options->as_perf)
        perf_rows_write(result, NAN, options->separator, out);
    else
        report_write(&(struct report){.model = result}, false, SPLIT_NONE, options->destination.form, out);
}

static bool result_print(struct stat_run *run, struct model *result)
{
    const struct stat_options *const options = &run->options;
    const struct destination *const destination = &options->destination;
    /* perf's layouts have no place for a note, and its readers pass over comments. */
    for (uint32_t i = 0; options->as_perf && i < result->notes.count; i++)
        fprintf(stderr, "# %s\n", note_at(result, i));
    if (run->output.file || output_open(&run->output, destination->path, stderr)) {
        /* A program that adds up the intervals of CSV or JSON would count a total twice. */
        if (!options->plan.interval_ms || (destination->form == FORM_TEXT && !options->as_perf))
            result_write(options, result, run->output.file);
        if (output_commit(&run->output))
            return true;
    }
    if (destination->path && !options->plan.interval_ms)
        result_write(options, result, stderr); /* the run may have taken hours */
    return false;
}

static int stat_count(struct stat_run *run, int *ending)
{
    struct stat_options *const options = &run->options;
    struct stat_selection selection;
    int status = EXIT_FAILURE;
    if ((options->counts_cpus && !cpus_open(&options->plan.cpus, options->cpu_list, options->cgroup)) ||
        (options->control && !control_open(&options->plan.control, options->control)))
        return EXIT_FAILURE;
    if (options->is_instrumented) {
        const int refusal =
            instrumentation_open(&run->instrumentation, options->plan.command, options->caches);
        if (refusal)
            return refusal;
        options->plan.command = run->instrumentation.command;
    }
    catalog_open();
    selection_init(&selection);
    if (events_select(&selection, options) && output_prepare(run)) {
        struct model result;
        status = count(&selection, &options->plan, &result, ending);
        instrumentation_mark(&run->instrumentation, &result);
        if (result.target.runs > 0 && !result_print(run, &result) && status == 0 && *ending == 0)
            status = EXIT_FAILURE;
        model_free(&result);
    }
    selection_free(&selection);
    instrumentation_close(&run->instrumentation, *ending);
    return status;
}

int stat_main(int argc, char **argv)
{
    struct stat_run run = {.options.plan = {.runs = 1, .visit = interval_print, .context = &run}};
    setvbuf(stderr, NULL, _IOLBF, 0); /* whole lines, among the command's own */
    int status = stat_options_parse(&run.options, argc, argv), ending = 0;
    if (status == KEEP_GOING)
        status = stat_count(&run, &ending);
    output_discard(&run.output);
    free(run.rank_path);
    cpus_close(&run.options.plan.cpus);
    event_list_free(&run.options.events);
    event_list_free(&run.options.groups);
    return status != 0 ? status : launch_pass_on(ending);
}
