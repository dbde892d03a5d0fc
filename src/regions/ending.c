#include "regions/ending.h"

#include "os/failure.h"
#include "regions/folder.h"
#include "regions/report.h"
#include "regions/settings.h"
#include "regions/sink.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum stage { RUNNING, WRITING, WRITTEN };

/* 0 until there are regions. Another process here came by vfork or clone, with no fork handlers. */
static _Atomic pid_t owner;
static _Atomic(enum stage) stage;
static atomic_bool terminating;
static recorder_collector *collect;

/* The report in the making. */
struct draft {
    struct region_recorder *recorders;
    const char *signal_name;
    uint64_t limit; /* the bytes of each journal that go in */
    struct omissions omissions;
    char name[FILE_NAME_SIZE];
};

static bool recorder_has_regions(const struct region_recorder *recorder)
{
    return recorder->journal.end > 0 || recorder->lost > 0;
}

/* Returns 0 or errno, as do the next two. */
static int draft_write(struct draft *draft, int fd)
{
    draft->omissions = (struct omissions){0};
    report_begin(fd, draft->signal_name);
    for (struct region_recorder *recorder = draft->recorders; recorder; recorder = recorder->next)
        if (recorder_has_regions(recorder))
            report_add_thread(&recorder->journal, recorder->lost, draft->limit, &draft->omissions);
    return report_finish();
}

static int draft_save(struct draft *draft)
{
    const int fd = folder_create_report(draft->name);
    if (fd < 0)
        return -fd;
    int error = draft_write(draft, fd);
    /* NFS tells of a full disk only at close. */
    if (close(fd) != 0 && !error && errno != EINTR)
        error = errno;
    /* Half a file would stop PAPI's script from reading the other ranks'. */
    if (error)
        folder_remove_report(draft->name);
    return error;
}

/* Drops the longest threads' latest regions, and frees their room on disk, until the rest fit.
 * The earliest are kept because they include the outermost, which cover the whole run. */
static int draft_save_part(struct draft *draft, int error)
{
    while ((error == ENOSPC || error == EDQUOT || error == EFBIG) && draft->limit > 0) {
        draft->limit = draft->limit * 3 / 4;
        for (struct region_recorder *recorder = draft->recorders; recorder; recorder = recorder->next)
            spill_release(&recorder->journal.spill, draft->limit);
        error = draft_save(draft);
    }
    return error;
}

static void draft_print(struct draft draft)
{
    static const char title[] = "\n\nPAPI-HL Output:\n";
    if (!draft.signal_name)
        fflush(stdout);
    write_fully(STDOUT_FILENO, title, sizeof title - 1, -1);
    draft_write(&draft, STDOUT_FILENO);
}

static void outcome_tell(const struct draft *draft, int first_error, int error)
{
    if (error) {
        fail_system(error, "cannot write the report on regions, %.300s/%s", folder_path(), draft->name);
        say("%s", failure_text());
        return;
    }
    if (first_error) {
        fail_system(first_error, "cannot write all of %.300s/%s", folder_path(), draft->name);
        say("%s; it lacks the last %lld regions, and TALLY_REGIONS=totals needs less room", failure_text(),
            (long long)draft->omissions.cut);
    } else if (region_settings.verbose) {
        say("wrote %.300s/%s", folder_path(), draft->name);
    }
    const long long open = draft->omissions.open;
    if (open > 0 && !draft->signal_name)
        say("%lld region%s not ended at exit; the report has those that had", open,
            open == 1 ? " had" : "s had");
}

static void reports_make(const char *signal_name)
{
    struct draft draft = {.recorders = collect(), .signal_name = signal_name};
    bool any = false;
    for (struct region_recorder *recorder = draft.recorders; recorder; recorder = recorder->next) {
        any |= recorder_has_regions(recorder);
        if (recorder->journal.end > draft.limit)
            draft.limit = recorder->journal.end;
    }
    if (!any)
        return;
    const int error = draft_save(&draft);
    if (region_settings.print)
        draft_print(draft);
    outcome_tell(&draft, error, draft_save_part(&draft, error));
}

/* The first caller writes, and any other waits until it has. */
static void process_end(const char *signal_name)
{
    if (owner != getpid())
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    enum stage running = RUNNING;
    if (atomic_compare_exchange_strong(&stage, &running, WRITING)) {
        reports_make(signal_name);
        stage = WRITTEN;
    }
    while (stage != WRITTEN)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

static void die_of_sigterm(void)
{
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    signal(SIGTERM, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &term, NULL);
    raise(SIGTERM);
}

static void on_sigterm(int number)
{
    /* A handler that the program installed later may pass the signal on to the one it found.
     * It would not have passed it to the default action. */
    struct sigaction now;
    if (sigaction(number, NULL, &now) == 0 && now.sa_handler != on_sigterm)
        return;
    if (owner == getpid())
        terminating = true;
    process_end("SIGTERM");
    die_of_sigterm();
}

/* A destructor runs after the program's own, and after its atexit functions, which may have regions. */
__attribute__((destructor(101))) static void on_exit_of_process(void)
{
    if (!owner)
        return;
    sigset_t term, before;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, &before);
    process_end(NULL);
    if (terminating)
        die_of_sigterm();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void ending_arrange(recorder_collector *collector)
{
    collect = collector;
    owner = getpid();
    struct sigaction action;
    /* The first process of a container is immune to the default action. */
    if (owner == 1 || sigaction(SIGTERM, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
        return;
    action = (struct sigaction){.sa_handler = on_sigterm, .sa_flags = SA_RESTART};
    /* No handler of the program's may call exit in the middle of the report. */
    sigfillset(&action.sa_mask);
    sigaction(SIGTERM, &action, NULL);
}

void ending_reset(void)
{
    if (owner)
        owner = getpid();
    stage = RUNNING;
    terminating = false;
}
