#include "regions/ending.h"

#include "os/clock.h"
#include "os/failure.h"
#include "regions/folder.h"
#include "regions/log.h"
#include "regions/report.h"
#include "regions/settings.h"
#include "regions/sink.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* 0 until there are regions. Another process here came by vfork or clone, and has made no region call. */
static _Atomic pid_t owner;
static void (*recording_stop)(void);

/* Returns 0 or errno. */
static int report_save(struct region_replay *replay, const struct report_facts *facts,
                       const struct folder_claim *claim, int64_t *open_regions)
{
    const int fd = folder_begin_report(claim);
    if (fd < 0)
        return -fd;
    int error = region_report_write(replay, facts, fd, open_regions);
    /* NFS tells of a full disk only at close. */
    if (close(fd) != 0 && !error && errno != EINTR)
        error = errno;
    return folder_finish_report(claim, error ? error : replay->error);
}

static void report_print(struct region_replay *replay, const struct report_facts *facts)
{
    static const char title[] = "\n\nPAPI-HL Output:\n";
    int64_t open_regions;
    fflush(stdout);
    write_fully(STDOUT_FILENO, title, sizeof title - 1, -1);
    region_report_write(replay, facts, STDOUT_FILENO, &open_regions);
}

static void report_make(struct journal *journal)
{
    static struct folder_claim claim; /* too large for a signal handler's stack */
    const bool is_in_folder = folder_find_claim(&claim, journal);
    struct region_replay *replay = NULL;
    int64_t open_regions = 0;
    const int fd = journal_descriptor(journal);
    int error = fd < 0 ? -fd : replay_open(&replay, fd, false);
    if (!error && replay) {
        const int stand_in = is_in_folder ? 0 : folder_claim(&claim);
        const struct report_facts facts = {.finished = clock_ns(CLOCK_REALTIME)};
        error = stand_in < 0 ? -stand_in : report_save(replay, &facts, &claim, &open_regions);
        if (!is_in_folder && stand_in >= 0) {
            close(stand_in);
            folder_abandon(&claim);
        }
        if (region_settings.print)
            report_print(replay, &facts);
        replay_close(replay);
    }
    if (error) {
        fail_system(error, "cannot write the report on regions, %.300s/%s.json", folder_path(), claim.stem);
        say("%s%s", failure_text(),
            is_in_folder ? "; `tally report` reads the journal that is there instead" : "");
    } else if (region_settings.verbose) {
        say("wrote %.300s/%s.json", folder_path(), claim.stem);
    }
    if (open_regions > 0 && !error)
        say("%lld region%s not ended at exit; the report has those that had", (long long)open_regions,
            open_regions == 1 ? " had" : "s had");
}

/* A destructor runs after the program's own, and after its atexit functions, which may have regions. */
__attribute__((destructor(101))) static void on_exit_of_process(void)
{
    if (!atomic_compare_exchange_strong(&owner, &(pid_t){owner ? getpid() : -1}, 0))
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    recording_stop();
    log_update();
    if (log_journal())
        report_make(log_journal());
    pthread_setcancelstate(cancel_state, NULL);
}

void ending_arrange(void (*stop)(void))
{
    recording_stop = stop;
    owner = getpid();
}

void ending_reset(void)
{
    if (recording_stop)
        owner = getpid();
}
