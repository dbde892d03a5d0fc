/* The sampler's start in a program. It takes itself out of the environment, so that the program sees what it
 * would alone, and nothing that it starts gets the sampler unchecked. exec.c puts it back. */
#include "collect/sampler/libraries.h"
#include "collect/sampler/sampler.h"
#include "collect/sampler/timers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <unistd.h>

/* A sanitizer that is linked statically takes over threads' alternate stacks, and unmaps them. */
extern void __sanitizer_set_report_path(const char *path) __attribute__((weak));

/* Not getenv, which a shell may replace with one of its own. */
static char **variable_find(const char *start)
{
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, start, strlen(start)) == 0)
            return entry;
    return NULL;
}

static void variable_remove(char **entry)
{
    for (; *entry; entry++)
        entry[0] = entry[1];
}

static bool text_keep(char *room, size_t size, const char *text)
{
    return strlen(text) < size && memcpy(room, text, strlen(text) + 1);
}

static bool environment_clean(void)
{
    char **const setting = variable_find(SAMPLER_VARIABLE "=");
    if (!setting || !text_keep(sampler.setting, sizeof sampler.setting, *setting))
        return false;
    variable_remove(setting);
    /* We come last, after any of the user's. */
    char **const preload = variable_find("LD_PRELOAD=");
    char *const colon = preload ? strrchr(*preload, ':') : NULL;
    if (!preload ||
        !text_keep(sampler.library, sizeof sampler.library, (colon ? colon : strchr(*preload, '=')) + 1))
        return false;
    if (colon)
        *colon = '\0';
    else
        variable_remove(preload);
    return true;
}

static struct mailbox *mailbox_attach(const char *value)
{
    char *rest;
    const int id = (int)strtol(value, &rest, 10);
    struct mailbox *const mailbox = *rest == ':' ? shmat(id, NULL, 0) : NULL;
    if (!mailbox || (intptr_t)mailbox == -1)
        return NULL;
    if (mailbox->cookie == strtoull(rest + 1, NULL, 10))
        return mailbox;
    shmdt(mailbox);
    return NULL;
}

/* The mailbox and the alternate stacks would be a noticeable part of a small limit. */
static bool has_room(void)
{
    enum { ADDRESS_SPACE_MIN = 1 << 30 };
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur >= ADDRESS_SPACE_MIN;
}

/* A library that does not need the C library may be set up before it, when there is no environment yet. */
__attribute__((constructor)) static void sampler_start(void)
{
    static bool has_started;
    if (has_started || !environ)
        return;
    has_started = true;
    const int error = errno;
    if (environment_clean() && !sampler.has_stopped && !__sanitizer_set_report_path && has_room() &&
        (sampler.mailbox = mailbox_attach(sampler.setting + sizeof SAMPLER_VARIABLE)))
        libraries_check();
    if (sampler_is_active())
        timers_start();
    errno = error;
}

/* The C library's start files make every object call this, if it exists, before its constructors. So we are
 * in time for those, both when the program starts and in dlopen. */
INTERPOSED void __gmon_start__(void);
void __gmon_start__(void)
{
    sampler_start();
    libraries_check();
}
