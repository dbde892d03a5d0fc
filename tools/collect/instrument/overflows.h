/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raises a signal when a count passes its threshold, for PAPI_overflow and PAPI_profil.
 *
 * Translated code checks nothing. Valgrind runs a thread for a set number of blocks at a time, and near a
 * threshold that number is cut, down to one. So the signal mostly comes within a block or two. */
#pragma once

#include "core.h"

bool overflows_add(ThreadId thread, const struct instrument_overflow *overflow);
void overflows_remove(const void *owner);
void overflows_end_thread(ThreadId thread);

/* Before and after each of the thread's turns, with its counts at that time. */
void overflows_limit_turn(ThreadId thread, const uint64_t *counts);
void overflows_check(ThreadId thread, const uint64_t *counts);

void overflows_enter_handler(ThreadId thread, Int signal);
/* Whether the turn that has just ended was in the handler of overflows. */
bool overflows_in_handler(ThreadId thread);
void overflows_leave_handler(ThreadId thread);
