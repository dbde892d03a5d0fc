/* Running the user's command: held before its exec so that counters can be attached, then waited
 * for. From the first launch on, the tool outlives the four signals that interrupt a job (SIGINT, SIGQUIT,
 * SIGTERM and SIGHUP) and those that warn it, and passes on to the command any that did not go to both. */
#ifndef TOOL_LAUNCH_H
#define TOOL_LAUNCH_H

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

#define LAUNCH_FOREVER (-1LL)

struct launch {
    pid_t pid;
    int status;          /* from wait4, once it has ended */
    struct rusage usage; /* likewise: its own, and that of the children it waited for */
    int interruption;    /* the last of the four signals to reach the tool, or 0 */
    const char *program;
    int channel;
};

/* Forks. The child will run `argv`, found on the PATH, with `environment`, or with the tool's own
 * if that is NULL. False after a message. */
bool launch_hold(struct launch *launch, char *const *argv, char *const *environment);

/* Ends a held child without running the command. */
void launch_cancel(struct launch *launch);

/* Lets it exec. Returns 0, or after a message EXIT_CANNOT_RUN or EXIT_NOT_FOUND. */
int launch_release(struct launch *launch);

/* True once the command has ended; false if launch_clock reaches `deadline` first. */
bool launch_wait(struct launch *launch, long long deadline);

/* The same, but an ended command stays in /proc until launch_reap. */
bool launch_wait_unreaped(struct launch *launch, long long deadline);
void launch_reap(struct launch *launch);

/* Makes the tool the parent of each process that the command orphans, so that launch_orphans can name those
 * that still run. The result is to be freed, and is NULL if there is none. */
void launch_adopt_orphans(void);
char *launch_orphans(void);

/* Nanoseconds on the monotonic clock. */
long long launch_clock(void);

/* For a process that the tool did not start: true once it has ended or one of the four signals has
 * reached the tool, which is not passed on; false at the deadline. */
bool launch_watch(pid_t pid, long long deadline);

/* The waits here also return false as soon as `fd` can be read, until this is given -1. */
void launch_wake_on(int fd);

/* Outlive the four signals from now on, rather than from the first launch or watch. */
void launch_hold_signals(void);

/* Those signals and SIGCHLD, for a caller that polls a signalfd and then calls one of the above. */
void launch_awaited_signals(sigset_t *set);

/* How many files the tool may have open. */
size_t descriptor_limit(void);

/* For a tool that opens descriptors for each thread. Call it once the command is held, which then keeps the
 * old limit. */
void descriptor_limit_raise(void);

/* Ends as the command did, given its wait status: returns its exit status, or flushes all
 * streams and dies of its signal. Call it last. */
int launch_pass_on(int status);

#endif
