/* What /proc says of a thread or a process that is being recorded. Any of it may be gone, or be closed to
 * this user. */
#pragma once

#include "collect/observation.h"
#include "os/launcher.h"

enum { THREAD_NAME_SIZE = 16 };

/* In nanoseconds, since the thread began. */
struct scheduler_times {
    int64_t running, ready;
};

bool proc_scheduler_times(int32_t pid, int32_t tid, struct scheduler_times *times);

/* Where a blocked thread is: its program counter and stack pointer. `text` tells one stay in the kernel from
 * another. */
struct blocked_call {
    struct registers registers;
    char text[192];
};

enum blocked_result { CALL_FOUND, CALL_NOT_BLOCKED, CALL_REFUSED };
enum blocked_result proc_blocked_call(int32_t pid, int32_t tid, struct blocked_call *call);

/* Leaves `name` as it is if the thread has gone. */
void proc_thread_name(int32_t pid, int32_t tid, char name[THREAD_NAME_SIZE]);

/* Visits the executable mappings. */
typedef void mapping_visitor(const struct mapped_file *mapping, void *context);
void proc_mappings(int32_t pid, int32_t tid, mapping_visitor *visit, void *context);

/* The job that the process's environment names. False if that cannot be read. */
bool proc_job(int32_t pid, struct job *job);

/* The stack pointer with which the process began, or 0. */
uint64_t proc_first_sp(int32_t pid);

bool proc_is_runnable(int32_t pid, int32_t tid);

/* How many nanoseconds our own time namespace adds to the monotonic clock. */
int64_t proc_own_clock_offset(void);
