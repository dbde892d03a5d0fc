/* The sde component: events that the program's own libraries define through libsde.
 *
 * An event may be added to a set before its library registers it, so what kind it is, is asked
 * again at each read. */
#include "components/registry.h"
#include "components/sde/values.h"
#include "os/failure.h"

#include "os/array.h"

#include <dlfcn.h>
#include <sde_lib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* This finds a libsde that was linked in, even statically. */
extern const struct sde_view SDE_VIEW __attribute__((weak, visibility("default")));

static const struct sde_view *view;

struct sde_channel {
    const char *name;
    struct sde_event *_Atomic event;
    bool overflows;
    bool watching;
    atomic_bool lost;                /* it was unregistered in this run, or a member of its group was */
    struct sde_event *watched;       /* NULL for every created counter */
    value_disposer *_Atomic dispose; /* for the value last presented, if that was a copy */
};

struct sde {
    struct origins origins;
    struct sde_channel *channels;
    int count;
};

/* libsde is never loaded from here: only a library that defines events has a use for it. */
static const struct sde_view *view_find(void)
{
    if (view || (view = &SDE_VIEW) || (view = dlsym(RTLD_DEFAULT, SDE_VIEW_NAME)))
        return view;
    /* A plug-in that was opened with RTLD_LOCAL keeps its dependencies to itself. */
    void *const library = dlopen("libsde.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
        view = dlsym(library, SDE_VIEW_NAME);
        dlclose(library);
    }
    dlerror();
    return view;
}

static int sde_init(void)
{
    if (view_find())
        return PAPI_OK;
    if (dlsym(RTLD_DEFAULT, "papi_sde_init"))
        return fail(PAPI_ENOSUPP, "the libsde in this process does not belong with this libpapi" REMEDY
                                  "put the folder that holds both first in LD_LIBRARY_PATH");
    dlerror();
    return fail(PAPI_ENOSUPP,
                "nothing in this process defines events; a library that does is linked with -lsde");
}

/* Without the prefix, only what is registered: any slip in "pmu::EVENT" would be taken otherwise. */
static bool sde_claims(const char *name)
{
    return strstr(name, "::") && view_find() && view->find(name);
}

static int sde_resolve(struct native *native)
{
    const char *const divide = strstr(native->name, "::");
    if (!divide || divide == native->name || !divide[2] || strlen(native->name) >= SDE_NAME_MAX)
        return NAME_UNKNOWN;
    struct sde_event *const event = view->find(native->name);
    struct sde_value value;
    const int result = value_get(&(struct origins){.view = view}, event, VALUE_INSPECT, &value);
    if (result != PAPI_OK)
        return result;
    native->encoding = strdup(native->name);
    if (!native->encoding)
        return fail_memory();
    native->data_type = value.real ? PAPI_DATATYPE_FP64 : PAPI_DATATYPE_INT64;
    native->gauge = !value.additive;
    if (value.shape == SDE_ABSENT) {
        snprintf(native->description, sizeof native->description,
                 "An event that its library had not registered when it was first named");
        return PAPI_OK;
    }
    struct sde_state state;
    view->inspect(event, &state, NULL);
    native->writable = state.writable;
    view->describe(event, native->description, sizeof native->description);
    return PAPI_OK;
}

static int sde_list(name_visitor *visit, void *context)
{
    int result = PAPI_OK;
    for (struct sde_event *event = NULL; result == PAPI_OK && (event = view->next(event));) {
        struct sde_state state;
        view->inspect(event, &state, NULL);
        if (state.shape != SDE_ABSENT)
            result = visit(view->name(event), context);
    }
    return result;
}

static int sde_create(const struct target *target, counters_t **counters)
{
    if (target->attached && syscall(SYS_tgkill, getpid(), target->tid, 0) != 0)
        return fail(PAPI_ENOSUPP,
                    "software-defined events can be read only inside the process that defines them");
    struct sde *const sde = *counters = calloc(1, sizeof *sde);
    if (!sde)
        return fail_memory();
    sde->origins.view = view;
    return PAPI_OK;
}

static int channel_get(struct sde *sde, struct sde_channel *channel, enum value_access access,
                       struct sde_value *value)
{
    if (!channel->event)
        channel->event = view->find(channel->name);
    return value_get(&sde->origins, channel->event, access, value);
}

static int sde_add(counters_t *counters, const struct counter_request *request)
{
    struct sde *const sde = counters;
    struct sde_channel *const channels = array_extend(sde->channels, sde->count, sizeof *channels);
    if (!channels)
        return fail_memory();
    sde->channels = channels;
    struct sde_channel *const channel = &channels[sde->count];
    *channel = (struct sde_channel){.name = request->native->encoding, .overflows = request->period != 0};
    struct sde_value value;
    const int result = channel_get(sde, channel, VALUE_INSPECT, &value);
    if (result != PAPI_OK)
        return result;
    if (channel->overflows && value.shape == SDE_COLLECTION)
        return fail(PAPI_EINVAL,
                    "%.200s is not a number, so it cannot overflow" REMEDY "a recorder's :CNT can",
                    channel->name);
    sde->count++;
    return 1;
}

static int sde_stop(counters_t *counters)
{
    struct sde *const sde = counters;
    for (struct sde_channel *channel = sde->channels; channel < sde->channels + sde->count; channel++) {
        if (channel->watching)
            view->watch(channel->watched, component_count_changed, -1);
        channel->watching = false;
    }
    return PAPI_OK;
}

