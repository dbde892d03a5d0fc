#include "collect/ticks.h"

#include "collect/sampler/program.h"
#include "common/alloc.h"
#include "common/executable.h"
#include "common/launch.h"
#include "common/message.h"
#include "symbols/symbols.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SAMPLER_FROM_TOOL LIB_FROM_TOOL "/" SAMPLER_FILE

enum { SLOTS_FOR_EACH_CPU = 16 };

struct queued_tick {
    int64_t time;
    uint32_t slot;
};

struct ticks {
    struct mailbox *mailbox;
    uint32_t slot_count; /* the program could write over the mailbox's */
    struct queued_tick queue[MAILBOX_SLOTS_MAX];
    uint32_t queued, next;
    struct mailbox_tick current;
};

/* CONFIG_POSIX_CPU_TIMERS_TASK_WORK. Before it, the signal is raised in the tick itself. */
bool kernel_ticks_are_harmless(void)
{
    struct utsname system;
    char *rest;
    if (uname(&system) != 0)
        return false;
    const long major = strtol(system.release, &rest, 10), minor = strtol(rest + (*rest == '.'), NULL, 10);
    return major * 1000 + minor >= (strcmp(system.machine, "x86_64") == 0 ? 5010 : 5016);
}

/* Free the result, which is NULL after a note. */
static char *library_find(void)
{
    char *path = executable_beside_tool(SAMPLER_FROM_TOOL);
    if (!path)
        message_note("cannot find the sampler at " SAMPLER_FROM_TOOL ", from tally's own folder");
    return path;
}

/* The loader splits LD_PRELOAD at spaces and colons, expands dollars, and has no quoting. */
static char *preload_name(const char *library)
{
    FILE *kept_open = strpbrk(library, " :$") || strlen(library) > NAME_MAX ? fopen(library, "re") : NULL;
    return kept_open ? xasprintf("/proc/%d/fd/%d", getpid(), fileno(kept_open)) : xstrdup(library);
}

static void environment_prepare(const char *library, int id, uint64_t cookie)
{
    const char *others = getenv("LD_PRELOAD");
    char *name = preload_name(library);
    char *preload = others ? xasprintf("%s:%s", others, name) : xstrdup(name);
    char *setting = xasprintf("%d:%llu", id, (unsigned long long)cookie);
    if (setenv("LD_PRELOAD", preload, true) != 0 || setenv(SAMPLER_VARIABLE, setting, true) != 0)
        must_have(NULL);
    free(name);
    free(preload);
    free(setting);
}

static uint32_t slots_needed(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0
               ? MIN(MAX(CPU_COUNT(&cpus), 2) * SLOTS_FOR_EACH_CPU, MAILBOX_SLOTS_MAX)
               : MAILBOX_SLOTS_MAX;
}

struct ticks *ticks_open(const char *program)
{
    const struct file_id loader = loader_identify();
    const char *path = getenv("PATH"), *others = getenv("LD_PRELOAD");
    if ((others && strstr(others, "san.")) ||
        !program_takes_sampler(program, path ? path : "/bin:/usr/bin", loader))
        return NULL;
    char *library = library_find();
    const uint32_t count = slots_needed();
    const int id =
        library ? shmget(IPC_PRIVATE, sizeof(struct mailbox) + count * sizeof(struct mailbox_slot), 0600)
                : -1;
    struct mailbox *mailbox = id < 0 ? NULL : shmat(id, NULL, 0);
    /* Linux lets others attach it all the same, and frees it when the last has gone. */
    if (id >= 0)
        shmctl(id, IPC_RMID, NULL);
    if (!mailbox || (intptr_t)mailbox == -1) {
        free(library);
        return NULL;
    }
    mailbox->cookie = (uint64_t)launch_clock();
    mailbox->slot_count = count;
    mailbox->loader = loader;
    mailbox->may_tick_in_kernel = kernel_ticks_are_harmless();
    struct ticks *ticks = xcalloc(1, sizeof *ticks);
    *ticks = (struct ticks){.mailbox = mailbox, .slot_count = count};
    environment_prepare(library, id, mailbox->cookie);
    free(library);
    return ticks;
}

void ticks_close(struct ticks *ticks)
{
    if (!ticks)
        return;
    ticks->mailbox->is_closed = true;
    shmdt(ticks->mailbox);
    free(ticks);
}

void ticks_want(struct ticks *ticks, bool user, bool kernel)
{
    if (ticks) {
        ticks->mailbox->wants_user = user;
        ticks->mailbox->wants_kernel = kernel;
    }
}

void ticks_skip_new_programs(struct ticks *ticks, bool skips)
{
    if (ticks)
        ticks->mailbox->skips_new_programs = skips;
}

bool ticks_have_met_filter(const struct ticks *ticks)
{
    return ticks && ticks->mailbox->has_met_filter;
}

static int by_time(const void *a, const void *b)
{
    const struct queued_tick *x = a, *y = b;
    return (x->time > y->time) - (x->time < y->time);
}

void ticks_gather(struct ticks *ticks, int64_t time)
{
    if (!ticks)
        return;
    ticks->queued = ticks->next = 0;
    const int64_t now = launch_clock();
    for (uint32_t i = 0; i < ticks->slot_count; i++) {
        if (ticks->mailbox->states[i] != SLOT_FULL)
            continue;
        /* A process in a time namespace may be far ahead of us. */
        const int64_t taken = ticks->mailbox->slots[i].tick.time;
        if (taken <= time || taken > now + YOUNG_THREAD_TIME)
            ticks->queue[ticks->queued++] = (struct queued_tick){MIN(taken, time), i};
    }
    qsort(ticks->queue, ticks->queued, sizeof *ticks->queue, by_time);
}

bool ticks_next(struct ticks *ticks, struct observation *observation)
{
    if (!ticks || !ticks->queued)
        return false;
    if (ticks->next > 0)
        ticks->mailbox->states[ticks->queue[ticks->next - 1].slot] = SLOT_FREE;
    if (ticks->next == ticks->queued) {
        ticks->queued = 0;
        return false;
    }
    const struct queued_tick *queued = &ticks->queue[ticks->next++];
    const struct mailbox_slot *slot = &ticks->mailbox->slots[queued->slot];
    struct mailbox_tick *tick = &ticks->current;
    *tick = slot->tick;
    tick->command[sizeof tick->command - 1] = '\0';
    *observation = (struct observation){
        .kind = OBSERVED_TICK,
        .time = queued->time,
        .pid = tick->pid,
        .tid = tick->tid,
        .name = tick->command,
        .stack = {.registers.known = REGISTERS_ALL,
                  .bytes = slot->stack,
                  .size = MIN(tick->stack_size, sizeof slot->stack)},
        .tick = {tick->user, tick->system, tick->total, tick->program, tick->unloads},
    };
    memcpy(observation->stack.registers.values, tick->registers, sizeof tick->registers);
    return true;
}
