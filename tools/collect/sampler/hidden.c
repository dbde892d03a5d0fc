#include "collect/sampler/hidden.h"

#include "collect/sampler/sampler.h"

#include <stddef.h>

struct hidden_functions hidden;

static hidden_function *hidden_named(const char *name)
{
    void *const next = libc_dlsym()(RTLD_NEXT, name);
    return libc_holds(next) ? NULL : (hidden_function *)next;
}

#define FIND(name) .name = hidden_named(#name)

void hidden_functions_find(void)
{
    hidden = (struct hidden_functions){FIND(syscall),     FIND(prctl), FIND(sigaltstack), FIND(mlockall),
                                       FIND(sched_yield), FIND(execv), FIND(execvp),      FIND(execl),
                                       FIND(execle),      FIND(execlp)};
}
