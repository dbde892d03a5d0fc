/* Tracepoints, such as sched:sched_switch. tracefs gives their numbers. */
#include "components/perf_event/names_parts.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/text.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

static const char roots[][36] = {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"};

enum { ROOT_COUNT = sizeof roots / sizeof *roots };

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (text_is_letter(text[length]) || text_is_digit(text[length]) || text[length] == '_' ||
           text[length] == '-')
        length++;
    return length;
}

/* Tells a wrong name from a tracefs that cannot be read. */
static int lookup_explain(const char *name, bool denied)
{
    bool mounted = false;
    for (int i = 0; i < ROOT_COUNT && !mounted; i++) {
        struct file_names systems;
        mounted = file_list(&systems, "%s", roots[i]) == 0;
        file_names_free(&systems);
    }
    if (denied)
        return fail(PAPI_EPERM,
                    "'%.80s' may be a tracepoint, but " CAUSE "this user cannot read tracefs" REMEDY
                    "run as root, or `mount -o remount,gid=GROUP,mode=750 /sys/kernel/tracing`",
                    name);
    if (mounted)
        return NAME_UNKNOWN;
    return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT,
                   "unknown event" ASIDE(" '%.80s'") REMEDY
                   "for a tracepoint, tracefs is needed: `mount -t tracefs nodev /sys/kernel/tracing`",
                   name);
}

int tracepoint_read(struct naming *naming, const char *name)
{
    const int system_length = (int)word_length(name);
    if (system_length == 0 || name[system_length] != ':')
        return NAME_UNKNOWN;
    const char *const event = name + system_length + 1;
    const int event_length = (int)word_length(event);
    if (event_length == 0 || (event[event_length] && event[event_length] != ':'))
        return NAME_UNKNOWN;
    bool denied = false;
    for (int i = 0; i < ROOT_COUNT; i++) {
        long long id;
        const int error =
            file_read_number(&id, "%s/%.*s/%.*s/id", roots[i], system_length, name, event_length, event);
        if (error == 0) {
            naming_add_lane(naming, NULL, PERF_TYPE_TRACEPOINT)->config = id;
            naming_describe(naming, "Times that the kernel passed the tracepoint %.*s.",
                            system_length + 1 + event_length, name);
            return modifiers_apply(naming, event + event_length, true);
        }
        if (error == -EMFILE || error == -ENFILE || error == -ENOMEM)
            return fail_system(-error, "cannot look for the tracepoint '%.80s'", name);
        /* debugfs is closed to most users, which says nothing if tracefs has its own mount. */
        denied |= error == -EACCES && i == 0;
    }
    /* Misspelt names with modifiers or unit masks have this shape too. */
    struct naming trial = *naming;
    if (*name < 'a' || modifier_apply(&trial, event, event_length, true) != NAME_UNKNOWN)
        return NAME_UNKNOWN;
    return lookup_explain(name, denied);
}

static int system_list(const char *root, const char *system, name_visitor *visit, void *context)
{
    struct file_names events;
    int result = file_list(&events, "%s/%s", root, system) == -ENOMEM ? fail_memory() : PAPI_OK;
    for (int i = 0; i < events.count && result == PAPI_OK; i++)
        if (strcmp(events.names[i], "enable") != 0 && strcmp(events.names[i], "filter") != 0)
            result = name_visit(visit, context, "%s:%s", system, events.names[i]);
    file_names_free(&events);
    return result;
}

int tracepoints_list(name_visitor *visit, void *context)
{
    struct file_names systems;
    int root = 0, result = PAPI_OK;
    while (file_list(&systems, "%s", roots[root]) != 0)
        if (++root == ROOT_COUNT)
            return PAPI_OK;
    /* The kernel lets a user count all tracepoints or none, apart from ftrace's own records. */
    for (int i = 0; i < systems.count && result == PAPI_OK; i++)
        if (strcmp(systems.names[i], "ftrace") != 0)
            result = system_list(roots[root], systems.names[i], visit, context);
    file_names_free(&systems);
    return result;
}
