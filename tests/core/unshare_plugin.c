/* Loaded by single_threaded.c. */
#include <sched.h>

int unshare_nothing(void);

/* It changes nothing and needs no privilege, but has the same condition as CLONE_NEWUSER. */
int unshare_nothing(void)
{
    return unshare(CLONE_THREAD);
}
