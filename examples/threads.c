/* Counts each thread by itself. A set counts the thread that starts it, and threads need no registration.
 *
 *     cc -O2 -pthread threads.c $(pkg-config --cflags --libs papi) && ./a.out */
#include <papi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 3, MEGABYTE = 1 << 20 };

static struct worker {
    pthread_t thread;
    long long bytes, faults;
    volatile char memory[THREADS * MEGABYTE];
} workers[THREADS];

static void *work(void *argument)
{
    struct worker *worker = argument;
    int set = PAPI_NULL;
    if (PAPI_create_eventset(&set) != PAPI_OK || PAPI_add_named_event(set, "page-faults") != PAPI_OK ||
        PAPI_start(set) != PAPI_OK) {
        PAPI_perror("threads");
        return NULL;
    }
    for (long long i = 0; i < worker->bytes; i += getpagesize())
        worker->memory[i] = 1;
    PAPI_stop(set, &worker->faults);
    PAPI_cleanup_eventset(set);
    PAPI_destroy_eventset(&set);
    return NULL;
}

int main(void)
{
    int status = PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT;
    for (int i = 0; i < THREADS; i++) {
        workers[i].bytes = (i + 1LL) * MEGABYTE;
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        printf("Thread %d touched %d MB, in %lld page faults.\n", i, i + 1, workers[i].faults);
        status |= workers[i].faults == 0;
    }
    return status;
}
