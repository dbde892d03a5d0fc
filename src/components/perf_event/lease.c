#include "components/perf_event/lease.h"

#include "os/arch/arch.h"
#include "os/kernel.h"
#include "os/local.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    LEASES_MAX = 2048,
    STOPS_PER_TICK_MIN = 8,
    /* libc does not know of the thread, so only a new one follows a change of user or of CPUs. */
    TICKS_MAX = 100,
    WAIT_NS = 20000,
};

/* In memory that a fork wipes, since a child's descriptors would disable its parent's groups. */
struct lease_table {
    atomic_int used; /* no lease from here on has ever been taken */
    atomic_bool ticking;
    atomic_int ticks;
    struct lease leases[LEASES_MAX];
};

static struct lease_table *_Atomic lease_table;
static THREAD_LOCAL struct lease *_Atomic hardware_here;

/* Nothing from here to leases_review may use libc, since the ticker runs it. */

/* Ends the lease if `holder` has it, or with NULL whoever does. The caller has blocked signals, since a
 * handler could wait for ever for a change that it had interrupted. */
static void lease_revoke(struct lease *lease, const void *holder)
{
    for (uintptr_t state; (state = lease->state) != 0;) {
        if (holder && (state & ~(uintptr_t)LEASE_PHASE) != (uintptr_t)holder)
            return;
        if ((state & LEASE_PHASE) == LEASE_CHANGING) {
            arch_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = WAIT_NS}, 0, 0);
        } else if (atomic_compare_exchange_strong(&lease->state, &state, state | LEASE_CHANGING)) {
            if ((state & LEASE_PHASE) == LEASE_STOPPED)
                lease->disable((const void *)(state - LEASE_STOPPED)); // NOLINT(performance-no-int-to-ptr)
            lease->state = 0;
            return;
        }
    }
}

static void leases_revoke(struct lease_table *table)
{
    for (int i = 0; i < table->used; i++)
        lease_revoke(&table->leases[i], NULL);
}

/* In this order, whoever takes a lease meanwhile either loses it or starts a ticker of their own. */
static void leases_abandon(struct lease_table *table)
{
    table->ticks = 0;
    table->ticking = false;
    leases_revoke(table);
}

static bool leases_review(bool last)
{
    struct lease_table *const table = lease_table;
    bool any = false;
    for (struct lease *lease = table->leases; lease < table->leases + table->used; lease++) {
        if (atomic_exchange(&lease->stops, 0) < STOPS_PER_TICK_MIN)
            lease_revoke(lease, NULL);
        any |= lease->state != 0;
    }
    if (any && !last && ++table->ticks < TICKS_MAX)
        return true;
    leases_abandon(table);
    return false;
}

static sigset_t signals_block(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static struct lease_table *lease_table_obtain(void)
{
    struct lease_table *table = lease_table;
    if (table)
        return table;
    const int saved = errno;
    struct lease_table *const made =
        mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made != MAP_FAILED && (madvise(made, sizeof *made, MADV_WIPEONFORK) != 0 ||
                               !atomic_compare_exchange_strong(&lease_table, &table, made)))
        munmap(made, sizeof *made);
    errno = saved;
    return lease_table;
}

static struct lease *lease_claim(struct lease_table *table, const void *holder)
{
    for (int i = 0; i < LEASES_MAX; i++) {
        int used = i;
        atomic_compare_exchange_strong(&table->used, &used, i + 1);
        uintptr_t vacant = 0;
        if (table->leases[i].state == 0 && atomic_compare_exchange_strong(&table->leases[i].state, &vacant,
                                                                          (uintptr_t)holder | LEASE_CHANGING))
            return &table->leases[i];
    }
    return NULL;
}

struct lease *lease_take(const void *holder, lease_disabler *disable)
{
    const sigset_t before = signals_block();
    struct lease_table *const table = lease_table_obtain();
    struct lease *lease = table ? lease_claim(table, holder) : NULL;
    if (lease) {
        lease->stops = STOPS_PER_TICK_MIN; /* the next tick may be at hand */
        lease->disable = disable;
        lease->state = (uintptr_t)holder | LEASE_RUNNING;
        if (!atomic_exchange(&table->ticking, true) && !kernel_ticker_start(leases_review)) {
            leases_abandon(table);
            lease = NULL;
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return lease;
}

void lease_end(struct lease *lease, const void *holder)
{
    if (!lease || lease->state == 0)
        return;
    const sigset_t before = signals_block();
    lease_revoke(lease, holder);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void lease_mark_hardware(struct lease *lease)
{
    struct lease *const earlier = atomic_exchange(&hardware_here, lease);
    if (earlier != lease)
        lease_end(earlier, NULL);
}

void leases_end_here(void)
{
    /* Forgotten only once it has ended, so that a signal handler cannot miss it. */
    struct lease *lease = atomic_load_explicit(&hardware_here, memory_order_relaxed);
    if (!lease)
        return;
    lease_end(lease, NULL);
    atomic_compare_exchange_strong(&hardware_here, &lease, NULL);
}

void leases_end_everywhere(void)
{
    struct lease_table *const table = lease_table;
    for (int i = 0; table && i < table->used; i++)
        lease_end(&table->leases[i], NULL);
}
