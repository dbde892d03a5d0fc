#include "sampler.h"

#include "journal.h"
#include "libc.h"
#include "lock.h"
#include "modules.h"
#include "rules.h"
#include "signals.h"
#include "thread.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tally.h>

struct sampler sampler;
static pid_t sampled_process;
static THREAD_LOCAL sigset_t mask_before_fork;

bool sampler_in_own_process(void)
{
    return sampled_process && sampled_process == getpid();
}

/* For when there is no journal to say it in. */
static bool complain(const char *what)
{
    /* The folder is gone once the recording has ended, and a daemon it left may well run on. */
    if (errno != ENOENT)
        dprintf(STDERR_FILENO, "tally record: %s (process %d) is not profiled: cannot %s %s: %s\n",
                program_invocation_short_name, getpid(), what, sampler.folder, strerror(errno));
    return false;
}

static bool give_up(const char *why)
{
    journal_problem("not profiled", why);
    return false;
}

static bool settings_load(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" RECORDING_SETTINGS, sampler.folder);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct recording_settings *settings = &sampler.settings;
    const ssize_t length = read(fd, settings, sizeof *settings);
    close(fd);
    errno = EPROTO;
    return length == sizeof *settings && settings->version == RECORDING_VERSION &&
           settings->event_count <= RECORDING_EVENTS_MAX;
}

static bool pool_map(void)
{
    if (!*sampler.settings.pool)
        return true;
    const int fd = open(sampler.settings.pool, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    void *pool = mmap(NULL, sizeof *sampler.pool, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    sampler.pool = pool == MAP_FAILED ? NULL : pool;
    return sampler.pool != NULL;
}

/* Our copy of the library is private, and has its own signal, so the program may use PAPI as it likes. */
static bool library_start(int signal_number)
{
    PAPI_option_t option = {0};
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_get_opt(PAPI_DEF_ITIMER, &option) < 0)
        return false;
    option.itimer.itimer_sig = signal_number;
    if (PAPI_set_opt(PAPI_DEF_ITIMER, &option) != PAPI_OK)
        return false;
    /* The program may have been given another environment, or another working folder. */
    if (*sampler.settings.definitions)
        PAPI_set_opt(PAPI_USER_EVENTS_FILE, &(PAPI_option_t){.events_file = sampler.settings.definitions});
    if (*sampler.settings.formulas)
        tally_define_events(sampler.settings.formulas, "-e");
    for (uint32_t i = 0; i < sampler.settings.event_count; i++) {
        const struct recording_event *event = &sampler.settings.events[i];
        if (event->scope == SCOPE_THREAD &&
            PAPI_event_name_to_code(event->name, &sampler.codes[i]) != PAPI_OK)
            return false;
    }
    return true;
}

static void before_fork(void)
{
    signals_block(&mask_before_fork);
    sampler_lock_before_fork();
}

static void after_fork_in_parent(void)
{
    sampler_lock_after_fork(false);
    signals_restore(&mask_before_fork);
}

static void after_fork_in_child(void)
{
    const int error = errno;
    sampler_lock_after_fork(true);
    modules_forget();
    thread_forget();
    sampled_process = 0;
    if (journal_open(sampler.folder, &sampler.settings)) {
        sampled_process = getpid();
        thread_begin();
    } else {
        complain("write to");
    }
    signals_restore(&mask_before_fork);
    errno = error;
}

static bool process_start(void)
{
    const char *folder = secure_getenv(RECORDING_VARIABLE);
    char *variable;
    Dl_info self;
    /* A copy, since programs write over their environment to change the title that ps shows. */
    if (!folder || !dladdr(&sampler, &self) || asprintf(&variable, RECORDING_VARIABLE "=%s", folder) < 0)
        return false;
    sampler.variable = variable;
    sampler.folder = variable + sizeof RECORDING_VARIABLE;
    sampler.library = self.dli_fname;

    if (!settings_load())
        return complain("read the settings in");
    if (!journal_open(sampler.folder, &sampler.settings))
        return complain("write to");
    if (!pool_map())
        return give_up("the file of machine-wide counts could not be mapped");
    const char *failure = rules_init();
    if (failure)
        return give_up(failure);
    const int signal_number = signals_init();
    if (!signal_number || !threads_init())
        return give_up("it has no signal or thread key to spare");
    if (!library_start(signal_number))
        return give_up(tally_last_error());
    /* After the library's own, so that in a child ours runs second. */
    if (pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0)
        return give_up("out of memory");
    return true;
}

bool sampler_start(void)
{
    static atomic_flag started = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&started)) {
        const int error = errno;
        libc();
        if (process_start()) {
            sampled_process = getpid();
            thread_begin();
            signals_hold_samples(false);
        }
        errno = error;
    }
    return sampler_in_own_process();
}

__attribute__((constructor)) static void on_load(void)
{
    sampler_start();
}

__attribute__((destructor)) static void on_exit_of_program(void)
{
    thread_settle();
}

/* AddressSanitizer would refuse to run a program in which any library comes before its own. */
const char *__asan_default_options(void);
INTERPOSED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
