/* A clean exit, at which the journal becomes PAPI's JSON. Any other ending leaves the journal as it is. */
#pragma once

/* Called once the folder is settled. `stop` ends all recording, and may run in a signal handler. */
void ending_arrange(void (*stop)(void));
/* In a forked child, which has a report of its own to write. */
void ending_reset(void);
