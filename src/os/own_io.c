#include "os/own_io.h"

#include "os/tid.h"

#include <stdlib.h>

enum { CLOSED = -1 };

/* Accounts are reused and never freed, so that a signal handler can walk them at any time. */
static struct own_io *_Atomic accounts;
static atomic_int open_count;

struct own_io *own_io_open(pid_t tid)
{
    struct own_io *account = accounts;
    for (; account; account = account->next) {
        pid_t closed = CLOSED;
        if (atomic_compare_exchange_strong(&account->tid, &closed, tid))
            break;
    }
    if (!account) {
        account = calloc(1, sizeof *account);
        if (!account)
            return NULL;
        account->tid = tid;
        account->next = accounts;
        while (!atomic_compare_exchange_weak(&accounts, &account->next, account))
            ;
    }
    open_count++;
    return account;
}

void own_io_close(struct own_io *account)
{
    open_count--;
    account->tid = CLOSED;
}

void own_io_note(ssize_t result)
{
    if (!atomic_load_explicit(&open_count, memory_order_relaxed))
        return;
    const pid_t self = current_tid();
    for (struct own_io *account = accounts; account; account = account->next) {
        const pid_t tid = account->tid;
        if (tid == self || tid == 0) {
            account->bytes += result > 0 ? result : 0;
            account->calls++;
        }
    }
}
