#include "regions/process_sets.h"

#include "api/api.h"
#include "os/file.h"
#include "os/tid.h"
#include "sets/gate.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { ATTEMPTS = 8, NOWHERE = -1 };

/* Only the first set has the events that cover the process or the machine in one reading. */
enum { FIRST, OTHERS };

struct process_sets {
    int users;
    unsigned shutdowns_seen;
    atomic_bool has_failed;
    bool multiplex;
    int *sets;
    int set_count;

    /* Under multiplexing there is one more slot, a clock, since each thread runs for its own time. */
    int slot_count;
    struct shared_slot {
        struct counter_slot event;
        int place[2]; /* in the first set, and in the others */
    } slots[];
};

/* No lock of the library's would do: PAPI_shutdown holds one while it waits for region calls to end. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct process_sets *current;
static atomic_uint shutdowns;

void set_discard(int *set)
{
    int state = 0;
    if (*set == PAPI_NULL)
        return;
    if (PAPI_state(*set, &state) == PAPI_OK && (state & PAPI_RUNNING))
        PAPI_stop(*set, NULL);
    PAPI_cleanup_eventset(*set);
    PAPI_destroy_eventset(set);
}

static void sets_close(struct process_sets *sets)
{
    while (sets->set_count > 0 && sets->shutdowns_seen == shutdowns)
        set_discard(&sets->sets[--sets->set_count]);
    free(sets->sets);
    sets->sets = NULL;
}

static bool is_of_thread(int code)
{
    struct tally_event_facts facts = {.size = sizeof facts};
    return tally_event_facts(PAPI_NULL, code, &facts) == PAPI_OK && facts.scope == TALLY_SCOPE_THREAD &&
           facts.kind != TALLY_EVENT_SYSTEM && facts.kind != TALLY_EVENT_PROGRAM;
}

static void slots_place(struct process_sets *sets)
{
    int counts[2] = {0};
    for (int i = 0; i < sets->slot_count + sets->multiplex; i++) {
        struct shared_slot *const slot = &sets->slots[i];
        const struct shared_slot *same = sets->slots;
        while (same->event.code != slot->event.code)
            same++;
        slot->place[FIRST] = same < slot ? same->place[FIRST] : counts[FIRST]++;
        slot->place[OTHERS] = same < slot                      ? same->place[OTHERS]
                              : is_of_thread(slot->event.code) ? counts[OTHERS]++
                                                               : NOWHERE;
    }
}

int set_follow_threads(int handle)
{
    struct eventset *set;
    int result = eventset_lock_stopped(handle, &set);
    if (result != PAPI_OK)
        return result;
    struct target target = set->target;
    target.inherit = target.threads_only = true;
    result = eventset_retarget(set, &target);
    eventset_unlock(set);
    return result;
}

static int set_start(const struct process_sets *sets, int *set, int which, pid_t thread)
{
    int result = api_create_private_set(set), count = 0;
    if (result == PAPI_OK)
        result = set_follow_threads(*set);
    if (result == PAPI_OK && sets->multiplex)
        result = PAPI_set_multiplex(*set);
    if (result == PAPI_OK)
        result = PAPI_attach(*set, thread);
    for (int i = 0; result == PAPI_OK && i < sets->slot_count + sets->multiplex; i++) {
        if (sets->slots[i].place[which] == count) {
            result = PAPI_add_event(*set, sets->slots[i].event.code);
            count++;
        }
    }
    if (result == PAPI_OK && count > 0)
        result = PAPI_start(*set);
    if (result != PAPI_OK || count == 0) {
        struct failure failure;
        failure_save(&failure);
        set_discard(set);
        failure_restore(&failure);
    }
    return result;
}

static bool thread_has_exited(pid_t thread)
{
    char text[1024];
    const ssize_t length = file_read(text, sizeof text, "/proc/self/task/%d/statm", (int)thread);
    return length == -ENOENT || length == -ESRCH || (length > 0 && *text == '0');
}

static int sets_start(struct process_sets *sets, const struct file_names *threads)
{
    if (!(sets->sets = calloc(threads->count + 1, sizeof *sets->sets)))
        return fail_memory();
    const pid_t self = current_tid();
    for (int i = -1; i < threads->count; i++) {
        const pid_t thread = i < 0 ? self : (pid_t)strtol(threads->names[i], NULL, 10);
        int set = PAPI_NULL;
        const int result =
            i >= 0 && thread == self ? PAPI_OK : set_start(sets, &set, i < 0 ? FIRST : OTHERS, thread);
        if (result != PAPI_OK && !thread_has_exited(thread))
            return result;
        if (set != PAPI_NULL)
            sets->sets[sets->set_count++] = set;
    }
    return PAPI_OK;
}

static bool has_new_name(const struct file_names *before, const struct file_names *after)
{
    int old = 0;
    for (int i = 0; i < after->count; i++) {
        while (old < before->count && strcmp(before->names[old], after->names[i]) != 0)
            old++;
        if (old == before->count)
            return true;
    }
    return false;
}

/* A thread that appears meanwhile may or may not have inherited a set, so then it all begins again. */
static int sets_open(struct process_sets *sets)
{
    struct file_names before = {0};
    int result = PAPI_OK;
    for (int attempt = 0; result == PAPI_OK; attempt++) {
        struct file_names now = {0};
        const int listed = file_list(&now, "/proc/self/task");
        const bool is_settled = listed >= 0 && attempt > 0 && !has_new_name(&before, &now);
        file_names_free(&before);
        before = now;
        if (is_settled)
            break;
        sets_close(sets);
        result = listed < 0            ? fail_system(-listed, "cannot list the threads in /proc/self/task")
                 : attempt == ATTEMPTS ? fail(PAPI_ESYS, "threads are starting too fast to be counted" REMEDY
                                                         "begin a region before they start")
                                       : sets_start(sets, &before);
    }
    file_names_free(&before);
    return result;
}