static int sde_start(counters_t *counters)
{
    struct sde *const sde = counters;
    int result = origins_begin(&sde->origins);
    for (int i = 0; i < sde->count && result == PAPI_OK; i++) {
        struct sde_channel *const channel = &sde->channels[i];
        struct sde_value value;
        channel->lost = false;
        result = channel_get(sde, channel, VALUE_START, &value);
        if (result == PAPI_OK && channel->overflows) {
            channel->watching = true;
            channel->watched = value.shape == SDE_NUMBER ? channel->event : NULL;
            view->watch(channel->watched, component_count_changed, +1);
        }
    }
    if (result != PAPI_OK)
        sde_stop(sde);
    return result;
}

/* For a running set, which keeps its other values when one is lost. */
static int channel_get_or_lose(struct sde *sde, struct sde_channel *channel, enum value_access access,
                               struct sde_value *value)
{
    const int result = channel_get(sde, channel, access, value);
    if (result != PAPI_ECLOST)
        return result;
    channel->lost = true;
    *value = (struct sde_value){0};
    return PAPI_OK;
}

static int channel_fail_lost(struct sde_channel *channel, const struct sde_value *value)
{
    channel->dispose = NULL;
    return fail(PAPI_ECLOST,
                "%s%.200s was unregistered while the set ran" REMEDY
                "stop the set before its library shuts down",
                value->shape == SDE_GROUP ? "a member of " : "", channel->name);
}

static int sde_read(counters_t *counters, uint64_t *totals, struct coverage *coverage)
{
    (void)coverage;
    struct sde *const sde = counters;
    for (int i = 0; i < sde->count; i++) {
        struct sde_value value;
        const int result = channel_get_or_lose(sde, &sde->channels[i], VALUE_READ, &value);
        if (result != PAPI_OK)
            return result;
        totals[i] = value.additive ? value.since_start.whole : value.since_reset.whole;
    }
    return PAPI_OK;
}

static int sde_present(counters_t *counters, int index, uint64_t total, uint64_t baseline, uint64_t *shown)
{
    struct sde *const sde = counters;
    struct sde_channel *const channel = &sde->channels[index];
    struct sde_value value;
    const int result = channel_get(sde, channel, VALUE_INSPECT, &value);
    if (result != PAPI_OK)
        return result;
    if (channel->lost)
        return channel_fail_lost(channel, &value);
    if (value.shape != SDE_COLLECTION && channel->dispose)
        channel->dispose = NULL;
    if (value.shape == SDE_ABSENT)
        return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT,
                       "no library has registered " THE_EVENT REMEDY "check its spelling, or read it later",
                       channel->name);
    if (value.shape == SDE_COLLECTION) {
        void *copy;
        value_disposer *dispose;
        const int collected = view->collect(channel->event, &copy, &dispose);
        if (collected != SDE_OK)
            return collected == SDE_ENOMEM ? fail_memory() : channel_fail_lost(channel, &value);
        *shown = (uintptr_t)copy;
        channel->dispose = dispose;
        return PAPI_DATATYPE_INT64;
    }
    const union sde_number now = {.whole = (int64_t)total}, before = {.whole = (int64_t)baseline};
    *shown = value.additive ? (uint64_t)number_subtract(now, before, value.real).whole : total;
    if (value.narrow && value.additive)
        *shown = (uint64_t)(int32_t)*shown;
    return value.real ? PAPI_DATATYPE_FP64 : PAPI_DATATYPE_INT64;
}

static value_disposer *sde_disposer(counters_t *counters, int index)
{
    return ((struct sde *)counters)->channels[index].dispose;
}

static int sde_reset(counters_t *counters)
{
    struct sde *const sde = counters;
    int result = PAPI_OK;
    for (int i = 0; i < sde->count && result == PAPI_OK; i++) {
        struct sde_value value;
        result = channel_get(sde, &sde->channels[i], VALUE_INSPECT, &value);
        if (result == PAPI_OK && value.shape == SDE_GROUP && !value.additive)
            result = channel_get_or_lose(sde, &sde->channels[i], VALUE_RESET, &value);
    }
    return result;
}

static int sde_write(counters_t *counters, int index, long long number)
{
    const struct sde_channel *const channel = &((struct sde *)counters)->channels[index];
    const int result = view->write(channel->event, (union sde_number){.whole = number});
    if (result == SDE_EINVAL)
        return fail(PAPI_EINVAL, "%.200s is an int or an unsigned int, and cannot hold %lld", channel->name,
                    number);
    return result == SDE_OK ? PAPI_OK : fail(PAPI_ECLOST, "%.200s can no longer be written", channel->name);
}

static void sde_destroy(counters_t *counters, bool forked)
{
    (void)forked;
    struct sde *const sde = counters;
    sde_stop(sde);
    origins_free(&sde->origins);
    free(sde->channels);
    free(sde);
}

static void sde_facts(const struct native *native, const struct target *target,
                      struct tally_event_facts *facts)
{
    (void)native, (void)target;
    facts->kind = TALLY_EVENT_PROGRAM;
    facts->scope = TALLY_SCOPE_PROCESS;
}

const struct component sde_component = {
    .name = "sde",
    .short_name = "sde",
    .description = "Events that the program's own libraries define",
    .init = sde_init,
    .claims = sde_claims,
    .facts = sde_facts,
    .resolve = sde_resolve,
    .list = sde_list,
    .changes = true,
    .create = sde_create,
    .add = sde_add,
    .start = sde_start,
    .stop = sde_stop,
    .read = sde_read,
    .present = sde_present,
    .disposer = sde_disposer,
    .reset = sde_reset,
    .write = sde_write,
    .destroy = sde_destroy,
};
