/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts by call path: a tree of calls for each thread, and how often each block ran in each node.
 *
 * A block keeps its own count for as long as it runs in one node, so most executions make no call. */
#pragma once

#include "decode.h"
#include "paths_file.h"

struct path_block {
    struct call_node *context; /* where it last ran */
    ULong entries, deviations; /* since it began to run there */
    struct block_execution *execution;
    struct call_node *last_call; /* the node that its last instruction last led to */
    UInt first_instruction, instruction_count;
    Addr last_address;
};

/* Where the running thread is. */
extern struct path_position {
    struct call_node *context;
    Addr entry_stack; /* the stack pointer as the innermost function began */
} path_position;

void paths_start(const struct instrument_session *session);
struct path_block *paths_add_block(const struct instruction *list, Int count);

/* For translated code. `pointer` is the stack pointer after the branch. */
void paths_enter_block(struct path_block *block);
void paths_call(struct path_block *block, Addr pointer, Addr target);
void paths_return(Addr pointer);
void paths_jump(struct path_block *block, Addr pointer, Addr target);
/* Gives what the simulation has counted to the block that was entered last. */
void paths_charge_simulated(void);

void paths_switch_to(ThreadId thread);
void paths_end_thread(ThreadId thread);
void paths_enter_handler(ThreadId thread, bool on_alternate_stack);
void paths_leave_handler(ThreadId thread);

/* Writes the counts to a new file in `folder`. */
void paths_write(const HChar *folder);
/* These start the counts again from zero. */
void paths_clear(void);
void paths_after_fork(ThreadId thread);
