/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds the counting to each block of the program as Valgrind translates it. */
#pragma once

#include "core.h"

/* Chooses what later translations count, from the session. */
void translation_configure(struct instrument_session *chosen);

/* How often this program has met an instruction that Valgrind does not know. */
ULong translation_unknowns(void);

/* `block` is flat, and not yet optimised: it still has its dead loads, and it ends at its first branch. */
IRSB *translation_instrument(IRSB *block);
