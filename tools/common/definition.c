#include "common/definition.h"

#include "common/alloc.h"
#include "common/message.h"

#include <stdlib.h>
#include <string.h>
#include <tally.h>

char *definition_name(const char *word)
{
    /* In "cpu/event=1/" and "cycles:u=1", the sign is part of a name. */
    size_t length = strcspn(word, "=/:{");
    if (word[length] != '=')
        return NULL;
    while (length > 0 && word[length - 1] == ' ')
        length--;
    return xstrndup(word, length);
}

static char *line_load(const char *name, const char *formula)
{
    if (strpbrk(formula, "\"\r\n") || strpbrk(name, ",\"'#\r\n")) {
        message_error("the definition of '%s' has a quote or a line break, or its name has a comma or #",
                      name);
        return NULL;
    }
    char *line = xasprintf("EVENT,%s,FORMULA,\"%s\"\n", name, formula);
    if (tally_define_events(line, "") == PAPI_OK)
        return line;
    message_error("cannot define '%s': %s", name, tally_last_error());
    free(line);
    return NULL;
}

char *definition_load(const char *word)
{
    char *name = must_have(definition_name(word)), *line = line_load(name, strchr(word, '=') + 1);
    free(name);
    return line;
}
