/* The one lock for changes to the journal, the modules and the rules.
 *
 * Signal handlers wait for it while the code that they interrupted holds any lock at all. So a
 * holder has every signal blocked, and waits for nothing: no malloc, no loader, no fork. */
#pragma once

#include <stdbool.h>

void sampler_lock(void);
void sampler_unlock(void);

/* A child inherits modules, rules and libunwind's own locks, so none may be in use during a
 * fork. Holders ask this before they touch them. */
bool sampler_forking(void);

void sampler_lock_before_fork(void);
void sampler_lock_after_fork(bool child);
