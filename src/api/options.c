/* PAPI_get_opt and PAPI_set_opt, and the options of the library and its components. */
#include "api/options.h"

#include "api/api.h"
#include "components/perf_event/pmu.h"
#include "components/registry.h"
#include "events/user_file.h"
#include "os/cycles.h"
#include "os/file.h"
#include "os/lock.h"
#include "sampling/signals.h"

static int fail_option(int option)
{
    if (option == PAPI_DATA_ADDRESS || option == PAPI_INSTR_ADDRESS)
        return fail(PAPI_ENOSUPP, "counting within an address range needs hardware that only Itanium had");
    return fail(PAPI_EINVAL, "%d is not an option that this call takes", option);
}

static int fail_value(int option)
{
    return fail(PAPI_EINVAL, "option %d needs a PAPI_option_t, not NULL", option);
}

static int component_option_get(int option, PAPI_option_t *value, int index)
{
    int result = component_check(index);
    if (result != PAPI_OK)
        return result;
    switch (option) {
    case PAPI_DEFDOM:
        return component_default_target(index).domain;
    case PAPI_DEFGRN:
        return component_default_target(index).granularity;
    case PAPI_MAX_HWCTRS:
    case PAPI_MAX_MPX_CTRS:
        lock_take(LOCK_CATALOG);
        result = option == PAPI_MAX_HWCTRS ? component_info(index)->num_cntrs
                                           : component_info(index)->num_mpx_cntrs;
        lock_release(LOCK_CATALOG);
        return result;
    case PAPI_COMPONENTINFO:
        if (!value)
            return fail_value(option);
        value->cmp_info = (PAPI_component_info_t *)PAPI_get_component_info(index);
        return PAPI_OK;
    case PAPI_SHLIBINFO:
        if (!value)
            return fail_value(option);
        value->shlib_info = (PAPI_shlib_info_t *)PAPI_get_shared_lib_info();
        return value->shlib_info ? PAPI_OK : failure_code();
    default:
        return fail_option(option);
    }
}

/* The kernel rotates multiplexed events at an interval that only root can change. */
static int multiplex_interval_ns(void)
{
    const struct pmu *const pmu = pmu_core_at(0);
    long long ms = 0;
    file_read_number(&ms, PMU_FOLDER "/%s/perf_event_mux_interval_ms", pmu ? pmu->name : "software");
    return ms > 0 && ms < 2000 ? (int)ms * 1000000 : 4000000;
}

static int struct_option_get(int option, PAPI_option_t *value)
{
    switch (option) {
    case PAPI_HWINFO:
        value->hw_info = (PAPI_hw_info_t *)PAPI_get_hardware_info();
        return value->hw_info ? PAPI_OK : failure_code();
    case PAPI_EXEINFO:
        value->exe_info = (PAPI_exe_info_t *)PAPI_get_executable_info();
        return value->exe_info ? PAPI_OK : failure_code();
    case PAPI_PRELOAD:
        value->preload = (PAPI_preload_info_t){"LD_PRELOAD", ' ', "LD_LIBRARY_PATH", ':'};
        return PAPI_OK;
    case PAPI_DEF_MPX_NS:
        value->multiplex.ns = multiplex_interval_ns();
        return PAPI_OK;
    case PAPI_DEF_ITIMER:
    case PAPI_DEF_ITIMER_NS:
        value->itimer = signals_timer();
        return PAPI_OK;
    default:
        return option_is_of_set(option) ? set_option_get(option, value)
                                        : component_option_get(option, value, 0);
    }
}

static int option_get(int option, PAPI_option_t *value)
{
    if (option == PAPI_LIB_VERSION)
        return PAPI_VERSION;
    if (option == PAPI_DEBUG && value) {
        value->debug = api_debug();
        return PAPI_OK;
    }
    const int status = api_ready();
    if (status != PAPI_OK)
        return status;
    if (option == PAPI_CLOCKRATE)
        return (int)(clock_mhz() + 0.5);
    if (option == PAPI_MAX_CPUS) {
        const PAPI_hw_info_t *const hardware = PAPI_get_hardware_info();
        return hardware ? hardware->totalcpus : failure_code();
    }
    if (option == PAPI_DEFDOM || option == PAPI_DEFGRN || option == PAPI_MAX_HWCTRS ||
        option == PAPI_MAX_MPX_CTRS)
        return component_option_get(option, value, 0);
    return value ? struct_option_get(option, value) : fail_value(option);
}

int PAPI_get_opt(int option, PAPI_option_t *value)
{
    return api_result(option_get(option, value));
}

int PAPI_get_cmp_opt(int option, PAPI_option_t *value, int component)
{
    return api_result(component_option_get(option, value, component));
}

static int default_domain_set(int domain, int component)
{
    int status = component_check(component);
    if (status == PAPI_OK)
        status = domain_accept(&domain);
    if (status == PAPI_OK)
        component_set_default_domain(component, domain);
    return status;
}

static int default_granularity_set(int granularity, int component)
{
    int status = component_check(component);
    if (status == PAPI_OK)
        status = granularity_check(granularity);
    if (status == PAPI_OK)
        component_set_default_granularity(component, granularity);
    return status;
}

static int option_set(int option, PAPI_option_t *value)
{
    switch (option) {
    case PAPI_DEBUG:
        return api_set_debug(value->debug);
    case PAPI_DEFDOM:
        return default_domain_set(value->defdomain.domain, value->defdomain.def_cidx);
    case PAPI_DEFGRN:
        return default_granularity_set(value->defgranularity.granularity, value->defgranularity.def_cidx);
    case PAPI_DEF_MPX_NS:
        if (value->multiplex.ns < 0)
            return fail(PAPI_EINVAL, "an interval cannot be negative");
        /* The caller learns the interval that it really gets. */
        value->multiplex.ns = multiplex_interval_ns();
        return PAPI_OK;
    case PAPI_DEF_ITIMER:
        return signals_set_timer(value->itimer.itimer_sig, value->itimer.ns);
    case PAPI_DEF_ITIMER_NS:
        return signals_set_timer(0, value->itimer.ns);
    case PAPI_USER_EVENTS_FILE:
        if (!value->events_file)
            return fail(PAPI_EINVAL, "PAPI_USER_EVENTS_FILE needs the name of a file, not NULL");
        return user_events_load_file(value->events_file);
    default:
        return option_is_of_set(option) ? set_option_set(option, value) : fail_option(option);
    }
}

int PAPI_set_opt(int option, PAPI_option_t *value)
{
    int status = option == PAPI_DEBUG ? PAPI_OK : api_ready();
    if (status == PAPI_OK)
        status = value ? option_set(option, value) : fail_value(option);
    return api_result(status);
}

int PAPI_set_cmp_domain(int domain, int component)
{
    return PAPI_set_opt(PAPI_DEFDOM,
                        &(PAPI_option_t){.defdomain = {.def_cidx = component, .domain = domain}});
}

int PAPI_set_domain(int domain)
{
    return PAPI_set_cmp_domain(domain, 0);
}

int PAPI_set_cmp_granularity(int granularity, int component)
{
    return PAPI_set_opt(
        PAPI_DEFGRN, &(PAPI_option_t){.defgranularity = {.def_cidx = component, .granularity = granularity}});
}

int PAPI_set_granularity(int granularity)
{
    return PAPI_set_cmp_granularity(granularity, 0);
}
