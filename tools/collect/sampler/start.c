/* The sampler's start in a program. It takes itself out of the environment, so that the program sees what it
 * would alone, and nothing that it starts gets the sampler unchecked. exec.c puts it back. */
#include "collect/sampler/hidden.h"
#include "collect/sampler/libraries.h"
#include "collect/sampler/sampler.h"
#include "collect/sampler/system_call.h"
#include "collect/sampler/timers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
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
    const long id = strtol(value, &rest, 10), address = *rest == ':' ? CALL(SYS_shmat, id) : -1;
    if (address < 0)
        return NULL;
    struct mailbox *const mailbox = (struct mailbox *)address;
    if (mailbox->cookie == strtoull(rest + 1, NULL, 10))
        return mailbox;
    CALL(SYS_shmdt, mailbox);
    return NULL;
}

/* The mailbox, the alternate stacks and the timers' signals would be a noticeable part of small limits. */
static bool has_room(void)
{
    enum { ADDRESS_SPACE_MIN = 1 << 30, PENDING_SIGNALS_MIN = 1024 };
    return limit_of(RLIMIT_AS) >= ADDRESS_SPACE_MIN && limit_of(RLIMIT_SIGPENDING) >= PENDING_SIGNALS_MIN;
}

/* This may run before any other library's constructor, and so before its stand-ins for the C library's
 * functions can be called. It may even run before the C library's, when there is no environment yet. */
static void sampler_prepare(void)
{
    static bool is_prepared;
    if (is_prepared || !environ)
        return;
    is_prepared = true;
    hidden_functions_find();
    if (environment_clean() && !sampler.has_stopped && !__sanitizer_set_report_path && has_room())
        sampler.mailbox = mailbox_attach(sampler.setting + sizeof SAMPLER_VARIABLE);
}

/* The C library's start files make every object call this, if it exists, before its constructors. So we see a
 * library before it can install a filter, both when the program starts and in dlopen. */
INTERPOSED void __gmon_start__(void);
void __gmon_start__(void)
{
    sampler_prepare();
    libraries_check();
}

__attribute__((constructor)) static void sampler_start(void)
{
    const int error = errno;
    sampler_prepare();
    libraries_check();
    timers_start();
    errno = error;
}
