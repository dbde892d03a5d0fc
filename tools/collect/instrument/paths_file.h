/* The file in which each instrumented program leaves its counts by call path, beside the session's.
 *
 * It has a header and then the arrays below, in their order here. Things refer to each other by their
 * place in an array. This header is under Tally's BSD licence, since `tally` reads the file. */
#pragma once

#include "components/instrument/protocol.h"

#define PATHS_PREFIX "paths-"
#define PATHS_SUFFIX ".done"

enum { PATHS_NONE = -1 };

struct paths_header {
    int32_t pid;
    uint32_t has_modelled; /* each execution is followed by COUNTS_MODELLED counts */
    uint32_t is_truncated; /* some calls were given no node, for want of room */
    uint32_t mapping_count, instruction_count, node_count, execution_count, unused;
    char command[64];
};

struct paths_mapping {
    uint64_t start, size, offset;
    char path[4096];
};

struct paths_place {
    int64_t mapping; /* or PATHS_NONE, for code that the program made */
    uint64_t offset; /* in the mapping's file, or else the address */
};

struct paths_instruction {
    struct paths_place place;
    uint64_t counts, operations; /* as in struct instruction */
};

enum paths_node_kind {
    NODE_THREAD, /* the root of a thread's tree; `calls` is its id */
    NODE_CALL,
    NODE_SIGNAL, /* a handler, called from wherever the signal found the thread */
    NODE_JUMP,   /* with an empty frame, so that it is a tail call if it leaves the function */
    NODE_TOO_DEEP,
};

/* Comes after its parent. */
struct paths_node {
    int32_t parent;
    int32_t context; /* the node in which the callee runs: itself, or for recursion an ancestor */
    uint64_t kind, calls;
    struct paths_place site, target;
};

/* How often a block of instructions ran in a node. */
struct paths_execution {
    uint32_t node, first_instruction, instruction_count, unused;
    uint64_t entries;
    uint64_t deviations; /* the times that its last instruction was taken, or if no branch started over */
};
