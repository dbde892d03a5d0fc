#include "lock.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Not a pthread mutex, which tools in the program may intercept with code that allocates. */
enum { FREE, HELD, WANTED };
static atomic_int state;
static atomic_int forks;

void sampler_lock(void)
{
    int expected = FREE;
    if (atomic_compare_exchange_strong(&state, &expected, HELD))
        return;
    while (atomic_exchange(&state, WANTED) != FREE)
        syscall(SYS_futex, &state, FUTEX_WAIT_PRIVATE, WANTED, NULL);
}

void sampler_unlock(void)
{
    if (atomic_exchange(&state, FREE) == WANTED)
        syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 1);
}

bool sampler_forking(void)
{
    return forks > 0;
}

void sampler_lock_before_fork(void)
{
    /* Holding it through the fork would deadlock: fork goes on to wait for malloc's locks,
     * whose holders may be in our handler. */
    sampler_lock();
    forks++;
    sampler_unlock();
}

void sampler_lock_after_fork(bool child)
{
    if (child) {
        state = FREE;
        forks = 0;
    } else {
        forks--;
    }
}
