/* The shared memory through which the sampler hands its ticks to the recorder.
 *
 * It is a System V segment, which takes none of the program's descriptors and is no file. All the processes
 * of a recording share it. Each slot is claimed and filled by one thread, and then emptied by the recorder.
 */
#pragma once

#include "symbols/registers.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Holds the segment's id, a colon and its cookie. */
#define SAMPLER_VARIABLE "TALLY_RECORDING"

/* A thread that has had less CPU time than this, in nanoseconds, may well end with no other sample. */
enum { YOUNG_THREAD_TIME = 32000000 };

enum { SLOT_FREE, SLOT_CLAIMED, SLOT_FULL };

struct mailbox_tick {
    int32_t pid, tid;
    int64_t time;         /* on the monotonic clock */
    int64_t user, system; /* CPU time since the thread's last tick */
    int64_t total;
    int64_t program; /* when the sampler started in this program */
    int64_t unloads; /* how many libraries it has closed */
    char command[16];
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_size;
};

struct mailbox_slot {
    struct mailbox_tick tick;
    _Alignas(16) uint8_t stack[63 << 10];
};

/* A file, as stat knows it. */
struct file_id {
    uint64_t device, inode;
};

enum { MAILBOX_SLOTS_MAX = 128, HARMLESS_FILES_MAX = 479 };

struct mailbox {
    uint64_t cookie;
    uint32_t slot_count;
    struct file_id loader; /* the dynamic loader that the sampler was built for */
    bool may_tick_in_kernel;
    bool wants_user, wants_kernel; /* the ticks of young threads are always wanted */
    atomic_bool is_closed;
    atomic_bool skips_new_programs;
    atomic_bool has_met_filter; /* a process has stopped its timers because of seccomp */
    atomic_uchar states[MAILBOX_SLOTS_MAX];
    _Atomic uint64_t harmless_files[HARMLESS_FILES_MAX]; /* hashes of those whose code installs no filter */
    struct mailbox_slot slots[];
};
