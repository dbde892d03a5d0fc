/* The entry points of the high-level API. */
#include "api/api.h"
#include "regions/settings.h"
#include "regions/sink.h"
#include "regions/thread_list.h"

__attribute__((cold)) static int call_failed(int result)
{
    if (result == REGION_CALL_IGNORED)
        return PAPI_OK;
    if (region_settings.verbose)
        say("%s", failure_text());
    return api_result(result);
}

static inline int call(int (*action)(struct region_recorder *, const char *), const char *region)
{
    int result = region_thread_enter(action == recorder_begin);
    if (result == PAPI_OK) {
        result = action(&region_thread_self->recorder, region);
        region_thread_leave();
    }
    return result == PAPI_OK ? PAPI_OK : call_failed(result);
}

int PAPI_hl_region_begin(const char *region)
{
    return region ? call(recorder_begin, region) : api_result(fail_null(region));
}

int PAPI_hl_read(const char *region)
{
    return region ? call(recorder_read, region) : api_result(fail_null(region));
}

int PAPI_hl_region_end(const char *region)
{
    return region ? call(recorder_end, region) : api_result(fail_null(region));
}

static int not_counting(void)
{
    return fail_as(WRONG_STATE, PAPI_ENOEVNT,
                   "PAPI_hl_stop has nothing to stop: regions are not counting on this thread");
}

static int recorder_stop(struct region_recorder *recorder, const char *unused)
{
    (void)unused;
    if (!recorder->counters.running)
        return not_counting();
    counters_close(&recorder->counters);
    return PAPI_OK;
}

int PAPI_hl_stop(void)
{
    if (!region_thread_self && !region_thread_is_ignored())
        return api_result(not_counting());
    return call(recorder_stop, NULL);
}