static int sets_create(struct process_sets **made, const struct counter_slot *slots, int slot_count,
                       bool multiplex)
{
    struct process_sets *const sets = calloc(1, sizeof *sets + (slot_count + 1) * sizeof *sets->slots);
    if (!sets)
        return fail_memory();
    sets->shutdowns_seen = shutdowns;
    sets->multiplex = multiplex;
    sets->slot_count = slot_count;
    for (int i = 0; i < slot_count; i++)
        sets->slots[i].event = slots[i];
    int result = multiplex ? PAPI_event_name_to_code("perf::TASK-CLOCK", &sets->slots[slot_count].event.code)
                           : PAPI_OK;
    if (result == PAPI_OK) {
        slots_place(sets);
        result = sets_open(sets);
    }
    if (result == PAPI_OK) {
        *made = sets;
        return PAPI_OK;
    }
    struct failure failure;
    failure_save(&failure);
    sets_close(sets);
    free(sets);
    return failure_restore(&failure);
}

static bool sets_suit(const struct process_sets *sets, const struct counter_slot *slots, int slot_count)
{
    bool suit =
        sets && !sets->has_failed && sets->shutdowns_seen == shutdowns && sets->slot_count == slot_count;
    for (int i = 0; suit && i < slot_count; i++)
        suit = sets->slots[i].event.code == slots[i].code;
    return suit;
}

int process_sets_acquire(struct process_sets **sets, const struct counter_slot *slots, int slot_count,
                         bool multiplex)
{
    pthread_mutex_lock(&lock);
    const int result =
        sets_suit(current, slots, slot_count) ? PAPI_OK : sets_create(&current, slots, slot_count, multiplex);
    if (result == PAPI_OK) {
        current->users++;
        *sets = current;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

void process_sets_release(struct process_sets *sets)
{
    if (!sets)
        return;
    pthread_mutex_lock(&lock);
    if (--sets->users == 0) {
        current = current == sets ? NULL : current;
        sets_close(sets);
        free(sets);
    }
    pthread_mutex_unlock(&lock);
}

void process_sets_forget(void)
{
    shutdowns++;
}

void process_sets_disown(void)
{
    pthread_mutex_init(&lock, NULL);
    if (current)
        current->has_failed = true;
}

int set_read_cells(int set, union cell *cells, int count)
{
    int result = PAPI_read(set, (long long *)&cells->whole), first = 0;
    while (result == PAPI_OK && first < count && cells[first].whole != -1)
        first++;
    if (result != PAPI_OK || first == count)
        return result;
    /* A count may truly be -1, so a second read has to tell. */
    double values[count];
    result = tally_read(set, NULL, values, NULL);
    for (int i = first; result == PAPI_OK && i < count; i++)
        if (cells[i].whole == -1 && isnan(values[i]))
            cells[i].whole = NOT_COUNTED;
    return result;
}

static int counts_add(const struct process_sets *sets, int index, union cell *cells)
{
    union cell counts[sets->slot_count];
    memset(counts, 0, sizeof counts);
    const int result = set_read_cells(sets->sets[index], counts, sets->slot_count);
    for (int i = 0; result == PAPI_OK && i < sets->slot_count; i++) {
        const int place = sets->slots[i].place[index > 0];
        if (place != NOWHERE && sets->slots[i].event.real && counts[place].whole != NOT_COUNTED)
            cells[i].real += counts[place].real;
        else if (place != NOWHERE)
            cells[i].whole += counts[place].whole;
    }
    return result;
}

/* Adds each count unscaled, the time that it ran, and the time that it might have. */
static int turns_add(const struct process_sets *sets, int index, union cell *cells, int slot_room)
{
    double values[sets->slot_count + 1], shares[sets->slot_count + 1];
    const int result = tally_read(sets->sets[index], NULL, values, shares);
    if (result != PAPI_OK)
        return result;
    const int clock = sets->slots[sets->slot_count].place[index > 0];
    const double time = shares[clock] > 0 ? values[clock] : 0;
    union cell *const ran = cells + slot_room;
    for (int i = 0; i < sets->slot_count; i++) {
        const int place = sets->slots[i].place[index > 0];
        if (sets->slots[i].place[OTHERS] == NOWHERE) {
            /* Its turns do not follow any thread's time, so the set's own estimate stands. */
            cells[i].real += place != NOWHERE && shares[place] > 0 ? values[place] : 0;
            ran[i].real += time;
        } else if (shares[place] > 0) {
            cells[i].real += values[place] * shares[place];
            ran[i].real += time * shares[place];
        }
    }
    ran[slot_room].real += time;
    return PAPI_OK;
}

int process_sets_read(struct process_sets *sets, union cell *cells, int slot_room)
{
    memset(cells, 0, (sets->multiplex ? 2 * slot_room + 1 : sets->slot_count) * sizeof *cells);
    int result = PAPI_OK;
    for (int i = 0; result == PAPI_OK && i < sets->set_count; i++)
        result = sets->multiplex ? turns_add(sets, i, cells, slot_room) : counts_add(sets, i, cells);
    if (result != PAPI_OK)
        sets->has_failed = true;
    return result;
}
