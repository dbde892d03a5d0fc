/* Ends the use of CUPTI when the process exits. CUPTI builds tables on first need and destroys them in exit
 * handlers, after which a call crashes, and the driver shuts down in the same way. Handlers run newest first,
 * so Tally's is registered again after each step that may have built something. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Call after such a step. `is_done` belongs to the step, and starts as false. */
void cuda_exit_arm(atomic_bool *is_done);
/* Has the handler call this while CUPTI still works. */
void cuda_exit_call(void (*last_use)(void));

bool cuda_has_exited(void);
/* PAPI_OK until then, and afterwards a code from fail(). */
int cuda_exit_check(void);
