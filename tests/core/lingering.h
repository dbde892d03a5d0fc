/* Restarting a set until the library leaves its counters enabled, and seeing that it lets them go. */
#pragma once

#include "support/work.h"

enum { RESTARTS = 200, DESCRIPTORS_MAX = 64 };

/* The one that `linger` restarts. */
extern int set;

/* Skips the test where the library never leaves counters enabled. */
void require_leases(void);
void restart_often(int handle);
void linger(void);
/* All of that, for a new set. */
void lingering_begin(const char *event);

/* Asks the kernel, through the library's descriptors, whether any group's enabled time moves. */
bool any_group_is_enabled(void);
int threads_alive(void);
/* Passes the time with one of the two functions below. */
void assert_let_go(void (*millisecond)(void));
void millisecond_sleep(void);
void millisecond_spin(void);

bool file_mentions(const char *path, const char *word);
