/* Each line of the input is the name of a cuda event. One that parses must mean the same in both spellings.
 */
#include "components/cuda/name.h"
#include "fuzz/fuzz.h"

#include <tally.h>

static void spelling_check(const struct cuda_name *name, bool as_cupti)
{
    char text[512], device[32] = "";
    const char *const stat = cuda_stat_word(name->stat);
    const bool in_middle = *stat && as_cupti, at_end = *stat && !as_cupti;
    if (name->device >= 0)
        snprintf(device, sizeof device, ":device=%d", name->device);
    snprintf(text, sizeof text, "%s%s%s%s%s%s%s%s%s", name->base, in_middle ? "." : "", in_middle ? stat : "",
             *name->submetric ? "." : "", name->submetric, device, at_end ? ":stat=" : "", at_end ? stat : "",
             name->is_real ? ":real" : "");
    struct cuda_name again;
    /* A submetric that no metric has may be too long for the other spelling, or look like a stat in it. */
    if (cuda_name_parse(text, &again) != PAPI_OK) {
        require(*name->submetric);
        return;
    }
    require(strcmp(again.base, name->base) == 0 && strcmp(again.submetric, name->submetric) == 0);
    require(again.stat == name->stat && again.device == name->device && again.is_real == name->is_real);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *const text = input_text(data, size);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *const exact = input_text((const uint8_t *)line, strlen(line));
        struct cuda_name name;
        const int result = cuda_name_parse(exact, &name);
        require(result == PAPI_OK || (result == PAPI_ENOEVNT && *tally_last_error()));
        if (result == PAPI_OK) {
            require(*name.base && strlen(name.base) < sizeof name.base);
            require(strlen(name.submetric) < sizeof name.submetric && name.device >= -1);
            require(cuda_name_is_metric(exact) == cuda_name_is_metric(name.base));
            spelling_check(&name, false);
            spelling_check(&name, true);
        }
        free(exact);
    }
    free(text);
    return 0;
}
