/* Work whose counts are known, and short ways to set up what tests count it with. */
#pragma once

#include "support/check.h"
#include "support/pmu.h"

#include <stdbool.h>
#include <sys/types.h>

enum { MS = 1000000 };

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* Exactly the pages touched, and the few that the test's own code and stack may add. */
#define assert_faults(value, pages) assert_between(value, pages, (pages) + STRAY_FAULTS)
enum { PAGES = 1000, STRAY_FAULTS = 90 };

/* A new set of the named events. */
#define set_of(...) set_add(set_new(), __VA_ARGS__)
/* Adds the named events, and returns the set. */
#define set_add(set, ...) set_add_names(set, (const char *const[]){__VA_ARGS__, NULL})
int set_add_names(int set, const char *const *names);
int set_new(void);
int set_multiplexed(void);
void set_free(int set);
int set_state(int set);
/* The value of the set's first event. */
long long set_read(int set);
long long set_stop(int set);
int set_inherit(int set);
int set_domain(int set, int domain);
int code_of(const char *name);

/* Takes one page fault for each page. */
void pages_touch(int pages);
/* Uses that much of this thread's CPU time, nearly all of it in user mode. */
void cpu_spin(long long ns);
long long cpu_time(void);

/* Whether a sanitizer adds instructions of its own to the library's. */
bool sanitized(void);
/* The bytes allocated and not freed; 0 under a sanitizer, which looks for leaks itself. */
size_t heap_used(void);
/* How many read system calls this thread has made. */
long long read_calls(void);
int descriptors_open(void);
int perf_descriptors_open(void);
int perf_mappings(void);

/* SIG_BLOCK or SIG_UNBLOCK, for one signal on this thread. */
void signal_mask(int how, int number);

/* A failed assertion in `function` fails the test, or ends the program. */
void in_thread(void *(*function)(void *), void *argument);
void in_child(void (*function)(void *), void *argument);
pid_t child_start(void (*function)(void *), void *argument);
void child_join(pid_t child);

uint64_t random_next(uint64_t *seed);
