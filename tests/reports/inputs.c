/* The input is any file that `tally report` reads: counts, regions, a pprof profile or a journal. One that is
 * accepted must be fit to show in every view and form, and must not differ from itself. */
#include "fuzz/fuzz.h"

#include "formats/load.h"
#include "formats/pprof.h"
#include "model/functions.h"
#include "model/merge.h"
#include "symbols/symbols.h"
#include "views/comparison.h"
#include "views/show.h"

#include <sys/mman.h>
#include <unistd.h>

struct scratch {
    int fd;
    char path[32];
};

static struct scratch scratch_new(const uint8_t *data, size_t size)
{
    struct scratch file = {memfd_create("input", 0), ""};
    require(file.fd >= 0 && (size == 0 || write(file.fd, data, size) == (ssize_t)size));
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

static void comparison_check(const struct model *model, FILE *out)
{
    struct comparison comparison;
    require(!comparison_make(&comparison, model, model, &(struct comparison_rules){"a", "b", .limit = 0}));
    require(comparison.failures == 0);
    struct document document;
    document_begin(&document, out, false);
    comparison_document(&comparison, &document);
    document_end(&document, NULL);
    comparison_csv(&comparison, out);
    comparison_json(&comparison, out);
    comparison_free(&comparison);

    struct model twice;
    model_init(&twice, MODEL_EMPTY);
    merge_repeat(&twice, model);
    merge_repeat(&twice, model);
    require(!comparison_make(&comparison, &twice, &twice, &(struct comparison_rules){"a", "b", .limit = 0}));
    require(comparison.failures == 0);
    comparison_csv(&comparison, out);
    comparison_free(&comparison);
    model_free(&twice);
}

static void profile_check(struct model *model, FILE *out)
{
    struct call_tree calls;
    struct model functions, again;
    calls_build(&calls, model, false, SPLIT_NONE);
    functions_fold(&functions, &calls, FOLD_PATHS);
    comparison_check(&functions, out);
    model_free(&functions);
    calls_free(&calls);

    struct scratch file = scratch_new(NULL, 0);
    model_init(&again, MODEL_PROFILE);
    require(pprof_write(model, true, file.fd) && !load_profile(&again, file.path));
    require(again.sample_count == model->sample_count);
    model_free(&again);
    close(file.fd);
}

static void model_check(struct model *model)
{
    static FILE *out;
    require(out || (out = fopen("/dev/null", "w")));
    const bool is_profile = model->kind == MODEL_PROFILE;
    /* Paths in the input are not for opening. */
    for (uint32_t i = 0; i < model->mappings.count; i++)
        mapping_at(model, i)->path = 0;
    for (uint32_t i = 0; i < model->frames.count; i++)
        ((struct frame *)model->frames.items)[i].file = 0;
    /* It takes several ranks to compare. */
    for (uint32_t i = 1; is_profile && i < model->process_count; i++)
        model->processes[i].rank = (int32_t)i;
    symbols_resolve(model, DETAIL_LINES);
    for (enum view view = is_profile; view <= (model->kind == MODEL_COUNTS ? VIEW_OWN : VIEW_FOLDED); view++)
        for (enum form form = FORM_TEXT; form <= (view == VIEW_FOLDED ? FORM_TEXT : FORM_HTML); form++)
            report_write(&(struct report){model, .source = "", view, form == FORM_TEXT, true, .depth = 4},
                         is_profile, is_profile && form == FORM_CSV ? SPLIT_THREAD : SPLIT_NONE, form, out);
    if (is_profile)
        profile_check(model, out);
    else
        comparison_check(model, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct scratch files[] = {scratch_new(data, size), scratch_new(data, size)};
    /* Alone, and then as two processes. */
    for (size_t count = 1; count <= 2; count++) {
        struct model model;
        bool is_mixed;
        char *const error = load(&model, (char *[]){files[0].path, files[1].path}, count, &is_mixed);
        if (!error)
            model_check(&model);
        free(error);
        model_free(&model);
    }
    close(files[0].fd);
    close(files[1].fd);
    return 0;
}
