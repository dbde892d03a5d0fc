/* The recorder's side of the sampler (sampler/sampler.h): preloading it, and fetching its ticks. */
#pragma once

#include "collect/observation.h"

struct ticks;

/* NULL if `program` cannot take the sampler, or the machine cannot give it a mailbox. The other calls accept
 * that. Otherwise the sampler is put in the environment, for the next command that is launched. */
struct ticks *ticks_open(const char *program);
/* Any sampler that still runs stops at its next tick. */
void ticks_close(struct ticks *ticks);

/* Says which ticks to send, beside those of young threads. */
void ticks_want(struct ticks *ticks, bool user, bool kernel);

/* Says whether the programs that start from now on are to do without the sampler. */
void ticks_skip_new_programs(struct ticks *ticks, bool skips);

/* Whether the sampler has stood down in some process, because of a seccomp filter. */
bool ticks_have_met_filter(const struct ticks *ticks);

/* Whether this kernel can signal a thread that a tick finds in kernel mode, and not cut its call short. */
bool kernel_ticks_are_harmless(void);

/* Lines up the ticks from before `time`. ticks_next gives them in order. */
void ticks_gather(struct ticks *ticks, int64_t time);
bool ticks_next(struct ticks *ticks, struct observation *observation);
