/* Following the program through system and popen. They start a shell from inside the C library,
 * with the program's environment, which other threads may be reading. So if our variables have been
 * taken out of it, the shell is told to put them back. */
#include "libc.h"
#include "sampler.h"

#include <string.h>

static void quoted_print(FILE *out, const char *text)
{
    fputc('\'', out);
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\'", out);
        fputc(*text, out);
    }
    fputc('\'', out);
}

/* Free the result. NULL if the command is to run as it is. */
static char *command_extend(const char *command)
{
    if (!command || !sampler.variable)
        return NULL;
    const char *others = getenv("LD_PRELOAD");
    const bool preloaded = others && strstr(others, sampler.library);
    const bool recording = getenv(RECORDING_VARIABLE) != NULL;
    char *text = NULL;
    size_t size;
    FILE *out = preloaded && recording ? NULL : open_memstream(&text, &size);
    if (!out)
        return NULL;
    fputs("export ", out);
    if (!recording)
        quoted_print(out, sampler.variable);
    if (!preloaded) {
        fputs(" LD_PRELOAD=\"${LD_PRELOAD:+$LD_PRELOAD:}\"", out);
        quoted_print(out, sampler.library);
    }
    const bool whole = fprintf(out, "; %s", command) >= 0 && !ferror(out);
    if (fclose(out) == 0 && whole)
        return text;
    free(text);
    return NULL;
}

INTERPOSED int system(const char *command)
{
    char *extended = command_extend(command);
    const int status = libc()->system(extended ? extended : command);
    free(extended);
    return status;
}

INTERPOSED FILE *popen(const char *command, const char *modes)
{
    char *extended = command_extend(command);
    FILE *stream = libc()->popen(extended ? extended : command, modes);
    free(extended);
    return stream;
}
