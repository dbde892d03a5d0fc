#include "views/destination.h"

#include "common/message.h"
#include "formats/input.h"
#include "formats/load.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* With `only_original`, not one that may be made again: counts, or a profile that was merged from others. */
static bool is_measurement(const char *path, bool only_original)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    struct model model;
    bool is_mixed;
    char *const error = load(&model, (char *const *)&path, 1, &is_mixed);
    const bool is_one = !error && (!only_original || model.kind == MODEL_REGIONS ||
                                   (model.kind == MODEL_PROFILE && model.processes->pid >= 0));
    free(error);
    model_free(&model);
    return is_one;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool destination_is_safe(const char *path, char *const *inputs, size_t count)
{
    for (size_t i = 0; path && i < count; i++)
        if (is_same_file(path, input_path(inputs[i])))
            return !usage_error("that would write over %s, which it reads; give a new file's name", path);
    return !path || !is_measurement(path, true) ||
           !usage_error("that would write over the recorded profile or regions in %s; give a new file's name",
                        path);
}

/* The word after --html is the page's name, unless it is plainly something to read. */
static bool names_page(const char *word)
{
    struct stat file;
    const char *const dot = word ? strrchr(word, '.') : NULL;
    if (!word || (*word == '-' && word[1]) || (stat(word, &file) == 0 && S_ISDIR(file.st_mode)))
        return false;
    return !dot || (strcasecmp(dot, ".json") != 0 && !strcasestr(word, ".json.gz"));
}

bool destination_apply(struct destination *destination, int option, char **argv)
{
    if (option == OPTION_FORM + FORM_HTML && !optarg && names_page(argv[optind]) &&
        strncmp(basename(argv[optind]), "rank_", 5) != 0)
        optarg = argv[optind++];
    const char *const page = option == OPTION_FORM + FORM_HTML ? optarg : NULL;
    /* No page is meant to replace what could be its input. Of an original, destination_is_safe says so. */
    if (page && is_measurement(page, false) && !is_measurement(page, true))
        return !usage_error("that would write over the measurements in %s; give the page's name after --html",
                            page);
    if (option == 'o' || page)
        destination->path = page ? page : optarg;
    if (option == 'o')
        return true;
    if (destination->form != FORM_TEXT && destination->form != (enum form)(option - OPTION_FORM))
        return !usage_error("choose one of the forms, such as --csv or --json");
    destination->form = option - OPTION_FORM;
    return true;
}

bool destination_open(const struct destination *destination, struct output *output)
{
    if (destination->form == FORM_HTML && !destination->path && isatty(STDOUT_FILENO))
        return !message_error("a page is not for a terminal; name a file, as in --html report.html");
    return output_open(output, destination->path, stdout);
}
