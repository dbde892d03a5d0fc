/* The threads that use the library. One is recorded on first need, and forgotten when it
 * exits; its sets then stop, keep their values and give back their descriptors. */
#pragma once

#include "sets/eventset.h"

struct thread_record {
    struct thread_record *next, **link;
    pid_t tid;
    bool listed;      /* shown by PAPI_list_threads */
    unsigned long id; /* from the program's own function, if it gave one */
    void *data[PAPI_NUM_TLS];
    struct eventset *sets; /* those whose counters count this thread */
    atomic_int set_count;
    int exit_rounds;
};

/* NULL if the calling thread has not been recorded. */
struct thread_record *thread_current(void);
/* Records and lists the calling thread. */
int thread_enlist(struct thread_record **thread);
/* Does what its exit would. */
void thread_retire(void);
/* The function that closes a thread's sets when it retires. */
void threads_on_retire(void (*function)(struct thread_record *thread));

/* The handle of a stopped set of this thread that is older than those that may stay open; or PAPI_NULL. */
int thread_surplus_set(void);

void threads_name_by(unsigned long (*id)(void));
unsigned long thread_id(void);
/* The first of the list, which the caller walks under LOCK_SETS. */
const struct thread_record *threads_first(void);

/* For a locked set. */
void thread_adopt(struct thread_record *thread, struct eventset *set);
void thread_note_start(struct eventset *set);
void thread_disown(struct eventset *set);

void threads_shutdown(void);
void threads_forked(void);
