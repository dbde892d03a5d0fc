/* The preset tables, of this CPU or any other. */
#include "api/api.h"
#include "events/preset.h"
#include "events/preset_table.h"
#include "os/lock.h"

#include <tally.h>

const char *tally_cpu_model(int index)
{
    struct preset_table table;
    return preset_table_at(index, &table) ? table.name : NULL;
}

static int describe_here(int index, char *formula, char *origin)
{
    int result = api_ready();
    if (result != PAPI_OK)
        return result;
    lock_take(LOCK_CATALOG);
    result = preset_describe(NULL, index, formula, origin);
    lock_release(LOCK_CATALOG);
    return result;
}

int tally_describe_preset(const char *model, int code, char *formula, char *origin)
{
    if (!formula)
        return api_result(fail_null(formula));
    if (!origin)
        return api_result(fail_null(origin));
    formula[0] = origin[0] = '\0';
    const int index = code & PAPI_PRESET_AND_MASK;
    if (!IS_PRESET(code) || index >= PRESET_COUNT)
        return api_result(fail(PAPI_ENOTPRESET, "0x%x is not the code of a preset", (unsigned)code));
    return api_result(model ? preset_describe(model, index, formula, origin)
                            : describe_here(index, formula, origin));
}
