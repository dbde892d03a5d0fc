#include "symbols/demangle.h"

#include "common/alloc.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* From libiberty, whose header is not installed wherever the library is. */
enum { DMGL_PARAMS = 1 << 0, DMGL_ANSI = 1 << 1, DMGL_AUTO = 1 << 8, DMGL_DLANG = 1 << 16 };
char *cplus_demangle(const char *symbol, int options);

bool is_mangled(const char *symbol)
{
    return symbol && symbol[0] == '_' &&
           (symbol[1] == 'Z' || (symbol[1] == 'R' && symbol[2] && strchr("CINMXY", symbol[2])));
}

/* The length without the last suffix, if that is an optimiser's. */
static size_t suffix_drop(const char *symbol, size_t length)
{
    static const char *const suffixes[] = {".cold", ".constprop", ".isra",   ".part",       ".lto_priv",
                                           ".llvm", ".__uniq",    ".__part", ".localalias", ".specialized"};
    size_t end = length;
    while (end > 0 && isdigit((unsigned char)symbol[end - 1]))
        end--;
    end = end > 0 && end < length && symbol[end - 1] == '.' ? end - 1 : length;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const size_t size = strlen(suffixes[i]);
        if (end > size && memcmp(symbol + end - size, suffixes[i], size) == 0)
            return end - size;
    }
    return length;
}

size_t symbol_stem_length(const char *symbol)
{
    size_t length = strcspn(symbol, "@");
    for (size_t shorter; (shorter = suffix_drop(symbol, length)) < length;)
        length = shorter;
    return length;
}

/* gfortran calls a module's procedure __MODULE_MOD_NAME, and has no other capitals in a symbol. */
static char *fortran_demangle(const char *symbol)
{
    const char *const mark = strncmp(symbol, "__", 2) == 0 ? strstr(symbol, "_MOD_") : NULL;
    if (!mark || !islower((unsigned char)symbol[2]) || !mark[5])
        return NULL;
    return xasprintf("%.*s::%s", (int)(mark - symbol - 2), symbol + 2, mark + 5);
}

/* To free, or NULL if the symbol is the name in the source already. */
static char *demangle(const char *symbol)
{
    if (is_mangled(symbol))
        return cplus_demangle(symbol, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
    if (strncmp(symbol, "_D", 2) == 0 && isdigit((unsigned char)symbol[2]))
        return cplus_demangle(symbol, DMGL_DLANG);
    return fortran_demangle(symbol);
}

void frame_name(struct model *model, struct frame *frame, const char *symbol)
{
    char *const name = demangle(symbol);
    frame->symbol = model_name(model, symbol);
    frame->function = name ? model_name(model, name) : frame->symbol;
    free(name);
}
