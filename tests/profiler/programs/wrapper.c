/* A library that stands in for functions of the C library, and can do so only after its constructor. That
 * also starts a thread, as OpenBLAS's does. */
#include "burn.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/shm.h>

static __typeof__(&sigaction) next_sigaction;
static __typeof__(&getrlimit) next_getrlimit;
static __typeof__(&shmat) next_shmat;
static __typeof__(&pthread_key_create) next_key_create;
static pthread_t pool_thread;

int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    return next_sigaction(sig, act, oact);
}

int getrlimit(__rlimit_resource_t resource, struct rlimit *rlimits)
{
    return next_getrlimit(resource, rlimits);
}

void *shmat(int shmid, const void *shmaddr, int shmflg)
{
    return next_shmat(shmid, shmaddr, shmflg);
}

int pthread_key_create(pthread_key_t *key, void (*destr_function)(void *))
{
    return next_key_create(key, destr_function);
}

KEPT static void *pool_work(void *unused)
{
    burn(100);
    return unused;
}

#define FIND(pointer, name) ((pointer) = (__typeof__(pointer))dlsym(RTLD_NEXT, name))

__attribute__((constructor)) static void wrapper_start(void)
{
    FIND(next_sigaction, "sigaction");
    FIND(next_getrlimit, "getrlimit");
    FIND(next_shmat, "shmat");
    FIND(next_key_create, "pthread_key_create");
    pthread_create(&pool_thread, NULL, pool_work, NULL);
}

int main(void)
{
    return pthread_join(pool_thread, NULL);
}
